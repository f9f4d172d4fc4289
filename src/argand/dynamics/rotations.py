"""Cooling in flat space: complex rotations of z = x + iy that lower the norm Σ y²."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from argand.compute.arrays import Table
from argand.compute.complex import Complex, dot
from argand.compute.flow import Variable, each, loop
from argand.compute.lanes import Index, Value, blend, in_lanes, maximum, minimum, sqrt, where
from argand.compute.plan import Plan
from argand.dynamics.cooling import Cooling
from argand.lattice.grid import Site
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Tally
from argand.models.protocol import State

_LARGEST_TANH = 0.99  # of a rapidity; at z·z = 0 the best one is infinite
_LARGEST_ANGLE, _SERIES_DEGREE = 0.5, 14
_TINY = 1e-300


def measure_norm(tile: Value, z: State, norm: Tally) -> None:
    """The mean of y²."""
    with norm.collecting(tile) as collect:
        for x in z.grid.sites(tile):
            for k in each(z.field.components):
                collect(x, z[x, k].im * z[x, k].im / (z.grid.volume * z.field.components))


def of_all_sites(lattice: Lattice, z: State, cooling: Cooling) -> Plan:
    """For O(n): along the gradient x yᵀ − y xᵀ (Nagata et al., eq. 3.14), straight to the minimum, where x ∥ y."""
    products = lattice.tally(Tally, entries=3)
    return [
        lattice.launch(_products, z, products),
        *lattice.reduce(products),
        lattice.launch(_align, z, products, cooling),
    ]


def _products(tile: Value, z: State, products: Tally) -> None:
    with products.collecting(tile) as xx, products.collecting(tile, 1) as xy, products.collecting(tile, 2) as yy:
        for k in z.grid.sites(tile):
            x, y = z[k, 0].parts()
            for collect, term in (xx, x * x), (xy, x * y), (yy, y * y):
                collect(k, term)


def _align(tile: Value, z: State, products: Tally, cooling: Cooling) -> None:
    """z → (z + iq (x yᵀ − y xᵀ) z) / √(1 − t²), where t = q |x ∧ y| is the tanh of the rapidity."""
    xx, xy, yy = map(products.real_total, range(3))
    area, least = sqrt(maximum(xx * yy - xy * xy, 0.0)), sqrt((xx - yy) * (xx - yy) + 4 * xy * xy)
    best = 2 / (xx + yy + least + _TINY)
    q = minimum(best, _LARGEST_TANH / area)
    scale = 1 / sqrt(1 - (q * area) * (q * area))
    of_x, of_y = Complex(1 - q * yy, q * xy) * scale, Complex(q * xy, 1 - q * xx) * scale
    with cooling.norm.collecting(tile) as add_norm, cooling.gain.collecting(tile) as add_gain:
        for k in z.grid.sites(tile):
            x, y = z[k, 0].parts()
            z.field[k, 0] = blend(cooling.cooled, dot([of_x, of_y], [x, y]), z[k, 0])
            add_norm(k, y * y / z.grid.volume)
            add_gain(k, where(q < best, y * y / z.grid.volume, 0.0))  # otherwise another sweep has nothing to gain


@dataclass(frozen=True)
class Generators:
    """The entries T_a[i, j] that are not zero; those of T_a begin at starts[a]."""

    count: int
    starts: Table
    rows: Table
    columns: Table
    entries: Table
    largest: float  # of ‖Σ g_a T_a‖ for Σ g² = 1

    @classmethod
    def of(cls, matrices: np.ndarray) -> Generators:
        a, i, j = np.nonzero(matrices)
        starts, rows, columns = (
            Table.of(indices, np.uint32) for indices in (np.searchsorted(a, range(len(matrices) + 1)), i, j)
        )
        largest = np.linalg.norm(matrices.reshape(len(matrices), -1), 2)
        return cls(len(matrices), starts, rows, columns, Table.of(matrices[a, i, j], float), float(largest))

    def places(self, a: Index) -> list[Value]:
        return [self.starts[a], self.starts[a + 1]]

    def applied(self, slopes: Tally, z: Variable[Complex], n: int) -> Variable[Complex]:
        """Ω z, for Ω = Σ g_a T_a."""
        result = _vector(n)
        for a in each(self.count):
            g = slopes.real_total(a)
            for k in loop(*self.places(a)):
                result[self.rows[k]] += z[self.columns[k]] * (g * self.entries[k])
        return result


def _vector(n: int, z: State | None = None, x: Site | None = None) -> Variable[Complex]:
    vector = Variable(Complex(0.0), n, blank=True)
    for k in each(n):
        vector[k] = z[x, k] if z and x else Complex(0.0)
    return vector


def of_components(lattice: Lattice, z: State, matrices: np.ndarray, cooling: Cooling) -> Plan:
    """For given generators: z → exp(iθΩ) z along the gradient g_a = Σ yᵀ T_a x, by a step of Newton's method.

    With |θ| ‖Ω‖ ≤ ½ the curvature changes too little on the way for the norm to rise.
    """
    generators, slopes, curvature = Generators.of(matrices), lattice.tally(Tally, len(matrices)), lattice.tally(Tally)
    return [
        lattice.launch(_slopes, z, generators, slopes),
        *lattice.reduce(slopes),
        lattice.launch(_curvature, z, generators, slopes, curvature),
        *lattice.reduce(curvature),
        lattice.launch(measure_norm, z, cooling.norm),
        lattice.launch(_rotate, z, generators, slopes, curvature, cooling),
    ]


def _slopes(tile: Value, z: State, generators: Generators, slopes: Tally) -> None:
    for a in each(generators.count):
        with slopes.collecting(tile, a) as collect:
            for x in z.grid.sites(tile):
                for k in loop(*generators.places(a)):
                    collect(x, z[x, generators.rows[k]].im * generators.entries[k] * z[x, generators.columns[k]].re)


def _curvature(tile: Value, z: State, generators: Generators, slopes: Tally, curvature: Tally) -> None:
    n = z.field.components
    with curvature.collecting(tile) as collect:
        for x in z.grid.sites(tile):
            turned = generators.applied(slopes, _vector(n, z, x), n)
            for k in each(n):
                collect(x, turned[k].abs2())


def _rotate(tile: Value, z: State, generators: Generators, slopes: Tally, curvature: Tally, cooling: Cooling) -> None:
    n, steepness = z.field.components, Variable(in_lanes(0.0))
    for a in each(generators.count):
        steepness.value += slopes.real_total(a) * slopes.real_total(a)
    g2 = steepness.value
    angle = minimum(g2 / (curvature.real_total() + _TINY), _LARGEST_ANGLE / (generators.largest * sqrt(g2) + _TINY))
    with cooling.gain.collecting(tile) as add_gain:
        for x in z.grid.sites(tile):
            series = _vector(n, z, x)
            for done in loop(0, _SERIES_DEGREE):
                turned, order = generators.applied(slopes, series, n), (done * -1 + _SERIES_DEGREE).to_double()
                for k in each(n):
                    series[k] = dot([Complex(0.0, -angle / order)], [turned[k]], start=z[x, k])
            for k in each(n):
                z.field[x, k] = blend(cooling.cooled, series[k], z[x, k])
            add_gain(x, angle * g2 / (z.grid.volume * z.grid.volume * n))
