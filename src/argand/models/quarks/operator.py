"""M = m + D, with D(x, x+μ) = ½ η_μ e^μ U_μ(x) and D(x+μ, x) = −½ η_μ e^−μ U_μ(x)⁻¹, where e^±μ is for time alone.

A field of quarks holds several sources, which share each link as it is loaded: component = source · N + colour.
"""

from __future__ import annotations

import cmath
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Protocol

import numpy as np

from argand.compute.arrays import Scope, Table
from argand.compute.complex import Complex, dot
from argand.compute.flow import Variable, loop
from argand.compute.lanes import Value, blend
from argand.compute.matrix import Matrix
from argand.lattice.checkerboard import EVEN, ODD, Checkerboard
from argand.lattice.fields import Field
from argand.lattice.grid import Site
from argand.lattice.lattice import Lattice
from argand.models.gauge import Gauge
from argand.models.paths import Hop

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def negative_links(coordinates: Sequence[np.ndarray], duration: int) -> np.ndarray:
    """[back, direction, …]: where a hop has the sign −1, from η_μ = (−1)^(x₀ + … + x_μ−1) and antiperiodic time."""
    phases = np.cumsum([0 * coordinates[0], *coordinates[:-1]], axis=0) % 2 > 0
    found = np.stack([phases, phases])
    found[:, -1] ^= np.stack([coordinates[-1] == duration - 1, coordinates[-1] == 0])
    return found


def hopping_matrix(links: np.ndarray, mu: complex) -> csr_array:
    """D in SciPy, on [site, colour]."""
    from scipy.sparse import bsr_array

    *shape, d, n, _ = links.shape
    sites, signs = np.arange(np.prod(shape)).reshape(shape), 1 - 2 * negative_links(list(np.indices(shape)), shape[-1])
    blocks, columns = [], []
    for (back, sign), nu in product(enumerate((1, -1)), range(d)):
        link = np.roll(np.linalg.inv(links[..., nu, :, :]), 1, nu) if back else links[..., nu, :, :]
        blocks.append(link * signs[back, nu, ..., None, None] * (sign / 2 * cmath.exp(sign * mu * (nu == d - 1))))
        columns.append(np.roll(sites, -sign, nu))
    entries = np.stack(blocks, -3).reshape(-1, n, n), np.stack(columns, -1).ravel(), np.arange(sites.size + 1) * 2 * d
    return bsr_array(entries, shape=(sites.size * n,) * 2).tocsr()


class Hops(Protocol):
    @property
    def colours(self) -> int: ...

    def entries(self, x: Site, slot: Site, hop: Hop) -> Callable[[int, int], Complex]:
        """Those of D from x to its neighbour."""


@dataclass(frozen=True)
class Dirac:
    """In double precision, from the links themselves."""

    u: Gauge
    signs: Table  # for each cell, the bits of `negative_links`
    mass: float
    fugacities: tuple[complex, complex]  # e^μ and e^−μ
    adjoint: bool = False  # whether its entries are those of D†

    @property
    def colours(self) -> int:
        return self.u.group.n

    def factor(self, x: Site, hop: Hop) -> Complex:
        negative = (self.signs[x.cell] >> hop.mu + self.u.grid.dimensions * hop.back) & 1
        fugacity = blend(hop.mu.equals(self.u.grid.time), Complex.of(self.fugacities[hop.back]), Complex(1.0))
        return fugacity * ((0.5 - negative.to_double()) * (-1.0 if hop.back else 1.0))

    def entries(self, x: Site, slot: Site, hop: Hop) -> Callable[[int, int], Complex]:
        link, factor = hop.link(self.u, x), self.factor(x, hop)
        matrix = (self.u.inverse(link) * (factor.reciprocal() * -0.25)).dagger() if self.adjoint else link * factor
        return lambda i, j: matrix[i, j]

    def current(self, x: Site, mu: Value, left: Field, right: Field, weights: Sequence[Complex]) -> Matrix:
        """The J with Σ weight left† δM right = tr(J δU U⁻¹). Along time, its trace is this link's part of ∂M/∂μ."""
        n, y, link = self.colours, x.up(mu), self.u[x, mu]

        def outer(column: Site, row: Site) -> Matrix:
            columns = [[right[column, s * n + i] * weight for s, weight in enumerate(weights)] for i in range(n)]
            rows = [[left[row, s * n + j].conjugate() for s in range(len(weights))] for j in range(n)]
            return Matrix.of(n, lambda i, j: dot(columns[i], rows[j]))

        ahead = self.factor(x, Hop(mu))
        behind = ahead.reciprocal() * 0.25
        return link @ outer(y, x) * ahead + outer(x, y) @ self.u.inverse(link) * behind


@dataclass(frozen=True)
class Packed:
    """All that a site needs of D, side by side in single precision."""

    field: Field  # by slot
    colours: int

    @classmethod
    def on(cls, lattice: Lattice, n: int) -> Packed:
        return cls(
            lattice.field(Scope.TEAM, 2 * lattice.grid.dimensions * n * n, (), lattice.cells.owned, np.float32), n
        )

    def _place(self, hop: Hop, i: int, j: int) -> Value:
        return (2 * hop.mu + int(hop.back)) * self.colours**2 + (j * self.colours + i)

    def entries(self, x: Site, slot: Site, hop: Hop) -> Callable[[int, int], Complex]:
        return lambda i, j: self.field[slot, self._place(hop, i, j)]


def pack(tile: Value, board: Checkerboard, dirac: Dirac, into: Packed) -> None:
    for parity in loop(EVEN, ODD + 1):
        for x, slot in board.sites(tile, parity):
            for mu in loop(0, board.grid.dimensions):
                for hop in Hop(mu), -Hop(mu):
                    entry = dirac.entries(x, slot, hop)
                    for j, i in product(range(into.colours), repeat=2):
                        into.field[slot, into._place(hop, i, j)] = entry(i, j)


def hopped(board: Checkerboard, hops: Hops, x: Site, slot: Site, psi: Field) -> list[Complex]:
    """(Dψ)(x), for all sources. The links stream in by themselves; the next site's neighbours are fetched ahead."""
    n, total, coming = hops.colours, Variable(Complex(0.0), psi.components), board.after(slot)
    for mu in loop(0, x.grid.dimensions):
        for hop in Hop(mu), -Hop(mu):
            y, entry = hop.of(x), hops.entries(x, slot, hop)
            for j in range(n):
                psi.prefetch(hop.of(coming), j * psi.components // n, psi.components // n)
                column = [entry(i, j) for i in range(n)]
                for first in range(0, psi.components, n):
                    there = psi[y, first + j]
                    for i in range(n):
                        total[first + i] = dot([column[i]], [there], start=total[first + i])
    return [total[k] for k in range(psi.components)]
