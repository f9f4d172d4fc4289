"""Stout smearing (hep-lat/0311018), continued to SL(N,C): U′ = e^Q U, with Q = −(ρ/2) Σ (P − P⁻¹) made traceless."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from argand.compute.arrays import Scope
from argand.compute.flow import Variable, loop, loop_while
from argand.compute.group import exp
from argand.compute.lanes import Value, blend, in_lanes
from argand.compute.matrix import Matrix
from argand.compute.plan import Plan, Step
from argand.lattice.fields import Field
from argand.lattice.grid import Site
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Largest
from argand.models import paths, plaquettes
from argand.models.gauge import Gauge
from argand.models.paths import Hop
from argand.models.protocol import Drift

_ROUNDING, _MOST_TERMS = 1e-32, 200.0


def smeared(links: np.ndarray, rho: float, steps: int) -> np.ndarray:
    """In NumPy."""
    from scipy.linalg import expm

    directions = range(links.shape[-3])
    for _ in range(steps):
        around = [[((mu, 1), (nu, sign)) for nu in directions if nu != mu for sign in (1, -1)] for mu in directions]
        q = np.stack([np.sum([paths.strength(links, *turn) for turn in turns], axis=0) for turns in around], axis=-3)
        links = expm(-rho / 2 * q) @ links
    return links


@dataclass(frozen=True)
class Stout:
    """The links after each step are kept, for the way back."""

    lattice: Lattice
    levels: tuple[Gauge, ...]
    exponents: tuple[Field, ...]
    rho: float

    @classmethod
    def of(cls, lattice: Lattice, u: Gauge, rho: float, steps: int) -> Stout:
        def fields() -> list[Field]:
            return [lattice.field(Scope.TEAM, u.field.components, u.field.entry) for _ in range(2 * steps)]

        kept = lattice.kept("stout", fields)
        return cls(lattice, (u, *(replace(u, field=field) for field in kept[:steps])), tuple(kept[steps:]), rho)

    def smear(self) -> Plan:
        lattice, plan = self.lattice, list[Step]()
        for (u, into), q in zip(pairwise(self.levels), self.exponents, strict=True):
            unread = lattice.tally(Largest, shares=u.grid.shares)
            plan += [*plaquettes.drift(lattice, u, Drift(q, unread), complex(self.rho * u.group.n))]
            plan += [lattice.launch(_smear, u, q, into.field)]
        return plan

    def unsmear(self, gradient: Field) -> Plan:
        """Turns the G of δS = tr(G δU U⁻¹) for the last links into that for the first."""
        lattice, plan, d = self.lattice, list[Step](), gradient.components
        for u, q in reversed(list(zip(self.levels, self.exponents, strict=False))):
            plan += [lattice.launch(_through_exponential, u, q, gradient)]
            kernel = lattice.launch(_through_plaquettes, u, q, gradient, -self.rho / 2)
            plan += lattice.with_halo(q, paths.surroundings(d, d), kernel)
        return plan


def _smear(tile: Value, u: Gauge, q: Field, into: Field) -> None:
    for x in u.grid.sites(tile):
        for mu in loop(0, u.grid.dimensions):
            into[x, mu] = exp(q[x, mu]) @ u[x, mu]


def _through_exponential(tile: Value, u: Gauge, q: Field, gradient: Field) -> None:
    """G becomes e^−Q G e^Q, and Q makes way for Λ = ∫₀¹ e^−sQ G e^sQ ds, with which δS gains tr(Λ δQ)."""
    for x in u.grid.sites(tile):
        for mu in loop(0, u.grid.dimensions):
            g, exponent = gradient[x, mu].traceless(), q[x, mu]
            term, mean, order = Variable(g), Variable(g), Variable(in_lanes(1.0))

            def counts() -> Value:
                return (term.value.abs2() > _ROUNDING * mean.value.abs2()) & (order.value < _MOST_TERMS)  # noqa: B023

            with loop_while(lambda: counts().any()):
                order.value += 1
                following = (term.value @ exponent - exponent @ term.value) * (1 / order.value)
                term.value = blend(counts(), following, Matrix.identity(u.group.n, 0.0))
                mean.value += term.value
            gradient[x, mu], q[x, mu] = g + mean.value @ exponent - exponent @ mean.value, mean.value


def _through_plaquettes(tile: Value, u: Gauge, means: Field, gradient: Field, coupling: float) -> None:
    def insertions(corners: Sequence[Site], hops: Sequence[Hop]) -> list[Matrix | None]:
        """Each link's Λ, at the corner that it is stored at, with the sign of the way that it is followed."""
        found: list[Matrix | None] = [None] * 4
        for k, hop in enumerate(hops):
            at = (k + hop.back) % 4
            mean = means[corners[at], hop.mu] * (-1.0 if hop.back else 1.0)
            found[at] = earlier + mean if (earlier := found[at]) else mean
        return found

    for x in u.grid.sites(tile):
        for mu in loop(0, u.grid.dimensions):
            gradient[x, mu] += paths.gradient(u, x, mu, insertions) * coupling
