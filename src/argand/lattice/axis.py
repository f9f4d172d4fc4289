"""One direction of a layout. The whole geometry is a product of these."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


def _shares(total: int, parts: int) -> np.ndarray:
    """Where each of so many near-equal parts starts, and the last ends. The larger come first."""
    part = np.arange(parts + 1)
    return part * (total // parts) + np.minimum(part, total % parts)


@dataclass(frozen=True)
class Axis:
    """A *coordinate* counts sites along the lattice, and a *position* counts cells along a block."""

    extent: int
    cuts: int
    ranks: int
    grain: int = 1

    @cached_property
    def _origins(self) -> np.ndarray:
        return _shares(self.extent // self.grain, self.cuts) * self.grain

    @property
    def length(self) -> int:
        return int(self._origins[1])

    @cached_property
    def coordinates(self) -> np.ndarray:
        """[block, position], or −1 for padding."""
        coordinates = self._origins[:-1, None] + np.arange(self.length)
        return np.where(coordinates < self._origins[1:, None], coordinates, -1)

    def locate(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The block and the position."""
        block = np.searchsorted(self._origins, coordinates, side="right") - 1
        return block, coordinates - self._origins[block]

    def hop(self, distance: int) -> tuple[np.ndarray, np.ndarray]:
        """The neighbour's block and position, by [block, position]. Padding follows the first block, which has none."""
        return self.locate(
            (np.where(self.coordinates < 0, self.coordinates[0], self.coordinates) + distance) % self.extent
        )

    def owned(self, rank: int) -> np.ndarray:
        """The positions of the rank that is at this place along the axis."""
        return np.arange(*_shares(self.length, self.ranks)[rank : rank + 2])

    def reached(self, rank: int, *distances: int) -> np.ndarray:
        """The positions at which some lane lands, after a hop from those."""
        return np.unique([self.hop(distance)[1][:, self.owned(rank)] for distance in distances])
