"""Wilson's action, S = −(β/2N) Σ (tr P + tr P⁻¹) over the plaquettes P."""

from itertools import combinations, permutations, product

import numpy as np

from argand.compute.arrays import Scope
from argand.compute.flow import Variable, loop, when
from argand.compute.lanes import Value, maximum, minimum, where
from argand.compute.matrix import Matrix
from argand.compute.plan import Plan, launch
from argand.lattice.cells import Read
from argand.lattice.fields import Field
from argand.lattice.grid import Site
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Tally
from argand.models.gauge import Gauge
from argand.models.protocol import Drift

_REMEMBERED = 65  # cells whose plaquettes a thread keeps


def action(links: np.ndarray, beta: complex) -> complex:
    total = 0j
    for mu, nu in combinations(range(links.shape[-3]), 2):
        along, across = links[..., mu, :, :], links[..., nu, :, :]
        p = along @ np.roll(across, -1, mu) @ np.linalg.inv(across @ np.roll(along, -1, nu))
        total += np.trace(p + np.linalg.inv(p), axis1=-2, axis2=-1).sum()
    return -beta / (2 * links.shape[-1]) * total


def drift(lattice: Lattice, u: Gauge, into: Drift, beta: complex) -> Plan:
    threaded = lattice.layout.target.threaded
    recent = None if threaded else lattice.field(Scope.THREAD, _planes(u), u.field.entry, _REMEMBERED)
    kernel = launch(_drift, lattice.cells.tiles * u.grid.shares, u, into, -beta / (2 * u.group.n), recent)
    return lattice.with_halo(u.field, reads(u.grid.dimensions), kernel)


def measure(lattice: Lattice, u: Gauge, plaquette: Tally) -> Plan:
    return lattice.with_halo(u.field, _reads_ahead(u.grid.dimensions), lattice.launch(_measure, u, plaquette))


def _reads_ahead(dimensions: int) -> list[Read]:
    return [Read(nu, up=mu) for mu, nu in permutations(range(dimensions), 2)]


def reads(dimensions: int) -> list[Read]:
    """The links of the plaquettes ahead of a site's links, and behind them."""
    behind = [Read(mu, down=nu) for mu, nu in product(range(dimensions), repeat=2)]
    return (
        _reads_ahead(dimensions) + behind + [Read(nu, up=mu, down=nu) for mu, nu in permutations(range(dimensions), 2)]
    )


def _planes(u: Gauge) -> int:
    return u.grid.dimensions * (u.grid.dimensions - 1) // 2


def _plane(mu: Value, nu: Value) -> Value:
    high = maximum(mu, nu)
    return high * (high - 1) // 2 + minimum(mu, nu)


def _halves(u: Gauge, x: Site, mu: Value, nu: Value) -> tuple[Matrix, Matrix]:
    """The two ways from x to x + mu + nu. The plaquette is the first times the inverse of the second."""
    return u[x, mu] @ u[x.up(mu), nu], u[x, nu] @ u[x.up(nu), mu]


class _Plaquettes:
    """Adds to a total the F = P − P⁻¹ of the plaquettes that start at x along mu, and turn towards +nu or −nu."""

    def __init__(self, u: Gauge, x: Site) -> None:
        self.u, self.x = u, x

    def add_ahead(self, total: Variable[Matrix], mu: Value, nu: Value) -> None:
        total.value += self._ahead(mu, nu)

    def add_behind(self, total: Variable[Matrix], mu: Value, nu: Value) -> None:
        u, y, coming = self.u, self.x.down(nu), self.x.next().down(nu)
        p = u.inverse(u[y, mu] @ u[y.up(mu), nu])
        u.field.prefetch(coming, mu)  # spread among the products, since a burst of prefetches stalls the core
        p = u[self.x, mu] @ p
        u.field.prefetch(coming.up(mu), nu)
        f = self._strength(p @ u[y, nu])
        total.value += f

    def _ahead(self, mu: Value, nu: Value) -> Matrix:
        there, back = _halves(self.u, self.x, mu, nu)
        return self._strength(there @ self.u.inverse(back))

    def _strength(self, p: Matrix) -> Matrix:
        return p - self.u.inverse(p)


class _Remembered(_Plaquettes):
    """The same, for a thread that goes from site to site, with each plaquette multiplied out about once.

    One that is behind this site was ahead of an earlier one. If that was in this tile, and not long ago, its F is in
    `recent` and only has to be carried here.
    """

    def __init__(self, u: Gauge, x: Site, recent: Field, first_cell: Value) -> None:
        super().__init__(u, x)
        self._recent, self._oldest = recent, maximum(first_cell, x.cell - (_REMEMBERED - 1))
        self._back = Variable(Matrix.identity(u.group.n), u.grid.dimensions, blank=True)
        for nu in loop(0, u.grid.dimensions):
            self._back[nu] = u.inverse(u[x.down(nu), nu])
            u.field.prefetch(x.next().down(nu), nu)

    def _place(self, x: Site, mu: Value, nu: Value) -> tuple[Site, Value]:
        return x.moved_to(x.cell % _REMEMBERED), _plane(mu, nu)

    def add_ahead(self, total: Variable[Matrix], mu: Value, nu: Value) -> None:
        with when(mu < nu):
            self._recent[self._place(self.x, mu, nu)] = self._ahead(mu, nu)
        total.value += self._recent[self._place(self.x, mu, nu)] * where(mu < nu, 1.0, -1.0)

    def add_behind(self, total: Variable[Matrix], mu: Value, nu: Value) -> None:
        y, sign = self.x.down(nu), where(mu < nu, -1.0, 1.0)
        self.u.field.prefetch(self.x.next().up(nu), mu)
        with when(remembered := (y.cell >= self._oldest) & (y.cell < self.x.cell) & y.in_one_cell):
            f = self._back[nu] @ self._recent[self._place(y, mu, nu)] @ self.u[y, nu]
            total.value += f * sign
        with when(~remembered):
            super().add_behind(total, mu, nu)


def _drift(item: Value, u: Gauge, into: Drift, coupling: complex, recent: Field | None) -> None:
    tile, share, d = item // u.grid.shares, item % u.grid.shares, u.grid.dimensions
    with into.adding(item) as add:
        for x in u.grid.sites(tile):
            f = _Remembered(u, x, recent, u.grid.tile_starts[tile]) if recent else _Plaquettes(u, x)
            for mu in u.grid.directions(share):
                into.field.prefetch(x, mu)
                total = Variable(Matrix.identity(u.group.n, 0.0))
                for k in loop(1, d):
                    nu = (mu + k) % d if d % 2 else mu ^ k  # so that two warps are in each plane at a time
                    f.add_ahead(total, mu, nu)
                    f.add_behind(total, mu, nu)
                add(x, mu, total.value.traceless() * coupling)


def _measure(tile: Value, u: Gauge, plaquette: Tally) -> None:
    share = 1 / (2 * u.group.n * _planes(u) * u.grid.volume)
    with plaquette.collecting(tile) as collect:
        for x in u.grid.sites(tile):
            for mu in loop(1, u.grid.dimensions):
                for nu in loop(0, mu):
                    u.field.prefetch(x.next().up(mu), nu)
                    there, back = _halves(u, x, mu, nu)
                    u.field.prefetch(x.next().up(nu), mu)
                    collect(x, (there.trace_with(u.inverse(back)) + back.trace_with(u.inverse(there))) * share)
