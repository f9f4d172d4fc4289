"""The O(n) model of Nagata, Nishimura and Shimasaki. Each component is a site, so threads share a long vector."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from argand.compute.lanes import Value
from argand.compute.plan import Plan
from argand.formulas.graph import Node, parameter
from argand.formulas.parser import Vocabulary
from argand.keys.readers import complex_number, whole
from argand.keys.tables import key
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Tally
from argand.models import observables as own
from argand.models.flat import FlatModel
from argand.models.protocol import Drift, State


@dataclass(frozen=True, kw_only=True)
class Vector(FlatModel):
    """S = σ z·z + κ (z·z)², for a vector of n components."""

    kind: ClassVar[str] = "vector"
    size_key: ClassVar[str] = "n"
    measured: ClassVar[tuple[str, ...]] = ("z2",)

    n: int = key(whole(1, 10**6))
    sigma: complex = key(complex_number)
    kappa: complex = key(complex_number)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.n,)

    @property
    def rotations(self) -> None:
        return None

    @cached_property
    def formulas(self) -> dict[str, Node]:
        names = {"z2": parameter("z2"), "z4": parameter("z2") ** 2}
        return own.joined(names, own.parsed(self.observables, Vocabulary(names)))

    def action_of(self, values: np.ndarray) -> np.ndarray:
        square = (values * values).sum(axis=(1, 2))
        return self.sigma * square + self.kappa * square**2

    def forces_of(self, values: np.ndarray) -> np.ndarray:
        return -2 * values * (self.sigma + 2 * self.kappa * (values * values).sum(axis=(1, 2), keepdims=True))

    def volume(self, observable: str) -> int:
        return 1

    def drift(self, lattice: Lattice, state: State, drift: Drift) -> Plan:
        square = lattice.tally(Tally)
        force = lattice.launch(_drift, state, drift, square, self.sigma, self.kappa)
        return [*self.measure(lattice, state, square), *lattice.reduce(square), force]

    def measure(self, lattice: Lattice, state: State, tally: Tally) -> Plan:
        return [lattice.launch(_square, state, tally)]


def _square(tile: Value, z: State, square: Tally) -> None:
    with square.collecting(tile) as collect:
        for k in z.grid.sites(tile):
            collect(k, z[k, 0] * z[k, 0])


def _drift(tile: Value, z: State, into: Drift, square: Tally, sigma: complex, kappa: complex) -> None:
    factor = square.total() * kappa * -4.0 + sigma * -2.0
    with into.adding(tile) as add:
        for k in z.grid.sites(tile):
            add(k, 0, factor * z[k, 0])
