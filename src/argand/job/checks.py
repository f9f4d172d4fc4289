"""Every check that applies to a trial, in the order in which they are shown."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from argand.analysis.checks import (
    boundary,
    doubts,
    hidden,
    lives,
    mixing,
    moments,
    poles,
    quarks,
    shortened,
    tail,
    variance,
    witness,
)
from argand.analysis.estimates import Estimate
from argand.analysis.verdict import Check, named, too_short, verdict
from argand.dynamics import cycles
from argand.dynamics.defaults import is_lattice
from argand.dynamics.process import ONE_DRIFT
from argand.job import eigenvalues
from argand.job.levels import MOST_LEVELS
from argand.models import Staggered

if TYPE_CHECKING:
    from argand.job.trial import Trial

_LOWER_LIMIT, _HEADROOM = 3, 4
_EARLY = 8  # measurements, within which the start may be the cause of a runaway
_USE_HEUN = 'Run again with langevin.scheme = "second-order".'


def of(trial: Trial) -> list[Check]:
    """The first that fails says so if reweighting would do."""
    found = list(_every(trial))
    failed = next((k for k, check in enumerate(found) if check.outcome == "failed"), None)
    if failed is not None and trial.examination and (sign := trial.examination.sign):
        found[failed] = witness.advised(found[failed], sign, bool(trial.examination.reweighted))
    return found


def _every(trial: Trial) -> Iterator[Check]:
    process = trial.settings.process
    survey = next((level.survey for level in trial.begun if level.survey.failed), trial.levels[0].survey)
    stuck = (
        one for one in trial.begun if one.survey.lost and eigenvalues.unsolved(trial.model, one.history.last).any()
    )
    if isinstance(trial.model, Staggered) and (level := next(stuck, None)):
        time = level.history.shape[0] * process.measure_every
        yield quarks.unsolved(trial.model.most_iterations, trial.model.tolerance, time)
        return
    runaway = lives.runaway(survey, [level.survey for level in trial.begun], process.measure_every)
    early = survey.lost and process.spread and (survey.sample.history.shape[0] - 1) * process.averaged < _EARLY
    yield replace(runaway, remedy="spread") if early else runaway
    yield lives.retirement(survey, trial.judged, process.measure_every)
    if survey.failed:
        return
    if overflowed := [name for name in trial.observables if name not in trial.finite]:
        yield variance.overflow(overflowed)
    yield from _of_observables(trial, trial.judged)
    if trial.has_evidence:
        yield from _of_process(trial)
    else:
        yield _TOO_SHORT
    if trial.model.moments < math.inf:
        yield moments.check(trial.model.moments)
    if process.kernel != 1:
        yield _CYCLES[cycles.kept(process)]
    if trial.examination:
        yield from witness.check(trial.judged, trial.examination.reweighted)


def of_extras(trial: Trial) -> list[Check]:
    """What speaks against the observables that the run's verdict leaves out."""
    extras = {name: found for name, found in trial.finite.items() if name not in trial.judged}
    if trial.ended or not extras:
        return []
    found = list(_of_observables(trial, extras))
    if trial.has_evidence and trial.settings.process.probes and not _is_plain(trial):
        found += _boundary_terms(trial, extras)
    return [replace(one, observables=one.observables or tuple(extras)) for one in found if one.outcome != "passed"]


def _of_observables(trial: Trial, estimates: Mapping[str, Estimate]) -> Iterator[Check]:
    """Those in which one observable can fail while another passes."""
    survey, interval = trial.levels[0].survey, trial.settings.process.measure_every
    if survey.kept:
        chosen = trial.settings.langevin.thermalise is not None
        yield lives.thermalisation([level.survey for level in trial.levels[-2:]], estimates, interval, chosen)
    yield lives.length(survey, estimates)
    yield _step_bias(trial, list(estimates))
    if not trial.has_evidence:
        return
    evidence = trial.evidence[-1]
    yield mixing.replicas(evidence, estimates, trial.time_each, _started_apart(trial))
    yield mixing.halves(evidence, list(estimates))
    yield variance.check(evidence, list(estimates))
    yield from tail.small_parts(trial.tail, estimates)
    if trial.examination:
        yield from trial.examination.checks(estimates, trial.samples)


