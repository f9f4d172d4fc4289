"""Exact values, computed here from the weights and from nothing in argand."""

import numpy as np
from scipy.special import iv


def chain(beta, kappa, mu, colours=3, points=48):
    """By Weyl's integration formula over the eigenvalues of P. The trapezoid rule converges exponentially."""
    angles = np.indices((points,) * (colours - 1)).reshape(colours - 1, -1) * 2 * np.pi / points
    z = np.exp(1j * np.vstack([angles, -angles.sum(0)]))
    weight = np.exp((beta + kappa * np.exp(mu)) * z.sum(0) + (beta + kappa * np.exp(-mu)) * (1 / z).sum(0))
    for i, j in zip(*np.triu_indices(colours, 1), strict=True):
        weight = weight * abs(z[i] - z[j]) ** 2
    powers = {f"{name}{k}": sign * k for name, sign in (("trace", 1), ("inverse", -1)) for k in (1, 2, 3)}
    return {name: (weight * (z**k).sum(0)).sum() / weight.sum() for name, k in powers.items()}


def su2_plaquette(beta, volume):
    """In two dimensions Z = Σ_n (2 I_n(β) / β)^volume."""
    n = np.arange(1, 40)
    terms = (iv(n, beta) / iv(1, beta)) ** volume
    return (terms * (iv(n + 1, beta) / iv(n, beta) + (n - 1) / beta)).sum() / terms.sum()
