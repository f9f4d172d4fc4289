"""The cells that one rank stores, their order in memory, and the tables that kernels find their way by.

First come the inner cells, then the outer ones, which have a neighbour on another rank, then the ghosts: a layer of
those neighbours' cells all around, corners included. Nothing here is as large as the whole lattice.
"""

from collections import defaultdict
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from argand.lattice.axis import Axis
from argand.lattice.layout import Layout

PADDING = 0xFFFFFFFF  # in place of a site's number
_TILES, _SMALLEST_TILE, _LARGEST_TILE = 8, 64, 256


class Read(NamedTuple):
    """A kernel at x reads this component of a field at x + up − down + shift, at most one site away in space."""

    component: int
    up: int | None = None
    down: int | None = None
    shift: tuple[int, ...] = (0, 0, 0, 0)
    parity: int | None = None  # of the only sites that are read


def _tiling(shape: np.ndarray) -> np.ndarray:
    """Into how many tiles a box is split along each direction."""
    largest = min(max(shape.prod() / _TILES, _SMALLEST_TILE), _LARGEST_TILE)
    splits = np.ones(len(shape), int)
    while shape.prod() / splits.prod() > largest:
        splits[np.argmax(shape / splits)] *= 2
    return splits


def _everywhere(masks: list[np.ndarray]) -> np.ndarray:
    return reduce(np.logical_and.outer, masks)


