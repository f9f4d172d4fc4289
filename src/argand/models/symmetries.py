"""The directions in which a model can be cooled, in NumPy. They act on what a user's functions see."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np


class Symmetry(Protocol):
    """The part of a complexified group that is not compact, with real parameters."""

    @property
    def dimension(self) -> int: ...

    def moved(self, configuration: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """By the exponential of Σ parameters × generators."""

    def slopes(self, configuration: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """Along each parameter, of a function with gradient = ∂/∂Re + i ∂/∂Im."""


def _exponentials(hermitian: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """e^a and e^−a"""
    values, vectors = np.linalg.eigh(hermitian)
    forth, back = (vectors * np.exp(sign * values)[..., None, :] @ vectors.conj().mT for sign in (1, -1))
    return forth, back


@dataclass(frozen=True)
class Conjugation:
    """Matrix k goes to g[left[k]] M g[right[k]]⁻¹. Links have a g on each site, and matrix models one or two.

    The parameters of a Hermitian generator are its real part plus its imaginary part.
    """

    n: int
    left: np.ndarray
    right: np.ndarray
    special: bool = True  # whether det g = 1

    @property
    def dimension(self) -> int:
        return (int(self.left.max()) + 1) * self.n**2

    def _allowed(self, p: np.ndarray) -> np.ndarray:
        return p - self.special * np.trace(p, axis1=1, axis2=2)[:, None, None] * np.eye(self.n) / self.n

    def moved(self, configuration: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        p = self._allowed(parameters.reshape(-1, self.n, self.n))
        g, inverse = _exponentials((p + p.mT) / 2 + 0.5j * (p - p.mT))
        matrices = configuration.reshape(-1, self.n, self.n)
        return (g[self.left] @ matrices @ inverse[self.right]).reshape(configuration.shape)

    def slopes(self, configuration: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        adjoints, gradients = (m.reshape(-1, self.n, self.n) for m in (configuration.conj().mT, gradient))
        total = np.zeros((self.dimension // self.n**2, self.n, self.n), complex)
        np.add.at(total, self.left, gradients @ adjoints)
        np.subtract.at(total, self.right, adjoints @ gradients)
        total = (total + total.conj().mT) / 2
        return self._allowed(total.real + total.imag).ravel()


@dataclass(frozen=True)
class Rotations:
    """Vectors of n components go to exp(iΩ) z. Ω is a sum of the generators, or with None any antisymmetric matrix."""

    n: int
    generators: np.ndarray | None

    @property
    def dimension(self) -> int:
        return self.n * (self.n - 1) // 2 if self.generators is None else len(self.generators)

    def moved(self, configuration: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        if self.generators is None:
            omega = np.zeros((self.n, self.n))
            omega[np.triu_indices(self.n, 1)] = parameters
            omega -= omega.T
        else:
            omega = np.tensordot(parameters, self.generators, 1)
        return (configuration.reshape(-1, self.n) @ _exponentials(1j * omega)[0].T).reshape(configuration.shape)

    def slopes(self, configuration: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        by_entry = (1j * gradient.reshape(-1, self.n).conj().T @ configuration.reshape(-1, self.n)).real
        if self.generators is None:
            return (by_entry - by_entry.T)[np.triu_indices(self.n, 1)]
        return np.tensordot(self.generators, by_entry, 2)
