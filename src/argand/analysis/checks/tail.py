"""The drift's tail. The method is justified only if it falls exponentially or faster (arXiv:1606.07627).

The sample is the largest drift, over all sites and steps, in blocks of time that are long enough to be independent.
Its tail is of the same kind as the drift's. Hill's estimate of the power α in P(drift > u) ∝ u^−α then stays put along
a power law, and grows without bound along an exponential.

Many a sound process has a power law very far out. Among n independent samples, k excursions move a mean by about k/n,
and its error is 1/√n. So the tail is fitted where about √n lie beyond it: a longer run looks farther out.

On a lattice n counts the sites too, so several excursions may share a block. Their number follows from the share of
blocks that have none. On a large one every block has some, and the histogram of all sites must show the nearer tail.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from argand.analysis.estimates import Estimate
from argand.analysis.verdict import Check, Outcome, named, too_short

FEWEST_BLOCKS = 150
_RANKS = 0.4, 2.4  # the ends of the fit, in √n
_MOST_PER_BLOCK = 2.4  # excursions that the maxima can count
HEAVY, LIGHT = 4.5, 4.8  # powers
_SWAMPED = 10  # errors that the outliers may be worth
ADVICE = (
    "The process goes too often to infinity or to a pole, so its averages cannot be trusted, however small their "
    "errors. A longer run will not help. Change the variables, the kernel or the cooling, or move the parameters."
)


def harmless(blocks: int, sites: float) -> int:
    """In how many blocks excursions are too few to matter. On a lattice, each spoils only one site."""
    return _blocks_with(_RANKS[0] * _root(blocks, sites), blocks)


def _root(blocks: int, sites: float) -> float:
    return min(math.sqrt(blocks * sites), _MOST_PER_BLOCK / _RANKS[1] * blocks)


def _blocks_with(excursions: float, blocks: int) -> int:
    return max(1, round(-blocks * math.expm1(-excursions / blocks)))


@dataclass(frozen=True)
class Census:
    """The share of all sites' drifts that are at least as large as each edge."""

    edges: np.ndarray
    shares: np.ndarray

    def drift_at(self, share: float) -> float | None:
        if not self.shares[0] > share > self.shares[-1]:
            return None
        rarity = -np.log(np.maximum(self.shares, 1e-3 * share))
        return math.exp(np.interp(-math.log(share), rarity, np.log(self.edges)))


@dataclass(frozen=True)
class Tail:
    drifts: np.ndarray  # sorted
    sites: float = 1  # the independent samples in a block
    census: Census | None = None
    briefer: np.ndarray | None = None  # the same as `drifts`, of single rows

    @property
    def of_rows(self) -> Tail | None:
        """If those can count the excursions that matter. One that lasts for several rows then counts several times."""
        samples = len(self.drifts) * self.sites
        if self.briefer is None or math.sqrt(samples) > _MOST_PER_BLOCK / _RANKS[1] * len(self.briefer):
            return None
        return Tail(self.briefer, samples / len(self.briefer))

    @property
    def enough(self) -> bool:
        return len(self.drifts) >= FEWEST_BLOCKS

    @property
    def beyond(self) -> int:
        """The largest so many count in the fit as if they lay at its end."""
        return harmless(len(self.drifts), self.sites)

    @property
    def count(self) -> int:
        return _blocks_with(_RANKS[1] * _root(len(self.drifts), self.sites), len(self.drifts))

    @property
    def threshold(self) -> float:
        return float(self.drifts[-self.count - 1])

    def excursions(self, blocks: np.ndarray | int) -> np.ndarray:
        """How many there were, if so many blocks had some."""
        return -len(self.drifts) * np.log1p(-blocks / len(self.drifts))

    def _mean_excess(self, sizes: np.ndarray) -> float:
        ranks = np.arange(self.beyond + 1, self.count + 1)
        excess = self.excursions(ranks) @ (sizes[-ranks] - sizes[-ranks - 1])
        return float(excess / (self.excursions(self.count) - self.excursions(self.beyond)))

    @property
    def power(self) -> float:
        return 1 / max(self._mean_excess(np.log(self.drifts)), 1e-6)

    @property
    def scale(self) -> float:
        """Of the exponential that fits the same drifts."""
        return self._mean_excess(self.drifts)

    @property
    def nearer_powers(self) -> tuple[float, float] | None:
        """Where the maxima lie too far out: that of the census, and that from the census out to the maxima.

        The census misses brief excursions, so the first may be too large, and the second is too small.
        """
        root = math.sqrt(len(self.drifts) * self.sites)
        if not self.census or root <= _root(len(self.drifts), self.sites):
            return None
        if not ((far := self.census.drift_at(_RANKS[0] / root)) and (near := self.census.drift_at(_RANKS[1] / root))):
            return None
        blocks = min(_blocks_with(_RANKS[0] * root, len(self.drifts)), self.count)
        fall, reach = _RANKS[1] * root / float(self.excursions(blocks)), self.drifts[-blocks - 1] / near
        return math.log(_RANKS[1] / _RANKS[0], far / near), math.log(fall, max(reach, 1.001))

    @property
    def outliers(self) -> int:
        """How many lie so far beyond the fit that a light tail would have none."""
        return int(np.sum(self.drifts > self.drifts[-self.beyond - 1] * (1000 * self.beyond) ** (1 / LIGHT)))

    @property
    def error(self) -> float:
        """Relative, of the power."""
        return 1 / math.sqrt(self.count - self.beyond)

    def outcome(self, heavy: float, light: float) -> Outcome:
        """Whether the power is clearly under the first, or over the second."""
        if self.power * (1 + 2 * self.error) < heavy:
            return "failed"
        return "inconclusive" if self.power * (1 - self.error) < light else "passed"


