"""S = −(β/2N) Σ (tr R + tr R⁻¹) over the 2×1 rectangles R, for Symanzik's action.

A rectangle is a plaquette with a staple in the place of one link. The staples are stored, so no kernel reads farther
than the next site.
"""

from functools import partial, reduce
from itertools import permutations
from operator import matmul

import numpy as np

from argand.compute.arrays import Scope
from argand.compute.flow import Variable, loop
from argand.compute.lanes import Value
from argand.compute.matrix import Matrix
from argand.compute.plan import Plan
from argand.lattice.fields import Field
from argand.lattice.grid import Site
from argand.lattice.lattice import Lattice
from argand.models.gauge import Gauge
from argand.models.paths import Hop, along, corners, product_of, surroundings
from argand.models.protocol import Drift


def action(links: np.ndarray, beta: complex) -> complex:
    pairs = permutations(range(links.shape[-3]), 2)
    loops = (product_of(links, (mu, 1), (mu, 1), (nu, 1), (mu, -1), (mu, -1), (nu, -1)) for mu, nu in pairs)
    total = sum(np.trace(r + np.linalg.inv(r), axis1=-2, axis2=-1).sum() for r in loops)
    return -beta / (2 * links.shape[-1]) * total


def drift(lattice: Lattice, u: Gauge, into: Drift, beta: complex) -> Plan:
    d = u.grid.dimensions
    staples = lattice.kept("staples", partial(lattice.field, Scope.TEAM, 2 * d * (d - 1), u.field.entry))
    kernel = lattice.launch(_drift, u, staples, into, -beta / (2 * u.group.n))
    return [
        *lattice.with_halo(u.field, surroundings(d, d), lattice.launch(_staples, u, staples)),
        *lattice.with_halo(staples, surroundings(staples.components, d), kernel),
    ]


def _place(u: Gauge, mu: Value, side: Hop) -> Value:
    d = u.grid.dimensions
    return 2 * (mu * (d - 1) + (side.mu + d - 1 - mu) % d) + int(side.back)


def _staples(tile: Value, u: Gauge, staples: Field) -> None:
    d = u.grid.dimensions
    for x in u.grid.sites(tile):
        for mu in loop(0, d):
            for k in loop(1, d):
                for side in Hop((mu + k) % d), -Hop((mu + k) % d):
                    staples[x, _place(u, mu, side)] = along(u, x, side, Hop(mu), -side)


def _drift(tile: Value, u: Gauge, staples: Field, into: Drift, coupling: complex) -> None:
    def detour(y: Site, hop: Hop, side: Hop) -> Matrix:
        stored = staples[hop.base(y), _place(u, hop.mu, side)]
        return u.inverse(stored) if hop.back else stored

    d = u.grid.dimensions
    with into.adding(tile) as add:
        for x in u.grid.sites(tile):
            for mu in loop(0, d):
                total = Variable(Matrix.identity(u.group.n, 0.0))
                for k in loop(1, d):
                    for side in Hop((mu + k) % d), -Hop((mu + k) % d):
                        hops = Hop(mu), side, -Hop(mu), -side
                        sites = corners(x, hops)
                        links = [hop.link(u, y) for hop, y in zip(hops, sites, strict=True)]
                        for j in 1, 2, 3:  # each bulges the way that the path came
                            r = reduce(matmul, [*links[:j], detour(sites[j], hops[j], hops[j - 1]), *links[j + 1 :]])
                            total.value += r - u.inverse(r)
                add(x, mu, total.value.traceless() * coupling)
