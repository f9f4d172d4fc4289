"""What the dynamics know of a model."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from argand.compute.flow import either
from argand.compute.group import Group
from argand.compute.lanes import Index, Value, uniform
from argand.compute.matrix import Matrix
from argand.compute.plan import Plan
from argand.keys.readers import whole
from argand.keys.tables import Keys, key
from argand.lattice.fields import Field
from argand.lattice.grid import Grid, Site
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Largest, Tally

_NOWHERE = np.int64(0)


@dataclass(frozen=True)
class Gauge:
    """A gauge field: u[x, mu] is the link from x in direction mu."""

    grid: Grid
    group: Group
    links: Field

    def __getitem__(self, link: tuple[Site, Index]) -> Matrix:
        return self.links[link]

    def inverse(self, matrix: Matrix) -> Matrix:
        return self.group.inverse(matrix)


@dataclass(frozen=True)
class Drift:
    """Where the terms of an action leave i Σ_a t_a K_a. The last term covers every link, and so finds the largest."""

    field: Field
    largest: Largest  # of Σ_a |K_a|²
    begun: np.int64 = _NOWHERE  # a bit for each direction whose links hold an earlier term

    def after(self, *directions: int) -> Drift:
        """The drift once a term has covered these directions, or all if none is named."""
        return replace(self, begun=self.begun | (sum(1 << mu for mu in directions) or -1))

    @contextmanager
    def adding(self, tile: Value) -> Iterator[Callable[[Site, Index, Matrix], None]]:
        with self.largest.collecting(tile) as collect:

            def add(x: Site, mu: Index, term: Matrix) -> None:
                begun = (uniform(self.begun) >> mu & 1) > 0
                self.field[x, mu] = total = either(begun, lambda: term + self.field[x, mu], lambda: term)
                collect(x, total.abs2())

            yield add


@dataclass(frozen=True, kw_only=True)
class LinkModel(Keys, ABC):
    """An action of links in SL(N,C) on a periodic lattice that is invariant under gauge transformations."""

    table: ClassVar[str] = "model"
    kind: ClassVar[str]
    observables: ClassVar[tuple[str, ...]]

    colours: int = key(whole(2, 6), 3)

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """The extents, time last."""

    @property
    def link_count(self) -> int:
        return math.prod(self.shape) * len(self.shape)

    @property
    @abstractmethod
    def is_real(self) -> bool:
        """Whether the action is real on SU(N)."""

    @property
    @abstractmethod
    def stiffness(self) -> float:
        """About the largest eigenvalue of the action's Hessian. It sets the default step."""

    def miniature(self) -> LinkModel:
        """The same physics in a volume that is quick to try."""
        return self

    @abstractmethod
    def action(self, links: np.ndarray) -> complex:
        """S, up to 2πi, of links[x, y, …, mu, row, column]. This defines the model: tests hold the drift to it."""

    @abstractmethod
    def drift(self, lattice: Lattice, u: Gauge, drift: Drift) -> Plan:
        """Adds the drift at u."""

    @abstractmethod
    def measure(self, lattice: Lattice, u: Gauge, tallies: Mapping[str, Tally]) -> Plan:
        """Leaves each observable in the tally of its name."""

    def written(self) -> dict[str, Any]:
        return {"kind": self.kind, **super().written()}
