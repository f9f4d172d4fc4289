"""The measurements that count, read block by block, so that a history of any length takes the same memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np

Quantity: TypeAlias = str | Callable[[np.ndarray], np.ndarray]  # an observable's name, or a function of the rows
_MOST_BINS, _FEWEST_PER_REPLICA = 2**17, 32


class History(Protocol):
    """Rows [measurement, replica] with named columns. `age` counts the rows of a life, and is 0 or −1 at its end."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def blocks(self) -> Iterator[np.ndarray]: ...


def values(quantity: Quantity, rows: np.ndarray) -> np.ndarray:
    return rows[quantity] if isinstance(quantity, str) else quantity(rows)


@dataclass(frozen=True)
class Binned:
    """sums[quantity, replica, bin] and counts[replica, bin], of distances from `origin` to keep the precision."""

    origin: np.ndarray
    sums: np.ndarray
    counts: np.ndarray
    squares: np.ndarray  # [quantity, 2]: of the real and the imaginary parts, summed over all


@dataclass(frozen=True)
class Block:
    """Rows of a history, and masks over them."""

    rows: np.ndarray
    number: np.ndarray  # [row, 1]
    living: np.ndarray
    retired: np.ndarray  # the row at which a life ends
    replacement: np.ndarray  # not in the replica's first life
    kept: np.ndarray


@dataclass(frozen=True)
class Sample:
    """Of each life, the rows after the first `cut`, until its norm first passes `limit`.

    Replacements start cold. If the first lives did not, their cut may be too short for those, which have their own.
    """

    history: History
    cut: int = 0
    limit: float = np.inf
    replacements_cut: int = 0

    def blocks(self) -> Iterator[Block]:
        first, last_over, going = 0, np.full((1, self.history.shape[1]), -1), np.ones((1, self.history.shape[1]), bool)
        replaced = ~going
        for rows in self.history.blocks():
            number, age = np.arange(first, first := first + len(rows))[:, None], rows["age"]
            last_over = np.maximum.accumulate(np.where(rows["norm"] > self.limit, number, last_over[-1]))
            living = (age > 0) & (last_over <= number - age)
            going = np.vstack([going[-1:], living | (age == 0)])  # into the next row
            replaced = np.logical_or.accumulate(np.vstack([replaced[-1:], age == 0]))
            kept = living & (age > np.where(replaced[:-1], max(self.cut, self.replacements_cut), self.cut))
            yield Block(rows, number, living, going[:-1] & ~living & (age >= 0), replaced[:-1], kept)

    def binned(self, quantities: Sequence[Quantity]) -> Binned:
        length, replicas = self.history.shape
        width = max(1, -(-length // max(_MOST_BINS // replicas, _FEWEST_PER_REPLICA)))
        counts = np.zeros((replicas, -(-length // width)))
        sums, squares = np.zeros((len(quantities), *counts.shape), complex), np.zeros((len(quantities), 2))
        origin = np.zeros(len(quantities), complex)
        for block in self.blocks():
            row, replica = np.nonzero(block.kept)
            if not len(row):
                continue
            bins, first = replica * counts.shape[1] + block.number[row, 0] // width, not counts.any()
            np.add.at(counts.reshape(-1), bins, 1.0)
            counted = block.rows[block.kept]
            for k, quantity in enumerate(quantities):
                measured = np.asarray(values(quantity, counted), complex)
                if first:
                    origin[k] = measured[0]
                distance = measured - origin[k]
                np.add.at(sums[k].reshape(-1), bins, distance)
                squares[k] += (distance.real**2).sum(), (distance.imag**2).sum()
        return Binned(origin, sums, counts, squares)
