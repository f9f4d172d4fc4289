"""What each format version stored still opens. Add a folder to stored/ for a new version, and never change one."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import argand


@pytest.mark.parametrize("stored", sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda path: path.name)
def test_a_stored_run_is_read_whole_and_goes_on(stored):
    shutil.copytree(stored, "run")
    before = argand.report("run")
    with h5py.File(stored / "history/000000.h5", locking=False) as file:
        assert set(before.histories) == set(file["level0"])
        for name, column in file["level0"].items():
            np.testing.assert_array_equal(before.histories[name], column[:].T)
    saved = argand.measure("run/configurations/replica1-t0.5.h5")
    assert saved.observables["plaquette"] == pytest.approx(before.histories["plaquette"][1, -1])
    resumed, repeated = argand.resume("run", time=1), argand.run(stored / "run.toml", time=1)
    np.testing.assert_allclose(resumed.histories["density"], repeated.histories["density"], atol=1e-9)
