"""Sums and maxima over a lattice, in two stages and a fixed order, so that the threads change no digit."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import numpy as np

from argand.compute.arrays import Lanes, Scope
from argand.compute.complex import Complex, Scalar
from argand.compute.flow import Variable, loop
from argand.compute.lanes import Value, blend, in_lanes, maximum
from argand.compute.machine import Machine
from argand.lattice.grid import Grid, Site


@dataclass(frozen=True)
class Tally:
    """One kernel collects a part on each tile, and a later one asks for the total of each replica."""

    parts: Lanes
    tiles: np.int64
    blocks: int

    @classmethod
    def on(cls, machine: Machine, grid: Grid) -> Self:
        return cls(machine.lanes(Scope.TEAM, int(grid.tiles), 2), grid.tiles, grid.blocks)

    def _join(self, x: Complex, y: Complex) -> Complex:
        return x + y

    @contextmanager
    def collecting(self, tile: Value) -> Iterator[Callable[[Site, Scalar], None]]:
        part = Variable(Complex(0.0))

        def collect(x: Site, term: Scalar) -> None:
            part.value = self._join(part.value, blend(x.exists, Complex.of(term), Complex(0.0)))

        yield collect
        self.parts[2 * tile], self.parts[2 * tile + 1] = part.value.parts()

    def total(self) -> Complex:
        over_tiles = Variable(Complex(0.0))
        for tile in loop(0, self.tiles):
            over_tiles.value = self._join(over_tiles.value, Complex(self.parts[2 * tile], self.parts[2 * tile + 1]))
        total = over_tiles.value
        for bit in range(self.blocks.bit_length() - 1):
            total = self._join(total, Complex(*(in_lanes(part).swap(2**bit) for part in total.parts())))
        return total

    def real_total(self) -> Value:
        return in_lanes(self.total().re)


class Largest(Tally):
    """The maximum of real terms that are not negative."""

    def _join(self, x: Complex, y: Complex) -> Complex:
        return Complex(maximum(in_lanes(x.re), y.re))
