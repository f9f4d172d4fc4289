"""Wilson's action, S = −(β/2N) Σ (tr P + tr P⁻¹) over the plaquettes P."""

from itertools import combinations, permutations, product

import numpy as np

from argand.compute.arrays import Scope
from argand.compute.flow import Variable, either, loop
from argand.compute.lanes import Value, maximum, minimum, where
from argand.compute.matrix import Matrix
from argand.compute.plan import Plan
from argand.lattice.cells import Read
from argand.lattice.fields import Field
from argand.lattice.grid import Site
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Tally
from argand.models.protocol import Drift, Gauge

_REMEMBERED = 64  # cells whose plaquettes a thread keeps


def action(links: np.ndarray, beta: complex) -> complex:
    total = 0j
    for mu, nu in combinations(range(links.shape[-3]), 2):
        along, across = links[..., mu, :, :], links[..., nu, :, :]
        p = along @ np.roll(across, -1, mu) @ np.linalg.inv(across @ np.roll(along, -1, nu))
        total += np.trace(p + np.linalg.inv(p), axis1=-2, axis2=-1).sum()
    return -beta / (2 * links.shape[-1]) * total


def drift(lattice: Lattice, u: Gauge, into: Drift, beta: complex) -> Plan:
    recent = None if lattice.layout.target.threaded else lattice.field(Scope.THREAD, _planes(u), u.group.n, _REMEMBERED)
    return lattice.with_halo(
        u.links, reads(u.grid.dimensions), lattice.launch(_drift, u, into, -beta / (2 * u.group.n), recent)
    )


def measure(lattice: Lattice, u: Gauge, plaquette: Tally) -> Plan:
    return lattice.with_halo(u.links, _reads_ahead(u.grid.dimensions), lattice.launch(_measure, u, plaquette))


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


def _strength(u: Gauge, p: Matrix) -> Matrix:
    return p - u.inverse(p)


def _behind(u: Gauge, x: Site, mu: Value, nu: Value) -> Matrix:
    """F of the plaquette that leaves x along mu and turns towards −nu."""
    y, coming = x.down(nu), x.next().down(nu)
    p = u.inverse(u[y, mu] @ u[y.up(mu), nu])
    u.links.prefetch(coming, mu)
    p = u[x, mu] @ p
    u.links.prefetch(coming.up(mu), nu)
    return _strength(u, p @ u[y, nu])


def _drift(tile: Value, u: Gauge, into: Drift, coupling: complex, recent: Field | None) -> None:
    """The covariant divergence of F = P − P⁻¹, in one pass.

    A link has a plaquette ahead of it and one behind it in each plane. The one behind was ahead of an earlier site:
    if that was in this tile, and not long ago, its F is in `recent` and only has to be carried here. Prefetches are
    spread among the products, since a burst of them stalls the core.
    """
    grid, directions = u.grid, u.grid.dimensions

    def slot(x: Site) -> Site:
        return x.moved_to(x.cell % _REMEMBERED)

    def add_behind(x: Site, nu: Value) -> None:
        if recent is None:
            for other in loop(0, directions - 1):
                mu = other + (other >= nu).to_integer()
                total[mu] += _behind(u, x, mu, nu)
            return
        y, oldest = x.down(nu), maximum(grid.tile_starts[tile], x.cell - _REMEMBERED)
        remembered = (y.cell >= oldest) & (y.cell < x.cell) & y.in_one_cell
        u.links.prefetch(x.next().down(nu), nu)
        link = u[y, nu]
        back = u.inverse(link)

        def add(mu: Value) -> None:
            u.links.prefetch(x.up(nu), mu)
            total[mu] += either(
                remembered,
                lambda: back @ recent[slot(y), _plane(mu, nu)] @ link * where(mu > nu, -1.0, 1.0),
                lambda: _behind(u, x, mu, nu),
            )

        for other in loop(0, directions - 1):
            add(other + (other >= nu).to_integer())

    with into.adding(tile) as add:
        for x in grid.sites(tile):
            total = Variable(Matrix.identity(u.group.n, 0.0), directions)
            for nu in loop(0, directions):
                add_behind(x, nu)
            for mu in loop(1, directions):
                for nu in loop(0, mu):
                    there, back = _halves(u, x, mu, nu)
                    f = _strength(u, there @ u.inverse(back))
                    if recent:
                        recent[slot(x), _plane(mu, nu)] = f
                    into.field.prefetch(x, _plane(mu, nu))
                    total[mu] += f
                    total[nu] -= f
            for mu in loop(0, directions):
                add(x, mu, total[mu].traceless() * coupling)


def _measure(tile: Value, u: Gauge, plaquette: Tally) -> None:
    share = 1 / (2 * u.group.n * _planes(u) * u.grid.volume)
    with plaquette.collecting(tile) as collect:
        for x in u.grid.sites(tile):
            for mu in loop(1, u.grid.dimensions):
                for nu in loop(0, mu):
                    u.links.prefetch(x.next().up(mu), nu)
                    there, back = _halves(u, x, mu, nu)
                    u.links.prefetch(x.next().up(nu), mu)
                    collect(x, (there.trace_with(u.inverse(back)) + back.trace_with(u.inverse(there))) * share)
