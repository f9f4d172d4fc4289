"""The drift's tail. The method is justified only if it falls exponentially or faster (arXiv:1606.07627).

The sample is the largest drift, over all sites and steps, in blocks of time that are long enough to be independent.
Its tail is of the same kind as the drift's. Hill's estimate of the power α in P(drift > u) ∝ u^−α then stays put along
a power law, and grows without bound along an exponential.

Many a sound process has a power law very far out. Among n independent samples, k excursions move a mean by about k/n,
and its error is 1/√n. So the tail is fitted where about √n lie beyond it: a longer run looks farther out.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from argand.analysis.verdict import Check, Outcome

_FEWEST_BLOCKS = 150
_RANKS = 0.4, 2.4  # the ends of the fit, in √n
_HEAVY, _LIGHT = 4.5, 4.8  # powers
ADVICE = (
    "The process goes too often to infinity or to a pole, so its averages cannot be trusted, however small their "
    "errors. A longer run will not help. Change the variables, the kernel or the cooling, or move the parameters."
)


def harmless(blocks: int, sites: int) -> int:
    """How many excursions are too few to matter. On a lattice, each spoils only one site."""
    return max(1, round(min(_RANKS[0] * math.sqrt(blocks * sites), blocks / 7)))


@dataclass(frozen=True)
class Tail:
    drifts: np.ndarray  # sorted
    sites: int = 1  # that an observable is the mean of

    @property
    def enough(self) -> bool:
        return len(self.drifts) >= _FEWEST_BLOCKS

    @property
    def beyond(self) -> int:
        """The largest so many count in the fit as if they lay at its end."""
        return harmless(len(self.drifts), self.sites)

    @property
    def count(self) -> int:
        return round(self.beyond * _RANKS[1] / _RANKS[0])

    @property
    def threshold(self) -> float:
        return float(self.drifts[-self.count - 1])

    @property
    def _fitted(self) -> np.ndarray:
        return np.minimum(self.drifts[-self.count :], self.drifts[-self.beyond - 1])

    @property
    def power(self) -> float:
        return (self.count - self.beyond) / max(float(np.log(self._fitted / self.threshold).sum()), 1e-6)

    @property
    def error(self) -> float:
        """Relative, of the power."""
        return 1 / math.sqrt(self.count - self.beyond)

    def outcome(self, heavy: float, light: float) -> Outcome:
        """Whether the power is clearly under the first, or over the second."""
        if self.power * (1 + 2 * self.error) < heavy:
            return "failed"
        return "inconclusive" if self.power * (1 - self.error) < light else "passed"

    @property
    def scale(self) -> float:
        """Of the exponential that fits the same drifts."""
        return float((self._fitted - self.threshold).sum()) / (self.count - self.beyond)


def check(tail: Tail) -> Check:
    name = "drift tail"
    if not len(tail.drifts):
        return Check(name, "passed", "There is no drift.")
    if not tail.enough:
        detail = f"There are {len(tail.drifts)} independent blocks of time, and the test needs {_FEWEST_BLOCKS}."
        return Check(name, "inconclusive", detail, "Resume with a longer langevin.time.")
    power, error, end = tail.power, tail.error, tail.drifts[-tail.beyond - 1]
    detail = (
        f"Between {tail.threshold:.3g} and {end:.3g}, the largest drifts of {len(tail.drifts)} blocks of time fall "
        f"with the power {power:.3g} ± {power * error:.2g}."
    )
    if (outcome := tail.outcome(_HEAVY, _LIGHT)) == "failed":
        return Check(name, "failed", f"{detail} That is a power law, up to {tail.drifts[-1]:.3g}.", ADVICE)
    if outcome == "inconclusive":
        return Check(name, "inconclusive", f"{detail} That may be a power law.", "A longer run reaches farther out.")
    detail += " That is as steep as an exponential."
    if tail.drifts[-1] > end * (1000 * tail.beyond) ** (1 / _LIGHT):
        detail += (
            f" A few reach {tail.drifts[-1]:.3g}: too few to matter at this precision, but they may at a higher one."
        )
    return Check(name, "passed", detail)
