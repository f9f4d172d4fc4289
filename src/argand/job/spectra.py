"""What a level ends with besides its history: a spectrum of its last configurations, if its model has one."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from argand.job import dirac, eigenvalues
from argand.job.settings import Settings
from argand.job.stopping import Stop
from argand.models import Model, RandomMatrix
from argand.storage import directory, spectra
from argand.storage.history import StoredHistory
from argand.storage.slabs import Configurations


@dataclass(frozen=True)
class Spectrum:
    file: str
    find: Callable[[Settings, Configurations, StoredHistory, Stop], dict[str, np.ndarray]]
    judged: bool  # then the verdict needs it of every level; else it is only drawn, and of the first

    def save(self, settings: Settings, values: Configurations, history: StoredHistory, stop: Stop) -> None:
        if arrays := self.find(settings, values, history, stop):
            spectra.save(self._beside(history), settings.text(), history.shape[0], arrays)

    def load(self, history: StoredHistory) -> dict[str, np.ndarray]:
        return spectra.load(self._beside(history), history.shape[0])

    def _beside(self, history: StoredHistory) -> Path:
        return history.folder.with_name(self.file)


def of(model: Model, level: int = 0) -> Spectrum | None:
    if eigenvalues.wanted(model):
        return Spectrum(directory.EIGENVALUES, eigenvalues.find, judged=True)
    if isinstance(model, RandomMatrix) and not level:
        return Spectrum(directory.DIRAC, dirac.find, judged=False)
    return None
