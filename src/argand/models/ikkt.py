"""The IKKT matrix model: bosonic in any dimension, or in six with its fermions."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from argand.compute.routines import Routine
from argand.errors import InputError
from argand.keys.readers import complex_number, listed, truth, whole
from argand.keys.tables import key
from argand.models.matrices import commutators, weyl
from argand.models.matrices.model import LARGEST, MEMORIES, MatrixModel, Scales
from argand.models.symmetries import Conjugation

_MOST_DIMENSIONS, _LARGEST_WITH_FERMIONS = 64, 24
_SMALLEST = 1e-30  # of a coupling or a mass, but for zero


@dataclass(frozen=True, kw_only=True)
class Ikkt(MatrixModel):
    """S = −(cN/4) Σ tr [A_μ, A_ν]² + (N/2) Σ m_μ tr A_μ², of traceless matrices. A configuration is [A₁, A₂, …].

    With fermions the weight gains det M, for Mψ = Γ_μ [A_μ, ψ] + fermion_mass ψ on traceless ψ.
    """

    kind: ClassVar[str] = "ikkt"
    norms: ClassVar[tuple[str, ...]] = ("hermiticity",)

    n: int = key(whole(2, LARGEST))
    dimensions: int = key(whole(1, _MOST_DIMENSIONS))
    coupling: complex = key(complex_number, 1)
    masses: tuple[complex, ...] | None = key(listed(complex_number, _MOST_DIMENSIONS), None)
    fermions: bool = key(truth, False)
    fermion_mass: complex = key(complex_number, 0)

    def check(self) -> None:
        if self.masses is not None and len(self.masses) not in (1, self.dimensions):
            raise InputError(f"model.masses has {len(self.masses)} values for {self.dimensions} dimensions")
        if self.fermions and self.dimensions != weyl.DIMENSIONS:
            raise InputError(f"model.fermions needs model.dimensions = {weyl.DIMENSIONS}, not {self.dimensions}")
        if self.fermions and self.n > _LARGEST_WITH_FERMIONS:
            raise InputError(f"with fermions, whose matrix is dense, model.n is at most {_LARGEST_WITH_FERMIONS}")
        if self.fermion_mass and not self.fermions:
            raise InputError("model.fermion_mass needs model.fermions = true")
        for name, values in ("coupling", self.coupling), ("masses", self._masses):
            if np.any(np.real(values) < -1e-15 * np.abs(values)):
                raise InputError(f"model.{name} has a negative real part, so the integral diverges")
            if np.any((np.abs(values) > 0) & (np.abs(values) < _SMALLEST)):
                raise InputError(f"model.{name} must be 0, or at least {_SMALLEST:g} in modulus")
        if self.moments <= 0 and not (self.fermions and self.coupling):
            raise InputError(
                f"the integral diverges along matrices that commute, at model.n = {self.n} in model.dimensions = "
                f"{self.dimensions} with this coupling: give model.masses, or take more of both"
            )

    @property
    def _masses(self) -> np.ndarray:
        return np.broadcast_to(np.array(self.masses or 0, complex), self.dimensions)

    @property
    def moments(self) -> float:
        """By counting powers where one eigenvalue, or all, are far out along the directions that have no mass.

        Fermions cancel the fall of the bosons' weight there. If they are massless, their zero modes bring another.
        """
        if not (free := int(np.sum(self._masses == 0))):
            return math.inf
        if not self.coupling or self.fermion_mass:
            return 0
        if self.fermions:
            return 2 * self.dimensions - free
        fall = (self.n - 1) * (self.dimensions - 2)
        return min(2 * fall - free, self.n * fall - (self.n - 1) * free)

    @property
    def measured(self) -> tuple[str, ...]:  # type: ignore[override]
        parts = (f"extent{mu + 1}" for mu in range(self.dimensions))
        return "action", "extent", *parts, *["fermion_term"] * self.fermions

    @property
    def coordinates(self) -> int:
        return self.dimensions * (self.n**2 - 1)

    @property
    def fields(self) -> float:
        return self.dimensions + 8 + 3 * self.n**2 * self.fermions

    @property
    def has_determinant(self) -> bool:
        return self.fermions

    @property
    def symmetry(self) -> Conjugation:
        return Conjugation(self.n, *np.zeros((2, self.dimensions), int))

    @property
    def _diagonals(self) -> np.ndarray:
        """Of the diagonal generators."""
        k = np.arange(1, self.n)[:, None]
        return (np.tri(self.n - 1, self.n) - k * np.eye(self.n - 1, self.n, 1)) / np.sqrt(k * (k + 1))

    def configuration(self, values: np.ndarray) -> np.ndarray:
        z = np.pad(values.reshape(self.dimensions, -1), ((0, 0), (0, 1))).reshape(-1, self.n, self.n)
        even, odd = np.triu(z, 1), 1j * np.tril(z, -1)
        diagonal = z.diagonal(0, 1, 2)[:, :-1] @ self._diagonals
        return (even + even.mT + odd.mT - odd) / math.sqrt(2) + diagonal[..., None] * np.eye(self.n)

    def values_of(self, configuration: np.ndarray) -> np.ndarray:
        a, k = configuration, np.arange(self.n - 1)
        z = (np.triu(a + a.mT, 1) + 1j * np.tril(a - a.mT, -1)) / math.sqrt(2)
        z[:, k, k] = a.diagonal(0, 1, 2) @ self._diagonals.T
        return z.reshape(self.dimensions, -1)[:, :-1].reshape(1, -1)

    @property
    def scales(self) -> Scales:
        """From Hartree's approximation for v_μ = tr A_μ²/N: 1/v_μ = m_μ + 2c Σ v_ν, over the other directions."""
        pressure = 1 + self.fermions * weyl.SPINS / self.dimensions  # the fermions push the eigenvalues apart
        coupling, masses = abs(self.coupling), abs(self._masses)
        others = 1 - np.eye(self.dimensions)
        v = np.full(self.dimensions, 1 / (masses.max() + math.sqrt(coupling)))
        for _ in range(100):
            v = np.sqrt(v * pressure / (masses + 2 * coupling * (others @ v)))
        rates = self.n * pressure / v
        stiffness = self.n * (masses + 12 * coupling * (others @ v)).max()
        largest = math.sqrt(2 * rates.max() * math.log(2 * self.coordinates))
        singular = self.fermions * weyl.SPINS * self.n**1.5 / math.sqrt(v.sum())
        memory = 1 / rates.min()
        return Scales(stiffness, memory, MEMORIES * memory, math.sqrt(v.min() / self.n), max(largest, singular))

    @property
    def _parameters(self) -> list[complex]:
        return [self.n, self.coupling, self.fermion_mass, *self._masses]

    def forces(self) -> Routine:
        return Routine.of(weyl.forces if self.fermions else commutators.forces, self._parameters)

    def measures(self) -> Routine:
        return Routine.of(weyl.measures if self.fermions else commutators.measures, self._parameters)

    def cools(self, weights: Mapping[str, float]) -> Routine:
        return Routine.of(commutators.sweep, [self.n])
