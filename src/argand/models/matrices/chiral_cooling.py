"""Cooling of chiral random matrices: Φ → gΦh⁻¹ and Ψ → hΨg⁻¹, by a step of Newton's method and a line search.

Plain descent on |X + Y†|² is slow: the moves that mix two nearby eigenvalues of the Dirac operator hardly change it.
But in the basis where X − Y† is diagonal, that part of the Hessian is diagonal too, and one number stands for the rest.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from argand.compute.blas import DAGGER, PLAIN, blank, compiled, diagonalise, multiply
from argand.models.descent import line_search
from argand.models.matrices.algebra import (
    FINITE,
    abs2,
    boost,
    keep_hermitian,
    overlap,
    sandwich,
    still_to_gain,
    trusted,
)
from argand.models.matrices.chiral import blocks, combine, pack, unpack

# The places of the parameters. A norm stands for its weight, and _LOWEST is how many eigenvalues count.
_N, _MASS, _FUGACITY, _HERMITICITY, _ANTI_HERMITICITY, _EIGENVALUE, _XI, _LOWEST = range(8)


@compiled
def _low_modes(x: np.ndarray, w: np.ndarray, parameters: np.ndarray, gradient: np.ndarray) -> float:
    """Σ e^−ξα over the lowest eigenvalues α of M†M, for M = D + m. If there is room, half its gradient is added."""
    n, mass, weight, xi = len(x), parameters[_MASS].real, parameters[_EIGENVALUE].real, parameters[_XI].real
    work = blank(3, 2 * n, 2 * n)
    m, modes, images = work[0], work[1], work[2]
    m.fill(0)
    for i in range(n):
        m[i, i] = m[n + i, n + i] = mass
        for j in range(n):
            m[i, n + j], m[n + j, i] = x[i, j], -w[i, j].conjugate()
    multiply(modes, m, DAGGER, m, PLAIN, 0.0)
    if not overlap(modes, modes) < FINITE:
        return np.inf
    alphas, total = diagonalise(modes), 0.0
    multiply(images, modes, PLAIN, m, DAGGER, 0.0)
    for k in range(int(parameters[_LOWEST].real)):
        term = weight * np.exp(-xi * alphas[k])
        total += term
        for side in range(len(gradient) if term > 1e-8 * total else 0):
            u, v = images[k, side * n :], modes[k, side * n :]
            for i in range(n):
                for j in range(n):
                    gradient[side, i, j] -= xi * term * (u[i].conjugate() * u[j] - alphas[k] * v[i].conjugate() * v[j])
    return total


@compiled
def _norm(matrices: np.ndarray, parameters: np.ndarray, work: np.ndarray) -> float:
    n, up = matrices.shape[1], parameters[_FUGACITY]
    down, flat, apart, asymmetric = 1 / up, matrices.reshape(4, n * n), 0.0, 0.0
    for k in range(n * n):
        x, w = up * flat[0, k] + down * flat[1, k], down.conjugate() * flat[2, k] + up.conjugate() * flat[3, k]
        apart += abs2(flat[0, k] - flat[2, k]) + abs2(flat[1, k] - flat[3, k])
        asymmetric += abs2(x - w)
    norm = (parameters[_HERMITICITY].real * apart + parameters[_ANTI_HERMITICITY].real * asymmetric) / n
    if parameters[_EIGENVALUE].real:
        blocks(matrices, up, work[0], work[1])
        norm += _low_modes(work[0], work[1], parameters, work[:0])
    return norm


@compiled
def _pairs(matrices: np.ndarray, parameters: np.ndarray, into: np.ndarray) -> None:
    """S₁, D₁, S₂, D₂, such that |D₁|² + |D₂|² is the two quadratic norms, but for an invariant. P₁ ∝ X and Q₁ ∝ W."""
    n, up = matrices.shape[1], parameters[_FUGACITY]
    size = abs2(up) + 1 / abs2(up)
    down, flat, pairs = 1 / up, matrices.reshape(4, n * n), into.reshape(4, n * n)
    minor = np.sqrt(parameters[_HERMITICITY].real / (size * n))
    major = np.sqrt(minor * minor + parameters[_ANTI_HERMITICITY].real / n)
    for k in range(n * n):
        p, q = up * flat[0, k] + down * flat[1, k], down.conjugate() * flat[2, k] + up.conjugate() * flat[3, k]
        pairs[0, k], pairs[1, k] = major * (p + q), major * (p - q)
        p, q = down.conjugate() * flat[0, k] - up.conjugate() * flat[1, k], up * flat[2, k] - down * flat[3, k]
        pairs[2, k], pairs[3, k] = minor * (p + q), minor * (p - q)


@compiled
def _newton(s: np.ndarray, rest: float, gradient: np.ndarray, into: np.ndarray, work: np.ndarray) -> None:
    """The least of 2 tr a G_a + 2 tr b G_b + |aS − Sb|² + rest (|a|² + |b|²), from S = U σ V†."""
    n, bases, between = len(s), work[:2], work[2]
    multiply(bases[1], s, DAGGER, s, PLAIN, 0.0)
    sigma = diagonalise(bases[1])
    multiply(bases[0], bases[1], PLAIN, s, DAGGER, 0.0)
    for i in range(n):
        sigma[i] = np.sqrt(overlap(bases[0, i], bases[0, i])) + 1e-300
        for j in range(n):
            bases[0, i, j] *= 1 / sigma[i]
    for side in range(2):
        multiply(between, bases[side], PLAIN, gradient[side], PLAIN, 0.0)
        multiply(into[side], between, PLAIN, bases[side], DAGGER, 0.0)
    for i in range(n):
        for j in range(n):
            together = (into[0, i, j] + into[1, i, j]) * (-1 / ((sigma[i] - sigma[j]) ** 2 + 2 * rest))
            opposed = (into[0, i, j] - into[1, i, j]) * (-1 / ((sigma[i] + sigma[j]) ** 2 + 2 * rest))
            into[0, i, j], into[1, i, j] = together + opposed, together - opposed
    for side in range(2):
        multiply(between, bases[side], DAGGER, into[side], PLAIN, 0.0)
        multiply(into[side], between, PLAIN, bases[side], PLAIN, 0.0)


@compiled
def _direction(matrices: np.ndarray, parameters: np.ndarray, into: np.ndarray, work: np.ndarray) -> float:
    """Gives a and b, and returns the norm's slope along them."""
    n, pairs, gradient = matrices.shape[1], work[:4], work[4:6]
    _pairs(matrices, parameters, pairs)
    for k in range(2):
        multiply(gradient[0], pairs[2 * k], PLAIN, pairs[2 * k + 1], DAGGER, float(k))
        multiply(gradient[1], pairs[2 * k], DAGGER, pairs[2 * k + 1], PLAIN, float(k))
    combine(-1 + 0j, gradient[1], 0j, pairs[0], gradient[1])
    main, rest = overlap(pairs[0], pairs[0]) / n, overlap(pairs[1:], pairs[1:]) / n
    if parameters[_EIGENVALUE].real:
        blocks(matrices, parameters[_FUGACITY], work[6], work[7])
        rest += parameters[_XI].real * _low_modes(work[6], work[7], parameters, gradient) / n
    for side in range(2):
        keep_hermitian(gradient[side])
    if parameters[_ANTI_HERMITICITY].real > parameters[_HERMITICITY].real:
        _newton(pairs[0], rest, gradient, into, work[6:])
    else:
        for side in range(2):
            combine(-1 / (main + rest + 1e-300) + 0j, gradient[side], 0j, gradient[side], into[side])
    return 2 * overlap(gradient, into)


