"""Colour algebra: small complex matrices in lanes, unrolled for their size."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain

from argand.compute.complex import Complex, Scalar, dot
from argand.compute.flow import Variable, loop, subroutine, when
from argand.compute.lanes import Real, Value, blend, in_lanes, minimum, where

_LARGEST_INLINED = 4  # larger products and inverses are subroutines, or kernels would take minutes to compile
_SMALLEST_PIVOT = 1e-4  # its square, over that of a row; it costs two digits at most


@dataclass(frozen=True, eq=False)
class Matrix:
    rows: Sequence[Sequence[Complex]]
    stored: Variable[Complex] | None = None  # where a subroutine has left the entries, for the next one to read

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
        if self.n > _LARGEST_INLINED:
            return _outlined(_multiply, self, other)
        return Matrix.of(self.n, lambda i, j: dot(self.rows[i], other.column(j)))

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

    def inverse(self, unimodular: bool = False) -> Matrix:
        """It is quicker if the determinant is known to be 1."""
        if self.n > _LARGEST_INLINED:
            return _outlined(_invert, self)
        adjugate = _adjugate(self)
        return adjugate if unimodular else adjugate * dot(self.rows[0], adjugate.column(0)).reciprocal()

    def parts(self) -> list[Real]:
        return [part for row in self.rows for z in row for part in z.parts()]

    def rebuilt(self, parts: list[Real]) -> Matrix:
        return Matrix.of(self.n, lambda i, j: Complex(parts[2 * (self.n * i + j)], parts[2 * (self.n * i + j) + 1]))


def combination(factors: Sequence[Scalar], matrices: Sequence[Matrix]) -> Matrix:
    """Σ factor · matrix"""
    return Matrix.of(matrices[0].n, lambda i, j: dot(factors, [matrix[i, j] for matrix in matrices]))


def _without(indices: tuple[int, ...], index: int) -> tuple[int, ...]:
    return tuple(k for k in indices if k != index)


def _minors(a: Matrix) -> Callable[[tuple[int, ...], tuple[int, ...]], Complex]:
    """Laplace's expansion, with each minor computed once."""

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


# Subroutines, on matrices whose entries are stored row by row


def _outlined(body: Callable[..., None], *matrices: Matrix) -> Matrix:
    n = matrices[0].n

    def room(matrix: Matrix | None = None) -> Variable[Complex]:
        entries = Variable(Complex(0.0), n * n, blank=True)
        if matrix:
            _store(entries, matrix)
        return entries

    result = room()
    subroutine(f"{body.__name__}_{n}", partial(body, n), result, *(m.stored or room(m) for m in matrices))
    return Matrix(_loaded(result, n).rows, result)


def _loaded(entries: Variable[Complex], n: int) -> Matrix:
    return Matrix.of(n, lambda i, j: entries[i * n + j])


def _store(entries: Variable[Complex], matrix: Matrix) -> None:
    for k, z in enumerate(chain(*matrix.rows)):
        entries[k] = z


def _multiply(n: int, result: Variable[Complex], a: Variable[Complex], b: Variable[Complex]) -> None:
    """A row at a time, which is what the registers hold."""
    for i in loop(0, n):
        row = [Complex(0.0)] * n
        for k in range(n):
            factor = a[i * n + k]
            row = [dot([factor], [b[k * n + j]], start=z) for j, z in enumerate(row)]
        for j, z in enumerate(row):
            result[i * n + j] = z


def _invert(n: int, result: Variable[Complex], a: Variable[Complex]) -> None:
    """Gauss–Jordan, with no exchange of rows, so that all lanes do the same. One with a small pivot is redone."""
    least = bound = _loaded(a, n).abs2() * (_SMALLEST_PIVOT / n)
    for k in range(n):
        source = result if k else a
        pivot = source[k * n + k]
        least, scale = minimum(in_lanes(pivot.abs2()), least), pivot.reciprocal()
        lead = [scale if j == k else source[k * n + j] * scale for j in range(n)]
        for later in loop(k + 1, k + n):
            first = where(later < n, later, later - n) * n
            factor = -source[first + k]
            for j, z in enumerate(lead):
                result[first + j] = dot([factor], [z], start=0.0 if j == k else source[first + j])
        for j, z in enumerate(lead):
            result[k * n + j] = z
    with when((least < bound).any()):
        careful = _outlined(_invert_carefully, Matrix(_loaded(a, n).rows, a))
        _store(result, blend(least < bound, careful, _loaded(result, n)))


def _invert_carefully(n: int, result: Variable[Complex], a: Variable[Complex]) -> None:
    """Row operations turn (A | 1) into (Q | T) with orthogonal rows q, and then A⁻¹ = Σ q† t / |q|²."""
    done: list[tuple[list[Complex], list[Complex]]] = []
    for left, right in zip(_loaded(a, n).rows, Matrix.identity(n).rows, strict=True):
        row = [*left, *right]
        for earlier, dual in done:
            overlap = dot(dual, row[:n])
            row = [dot([-overlap], [e], start=z) for z, e in zip(row, earlier, strict=True)]
        scale = 1 / sum(z.abs2() for z in row[:n])
        done.append((row, [z.conjugate() * scale for z in row[:n]]))
    _store(result, Matrix.of(n, lambda i, j: dot([dual[i] for _, dual in done], [row[n + j] for row, _ in done])))
