"""Pure gauge theory with Wilson's action, at a complex β."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from argand.compute.complex import Complex
from argand.compute.matrix import Matrix
from argand.compute.plan import Plan
from argand.keys.readers import complex_number, extents
from argand.keys.tables import Named, key
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Tally
from argand.models import lines, plaquettes
from argand.models.gauge import Gauge, LinkModel
from argand.models.protocol import Drift


@dataclass(frozen=True)
class PolyakovLoops:
    def observe(self, p: Matrix, inverse: Matrix) -> dict[str, Complex]:
        return {"polyakov": p.trace() * (1 / p.n), "polyakov_inverse": inverse.trace() * (1 / p.n)}


@dataclass(frozen=True, kw_only=True)
class YangMills(LinkModel):
    """S = −(β/2N) Σ (tr P + tr P⁻¹) over the plaquettes, in 2 to 4 dimensions."""

    kind: ClassVar[str] = "yang-mills"
    measured: ClassVar[tuple[str, ...]] = ("plaquette", "polyakov", "polyakov_inverse")

    lattice: tuple[int, ...] = key(extents)
    beta: complex = key(complex_number)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.lattice

    @property
    def is_real(self) -> bool:
        return self.beta.imag == 0

    @property
    def stiffness(self) -> float:
        return 4 * len(self.lattice) * abs(self.beta) / self.colours

    @property
    def _on_lines(self) -> lines.LineObservables:
        return PolyakovLoops()

    @property
    def centre_charged(self) -> tuple[str, ...]:
        return "polyakov", "polyakov_inverse"

    def miniature(self) -> LinkModel:
        return replace(
            self, lattice=(*(min(extent, 4) for extent in self.lattice[:-1]), self.lattice[-1]), observables=Named()
        )

    def action(self, links: np.ndarray) -> complex:
        return plaquettes.action(links, self.beta)

    def drift(self, lattice: Lattice, u: Gauge, drift: Drift) -> Plan:
        return plaquettes.drift(lattice, u, drift, self.beta)

    def measure(self, lattice: Lattice, u: Gauge, tally: Tally) -> Plan:
        of_lines = self.by_name(tally)
        return [
            *plaquettes.measure(lattice, u, of_lines.pop("plaquette")),
            lines.measure(lattice, u, self._on_lines, of_lines),
        ]
