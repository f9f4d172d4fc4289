"""A weighted ensemble that is dense near poles at one given time.

As that time comes closer, the trajectories are sorted again and again into bins about the nearest pole; some are
copied and others dropped. A weight is divided by the number of copies that its trajectory could expect, so no mean is
biased, whatever that number. It is learnt from earlier, independent lots, as what a unit of weight in the bin goes on
to put near the poles. A part of the copies is shared out evenly among the bins, in case those lots missed something.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy.ndimage import gaussian_filter

from argand.job.laboratory.swarm import Swarm
from argand.theory.evolution.flow import Pole

_SHRINKING, _AT_FIRST = 0.55, (0.85, 0.82, 0.8, 0.75, 0.7, 0.65, 0.6)  # of the time that remains, between sortings
_STEPS = 4  # the fewest between two sortings, at the coarsest level
_FINEST, _LAST = 0.15, 0.1  # over the reach, which is how far one can get in the remaining time; that over the radius
_FARTHEST, _PER_UNIT = 8, (3, 6)  # of asinh(x / finest) and the same of y, which is slower and says more
_SIDES = [2 * _FARTHEST * n + 1 for n in _PER_UNIT]
_UNGUIDED, _MOST_COPIES, _NEAREST = 0.15, 16, 0.002
_BLUR = 0.8  # bins
type Family = list[tuple[np.ndarray, np.ndarray, np.ndarray]]  # bins and weights before, and parents after


@dataclass(frozen=True)
class Splitting:
    poles: Sequence[Pole]
    time: float
    radii: np.ndarray
    worth: np.ndarray  # of each radius
    imaginary_noise: float
    guide: Sequence[np.ndarray] = ()  # for each sorting, what a unit of weight in each bin earns

    def _stages(self) -> Iterator[tuple[float, float]]:
        """Each time of sorting, with the reach."""
        speed = 2 * max(abs(pole.residue) for pole in self.poles) + 4 * (1 + 2 * self.imaginary_noise)
        remaining, factors = self.time, iter(_AT_FIRST)
        while True:
            remaining *= next(factors, _SHRINKING)
            if (reach := math.sqrt(speed * remaining)) <= _LAST * min(self.radii):
                return
            yield self.time - remaining, reach

    def gather(self, swarm: Swarm, family: Family | None = None) -> np.ndarray:
        """Takes the swarm to the time, and gives the weights. `family` gets each sorting's record."""
        weights = np.full(swarm.size, 1 / swarm.size)
        for stage, (time, reach) in enumerate(self._stages()):
            swarm.advance(time, _STEPS)
            if reach < min(self.radii):
                continue
            z = swarm.z
            bins = self._bins(swarm, z, _FINEST * reach)
            expected = self._copies(bins, weights, reach, self.guide[stage] if self.guide else None)
            ends = (np.cumsum(expected) + swarm.random.random()).astype(int).clip(max=swarm.size)
            ends[-1] = swarm.size
            parents = np.repeat(np.arange(swarm.size), np.diff(ends, prepend=0))
            if family is not None:
                family.append((bins, weights, parents))
            swarm.place(z[parents])
            weights = (weights / expected)[parents]
        swarm.advance(self.time, _STEPS)
        return weights

    def earnings(self, swarm: Swarm) -> list[np.ndarray]:
        """For each sorting, [2, bin]: the descendants' part in the weight near the circles, and the bin's weight."""
        family: Family = []
        weights = self.gather(swarm, family)
        distances, found = abs(self._offsets(swarm, swarm.z)[0]), []
        earned: np.ndarray = np.zeros(swarm.size)
        reached = np.maximum(self.radii, np.quantile(distances, _NEAREST))  # or as near as any get
        for radius, worth in zip(reached, self.worth, strict=True):
            near = weights * (abs(distances - radius) < 0.4 * radius)
            earned += worth * near / (near.sum() or 1)
        for bins, weights, parents in reversed(family):
            earned = np.bincount(parents, earned, swarm.size)
            found.append(
                np.array([np.bincount(bins, x, len(self.poles) * math.prod(_SIDES)) for x in (earned, weights)])
            )
        return found[::-1]

    def guided(self, earnings: Iterable[list[np.ndarray]]) -> Splitting:
        totals = reduce(lambda sums, lot: list(map(np.add, sums, lot)), earnings)
        smooth = (gaussian_filter(total.reshape(2, -1, *_SIDES), (0, 0, _BLUR, _BLUR)) for total in totals)
        return replace(self, guide=[(earned / (weight + 1e-300)).ravel() for earned, weight in smooth])

    def _offsets(self, swarm: Swarm, z: np.ndarray) -> tuple[np.ndarray, np.ndarray | int]:
        """From the nearest pole, with its number."""
        away = [swarm.study.flow.offset(z, pole.position) for pole in self.poles]
        if len(away) == 1:
            return away[0], 0
        nearest = np.argmin([offset.real**2 + offset.imag**2 for offset in away], axis=0)
        return np.choose(nearest, away), nearest

    def _bins(self, swarm: Swarm, z: np.ndarray, finest: float) -> np.ndarray:
        away, bins = self._offsets(swarm, z)
        for part, per_unit, side in zip((away.real, away.imag), _PER_UNIT, _SIDES, strict=True):
            u = np.arcsinh((part / finest).astype(np.float32)).clip(-_FARTHEST, _FARTHEST)
            bins = bins * side + (u * per_unit + side / 2).astype(int)
        return np.asarray(bins)

    def _copies(self, bins: np.ndarray, weights: np.ndarray, reach: float, guide: np.ndarray | None) -> np.ndarray:
        """That each can expect. Without a guide the bins within reach share alike, and those beyond get ever less."""
        used = np.flatnonzero(members := np.bincount(bins))
        places = np.unravel_index(used % math.prod(_SIDES), _SIDES)
        x, y = (np.sinh(k / per_unit - _FARTHEST) for k, per_unit in zip(places, _PER_UNIT, strict=True))
        shares = np.maximum(1, np.hypot(x, y) * _FINEST * reach / (1.5 * max(reach, *self.radii))) ** -3
        per_weight = np.zeros(len(members))
        per_weight[used] = shares / shares.sum() / (held := np.bincount(bins, weights)[used])
        if guide is not None and (earned := guide[used] @ held) > 0:
            per_weight[used] = _UNGUIDED * per_weight[used] + (1 - _UNGUIDED) * guide[used] / earned
        expected = np.minimum(weights * per_weight[bins] * len(bins), _MOST_COPIES)
        return expected * (len(bins) / expected.sum())
