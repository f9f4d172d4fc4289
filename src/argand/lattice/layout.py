"""How replicas of a lattice fill the lanes.

Space is cut into 1, 2, 4, … blocks, one a lane; the lanes left over hold further replicas, which make a batch. A
*cell* is one site of every block. A hop out of a block lands in another lane, and the hop table says which. Where
the cuts do not divide the extents, the smaller blocks are padded and the layout is *ragged*. Time is never cut.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

PADDING = 0xFFFFFFFF  # in place of a site's number
_TILES, _SMALLEST_TILE, _LARGEST_TILE = 8, 64, 256
_CELLS_IN_CACHE = 256


@dataclass(frozen=True)
class Layout:
    shape: tuple[int, ...]
    cuts: tuple[int, ...]
    replicas: int
    width: int

    @classmethod
    def best(cls, shape: tuple[int, ...], replicas: int, width: int) -> "Layout":
        """The quickest layout. It does not depend on the threads, so neither does any rounding."""
        choices = product([2**k for k in range(width.bit_length())], repeat=len(shape) - 1)
        layouts = (cls(shape, (*cuts, 1), replicas, width) for cuts in choices if math.prod(cuts) <= width)
        return min(layouts, key=lambda layout: layout._cost())

    def _cost(self) -> float:
        shuffles = 1.3 if self.ragged else 1.02 if self.blocks > 1 else 1
        surface = 1 + 0.1 * sum(1 / extent for extent in self.block_shape)
        cache_misses = 1 + 0.04 * math.log2(max(1, self.cells / _CELLS_IN_CACHE))
        return self.batches * self.cells * shuffles * surface * cache_misses

    @property
    def volume(self) -> int:
        return math.prod(self.shape)

    @property
    def blocks(self) -> int:
        return math.prod(self.cuts)

    @property
    def block_shape(self) -> tuple[int, ...]:
        return tuple(-(-extent // cut) for extent, cut in zip(self.shape, self.cuts, strict=True))

    @property
    def cells(self) -> int:
        return math.prod(self.block_shape)

    @property
    def ragged(self) -> bool:
        return self.cells * self.blocks > self.volume

    @property
    def replicas_per_batch(self) -> int:
        return self.width // self.blocks

    @property
    def batches(self) -> int:
        return -(-self.replicas // self.replicas_per_batch)

    def seats(self, replicas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The batch of each replica, and the first of its lanes there."""
        return np.divmod(replicas * self.blocks, self.width)

    @cached_property
    def _tiling(self) -> np.ndarray:
        """Into how many tiles a block is split along each direction. A tile is what a thread takes at a time."""
        largest = min(max(self.cells / _TILES, _SMALLEST_TILE), _LARGEST_TILE)
        splits = np.ones(len(self.shape), int)
        while self.cells / splits.prod() > largest:
            splits[np.argmax(self.block_shape / splits)] *= 2
        return splits

    @property
    def tiles(self) -> int:
        return int(self._tiling.prod())

    @cached_property
    def _coordinates(self) -> np.ndarray:
        """[direction, cell] within a block. Cells are stored tile by tile, to keep neighbours near in memory."""
        coordinates = np.indices(self.block_shape).reshape(len(self.shape), -1)
        tile = coordinates * self._tiling[:, None] // np.array(self.block_shape)[:, None]
        return coordinates[:, np.argsort(np.ravel_multi_index(tuple(tile), tuple(self._tiling)), kind="stable")]

    @cached_property
    def sites(self) -> np.ndarray:
        """[cell, block]: the site's number, counted with time fastest, or PADDING."""
        sites = np.empty((self.cells, self.blocks), np.uint32)
        for number, block in enumerate(np.ndindex(self.cuts)):
            size, larger = np.divmod(self.shape, self.cuts)
            origin, size = block * size + np.minimum(block, larger), size + (block < larger)
            site = np.ravel_multi_index(tuple(origin[:, None] + self._coordinates), self.shape, mode="wrap")
            sites[:, number] = np.where((self._coordinates < size[:, None]).all(axis=0), site, PADDING)
        return sites

    @cached_property
    def places(self) -> np.ndarray:
        """[site]: cell · width + block."""
        cell, block = np.nonzero(self.sites != PADDING)
        places = np.empty(self.volume, np.uint32)
        places[self.sites[cell, block]] = cell * self.width + block
        return places

    def hop(self, direction: int, distance: int) -> np.ndarray:
        """[cell, lane]: the neighbour's cell · width + lane. Padding follows the first block, which has none."""
        neighbours = np.roll(self.places.reshape(self.shape), -distance, direction).ravel()
        places = neighbours[np.where(self.sites == PADDING, self.sites[:, :1], self.sites)]
        return np.hstack([places + first for first in range(0, self.width, self.blocks)])

    @property
    def first_slice(self) -> np.ndarray:
        """The cells at time 0."""
        return np.flatnonzero(self._coordinates[-1] == 0)
