"""Matrix models. Their routines give the force and the observables, and NumPy the determinants."""

from __future__ import annotations

import numpy as np

from argand.compute.simd import Simd
from argand.formulas.graph import parameter
from argand.models import Ikkt, MatrixModel, RandomMatrix
from argand.models.matrices import weyl
from argand.models.protocol import State
from argand.reweighting.weights.compiled import Compiled
from argand.reweighting.weights.flat import Flat
from argand.reweighting.weights.weight import Sums


class _OfMatrices[X: MatrixModel](Flat[X]):
    """All coordinates are alike, and a step of one alone is not worth a determinant."""

    compiles, budget, walks, scouts = True, 10.0, 0, 0

    @property
    def chains(self) -> int:
        return min(super().chains, 32)

    def started(self, chains: int, random: np.random.Generator) -> np.ndarray:
        model, self.width = self.model, self.model.scales.width
        self._kernels = kernels = Compiled(model, chains, Simd(1), self.threads)
        lattice, self._drift = kernels.lattice, kernels.new_drift()
        state = State(lattice.grid, kernels.field)
        self._drifting = lattice.machine.compile(model.drift(lattice, state, self._drift))
        self._sums = kernels.summing(len(model.measured), lambda tally: model.measure(lattice, state, tally, False))
        return super().started(chains, random)

    def force(self, x: np.ndarray) -> np.ndarray:
        self._kernels.hold(x)
        self._drifting()
        return self._kernels.read(self._drift.field).real

    def sums(self, x: np.ndarray) -> Sums:
        self._kernels.hold(x)
        return dict(zip(map(parameter, self.model.measured), self._sums(), strict=True))

    def pooled(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(-1, 1)

    def landmarks(self, x: np.ndarray) -> dict[str, np.ndarray]:
        return {"the matrices' size": (x * x).sum(axis=(1, 2))}


class OfRandomMatrix(_OfMatrices[RandomMatrix]):
    def costs(self, chains: int) -> tuple[float, float, float]:
        force = chains * (3e-6 + 30e-9 * self.model.n**2 + 1e-9 * self.model.n**3)
        return chains * 30e-6 + force, force, force

    def action(self, x: np.ndarray) -> np.ndarray:
        return np.array([self.model.action(self.model.configuration(values)) for values in x])


class OfIkkt(_OfMatrices[Ikkt]):
    def costs(self, chains: int) -> tuple[float, float, float]:
        model, rows = self.model, weyl.SPINS * self.model.n**2 * self.model.fermions
        force = chains * (
            2e-6 + model.dimensions**2 * model.n**2 * (4 + model.n / 3) * 1e-9 + rows**3 * 3e-10 + rows**2 * 1e-8
        )
        return force + chains * 150e-6 * model.fermions, force, force

    def _log_determinant(self, values: np.ndarray) -> complex:
        """Of M on all matrices ψ, where the traces are given the eigenvalue 1."""
        n, mass, a = self.model.n, self.model.fermion_mass, self.model.configuration(values)
        one, trace = np.eye(n), np.eye(n).reshape(-1, 1)
        commutators = np.einsum("mik,jl->mijkl", a, one) - np.einsum("ik,mlj->mijkl", one, a)
        blocks = np.tensordot(weyl.GAMMAS, commutators.reshape(len(a), n * n, n * n), (0, 0))
        blocks[range(weyl.SPINS), range(weyl.SPINS)] += mass * np.eye(n * n) + (1 - mass) / n * trace @ trace.T
        phase, size = np.linalg.slogdet(blocks.transpose(0, 2, 1, 3).reshape(weyl.SPINS * n * n, -1))
        return size + 1j * np.angle(phase)

    def action(self, x: np.ndarray) -> np.ndarray:
        """The observable of that name is the bosons' part."""
        bosons = self.sums(x)[parameter("action")]
        return bosons - np.array(list(map(self._log_determinant, x))) if self.model.fermions else bosons
