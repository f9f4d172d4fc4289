"""Colour algebra: small complex matrices in lanes, unrolled for their size."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from argand.compute.complex import Complex, Scalar, dot
from argand.compute.flow import subroutine
from argand.compute.lanes import Real, Value, in_lanes

_LARGEST_INLINED = 3  # larger products and adjugates are subroutines, or kernels would take minutes to compile


@dataclass(frozen=True, eq=False)
class Matrix:
    rows: Sequence[Sequence[Complex]]

    @staticmethod
    def of(n: int, entry: Callable[[int, int], Scalar]) -> Matrix:
        return Matrix([[Complex.of(entry(i, j)) for j in range(n)] for i in range(n)])

    @staticmethod
    def identity(n: int, times: Scalar = 1.0) -> Matrix:
        return Matrix.of(n, lambda i, j: times if i == j else 0.0)

    @property
    def n(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: tuple[int, int]) -> Complex:
        return self.rows[index[0]][index[1]]

    def __add__(self, other: Matrix) -> Matrix:
        return Matrix.of(self.n, lambda i, j: self[i, j] + other[i, j])

    def __sub__(self, other: Matrix) -> Matrix:
        return Matrix.of(self.n, lambda i, j: self[i, j] - other[i, j])

    def __mul__(self, factor: Scalar) -> Matrix:
        return Matrix.of(self.n, lambda i, j: self[i, j] * factor)

    def __matmul__(self, other: Matrix) -> Matrix:
        return _product(self, other) if self.n <= _LARGEST_INLINED else subroutine(_product, self, other)

    def shifted(self, z: Scalar) -> Matrix:
        """self + z·1"""
        return Matrix.of(self.n, lambda i, j: self[i, j] + z if i == j else self[i, j])

    def column(self, j: int) -> list[Complex]:
        return [row[j] for row in self.rows]

    def dagger(self) -> Matrix:
        return Matrix.of(self.n, lambda i, j: self[j, i].conjugate())

    def hermitian(self) -> Matrix:
        """The same matrix, known to be Hermitian: nothing is spent on its lower triangle."""
        return Matrix.of(
            self.n, lambda i, j: self[i, j] if i < j else self[j, i].conjugate() if i > j else self[i, i].re
        )

    def gram(self) -> Matrix:
        """self self†"""
        return (self @ self.dagger()).hermitian()

    def trace(self) -> Complex:
        return sum((self[i, i] for i in range(self.n)), Complex(0.0))

    def trace_with(self, other: Matrix) -> Complex:
        """tr(self @ other)"""
        return sum((dot(row, other.column(i)) for i, row in enumerate(self.rows)), Complex(0.0))

    def traceless(self) -> Matrix:
        return self.shifted(self.trace() * (-1 / self.n))

    def abs2(self) -> Value:
        """tr(self† self)"""
        return in_lanes(sum(sum(z.abs2() for z in row) for row in self.rows))

    def determinant(self) -> Complex:
        everything = tuple(range(self.n))
        return _minors(self)(everything, everything)

    def adjugate(self) -> Matrix:
        """The inverse times the determinant."""
        return _adjugate(self) if self.n <= _LARGEST_INLINED else subroutine(_adjugate, self)

    def inverse(self) -> Matrix:
        adjugate = self.adjugate()
        return adjugate * dot(self.rows[0], adjugate.column(0)).reciprocal()

    def parts(self) -> list[Real]:
        return [part for row in self.rows for z in row for part in z.parts()]

    def rebuilt(self, parts: list[Real]) -> Matrix:
        return Matrix.of(self.n, lambda i, j: Complex(parts[2 * (self.n * i + j)], parts[2 * (self.n * i + j) + 1]))


def combination(factors: Sequence[Scalar], matrices: Sequence[Matrix]) -> Matrix:
    """Σ factor · matrix"""
    return Matrix.of(matrices[0].n, lambda i, j: dot(factors, [matrix[i, j] for matrix in matrices]))


def _product(a: Matrix, b: Matrix) -> Matrix:
    return Matrix.of(a.n, lambda i, j: dot(a.rows[i], b.column(j)))


def _without(indices: tuple[int, ...], index: int) -> tuple[int, ...]:
    return tuple(k for k in indices if k != index)


def _minors(a: Matrix) -> Callable[[tuple[int, ...], tuple[int, ...]], Complex]:
    """Laplace's expansion, with each minor computed once. It needs no pivot, so all lanes do the same."""

    @cache
    def minor(rows: tuple[int, ...], columns: tuple[int, ...]) -> Complex:
        if len(rows) == 1:
            return a[rows[0], columns[0]]
        signed = [-a[rows[0], j] if k % 2 else a[rows[0], j] for k, j in enumerate(columns)]
        return dot(signed, [minor(rows[1:], _without(columns, j)) for j in columns])

    return minor


def _adjugate(a: Matrix) -> Matrix:
    minor, everything = _minors(a), tuple(range(a.n))

    def cofactor(i: int, j: int) -> Complex:
        value = minor(_without(everything, j), _without(everything, i))
        return -value if (i + j) % 2 else value

    return Matrix.of(a.n, cofactor)
