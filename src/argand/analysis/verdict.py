"""The checks, each with its evidence and advice, and the verdict that they add up to."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from argand.analysis.estimates import Estimate
from argand.analysis.gamma import FEWEST_SAMPLES
from argand.analysis.survey import Survey
from argand.analysis.thermalisation import MARGIN

Outcome: TypeAlias = Literal["passed", "failed", "inconclusive"]
_LONG_LIFE = 20  # autocorrelation times
_HEADROOM = 4  # of the limit over the mean norm


@dataclass(frozen=True)
class Check:
    name: str
    outcome: Outcome
    detail: str
    advice: str = ""


STABILISED = Check(
    "stabilisation",
    "inconclusive",
    "Dynamical stabilisation changes the process, and its bias is not in the errors.",
    "Run at several values of cooling.stabilisation, and extrapolate.",
)


def verdict(checks: Iterable[Check]) -> Outcome:
    outcomes = {check.outcome for check in checks}
    return "failed" if "failed" in outcomes else "inconclusive" if "inconclusive" in outcomes else "passed"


def checks(survey: Survey, estimates: Mapping[str, Estimate], interval: float) -> Iterator[Check]:
    yield _runaway(survey, interval)
    yield _retirement(survey, estimates, interval)
    if survey.failed:
        return
    if survey.kept:
        yield _thermalisation(survey, interval)
    yield _length(survey, estimates)
    if survey.kept and survey.sample.history.shape[1] > 1:
        yield _agreement(estimates)
    yield Check(
        "step bias",
        "inconclusive",
        "The errors are statistical only: the bias of the finite step is not measured.",
        "Run again at half of langevin.step, and compare.",
    )
    yield Check(
        "correctness",
        "inconclusive",
        "Boundary terms and the drift's tail are not tested, so the process may have converged to a wrong answer.",
        "Compare with an independent result, such as reweighting where the sign problem is mild.",
    )


def _runaway(survey: Survey, interval: float) -> Check:
    extremes = f"The norm reached {survey.largest_norm:.2g} and the drift {survey.largest_drift:.3g}."
    end = survey.sample.history.shape[0] * interval
    if not survey.lost:
        return Check("runaway", "passed", f"No replica ran away. {extremes}")
    return Check(
        "runaway",
        "failed",
        f"{survey.lost} of the replicas ran away at Langevin time {end:.4g}. {extremes}",
        "Leave cooling and the adaptive step on, and lower langevin.step. If it still runs away, try "
        "cooling.stabilisation, or move to parameters with a milder sign problem.",
    )


def _retirement(survey: Survey, estimates: Mapping[str, Estimate], interval: float) -> Check:
    if not survey.retirements:
        return Check("retirement", "passed", "No replica was retired.")
    detail = f"Replicas retired at the norm's limit of {survey.sample.limit:g}: {survey.retirements}."
    if survey.life < math.inf:
        detail += f" From a cold start they live {survey.life * interval:.3g} units of time."
    if survey.short_lived:
        advice = (
            "The norm does not stay small for long enough. Lower langevin.step, or langevin.thermalise if you set it, "
            "or move to a weaker coupling. A higher cooling.limit gives numbers, but from where the method goes wrong."
        )
        return Check("retirement", "failed", f"{detail} They run away before they have thermalised.", advice)
    if survey.sample.limit < _HEADROOM * (survey.mean_norm or 0):
        detail += f" The limit cuts into the norm's usual range about {survey.mean_norm:.2g}, which biases the result."
        return Check("retirement", "inconclusive", detail, "Raise cooling.limit, and see that the result settles.")
    if survey.life * interval < _LONG_LIFE * max(estimate.tau_int or 0 for estimate in estimates.values()):
        detail += " That is few autocorrelation times, so the selection may bias the result."
        return Check("retirement", "inconclusive", detail, "Compare with another cooling.limit.")
    return Check("retirement", "passed", detail)


def _thermalisation(survey: Survey, interval: float) -> Check:
    detail = f"The first {survey.sample.cut * interval:.4g} units of time after each start are left out."
    needed = MARGIN * max(survey.settling.values()) * interval
    if not survey.unsettled:
        return Check("thermalisation", "passed", detail)
    return Check(
        "thermalisation",
        "inconclusive",
        f"{detail} Not settled by then: {', '.join(survey.unsettled)}.",
        f"The history asks for a cut of {needed:.3g}: set langevin.thermalise to that, and run for longer.",
    )


def _length(survey: Survey, estimates: Mapping[str, Estimate]) -> Check:
    if short := [name for name, estimate in estimates.items() if estimate.error is None]:
        detail = f"The history is too short to give an error for {', '.join(short)}."
        advice = f"Resume with a longer langevin.time: it takes {FEWEST_SAMPLES} independent, thermalised samples."
        return Check("length", "inconclusive", detail, advice)
    return Check("length", "passed", f"The {survey.kept} measurements are enough to give errors.")


def _agreement(estimates: Mapping[str, Estimate]) -> Check:
    if apart := [name for name, estimate in estimates.items() if not estimate.replicas_agree]:
        detail = f"The replicas disagree on {', '.join(apart)}, so the error comes from their scatter."
        return Check("replicas", "inconclusive", detail, "They may sit in different phases or centre sectors.")
    return Check("replicas", "passed", "No disagreement among the replicas shows.")
