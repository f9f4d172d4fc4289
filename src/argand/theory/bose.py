"""The free Bose gas, as sums over momenta."""

import numpy as np

from argand.errors import InputError
from argand.theory.solution import EPSILON, WORST, Expectation, Solution


def solve(lattice: tuple[int, ...], mass: complex, mu: complex) -> Solution:
    """S = Σ_p M(p) φ̄φ, where M = m² + Σ 4 sin²(p_k/2) + 4 sin²((p_t − iμ)/2)."""
    space, shares = _spatial_energies(lattice[:-1])
    frequencies = 2 * np.pi * np.fft.fftfreq(lattice[-1]) - 1j * mu
    time, currents = 4 * np.sin(frequencies / 2) ** 2, 2j * np.sin(frequencies)
    time_rounding = abs(time) + abs(frequencies * currents)
    lowest = (mass * mass + time).real
    if not (lowest > 16 * EPSILON / WORST * (abs(mass * mass) + time_rounding)).all():
        limit = f": |mu| must be below {2 * np.arcsinh(abs(mass) / 2):.10g}" if mass and not mass.imag else ""
        raise InputError(
            "the Gaussian integral does not converge, since the action of a mode has no positive real part"
            + limit * (not mu.imag)
        )

    sums, roundings = np.zeros(2, complex), np.zeros(2)
    for part in np.array_split(np.arange(len(space)), 1 + len(space) * len(time) // 2**20):
        inverse = 1 / (mass * mass + space[part, None] + time)
        terms = shares[part, None] * inverse / len(time)
        rounding = abs(terms) * (4 + abs(inverse) * (abs(mass * mass) + space[part, None] + time_rounding))
        sums += terms.sum(), (terms * currents).sum()
        roundings += rounding.sum(), (rounding * (abs(currents) + abs(frequencies))).sum()
    found = map(Expectation.of, sums, 8 * EPSILON * roundings)
    return Solution("sum over momenta", dict(zip(("phi2", "density"), found, strict=True)))


def _spatial_energies(extents: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values of Σ 4 sin²(p_k/2), and the share of the momenta that has each."""
    energies: np.ndarray = np.zeros(1)
    counts: np.ndarray = np.ones(1)
    for extent in extents:
        along, repeats = np.unique(4 * np.sin(np.pi * np.fft.fftfreq(extent)) ** 2, return_counts=True)
        energies, which = np.unique(np.add.outer(energies, along).ravel(), return_inverse=True)
        counts = np.bincount(which, np.outer(counts, repeats).ravel())
    return energies, counts / counts.sum()