def _of_process(trial: Trial) -> Iterator[Check]:
    process, survey, evidence = trial.settings.process, trial.finest.survey, trial.evidence[-1]
    if not trial.examination:
        yield doubts.NOT_EXAMINED
    if survey.retirements and (lower := process.limit / _LOWER_LIMIT) > _HEADROOM * (survey.mean_norm or math.inf):
        full = {name: trial.finest.observables[name] for name in trial.judged}
        yield mixing.limit(full, trial.finest.means(replace(survey.sample, limit=lower)), lower)
    if isinstance(trial.model, Staggered):
        yield from _singular_drift(trial, trial.model)
    leaps = [lives.jumps([level.survey for level in trial.begun], process.drift_scale), _drift_tail(trial)]
    yield from [_PLAIN] if _is_plain(trial) else leaps
    if not process.probes:
        yield _NOT_PROBED
    elif not _is_plain(trial):
        yield from _boundary_terms(trial, None)
        if not trial.model.noisy:
            yield poles.check(evidence, trial.samples_per_block, verdict(leaps[: 1 + trial.tail.enough]) != "passed")
        if trial.can_hide:
            yield hidden.check(evidence)


def _is_plain(trial: Trial) -> bool:
    """Ordinary Langevin, on a weight that is known to be smooth and not negative."""
    return trial.settings.process.unitary or bool(trial.is_real and trial.examination and trial.examination.plain)


def _boundary_terms(trial: Trial, names: Iterable[str] | None) -> list[Check]:
    return boundary.checks(trial.curves(1, names), trial.corrected, len(trial.levels) > 1 and not trial.unsettled)


def _drift_tail(trial: Trial) -> Check:
    check = tail.check(trial.tail)
    if check.outcome == "failed" and trial.settings.process.scheme == ONE_DRIFT:
        return replace(check, advice=f"{check.advice} Long steps can be the cause too. {_USE_HEUN}")
    return check


def _singular_drift(trial: Trial, model: Staggered) -> Iterator[Check]:
    largest = trial.evidence[-1].largest
    if not _is_plain(trial):
        yield quarks.drift(tail.Tail(largest["quark_drift"]))
    yield quarks.solver(largest["iterations"])
    if eigenvalues.wanted(model):
        masses, rooted = [one.mass for one in model.species], [one.flavours % 4 != 0 for one in model.species]
        yield quarks.eigenvalues(trial.eigenvalues, masses, rooted, trial.settings.process.unitary)


def _step_bias(trial: Trial, names: Sequence[str]) -> Check:
    name, steps = "step bias", ", ".join(f"{level.settings.process.step:g}" for level in trial.levels)
    if len(trial.levels) == 1:
        advice = "Resume the run." if trial.settings.langevin.step_check else "Resume with langevin.step_check = true."
        return Check(name, "inconclusive", "The errors are statistical only: the step's bias is not measured.", advice)
    detail = f"Extrapolated at order {trial.order} from the steps {steps}. The errors include what may remain."
    if moved := _moved_by_shortened_steps(trial, names):
        cause = (
            f"This scheme cannot follow large drifts, and its shortened or tamed steps may have moved {named(moved)}."
        )
        return Check(name, "inconclusive", cause, _USE_HEUN, tuple(moved), "scheme")
    if unsettled := trial.needing_finer_step(names):
        check = Check(
            name, "inconclusive", f"{detail} It has not settled for {named(unsettled)}.", "", tuple(unsettled)
        )
        if len(trial.levels) < MOST_LEVELS:
            return replace(check, advice="A finer step must follow.")
        return replace(check, advice="Run again with a smaller langevin.step.", remedy="step")
    return Check(name, "passed", detail)


def _moved_by_shortened_steps(trial: Trial, names: Sequence[str]) -> list[str]:
    if trial.settings.process.scheme != ONE_DRIFT or not trial.has_evidence:
        return []
    rows = trial.finest.survey.kept
    harmless = tail.harmless(rows, trial.samples / max(rows, 1))
    found = [
        shortened.moved(
            one.sample,
            {name: one.observables[name] for name in names},
            one.settings.process.steps_per_row,
            one.settings.process.tamed_at,
            harmless,
        )
        for one in trial.levels[-2:]
    ]
    return [name for name in names if any(name in moved for moved in found)]


def _started_apart(trial: Trial) -> bool | None:
    """None for a lattice whose phase the user has chosen by its start, or that has one replica."""
    process = trial.settings.process
    apart = not process.starts_from_file and (process.spread > 0 or process.scatters)
    if is_lattice(trial.model):
        return (apart and process.replicas > 1) or None
    return apart and (process.replicas >= mixing.FEWEST_STARTS or trial.model.size > 1024)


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
_PLAIN = Check(
    "real weight",
    "passed",
    "The weight is real and not negative, so the process is ordinary Langevin and need only mix.",
)
_TOO_SHORT = too_short("drift tail", "Too little counts yet to test the process.")
_NOT_PROBED = Check(
    "boundary terms",
    "inconclusive",
    "The run has measured neither boundary terms nor the zeros of the weight.",
    "Run again with langevin.probes = true.",
)
