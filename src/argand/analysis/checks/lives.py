"""Whether the replicas lived, long enough to forget their start and to give errors."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from argand.analysis.estimates import Estimate
from argand.analysis.gamma import FEWEST_SAMPLES
from argand.analysis.survey import Survey
from argand.analysis.thermalisation import MARGIN
from argand.analysis.verdict import Check, named, too_short

ENDING = ("storage", "runaway", "retirement", "solver")  # the checks whose failure ends a run
_LONG_LIFE = 20  # autocorrelation times
_JUMP = 1e3  # times a large drift
_HEADROOM = 4  # of the limit over the mean norm
_RAISE_LIMIT = "Run again with a higher cooling.limit, and see that the result settles."


def runaway(survey: Survey, levels: Sequence[Survey], interval: float) -> Check:
    norm, drift = max(one.largest_norm for one in levels), max(one.largest_drift for one in levels)
    extremes = f"The norm reached {norm:.2g} and the drift {drift:.3g}."
    end = survey.sample.history.shape[0] * interval
    if not survey.lost:
        return Check("runaway", "passed", f"No replica ran away. {extremes}")
    return Check(
        "runaway",
        "failed",
        f"{survey.lost} of the replicas ran away at Langevin time {end:.4g}. {extremes}",
        "Leave cooling and the adaptive step on, and lower langevin.step. See that the weight decays for real values. "
        "If it still runs away, try a kernel or cooling.stabilisation, or move to a milder sign problem.",
    )


def retirement(survey: Survey, estimates: Mapping[str, Estimate], interval: float) -> Check:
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
        return Check("retirement", "inconclusive", detail, _RAISE_LIMIT, remedy="limit")
    memory = max((estimate.tau_int or 0 for estimate in estimates.values()), default=0) / interval
    if 2 * memory * survey.retirements**2 > survey.kept > 0:  # each moves a mean by about 1/n, and its error is 1/√n
        detail += " That is more than the root of the number of independent samples, so it may bias the result."
        return Check("retirement", "inconclusive", detail, _RAISE_LIMIT, remedy="limit")
    if survey.life < _LONG_LIFE * memory:
        detail += " That is few autocorrelation times, so the selection may bias the result."
        return Check("retirement", "inconclusive", detail, _RAISE_LIMIT, remedy="limit")
    return Check("retirement", "passed", detail)


def jumps(surveys: Sequence[Survey], scale: float) -> Check:
    """No step follows such a drift, so the process has left its own path. `scale` is that of a large, ordinary one."""
    parted = sum(int(np.sum(survey.parting_drifts > _JUMP * scale)) for survey in surveys)
    largest = max(survey.largest_drift for survey in surveys)
    if not parted and largest < _JUMP**2 * scale:
        return Check("jumps", "passed", "No drift was far beyond what the steps can follow.")
    detail = f"Between two measurements the drift leapt from under about {scale:.2g} to as much as {largest:.2g}."
    detail += f" That ended the lives of {parted} replicas." * bool(parted)
    detail += " The process meets a pole, or the step is unstable."
    advice = "Run again with a smaller langevin.step."
    return Check("jumps", "inconclusive", detail, advice, remedy="step")


def thermalisation(
    surveys: Sequence[Survey], estimates: Mapping[str, Estimate], interval: float, chosen: bool
) -> Check:
    """`chosen` says that the cut is the user's."""
    survey = max(surveys, key=lambda survey: len(set(survey.unsettled) & set(estimates)))
    detail = f"The first {survey.sample.cut * interval:.4g} units of time after each start are left out."
    needed = MARGIN * max(survey.settling.values()) * interval
    if not (unsettled := [name for name in survey.unsettled if name in estimates]):
        return Check("thermalisation", "passed", detail)
    detail += f" Not settled by then: {named(unsettled)}. The history asks for a cut of {needed:.3g}."
    if not chosen:
        return too_short("thermalisation", detail, unsettled)
    advice = f"Resume with langevin.thermalise = {needed:.3g}."
    return Check("thermalisation", "inconclusive", detail, advice, tuple(unsettled))


def length(survey: Survey, estimates: Mapping[str, Estimate]) -> Check:
    if short := [name for name, estimate in estimates.items() if estimate.error is None]:
        detail = f"The history is too short to give an error for {named(short)}."
        return too_short("length", f"{detail} It takes {FEWEST_SAMPLES} independent, thermalised samples.", short)
    return Check("length", "passed", f"The {survey.kept} measurements are enough to give errors.")
