"""Fields of colour matrices."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from argand.compute.arrays import Lanes, Scope
from argand.compute.lanes import Index
from argand.compute.machine import Machine
from argand.compute.matrix import Matrix
from argand.lattice.grid import Site
from argand.lattice.layout import Layout


@dataclass(frozen=True)
class Field:
    """`components` matrices of n × n on each site. A kernel reads and writes field[site, component]."""

    array: Lanes
    components: int
    n: int

    @classmethod
    def zeros(cls, machine: Machine, scope: Scope, cells: int, components: int, n: int) -> Field:
        return cls(machine.lanes(scope, cells, components, n, n, 2), components, n)

    @property
    def _rows(self) -> int:
        return 2 * self.n * self.n

    def _matrix(self, x: Site, component: Index) -> Lanes:
        return self.array.from_row((x.cell * self.components + component) * self._rows)

    def __getitem__(self, at: tuple[Site, Index]) -> Matrix:
        x, component = at
        rows, like = range(self._rows), Matrix.identity(self.n)
        first = self.array.from_row(component * self._rows)
        return x.read(first, self.components * self._rows, lambda row: like.rebuilt([row(k) for k in rows]))

    def __setitem__(self, at: tuple[Site, Index], matrix: Matrix) -> None:
        assert at[0].places is None, "a kernel writes only in its own lanes"
        destination = self._matrix(*at)
        for row, part in enumerate(matrix.parts()):
            destination[row] = part

    def prefetch(self, x: Site, component: Index) -> None:
        self._matrix(x, component).prefetch(self._rows)


@dataclass(frozen=True)
class SiteOrder:
    """The host's view of a field, the same in every layout: view[replica, sites] is [site, component, row, column]."""

    field: Field
    layout: Layout

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layout.replicas, self.layout.volume, self.field.components, self.field.n, self.field.n

    def _index(self, replicas: slice, sites: slice) -> tuple[np.ndarray | slice, ...]:
        batch, first_lane = self.layout.seats(np.arange(*replicas.indices(self.layout.replicas))[:, None])
        cell, block = np.divmod(self.layout.places[sites], self.layout.width)
        return batch, cell, *[slice(None)] * 4, first_lane + block

    def __getitem__(self, at: tuple[slice, slice]) -> np.ndarray:
        return np.ascontiguousarray(self.field.array.data[self._index(*at)]).view(complex)[..., 0]

    def __setitem__(self, at: tuple[slice, slice], matrices: np.ndarray) -> None:
        self.field.array.data[self._index(*at)] = np.ascontiguousarray(matrices, complex)[..., None].view(float)
