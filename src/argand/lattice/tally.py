"""Sums and maxima over a lattice, in a fixed order, so that the threads change no digit."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from argand.compute.arrays import Lanes
from argand.compute.complex import Complex, Scalar
from argand.compute.flow import Variable, loop
from argand.compute.lanes import Value, blend, in_lanes, maximum, uniform
from argand.lattice.grid import Site


@dataclass(frozen=True)
class Tally:
    """One kernel collects a part on each tile. After `Lattice.reduce`, another can ask for each replica's total."""

    parts: Lanes
    joined: Lanes
    blocks: int

    def join(self, x: Complex, y: Complex) -> Complex:
        return x + y

    def join_on_host(self, parts: np.ndarray) -> np.ndarray:
        return parts.sum(axis=0)

    @contextmanager
    def collecting(self, tile: Value) -> Iterator[Callable[[Site, Scalar], None]]:
        part = Variable(Complex(0.0))

        def collect(x: Site, term: Scalar) -> None:
            part.value = self.join(part.value, blend(x.exists, Complex.of(term), Complex(0.0)))

        yield collect
        self.parts[2 * tile], self.parts[2 * tile + 1] = part.value.parts()

    def total(self) -> Complex:
        total = Complex(self.joined[0], self.joined[1])
        for bit in range(self.blocks.bit_length() - 1):
            total = self.join(total, Complex(*(in_lanes(part).swap(2**bit) for part in total.parts())))
        return total

    def real_total(self) -> Value:
        return in_lanes(self.total().re)


class Largest(Tally):
    """The maximum of real terms that are not negative."""

    def join(self, x: Complex, y: Complex) -> Complex:
        return Complex(maximum(in_lanes(x.re), y.re))

    def join_on_host(self, parts: np.ndarray) -> np.ndarray:
        return parts.max(axis=0)


def fold(item: Value, tallies: tuple[Tally, ...], left: np.int64, count: np.int64, last: bool) -> None:
    """Joins `count` parts into the first `left`, or at last into one."""
    for tally in tallies:
        joined = Variable(Complex(0.0))
        for k in loop(0, (uniform(count) - item + left - 1) // left):
            row = 2 * (item + k * left)
            joined.value = tally.join(joined.value, Complex(tally.parts[row], tally.parts[row + 1]))
        destination = tally.joined if last else tally.parts
        destination[2 * item], destination[2 * item + 1] = joined.value.parts()
