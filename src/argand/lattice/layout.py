"""How replicas of a lattice fill the lanes, and how ranks share them.

Space is cut into 1, 2, 4, … blocks, one a lane; the lanes left over hold further replicas, which make a batch. A
*cell* is one site of every block. A hop out of a block lands in another lane. Where the cuts do not divide the
extents, the smaller blocks are padded and the layout is *ragged*. Ranks each take a box of cells. Time is never cut.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from argand.compute.target import Target

_CELLS_IN_CACHE = 256
_COST_OF_GHOST, _COST_OF_MESSAGES = 0.3, 50  # in cells


@dataclass(frozen=True)
class Layout:
    shape: tuple[int, ...]
    cuts: tuple[int, ...]  # blocks along each direction
    ranks: tuple[int, ...]  # boxes along each direction
    replicas: int
    target: Target
    grain: int = 1  # blocks begin at multiples of it

    @classmethod
    def best(cls, shape: tuple[int, ...], replicas: int, target: Target, most_ranks: int = 1, grain: int = 1) -> Layout:
        """The quickest on as many ranks as fit. It does not depend on the threads, so neither does any rounding."""
        powers = product([2**k for k in range(target.width.bit_length())], repeat=len(shape) - 1)
        cuts = [(*cut, 1) for cut in powers if math.prod(cut) <= target.width]
        for count in range(most_ranks, 0, -1):
            layouts = (
                cls(shape, cut, (*ranks, 1), replicas, target, grain)
                for ranks in _factors(count, len(shape) - 1)
                for cut in cuts
            )
            if fitting := [layout for layout in layouts if min(np.subtract(layout.block_shape, layout.ranks)) >= 0]:
                break
        return min(fitting, key=lambda layout: layout.cost)

    @property
    def cost(self) -> float:
        """About the time of a step, in cells."""
        cells, ghosts = math.prod(self.largest_box), self.most_cells - math.prod(self.largest_box)
        shuffles = 1.3 if self.ragged else 1.02 if self.blocks > 1 else 1
        surface = 1 + 0.1 * sum(1 / extent for extent in self.largest_box)
        cache_misses = 1 + 0.04 * math.log2(max(1, cells / _CELLS_IN_CACHE))
        gpu = 1.05**self.ragged * 0.93 ** self.block_shape.count(1)  # a hop that stays in its cell finds it cached
        work = cells * (gpu if self.target.threaded else shuffles * surface * cache_misses) + _COST_OF_GHOST * ghosts
        return self.batches * work + _COST_OF_MESSAGES * (ghosts > 0)

    @property
    def width(self) -> int:
        return self.target.width

    @property
    def volume(self) -> int:
        return math.prod(self.shape)

    @property
    def blocks(self) -> int:
        return math.prod(self.cuts)

    @property
    def block_shape(self) -> tuple[int, ...]:
        return tuple(
            -(-extent // (cut * self.grain)) * self.grain for extent, cut in zip(self.shape, self.cuts, strict=True)
        )

    @property
    def largest_box(self) -> tuple[int, ...]:
        return tuple(-(-extent // ranks) for extent, ranks in zip(self.block_shape, self.ranks, strict=True))

    @property
    def most_cells(self) -> int:
        """About what one rank stores, with its ghosts."""
        return math.prod(
            min(extent + 2, whole) for extent, whole in zip(self.largest_box, self.block_shape, strict=True)
        )

    @property
    def ragged(self) -> bool:
        return math.prod(self.block_shape) * self.blocks > self.volume

    @property
    def replicas_per_batch(self) -> int:
        return self.width // self.blocks

    @property
    def batches(self) -> int:
        return -(-self.replicas // self.replicas_per_batch)

    def seats(self, replicas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The batch of each replica, and the first of its lanes there."""
        return np.divmod(replicas * self.blocks, self.width)


def _factors(number: int, count: int) -> Iterator[tuple[int, ...]]:
    """Every way to write it as a product of so many."""
    if count == 0:
        yield from [()] * (number == 1)
        return
    for factor in range(1, number + 1):
        if number % factor == 0:
            yield from ((factor, *rest) for rest in _factors(number // factor, count - 1))
