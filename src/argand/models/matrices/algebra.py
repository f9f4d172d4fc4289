"""What the routines of all matrix models use.

Cooling moves a matrix P to e^a P e^−b, for Hermitian a and b, and the adjoint Q of its partner to e^−a Q e^b. With
S = P + Q and D = P − Q, the distance |D|² then changes by 2 tr a SD† − 2 tr b S†D + |aS − Sb|² + |aD − Db|² + …
"""

import numpy as np

from argand.compute.blas import PLAIN, compiled, eigenvalues, invert, multiply

FINITE = 1e100  # LAPACK's eigenvalue routines are given nothing larger
_LONGEST = 0.7  # of a row of a
_NEARLY = 0.7  # of the gain that Newton's method foresees


@compiled
def abs2(x: complex) -> float:
    return x.real * x.real + x.imag * x.imag


@compiled
def overlap(a: np.ndarray, b: np.ndarray) -> float:
    """Re tr a†b"""
    x, y, real, imaginary = a.reshape(a.size), b.reshape(b.size), 0.0, 0.0
    for k in range(len(x)):
        real, imaginary = real + x[k].real * y[k].real, imaginary + x[k].imag * y[k].imag
    return real + imaginary


@compiled
def is_real(z: np.ndarray) -> bool:
    for k in range(len(z)):  # noqa: SIM110
        if z[k].imag != 0:
            return False
    return True


@compiled
def keep_real(z: np.ndarray) -> None:
    """Drops the rounding errors that would make a real process complex."""
    for k in range(len(z)):
        z[k] = z[k].real


@compiled
def keep_hermitian(a: np.ndarray) -> None:
    for i in range(len(a)):
        for j in range(i + 1):
            a[i, j] = 0.5 * (a[i, j] + a[j, i].conjugate())
            a[j, i] = a[i, j].conjugate()


@compiled
def trusted(generators: np.ndarray) -> float:
    """The factor, at most 1, that makes generators[factor, row, column] a move of moderate size."""
    rows, longest = generators.reshape(-1, generators.shape[2]), _LONGEST**2
    for i in range(len(rows)):
        longest = max(longest, overlap(rows[i], rows[i]))
    return _LONGEST / np.sqrt(longest)


@compiled
def still_to_gain(gain: float, slope: float) -> float:
    """Little after a whole step of Newton's method, and about as much again after one that fell short."""
    return gain if gain < _NEARLY * -slope / 2 else 0.0


@compiled
def boost(a: np.ndarray, length: float, g: np.ndarray, inverse: np.ndarray) -> None:
    """g = 1 + ta. Any invertible matrix is a symmetry, so it need not be e^ta."""
    for i in range(len(a)):
        for j in range(len(a)):
            g[i, j] = inverse[i, j] = length * a[i, j]
        g[i, i] = inverse[i, i] = g[i, i] + 1
    invert(inverse)


@compiled
def sandwich(left: np.ndarray, matrices: np.ndarray, right: np.ndarray, between: np.ndarray, into: np.ndarray) -> None:
    """into[k] = left matrices[k] right"""
    multiply(between.reshape(-1, len(left)), matrices.reshape(-1, len(left)), PLAIN, right, PLAIN, 0.0)
    for k in range(len(matrices)):
        multiply(into[k], left, PLAIN, between[k], PLAIN, 0.0)


@compiled
def spectrum(a: np.ndarray) -> np.ndarray:
    """The matrix is overwritten."""
    if overlap(a, a) < FINITE:
        return eigenvalues(a)
    a.fill(np.nan)
    return a[0]


@compiled
def sight(u: complex, sights: np.ndarray) -> None:
    """Adds one eigenvalue to the `zeros.SIGHTS`. Only the nearest counts, so that the distance is its own."""
    sights[0] = max(sights[0].real, min(1 / abs2(u) ** 2, 1e60))
    sights[1 if u.imag >= 0 else 2] += 1 if (u.real > 0) == (u.imag >= 0) else 1j
