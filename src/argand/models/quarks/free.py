"""Free staggered quarks, which tell how the weight depends on the lines that wind around the lattice."""

import numpy as np

WINDINGS = (1, -1, 2, -2)
_PHASES, _MOST_MOMENTA = 16, 12  # the second along a direction in which nothing winds


def windings(lattice: tuple[int, ...], mass: float, mu: complex) -> np.ndarray:
    """c[direction, k], with ln |det M| ≈ Σ_k c_k tr P^k if all lines along that direction are P.

    The other directions are taken as antiperiodic, which is nearest to the sectors that the quarks favour.
    """
    phases, time = 2 * np.pi * (np.arange(_PHASES) + 0.5) / _PHASES, len(lattice) - 1

    def squares(nu: int, extent: int, phase: float | np.ndarray) -> np.ndarray:
        return np.sin(np.add.outer(phase, 2 * np.pi * np.arange(extent)) / extent - 1j * mu * (nu == time)) ** 2

    found = []
    for direction, length in enumerate(lattice):
        others = [squares(nu, min(n, _MOST_MOMENTA), np.pi) for nu, n in enumerate(lattice) if nu != direction]
        across = mass**2 + np.ravel(sum(np.ix_(*others)))
        along = squares(direction, length, phases + np.pi * (direction == time))
        logarithm = np.log(abs(along[..., None] + across) + 1e-300).mean(axis=(1, 2)) * np.prod(lattice) / 2
        found.append(np.exp(-1j * np.outer(WINDINGS, phases)) @ logarithm / _PHASES)
    return np.array(found)
