"""Exact values, computed here from the weights and from nothing in argand."""

from functools import reduce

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


def oscillator(steps, mass=1.0, coupling=24.0):
    """⟨x_0 x_k⟩ on a contour of these complex steps, by the transfer matrix on a grid."""
    x = np.linspace(-3.5, 3.5, 281)
    potential = mass**2 / 2 * x**2 + coupling / 24 * x**4
    hops = [np.exp(1j * ((x[:, None] - x) ** 2 / (2 * a) - a * (potential[:, None] + potential) / 2)) for a in steps]

    def path(matrices):
        return reduce(np.matmul, matrices, np.eye(len(x)))

    paths = [np.trace(x[:, None] * path(hops[:k]) * x @ path(hops[k:])) for k in range(len(steps))]
    return np.array(paths) / np.trace(path(hops))


def xy_ring(beta, mu, sites):
    """⟨cos(θ − θ′ − iμ)⟩ on a ring, where Z = Σ_n (I_n(β) e^(nμ))^sites."""
    n = np.arange(-30, 31)
    terms = (iv(n, beta) * np.exp(n * mu)) ** sites
    return (terms * (iv(n - 1, beta) + iv(n + 1, beta)) / (2 * iv(n, beta))).sum() / terms.sum()


def free_quarks(model):
    """On unit links, det M = Π (m² + Σ sin² p)^(N/2), with p_t − iμ along antiperiodic time."""
    momenta = list(2 * np.pi * np.indices(model.lattice) / np.reshape(model.lattice, (-1, *[1] * len(model.lattice))))
    momenta[-1] = momenta[-1] + np.pi / model.lattice[-1] - 1j * model.mu
    weight = model.flavours / 4 * model.colours / (model.mass**2 + sum(np.sin(p) ** 2 for p in momenta))
    return {"condensate": model.mass * weight.mean(), "density": np.mean(-0.5j * np.sin(2 * momenta[-1]) * weight)}
