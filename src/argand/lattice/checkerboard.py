"""The even and the odd sites of a lattice whose blocks all begin on even coordinates, so that the lanes agree."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from argand.compute.arrays import Table
from argand.compute.flow import loop
from argand.compute.lanes import Index, Value, uniform
from argand.lattice.cells import Cells
from argand.lattice.grid import Grid, Site

EVEN, ODD = 0, 1


@dataclass(frozen=True)
class Checkerboard:
    """A site's *slot* counts the even cells first. A field that is never read at a neighbour is packed by slot."""

    grid: Grid
    cells: Table  # by slot
    starts: Table  # [tile, parity]: the first slot

    @classmethod
    def of(cls, grid: Grid, cells: Cells) -> Checkerboard:
        even, odd = (np.flatnonzero(cells.parities[: cells.owned] == parity) for parity in (EVEN, ODD))
        starts = np.stack([even.searchsorted(cells.tile_starts), odd.searchsorted(cells.tile_starts) + len(even)], 1)
        return cls(grid, Table.of(np.concatenate([even, odd]), np.uint32), Table.of(starts, np.uint32))

    def after(self, slot: Site) -> Site:
        """The site that comes next, to fetch its data in time."""
        return Site(self.grid, self.cells[slot.cell + 1])

    def sites(self, tile: Value, parity: Index) -> Iterator[tuple[Site, Site]]:
        """Each site, and its slot."""
        first = 2 * tile + uniform(parity)
        for slot in loop(self.starts[first], self.starts[first + 2]):
            yield Site(self.grid, self.cells[slot]), Site(self.grid, slot)
