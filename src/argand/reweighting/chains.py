"""Independent Markov chains. Metropolis' test of the exact action ends every move, so no step has a bias."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

import numpy as np

Proposal = tuple[np.ndarray, np.ndarray | float]  # x[chain, …], and the log of the way back's chance over its own


class Move(ABC):
    """It may adapt while the chains warm up, and stays as it is from then on."""

    @abstractmethod
    def propose(self, x: np.ndarray, random: np.random.Generator) -> Proposal: ...

    def tune(self, chances: np.ndarray, rate: float, together: bool) -> None:  # noqa: B027
        """From the chance of each chain's last proposal."""

    def learn(self, seen: np.ndarray) -> None:  # noqa: B027
        """From seen[time, chain, …]."""


def each(values: np.ndarray, x: np.ndarray) -> np.ndarray:
    """A value for each chain, so that it broadcasts to x."""
    return values.reshape(-1, *[1] * (x.ndim - 1))


class Chains:
    def __init__(self, action: Callable[[np.ndarray], np.ndarray], x: np.ndarray, random: np.random.Generator) -> None:
        self._action, self.x, self.random = action, x, random
        self.actions = np.where(np.isfinite(first := action(x)), first, np.inf)

    def advance(self, moves: Iterable[Move], rate: float = 0.0, together: bool = True) -> None:
        """With a `rate` the moves are tuned."""
        for move in moves:
            x, bias = move.propose(self.x, self.random)
            actions = self._action(x)
            gain = (self.actions - actions).real + bias
            chances = np.where(np.isfinite(actions) & ~np.isnan(gain), np.exp(np.minimum(gain, 0)), 0)
            taken = self.random.random(len(x)) < chances
            self.x, self.actions = np.where(each(taken, x), x, self.x), np.where(taken, actions, self.actions)
            if rate:
                move.tune(chances, rate, together)
