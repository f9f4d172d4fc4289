"""S = −(β/2N) Σ (tr R + tr R⁻¹) over the 2×1 rectangles R, for Symanzik's action.

Seen from the middle of a long side, a rectangle is the product of two plaquettes. One kernel stores F = R − R⁻¹ there,
and another carries it to the links, so neither reads farther than the next site.
"""

from functools import partial
from itertools import permutations

import numpy as np

from argand.compute.arrays import Scope
from argand.compute.flow import Variable, loop
from argand.compute.lanes import Value
from argand.compute.matrix import Matrix
from argand.compute.plan import Plan
from argand.lattice.cells import Read
from argand.lattice.fields import Field
from argand.lattice.grid import Site
from argand.lattice.lattice import Lattice
from argand.models.gauge import Gauge
from argand.models.paths import Hop, along, carried, others, product_of, surroundings
from argand.models.protocol import Drift


def action(links: np.ndarray, beta: complex) -> complex:
    pairs = permutations(range(links.shape[-3]), 2)
    loops = (product_of(links, (mu, 1), (mu, 1), (nu, 1), (mu, -1), (mu, -1), (nu, -1)) for mu, nu in pairs)
    total = sum(np.trace(r + np.linalg.inv(r), axis1=-2, axis2=-1).sum() for r in loops)
    return -beta / (2 * links.shape[-1]) * total


def drift(lattice: Lattice, u: Gauge, into: Drift, beta: complex) -> Plan:
    """Of the stored F, (mu, nu) is long in mu and turns towards +nu. (mu, mu) is the sum of all that are long in mu."""
    d = u.grid.dimensions
    stored = lattice.kept("rectangles", partial(lattice.field, Scope.TEAM, d * d, u.field.entry))
    reads = [read for k in range(d * d) for read in (Read(k, up=k // d), Read(k, down=k // d))]
    return [
        *lattice.with_halo(u.field, surroundings(d, d), lattice.launch(_rectangles, u, stored)),
        *lattice.with_halo(stored, reads, lattice.launch(_drift, u, stored, into, -beta / (2 * u.group.n))),
    ]


def _rectangles(tile: Value, u: Gauge, stored: Field) -> None:
    def strength(x: Site, long: Hop, side: Hop) -> Matrix:
        r = along(u, x, long, side, -long) @ u.inverse(along(u, x, -long, side, long))
        return r - u.inverse(r)

    d = u.grid.dimensions
    for x in u.grid.sites(tile):
        for mu in loop(0, d):
            total = Variable(Matrix.identity(u.group.n, 0.0))
            for nu in others(u, mu):
                stored.prefetch(x.next(), mu * d + nu)
                stored[x, mu * d + nu] = f = strength(x, Hop(mu), Hop(nu))
                total.value += f
            for nu in others(u, mu):
                f = strength(x, Hop(mu), -Hop(nu))
                total.value += f
            stored[x, mu * d + mu] = total.value


def _drift(tile: Value, u: Gauge, stored: Field, into: Drift, coupling: complex) -> None:
    """A link is the half of a long side that follows the middle, the half before it, or a short side."""
    d = u.grid.dimensions
    with into.adding(tile) as add:
        for x in u.grid.sites(tile):
            for mu in loop(0, d):
                total = Variable(stored[x, mu * d + mu] + carried(u, x, Hop(mu), stored, mu * d + mu))
                into.field.prefetch(x, mu)
                for nu in others(u, mu):
                    for hop, sign in (Hop(nu), -1.0), (-Hop(nu), 1.0):
                        f = carried(u, x, hop, stored, nu * d + mu)
                        total.value += f * sign
                add(x, mu, total.value.traceless() * coupling)
