"""Sums and maxima over a lattice, in a fixed order, so that the threads change no digit."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from argand.compute.arrays import Lanes
from argand.compute.complex import Complex, Scalar
from argand.compute.flow import Variable, each, loop
from argand.compute.lanes import Index, Value, blend, in_lanes, maximum, uniform
from argand.lattice.grid import Site


@dataclass(frozen=True)
class Tally:
    """One kernel collects a part on each tile. After `Lattice.reduce`, another can ask for each replica's total.

    It may have several entries, each a sum of its own.
    """

    parts: Lanes
    joined: Lanes
    blocks: int
    entries: int = 1
    first: int = 0

    def entry(self, index: int) -> Tally:
        return replace(self, first=index)

    def _row(self, tile: Index, entry: Index) -> Index:
        return 2 * (tile * self.entries + entry + self.first)

    def part(self, tile: Index, entry: Index) -> Complex:
        return Complex(self.parts[self._row(tile, entry)], self.parts[self._row(tile, entry) + 1])

    def leave(self, tile: Index, entry: Index, part: Complex, into: Lanes | None = None) -> None:
        rows = into or self.parts
        rows[self._row(tile, entry)], rows[self._row(tile, entry) + 1] = part.parts()

    def join(self, x: Complex, y: Complex) -> Complex:
        return x + y

    def join_on_host(self, parts: np.ndarray) -> np.ndarray:
        return parts.sum(axis=0)

    @contextmanager
    def collecting(self, tile: Value, entry: Index = 0) -> Iterator[Callable[[Site, Scalar], None]]:
        part = Variable(Complex(0.0))

        def collect(x: Site, term: Scalar) -> None:
            part.value = self.join(part.value, blend(x.exists, Complex.of(term), Complex(0.0)))

        yield collect
        self.leave(tile, entry, part.value)

    def total(self, entry: Index = 0) -> Complex:
        total = Complex(self.joined[self._row(0, entry)], self.joined[self._row(0, entry) + 1])
        for bit in range(self.blocks.bit_length() - 1):
            total = self.join(total, Complex(*(in_lanes(part).swap(2**bit) for part in total.parts())))
        return total

    def real_total(self, entry: Index = 0) -> Value:
        return in_lanes(self.total(entry).re)


class Largest(Tally):
    """The maximum of real terms that are not negative."""

    def join(self, x: Complex, y: Complex) -> Complex:
        return Complex(maximum(in_lanes(x.re), y.re))

    def join_on_host(self, parts: np.ndarray) -> np.ndarray:
        return parts.max(axis=0)


def fold(item: Value, tallies: tuple[Tally, ...], left: np.int64, count: np.int64, last: bool) -> None:
    """Joins `count` parts into the first `left`, or at last into one."""
    for tally in tallies:
        for entry in each(tally.entries):
            joined = Variable(Complex(0.0))
            for k in loop(0, (uniform(count) - item + left - 1) // left):
                joined.value = tally.join(joined.value, tally.part(item + k * left, entry))
            tally.leave(item, entry, joined.value, tally.joined if last else tally.parts)
