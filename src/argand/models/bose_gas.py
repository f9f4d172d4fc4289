"""The relativistic Bose gas at a chemical potential, which is a field like a user's own."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from argand.formulas.graph import Node
from argand.formulas.parser import Vocabulary
from argand.keys.readers import complex_number, exponent, extents
from argand.keys.tables import Named, key
from argand.models import observables as own
from argand.models.density import Density
from argand.models.field import Field

_ACTION = """
    (sum(2, nu) + mass^2)*phibar*phi + lambda*(phibar*phi)^2
    - sum(exp(-mu*delta(nu, t))*phibar*phi[nu+1] + exp(mu*delta(nu, t))*phibar[nu+1]*phi, nu)
"""
_OBSERVABLES = Named(phi2="phibar*phi", density="exp(mu)*phibar[t+1]*phi - exp(-mu)*phibar*phi[t+1]")


@dataclass(frozen=True, kw_only=True)
class BoseGas(Density):
    """S = Σ (2d + m²) φ̄φ + λ (φ̄φ)² − Σ_ν (e^(−μδ_νt) φ̄_x φ_(x+ν) + e^(μδ_νt) φ̄_(x+ν) φ_x)"""

    kind: ClassVar[str] = "bose-gas"
    size_key: ClassVar[str] = "lattice"

    lattice: tuple[int, ...] = key(partial(extents, fewest=1))
    mass: complex = key(complex_number)
    lambda_: complex = key(complex_number)
    mu: complex = key(exponent)

    @cached_property
    def _field(self) -> Field:
        values = Named({"mass": self.mass, "lambda": self.lambda_, "mu": self.mu})
        return Field(
            lattice=self.lattice, complex=("phi",), action=_ACTION, parameters=values, observables=_OBSERVABLES
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return self.lattice

    @property
    def periodic(self) -> tuple[bool, ...]:
        return self._field.periodic

    @property
    def density(self) -> Node:
        return self._field.density

    @property
    def values(self) -> Mapping[str, Any]:
        return self._field.values

    @property
    def vocabulary(self) -> Vocabulary:
        return self._field.vocabulary

    @cached_property
    def formulas(self) -> dict[str, Node]:
        added = own.parsed(self.observables, self._field.observables_vocabulary)
        return own.joined(self._field.formulas, {name: self.observable(name, text) for name, text in added.items()})

    def configuration(self, values: np.ndarray) -> dict[str, np.ndarray]:
        return self._field.configuration(values)

    def miniature(self) -> BoseGas:
        return replace(self, lattice=self._field.miniature().lattice, observables=Named())
