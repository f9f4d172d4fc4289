"""A run is the same process at several steps. Each level halves the step, and is stored like a run of its own."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from argand.analysis import estimates
from argand.analysis.estimates import Estimate
from argand.analysis.sample import Quantity, Sample
from argand.analysis.survey import Survey
from argand.job import schedule, spectra
from argand.job.settings import Settings
from argand.storage import directory
from argand.storage.history import StoredHistory

MOST_LEVELS = 5
# The time that a precision costs least at, from the finest level up: a level's weight in the value over the root of its
# cost. The third only tests the order, and the rest are done with. Coupled levels cancel only over the time they share.
_SHARES, _SHARES_IF_COUPLED = (1.0, 0.4, 0.2, 0.0, 0.0), (1.0, 1.0, 1.0, 0.0, 0.0)


def folder_of(path: Path, level: int) -> Path:
    return path / f"level{level}" if level else path


def seed_for(settings: Settings, use: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{settings.process.seed} {use}".encode()).digest()[:6])


def settings_of(settings: Settings, level: int, count: int) -> Settings:
    """With noise of its own, unless that is coupled. Only the first level saves configurations."""
    process, coarser = settings.process, count - 1 - level
    shares = _SHARES_IF_COUPLED if process.coupled else _SHARES
    settings = replace(settings, share=shares[coarser] if settings.goal else 1.0)
    if not level:
        return settings
    step = process.measure_every / process.steps_per_row / 2**level
    noise: dict[str, Any] = {} if process.coupled else {"seed": seed_for(settings, f"level {level}")}
    noise |= {"halvings": process.halvings + level} if process.coupled or process.model.noisy else {}
    langevin = replace(settings.langevin, step=float(f"{step:.15g}"), **noise)
    return replace(settings, langevin=langevin, output=replace(settings.output, save_every=None))


def count_in(path: Path, settings: Settings) -> int:
    """Those that the run has, or must have."""
    if not settings.langevin.step_check:
        return 1
    return next((level for level in range(2, MOST_LEVELS) if not folder_of(path, level).exists()), MOST_LEVELS)


def history_of(folder: Path, settings: Settings) -> StoredHistory:
    return StoredHistory.open(folder.absolute() / directory.HISTORY, settings.process.row, settings.process.replicas)


class Level:
    """One history, and what it says by itself."""

    def __init__(self, settings: Settings, history: StoredHistory, survey: Survey | None = None) -> None:
        """A survey that is at hand is used if it is of the whole history."""
        self.settings, self.history = settings, history
        survey = survey if survey and survey.sample.history.shape == history.shape else None
        self.survey = (
            replace(survey, sample=replace(survey.sample, history=history))
            if survey
            else schedule.survey(settings, history)
        )

    @property
    def finished(self) -> bool:
        spectrum = spectra.of(self.settings.model)
        lacking = spectrum and spectrum.judged and not self.spectra
        return not (schedule.rows_missing(self.settings, self.survey) or lacking)

    @cached_property
    def spectra(self) -> dict[str, np.ndarray]:
        """Those of its last row."""
        return spectrum.load(self.history) if (spectrum := spectra.of(self.settings.model)) else {}

    @property
    def sample(self) -> Sample:
        """While nothing counts yet, what there is."""
        sample = self.survey.sample
        return sample if self.survey.kept else replace(sample, cut=min(sample.cut, self.history.shape[0] // 2))

    @cached_property
    def observables(self) -> dict[str, Estimate]:
        return self.means(self.sample)

    def means(self, sample: Sample) -> dict[str, Estimate]:
        names = self.settings.model.observed
        found = estimates.means(sample.binned(names), self.settings.process.measure_every)
        return {name: self._vetted(estimate, name) for name, estimate in zip(names, found, strict=True)}

    def derived(
        self, function: Callable[..., complex], quantities: list[Quantity], of: tuple[Quantity, ...]
    ) -> Estimate:
        return self._vetted(estimates.derived(function, self.sample.binned(quantities)), *of)

    def _vetted(self, estimate: Estimate, *quantities: Quantity) -> Estimate:
        """No error where the cut was ours to find, and the start still shows after it."""
        unsettled = self.survey.unsettled if self.settings.langevin.thermalise is None else []
        names = set(unsettled) if any(map(callable, quantities)) else set(quantities)
        doubtful = not self.survey.kept or names & set(unsettled)
        estimate = estimate if self.settings.process.coupled else replace(estimate, pieces=None)
        return replace(estimate, error=None, tau_int=None) if doubtful else estimate
