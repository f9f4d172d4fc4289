"""What the Krylov solvers share, for A x = r on the even sites, with A = m² − D_eo D_oe.

Each source and each replica goes its own way. Vectors and links are stored in single precision, which halves the
traffic; the arithmetic is in double.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np

from argand.compute.arrays import Lanes, Scope, Table
from argand.compute.complex import Complex, dot
from argand.compute.lanes import Index, Truth, Value, blend, in_lanes, where
from argand.compute.machine import Machine
from argand.compute.plan import Launch, Plan
from argand.lattice.cells import Read
from argand.lattice.checkerboard import EVEN, ODD, Checkerboard
from argand.lattice.fields import Field
from argand.lattice.grid import Site
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Tally
from argand.models.quarks.operator import Packed, hopped


class Number(IntEnum):
    """What each source keeps."""

    RHO, ALPHA, OMEGA, BETA = range(4)
    GOAL = 4  # of |r|², or 0 once the source rests
    LOWEST = 5  # |r|² so far, and as its imaginary part the iterations since
    STALLED = 6


@dataclass(frozen=True)
class Krylov:
    board: Checkerboard
    hops: Packed
    mass: float
    most_iterations: float
    r: Field  # the odd sites of these two hold D_oe of the even ones
    p: Field
    shadow: Field  # these by slot
    v: Field
    t: Field
    x: Field
    first: Tally  # an entry for each source
    second: Tally  # and four
    numbers: Lanes
    iterations: Lanes
    underway: Table

    @classmethod
    def on(cls, lattice: Lattice, board: Checkerboard, n: int, sources: int, most_iterations: int) -> Krylov:
        cells, machine = lattice.cells, lattice.machine
        even = int(np.count_nonzero(cells.parities[: cells.owned] == EVEN))
        vectors = [lattice.field(Scope.TEAM, sources * n, (), size, np.float32) for size in [None] * 2 + [even] * 4]
        r, p, shadow, v, t, x = vectors
        first, second = lattice.tally(Tally, sources), lattice.tally(Tally, 4 * sources)
        controls = machine.lanes(Scope.TEAM, sources, len(Number), 2), machine.lanes(Scope.TEAM), machine.counter()
        return cls(
            board, Packed.on(lattice, n), 1.0, float(most_iterations), r, p, shadow, v, t, x, first, second, *controls
        )

    def another(self, machine: Machine) -> Krylov:
        """On the same vectors."""
        return replace(
            self, numbers=machine.lanes(Scope.TEAM, self.sources, len(Number), 2), underway=machine.counter()
        )

    @property
    def sources(self) -> int:
        return self.first.entries

    def colours(self, source: Index) -> list[Any]:
        return [source * self.hops.colours + i for i in range(self.hops.colours)]

    def __getitem__(self, at: tuple[Index, Number]) -> Complex:
        row = 2 * (at[0] * len(Number) + int(at[1]))
        return Complex(self.numbers[row], self.numbers[row + 1])

    def __setitem__(self, at: tuple[Index, Number], value: Complex) -> None:
        row = 2 * (at[0] * len(Number) + int(at[1]))
        self.numbers[row], self.numbers[row + 1] = value.parts()

    def going(self, source: Index) -> Value:
        return in_lanes(self[source, Number.GOAL].re) > 0

    def begin_at(self, x: Site, slot: Site, component: int, residual: Complex) -> None:
        self.r[x, component] = self.p[x, component] = self.shadow[slot, component] = residual
        self.x[slot, component] = Complex(0.0)

    def begin(self, source: Index, size: Value, goal: Value) -> None:
        """Of |r|², which is `size` now."""
        self[source, Number.RHO], self[source, Number.GOAL] = Complex(size), Complex(goal)
        self[source, Number.LOWEST], self[source, Number.ALPHA] = Complex(size), Complex(0.0)

    def go_on(self, source: Index, wanted: Value) -> None:
        wanted &= self.iterations.value < self.most_iterations
        self[source, Number.GOAL] = Complex(where(wanted, self[source, Number.GOAL].re, 0.0))

    def count_iteration(self) -> None:
        self.iterations.set(where(self.any_going(), self.iterations.value + 1, self.iterations.value))

    def any_going(self) -> Value:
        going = self.going(0)
        for source in range(1, self.sources):
            going |= self.going(source)
        return going

    def hop(self, lattice: Lattice, field: Field, into: Field, parity: int) -> Plan:
        """D times the field, on the sites of this parity."""
        kernel = lattice.launch(_hop, self.board, self.hops, field, into, np.int64(parity))
        return across(lattice, field, 1 - parity, kernel)

    def times_p(self, lattice: Lattice) -> Plan:
        """v = Ap, and in `first` the shadow's product with it."""
        second_hop = across(lattice, self.p, ODD, lattice.launch(_times_p, self))
        return [*self.hop(lattice, self.p, self.p, ODD), *second_hop, *lattice.reduce(self.first)]

    def times_r(self, lattice: Lattice) -> Plan:
        """t = Ar, and in `second` t†r, shadow†t, shadow†r and |t|² + i|r|²."""
        second_hop = across(lattice, self.r, ODD, lattice.launch(_times_r, self))
        return [*self.hop(lattice, self.r, self.r, ODD), *second_hop, *lattice.reduce(self.second)]


