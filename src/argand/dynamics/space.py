"""The space that the variables move in: a group, or flat space. Schemes, control and lives serve both through this."""

from __future__ import annotations

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from argand.compute.arrays import Scope
from argand.compute.lanes import Value
from argand.compute.plan import Launch, Plan
from argand.dynamics.cooling import Cooling
from argand.dynamics.replicas import Replicas
from argand.lattice.fields import Field
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Largest, Tally
from argand.models.protocol import Drift, State

if TYPE_CHECKING:
    from argand.dynamics.process import Process


@dataclass(frozen=True)
class Stage:
    """A move by a K + b η. For a step h and ε = h / (1 + lag h): a = weight ε (1 + curvature ε), and b = √ε."""

    weight: float = 1.0
    curvature: float = 0.0
    lag: float = 0.0

    def sizes(self, step: Value) -> tuple[Value, Value]:
        """a and ε"""
        epsilon = step / (1 + self.lag * step)
        return self.weight * epsilon * (1 + self.curvature * epsilon), epsilon


class Space(ABC):
    """Nothing is allocated until it is needed."""

    curvature: int  # N for SU(N), and 0 for flat space
    fields: int  # how many it needs besides the variables, the drift, the trial and the scheme's

    def __init__(self, process: Process, lattice: Lattice) -> None:
        self.process, self.lattice, self.seed = process, lattice, np.int64(process.seed)
        self.noise_sizes = process.noise_sizes

    def with_noise(self, seed: np.int64, sign: int) -> Self:
        """The same arrays, under other noise."""
        _ = self.field, self.replicas, self.drift
        other = copy(self)
        other.seed, other.noise_sizes = seed, tuple(sign * size for size in self.noise_sizes)
        return other

    def from_trial(self) -> Self:
        """For steps that begin at the trial point."""
        other = self.with_noise(self.seed, 1)
        other.field, other.trial, other.drift = (
            self.trial,
            self.new_field(),
            replace(self.drift, field=self.new_field()),
        )
        return other

    def new_field(self, scope: Scope = Scope.TEAM) -> Field:
        components, *entry = self.process.model.site_shape
        return self.lattice.field(scope, components, tuple(entry))

    @cached_property
    def field(self) -> Field:
        return self.new_field(Scope.BATCH)

    @cached_property
    def trial(self) -> Field:
        """For a configuration that is only tried."""
        return self.new_field()

    @cached_property
    def replicas(self) -> Replicas:
        return Replicas.on(self.lattice.machine)

    @cached_property
    def drift(self) -> Drift:
        return Drift(self.new_field(), self.lattice.tally(Largest, shares=self.shares))

    @property
    def shares(self) -> int:
        """Into how many items a model may split a tile for its drift."""
        return 1

    @abstractmethod
    def at(self, field: Field) -> State:
        """As the model's kernels see it."""

    @abstractmethod
    def add_drift(self, at: Field, drift: Drift) -> Plan: ...

    def measure(self, at: Field, tally: Tally) -> Plan:
        return self.process.model.measure(self.lattice, self.at(at), tally)

    def ready(self) -> Plan:
        """Before a run of steps."""
        return []

    def draw(self, order: int) -> Plan:
        """Readies the noise of a step of this order, once the drift at its start is known."""
        return []

    @abstractmethod
    def move(self, stage: Stage, destination: Field) -> Launch:
        """From where the variables were at the start of the step, with the same noise at each stage."""

    def tidy(self) -> Plan:
        """Before a measurement."""
        return []

    @abstractmethod
    def start(self, first: bool) -> Launch:
        """Gives the replicas that are not running a configuration, for their first life or a later one."""

    @abstractmethod
    def measure_norm(self, norm: Tally) -> Launch: ...

    @abstractmethod
    def sweep(self, cooling: Cooling) -> Plan: ...
