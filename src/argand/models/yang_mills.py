"""Pure gauge theory at a complex β and θ."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from argand.compute.complex import Complex
from argand.compute.matrix import Matrix
from argand.compute.plan import Plan, Step
from argand.errors import InputError
from argand.formulas.graph import Node, parameter
from argand.keys.readers import choice, complex_number, extents, truth
from argand.keys.tables import Named, key
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Tally
from argand.models import lines, plaquettes, rectangles, topology
from argand.models.gauge import Gauge, LinkModel
from argand.models.protocol import Drift

WEIGHTS = {"wilson": (1.0, 0.0), "symanzik": (5 / 3, -1 / 12)}  # of the plaquettes and the rectangles
_STIFFNESS_OF_THETA = 0.1


@dataclass(frozen=True)
class PolyakovLoops:
    def observe(self, p: Matrix, inverse: Matrix) -> dict[str, Complex]:
        return {"polyakov": p.trace() * (1 / p.n), "polyakov_inverse": inverse.trace() * (1 / p.n)}


@dataclass(frozen=True, kw_only=True)
class YangMills(LinkModel):
    """S = −(β/2N) Σ (tr P + tr P⁻¹) − iθQ over the plaquettes, or with Symanzik's rectangles, in 2 to 4 dimensions."""

    kind: ClassVar[str] = "yang-mills"

    lattice: tuple[int, ...] = key(extents)
    beta: complex = key(complex_number)
    gauge_action: str = key(choice(*WEIGHTS), "wilson")
    theta: complex = key(complex_number, 0)
    topology: bool | None = key(truth, None)

    def check(self) -> None:
        if (self.theta or self.topology) and len(self.lattice) != 4:
            raise InputError(f"model.{'theta' if self.theta else 'topology'} needs a lattice of four dimensions")

    @property
    def shape(self) -> tuple[int, ...]:
        return self.lattice

    @property
    def is_real(self) -> bool:
        return self.beta.imag == 0 and self.theta.real == 0

    @property
    def stiffness(self) -> float:
        return self._stiffness_at(self.beta, self.theta)

    @property
    def plaquette_stiffness(self) -> float:
        return self._stiffness_at(self.beta.real, 0)

    @property
    def imaginary_stiffness(self) -> float:
        return self._stiffness_at(self.beta.imag, self.theta.real)

    def _stiffness_at(self, beta: complex, theta: complex) -> float:
        wilson = 4 * len(self.lattice) * abs(beta) / self.colours
        return wilson * WEIGHTS[self.gauge_action][0] + _STIFFNESS_OF_THETA * abs(theta)

    @property
    def fields(self) -> float:
        return len(self.lattice) * (self.gauge_action != "wilson") + 1.5 * bool(self.theta)

    @property
    def _measures_charge(self) -> bool:
        pure = self.kind == YangMills.kind and len(self.lattice) == 4
        return (pure or bool(self.theta)) if self.topology is None else self.topology

    def written(self) -> dict[str, Any]:
        return super().written() | ({"topology": True} if self._measures_charge else {})

    @property
    def measured(self) -> tuple[str, ...]:  # type: ignore[override]
        return "plaquette", "polyakov", "polyakov_inverse", *["Q"] * self._measures_charge

    @property
    def built_in(self) -> dict[str, Node]:
        return super().built_in | ({"Q2": parameter("Q") ** 2} if self._measures_charge else {})

    def volume(self, observable: str) -> int:
        return 1 if observable in ("Q", "Q2") else super().volume(observable)

    @property
    def _of_lines(self) -> list[str]:
        return ["polyakov", "polyakov_inverse"]

    @property
    def _on_lines(self) -> lines.LineObservables:
        return PolyakovLoops()

    @property
    def feels_centre(self) -> bool:
        """A term that is added may, unless it says otherwise."""
        return self.kind != YangMills.kind

    @property
    def extras(self) -> tuple[str, ...]:
        loops = () if self.feels_centre else ("polyakov", "polyakov_inverse")
        return loops + ("Q", "Q2") * (self._measures_charge and self.kind == YangMills.kind and not self.theta)

    def miniature(self) -> LinkModel:
        return replace(
            self, lattice=(*(min(extent, 4) for extent in self.lattice[:-1]), self.lattice[-1]), observables=Named()
        )

    def action(self, links: np.ndarray) -> complex:
        of_plaquettes, of_rectangles = (self.beta * weight for weight in WEIGHTS[self.gauge_action])
        improvement = rectangles.action(links, of_rectangles) if of_rectangles else 0
        charge = topology.charge(links) if self.theta else 0
        return plaquettes.action(links, of_plaquettes) + improvement - 1j * self.theta * charge

    def drift(self, lattice: Lattice, u: Gauge, drift: Drift) -> Plan:
        (of_plaquettes, of_rectangles), plan = (
            (self.beta * weight for weight in WEIGHTS[self.gauge_action]),
            list[Step](),
        )
        for term, coupling in (rectangles.drift, of_rectangles), (topology.drift, self.theta):
            if coupling:
                plan, drift = [*plan, *term(lattice, u, drift, coupling)], drift.after()
        return [*plan, *plaquettes.drift(lattice, u, drift, of_plaquettes)]

    def measure(self, lattice: Lattice, u: Gauge, tally: Tally) -> Plan:
        named = self.by_name(tally)
        return [
            *plaquettes.measure(lattice, u, named["plaquette"]),
            lines.measure(lattice, u, self._on_lines, {name: named[name] for name in self._of_lines}),
            *(topology.measure(lattice, u, named["Q"]) if self._measures_charge else ()),
        ]
