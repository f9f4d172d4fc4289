"""The measurements of all chains, in bins that widen as a run goes on, so that any length takes the same memory."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from argand.analysis.sample import Binned
from argand.models.observables import HUGE


def bins_for(chains: int) -> int:
    """The most that a chain has. Half as many are the fewest."""
    return 64 if chains >= 64 else 1024 if chains <= 8 else 256


class Record:
    def __init__(self, names: Sequence[str], chains: int, kind: type) -> None:
        self.names, self.length, self._width = list(names), 0, 1
        self._sums: np.ndarray = np.zeros((bins_for(chains), len(names), chains), kind)
        self._origin: np.ndarray = np.zeros((len(names), 1), kind)
        self._squares = np.zeros(len(names))

    def add(self, values: np.ndarray) -> None:
        """values[quantity, chain]. It keeps their distances from the first, so that a constant has no noise."""
        if not self.length:
            self._origin[:] = values[:, :1]
        values = values - self._origin
        if self.length == self._width * len(self._sums):
            half = len(self._sums) // 2
            self._sums[:half] = self._sums[::2] + self._sums[1::2]
            self._sums[half:], self._width = 0, 2 * self._width
        self._sums[self.length // self._width] += values
        if values.dtype == float:
            self._squares += np.einsum("qc,qc->q", values, values)
        self.length += 1

    def binned(self, *quantities: int) -> Binned:
        """With the squares, if the record is real."""
        counts = np.diff(np.append(np.arange(0, self.length, self._width), self.length)).astype(float)
        sums = self._sums[: len(counts), quantities].transpose(1, 2, 0).astype(complex)
        squares = np.stack([self._squares[list(quantities)], np.zeros(len(quantities))], axis=1)
        origin = self._origin[quantities, 0].astype(complex)
        overflowed = ~(abs(origin) + abs(sums).max(axis=(1, 2)) < HUGE)
        return Binned(origin, sums, np.tile(counts, (sums.shape[1], 1)), squares, overflowed)

    def means(self, quantity: int) -> np.ndarray:
        """[chain, bin], of the bins that are full."""
        return self._sums[: self.length // self._width, quantity].T / self._width + self._origin[quantity]
