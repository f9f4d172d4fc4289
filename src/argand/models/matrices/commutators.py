"""The drift, the observables and the cooling of traceless matrices with the action −(cN/4) Σ tr [A_μ, A_ν]²."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from argand.compute.blas import DAGGER, PLAIN, blank, compiled, multiply
from argand.models.descent import line_search
from argand.models.matrices.algebra import (
    FINITE,
    abs2,
    boost,
    is_real,
    keep_hermitian,
    keep_real,
    overlap,
    sandwich,
    still_to_gain,
)

N, _COUPLING, FERMION_MASS, _MASSES = range(4)  # the places of the parameters; each direction has a mass
_ROOT_HALF = 0.5**0.5


@compiled
def unpack(z: np.ndarray, n: int) -> np.ndarray:
    """A = Σ z_a t_a, with tr t_a t_b = δ_ab. The places ij and ji hold a pair, and kk the k-th diagonal generator."""
    coordinates = z.reshape(-1, n * n - 1)
    a = blank(len(coordinates), n, n)
    for mu in range(len(a)):
        below = 0j
        for i in range(n - 1, -1, -1):
            for j in range(i):
                even, odd = _ROOT_HALF * coordinates[mu, j * n + i], _ROOT_HALF * 1j * coordinates[mu, i * n + j]
                a[mu, j, i], a[mu, i, j] = even + odd, even - odd
            own = coordinates[mu, (i - 1) * (n + 1)] * (1 / np.sqrt(i * (i + 1))) if i else 0j
            a[mu, i, i] = below - i * own
            below += own
    return a


@compiled
def pack(a: np.ndarray, z: np.ndarray) -> None:
    """z_a = tr t_a A"""
    n = a.shape[1]
    coordinates = z.reshape(-1, n * n - 1)
    for mu in range(len(a)):
        above = a[mu, 0, 0]
        for i in range(1, n):
            for j in range(i):
                coordinates[mu, j * n + i] = _ROOT_HALF * (a[mu, j, i] + a[mu, i, j])
                coordinates[mu, i * n + j] = _ROOT_HALF * 1j * (a[mu, i, j] - a[mu, j, i])
            coordinates[mu, (i - 1) * (n + 1)] = (above - i * a[mu, i, i]) * (1 / np.sqrt(i * (i + 1)))
            above += a[mu, i, i]


@compiled
def _double_commutators(a: np.ndarray) -> np.ndarray:
    """Σ_ν [A_ν, [A_μ, A_ν]] = Σ_ν (2A_νA_μ − A_μA_ν − δ_μν Σ A²) A_ν, which takes two large products."""
    d, n = a.shape[:2]
    room = blank(d * d + 2 * d + 1, n, n)
    pairs, row = room[: d * d].reshape(d, n, d, n), room[d * d : -d - 1].reshape(n, d, n)
    square, result = room[-d - 1], room[-d:]
    for mu in range(d):
        for i in range(n):
            for j in range(n):
                row[i, mu, j] = a[mu, i, j]
    column, table = a.reshape(d * n, n), pairs.reshape(d * n, d * n)
    multiply(table, column, PLAIN, row.reshape(n, d * n), PLAIN, 0.0)
    square.fill(0)
    for i in range(n):
        for mu in range(d):
            for j in range(n):
                square[i, j] += pairs[mu, i, mu, j]
        for mu in range(d):
            for j in range(n):
                pairs[mu, i, mu, j] -= square[i, j]
            for nu in range(mu):
                for j in range(n):
                    one, other = pairs[mu, i, nu, j], pairs[nu, i, mu, j]
                    pairs[mu, i, nu, j], pairs[nu, i, mu, j] = other + other - one, one + one - other
    multiply(result.reshape(d * n, n), table, PLAIN, column, PLAIN, 0.0)
    return result


@compiled
def forces(z: np.ndarray, into: np.ndarray, parameters: np.ndarray) -> float:
    """K_μ = cN Σ_ν [A_ν, [A_μ, A_ν]] − N m_μ A_μ"""
    n, coupling = int(parameters[N].real), parameters[_COUPLING]
    a = unpack(z, n)
    pack(_double_commutators(a), into)
    before, after = z.reshape(len(a), -1), into.reshape(len(a), -1)
    largest = 0.0
    for mu in range(len(a)):
        for k in range(n * n - 1):
            after[mu, k] = n * coupling * after[mu, k] - n * parameters[_MASSES + mu] * before[mu, k]
            largest = max(largest, abs2(after[mu, k]))
    if is_real(parameters) and is_real(z):
        keep_real(into)
    return largest


@compiled
def measures(z: np.ndarray, into: np.ndarray, parameters: np.ndarray) -> float:
    """The action, the extent and its parts. Each term of the action is −z·K over its degree."""
    n, drift = int(parameters[N].real), np.empty(len(z), np.complex128)
    forces(z, drift, parameters)
    into.fill(0)
    for mu in range(len(z) // (n * n - 1)):
        square, virial = 0j, 0j
        for k in range(mu * (n * n - 1), (mu + 1) * (n * n - 1)):
            square, virial = square + z[k] * z[k], virial - z[k] * drift[k]
        into[0] += 0.25 * (virial + n * parameters[_MASSES + mu] * square)
        into[1] += square * (1 / n)
        into[2 + mu] = square * (1 / n)
    return 0.0


@compiled
def _norm(a: np.ndarray, sums: np.ndarray, differences: np.ndarray) -> float:
    """(1/N) Σ tr |A − A†|². It leaves A ± A†."""
    d, n = a.shape[:2]
    for mu in range(d):
        for i in range(n):
            for j in range(n):
                partner = a[mu, j, i].conjugate()
                sums[mu, i, j], differences[mu, i, j] = a[mu, i, j] + partner, a[mu, i, j] - partner
    return overlap(differences, differences) / n


@register_jitable
def _tried(length: float, context: Any) -> float:
    a, scale, moved, sums, differences, work = context
    boost(work[0], scale * length, work[1], work[2])
    sandwich(work[1], a, work[2], sums, moved)
    return _norm(moved, sums, differences)


@compiled
def sweep(z: np.ndarray, norm: np.ndarray, parameters: np.ndarray) -> float:
    """A → gAg⁻¹ along the gradient Σ [A, A†]. The matrices do not commute, so all moves have about one curvature."""
    norm[0] = 0
    if is_real(z):
        return 0.0
    a = unpack(z, int(parameters[N].real))
    d, n = a.shape[:2]
    room = blank(3 * d + 3, n, n)
    moved, sums, differences, work = room[:d], room[d : 2 * d], room[2 * d : 3 * d], room[3 * d :]
    norm[0] = before = _norm(a, sums, differences)
    size, gradient = 4 * overlap(a, a), work[0]
    if not size < FINITE:
        return 0.0
    multiply(gradient, differences.reshape(d * n, n), DAGGER, sums.reshape(d * n, n), PLAIN, 0.0)
    keep_hermitian(gradient)  # it is the gradient's negative
    slope, scale = -4 * overlap(gradient, gradient) / n, n / size
    gain = line_search(_tried, (a, scale, moved, sums, differences, work), before, scale * slope)
    if gain > 0:
        pack(moved, z)
    return still_to_gain(gain, scale * slope)
