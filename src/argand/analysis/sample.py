"""The measurements that count, read block by block, so that a history of any length takes the same memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from argand.analysis.rows import Rows
from argand.models.observables import HUGE

type Quantity = str | Callable[[Rows], np.ndarray]  # an observable's name, or a function of the rows
_MOST_BINS, _FEWEST_PER_REPLICA = 2**17, 32


class History(Protocol):
    """Rows [measurement, replica] with named columns. `age` counts the rows of a life, and is 0 or −1 at its end."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def blocks(self) -> Iterator[Rows]: ...


def values(quantity: Quantity, rows: Rows) -> np.ndarray:
    return rows[quantity] if isinstance(quantity, str) else quantity(rows)


@dataclass(frozen=True)
class Binned:
    """sums[quantity, replica, bin] and counts[replica, bin], of distances from `origin` to keep the precision."""

    origin: np.ndarray
    sums: np.ndarray
    counts: np.ndarray
    squares: np.ndarray  # [quantity, 2]: of the real and the imaginary parts, summed over all
    overflowed: np.ndarray  # [quantity]


@dataclass(frozen=True)
class Block:
    """Rows of a history, and masks over them."""

    rows: Rows  # their `summaries`
    singles: Rows  # single measurements
    number: np.ndarray  # [row, 1]
    living: np.ndarray
    retired: np.ndarray  # the row at which a life ends
    replacement: np.ndarray  # not in the replica's first life; one row may stand for all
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
        for singles in self.history.blocks():
            rows = singles.summaries()
            number, age = np.arange(first, first := first + len(rows))[:, None], rows["age"]
            if (over := rows["norm"] > self.limit).any():
                last_over = np.maximum.accumulate(np.where(over, number, last_over[-1]))
            living = (age > 0) & (last_over <= number - age) if last_over.max() >= 0 else age > 0
            going = np.vstack([going[-1:], living | (ended := age == 0)])  # into the next row
            replacement = np.logical_or.accumulate(np.vstack([replaced, ended[:-1]])) if ended.any() else replaced
            kept = living & (age > np.where(replacement, max(self.cut, self.replacements_cut), self.cut))
            yield Block(rows, singles, number, living, going[:-1] & ~living & (age >= 0), replacement, kept)
            replaced, last_over = replacement[-1:] | ended[-1:], last_over[-1:]

    def binned(self, quantities: Sequence[Quantity]) -> Binned:
        """A function needs single measurements, and then the others are taken of the same."""
        length, replicas = self.history.shape
        width = max(1, -(-length // max(_MOST_BINS // replicas, _FEWEST_PER_REPLICA)))
        counts = np.zeros((replicas, -(-length // width)))
        sums, squares = np.zeros((len(quantities), *counts.shape), complex), np.zeros((len(quantities), 2))
        origin, overflowed = np.zeros(len(quantities), complex), np.zeros(len(quantities), bool)
        for block in self.blocks():
            row, replica = np.nonzero(block.kept)
            if not len(row):
                continue
            bins, first = replica * counts.shape[1] + block.number[row, 0] // width, not counts.any()
            np.add.at(counts.reshape(-1), bins, 1.0)
            singles = block.singles[block.kept]
            averaged = block.rows is not block.singles and not any(map(callable, quantities))
            counted = block.rows[block.kept] if averaged else singles
            for k, quantity in enumerate(quantities):
                measured = np.asarray(values(quantity, counted), complex)
                overflowed[k] |= measured.real.max() == HUGE
                if first:
                    origin[k] = measured[0]
                distance = measured - origin[k]
                np.add.at(sums[k].reshape(-1), bins, distance)
                squares[k] += (distance.real**2).sum(), (distance.imag**2).sum()
                if averaged:  # the last measurement scatters about the mean of its row as all do
                    within = values(quantity, singles) - measured
                    squares[k] += (within.real**2).sum(), (within.imag**2).sum()
        return Binned(origin, sums, counts, squares, overflowed)
