"""A tail that the largest drift can miss: a stiff, harmless variable outdoes a soft one that goes wrong.

L_c O has only the drift that O depends on. A boundary term at infinity needs its tail to fall no faster than 1/u.
"""

from argand.analysis.checks.tail import ADVICE, Tail
from argand.analysis.evidence import Evidence
from argand.analysis.verdict import Check, named, too_short

_POWERS = 1.5, 1.65


def check(evidence: Evidence) -> Check:
    name = "hidden tails"
    tails = {key: tail for key, largest in evidence.largest.items() if (tail := Tail(largest)).enough}
    heavy, doubtful = (
        [k for k, tail in tails.items() if tail.outcome(*_POWERS) == bad] for bad in ("failed", "inconclusive")
    )
    if not (heavy or doubtful):
        return Check(name, "passed", "No heavy tail shows in L_c O.")
    powers = named(f"{key} with the power {tails[key].power:.2g}" for key in heavy or doubtful)
    if heavy:
        return Check(name, "failed", f"These fall too slowly: {powers}.", ADVICE)
    return too_short(name, f"These may fall too slowly: {powers}. A longer run looks farther out.")
