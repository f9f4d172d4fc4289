"""The lattice as a kernel sees it: sites to loop over, and hops between them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from argand.compute.arrays import Lanes, Scope, Table
from argand.compute.flow import either, loop
from argand.compute.lanes import Composite, Index, Truth, Value, minimum, target, uniform
from argand.lattice.cells import PADDING, Cells


@dataclass(frozen=True)
class Grid:
    dimensions: int
    blocks: int
    ragged: bool
    point: bool  # whether there is only one site
    shares: int  # into which a kernel may split a tile, a direction each: warps that run together share their cache
    volume: float
    spatial_volume: float
    duration: np.int64  # the extent in time
    cells: np.int64
    lines: np.int64
    lines_per_tile: np.int64
    tile_starts: Table
    first_slice: Table
    hops: Lanes
    numbers: Lanes

    @classmethod
    def of(cls, cells: Cells) -> Grid:
        layout, dimensions, lines = cells.layout, len(cells.axes), len(cells.first_slice)
        hops = np.empty((1, cells.count, 2, dimensions, layout.width), np.uint32)
        for mu in range(dimensions):
            hops[0, :, 0, mu], hops[0, :, 1, mu] = cells.hop(mu, 1), cells.hop(mu, -1)
        return cls(
            dimensions=dimensions,
            blocks=layout.blocks,
            ragged=layout.ragged,
            point=layout.volume == 1,
            shares=dimensions if layout.target.threaded else 1,
            volume=float(layout.volume),
            spatial_volume=layout.volume / layout.shape[-1],
            duration=np.int64(layout.shape[-1]),
            cells=np.int64(cells.count),
            lines=np.int64(lines),
            lines_per_tile=np.int64(-(-lines // cells.tiles)),
            tile_starts=Table.of(cells.tile_starts, np.uint32),
            first_slice=Table.of(cells.first_slice, np.uint32),
            hops=Lanes(hops, Scope.SHARED),
            numbers=Lanes(cells.sites()[None], Scope.SHARED),
        )

    @property
    def time(self) -> int:
        return self.dimensions - 1

    def sites(self, tile: Value) -> Iterator[Site]:
        for cell in [uniform(0)] if self.point else loop(self.tile_starts[tile], self.tile_starts[tile + 1]):
            yield Site(self, cell)

    def groups(self, tile: Value, size: int) -> Iterator[list[Site]]:
        """The same, several at a time on a CPU. The last site may come more than once."""
        if self.point or target().threaded:
            yield from ([x] for x in self.sites(tile))
            return
        first, last = self.tile_starts[tile], self.tile_starts[tile + 1] - 1
        for group in loop(0, (last - first + size) // size):
            yield [Site(self, minimum(first + group * size + k, last)) for k in range(size)]

    def directions(self, share: Value) -> Iterator[Value]:
        """Those of a site's links that fall to this one of its `shares`."""
        return loop(0, self.dimensions) if self.shares == 1 else iter([share])

    def line_starts(self, tile: Value) -> Iterator[Site]:
        """The tile's share of the sites at time 0."""
        for line in loop(tile * self.lines_per_tile, minimum((tile + 1) * self.lines_per_tile, uniform(self.lines))):
            yield Site(self, self.first_slice[line])


@dataclass(frozen=True)
class Site:
    """A site in each lane. After a hop, `places` says in which cell and lane each one's numbers are."""

    grid: Grid
    cell: Value
    places: Value | None = None
    in_one_cell: Truth = True

    def moved_to(self, cell: Value) -> Site:
        """The same lanes of another cell."""
        return Site(self.grid, cell, self.places)

    def next(self) -> Site:
        """The one that a loop over sites comes to next, to fetch its data in time."""
        return Site(self.grid, minimum(self.cell + 1, uniform(self.grid.cells) - 1))

    def up(self, mu: Index) -> Site:
        return self._hop(mu)

    def down(self, mu: Index) -> Site:
        return self._hop(mu + self.grid.dimensions)

    def later(self) -> Site:
        """up(time), which stays in its lanes, so that fields can be written there."""
        return Site(self.grid, self._cell_after(self.grid.time))

    def shifted(self, by: tuple[int, ...]) -> Site:
        """Along time first, which needs no shuffle."""
        x = self
        for mu, distance in reversed(list(enumerate(by))):
            hop = mu + self.grid.dimensions * (distance < 0)
            for _ in range(abs(distance)):
                x = Site(self.grid, x._cell_after(hop)) if mu == self.grid.time else x._hop(hop)
        return x

    def _cell_after(self, hop: Index) -> Value:
        return self.grid.hops.first_lane(self.cell * (2 * self.grid.dimensions) + hop) // target().width

    def _hop(self, hop: Index) -> Site:
        if self.grid.blocks == 1:
            return Site(self.grid, self._cell_after(hop))
        places = self.read(self.grid.hops, 2 * self.grid.dimensions, lambda row: row(hop))
        cells = places // target().width
        together = False if target().threaded else ~(~cells.equals(cells.first())).any() if self.grid.ragged else True
        return Site(self.grid, cells.first(), places, together)

    def read[C: Composite](self, array: Lanes, rows: int, build: Callable[[Callable[[Index], Value]], C]) -> C:
        """Build a value from this site's numbers in an array that has so many rows for each cell."""
        here, places, width = array.from_row(self.cell * rows), self.places, target().width
        if places is None:
            return build(here.__getitem__)
        lane = places % width
        return either(
            self.in_one_cell,
            lambda: build(lambda row: here.permuted(row, lane)),
            lambda: build(lambda row: array.gathered(row, (places - lane) * rows + lane)),
        )

    @property
    def number(self) -> Value:
        """The same in every layout."""
        return self.grid.numbers[self.cell]

    @property
    def exists(self) -> Truth:
        """False in the lanes that are padding."""
        return self.number < PADDING if self.grid.ragged else True