class Cells:
    def __init__(self, layout: Layout, rank: int = 0) -> None:
        self.layout, self.rank = layout, rank
        self.axes = [Axis(*sizes, layout.grain) for sizes in zip(layout.shape, layout.cuts, layout.ranks, strict=True)]

    def _along(self, rank: int) -> list[tuple[Axis, int]]:
        return list(zip(self.axes, map(int, np.unravel_index(rank, self.layout.ranks)), strict=True))

    @cached_property
    def _positions(self) -> list[np.ndarray]:
        """Along each axis, those that are stored here."""
        return [axis.reached(place, -1, 0, 1) for axis, place in self._along(self.rank)]

    @cached_property
    def _parts(self) -> list[tuple[np.ndarray, int]]:
        """The inner, outer and ghost cells as indices into the stored box, tile by tile, and their counts of tiles."""
        own, inner = [], []
        for (axis, place), positions in zip(self._along(self.rank), self._positions, strict=True):
            own.append(np.isin(positions, axis.owned(place)))
            stays = [
                np.isin(axis.hop(distance)[1][:, positions], axis.owned(place)).all(axis=0) for distance in (-1, 1)
            ]
            inner.append(own[-1] & stays[0] & stays[1])
        parts = []
        for box, chosen in (inner, _everywhere(inner)), (own, _everywhere(own) & ~_everywhere(inner)):
            shape, cells = np.array([mask.sum() for mask in box]), np.flatnonzero(chosen)
            splits = _tiling(shape)
            tile_along = [
                (np.cumsum(mask) - 1) * split // max(mask.sum(), 1) for mask, split in zip(box, splits, strict=True)
            ]
            tile = np.ravel_multi_index(np.ix_(*tile_along), tuple(splits), mode="clip").ravel()[cells]
            tiles = (
                len(cells)
                if self.layout.target.threaded
                else -(-int(splits.prod()) * len(cells) // max(int(shape.prod()), 1))
            )
            parts.append((cells[np.argsort(tile, kind="stable")], tiles))
        return [*parts, (np.flatnonzero(~_everywhere(own)), 0)]

    @cached_property
    def _order(self) -> np.ndarray:
        return np.concatenate([cells for cells, _ in self._parts])

    @cached_property
    def _cell_at(self) -> np.ndarray:
        """The stored box, holding each cell's number."""
        return np.argsort(self._order).reshape([len(positions) for positions in self._positions])

    @property
    def count(self) -> int:
        return len(self._order)

    @property
    def owned(self) -> int:
        return int(self.tile_starts[-1])

    @property
    def inner_tiles(self) -> int:
        return self._parts[0][1]

    @property
    def tiles(self) -> int:
        """A tile is what a thread takes at a time."""
        return self.inner_tiles + self._parts[1][1]

    @cached_property
    def tile_starts(self) -> np.ndarray:
        sizes = [np.diff(np.arange(tiles + 1) * len(cells) // max(tiles, 1)) for cells, tiles in self._parts]
        return np.cumsum(np.concatenate([[0], *sizes]))

    @property
    def positions(self) -> list[np.ndarray]:
        """[axis][cell]"""
        return [
            along[k]
            for along, k in zip(self._positions, np.unravel_index(self._order, self._cell_at.shape), strict=True)
        ]

    @cached_property
    def parities(self) -> np.ndarray:
        """Of each cell's sites, in a layout of an even grain."""
        return np.sum(self.positions, axis=0) % 2

    @cached_property
    def first_slice(self) -> np.ndarray:
        """The rank's own cells at time 0."""
        return np.flatnonzero(self._order[: self.owned] % self.layout.shape[-1] == 0)

    def _for_each_lane(self, of_blocks: list[np.ndarray]) -> np.ndarray:
        return np.tile(
            np.stack([box.ravel()[self._order] for box in of_blocks], axis=1), self.layout.replicas_per_batch
        )

    def sites(self) -> np.ndarray:
        """[cell, lane]: the site's number, counted with time fastest, or PADDING."""
        boxes = []
        for block in np.ndindex(self.layout.cuts):
            coordinates = [
                axis.coordinates[b, at] for axis, b, at in zip(self.axes, block, self._positions, strict=True)
            ]
            numbers = np.ravel_multi_index(np.ix_(*coordinates), self.layout.shape, mode="clip")
            boxes.append(
                np.where(_everywhere([along >= 0 for along in coordinates]), numbers, PADDING).astype(np.uint32)
            )
        return self._for_each_lane(boxes)

    def hop(self, mu: int, distance: int) -> np.ndarray:
        """[cell, lane]: the neighbour's cell · width + lane. From a ghost it may lead to any cell."""
        layout, positions = self.layout, self._positions[mu]
        blocks, landing = (table[:, positions] for table in self.axes[mu].hop(distance))
        across, stride = (
            np.unravel_index(self._order, self._cell_at.shape)[mu],
            np.prod(layout.cuts[mu + 1 :], dtype=int),
        )
        places = np.empty((self.count, layout.cuts[mu]), np.uint32)  # for lanes whose other blocks are the first
        for b in range(layout.cuts[mu]):
            cells = np.take(self._cell_at, np.searchsorted(positions, landing[b]), mu, mode="clip")
            places[:, b] = cells.ravel()[self._order] * layout.width + blocks[b, across] * stride
        lane = np.arange(layout.width)
        block = lane // stride % layout.cuts[mu]
        return places[:, block] + (lane - block * stride).astype(np.uint32)

    def _cells_of(self, positions: tuple[np.ndarray, ...]) -> np.ndarray:
        return self._cell_at[tuple(map(np.searchsorted, self._positions, positions))]

    def locate(self, sites: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which of the sites are this rank's own, and the cell and the block of those."""
        blocks, positions = np.stack(
            list(map(Axis.locate, self.axes, np.unravel_index(sites, self.layout.shape))), axis=1
        )
        owned = [axis.owned(place) for axis, place in self._along(self.rank)]
        here = np.flatnonzero(
            np.all([(at >= own[0]) & (at <= own[-1]) for at, own in zip(positions, owned, strict=True)], axis=0)
        )
        return (
            here,
            self._cells_of(tuple(positions[:, here])),
            np.ravel_multi_index(tuple(blocks[:, here]), self.layout.cuts),
        )

    def neighbours(self) -> list[int]:
        """The ranks whose cells this one has as ghosts; they have its cells as theirs."""
        near = [
            [place for place in range(axis.ranks) if np.isin(axis.owned(place), positions).any()]
            for axis, positions in zip(self.axes, self._positions, strict=True)
        ]
        return sorted(set(np.ravel_multi_index(np.ix_(*near), self.layout.ranks).ravel().tolist()) - {self.rank})

    def message(self, owner: int, reader: int, reads: tuple[Read, ...], components: int) -> np.ndarray:
        """What one rank reads of another's field, as cell · components + component here, in the same order on both."""
        wanted = []
        by_place = defaultdict(list)
        for one in reads:
            by_place[one._replace(component=0)].append(one.component)
        for (_, up, down, shift, parity), read in by_place.items():
            displacement = [(mu == up) - (mu == down) + shift[mu] for mu in range(len(self.axes))]
            triples = zip(self._along(owner), self._along(reader), displacement, strict=True)
            box = [
                np.intersect1d(axis.owned(there), axis.reached(here, by)) for (axis, there), (_, here), by in triples
            ]
            cells = np.asarray(np.ravel_multi_index(np.ix_(*box), self.layout.block_shape))
            cells = cells if parity is None else cells[sum(np.ix_(*box)) % 2 == parity]
            wanted.append(np.add.outer(cells * components, read).ravel())
        cell, component_of = np.divmod(np.unique(np.concatenate(wanted)), components)
        return self._cells_of(np.unravel_index(cell, self.layout.block_shape)) * components + component_of
