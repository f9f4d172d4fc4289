"""Polyakov lines: the product P of the links that wind around time, and actions that depend only on it."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import reduce
from typing import Protocol

import numpy as np

from argand.compute.complex import Complex
from argand.compute.flow import Variable, loop
from argand.compute.lanes import Value
from argand.compute.matrix import Matrix
from argand.compute.plan import Launch
from argand.lattice.grid import Site
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Tally
from argand.models.gauge import Gauge
from argand.models.protocol import Drift


class LineAction(Protocol):
    def gradient(self, p: Matrix, inverse: Matrix) -> Matrix:
        """The G with δS = tr(G δP P⁻¹)."""


class LineObservables(Protocol):
    def observe(self, p: Matrix, inverse: Matrix) -> dict[str, Complex]: ...


def products(links: np.ndarray, direction: int | None = None) -> np.ndarray:
    """P[x, y, …, row, column] in NumPy, of the lines along time or another direction."""
    mu = -1 if direction is None else direction - links.shape[-3]
    return reduce(np.matmul, np.moveaxis(links[..., mu, :, :], mu - 2, 0))


def _along(start: Site, count: Value | np.int64) -> Iterator[Site]:
    cell = Variable(start.cell)
    for _ in loop(0, count):
        x = start.moved_to(cell.value.first())
        yield x
        cell.value = x.later().cell


def _line(u: Gauge, start: Site) -> tuple[Matrix, Matrix]:
    p = Variable(u[start, u.grid.time])
    for x in _along(start.later(), u.grid.duration - 1):
        u.field.prefetch(x.later().later(), u.grid.time)
        p.value = p.value @ u[x, u.grid.time]
    return p.value, u.inverse(p.value)


def drift(tile: Value, u: Gauge, into: Drift, action: LineAction) -> None:
    """Found at the first link of each line, and carried along it to the others."""
    time = u.grid.time
    with into.adding(tile) as add:
        for start in u.grid.line_starts(tile):
            force = Variable(action.gradient(*_line(u, start)).traceless())
            for x in _along(start, u.grid.duration):
                into.field.prefetch(x.later().later(), time)
                add(x, time, force.value)
                force.value = u.inverse(u[x, time]) @ force.value @ u[x, time]


def measure(lattice: Lattice, u: Gauge, observables: LineObservables, tallies: Mapping[str, Tally]) -> Launch:
    """The means over all lines."""
    return lattice.launch(_measure, u, observables, tuple(tallies.items()))


def _measure(tile: Value, u: Gauge, observables: LineObservables, tallies: tuple[tuple[str, Tally], ...]) -> None:
    with ExitStack() as stack:
        collect = {name: stack.enter_context(tally.collecting(tile)) for name, tally in tallies}
        for start in u.grid.line_starts(tile):
            for name, value in observables.observe(*_line(u, start)).items():
                collect[name](start, value * (1 / u.grid.spatial_volume))
