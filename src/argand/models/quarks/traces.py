"""Traces tr(X M⁻¹) = Σ weight η† X ψ over sources η: the quarks' drift, and their observables.

The sources are random fourth roots of 1, or for the exact trace all the unit vectors. They are solved for in groups.
Of four random ones, two repeat the others with the opposite sign on odd sites, which cancels the noise of one parity.

A noisy drift adds ε² times its covariance to the 2ε of the Langevin noise, which would lower the scheme to first order.
Only the holomorphic covariance counts, and it vanishes under the weights 1 + i and 1 − i, whose squares cancel.
For the same reason a product of two observables then has no bias.
"""

from __future__ import annotations

import cmath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from argand.compute.arrays import Scope, Table
from argand.compute.complex import Complex
from argand.compute.flow import either, loop
from argand.compute.lanes import Value, sqrt, uniform, where
from argand.compute.plan import Launch, Plan, While, launch
from argand.lattice.cells import Read
from argand.lattice.checkerboard import EVEN, ODD, Checkerboard
from argand.lattice.fields import Field
from argand.lattice.grid import Site
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Largest, Tally
from argand.models.gauge import Chance, Gauge
from argand.models.protocol import Drift
from argand.models.quarks import operator
from argand.models.quarks.krylov import Krylov, inner
from argand.models.quarks.operator import Dirac, Packed
from argand.models.quarks.solver import Solver

MOST_SPECIES = 8
_BEST = 1e-14  # of the relative residuals that double precision can reach


class Species(NamedTuple):
    mass: float
    mu: complex
    flavours: float


@dataclass(frozen=True)
class Sources:
    """`count` is None for the exact trace."""

    count: int | None
    tolerance: float
    most_iterations: int

    @property
    def together(self) -> int:
        return 2 if self.count and self.count % 4 else 4


@dataclass(frozen=True)
class Group:
    """The sources of one species that are solved for together, and how many such groups are done."""

    solver: Solver
    species: np.int64
    exact: bool
    weight: float
    count: np.int64
    done: Table
    underway: Table

    def weights(self, real: bool = False) -> list[Complex]:
        turn, half = 0 if real or self.exact else 1j, self.solver.krylov.sources // 2
        return [Complex.of(1 + sign * turn) * self.weight for sign in (1, -1) for _ in range(half)]

    def beginning(self, lattice: Lattice) -> Plan:
        dirac, krylov = self.solver.dirac, self.solver.krylov
        behind = [Read(mu, down=mu) for mu in range(dirac.u.grid.dimensions)]
        pack = lattice.launch(operator.pack, krylov.board, dirac, krylov.hops)
        return [*lattice.with_halo(dirac.u.field, behind, pack), launch(_first, 1, self)]

    def solving(self, lattice: Lattice) -> Plan:
        return [lattice.launch(_draw, self), *self.solver.plan(lattice)]

    def for_each(self, lattice: Lattice, use: Launch) -> Plan:
        eta, psi = self.solver.eta, self.solver.psi
        ahead = [Read(k, up=mu) for k in range(psi.components) for mu in range(lattice.grid.dimensions)]
        used = [*lattice.with_halo(eta, ahead, use.on(range(0))), *lattice.with_halo(psi, ahead, use)]
        return [*self.beginning(lattice), While(self.underway, [*self.solving(lattice), *used, launch(_next, 1, self)])]


