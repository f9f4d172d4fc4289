"""What the dynamics know of a matrix model: a flat model on one site, whose work is done by routines.

Its variables are the real coordinates of its matrices, complexified. So the noise is that of any flat model, and the
mean of (Im z)² measures how far the matrices are from the real manifold.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from argand.compute.arrays import Scope
from argand.compute.complex import Complex
from argand.compute.flow import loop
from argand.compute.lanes import Value, in_lanes
from argand.compute.plan import Plan
from argand.compute.routines import Routine
from argand.formulas.graph import Node, parameter
from argand.keys.readers import whole
from argand.keys.tables import key
from argand.lattice.fields import Field
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Tally
from argand.models.flat import FlatModel
from argand.models.protocol import Drift, State
from argand.models.zeros import SIGHTS

LARGEST = 512
MEMORIES = 90  # in the usual time of a replica


@dataclass(frozen=True)
class Scales:
    """Estimates from the couplings, for the program's defaults."""

    stiffness: float  # the largest rate that the step must resolve
    memory: float  # the time in which the slowest mode relaxes
    time: float  # of a replica, for the verdict and errors of about 1%
    width: float  # of a coordinate
    drift: float  # a typical value of the largest


@dataclass(frozen=True, kw_only=True)
class MatrixModel(FlatModel):
    size_key: ClassVar[str] = "n"
    norms: ClassVar[tuple[str, ...]]  # the first is the default

    n: int = key(whole(1, LARGEST))

    @property
    @abstractmethod
    def coordinates(self) -> int: ...

    @property
    @abstractmethod
    def scales(self) -> Scales: ...

    @property
    @abstractmethod
    def has_determinant(self) -> bool: ...

    @abstractmethod
    def forces(self) -> Routine:
        """Gives the drift, and returns the square of its size, for the adaptive step and the verdict.

        A pole's drift is spread thinly over all coordinates, so the whole length of the determinant's share counts.
        """

    @abstractmethod
    def measures(self) -> Routine:
        """Gives what is `measured`, and then the sights of the determinant's eigenvalues if there is room."""

    @abstractmethod
    def cools(self, weights: Mapping[str, float]) -> Routine:
        """One sweep on a sum of the `norms`. It gives the norm before it, and returns what another may gain."""

    def mixture(self, name: str) -> dict[str, float]:
        """The weights that a norm's name stands for."""
        return {name: 1.0}

    @property
    def shape(self) -> tuple[int, ...]:
        return (1,)

    @property
    def site_shape(self) -> tuple[int, ...]:
        return (self.coordinates,)

    @cached_property
    def periodic(self) -> tuple[bool, ...]:
        return (False,) * self.coordinates

    @property
    def has_symmetry(self) -> bool:
        return True

    @property
    def zeros(self) -> list[list[Node]]:
        """All eigenvalues count as one factor, as all sites of a lattice do."""
        return [[parameter(f"{sight} of the eigenvalues") for sight in SIGHTS]] * self.has_determinant

    def example(self, random: np.random.Generator) -> np.ndarray:
        return super().example(random) * self.scales.width

    def transformed(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        symmetry, matrices = self.symmetry, self.configuration(values)
        for _ in range(2):  # which together hold a unitary part as well
            matrices = symmetry.moved(matrices, random.normal(0, 0.3 / self.n**0.5, symmetry.dimension))
        return self.values_of(matrices)

    def drift(self, lattice: Lattice, state: State, drift: Drift, kernel: Routine | None = None) -> Plan:
        forces = lattice.kept("forces", lambda: lattice.field(Scope.TEAM, self.coordinates))
        return [lattice.launch(_drift, state, self.forces(), kernel, forces, drift)]

    def measure(self, lattice: Lattice, state: State, tally: Tally, zeros: bool = True) -> Plan:
        count = np.int64(tally.entries if zeros else len(self.measured))
        return [lattice.launch(_measure, state, self.measures(), tally, count)]


def in_place(_: Value, field: Field, routine: Routine) -> None:
    routine(field.array, field.components, field.array, field.components)


def _drift(tile: Value, z: State, routine: Routine, kernel: Routine | None, forces: Field, into: Drift) -> None:
    square = routine(z.field.array, forces.components, forces.array, forces.components)
    if kernel:
        in_place(tile, forces, kernel)
    with into.adding(tile) as add:
        for x in z.grid.sites(tile):
            for k in loop(0, forces.components):
                add(x, k, forces[x, k])
    into.largest.leave(tile, 0, Complex(in_lanes(square)))


def _measure(_: Value, z: State, routine: Routine, tally: Tally, count: np.int64) -> None:
    routine(z.field.array, z.field.components, tally.parts, count)