def across(lattice: Lattice, field: Field, parity: int, kernel: Launch) -> Plan:
    """For a kernel that reads the field's neighbours of this parity."""
    places = [(k, mu) for k in range(field.components) for mu in range(lattice.grid.dimensions)]
    reads = [read for k, mu in places for read in (Read(k, up=mu, parity=parity), Read(k, down=mu, parity=parity))]
    return lattice.with_halo(field, reads, kernel)


@contextmanager
def collecting(tally: Tally, tile: Value) -> Iterator[list[Any]]:
    with ExitStack() as stack:
        yield [stack.enter_context(tally.collecting(tile, entry)) for entry in range(tally.entries)]


def inner(left: Sequence[Complex], right: Sequence[Complex]) -> Complex:
    return dot([z.conjugate() for z in left], right)


def length2(vector: Sequence[Complex]) -> Value:
    return in_lanes(inner(vector, vector).re)


def _hop(tile: Value, board: Checkerboard, hops: Packed, field: Field, into: Field, parity: np.int64) -> None:
    for x, slot in board.sites(tile, parity):
        for k, z in enumerate(hopped(board, hops, x, slot, field)):
            into[x, k] = z


def _times(s: Krylov, x: Site, slot: Site, field: Field, into: Field) -> Iterator[list[list[Complex]]]:
    """For each source: the vector, A times it, and the shadow."""
    twice = hopped(s.board, s.hops, x, slot, field)
    for source in range(s.sources):
        colours = s.colours(source)
        for k in colours:
            into[slot, k] = field[x, k] * (s.mass * s.mass) - twice[k]
        yield [[vector[at, k] for k in colours] for vector, at in ((field, x), (into, slot), (s.shadow, slot))]


def _times_p(tile: Value, s: Krylov) -> None:
    with collecting(s.first, tile) as collect:
        for x, slot in s.board.sites(tile, EVEN):
            for source, (_, v, shadow) in enumerate(_times(s, x, slot, s.p, s.v)):
                collect[source](x, inner(shadow, v))


def _times_r(tile: Value, s: Krylov) -> None:
    with collecting(s.second, tile) as collect:
        for x, slot in s.board.sites(tile, EVEN):
            for source, (r, t, shadow) in enumerate(_times(s, x, slot, s.r, s.t)):
                terms = inner(t, r), inner(shadow, t), inner(shadow, r), Complex(length2(t), length2(r))
                for k, term in enumerate(terms):
                    collect[4 * source + k](x, term)


def if_finite(wanted: Truth, z: Complex) -> Complex:
    return blend((in_lanes(z.abs2()) < math.inf) & wanted, z, Complex(0.0))


def look(_: Value, s: Krylov) -> None:
    s.underway[0] = s.any_going().any().to_integer()
