"""The Dirac eigenvalues of random matrices, with and without cooling.

Cooling leaves those of one configuration as they are, and changes where the process goes. So a few of the run's last
configurations go on for a short while under the other choice.
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from argand.dynamics.ensemble import Ensemble
from argand.dynamics.process import Process
from argand.errors import DamagedFile
from argand.job.levels import Level
from argand.job.stopping import Stop
from argand.models import RandomMatrix
from argand.storage import checkpoint
from argand.storage.directory import DIRAC
from argand.storage.files import reading, writing

_EIGENVALUES, _MEMORIES = 480, 5  # about how many are kept, and for how long the other process runs
_ALL = slice(None), slice(None)


def save(path: Path, level: Level, stop: Stop) -> None:
    """Of a run that has ended. It takes less time than the run did, and the run does not depend on it."""
    process, rows = level.settings.process, level.history.shape[0]
    if not isinstance(model := process.model, RandomMatrix) or load(path, rows):
        return
    with suppress(DamagedFile, OSError):
        with reading(path / checkpoint.NEWEST) as stored:
            own = stored["variables"][: max(1, _EIGENVALUES // (2 * model.n))]
        other = _otherwise(process, own, min(rows, level.settings.rows(_MEMORIES * model.scales.memory)), stop)
        if other is None:
            return
        with writing(path / DIRAC, "eigenvalues", level.settings.text()) as file:
            file.attrs["rows"] = rows
            for cooled, values in (process.cooled, own), (not process.cooled, other):
                found = [model.dirac_eigenvalues(model.configuration(z)) for z in values]
                file["cooled" if cooled else "uncooled"] = np.array(found, complex).reshape(-1, 2 * model.n)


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


def load(path: Path, rows: int) -> dict[str, np.ndarray]:
    """[configuration, k] of D + m, cooled and uncooled, if they are of this row."""
    with suppress(DamagedFile), reading(path / DIRAC) as file:
        if file.attrs["rows"] == rows:
            return {name: file[name][:] for name in ("cooled", "uncooled")}
    return {}
