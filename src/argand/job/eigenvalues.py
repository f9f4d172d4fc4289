"""The quarks' eigenvalues nearest zero, on a few of the configurations that a level ends with."""

import math
from contextlib import suppress
from pathlib import Path

import numpy as np

from argand.analysis.rows import Rows
from argand.errors import DamagedFile
from argand.models import Model, Staggered
from argand.storage.directory import EIGENVALUES
from argand.storage.files import reading, writing
from argand.storage.slabs import Configurations

MOST_SITES = 2**20
_MOST_CONFIGURATIONS, _SITES_IN_ALL = 8, 2**13


def wanted(model: Model) -> bool:
    return isinstance(model, Staggered) and math.prod(model.shape) <= MOST_SITES


def unsolved(model: Model, rows: Rows | np.ndarray) -> np.ndarray:
    """Where a replica was lost to a solve that did not converge. It stays at that configuration."""
    lost = rows["age"] < 0
    return lost & (isinstance(model, Staggered) and rows["iterations"] >= model.most_iterations)


def save(folder: Path, run_file: str, model: Model, values: Configurations, ranking: np.ndarray, rows: int) -> None:
    """Of the replicas that rank highest, and at least half as high as the first."""
    assert isinstance(model, Staggered)
    count = int(np.clip(_SITES_IN_ALL // math.prod(model.shape), 1, _MOST_CONFIGURATIONS))
    first = np.argsort(ranking, kind="stable")[::-1][:count]
    found = [
        model.nearest_eigenvalues(model.configuration(values[slice(k, k + 1), slice(None)]))
        for k in first[2 * ranking[first] >= ranking.max()].tolist()
    ]
    with writing(folder / EIGENVALUES, "eigenvalues", run_file) as level:
        level.attrs["rows"] = rows
        level.create_dataset("eigenvalues", data=found, fletcher32=True)


def load(folder: Path, rows: int) -> np.ndarray | None:
    """[configuration, species, k], if they are of this row."""
    with suppress(DamagedFile), reading(folder / EIGENVALUES) as level:
        return level["eigenvalues"][:] if level.attrs["rows"] == rows else None
    return None
