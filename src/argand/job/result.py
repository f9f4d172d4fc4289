"""What a run found."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from argand.analysis import estimates
from argand.analysis.estimates import Estimate
from argand.analysis.sample import Quantity
from argand.analysis.verdict import STABILISED, Check, checks, verdict
from argand.errors import nearest
from argand.job import schedule
from argand.job.settings import Settings
from argand.report import text
from argand.storage.history import StoredHistory
from argand.version import __version__


class Histories(Mapping[str, np.ndarray]):
    """Each column as [replica, measurement], read from the run directory when it is asked for."""

    def __init__(self, history: StoredHistory) -> None:
        self._history, self._names = history, history.row.names or ()

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._names:
            raise KeyError(f"no history of {name}: {nearest(name, self._names)}")
        return np.concatenate(
            [
                np.zeros((0, self._history.shape[1]), self._history.row[name]),
                *(rows[name].copy() for rows in self._history.blocks()),
            ]
        ).T

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class Result:
    """`observables` by name, the `checks` and their `verdict`, and the `histories` they come from."""

    def __init__(
        self,
        directory: Path,
        settings: Settings,
        history: StoredHistory,
        trouble: Check | None = None,
        planned: Settings | None = None,
    ) -> None:
        """`planned` are the run's own settings, where these cut it another way."""
        self.directory, self.settings, self._history = directory, settings, history
        self.histories, self.seconds = Histories(history), history.seconds
        self._survey, self._interval = schedule.survey(settings, history), settings.process.measure_every
        self.seed, self.steps, self.retirements = settings.process.seed, self._survey.steps, self._survey.retirements

        as_planned = self._survey if planned in (None, settings) else schedule.survey(planned or settings, history)
        self.finished = not schedule.rows_missing(planned or settings, as_planned)

        self._sample = self._survey.sample
        if not self._survey.kept:  # show what there is, without errors
            self._sample = replace(self._sample, cut=min(self._sample.cut, history.shape[0] // 2))
        names = settings.model.observed
        found = zip(names, estimates.means(self._sample.binned(names), self._interval), strict=True)
        self.observables = {name: self._vetted(estimate, name) for name, estimate in found}

        self.checks = list(checks(self._survey, self.observables, self._interval))
        if settings.cooling.stabilisation:
            self.checks.append(STABILISED)
        if trouble:
            self.checks.insert(0, trouble)
        self.verdict = verdict(self.checks)

    def released(self) -> Result:
        """Holding no measurement in memory, so that a scan can keep thousands of results."""
        if not any(check.name == "storage" for check in self.checks):
            self._history.release()
        return self

    def _vetted(self, estimate: Estimate, *quantities: Quantity) -> Estimate:
        """No error where the cut was ours to find, and the start still shows after it."""
        unsettled = self._survey.unsettled if self.settings.langevin.thermalise is None else []
        names = set(unsettled) if any(map(callable, quantities)) else set(quantities)
        doubtful = not self._survey.kept or names & set(unsettled)
        return replace(estimate, error=None, tau_int=None) if doubtful else estimate

    def __getitem__(self, name: str) -> Estimate:
        if name not in self.observables:
            raise KeyError(f"no observable {name}: {nearest(name, self.observables)}")
        return self.observables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.observables)

    def array(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The values of an observable that is an array, and their errors as [..., 2]. What is missing is NaN."""
        entries = {
            key: found for key in self.observables if (found := re.fullmatch(rf"{re.escape(name)}\[([\d,]+)]", key))
        }
        if not entries:
            raise KeyError(f"no array {name}: {nearest(name, self.observables)}")
        shape = [int(last) + 1 for last in list(entries.values())[-1][1].split(",")]
        values = [math.nan if self[key].value is None else self[key].value for key in entries]
        errors = [self[key].error or (math.nan,) * 2 for key in entries]
        return np.reshape(np.array(values, complex), shape), np.reshape(errors, (*shape, 2))

    @property
    def stopped_by(self) -> Check | None:
        """The check that says why the run could not go on, if it could not."""
        return next((check for check in self.checks if check.outcome == "failed"), None)

    @property
    def thermalisation(self) -> float:
        """The Langevin time left out after each start."""
        return self._survey.sample.cut * self._interval

    @property
    def time(self) -> float:
        """The Langevin time that counts, per replica."""
        return self._survey.kept * self._interval / self.settings.process.replicas

    @cached_property
    def times(self) -> np.ndarray:
        """The Langevin time of each measurement in `histories`."""
        return self._interval * np.arange(1, self._sample.history.shape[0] + 1)

    @cached_property
    def kept(self) -> np.ndarray:
        """[replica, measurement]: which measurements count."""
        none = np.zeros((0, self.settings.process.replicas), bool)
        return np.concatenate([none, *(block.kept for block in self._survey.sample.blocks())]).T

    def derive(self, function: Callable[..., complex], *quantities: Quantity) -> Estimate:
        """function(⟨q₁⟩, ⟨q₂⟩, …) with its error. Each q is a name, or a function such as lambda m: m["density"]**2."""
        for name in quantities:
            _ = callable(name) or self[name]
        return self._vetted(estimates.derived(function, self._sample.binned(quantities)), *quantities)

    def susceptibility(self, name: str) -> Estimate:
        """V (⟨O²⟩ − ⟨O⟩²), where V counts the sites, or for an observable of Polyakov lines, the lines."""
        volume = self.settings.model.volume(name)
        return self._of_moments(name, 2, lambda m1, m2: volume * (m2 - m1**2))

    def binder(self, name: str) -> Estimate:
        """1 − ⟨O⁴⟩ / (3 ⟨O²⟩²)"""
        return self._of_moments(name, 4, lambda m1, m2, m3, m4: 1 - m4 / (3 * m2**2))

    def _of_moments(self, name: str, highest: int, function: Callable[..., complex]) -> Estimate:
        _ = self[name]
        powers = [partial(_power, name, k) for k in range(1, highest + 1)]
        return self._vetted(estimates.derived(function, self._sample.binned(powers)), name)

    def as_dict(self) -> dict[str, Any]:
        """What --json prints."""
        survey, process = self._survey, self.settings.process
        return {
            "verdict": self.verdict,
            "checks": [asdict(check) for check in self.checks],
            "observables": {name: _estimate(estimate) for name, estimate in self.observables.items()},
            "diagnostics": {
                "norm": survey.mean_norm,
                "largest_norm": survey.largest_norm,
                "largest_drift": survey.largest_drift,
                "limit": process.limit if math.isfinite(process.limit) else None,
                "sweeps_per_step": survey.sweeps / survey.steps if survey.steps else None,
            },
            "finished": self.finished,
            "time": self.time,
            "thermalisation": self.thermalisation,
            "replicas": process.replicas,
            "retirements": self.retirements,
            "step": process.step,
            "steps": self.steps,
            "seconds": self.seconds,
            "seed": self.seed,
            "model": self.settings.tables()["model"],
            "directory": str(self.directory),
            "version": __version__,
        }

    def __repr__(self) -> str:
        return text.summary(self.as_dict(), self.observables)


def _power(name: str, exponent: int, rows: np.ndarray) -> np.ndarray:
    return rows[name] ** exponent


def _estimate(estimate: Estimate) -> dict[str, Any]:
    value, error = estimate.value, estimate.error and list(estimate.error)
    pair = None if value is None else [value.real, value.imag]
    return {"value": pair, "error": error, "statistical": error, "step_bias": None, "tau_int": estimate.tau_int}
