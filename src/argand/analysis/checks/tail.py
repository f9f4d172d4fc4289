"""The drift's tail. The method is justified only if it falls exponentially or faster (arXiv:1606.07627).

The sample is the largest drift, over all sites and steps, in blocks of time that are long enough to be independent.
Its tail is of the same kind as the drift's. Hill's estimate of the power α in P(drift > u) ∝ u^−α then stays put along
a power law, and grows without bound along an exponential.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from argand.analysis.verdict import Check

_FEWEST_BLOCKS, _FEWEST, _MOST = 150, 15, 300  # and of the largest, that are fitted
_HEAVY, _LIGHT, _SURE = 5.0, 5.0, 2.0  # powers, and standard deviations
_OUTLIER = 8.0  # e-folds beyond where the exponential ends
_ADVICE = (
    "The process goes too often to infinity or to a pole, so its averages cannot be trusted, however small their "
    "errors. A longer run will not help. Change the variables, the kernel or the cooling, or move the parameters."
)


@dataclass(frozen=True)
class Tail:
    drifts: np.ndarray  # sorted
    count: int  # of those that are fitted

    @classmethod
    def of(cls, drifts: np.ndarray) -> Tail:
        return cls(drifts, int(np.clip(math.sqrt(len(drifts)), _FEWEST, _MOST)))

    @property
    def enough(self) -> bool:
        return len(self.drifts) >= _FEWEST_BLOCKS

    @property
    def threshold(self) -> float:
        return float(self.drifts[-self.count - 1])

    @property
    def power(self) -> float:
        """Its relative error is 1/√count."""
        return 1 / max(float(np.log(self.drifts[-self.count :] / self.threshold).mean()), 1e-6)

    @property
    def scale(self) -> float:
        """Of the exponential that fits the same drifts. The median makes it blind to a few far ones."""
        return float(np.median(self.drifts[-self.count :] - self.threshold)) / math.log(2)

    @property
    def excess(self) -> float:
        """By how many e-folds the largest lies beyond where that exponential would end."""
        scale = max(self.scale * (1 + 1.5 / math.sqrt(self.count)), 0.02 * self.threshold)
        return (self.drifts[-1] - self.threshold) / scale - math.log(self.count)


def check(tail: Tail) -> Check:
    name = "drift tail"
    if not len(tail.drifts):
        return Check(name, "passed", "There is no drift.")
    if not tail.enough:
        detail = f"There are {len(tail.drifts)} independent blocks of time, and the test needs {_FEWEST_BLOCKS}."
        return Check(name, "inconclusive", detail, "Resume with a longer langevin.time.")
    error = 1 / math.sqrt(tail.count)
    detail = (
        f"Beyond {tail.threshold:.3g}, the largest drifts of {tail.count} in {len(tail.drifts)} blocks of time fall "
        f"with the power {tail.power:.3g} ± {tail.power * error:.2g}, up to {tail.drifts[-1]:.3g}."
    )
    if tail.power * (1 + _SURE * error) < _HEAVY:
        return Check(name, "failed", f"{detail} That is a power law.", _ADVICE)
    if tail.power * (1 - error) < _LIGHT:
        return Check(
            name, "inconclusive", f"{detail} That may be a power law.", "A longer run reaches farther into it."
        )
    if tail.excess > _OUTLIER:
        detail += " The very largest lie beyond any exponential, so a power law may begin there."
        return Check(name, "inconclusive", detail, "A longer run reaches farther into it.")
    return Check(name, "passed", f"{detail} That is as steep as an exponential.")
