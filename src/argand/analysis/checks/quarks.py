"""The singular-drift problem: eigenvalues of the quarks' matrix M near zero, where the drift has its poles.

The quarks' own drift and the solver's effort show them all through the run, and the spectrum shows them at its end.
"""

from collections.abc import Sequence

import numpy as np

from argand.analysis.checks.tail import HEAVY, LIGHT, Tail
from argand.analysis.verdict import Check, too_short

_ERRATIC = 3.0  # iterations, over the usual number
_NEAR, _HOLE = 0.25, 0.5  # a real part over the mass; the nearest eigenvalue's size over the farthest's
_ADVICE = (
    "Eigenvalues of M come near zero. Move to heavier quarks, a smaller mu, a higher temperature or a larger beta."
)


def unsolved(most_iterations: int, tolerance: float, time: float) -> Check:
    detail = (
        f"At Langevin time {time:.4g}, a solve had not reached the residual {tolerance:g} after {most_iterations} "
        "iterations. It was not used."
    )
    return Check("solver", "failed", detail, f"Raise model.most_iterations, if you lowered it. If not: {_ADVICE}")


def solver(iterations: np.ndarray) -> Check:
    """Of the longest solve in each block of time, sorted."""
    if not len(iterations):
        return Check("solver", "passed", "No solve needed an iteration.")
    usual, rare = np.median(iterations), iterations[-min(Tail(iterations).beyond + 1, len(iterations))]
    detail = (
        f"The longest solve in a block of time usually takes {usual:.0f} iterations, and at most {iterations[-1]:.0f}."
    )
    if rare > _ERRATIC * usual:
        return Check("solver", "inconclusive", f"{detail} M is often nearly singular.", _ADVICE)
    return Check("solver", "passed", detail)


def drift(tail: Tail) -> Check:
    """One small eigenvalue acts on many links, so the sites do not dilute it."""
    name = "quark drift"
    if not tail.enough:
        return too_short(name, "There are too few blocks of time.")
    detail = f"It falls with the power {tail.power:.3g} from {tail.threshold:.3g}, and reached {tail.drifts[-1]:.3g}."
    outcome = tail.outcome(HEAVY, LIGHT)
    return Check(name, outcome, detail, "" if outcome == "passed" else _ADVICE)


def eigenvalues(found: np.ndarray | None, masses: Sequence[float], rooted: Sequence[bool], real: bool) -> Check:
    """found[configuration, species, k], the nearest first. A `real` process is sound wherever they are."""
    name = "eigenvalues"
    if found is None:
        return Check(name, "inconclusive", "They are found when the run ends.", "Resume the run.")
    if np.isnan(found).any():
        return Check(name, "inconclusive", "Those nearest zero could not be told from the rest.", _ADVICE)
    sizes, margin = abs(found), found.real.min(axis=(0, 2)) / masses
    detail = f"On {len(found)} configurations, the nearest to zero is {sizes.min():.3g} away."
    if real or margin.min() > _NEAR:
        return Check(name, "passed", detail)
    filled = (margin < 0) & (sizes[..., 0].min(axis=0) < _HOLE * np.median(sizes[..., -1], axis=0))
    if filled.any():
        return Check(name, "failed", f"{detail} The spectrum has spread over zero.", _ADVICE)
    if ((margin < 0) & rooted).any():
        detail += " The spectrum lies around zero, so the root of the determinant has no certain branch."
        return Check(name, "inconclusive", detail, "Use a multiple of four flavours, or a smaller mu.")
    if (sizes.min(axis=(0, 2)) < _NEAR * np.array(masses)).any():
        return Check(name, "inconclusive", f"{detail} The spectrum has nearly reached it.", _ADVICE)
    return Check(name, "passed", f"{detail} The spectrum leaves a gap there.")
