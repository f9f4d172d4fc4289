"""Reweighting as a second witness. Where the sign is mild, it gives the integral with no Langevin process."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from argand.analysis.estimates import Estimate
from argand.analysis.verdict import Check, named

_DOUBTFUL, _SURE = 5.0, 8.0  # standard deviations


def check(estimates: Mapping[str, Estimate], reweighted: Mapping[str, Sequence[float]]) -> list[Check]:
    """Those are the two parts of a value, and of its error. An answer that is wrong discredits the whole process."""
    theirs = {
        name: Estimate(complex(*reweighted[name][:2]), (reweighted[name][2], reweighted[name][3]))
        for name, found in estimates.items()
        if name in reweighted and found.error
    }
    pulls = {name: _pull(estimates[name], other) for name, other in theirs.items()}
    if not pulls:
        return []
    if (worst := max(pulls.values())) < _DOUBTFUL:
        return [
            Check("reweighting", "passed", f"A short reweighting agrees on {named(pulls)}, within {worst:.1f} errors.")
        ]
    apart = named(f"{name} = {theirs[name]}" for name, pull in pulls.items() if pull >= _DOUBTFUL)
    detail = f"A short reweighting gives {apart}, which is up to {worst:.0f} errors away."
    advice = "Two methods disagree, so do not quote this run."
    return [Check("reweighting", "failed" if worst > _SURE else "inconclusive", detail, advice)]


def _pull(ours: Estimate, theirs: Estimate) -> float:
    """A part that hardly fluctuates is given a share of the other's error."""
    values, errors = np.array([ours.value, theirs.value]), np.linalg.norm(np.array([ours.error, theirs.error]), axis=0)
    return float(
        (abs(np.diff(values).view(float)) / (errors + 1e-3 * errors.max() + 1e-9 * abs(values).max() + 1e-300)).max()
    )


def advised(found: Check, sign: float, tried: bool) -> Check:
    """Unless reweighting has been `tried`, the sign is a guess."""
    gives = "gives" if tried else "may give"
    hint = f"The average sign is about {sign:.1g}, so `argand reweight` {gives} the right answer."
    return replace(found, advice=f"{found.advice} {hint}")
