"""Every check that applies to a trial, in the order in which they are shown."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from argand.analysis.checks import boundary, hidden, lives, mixing, moments, poles, quarks, shortened, tail
from argand.analysis.verdict import Check, named
from argand.dynamics import cycles
from argand.dynamics.defaults import is_lattice
from argand.dynamics.process import ONE_DRIFT
from argand.job import eigenvalues
from argand.job.levels import MOST_LEVELS
from argand.models import Staggered

if TYPE_CHECKING:
    from argand.job.trial import Trial

_FEWEST_ROWS = 8
_LOWER_LIMIT, _HEADROOM = 3, 4
_USE_HEUN = 'Run again with langevin.scheme = "second-order".'


def of(trial: Trial) -> Iterator[Check]:
    process = trial.settings.process
    survey = next((level.survey for level in trial.begun if level.survey.failed), trial.levels[0].survey)
    stuck = (
        one for one in trial.begun if one.survey.lost and eigenvalues.unsolved(trial.model, one.history.last).any()
    )
    if isinstance(trial.model, Staggered) and (level := next(stuck, None)):
        time = level.history.shape[0] * process.measure_every
        yield quarks.unsolved(trial.model.most_iterations, trial.model.tolerance, time)
        return
    yield lives.runaway(survey, [level.survey for level in trial.begun], process.measure_every)
    yield lives.retirement(survey, trial.judged, process.measure_every)
    if survey.failed:
        return
    if survey.kept:
        yield lives.thermalisation([level.survey for level in trial.levels[-2:]], trial.judged, process.measure_every)
    yield lives.length(survey, trial.judged)
    yield _step_bias(trial)
    if survey.kept >= _FEWEST_ROWS * process.replicas:
        yield from _correctness(trial)
    else:
        yield _TOO_SHORT
    if trial.model.moments < math.inf:
        yield moments.check(trial.model.moments)
    if process.kernel != 1:
        yield _CYCLES[cycles.kept(process)]


def _correctness(trial: Trial) -> Iterator[Check]:
    process, survey = trial.settings.process, trial.finest.survey
    evidence, names = trial.evidence[-1], list(trial.judged)
    yield mixing.replicas(evidence, trial.judged, trial.time_each, _started_apart(trial))
    yield mixing.halves(evidence, names)
    yield mixing.variance(evidence, names)
    if survey.retirements and (lower := process.limit / _LOWER_LIMIT) > _HEADROOM * (survey.mean_norm or math.inf):
        full = {name: trial.finest.observables[name] for name in names}
        yield mixing.limit(full, trial.finest.means(replace(survey.sample, limit=lower)), lower)
    if trial.model.centre_charged:
        yield _centre(trial.model.centre_charged)
    yield _drift_tail(trial)
    yield from tail.small_parts(trial.tail, trial.judged)
    if isinstance(trial.model, Staggered):
        yield from _singular_drift(trial, trial.model)
    if not process.probes:
        yield _NOT_PROBED
        return
    yield from boundary.checks(trial.curves(), trial.corrected, len(trial.levels) > 1 and not trial.unsettled)
    if not trial.model.noisy:
        yield poles.check(evidence, trial.sites)
    if trial.can_hide:
        yield hidden.check(evidence)


def _drift_tail(trial: Trial) -> Check:
    check = tail.check(trial.tail)
    if check.outcome == "failed" and trial.settings.process.scheme == ONE_DRIFT:
        return replace(check, advice=f"{check.advice} Long steps can be the cause too. {_USE_HEUN}")
    return check


def _singular_drift(trial: Trial, model: Staggered) -> Iterator[Check]:
    largest = trial.evidence[-1].largest
    yield quarks.drift(tail.Tail(largest["quark_drift"]))
    yield quarks.solver(largest["iterations"])
    if eigenvalues.wanted(model):
        masses, rooted = [one.mass for one in model.species], [one.flavours % 4 != 0 for one in model.species]
        yield quarks.eigenvalues(trial.eigenvalues, masses, rooted, trial.settings.process.unitary)


def _step_bias(trial: Trial) -> Check:
    name, steps = "step bias", ", ".join(f"{level.settings.process.step:g}" for level in trial.levels)
    if len(trial.levels) == 1:
        advice = "Resume the run." if trial.settings.langevin.step_check else "Resume with langevin.step_check = true."
        return Check(name, "inconclusive", "The errors are statistical only: the step's bias is not measured.", advice)
    detail = f"Extrapolated at order {trial.order} from the steps {steps}. The errors include what may remain."
    if moved := _moved_by_shortened_steps(trial):
        cause = f"This scheme needs equal steps, and those that large drifts shortened may have moved {named(moved)}."
        return Check(name, "inconclusive", cause, _USE_HEUN)
    if trial.unsettled:
        advice = (
            "Run again with a smaller langevin.step."
            if len(trial.levels) == MOST_LEVELS
            else "A finer step must follow."
        )
        return Check(name, "inconclusive", f"{detail} It has not settled for {named(trial.unsettled)}.", advice)
    return Check(name, "passed", detail)


def _moved_by_shortened_steps(trial: Trial) -> list[str]:
    levels = trial.levels[-2:] if trial.settings.process.scheme == ONE_DRIFT else []
    found = [shortened.moved(one.sample, one.observables, one.settings.process.steps_per_row) for one in levels]
    return [name for name in trial.judged if any(name in names for names in found)]


def _started_apart(trial: Trial) -> bool | None:
    """None for a lattice whose phase the user has chosen by its start, or that has one replica."""
    process = trial.settings.process
    apart = not process.starts_from_file and (process.spread > 0 or process.scatters)
    if is_lattice(trial.model):
        return (apart and process.replicas > 1) or None
    return apart and (process.replicas >= mixing.FEWEST_STARTS or trial.model.size > 1024)


def _centre(names: Sequence[str]) -> Check:
    detail = (
        f"The verdict leaves out {named(names)}. The centre symmetry makes their mean zero, and in a deconfined phase "
        "the run gives their value in the sectors that it has visited."
    )
    return Check("centre sectors", "passed", detail)


_CYCLES = {
    "same": Check(
        "kernel", "passed", "The kernel is positive, or turns the contour only through regions where the weight decays."
    ),
    "another": Check(
        "kernel",
        "failed",
        "The kernel turns the contour across a region where the weight grows, onto another integration cycle.",
        "Use a kernel with a smaller phase.",
    ),
    "unknown": Check(
        "kernel",
        "inconclusive",
        "Nothing shows that the kernel keeps the integration cycle, and no boundary term would show that it does not.",
        "Scan from kernel = 1 to this one, and see that the results do not jump.",
    ),
}
_TOO_SHORT = Check(
    "drift tail", "inconclusive", "Too little counts yet to test the process.", "Resume with a longer langevin.time."
)
_NOT_PROBED = Check(
    "boundary terms",
    "inconclusive",
    "The run has measured neither boundary terms nor the zeros of the weight.",
    "Run again with langevin.probes = true.",
)
