"""What the sampler knows of any model."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from argand.formulas.graph import Node
from argand.models import Model
from argand.reweighting.chains import Move

Sums = dict[Node, np.ndarray]  # of the model's `sums`, each as [chain] or [chain, entry]


class Weight[M: Model](ABC):
    """|e^−S| on the real manifold, for the configurations x[chain, …] of all chains at once.

    Making one costs nothing: the work begins with `started`.
    """

    moves: list[Move]  # those of one cycle, once it has settled
    budget = 2.0  # the counted seconds of a run at the defaults
    compiles = False

    def __init__(self, model: M, threads: int = 1) -> None:
        self.model, self.threads = model, threads

    @property
    @abstractmethod
    def chains(self) -> int:
        """How many suit it."""

    @abstractmethod
    def cost(self, chains: int) -> float:
        """Of a cycle with its measurement, in seconds as counted from the operations. No clock enters it."""

    def cost_of_settling(self, chains: int) -> float:
        """Beyond that of its cycles."""
        return 0.0

    @abstractmethod
    def started(self, chains: int, random: np.random.Generator) -> np.ndarray:
        """Configurations far apart, in all the wells and sectors that it can think of."""

    @abstractmethod
    def action(self, x: np.ndarray) -> np.ndarray:
        """S[chain], up to a real constant and 2πi."""

    @abstractmethod
    def sums(self, x: np.ndarray) -> Sums:
        """Those that the observables need."""

    def settled(self, x: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """After each chain has found the well that it started in, where that is cheap."""
        return x

    def learn(self, seen: np.ndarray) -> None:
        """Adapts to seen[time, chain, …]."""
        for move in self.moves:
            move.learn(seen)

    def phase(self, x: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return np.exp(-1j * actions.imag)

    def values(self, x: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """[chain, site, component, …], for functions in Python."""
        return x.astype(complex)

    def landmarks(self, x: np.ndarray) -> dict[str, np.ndarray]:
        """Real numbers that show where each chain is, whether an observable does or not."""
        return {}

    @property
    def topological(self) -> tuple[str, ...]:
        """The observables of the topological charge, if it has one that matters."""
        return ()

    def charges(self, x: np.ndarray) -> np.ndarray:
        """If so, the sign of that of each chain's sector."""
        raise NotImplementedError

    def observe(self, x: np.ndarray) -> dict[str, np.ndarray]:
        """The formulas."""
        found = self.sums(x)
        columns = [
            found[s].reshape(len(x), n) if s in found else np.zeros((len(x), n)) for s, n in self.model.sums.items()
        ]
        observed = self.model.observe(np.concatenate(columns, axis=1)) if self.model.formulas else {}
        return {name: np.broadcast_to(values, len(x)) for name, values in observed.items()}
