"""Tails that the largest drift can miss: a stiff, harmless variable has a larger drift than a soft one that goes wrong.

Two other tails do not feel such a variable. One is that of L_c O, which has only the drift that O depends on. A
boundary term at infinity needs it to fall no faster than 1/u. The other is that of the inverse distance to a zero.
"""

from argand.analysis.checks.tail import ADVICE, Tail
from argand.analysis.evidence import Evidence
from argand.analysis.verdict import Check, named

_OF_IMAGES, _OF_ZEROS = (1.5, 1.65), (3.6, 4.0)  # powers: under the first it is heavy, over the second light


def check(evidence: Evidence, sites: int) -> Check:
    name = "hidden tails"
    tails = {key: (Tail(largest), _OF_IMAGES) for key, largest in evidence.largest.items()}  # of means over the sites
    tails["the inverse distance to a zero"] = Tail(1 / evidence.nearest[::-1], sites), _OF_ZEROS
    tails = {key: (tail, powers) for key, (tail, powers) in tails.items() if tail.enough}
    heavy = [key for key, (tail, (low, _)) in tails.items() if tail.power * (1 + 2 * tail.error) < low]
    doubtful = [key for key, (tail, (_, high)) in tails.items() if tail.power * (1 - tail.error) < high]
    if not doubtful:
        return Check(name, "passed", "Neither L_c O nor the distance to a zero has a heavy tail.")
    powers = named(f"{key} with the power {tails[key][0].power:.2g}" for key in heavy or doubtful)
    if heavy:
        return Check(name, "failed", f"These fall too slowly: {powers}.", ADVICE)
    return Check(name, "inconclusive", f"These may fall too slowly: {powers}.", "A longer run reaches farther out.")
