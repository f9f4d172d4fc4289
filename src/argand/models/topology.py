"""The topological charge Q = (1/32π²) Σ ε_μνρσ tr F_μν F_ρσ in four dimensions, and the term S = −iθQ.

F = C/8i, where the clover C_μν is the traceless part of Σ (P − P⁻¹) over the four plaquettes at a site. ε_xyzt = 1.
"""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from argand.compute.arrays import Scope
from argand.compute.flow import Variable, loop
from argand.compute.lanes import Value, maximum, minimum, where
from argand.compute.matrix import Matrix
from argand.compute.plan import Plan
from argand.lattice.fields import Field
from argand.lattice.grid import Site
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Tally
from argand.models import paths
from argand.models.gauge import Gauge
from argand.models.paths import Hop
from argand.models.protocol import Drift

_NORMALISATION = -1 / (256 * math.pi**2)  # of tr(C₀₁C₂₃ + C₁₂C₀₃ + C₂₀C₁₃)


def charge(links: np.ndarray) -> complex:
    def clover(mu: int, nu: int) -> np.ndarray:
        turns = pairwise([(mu, 1), (nu, 1), (mu, -1), (nu, -1), (mu, 1)])
        return np.sum([paths.strength(links, *turn) for turn in turns], axis=0)

    products = (clover((k + 1) % 3, (k + 2) % 3) @ clover(k, 3) for k in range(3))
    return _NORMALISATION * sum(np.trace(product, axis1=-2, axis2=-1).sum() for product in products)


def measure(lattice: Lattice, u: Gauge, tally: Tally) -> Plan:
    return lattice.with_halo(u.field, paths.surroundings(4, 4), lattice.launch(_measure, u, tally))


def drift(lattice: Lattice, u: Gauge, into: Drift, theta: complex) -> Plan:
    clovers = lattice.kept("clovers", partial(lattice.field, Scope.TEAM, 6, u.field.entry))
    kernel = lattice.launch(_drift, u, clovers, into, -1j * theta * _NORMALISATION)
    return [
        *lattice.with_halo(u.field, paths.surroundings(4, 4), lattice.launch(_clovers, u, clovers)),
        *lattice.with_halo(clovers, paths.surroundings(6, 4), kernel),
    ]


def _clover(u: Gauge, x: Site, plane: Value) -> Matrix:
    """Planes 0 to 2 are (k, t), and 3 to 5 are their duals (k + 1, k + 2)."""
    mu, nu = Hop(where(plane < 3, plane, (plane + 1) % 3)), Hop(where(plane < 3, 3, (plane + 2) % 3))
    total = Matrix.identity(u.group.n, 0.0)
    for first, second in pairwise([mu, nu, -mu, -nu, mu]):
        p = paths.along(u, x, first, second, -first, -second)
        total += p - u.inverse(p)
    return total.traceless()


def _measure(tile: Value, u: Gauge, tally: Tally) -> None:
    with tally.collecting(tile) as collect:
        for x in u.grid.sites(tile):
            c = Variable(Matrix.identity(u.group.n), 6, blank=True)
            for plane in loop(0, 6):
                c[plane] = _clover(u, x, plane)
            for k in loop(0, 3):
                collect(x, c[k].trace_with(c[k + 3]) * _NORMALISATION)


def _clovers(tile: Value, u: Gauge, clovers: Field) -> None:
    for x in u.grid.sites(tile):
        for plane in loop(0, 6):
            clovers.prefetch(x.next(), plane)
            clovers[x, plane] = _clover(u, x, plane)


def _drift(tile: Value, u: Gauge, clovers: Field, into: Drift, coupling: complex) -> None:
    def duals(corners: Sequence[Site], hops: Sequence[Hop]) -> list[Matrix]:
        mu, nu = hops[0].mu, hops[1].mu
        timelike = maximum(mu, nu).equals(3)
        plane = where(timelike, minimum(mu, nu) + 3, 3 - mu - nu)
        in_order = (timelike & (mu < nu)) | (~timelike & nu.equals((mu + 1) % 3))
        sign = where(in_order, 1.0, -1.0) * (-1.0 if hops[1].back else 1.0)
        for y in corners[2:]:
            clovers.prefetch(y.next(), plane)
        return [clovers[y, plane] * sign for y in corners]

    with into.adding(tile) as add:
        for x in u.grid.sites(tile):
            for mu in loop(0, 4):
                add(x, mu, paths.gradient(u, x, mu, duals) * coupling)