class Traces:
    def __init__(self, lattice: Lattice, u: Gauge, chance: Chance, sources: Sources) -> None:
        self._lattice, self._u, self._chance, self._sources = lattice, u, chance, sources
        self._krylov, self._normal, self._adjoint, self._eta, self._psi, self._signs = lattice.kept(
            "quarks", self._workspace
        )

    def _workspace(self) -> tuple[Krylov, Krylov, Packed, Field, Field, Table]:
        lattice, n, together = self._lattice, self._u.group.n, self._sources.together
        board = Checkerboard.of(lattice.grid, lattice.cells)
        negative = np.concatenate(operator.negative_links(lattice.cells.positions, lattice.layout.shape[-1]))
        eta, psi = (lattice.field(Scope.TEAM, together * n) for _ in range(2))
        krylov = Krylov.on(lattice, board, n, together, self._sources.most_iterations)
        signs = Table.of(2 ** np.arange(len(negative)) @ negative, np.uint32)
        return krylov, krylov.another(lattice.machine), Packed.on(lattice, n), eta, psi, signs

    def group(self, species: Species, number: int) -> Group:
        lattice, sources, counter = self._lattice, self._sources, self._lattice.machine.counter
        dirac = Dirac(self._u, self._signs, species.mass, (cmath.exp(species.mu), cmath.exp(-species.mu)))
        noisy, size = (sources.count or 0) * int(self._chance.repeats), lattice.layout.volume * dirac.colours
        allowed = max(sources.tolerance * self._chance.sharpness, _BEST) ** 2 * (size if noisy else 1)
        krylov, normal = (replace(one, mass=species.mass) for one in (self._krylov, self._normal))
        solver = Solver(dirac, krylov, normal, self._adjoint, self._eta, self._psi, allowed, self._chance, counter())
        weight, count = species.flavours / 4 / (noisy or 1), np.int64((noisy or size) // sources.together)
        return Group(solver, np.int64(number), not noisy, weight, count, counter(), counter())

    def gradient(self, species: Sequence[Species], into: Field) -> Plan:
        """The G with δS = tr(G δU U⁻¹), for S = −Σ (flavours/4) ln det M."""
        lattice, groups = self._lattice, map(self.group, species, range(MOST_SPECIES))
        return [step for group in groups for step in group.for_each(lattice, lattice.launch(_gradient, group, into))]

    def measure(self, species: Sequence[Species], tallies: Sequence[tuple[Tally, Tally]]) -> Plan:
        """The condensate and the density of each."""
        lattice, pairs = self._lattice, zip(map(self.group, species, range(MOST_SPECIES)), tallies, strict=True)
        return [
            step for group, pair in pairs for step in group.for_each(lattice, lattice.launch(_measure, group, pair))
        ]


def add(lattice: Lattice, u: Gauge, chance: Chance, gradient: Field, into: Drift) -> Plan:
    """Makes the gradient the first term of the drift, and notes how large it is."""
    largest = lattice.tally(Largest)
    return [
        lattice.launch(_add, u, gradient, into, largest),
        *lattice.reduce(largest),
        launch(_note, 1, chance, largest),
    ]


def _first(_: Value, group: Group) -> None:
    group.done[0], group.underway[0] = 0, 1


def _next(_: Value, group: Group) -> None:
    group.done[0] = done = group.done[0] + 1
    group.underway[0] = (done < uniform(group.count)).to_integer()


def _draw(tile: Value, group: Group) -> None:
    solver, sources, n = group.solver, group.solver.krylov.sources, group.solver.dirac.colours

    def unit(x: Site, source: int) -> list[Complex]:
        chosen = group.done[0] * sources + source
        return [Complex(where((x.number * n + i).equals(chosen), 1.0, 0.0)) for i in range(n)]

    def roots(word: Value, size: float) -> list[Complex]:
        return [Complex(*(where((word >> 2 * i + part & 1) > 0, size, -size) for part in (0, 1))) for i in range(n)]

    for parity in EVEN, ODD:
        for x, _ in solver.krylov.board.sites(tile, parity):
            words = solver.chance.noise().words(x.number, group.done[0] * MOST_SPECIES + group.species)
            for source in range(sources):
                half, twin = divmod(source, sources // 2)
                eta = unit(x, source) if group.exact else roots(words[half], 0.5**0.5 * (-1) ** (twin * parity))
                for k, z in zip(solver.krylov.colours(source), eta, strict=True):
                    solver.begin_at(x, k, z, parity == EVEN)


def _gradient(tile: Value, group: Group, into: Field) -> None:
    s, u = group.solver, group.solver.dirac.u
    weights = [-weight for weight in group.weights(real=u.group.unitary)]
    for x in u.grid.sites(tile):
        for mu in loop(0, u.grid.dimensions):
            j = s.dirac.current(x, mu, s.eta, s.psi, weights)
            into[x, mu] = either(group.done[0] + group.species > 0, lambda: j + into[x, mu], lambda: j)  # noqa: B023


def _measure(tile: Value, group: Group, tallies: tuple[Tally, Tally]) -> None:
    s, grid = group.solver, group.solver.dirac.u.grid
    before = [either(group.done[0] > 0, partial(tally.part, tile, 0), lambda: Complex(0.0)) for tally in tallies]
    with tallies[0].collecting(tile) as condensate, tallies[1].collecting(tile) as density:
        for x in grid.sites(tile):
            for source, weight in enumerate(weights := group.weights()):
                eta, psi = ([field[x, k] for k in s.krylov.colours(source)] for field in (s.eta, s.psi))
                condensate(x, inner(eta, psi) * weight)
            density(x, s.dirac.current(x, uniform(grid.time), s.eta, s.psi, weights).trace())
    for tally, earlier in zip(tallies, before, strict=True):
        tally.leave(tile, 0, earlier + tally.part(tile, 0) * (1 / grid.volume))


def _add(tile: Value, u: Gauge, gradient: Field, into: Drift, largest: Largest) -> None:
    """A real process takes the real part, since the mean is real."""
    with into.adding(tile) as add_term, largest.collecting(tile) as collect:
        for x in u.grid.sites(tile):
            for mu in loop(0, u.grid.dimensions):
                term = gradient[x, mu].traceless()
                term = (term - term.dagger()) * 0.5 if u.group.unitary else term
                add_term(x, mu, term)
                collect(x, term.abs2())


def _note(_: Value, chance: Chance, largest: Largest) -> None:
    chance.note("quark_drift", sqrt(largest.real_total()))
