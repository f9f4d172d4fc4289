"""Advice that is mechanical: keys to change, with which the run goes on or begins again."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from argand.analysis.checks import mixing, tail
from argand.analysis.verdict import Check, verdict
from argand.dynamics import defaults
from argand.dynamics.process import Process
from argand.job import runfile
from argand.job.settings import LONGEST, Settings
from argand.job.trial import Trial
from argand.report.text import as_typed
from argand.storage import directory
from argand.storage.files import reading_from

MARGIN = 1.15  # of the time that the errors or the checks ask for
_LONGER, _NARROWER, _HIGHER, _SHORTER = 3, 4, 3, 4  # the time, the start, the limit, and the time with Heun's scheme
_HEUN_COSTS = 1.7  # steps of the scheme with one drift
_MEASUREMENTS, _SAMPLES = 40, 600  # of each replica, and of all
_CAN_FAIL = "drift tail", "hidden tails"


@dataclass(frozen=True)
class Remedy:
    name: str  # a `Check.remedy`, or "averaged"
    cause: str
    keys: dict[str, Any]

    @property
    def anew(self) -> bool:
        return self.name != "time"

    def __str__(self) -> str:
        return ", ".join(f"{key} = {as_typed(value)}" for key, value in self.keys.items())

    def allowed(self, settings: Settings) -> bool:
        """Whether the run may apply it unasked."""
        if self.anew:
            return settings.may_retry(self.name)
        return settings.time < (settings.langevin.longest or 0)

    def bounded(self, settings: Settings) -> Remedy:
        """As the run applies it. A costlier scheme begins with a part of a time that was the program's choice."""
        longest, usual = settings.langevin.longest or 0, defaults.LATTICE_TIME
        if self.name == "scheme" and longest == LONGEST * usual:
            return replace(self, keys=self.keys | {"langevin.time": usual / _SHORTER, "langevin.longest": usual})
        return self if self.anew else replace(self, keys={"langevin.time": min(self.keys["langevin.time"], longest)})

    def applied(self, settings: Settings) -> Settings:
        """Only the averaging is done more than once."""
        retry = [name for name in settings.langevin.retry or () if name != self.name or name == "averaged"]
        return Settings.read(runfile.with_keywords(settings.tables(), {**self.keys, "langevin.retry": retry}))

    def work(self, trial: Trial) -> float:
        """What it takes, in units of all the steps so far."""
        old = trial.settings
        time, step = self.keys.get("langevin.time", old.time), self.keys.get("langevin.step", old.process.step)
        steps = max(1, sum(one.history.shape[0] * one.settings.process.steps_per_row for one in trial.begun))
        if self.anew:
            more = (_HEUN_COSTS if self.name == "scheme" else 1) * time / step * (3 if old.langevin.step_check else 1)
        else:
            more = (time - old.time) / step * (2 ** len(trial.begun) - 1)
        return float(f"{more / steps:.2g}")

    def advice(self, trial: Trial) -> str:
        cost = f"{self.work(trial):g} times the work so far"
        return f"{'Run again' if self.anew else 'Resume'} with {self}, which takes about {cost}."

    def note(self, folder: Path) -> None:
        """In the attempt that it leads to."""
        sentence = f"{self.cause}: {'began again' if self.anew else 'went on'} with {self}"
        directory.write_text(folder / directory.REMEDIES, json.dumps([*dict.fromkeys([*noted(folder), sentence])]))


def noted(folder: Path) -> list[str]:
    """The notes only tell: no result depends on them."""
    with reading_from(file := folder / directory.REMEDIES):
        try:
            return list(map(str, json.loads(file.read_bytes())))
        except FileNotFoundError:
            return []
        except (ValueError, TypeError):
            return [f"{file} is damaged"]


def called_for(trial: Trial, checks: Sequence[Check]) -> Iterator[tuple[Check, Remedy]]:
    """The most thorough first. Of a result that is wrong, only the causes of that."""
    outcome = verdict(checks)
    for name in "spread", "scheme", "limit", "step", "time":
        for check in (check for check in checks if check.remedy == name and check.outcome == outcome != "passed"):
            if keys := _keys(name, trial):
                yield check, Remedy(name, check.name, keys)


def worth_more_time(trial: Trial, checks: Sequence[Check]) -> bool:
    """Whether that could lead to a failure, or to a pass of some observable."""
    doubts = [check for check in checks if check.outcome != "passed"]
    if any(check.remedy == "time" and check.name in _CAN_FAIL for check in doubts):
        return True
    return any({check.remedy for check in doubts if check.concerns(name)} == {"time"} for name in trial.judged)


def shortfall(trial: Trial) -> float:
    """A large lattice has small errors before it has run for long enough to be judged. By what factor?"""
    if not trial.has_evidence:
        return 0.0
    blocks = len(trial.tail.drifts)
    return max(tail.FEWEST_BLOCKS / blocks if blocks else 0, mixing.MIXED * trial.longest_tau / trial.time_each)


def _usually_enough(process: Process) -> float:
    """Time to give errors. Without a lattice, measurements are about independent."""
    if defaults.is_lattice(process.model):
        return defaults.LATTICE_TIME
    return max(_MEASUREMENTS, _SAMPLES / process.replicas) * process.unaveraged.measure_every


def _keys(name: str, trial: Trial) -> dict[str, Any]:
    settings, process = trial.settings, trial.settings.process
    match name:
        case "time":
            time = settings.time * (MARGIN * short if (short := shortfall(trial)) > 1 else _LONGER)
            return {"langevin.time": float(f"{max(time, 0 if trial.gives_errors else _usually_enough(process)):.2g}")}
        case "spread":
            return {"langevin.spread": process.spread / _NARROWER}
        case "step":
            return {"langevin.step": process.step / 2 ** (len(trial.begun) - 1 or 1)}
        case "limit":
            limit = min(float(f"{_HIGHER * process.limit:.1g}"), replace(process, limit=math.inf).runaway)
            return {"cooling.limit": limit} if limit > process.limit else {}
    return {f"langevin.{key}": value for key, value in defaults.for_heun(process, settings.langevin.step_check).items()}
