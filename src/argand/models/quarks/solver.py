"""M ψ = η. In double precision the odd sites follow from the even ones, and the true residual is found.

While that is too large, BiCGStab finds a correction for it, or once that has stalled, conjugate gradients on the normal
equation. No solution is used that has not passed this test.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from argand.compute.arrays import Table
from argand.compute.complex import Complex, dot
from argand.compute.flow import each
from argand.compute.lanes import Value, blend, in_lanes, maximum, where
from argand.compute.plan import Plan, While, launch
from argand.lattice.checkerboard import EVEN, ODD
from argand.lattice.fields import Field
from argand.lattice.grid import Site
from argand.lattice.lattice import Lattice
from argand.models.gauge import Chance
from argand.models.quarks import bicgstab, normal
from argand.models.quarks.krylov import Krylov, Number, across, collecting, length2
from argand.models.quarks.operator import Dirac, Packed, hopped, pack

_TAKEN_OVER = 2.0  # in the place of the 1 with which BiCGStab says that it has stalled
_MARGIN, _SINGLE = 0.5, 1e-13  # of |r|²: over what is asked for, and the most that one correction can lower it by


@dataclass(frozen=True)
class Solver:
    dirac: Dirac
    krylov: Krylov
    normal: Krylov
    adjoint: Packed
    eta: Field
    psi: Field
    allowed: float  # |η − Mψ|²
    chance: Chance
    underway: Table

    def begin_at(self, x: Site, component: int, source: Complex, even: bool) -> None:
        self.eta[x, component] = source
        self.psi[x, component] = Complex(0.0) if even else source * (1 / self.dirac.mass)

    def plan(self, lattice: Lattice) -> Plan:
        """Once `begin_at` has been called on all sites, and D is packed."""
        test = [
            *across(lattice, self.psi, ODD, lattice.launch(_residual, self)),
            *lattice.reduce(self.krylov.first),
            launch(_review, 1, self),
        ]
        pack_adjoint = lattice.launch(pack, self.krylov.board, replace(self.dirac, adjoint=True), self.adjoint)
        correction = [
            *bicgstab.plan(lattice, self.krylov),
            *normal.plan(lattice, self.normal, self.adjoint, pack_adjoint),
            lattice.launch(_correct, self),
            *across(lattice, self.psi, EVEN, lattice.launch(_odd_sites, self)),
        ]
        return [launch(_begin, 1, self), *test, While(self.underway, [*correction, *test])]


def _begin(_: Value, s: Solver) -> None:
    s.krylov.iterations.set(0.0)
    for source in range(s.krylov.sources):
        s.krylov[source, Number.STALLED] = Complex(0.0)


def _residual(tile: Value, s: Solver) -> None:
    with collecting(s.krylov.first, tile) as collect:
        for x, slot in s.krylov.board.sites(tile, EVEN):
            hop = hopped(s.krylov.board, s.dirac, x, slot, s.psi)
            for source in range(s.krylov.sources):
                residual = {k: s.eta[x, k] - s.psi[x, k] * s.dirac.mass - hop[k] for k in s.krylov.colours(source)}
                for k, z in residual.items():
                    s.krylov.begin_at(x, slot, k, z)
                collect[source](x, length2(list(residual.values())))


def _review(_: Value, s: Solver) -> None:
    krylov, active = s.krylov, s.chance.active
    s.chance.note("iterations", krylov.iterations.value)
    for source in each(krylov.sources, 1):
        size = krylov.first.real_total(source)
        unsolved = active & ~(size <= s.allowed)
        hopeless = unsolved & ~((size < math.inf) & (krylov.iterations.value < krylov.most_iterations))
        s.chance.give_up(hopeless)
        goal = where(unsolved & ~hopeless, maximum(_SINGLE * size, _MARGIN * s.allowed), 0.0)
        stalled = in_lanes(krylov[source, Number.STALLED].re) > 0
        krylov.begin(source, size, where(stalled, 0.0, goal))
        s.normal.begin(source, size, where(stalled, goal, 0.0))
        krylov[source, Number.STALLED] = Complex(where(stalled, _TAKEN_OVER, 0.0))
    s.underway[0] = (krylov.any_going() | s.normal.any_going()).any().to_integer()


def _correct(tile: Value, s: Solver) -> None:
    """What BiCGStab had when it stalled is dropped."""
    for x, slot in s.krylov.board.sites(tile, EVEN):
        for source in each(s.krylov.sources, 1):
            dropped = in_lanes(s.krylov[source, Number.STALLED].re).equals(1.0)
            for k in s.krylov.colours(source):
                s.psi[x, k] = blend(dropped, s.psi[x, k], dot([s.dirac.mass], [s.krylov.x[slot, k]], start=s.psi[x, k]))


def _odd_sites(tile: Value, s: Solver) -> None:
    for x, slot in s.krylov.board.sites(tile, ODD):
        for k, hop in enumerate(hopped(s.krylov.board, s.dirac, x, slot, s.psi)):
            s.psi[x, k] = (s.eta[x, k] - hop) * (1 / s.dirac.mass)
