"""The Polyakov chain: one line of links, which can be solved exactly and goes wrong without cooling."""

import cmath
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from argand.compute.complex import Complex
from argand.compute.matrix import Matrix, combination
from argand.compute.plan import Plan
from argand.keys.readers import MOST_SITES, complex_number, exponent, whole
from argand.keys.tables import key
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Tally
from argand.models import lines
from argand.models.gauge import Gauge, LinkModel
from argand.models.protocol import Drift


@dataclass(frozen=True)
class Traces:
    """−S = forward tr P + backward tr P⁻¹"""

    forward: complex
    backward: complex

    def action(self, p: np.ndarray) -> complex:
        return -self.forward * np.trace(p) - self.backward * np.trace(np.linalg.inv(p))

    def gradient(self, p: Matrix, inverse: Matrix) -> Matrix:
        return combination([-self.forward, self.backward], [p, inverse])

    def observe(self, p: Matrix, inverse: Matrix) -> dict[str, Complex]:
        traces: dict[str, Complex] = {}
        for name, m in ("trace", p), ("inverse", inverse):
            square = m @ m
            traces |= {f"{name}1": m.trace(), f"{name}2": square.trace(), f"{name}3": square.trace_with(m)}
        return traces


@dataclass(frozen=True, kw_only=True)
class Chain(LinkModel):
    """−S = (β + κ e^μ) tr P + (β + κ e^−μ) tr P⁻¹, where P is the product of the links."""

    kind: ClassVar[str] = "chain"
    size_key: ClassVar[str] = "links"
    measured: ClassVar[tuple[str, ...]] = ("trace1", "trace2", "trace3", "inverse1", "inverse2", "inverse3")

    links: int = key(whole(1, MOST_SITES))
    beta: complex = key(complex_number)
    kappa: complex = key(complex_number)
    mu: complex = key(exponent)

    @property
    def _traces(self) -> Traces:
        return Traces(self.beta + self.kappa * cmath.exp(self.mu), self.beta + self.kappa * cmath.exp(-self.mu))

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.links,)

    @property
    def is_real(self) -> bool:
        forward, backward = self._traces.forward, self._traces.backward
        return (forward + backward).imag == 0 if self.colours == 2 else forward == backward.conjugate()

    @property
    def stiffness(self) -> float:
        return self.links * (abs(self._traces.forward) + abs(self._traces.backward))

    def action(self, links: np.ndarray) -> complex:
        return self._traces.action(lines.products(links))

    def centre_action(self, direction: int, lines: np.ndarray) -> complex:
        return self._traces.action(lines[0])

    def drift(self, lattice: Lattice, u: Gauge, drift: Drift) -> Plan:
        return [lattice.launch(lines.drift, u, drift, self._traces)]

    def measure(self, lattice: Lattice, u: Gauge, tally: Tally) -> Plan:
        return [lines.measure(lattice, u, self._traces, self.by_name(tally))]
