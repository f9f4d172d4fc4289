"""What each format version stored still opens. Add a folder to stored/ for a new version, and never change one."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import argand

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("stored", sorted(STORED.iterdir()), ids=lambda path: path.name)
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


def test_what_is_stored_beside_a_history_is_read_too():
    assert "dirac" in argand.report(STORED / "0.3.0-matrix").plots
    assert argand.report(STORED / "0.3.0-staggered").trial.eigenvalues.shape[:2] == (4, 1)
    strengths = argand.report(STORED / "0.3.0-stabilised").strengths
    assert [trial.settings.cooling.stabilisation for trial in strengths.begun if trial.rows] == [1, 0.01]
