"""The quarks' eigenvalues nearest zero, on a few of the configurations that a level ends with."""

import math

import numpy as np

from argand.analysis.rows import Rows
from argand.job.settings import Settings
from argand.job.stopping import Stop
from argand.models import Model, Staggered
from argand.storage.history import StoredHistory
from argand.storage.slabs import Configurations

MOST_SITES = 2**20
_MOST_CONFIGURATIONS, _SITES_IN_ALL = 8, 2**13


def wanted(model: Model) -> bool:
    return isinstance(model, Staggered) and math.prod(model.shape) <= MOST_SITES


def unsolved(model: Model, rows: Rows | np.ndarray) -> np.ndarray:
    """Where a replica was lost to a solve that did not converge. It stays at that configuration."""
    lost = rows["age"] < 0
    return lost & (isinstance(model, Staggered) and rows["iterations"] >= model.most_iterations)


def find(settings: Settings, values: Configurations, history: StoredHistory, stop: Stop) -> dict[str, np.ndarray]:
    """[configuration, species, k], of the oldest replicas. After a runaway, only of those lost to a solve."""
    model, last = settings.model, history.last
    assert isinstance(model, Staggered)
    [ranking] = unsolved(model, last) if (last["age"] < 0).any() else last["age"] + 1
    if not ranking.any():
        return {}
    count = int(np.clip(_SITES_IN_ALL // math.prod(model.shape), 1, _MOST_CONFIGURATIONS))
    first = np.argsort(ranking, kind="stable")[::-1][:count]
    found = [
        model.nearest_eigenvalues(model.configuration(values[slice(k, k + 1), slice(None)]))
        for k in first[2 * ranking[first] >= ranking.max()].tolist()
    ]
    return {"eigenvalues": np.array(found)}
