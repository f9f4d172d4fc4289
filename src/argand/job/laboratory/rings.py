"""The boundary term on a circle round a pole, from weighted trajectories near it.

B = ∫_disc (O L^T P − P L O) = −∮ K·n P O ds + ∮ Σ_k N_k n_k (O ∂_k P − P ∂_k O) ds, with n outwards. The first is the
drift's flux, averaged over Seiler's ring. For the diffusive flux the derivative is moved from P onto a window of radii.
"""

import numpy as np

from argand.theory.function import Function

THICKNESS, WINDOW = 0.1, 0.5  # half the widths of the ring and of the window, over the radius

# The window is smooth, and wider for less noise. It has the ring's first four moments, so it averages alike.
_BELL = np.polynomial.Polynomial([1, 0, -1]) ** 2
_MOMENTS = [(_BELL * np.polynomial.Polynomial.basis(k)).integ(lbnd=-1)(1) for k in (0, 2, 4)]
_EVEN = np.linalg.solve([_MOMENTS[:2], _MOMENTS[1:]], [1, (THICKNESS / WINDOW) ** 2 / 3])
_SHAPE = _BELL * np.polynomial.Polynomial([_EVEN[0], 0, _EVEN[1]])
_SLOPE = _SHAPE.deriv()


def fluxes(
    z: np.ndarray,
    away: np.ndarray,
    weights: np.ndarray,
    radius: float,
    force: Function,
    observables: list[tuple[Function, Function]],
    imaginary_noise: float,
) -> tuple[np.ndarray, int]:
    """[drift or diffusion, observable] and the hits in the ring. `away` is z − pole; observables come with slopes."""
    near = np.flatnonzero(abs(abs(away) - radius) < WINDOW * radius)
    z, weights, r = z[near], weights[near], abs(away[near])
    n, u = away[near] / r, (r - radius) / (WINDOW * radius)
    window, slope = _SHAPE(u) / (WINDOW * radius), _SLOPE(u) / (WINDOW * radius) ** 2
    radial, tangential = n.real**2 + imaginary_noise, n.imag**2 + imaginary_noise
    in_ring = abs(r - radius) < THICKNESS * radius
    drift = -weights * in_ring * (force([z]) * n.conj()).real / (2 * THICKNESS * radius)
    by_value = -weights * (slope * radial + window * tangential / r)
    by_slope = -2 * weights * window * (n.real + imaginary_noise * n)
    values, slopes = (np.array([pair[k]([z]) for pair in observables]) for k in (0, 1))
    return np.array([(values * drift).sum(1), (values * by_value + slopes * by_slope).sum(1)]), int(in_ring.sum())
