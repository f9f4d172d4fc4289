"""Kernels H, which change the process and leave the weight as it is: dz = (HK + ∂H) dt + √H dw."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any, Protocol

import numpy as np

from argand.compute import lanes
from argand.compute.arrays import Table
from argand.compute.complex import Complex, dot
from argand.compute.elementary import reciprocal
from argand.compute.flow import Variable, each, loop
from argand.compute.lanes import Index, Value
from argand.compute.noise import Stream
from argand.compute.plan import Launch
from argand.dynamics.kicks import Kicks
from argand.errors import InputError
from argand.formulas.calculus import gradient, laplacian
from argand.formulas.functions import sqrt
from argand.formulas.graph import ZERO, Node, number, parameter, symbols, variable
from argand.formulas.values import evaluate
from argand.lattice.fields import Field
from argand.lattice.grid import Grid, Site
from argand.lattice.lattice import Lattice
from argand.models.code import Code, SiteFormulas
from argand.models.flat import FlatModel
from argand.models.observables import differ, formula
from argand.models.protocol import Drift, State

type Given = complex | str | tuple[tuple[complex | str, ...], ...]
_NUMBER = parameter("the kernel")


class Kernel(Protocol):
    def drift(self, z: State, plain: Field, into: Drift) -> Launch:
        """Adds HK + ∂H, given K."""

    def noise(self, z: State, plain: Field, drift: Field, kicks: Kicks, order: int, into: Field) -> Launch:
        """√H dw, given dw."""


def formulas_in(model: FlatModel, given: Given) -> list[Node]:
    entries = [entry for row in given for entry in row] if isinstance(given, tuple) else [given]
    return [formula("langevin.kernel", x, model.vocabulary) if isinstance(x, str) else number(x) for x in entries]


def check(model: FlatModel, given: Given, cooled: bool) -> None:
    z = model.example(random := np.random.default_rng(0))
    moved = model.transformed(z, random)
    if isinstance(given, tuple):
        h = matrices(model, given)[0]
        changed = (z.reshape(-1, len(h)) @ h).reshape(z.shape)
        invariant = [(z * changed).sum(), (moved * (moved.reshape(-1, len(h)) @ h).reshape(z.shape)).sum()]
    else:
        [h_of_z] = formulas_in(model, given)
        if any(any(symbol.detail[1]) for symbol in symbols([h_of_z], "variable")):
            raise InputError("langevin.kernel may depend only on the fields at its own site")
        invariant = [model.value_of(h_of_z, values) for values in (z, moved)]
        if not (np.isfinite(invariant[0]) & (invariant[0] != 0)).all():
            raise InputError("langevin.kernel must be finite and not zero")
        if differ(invariant[0], model.value_of(h_of_z, z + 2 * np.pi * np.array(model.periodic))):
            raise InputError("langevin.kernel must have the period 2π in the angles")
    if cooled and differ(*invariant):
        raise InputError("langevin.kernel breaks the symmetry that is cooled: change it, or set cooling.sweeps = 0")


def matrices(model: FlatModel, given: tuple[tuple[complex | str, ...], ...]) -> tuple[np.ndarray, np.ndarray]:
    """H and √H."""
    from scipy.linalg import sqrtm

    n, sizes = len(given), {model.site_shape[0], *[model.size] * (len(model.shape) == 1)}
    if n not in sizes:
        raise InputError(f"langevin.kernel has {n} rows, and must have {' or '.join(map(str, sorted(sizes)))}")
    entries = formulas_in(model, given)
    values = evaluate(entries, model.parameters_in(*entries)) if not any(x.varies for x in entries) else [np.zeros(2)]
    if any(value.ndim for value in values):
        raise InputError("langevin.kernel: the entries of a matrix may depend only on parameters that are numbers")
    h = np.reshape(values, (n, n))
    if not np.isfinite(h).all() or differ(h / abs(h).max(initial=1e-300), h.T / abs(h).max(initial=1e-300)):
        raise InputError("langevin.kernel: a matrix must be symmetric")
    if not np.linalg.cond(h) < 1e12:
        raise InputError("langevin.kernel: the matrix is singular, so the process would not move in every direction")
    turn = np.exp(0.1j) if h.imag.any() or np.linalg.eigvalsh(h.real).min() < 0 else 1  # keeps real roots off the cut
    root = sqrtm(h * turn) / np.sqrt(turn)
    if differ(root @ root.T / abs(h).max(), h / abs(h).max()):
        raise InputError("langevin.kernel: the matrix has no square root that is symmetric")
    return h, root if turn != 1 else root.real


def kernel_on(lattice: Lattice, model: FlatModel, given: Given) -> Kernel:
    if isinstance(given, tuple):
        return Matrix(lattice, *(Table.of(matrix, complex) for matrix in matrices(model, given)), len(given))
    [h] = formulas_in(model, given)
    values: dict[Node, Any] = {_NUMBER: h.detail} if h.is_number else model.parameters_in(h)
    return Scalar(lattice, model, _NUMBER if h.is_number else h, values)


class Matrix:
    """Among the components on each site, or among all the variables of a lattice that has only time."""

    def __init__(self, lattice: Lattice, *tables: Any) -> None:
        self._lattice, (self._h, self._root, self._size) = lattice, tables

    def drift(self, z: State, plain: Field, into: Drift) -> Launch:
        return self._lattice.launch(_matrix_drift, _Product(z.grid, self._h, self._size, plain), into)

    def noise(self, z: State, plain: Field, drift: Field, kicks: Kicks, order: int, into: Field) -> Launch:
        return self._lattice.launch(_matrix_noise, _Product(z.grid, self._root, self._size, plain), into)


@dataclass(frozen=True)
class _Product:
    grid: Grid
    matrix: Table
    size: int
    vector: Field

    def at(self, x: Site, component: Index) -> Complex:
        n, total = self.vector.components, Variable(Complex(0.0))
        across = self.size > n
        row = (x.number.first() * n if across else 0) + component
        for y in (Site(self.grid, cell) for cell in loop(0, self.grid.cells)) if across else [x]:
            first = row * self.size + (y.number.first() * n if across else 0)
            for k in each(n):
                total.value = dot([self.matrix.complex(first + k)], [self.vector[y, k]], start=total.value)
        return total.value


def _matrix_drift(tile: Value, product: _Product, into: Drift) -> None:
    with into.adding(tile) as add:
        for x in product.grid.sites(tile):
            for k in each(into.field.components):
                add(x, k, product.at(x, k))


def _matrix_noise(tile: Value, product: _Product, into: Field) -> None:
    for x in product.grid.sites(tile):
        for k in each(into.components):
            into[x, k] = product.at(x, k)


class Scalar:
    """A number, or a formula of the variables on the site."""

    def __init__(self, lattice: Lattice, model: FlatModel, h: Node, values: dict[Node, Any]) -> None:
        found, here = gradient(h), (0,) * len(model.shape)
        slopes = [found.get(variable(k, here), ZERO) for k in range(model.site_shape[0])] if h.varies else []
        self._lattice = lattice
        self._for_drift = SiteFormulas.on(lattice, Code([h, *slopes]), values)
        self._for_noise = SiteFormulas.on(lattice, Code([sqrt(h), h, laplacian(h), *slopes]), values)

    def drift(self, z: State, plain: Field, into: Drift) -> Launch:
        return self._lattice.launch(_scalar_drift, z, self._for_drift, plain, into)

    def noise(self, z: State, plain: Field, drift: Field, kicks: Kicks, order: int, into: Field) -> Launch:
        return self._lattice.launch(_scalar_noise, z, self._for_noise, plain, drift, kicks, order, into)


def _scalar_drift(tile: Value, z: State, formulas: SiteFormulas, plain: Field, into: Drift) -> None:
    with into.adding(tile) as add:
        for x in z.grid.sites(tile):
            h, *slopes = formulas.at(x, z.field)
            for k, slope in enumerate(slopes) if slopes else zip(each(plain.components), repeat(0.0)):
                add(x, k, dot([h], [plain[x, k]], start=slope))


def _scalar_noise(
    tile: Value, z: State, formulas: SiteFormulas, w: Field, drift: Field, kicks: Kicks, order: int, into: Field
) -> None:
    """At second order, with the terms of the Itô–Taylor series in which b = √H changes during the step h:

        b w_k + (h/2) (L b) w_k + ¼ Σ_j ∂_jH (w_j w_k − 2h δ_jk + V_jk),    L = (HK + ∂H)·∂ + H ∂²

    V_jk = √h (χ_j w_k − χ_k w_j), with further normals χ, has the covariance of the Lévy areas. Only one value of b
    appears, so its sign does not matter and neither does its cut.
    """
    step = kicks.replicas.step.value
    for x in z.grid.sites(tile):
        b, h, curvature, *slopes = formulas.at(x, z.field)
        if order < 2 or not slopes:
            for k in each(w.components):
                into[x, k] = b * w[x, k]
            continue
        n = len(slopes)
        ws, chi = [w[x, k] for k in range(n)], Variable(Complex(0.0), n)
        for k, [normal] in replace(kicks, sizes=(1.0,)).groups(x, n, Stream.AREAS) if n > 1 else ():
            chi[k] = Complex(normal * lanes.sqrt(step))
        l_of_h = dot([drift[x, k] for k in range(n)], slopes, start=h * curvature)
        l_of_b = (l_of_h - dot(slopes, slopes) * 0.5) * reciprocal(b) * 0.5
        along_w, along_chi = dot(slopes, ws) * 0.25, dot(slopes, [chi[k] for k in range(n)]) * 0.25
        factor = b + l_of_b * (0.5 * step) + along_w + along_chi
        for k in range(n):
            into[x, k] = factor * ws[k] - along_w * chi[k] - slopes[k] * (0.5 * step)