@register_jitable
def _tried(length: float, context: Any) -> float:
    matrices, generators, scale, parameters, moved, work = context
    g, g_inverse, h, h_inverse = work[0], work[1], work[2], work[3]
    boost(generators[0], scale * length, g, g_inverse)
    boost(generators[1], scale * length, h, h_inverse)
    sandwich(g, matrices[:2], h_inverse, work[4:6], moved[:2])
    sandwich(g_inverse, matrices[2:], h, work[4:6], moved[2:])
    return _norm(moved, parameters, work)


@compiled
def sweep(z: np.ndarray, norm: np.ndarray, parameters: np.ndarray) -> float:
    n = int(parameters[_N].real)
    room = blank(15, n, n)
    matrices, generators, work = room[:4], room[4:6], room[6:]
    unpack(z, matrices)
    norm[0] = before = _norm(matrices, parameters, work)
    if not (before > 1e-24 and before + overlap(matrices, matrices) < FINITE):
        return 0.0
    slope, moved = _direction(matrices, parameters, generators, work), blank(4, n, n)
    for side in range(2):
        keep_hermitian(generators[side])  # only then is Ψ† moved as the adjoint of Ψ
    scale = trusted(generators)
    gain = line_search(_tried, (matrices, generators, scale, parameters, moved, work), before, scale * slope)
    if gain > 0:
        pack(moved, z)
    return still_to_gain(gain, slope)
