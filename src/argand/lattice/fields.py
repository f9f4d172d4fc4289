"""Fields of complex numbers or of colour matrices."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from argand.compute.arrays import Lanes
from argand.compute.complex import Complex
from argand.compute.lanes import Index
from argand.compute.matrix import Matrix
from argand.lattice.cells import Cells
from argand.lattice.grid import Site

type Slab = tuple[slice, slice | np.ndarray]  # replicas, and sites by their numbers
type Part = tuple[tuple[np.ndarray, ...], np.ndarray]


@dataclass(frozen=True)
class Field:
    """`components` entries on each site. A kernel reads and writes field[site, component]."""

    array: Lanes
    components: int
    entry: tuple[int, ...]  # (n, n) for a matrix, () for a number

    @property
    def rows(self) -> int:
        return 2 * math.prod(self.entry)

    def _entry(self, x: Site, component: Index) -> Lanes:
        return self.array.from_row((x.cell * self.components + component) * self.rows)

    def __getitem__(self, at: tuple[Site, Index]) -> Any:
        x, component = at
        like: Any = Matrix.identity(self.entry[0]) if self.entry else Complex(0.0)
        first = self.array.from_row(component * self.rows)
        return x.read(first, self.components * self.rows, lambda row: like.rebuilt([*map(row, range(self.rows))]))

    def __setitem__(self, at: tuple[Site, Index], value: Matrix | Complex) -> None:
        assert at[0].places is None, "a kernel writes only in its own lanes"
        destination = self._entry(*at)
        for row, part in enumerate(value.parts()):
            destination[row] = part

    def prefetch(self, x: Site, component: Index, count: int = 1) -> None:
        self._entry(x, component).prefetch(count * self.rows)


@dataclass(frozen=True)
class SiteOrder:
    """The host's view of a field, the same in every layout: view[replicas, sites] is [replica, site, component, …].

    It shows this rank's sites of the replicas in `held`, out of so many in all. Elsewhere it reads as zero.
    """

    field: Field
    cells: Cells
    held: range
    replicas: int

    @property
    def shape(self) -> tuple[int, ...]:
        return self.replicas, self.cells.layout.volume, self.field.components, *self.field.entry

    def _find(self, at: Slab) -> tuple[tuple[np.ndarray, ...], tuple[np.ndarray | slice, ...]]:
        """Where in the slab this rank has a part, and where that is in the field."""
        replicas, sites = _numbers(at, self.shape)
        mine = np.flatnonzero((replicas >= self.held.start) & (replicas < self.held.stop))
        batch, first_lane = self.cells.layout.seats(replicas[mine, None] - self.held.start)
        here, cell, block = self.cells.locate(sites)
        return np.ix_(mine, here), (batch, cell, *[slice(None)] * (2 + len(self.field.entry)), first_lane + block)

    def part(self, at: Slab) -> Part:
        inside, stored = self._find(at)
        return inside, np.ascontiguousarray(self.field.array.data[stored]).view(complex)[..., 0]

    def __getitem__(self, at: Slab) -> np.ndarray:
        return assembled(at, self.shape, [self.part(at)])

    def __setitem__(self, at: Slab, values: np.ndarray) -> None:
        inside, stored = self._find(at)
        whole = np.broadcast_to(values, _shape_of(at, self.shape))
        self.field.array.data[stored] = np.ascontiguousarray(whole[inside], complex)[..., None].view(float)


def _numbers(at: Slab, shape: tuple[int, ...]) -> list[np.ndarray]:
    return [np.arange(*k.indices(size)) if isinstance(k, slice) else k for k, size in zip(at, shape, strict=False)]


def _shape_of(at: Slab, shape: tuple[int, ...]) -> tuple[int, ...]:
    return *map(len, _numbers(at, shape)), *shape[2:]


def assembled(at: Slab, shape: tuple[int, ...], parts: Iterable[Part]) -> np.ndarray:
    slab = np.zeros(_shape_of(at, shape), complex)
    for inside, values in parts:
        slab[inside] = values
    return slab
