"""What each format version stored still opens. Add a folder to stored/ for a new version, and never change one."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import argand

STORED = Path(__file__).with_name("stored")
AMBIGUOUS, ATTEMPTS = STORED / "0.4.0-ambiguous", STORED / "0.5.0-attempts"


@pytest.mark.parametrize("stored", sorted(set(STORED.iterdir()) - {AMBIGUOUS, ATTEMPTS}), ids=lambda path: path.name)
def test_a_stored_run_is_read_whole_and_goes_on(stored):
    shutil.copytree(stored, "run")
    before = argand.report("run")
    with h5py.File(stored / "history/000000.h5", locking=False) as file:
        assert set(before.histories) - {"drift counts"} == set(file["level0"])
        for name, column in file["level0"].items():
            np.testing.assert_array_equal(before.histories[name], column[:].T)
    for path in Path("run").glob("configurations/replica1-*"):
        assert argand.measure(path).observables["plaquette"] == pytest.approx(before.histories["plaquette"][1, -1])
    longer = {"time": 2 * before.settings.time}
    resumed, repeated = (
        argand.resume("run", **longer),
        argand.run(stored / "run.toml", coupled=before.settings.process.coupled, **longer),
    )
    for name in before:
        np.testing.assert_allclose(resumed.histories[name], repeated.histories[name], atol=1e-9)
        assert resumed[name].value == pytest.approx(repeated[name].value, abs=1e-9)


def test_a_scan_of_formulas_that_are_now_refused_keeps_their_meaning():
    shutil.copytree(AMBIGUOUS, "scan")
    [before] = argand.report("scan").points
    assert before["z2"].value == pytest.approx(-7.047 - 0.8294j, abs=1e-3)  # as 0.4.0 printed it
    with pytest.raises(argand.InputError, match="given twice"):
        argand.run(before.directory / "run.toml")
    [resumed] = argand.resume("scan", time=4).points
    plain = argand.Formula(
        variables="z", action="a*z^2 + b*z*2^(3i)/3", parameters={"a": 2, "b": 3}, observables={"z2": "-4*z^2"}
    )
    repeated = argand.run(plain, langevin=resumed.settings.tables()["langevin"] | {"kernel": "exp(-1)/2"})
    np.testing.assert_allclose(resumed.histories["z2"], repeated.histories["z2"], atol=1e-9)
    assert argand.report(resumed.directory)["z2"].value == resumed["z2"].value


def test_a_run_that_began_again_with_averaged_rows_is_read_and_goes_on():
    shutil.copytree(ATTEMPTS, "run")
    before = argand.report("run")
    assert before["z2"].value == pytest.approx(0.498593243700 - 0.504608949989j)  # as 0.5.0 gave it
    assert (before.finished, before.settings.langevin.averaged, len(before.remedies)) == (True, 44, 1)
    resumed, repeated = argand.resume("run", time=1000), argand.run(ATTEMPTS / "attempt2/run.toml", time=1000)
    np.testing.assert_allclose(resumed.histories["z2, mean"], repeated.histories["z2, mean"], atol=1e-9)


def test_what_is_stored_beside_a_history_is_read_too():
    assert "dirac" in argand.report(STORED / "0.3.0-matrix").plots
    assert argand.report(STORED / "0.3.0-staggered").trial.eigenvalues.shape[:2] == (4, 1)
    strengths = argand.report(STORED / "0.3.0-stabilised").strengths
    assert [trial.settings.cooling.stabilisation for trial in strengths.begun if trial.rows] == [1, 0.01]
