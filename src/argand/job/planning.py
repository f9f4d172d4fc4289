"""What a run still needs. Only its settings and its histories decide that, so a stop or a kill changes nothing."""

from collections.abc import Sequence
from enum import Enum, auto

from argand.analysis.checks import mixing, tail
from argand.analysis.estimates import Estimate
from argand.analysis.verdict import Check, verdict
from argand.job.levels import MOST_LEVELS
from argand.job.strengths import Strengths
from argand.job.trial import Trial

_MARGIN, _LEAP = 1.15, 10  # of the time that the errors ask for, and the most that it grows by at once


class Need(Enum):
    ROWS = auto()  # of the time that is already planned
    FINER_STEP = auto()
    EXAMINATION = auto()
    MORE_TIME = auto()
    WEAKER_RUN = auto()
    NOTHING = auto()


def at_one_strength(trial: Trial, criteria: Sequence[Check] = ()) -> Need:
    """No more work goes into a result that is wrong. The checks cost most, so they are asked last."""
    if not all(level.finished for level in trial.begun):
        return Need.ROWS
    if trial.ended:
        return Need.NOTHING
    if trial.unsettled and len(trial.begun) < MOST_LEVELS and not _has_failed(trial, criteria):
        return Need.FINER_STEP
    if trial.awaits_examination:
        return Need.EXAMINATION
    if time_for_precision(trial) != trial.settings.time and not _has_failed(trial, criteria):
        return Need.MORE_TIME
    return Need.NOTHING


def _has_failed(trial: Trial, criteria: Sequence[Check]) -> bool:
    return verdict([*trial.checks, *criteria]) == "failed"


def in_all(strengths: Strengths, criteria: Sequence[Check]) -> Need:
    """The user's criteria watch only the first strength."""
    first, *weaker = strengths.begun
    if weaker and weaker[-1].ended:
        return Need.NOTHING
    needs = at_one_strength(first, criteria), *map(at_one_strength, weaker)
    last = Need.WEAKER_RUN if strengths.need_another else Need.NOTHING
    return next((need for need in needs if need is not Need.NOTHING), last)


def time_for_precision(trial: Trial) -> float:
    time = trial.settings.time
    if not (precision := trial.settings.langevin.precision):
        return time
    found = trial.judged.values() or [Estimate(0, (0, 0))]
    worst = max(max(e.error) / max(1, abs(e.value or 0)) if e.error else 1.5 * precision for e in found) / precision
    factor = worst**2 if worst > 1 else _for_checks(trial)
    return time if factor <= 1 else float(f"{time * min(_MARGIN * factor, _LEAP):.2g}")


def _for_checks(trial: Trial) -> float:
    """A large lattice has small errors before it has run for long enough to be judged. By what factor?"""
    blocks = len(trial.tail.drifts)
    return max(tail.FEWEST_BLOCKS / blocks if blocks else 0, mixing.MIXED * trial.longest_tau / trial.time_each)
