"""The Dirac eigenvalues of random matrices, with and without cooling.

Cooling leaves those of one configuration as they are, and changes where the process goes. So a few of the run's last
configurations go on for a short while under the other choice.
"""

from dataclasses import replace

import numpy as np

from argand.dynamics.ensemble import Ensemble
from argand.dynamics.process import Process
from argand.job.settings import Settings
from argand.job.stopping import Stop
from argand.models import RandomMatrix
from argand.storage.history import StoredHistory
from argand.storage.slabs import Configurations

_EIGENVALUES, _MEMORIES = 480, 5  # about how many are kept, and for how long the other process runs
_ALL = slice(None), slice(None)


def find(settings: Settings, values: Configurations, history: StoredHistory, stop: Stop) -> dict[str, np.ndarray]:
    """[configuration, k] of D + m, cooled and uncooled. It takes less time than the level did."""
    process, model = settings.process, settings.model
    assert isinstance(model, RandomMatrix)
    if (history.last["age"] < 0).any():
        return {}
    own = values[slice(0, int(np.clip(_EIGENVALUES // (2 * model.n), 1, process.replicas))), slice(None)]
    rows = min(history.shape[0], settings.rows(_MEMORIES * model.scales.memory))
    other = _otherwise(process.unaveraged, own, rows * process.averaged, stop)
    if other is None:
        return {}
    own, other = (
        np.array([model.dirac_eigenvalues(model.configuration(z)) for z in some], complex).reshape(-1, 2 * model.n)
        for some in (own, other)
    )
    return {"cooled": own, "uncooled": other} if process.cooled else {"cooled": other, "uncooled": own}


def _otherwise(process: Process, values: np.ndarray, rows: int, stop: Stop) -> np.ndarray | None:
    """The configurations after so many rows, but for those that ran away."""
    sweeps = 0 if process.cooled else None
    process = replace(process, replicas=len(values), sweeps=sweeps, norm=None, decoupled_kernel=1.0, probes=False)
    ensemble = Ensemble(replace(process, start="cold"))
    ensemble.start()
    ensemble.configurations()[_ALL] = values
    ensemble.restore({})
    for _ in range(rows):
        while not ensemble.creep(1):
            if stop.due():
                return None
        ensemble.advance(1)
    return ensemble.configurations()[_ALL][ensemble.clocks()["age"] > 0]