def check(tail: Tail) -> Check:
    name = "drift tail"
    if not len(tail.drifts):
        return Check(name, "passed", "There is no drift.")
    if not tail.enough:
        detail = f"There are {len(tail.drifts)} independent blocks of time, and the test needs {FEWEST_BLOCKS}."
        return too_short(name, detail)
    power, error, end = tail.power, tail.error, tail.drifts[-tail.beyond - 1]
    detail = (
        f"Between {tail.threshold:.3g} and {end:.3g}, the largest drifts of {len(tail.drifts)} blocks of time fall "
        f"with the power {power:.3g} ± {power * error:.2g}."
    )
    if (outcome := tail.outcome(HEAVY, LIGHT)) != "passed" and (nearer := tail.nearer_powers):
        detail += (
            f" Those are single sites of many. Where the tail matters, the power is {nearer[1]:.2g} to {nearer[0]:.2g}."
        )
        if nearer[1] > LIGHT:
            return Check(name, "passed", detail)
        outcome = outcome if nearer[0] < HEAVY else "inconclusive"
        if outcome == "inconclusive" and (rows := tail.of_rows):
            detail += f" The largest drifts of single measurements give {rows.power:.2g}."
            if (outcome := rows.outcome(HEAVY, LIGHT)) == "passed":
                return Check(name, "passed", detail)
    if outcome == "failed":
        return Check(name, "failed", f"{detail} That is a power law, up to {tail.drifts[-1]:.3g}.", ADVICE)
    if outcome == "inconclusive":
        return too_short(name, f"{detail} That may be a power law, and a longer run looks farther out.")
    detail += " That is as steep as an exponential."
    if tail.outliers:
        detail += (
            f" A few reach {tail.drifts[-1]:.3g}: too few to matter at this precision, but they may at a higher one."
        )
    return Check(name, "passed", detail)


def small_parts(tail: Tail, estimates: Mapping[str, Estimate]) -> list[Check]:
    """Outliers that are nothing to the larger error of a complex mean can be all of a part that hardly fluctuates."""
    worth = tail.outliers / math.sqrt(len(tail.drifts) * tail.sites) if tail.enough else 0  # of the larger error
    swamped = [name for name, e in estimates.items() if e.error and 0 < _SWAMPED * min(e.error) < worth * max(e.error)]
    detail = (
        f"{tail.outliers} far excursions may outweigh the smaller of the two errors of {named(swamped)}."
        if swamped
        else ""
    )
    advice = "That part is carried by events too rare for this run. Quote both parts with the larger error."
    return [Check("rare excursions", "inconclusive", detail, advice, tuple(swamped))] if swamped else []
