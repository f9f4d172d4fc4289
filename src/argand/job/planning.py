"""What a run still needs. Only its settings and its histories decide that, so a stop or a kill changes nothing."""

from collections.abc import Sequence
from enum import Enum, auto

from argand.analysis.verdict import Check, verdict
from argand.job import precision, remedies
from argand.job.levels import MOST_LEVELS
from argand.job.remedies import Remedy
from argand.job.strengths import Strengths
from argand.job.trial import Trial


class Need(Enum):
    ROWS = auto()  # of the time that is already planned
    FINER_STEP = auto()
    EXAMINATION = auto()
    WEAKER_RUN = auto()
    NOTHING = auto()


def at_one_strength(trial: Trial, criteria: Sequence[Check] = ()) -> Need | Remedy:
    """No more work goes into a result that is wrong, or that will be replaced."""
    if not (trial.ended or trial.measured):
        return Need.ROWS
    checks = [*trial.checks, *criteria]
    allowed = [remedy for _, remedy in remedies.called_for(trial, checks) if remedy.allowed(trial.settings)]
    if allowed and allowed[0].anew:
        return allowed[0].bounded(trial.settings)
    if trial.ended:
        return Need.NOTHING if trial.measured else Need.ROWS
    failed = verdict(checks) == "failed" or trial.astray
    if trial.unsettled and len(trial.begun) < MOST_LEVELS and not failed:
        return Need.FINER_STEP
    if trial.awaits_examination:
        return Need.EXAMINATION
    if failed:
        return Need.NOTHING
    if stage := precision.next_stage(trial):
        return stage
    return allowed[0].bounded(trial.settings) if allowed and remedies.worth_more_time(trial, checks) else Need.NOTHING


def in_all(strengths: Strengths, criteria: Sequence[Check]) -> Need | Remedy:
    """The user's criteria watch only the first strength."""
    first, *weaker = strengths.begun
    if weaker and weaker[-1].ended:
        return Need.NOTHING
    needs = at_one_strength(first, criteria), *map(at_one_strength, weaker)
    last = Need.WEAKER_RUN if strengths.need_another else Need.NOTHING
    return next((need for need in needs if need is not Need.NOTHING), last)
