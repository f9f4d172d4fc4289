"""Zeros of the weight, where the drift has a pole. The boundary term there vanishes in equilibrium, even where it has
spoilt the result on the way (Seiler, section 2). So the process must be seen to keep away, and not to go round."""

from argand.analysis.evidence import Evidence
from argand.analysis.verdict import Check

_NEAR, _OFTEN = 0.03, 20  # of the typical distance; rows in every quadrant


def check(evidence: Evidence) -> Check:
    name = "poles"
    if not len(evidence.nearest):
        return Check(name, "passed", "No factor of the weight is known to vanish.")
    ratio, rarest = evidence.nearest[0] / evidence.typical_distance, evidence.quadrants.min(axis=1).max()
    detail = f"A factor of the weight, whose typical size is {evidence.typical_distance:.3g}, fell to {evidence.nearest[0]:.3g}."
    detail += " It takes every phase, so the process goes round a zero or across it." if rarest else ""
    advice = "Move the zeros away from where the process goes: change the variables, the contour or the parameters."
    if ratio < _NEAR and rarest >= _OFTEN:
        return Check(name, "failed", detail, advice)
    if ratio < _NEAR or rarest:
        return Check(name, "inconclusive", detail, advice)
    return Check(name, "passed", f"{detail} The process does not go round its zeros.")
