"""Flat directions, along which the weight falls only as a power. A run seldom goes far enough along them to see it."""

from argand.analysis.verdict import Check

_OF_MEAN, _OF_VARIANCE = 2, 4  # powers of the variables, for an observable that is quadratic in them


def check(moments: float) -> Check:
    """No power of the variables from `moments` on has a mean."""
    name, advice = "flat directions", "Give every direction a mass, and extrapolate in it."
    detail = f"Where the matrices commute, the weight leaves no mean to their powers from {moments:g} on."
    if moments <= 0:
        detail = "The weight does not fall where the matrices commute, so the run is at best in a metastable state."
        return Check(name, "inconclusive", detail, advice)
    if moments <= _OF_MEAN:
        return Check(name, "failed", f"{detail} So the extent is infinite, whatever the run gives.", advice)
    if moments <= _OF_VARIANCE:
        return Check(name, "inconclusive", f"{detail} So the extent has no variance, and no error.", advice)
    return Check(name, "passed", f"{detail} The extent and its variance are finite.")
