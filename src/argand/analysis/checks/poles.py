"""Zeros of the weight, where the drift has a pole. The boundary term there vanishes in equilibrium, even where it has
spoilt the result on the way (Seiler, section 2). So the process must be seen to keep away, and not to go round."""

from argand.analysis.checks.tail import Tail, harmless
from argand.analysis.evidence import Evidence
from argand.analysis.verdict import Check

_NEAR, _NEAR_IF_ROUND = 0.05, 0.2  # of the typical distance
_POWERS = 3.6, 4.0  # of the inverse distance's tail
_ADVICE = "Move the zeros away from where the process goes: change the variables, the contour or the parameters."


def check(evidence: Evidence, sites: int, spikes: bool) -> Check:
    """The factors are seen only at measurements. `spikes` of the drift tell of what happened in between."""
    name = "poles"
    if not len(evidence.nearest):
        return Check(name, "passed", "No factor of the weight is known to vanish.")
    few = min(harmless(len(evidence.nearest), sites), len(evidence.nearest) - 1)
    near, round_ = evidence.nearest[few] / evidence.typical_distance, evidence.quadrants.min(axis=1).max() > few
    detail = (
        f"The smallest factor of the weight is typically {evidence.typical_distance:.3g}. It fell to "
        f"{evidence.nearest[0]:.3g}, and below {evidence.nearest[few]:.3g} in {few} blocks of time."
    )
    if round_ and near < _NEAR_IF_ROUND:
        return Check(name, "failed", f"{detail} The process goes round that zero, or lies on both sides.", _ADVICE)
    tail = Tail(1 / evidence.nearest[::-1], sites)
    if tail.enough and (outcome := tail.outcome(*_POWERS)) != "passed":
        detail += f" The chance of a small value falls only as its power {tail.power:.2g}."
        return Check(name, outcome, detail, _ADVICE)
    if near < _NEAR:
        return Check(name, "inconclusive", f"{detail} The process comes close to that zero.", _ADVICE)
    if spikes:
        detail += " Between measurements the drift had spikes, as it does where the process meets a zero."
        return Check(name, "inconclusive", detail, _ADVICE)
    return Check(name, "passed", f"{detail} At this precision, the process keeps far enough from the zeros.")
