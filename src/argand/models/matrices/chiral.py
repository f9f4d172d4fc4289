"""The drift and the observables of chiral random matrices.

The routines hold Φ₁, Φ₂, Ψ₁†, Ψ₂†, where Ψ has replaced Φ†, and W = −Y†. On the real manifold at μ = 0, W = X.
"""

import numpy as np

from argand.compute.blas import DAGGER, PLAIN, blank, compiled, invert, multiply
from argand.models.matrices.algebra import is_real, keep_real, overlap, sight, spectrum

_X, _W, _G, _GX, _GW = range(4, 9)  # places after the four matrices
_ROUNDING = 1e-15


@compiled
def unpack(z: np.ndarray, matrices: np.ndarray) -> None:
    """Φ = a + ib and Ψᵀ = a − ib, for z[k, i, j] = (a, b)."""
    both, half = matrices.reshape(len(z)), len(z) // 2
    phi, psi = both[:half], both[half:]
    for k in range(half):
        a, b = z[2 * k], z[2 * k + 1]
        phi[k], psi[k] = complex(a.real - b.imag, b.real + a.imag), complex(a.real + b.imag, b.real - a.imag)


@compiled
def pack(matrices: np.ndarray, z: np.ndarray) -> None:
    both, half = matrices.reshape(len(z)), len(z) // 2
    phi, psi = both[:half], both[half:]
    for k in range(half):
        p, q = phi[k], psi[k]
        z[2 * k] = complex(0.5 * (p.real + q.real), 0.5 * (p.imag - q.imag))
        z[2 * k + 1] = complex(0.5 * (p.imag + q.imag), 0.5 * (q.real - p.real))


@compiled
def combine(a: complex, x: np.ndarray, b: complex, y: np.ndarray, into: np.ndarray) -> None:
    """into = a x + b y"""
    first, second, result = x.reshape(x.size), y.reshape(x.size), into.reshape(x.size)
    for k in range(x.size):
        result[k] = a * first[k] + b * second[k]


@compiled
def blocks(matrices: np.ndarray, fugacity: complex, x: np.ndarray, w: np.ndarray) -> None:
    """Of the Dirac operator."""
    combine(fugacity, matrices[0], 1 / fugacity, matrices[1], x)
    combine(1 / fugacity.conjugate(), matrices[2], fugacity.conjugate(), matrices[3], w)


@compiled
def _couplings(parameters: np.ndarray) -> tuple[int, float, complex, float]:
    """n, m, e^μ and the flavours."""
    return int(parameters[0].real), parameters[1].real, parameters[2], parameters[3].real


@compiled
def _stays_real(z: np.ndarray, fugacity: complex) -> bool:
    return abs(abs(fugacity) - 1) < _ROUNDING and is_real(z)


@compiled
def _propagated(z: np.ndarray, n: int, mass: float, fugacity: complex) -> np.ndarray:
    """The four matrices, and then X, W, G = (m² − XY)⁻¹, GX and G†W."""
    work = blank(9, n, n)
    x, w, g = work[_X], work[_W], work[_G]
    unpack(z, work[:4])
    blocks(work[:4], fugacity, x, w)
    multiply(g, x, PLAIN, w, DAGGER, 0.0)
    for i in range(n):
        g[i, i] += mass * mass
    invert(g)
    multiply(work[_GX], g, PLAIN, x, PLAIN, 0.0)
    multiply(work[_GW], g, DAGGER, w, PLAIN, 0.0)
    return work


@compiled
def forces(z: np.ndarray, into: np.ndarray, parameters: np.ndarray) -> float:
    """dΦ₁,₂ = −4NΦ₁,₂ + 2 flavours e^∓μ GX, and dΨ₁,₂ = −4NΨ₁,₂ − 2 flavours e^±μ YG.

    The linear term needs no smaller step however large it is, so it is left out of the drift's size.
    """
    n, mass, fugacity, flavours = _couplings(parameters)
    work = _propagated(z, n, mass, fugacity)
    for k in range(4):
        factor = (1 / fugacity, fugacity, fugacity.conjugate(), 1 / fugacity.conjugate())[k]
        combine(-4 * n + 0j, work[k], 2 * flavours * factor, work[_GX if k < 2 else _GW], work[k])
    pack(work[:4], into)
    if _stays_real(z, fugacity):
        keep_real(into)
    return 2 * flavours**2 * (abs(fugacity) ** 2 + abs(fugacity) ** -2) * overlap(work[_GX:], work[_GX:])


@compiled
def stretch(z: np.ndarray, into: np.ndarray, parameters: np.ndarray) -> float:
    """Multiplies e^μ Φ₁ − e^−μ Φ₂ and e^−μ Ψ₁ − e^μ Ψ₂ by parameters[1], and keeps X and Y. e^μ is parameters[0]."""
    up, extra, half = parameters[0] * parameters[0], 0.5 * (parameters[1].real - 1), len(z) // 2
    cosh, sinh = 0.5 * (up + 1 / up), 0.5j * (up - 1 / up)
    for k in range(0, half, 2):
        a1, b1, a2, b2 = z[k], z[k + 1], z[half + k], z[half + k + 1]
        into[k], into[k + 1] = a1 + extra * (a1 - cosh * a2 + sinh * b2), b1 + extra * (b1 - cosh * b2 - sinh * a2)
        into[half + k] = a2 + extra * (a2 - cosh * a1 - sinh * b1)
        into[half + k + 1] = b2 + extra * (b2 - cosh * b1 + sinh * a1)
    return 0.0


@compiled
def measures(z: np.ndarray, into: np.ndarray, parameters: np.ndarray) -> float:
    n, mass, fugacity, flavours = _couplings(parameters)
    work = _propagated(z, n, mass, fugacity)
    trace, change = 0j, 0j  # tr G, and tr G ∂_μ(XW†)
    for i in range(n):
        trace += work[_G, i, i]
        for j in range(n):
            of_x = fugacity * work[0, i, j] - work[1, i, j] / fugacity
            of_w = fugacity * work[3, i, j].conjugate() - work[2, i, j].conjugate() / fugacity
            change += of_x * work[_GW, i, j].conjugate() + of_w * work[_GX, i, j]
    if _stays_real(z, fugacity):
        trace, change = complex(trace.real, 0), complex(0, change.imag)
    into.fill(0)
    into[0], into[1] = 2 * mass * flavours / n * trace, flavours / n * change
    if len(into) > 2:
        multiply(work[_G], work[_X], PLAIN, work[_W], DAGGER, 0.0)
        for square in spectrum(work[_G]):
            root = np.sqrt(-square)
            sight(mass + root, into[2:])
            sight(mass - root, into[2:])
    return 0.0
