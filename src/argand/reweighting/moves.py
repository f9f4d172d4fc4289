"""The moves that models share: trajectories, steps of one variable, and hops of a whole configuration."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from argand.reweighting.chains import Move, Proposal

_OF_STEPS = 0.4  # the share that should be accepted
_CAREFUL = 0.1  # the share of trajectories with a much shorter step, which get out of stiff places


class Mechanics(Protocol):
    duration: float  # of a trajectory, on average
    acceptance: float  # the share of them that should be accepted

    def glide(self, x: np.ndarray, steps: np.ndarray, count: int, random: np.random.Generator) -> Proposal:
        """Leapfrog steps from fresh momenta, and the kinetic energy that they lose. Any force leaves it exact."""


class Hybrid(Move):
    """Hybrid Monte Carlo. If the force is only a guide, `most` steps shrink until the trajectory is short enough."""

    def __init__(self, mechanics: Mechanics, chains: int, step: float, most: int) -> None:
        self._mechanics, self._steps, self._most = mechanics, np.full(chains, step), most

    def propose(self, x: np.ndarray, random: np.random.Generator) -> Proposal:
        count = min(self._mechanics.duration / float(np.median(self._steps)), self._most)
        jitter = random.uniform(0.8, 1.2, len(x)) * np.where(random.random(len(x)) < _CAREFUL, 0.3, 1)
        return self._mechanics.glide(x, self._steps * jitter, math.ceil(count * random.uniform(0.5, 1.5)), random)

    def tune(self, chances: np.ndarray, rate: float, together: bool) -> None:
        if together:
            self._steps[:], chances = np.median(self._steps), chances.mean()
        self._steps = np.clip(
            self._steps * np.exp(rate * (chances - self._mechanics.acceptance)), 1e-30, self._mechanics.duration
        )


class Walk(Move):
    """One variable takes a step from Cauchy's distribution. The long ones cross zeros and barriers."""

    def __init__(self, widths: np.ndarray, wrapped: Callable[[np.ndarray], np.ndarray], widest: np.ndarray) -> None:
        """widths[chain, component]"""
        self.widths, self._wrapped, self._widest = np.minimum(widths, widest), wrapped, widest

    def propose(self, x: np.ndarray, random: np.random.Generator) -> Proposal:
        chain, moved = np.arange(len(x)), x.copy()
        site, component = np.divmod(random.integers(x[0].size, size=len(x)), x.shape[2])
        self._last = chain, component
        moved[chain, site, component] += self.widths[self._last] * random.standard_cauchy(len(x))
        return self._wrapped(moved), 0.0

    def tune(self, chances: np.ndarray, rate: float, together: bool) -> None:
        self.widths[self._last] *= np.exp(2 * rate * (chances - _OF_STEPS))
        self.widths = np.minimum(self.widths, self._widest)

    def learn(self, seen: np.ndarray) -> None:
        self.widths[:] = np.median(self.widths, axis=0)


@dataclass(frozen=True)
class Hop(Move):
    """A random map that keeps the measure, and is as likely as its inverse."""

    mapped: Callable[[np.ndarray, np.random.Generator], np.ndarray]

    def propose(self, x: np.ndarray, random: np.random.Generator) -> Proposal:
        return self.mapped(x, random), 0.0
