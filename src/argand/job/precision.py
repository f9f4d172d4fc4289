"""Running to a precision: how long that takes, and when it cannot be had."""

from __future__ import annotations

import math
import shutil
from collections.abc import Iterator

from argand.analysis.verdict import Check, named
from argand.job import remedies
from argand.job.levels import MOST_LEVELS
from argand.job.remedies import Remedy
from argand.job.settings import MOST_STEPS, Settings
from argand.job.trial import Trial
from argand.report.text import amount, duration

_LEAP, _LAST_LEAP = 10, 40  # what the time grows by at once, and the most if that reaches the goal
_WITHOUT_ERRORS, _MOST_UNJUDGED = 2.25, 8000  # what it grows by then, and up to how many measurements of a replica
_AVERAGED_LEVEL, _LARGE_LEVEL, _HUGE_LEVEL = 12e6, 30e6, 90e6  # bytes
_WORTH_A_RESTART = 3  # times the time so far
_MOST_SECONDS = 14 * 86400


class OutOfReach(Exception):
    """Says what the precision would take."""


def _hindrances(trial: Trial) -> dict[str, str]:
    """The observables whose error more time would not lower, and why."""
    heavy = (check for check in trial.checks if check.name == "variance" and not check.remedy)
    found = {name: "its variance may be infinite" for check in heavy for name in check.observables}
    if len(trial.begun) == MOST_LEVELS:
        found |= dict.fromkeys(trial.unsettled, "the step's bias does not settle")
    if not _may_wait(trial):
        found |= {name: "it has no error yet" for name, estimate in trial.judged.items() if not estimate.error}
    return found


def _may_wait(trial: Trial) -> bool:
    return trial.settings.time < _MOST_UNJUDGED * trial.settings.process.unaveraged.measure_every


def _factors(trial: Trial) -> dict[str, float]:
    """By which the time must grow, for each observable that falls short."""
    goal = trial.settings.goal
    factors = {
        name: min(max(e.error) / max(1, abs(e.value or 0)) / goal, 1e100) ** 2 if e.error else _WITHOUT_ERRORS
        for name, e in trial.judged.items()
        if goal
    }
    return {name: factor for name, factor in factors.items() if factor > 1}


def growth(trial: Trial) -> float:
    """By what factor the time must still grow, as far as that helps."""
    if not trial.settings.goal:
        return 1.0
    factors = _factors(trial)
    hindered = _hindrances(trial) if factors else {}
    factor = max((factor for name, factor in factors.items() if name not in hindered), default=0)
    factor = factor or _may_wait(trial) * remedies.shortfall(trial)
    return remedies.MARGIN * factor if factor > 1 else 1.0


def next_stage(trial: Trial) -> Remedy | None:
    """A history that would grow large begins again, with rows that each sum up more measurements."""
    if (factor := growth(trial)) == 1:
        return None
    factor = factor if factor <= _LAST_LEAP else _LEAP
    longer = trial.settings.having(time=float(f"{trial.settings.time * factor:.2g}"))
    large = longer.level_bytes > (_LARGE_LEVEL if factor > _WORTH_A_RESTART else _HUGE_LEVEL)
    averaged = longer.averaging_within(_AVERAGED_LEVEL) if large and longer.may_retry("averaged") else 0
    if averaged <= longer.process.averaged:
        return Remedy("time", "precision", {"langevin.time": longer.time})
    spacing = longer.spaced(longer.process.unaveraged.measure_every, averaged).process.measure_every
    keys = {"langevin.time": longer.time, "langevin.averaged": averaged, "langevin.measure_every": spacing}
    return Remedy("averaged", "precision", keys)


def checks(trial: Trial) -> Iterator[Check]:
    if trial.ended or not trial.measured or not (factors := _factors(trial)):
        return
    if hindered := {name: why for name, why in _hindrances(trial).items() if name in factors}:
        reasons = named(f"{name}, since {why}" for name, why in hindered.items())
        detail = f"More time would not reach langevin.precision for {reasons}."
        advice = "Quote it with the error that it has, if no other check doubts that, or leave it out."
        yield Check("precision", "inconclusive", detail, advice, tuple(hindered))


def most_bytes(settings: Settings) -> float:
    """About what a level comes to hold, in all attempts."""
    return _HUGE_LEVEL / 2 if settings.may_retry("averaged") else math.inf


def refuse_if_out_of_reach(trial: Trial) -> None:
    factor, settings = growth(trial), trial.settings
    size = len(trial.begun) * min(settings.level_bytes * (factor - 1), most_bytes(settings))
    free = shutil.disk_usage(trial.folder).free
    seconds = sum(level.history.seconds for level in trial.begun) * (factor - 1)
    if factor * settings.time / settings.process.step > MOST_STEPS:
        cause = f"over {MOST_STEPS:g} steps, or about {duration(seconds)}"
    elif size > free:
        cause = f"about {amount(size)} more of the disk, and {amount(free)} are free"
    elif seconds > _MOST_SECONDS and not settings.langevin.minutes:
        cause = f"about {duration(seconds)}, which is tried only if langevin.minutes is given"
    else:
        return
    raise OutOfReach(cause)
