"""Chiral random matrix theory at finite density."""

from __future__ import annotations

import cmath
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from argand.compute.routines import Routine
from argand.errors import InputError
from argand.keys.readers import complex_number, real, whole
from argand.keys.tables import key
from argand.models.matrices import chiral, chiral_cooling
from argand.models.matrices.model import MEMORIES, MatrixModel, Scales
from argand.models.symmetries import Conjugation

_LARGEST_MU = 10
_SHARE_OF_HERMITICITY = 0.003
_NEAR_POLE, _NOISY = 2.9, 1.5  # of Nm; below the second, the lowest eigenvalue makes the condensate noisy


@dataclass(frozen=True, kw_only=True)
class RandomMatrix(MatrixModel):
    """det(m² − XY)^flavours exp(−2N Σ tr Ψ_k Φ_k), with X = e^μ Φ₁ + e^−μ Φ₂ and Y = −e^−μ Ψ₁ − e^μ Ψ₂.

    On the real manifold Ψ = Φ†. A configuration is [Φ₁, Φ₂, Ψ₁, Ψ₂].
    """

    kind: ClassVar[str] = "random-matrix"
    measured: ClassVar[tuple[str, ...]] = ("condensate", "density")
    norms: ClassVar[tuple[str, ...]] = ("anti-hermiticity", "hermiticity", "eigenvalue")

    mass: float = key(real(1e-6, most=1e6))
    mu: complex = key(complex_number)
    flavours: int = key(whole(1, 32), 2)

    def check(self) -> None:
        if abs(self.mu.real) > _LARGEST_MU:
            raise InputError(f"model.mu must lie between -{_LARGEST_MU} and {_LARGEST_MU}")

    @property
    def coordinates(self) -> int:
        return 4 * self.n**2

    @property
    def fields(self) -> float:
        return 10

    @property
    def has_determinant(self) -> bool:
        return True

    @property
    def symmetry(self) -> Conjugation:
        return Conjugation(self.n, np.array([0, 0, 1, 1]), np.array([1, 1, 0, 0]), special=False)

    def configuration(self, values: np.ndarray) -> np.ndarray:
        a, b = np.moveaxis(values.reshape(2, self.n, self.n, 2), -1, 0)
        return np.concatenate([a + 1j * b, (a - 1j * b).mT])

    def values_of(self, configuration: np.ndarray) -> np.ndarray:
        phi, psi = configuration[:2], configuration[2:].mT
        return np.stack([(phi + psi) / 2, (phi - psi) / 2j], axis=-1).reshape(1, -1)

    @property
    def _fugacity(self) -> complex:
        return cmath.exp(self.mu)

    def blocks(self, matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """X and Y"""
        up = self._fugacity
        return up * matrices[0] + matrices[1] / up, -matrices[2] / up - up * matrices[3]

    def action(self, matrices: np.ndarray) -> complex:
        """S, up to 2πi. This defines the model: tests hold the drift to it."""
        x, y = self.blocks(matrices)
        phase, size = np.linalg.slogdet(self.mass**2 * np.eye(self.n) - x @ y)
        return 2 * self.n * np.sum(matrices[:2] * matrices[2:].mT) - self.flavours * (size + np.log(phase))

    def dirac_eigenvalues(self, matrices: np.ndarray) -> np.ndarray:
        """Of D + m, where D = [[0, X], [Y, 0]]."""
        roots = np.sqrt(np.linalg.eigvals(np.matmul(*self.blocks(matrices))))
        return self.mass + np.concatenate([roots, -roots])

    @property
    def scales(self) -> Scales:
        """From the Dirac eigenvalues ±ix at μ = 0, which lie π/2N apart, and which the flavours push from zero.

        They feel μ as an imaginary noise, and a step of that must be short beside their distance m from the pole.
        """
        x = (np.arange(self.n) + 0.5 + self.flavours / 2) * math.pi / (2 * self.n)
        squares, rate, imaginary_noise = self.mass**2 + x * x, 4 * self.n, math.sinh(self.mu.real) ** 2
        stiffness = (
            rate + 8 * self.flavours / squares[0] + 20 * min(imaginary_noise, 1) / max(self.mass, 1 / self.n) ** 2
        )
        singular = self.flavours * math.sqrt(8 * (1 + 2 * imaginary_noise) * np.sum((x / squares) ** 2))
        memories = MEMORIES if self.n * self.mass > _NOISY else 120
        return Scales(stiffness, 1 / rate, memories / rate, rate**-0.5, singular)

    def mixture(self, name: str) -> dict[str, float]:
        """By themselves, the other two norms let those parts of the matrices grow that only the density sees.

        But hermiticity also pulls the eigenvalues towards the pole. Where that is near, a kernel takes its place.
        """
        share = _SHARE_OF_HERMITICITY * min(1, 30 / self.n) * min(1, max(self.n * self.mass, 1) / 3) ** 5
        return {"hermiticity": float(f"{share:.2g}")} | {name: 1.0}

    def decoupled_kernel(self, step: float) -> float:
        """Enough to outrun the growth that cooling gives those parts, where the pole is near and the step allows."""
        wanted = min(1 + 6 * self.n * math.sinh(self.mu.real) ** 2, 0.3 / (4 * self.n * step))
        return float(max(1, round(wanted))) if self.n * self.mass < _NEAR_POLE else 1.0

    def stretches(self, factor: float) -> Routine:
        """Multiplies the parts of the matrices that the determinant does not see."""
        return Routine.of(chiral.stretch, [self._fugacity, factor])

    def forces(self) -> Routine:
        return Routine.of(chiral.forces, [self.n, self.mass, self._fugacity, self.flavours])

    def measures(self) -> Routine:
        return Routine.of(chiral.measures, [self.n, self.mass, self._fugacity, self.flavours])

    def cools(self, weights: Mapping[str, float]) -> Routine:
        sizes = [weights.get(name, 0.0) for name in ("hermiticity", "anti-hermiticity", "eigenvalue")]
        modes = weights.get("xi", self.n**2 / 3), min(weights.get("lowest", math.inf), 2 * self.n)
        return Routine.of(chiral_cooling.sweep, [self.n, self.mass, self._fugacity, *sizes, *modes])
