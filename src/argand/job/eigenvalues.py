"""The quarks' eigenvalues nearest zero, on a few of the configurations that a level ends with."""

import math
from contextlib import suppress
from pathlib import Path

import numpy as np

from argand.errors import DamagedFile
from argand.models import Model, Staggered
from argand.storage.directory import EIGENVALUES
from argand.storage.files import reading, writing
from argand.storage.slabs import Configurations

MOST_SITES = 2**20
_MOST_CONFIGURATIONS, _SITES_IN_ALL = 8, 2**13


def wanted(model: Model) -> bool:
    return isinstance(model, Staggered) and math.prod(model.shape) <= MOST_SITES


def save(folder: Path, run_file: str, model: Model, values: Configurations, ages: np.ndarray, rows: int) -> None:
    """Of the oldest replicas."""
    assert isinstance(model, Staggered)
    count = int(np.clip(_SITES_IN_ALL // math.prod(model.shape), 1, _MOST_CONFIGURATIONS))
    oldest = np.argsort(-ages, kind="stable")[:count]
    found = [
        model.nearest_eigenvalues(model.configuration(values[slice(k, k + 1), slice(None)]))
        for k in oldest[2 * ages[oldest] >= ages.max()].tolist()
    ]
    with writing(folder / EIGENVALUES, "eigenvalues", run_file) as level:
        level.attrs["rows"] = rows
        level.create_dataset("eigenvalues", data=found, fletcher32=True)


def load(folder: Path, rows: int) -> np.ndarray | None:
    """[configuration, species, k], if they are of this row."""
    with suppress(DamagedFile), reading(folder / EIGENVALUES) as level:
        return level["eigenvalues"][:] if level.attrs["rows"] == rows else None
    return None
