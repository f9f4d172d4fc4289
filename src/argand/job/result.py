"""What a run found."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from argand.analysis.checks.lives import ENDING
from argand.analysis.estimates import Estimate
from argand.analysis.rows import Rows
from argand.analysis.sample import Quantity
from argand.analysis.verdict import Check, verdict
from argand.errors import nearest
from argand.job import attempts, checks, criteria, planning, precision, remedies, reporting
from argand.job.planning import Need
from argand.job.strengths import Strengths, at_no_strength
from argand.report import text
from argand.storage.directory import RUN_FILE
from argand.storage.history import StoredHistory
from argand.version import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
                *(rows[name] for rows in self._history.blocks()),
            ]
        ).swapaxes(0, 1)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class Result:
    """`observables` by name, the `checks` and their `verdict`, and the `histories` they come from."""

    def __init__(
        self, directory: Path, strengths: Strengths, trouble: Check | None = None, finished: bool | None = None
    ) -> None:
        """`finished` is given where the levels are cut in another way than the run planned."""
        first = strengths.begun[0]
        self.directory, self.settings, self.levels, self.trouble = directory, first.settings, first.begun, trouble
        self.attempts = attempts.in_run(directory)
        self.remedies = [note for folder in self.attempts for note in remedies.noted(folder)]
        self.strengths, self.trial = strengths, strengths.weakest
        every = [level for trial in strengths.begun for level in trial.begun]
        self._survey, self._interval = every[0].survey, self.settings.process.measure_every
        self.histories, self.seconds = Histories(every[0].history), sum(level.history.seconds for level in every)
        self.seed, self.retirements = self.settings.process.seed, self.trial.levels[0].survey.retirements
        self.steps = sum(level.survey.steps for level in every)

        own_checks = [  # one that names no observable that the run has is taken to mean all
            check if any(map(check.concerns, strengths.observables)) else replace(check, observables=())
            for check in criteria.load(first.folder, first.rows)
        ]
        if finished is None:
            finished = not trouble and planning.in_all(strengths, own_checks) is Need.NOTHING
        self.finished, self._next = finished, dict[str, Any]()
        self.checks = self._advised(
            [*filter(None, [trouble]), *strengths.checks(), *precision.checks(self.trial), *own_checks]
        )
        self.checks_of_extras, self.verdict = checks.of_extras(self.trial), verdict(self.checks)
        self.observables = {
            name: replace(found, verdict=verdict(self.checks_of(name))) for name, found in strengths.observables.items()
        }
        self.corrected = self.trial.corrected

    def _advised(self, found: list[Check]) -> list[Check]:
        """Mechanical advice gets its keys and its cost. Beside a failure, no doubt about the same says to go on."""
        trial, fatal = self.trial, [check for check in found if check.outcome == "failed" and check.name != "storage"]
        called = dict(remedies.called_for(trial, found)) if self.finished or trial.ended else {}
        called = {check: one for check, one in called.items() if one.name != "spread" or len(self.attempts) == 1}
        needs_python = trial.model.functions or trial.settings.process.hosted
        if not needs_python and (remedy := next(iter(called.values()), None)):
            file = (self.attempts[-1] / RUN_FILE).relative_to(self.directory)
            self._next = {
                "run_file": str(file) if remedy.anew else None,
                "set": remedy.keys,
                "work": remedy.work(trial),
            }

        def advice(check: Check) -> str:
            if remedy := called.get(check):
                return remedy.advice(trial) + f" {check.advice}" * (check.outcome == "failed")
            names = check.observables or self.strengths.observables
            lost = check.outcome == "inconclusive" and all(any(one.concerns(name) for one in fatal) for name in names)
            return "This matters only once the failure is mended." if lost else check.advice

        return [replace(check, advice=advice(check)) for check in found]

    def checks_of(self, name: str) -> list[Check]:
        """Those that give an observable its verdict."""
        return [check for check in (*self.checks, *self.checks_of_extras) if check.concerns(name)]

    def released(self) -> Result:
        """Holding no measurement in memory, so that a scan can keep thousands of results."""
        for trial in self.strengths.begun:
            trial.release()
            for level in () if self.trouble else trial.begun:
                level.history.release()
        return self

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
    def by_strength(self) -> dict[float, Mapping[str, Estimate]]:
        """Of a stabilised run: the observables at each strength, with the bias that it gives them."""
        return {trial.settings.process.stabilisation: trial.observables for trial in self.strengths.table()}

    @property
    def stopped_by(self) -> Check | None:
        """The check that says why the run could not go on, if it could not."""
        return next((check for check in self.checks if check.outcome == "failed" and check.name in ENDING), None)

    @property
    def thermalisation(self) -> float:
        """The Langevin time left out after each start."""
        return self._survey.sample.cut * self._interval

    @property
    def time(self) -> float:
        """The Langevin time that counts, per replica."""
        level = self.trial.finest if self.settings.goal else self.trial.levels[0]
        return level.survey.kept * self._interval / self.settings.process.replicas

    @cached_property
    def times(self) -> np.ndarray:
        """The Langevin time of each measurement in `histories`."""
        return self._interval * np.arange(1, self._survey.sample.history.shape[0] + 1)

    @cached_property
    def kept(self) -> np.ndarray:
        """[replica, measurement]: which measurements count."""
        none = np.zeros((0, self.settings.process.replicas), bool)
        return np.concatenate([none, *(block.kept for block in self._survey.sample.blocks())]).T

    def derive(self, function: Callable[..., complex], *quantities: Quantity) -> Estimate:
        """function(⟨q₁⟩, ⟨q₂⟩, …) with its error. Each q is a name, or a function such as lambda m: m["density"]**2."""
        for name in quantities:
            _ = callable(name) or self[name]
        return self._derived(function, list(quantities), quantities)

    def _derived(
        self, function: Callable[..., complex], quantities: list[Quantity], of: tuple[Quantity, ...]
    ) -> Estimate:
        found = at_no_strength(
            [
                trial.at_zero_step([level.derived(function, quantities, of) for level in trial.levels])
                for trial in self.strengths.trials
            ]
        )
        used = [check for name in of if isinstance(name, str) for check in self.checks_of(name)]
        return replace(found, verdict=None if any(map(callable, of)) else verdict(used if found.error else ()))

    def susceptibility(self, name: str) -> Estimate:
        """V (⟨O²⟩ − ⟨O⟩²), where V counts the sites, or for an observable of Polyakov lines, the lines."""
        volume = self.settings.model.volume(name)
        return self._of_moments(name, 2, lambda m1, m2: volume * (m2 - m1**2))

    def binder(self, name: str) -> Estimate:
        """1 − ⟨O⁴⟩ / (3 ⟨O²⟩²)"""
        return self._of_moments(name, 4, lambda m1, m2, m3, m4: 1 - m4 / (3 * m2**2))

    def _of_moments(self, name: str, highest: int, function: Callable[..., complex]) -> Estimate:
        _ = self[name]
        powers: list[Quantity] = [partial(_power, name, k) for k in range(1, highest + 1)]
        return self._derived(function, powers, (name,))

    def as_dict(self) -> dict[str, Any]:
        """What --json prints."""
        survey, process = self.trial.levels[0].survey, self.settings.process
        return {
            "verdict": self.verdict,
            "checks": [check.as_dict() for check in self.checks],
            "checks_of_extras": [check.as_dict() for check in self.checks_of_extras],
            "observables": {name: _estimate(estimate) for name, estimate in self.observables.items()},
            "corrected": {name: _estimate(estimate) for name, estimate in self.corrected.items()},
            "strengths": [
                {
                    "strength": trial.settings.process.stabilisation,
                    "norm": trial.finest.survey.mean_norm,
                    "observables": {name: _estimate(estimate) for name, estimate in trial.observables.items()},
                }
                for trial in self.strengths.table()
            ],
            "diagnostics": {
                "norm": survey.mean_norm,
                "largest_norm": survey.largest_norm,
                "largest_drift": survey.largest_drift,
                "limit": process.limit if math.isfinite(process.limit) else None,
                "sweeps_per_step": survey.sweeps / survey.steps if survey.steps else None,
            },
            "remedies": self.remedies,
            "next": self._next or None,
            "finished": self.finished,
            "time": self.time,
            "thermalisation": self.thermalisation,
            "replicas": process.replicas,
            "retirements": self.retirements,
            "step": process.step,
            "levels": [level.settings.process.step for level in self.trial.levels],
            "steps": self.steps,
            "seconds": self.seconds,
            "seed": self.seed,
            "model": self.settings.tables()["model"],
            "directory": str(self.directory),
            "version": __version__,
        }

    @property
    def plots(self) -> list[str]:
        """The names of the figures that apply to this run."""
        return list(reporting.plots(self))

    def plot(self, name: str) -> Figure:
        """One of `plots`, as the report has it."""
        return reporting.plot(self, name)

    def save_report(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Writes the report, by default as report.html in the run's directory."""
        return reporting.save(partial(reporting.run_page, self), self.directory, path)

    def _repr_html_(self) -> str:
        return reporting.run_in_notebook(self)

    def __repr__(self) -> str:
        return text.summary(self.as_dict(), self.observables, self.by_strength)


def _power(name: str, exponent: int, rows: Rows) -> np.ndarray:
    return rows[name] ** exponent


def _estimate(estimate: Estimate) -> dict[str, Any]:
    value = None if estimate.value is None else [estimate.value.real, estimate.value.imag]
    pairs = {"error": estimate.error, "statistical": estimate.statistical, "step_bias": estimate.step_bias}
    errors = {name: pair and list(pair) for name, pair in pairs.items()}
    return {"value": value, **errors, "tau_int": estimate.tau_int, "verdict": estimate.verdict}
