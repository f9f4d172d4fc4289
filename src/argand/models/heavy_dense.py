"""Heavy dense QCD: static quarks at a chemical potential."""

from __future__ import annotations

import cmath
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from argand.compute.complex import Complex
from argand.compute.matrix import Matrix
from argand.compute.plan import Plan
from argand.formulas.graph import Node, parameter
from argand.keys.readers import complex_number, not_negative, whole
from argand.keys.tables import key
from argand.lattice.lattice import Lattice
from argand.models import lines
from argand.models.gauge import Gauge
from argand.models.protocol import Drift
from argand.models.yang_mills import PolyakovLoops, YangMills
from argand.models.zeros import SIGHTS, sight


@dataclass(frozen=True)
class Fugacity:
    """C = above / below, with the larger of the two equal to 1, so that no μ or Nt overflows."""

    above: complex
    below: complex

    @classmethod
    def of(cls, kappa: float, mu: complex, duration: int) -> Fugacity:
        if kappa == 0:
            return cls(0j, 1 + 0j)
        log = duration * (cmath.log(2 * kappa) + mu)
        return cls(cmath.exp(log), 1 + 0j) if log.real < 0 else cls(1 + 0j, cmath.exp(-log))

    def occupation(self, p: Matrix) -> Matrix:
        """CP / (1 + CP)"""
        weighted = p * self.above
        return weighted @ weighted.shifted(self.below).inverse()

    def determinant(self, p: Matrix) -> Complex:
        return (p * self.above).shifted(self.below).determinant()

    def log_determinant(self, p: np.ndarray) -> complex:
        """Σ log det(1 + CP), up to a constant."""
        return np.log(np.linalg.det(self.below * np.eye(p.shape[-1]) + self.above * p)).sum()


@dataclass(frozen=True)
class StaticQuarks(PolyakovLoops):
    quarks: Fugacity
    antiquarks: Fugacity
    power: float

    def _excess(self, p: Matrix, inverse: Matrix) -> Matrix:
        return self.quarks.occupation(p) - self.antiquarks.occupation(inverse)

    def action(self, p: np.ndarray) -> complex:
        logarithm = self.quarks.log_determinant(p) + self.antiquarks.log_determinant(np.linalg.inv(p))
        return complex(-self.power * logarithm.real, -self.power * logarithm.imag)  # which may be infinite

    def gradient(self, p: Matrix, inverse: Matrix) -> Matrix:
        return self._excess(p, inverse) * -self.power

    def observe(self, p: Matrix, inverse: Matrix) -> dict[str, Complex]:
        found = super().observe(p, inverse) | {"density": self._excess(p, inverse).trace() * self.power}
        determinants = self.quarks.determinant(p), self.antiquarks.determinant(inverse)
        return found | {f"{name} {k}": sight(name, u) for k, u in enumerate(determinants) for name in SIGHTS}


@dataclass(frozen=True, kw_only=True)
class HeavyDense(YangMills):
    """Yang–Mills times Π_x [det(1 + C P) det(1 + C′ P⁻¹)]^(2 flavours), C = (2κ e^μ)^Nt, C′ = (2κ e^−μ)^Nt."""

    kind: ClassVar[str] = "heavy-dense"

    kappa: float = key(not_negative)
    mu: complex = key(complex_number)
    flavours: int = key(whole(1, 1000), 1)

    @property
    def measured(self) -> tuple[str, ...]:  # type: ignore[override]
        return *super().measured, "density"

    @property
    def _of_lines(self) -> list[str]:
        return [*super()._of_lines, "density", *(sight.detail[0] for factor in self.zeros for sight in factor)]

    def volume(self, observable: str) -> int:
        return super().volume("polyakov" if observable == "density" else observable)

    @property
    def _on_lines(self) -> StaticQuarks:
        quarks, antiquarks = (Fugacity.of(self.kappa, mu, self.lattice[-1]) for mu in (self.mu, -self.mu))
        return StaticQuarks(quarks, antiquarks, 2.0 * self.flavours)

    @property
    def is_real(self) -> bool:
        return super().is_real and (self.kappa == 0 or self.mu.real == 0 or (self.colours == 2 and self.mu.imag == 0))

    @property
    def stiffness(self) -> float:
        static = self._on_lines
        curvature = sum(
            abs(c.above * c.below) / (abs(c.above) + abs(c.below)) for c in (static.quarks, static.antiquarks)
        )
        return super().stiffness + self.lattice[-1] * static.power * curvature

    @property
    def zeros(self) -> list[list[Node]]:
        return [[parameter(f"{name} {k}") for name in SIGHTS] for k in range(2)]

    @property
    def feels_centre(self) -> bool:
        return self.kappa > 0

    @np.errstate(divide="ignore")
    def centre_action(self, direction: int, lines: np.ndarray) -> complex:
        if direction < len(self.lattice) - 1:
            return 0.0
        action, share = self._on_lines.action(lines), len(lines) / self.volume("polyakov")
        return complex(action.real / share, action.imag / share)

    def action(self, links: np.ndarray) -> complex:
        return super().action(links) + self._on_lines.action(lines.products(links))

    def drift(self, lattice: Lattice, u: Gauge, drift: Drift) -> Plan:
        quarks = lattice.launch(lines.drift, u, drift, self._on_lines)
        return [quarks, *super().drift(lattice, u, drift.after(u.grid.time))]
