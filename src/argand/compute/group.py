"""The groups SU(N) and SL(N,C): the inverse, the exponential, and the way back from rounding errors."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from argand.compute.complex import Complex, dot
from argand.compute.flow import Variable, loop_while
from argand.compute.lanes import Value, blend, maximum, minimum, sqrt
from argand.compute.matrix import Matrix, combination

_SERIES_DEGREE = 17  # the first term left out is under 2e-16 where tr x†x ≤ 1
_MOST_HALVINGS = 40


@dataclass(frozen=True)
class Group:
    """SL(n,C), or SU(n) for a process that never leaves it."""

    n: int
    unitary: bool = False

    def inverse(self, u: Matrix) -> Matrix:
        return u.dagger() if self.unitary else u.inverse(unimodular=True)

    def restored(self, u: Matrix) -> Matrix:
        """The group element that u is up to rounding."""
        return unitarised(u) if self.unitary else _last_row_times(u, -u.determinant() + 2.0)


def _last_row_times(u: Matrix, z: Complex) -> Matrix:
    return Matrix([*u.rows[:-1], [entry * z for entry in u.rows[-1]]])


def unitarised(a: Matrix) -> Matrix:
    """Gram–Schmidt into SU(n). Of a matrix of complex normals it makes a draw from the Haar measure."""
    rows: list[list[Complex]] = []
    for row in a.rows:
        for earlier in rows:
            overlap = dot([z.conjugate() for z in earlier], row)
            row = [dot([-overlap], [e], start=z) for z, e in zip(row, earlier, strict=True)]
        scale = 1 / sqrt(sum(z.abs2() for z in row))
        rows.append([z * scale for z in row])
    return _last_row_times(Matrix(rows), Matrix(rows).determinant().conjugate())


def algebra_element(n: int, components: Iterator[Value]) -> Matrix:
    """i Σ_a x_a t_a for the next n² − 1 components, with tr t_a t_b = δ_ab."""
    upper = {
        (i, j): Complex(next(components), next(components)) * math.sqrt(0.5) for i in range(n) for j in range(i + 1, n)
    }
    cartan = {k: next(components) * (1 / math.sqrt(k * (k + 1))) for k in range(1, n)}

    def entry(i: int, j: int) -> Complex:
        if i == j:
            return Complex(0.0, sum(x * (1 if i < k else -k) for k, x in cartan.items() if i <= k))
        return upper[i, j] if i < j else -upper[j, i].conjugate()

    return Matrix.of(n, entry)


def exp_small(x: Matrix) -> Matrix:
    """exp of a traceless matrix with tr x†x ≤ 1: its series, folded by Cayley–Hamilton onto 1, x, … xⁿ⁻¹."""
    powers = [Matrix.identity(x.n), x]
    while len(powers) < x.n:
        powers.append(powers[-1] @ x)
    traces = [Complex(0.0), *(power.trace() for power in powers[2:]), powers[-1].trace_with(x)]
    fold: list[Complex] = []  # xⁿ = Σ fold[k] xᵏ, by Newton's identities
    for k in range(x.n):
        fold.insert(0, dot([-c for c in fold], traces[:k], start=traces[k]) * (1 / (k + 1)))
    series = [Complex(0.0)] * x.n
    for degree in range(_SERIES_DEGREE, -1, -1):
        lower = [Complex(1 / math.factorial(degree)), *series[:-1]]
        series = [dot([series[-1]], [c], start=below) for c, below in zip(fold, lower, strict=True)]
    return combination(series, powers)


def exp(x: Matrix) -> Matrix:
    """exp of any traceless matrix. Each lane halves it as often as it needs, and squares the result as often."""
    binary_exponent = (maximum(x.abs2(), 0.5).bits() >> 52) - 1022
    halvings = Variable(minimum((binary_exponent + 1) >> 1, _MOST_HALVINGS))
    result = Variable(exp_small(x * ((1023 - halvings.value) << 52).bits()))
    with loop_while(lambda: (halvings.value > 0).any()):
        result.value = blend(halvings.value > 0, result.value @ result.value, result.value)
        halvings.value -= 1
    return result.value
