"""Short paths of links, and the derivative of plaquettes that have something inserted at their corners."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, product
from operator import matmul

import numpy as np

from argand.compute.flow import Variable, loop
from argand.compute.lanes import Value
from argand.compute.matrix import Matrix
from argand.lattice.cells import Read
from argand.lattice.fields import Field
from argand.lattice.grid import Site
from argand.models.gauge import Gauge


@dataclass(frozen=True)
class Hop:
    mu: Value
    back: bool = False

    def __neg__(self) -> Hop:
        return Hop(self.mu, not self.back)

    def of(self, x: Site) -> Site:
        return x.down(self.mu) if self.back else x.up(self.mu)

    def base(self, x: Site) -> Site:
        """Where the link that it follows from x is stored."""
        return self.of(x) if self.back else x

    def link(self, u: Gauge, x: Site) -> Matrix:
        stored = u[self.base(x), self.mu]
        return u.inverse(stored) if self.back else stored


def corners(x: Site, hops: Sequence[Hop]) -> list[Site]:
    """From which each hop starts."""
    return list(accumulate(hops[:-1], lambda y, hop: hop.of(y), initial=x))


def along(u: Gauge, x: Site, *hops: Hop) -> Matrix:
    return reduce(matmul, (hop.link(u, y) for hop, y in zip(hops, corners(x, hops), strict=True)))


def surroundings(components: int, dimensions: int) -> list[Read]:
    """All of a field on the plaquettes that touch a site."""
    shifts = (shift for shift in product((-1, 0, 1), repeat=dimensions) if 0 < np.count_nonzero(shift) <= 2)
    return [Read(component, shift=shift) for shift in shifts for component in range(components)]


def others(u: Gauge, mu: Value) -> Iterator[Value]:
    return ((mu + k) % u.grid.dimensions for k in loop(1, u.grid.dimensions))


def carried(u: Gauge, x: Site, hop: Hop, field: Field, component: Value) -> Matrix:
    """The field where the hop leads, brought back to x."""
    field.prefetch(hop.of(x.next()), component)
    link, there = u[hop.base(x), hop.mu], field[hop.of(x), component]
    left, right = (u.inverse(link), link) if hop.back else (link, u.inverse(link))
    half = left @ there
    u.field.prefetch(hop.base(x.next()), hop.mu)
    return half @ right


Insertions = Callable[[Sequence[Site], Sequence[Hop]], Sequence[Matrix | None]]


def gradient(u: Gauge, x: Site, mu: Value, insertions: Insertions) -> Matrix:
    """The G with δS = tr(G δU U⁻¹) for one link, where S = Σ tr A (P − P⁻¹) over the plaquettes P from each corner.

    insertions(corners, hops) gives the four A of the plaquette that is gone round in that way.
    """
    total = Variable(Matrix.identity(u.group.n, 0.0))
    for back in False, True:  # a loop each, so that its code stays in the processor's cache
        for nu in others(u, mu):
            hops = Hop(mu), Hop(nu, back), -Hop(mu), -Hop(nu, back)
            sites = corners(x, hops)
            here, *later = insertions(sites, hops)
            assert here
            p = hops[3].link(u, sites[3])  # the rest of the way round, and the same with each A in turn
            inserted = p @ here
            for y, hop, a in reversed(list(zip(sites, hops, later, strict=False))):
                link = hop.link(u, y)
                inserted = link @ (inserted + a @ p if a else inserted)
                p = link @ p
            inverse = u.inverse(p)
            both = inserted + inverse @ inserted @ inverse
            total.value += both
    return total.value.traceless()


def product_of(links: np.ndarray, *hops: tuple[int, int]) -> np.ndarray:
    """In NumPy, from every site: the path of these (direction, ±1)."""
    found, at = np.eye(links.shape[-1]), np.zeros(links.shape[-3], int)
    for mu, sign in hops:
        at[mu] -= sign < 0
        link = np.roll(links[..., mu, :, :], -at, range(len(at)))
        found = found @ (link if sign > 0 else np.linalg.inv(link))
        at[mu] += sign > 0
    return found


def strength(links: np.ndarray, first: tuple[int, int], second: tuple[int, int]) -> np.ndarray:
    """In NumPy: the traceless part of P − P⁻¹, for the plaquette that begins with these hops."""
    p = product_of(links, first, second, (first[0], -first[1]), (second[0], -second[1]))
    f, n = p - np.linalg.inv(p), p.shape[-1]
    return f - np.trace(f, axis1=-2, axis2=-1)[..., None, None] * np.eye(n) / n
