"""The fermions of the six-dimensional model: Mψ = Γ_μ [A_μ, ψ] + m ψ, as a dense matrix.

M acts on all matrices ψ here. The commutators do not reach their traces, which get a large eigenvalue of their own.
"""

import numpy as np

from argand.compute.blas import blank, compiled, invert
from argand.models.matrices import commutators
from argand.models.matrices.algebra import overlap, sight, spectrum
from argand.models.matrices.commutators import FERMION_MASS, N

_X, _Y, _Z, _ONE = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]], [[1, 0], [0, 1]]])
GAMMAS = np.array(
    [1j * np.kron(*pair) for pair in ((_X, _Y), (_Y, _Y), (_Z, _Y), (_ONE, _X), (_ONE, _Z))] + [np.eye(4)]
)
DIMENSIONS, SPINS = GAMMAS.shape[:2]


@compiled
def _operator(a: np.ndarray, mass: complex, m: np.ndarray) -> complex:
    """Fills m[α, i, j, β, k, l], and returns the eigenvalue of the traces."""
    n, lift = a.shape[1], 2 * (abs(mass) + np.sqrt(overlap(a, a))) + 1
    m.fill(0)
    for alpha in range(SPINS):
        for beta in range(SPINS):
            for i in range(n):
                for k in range(n):
                    entry = 0j
                    for mu in range(DIMENSIONS):
                        entry += GAMMAS[mu, alpha, beta] * a[mu, i, k]
                    for j in range(n):
                        m[alpha, i, j, beta, k, j] += entry
                        m[alpha, j, k, beta, j, i] -= entry
        for i in range(n):
            for j in range(n):
                m[alpha, i, j, alpha, i, j] += mass
                m[alpha, i, i, alpha, j, j] += lift / n
    return mass + lift


@compiled
def forces(z: np.ndarray, into: np.ndarray, parameters: np.ndarray) -> float:
    """Those of the bosons, and tr M⁻¹ ∂M."""
    n = int(parameters[N].real)
    dense, force, share = blank(1, SPINS * n * n, SPINS * n * n)[0], blank(DIMENSIONS, n, n), np.empty_like(z)
    m = dense.reshape(SPINS, n, n, SPINS, n, n)
    _operator(commutators.unpack(z, n), parameters[FERMION_MASS], m)
    invert(dense)
    force.fill(0)
    for alpha in range(SPINS):
        for beta in range(SPINS):
            for k in range(n):
                for i in range(n):
                    entry = 0j
                    for j in range(n):
                        entry += m[beta, k, j, alpha, i, j] - m[beta, j, i, alpha, j, k]
                    for mu in range(DIMENSIONS):
                        force[mu, k, i] += GAMMAS[mu, alpha, beta] * entry
    commutators.pack(force, share)
    largest = commutators.forces(z, into, parameters)
    for k in range(len(z)):
        into[k] += share[k]
    return max(overlap(share, share), largest)


@compiled
def measures(z: np.ndarray, into: np.ndarray, parameters: np.ndarray) -> float:
    """Those of the bosons, and m tr M⁻¹."""
    n, mass, own = int(parameters[N].real), parameters[FERMION_MASS], into[2 + DIMENSIONS :]
    commutators.measures(z, into, parameters)
    a, dense = commutators.unpack(z, n), blank(1, SPINS * n * n, SPINS * n * n)[0]
    m = dense.reshape(SPINS, n, n, SPINS, n, n)
    if mass:
        own[0] = -SPINS * mass / _operator(a, mass, m)
        invert(dense)
        for k in range(len(dense)):
            own[0] += mass * dense[k, k]
    if len(own) > 1:
        _operator(a, mass, m)
        for value in spectrum(dense):
            sight(value, own[1:])
    return 0.0
