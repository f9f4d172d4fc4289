"""The noise dw of a step in flat space.

One counter of the generator gives four normals. A model that needs only one or two a step takes them from the same
counter for several steps, and keeps the rest at hand.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from argand.compute.arrays import Lanes, Scope
from argand.compute.complex import Complex, dot
from argand.compute.flow import each, when
from argand.compute.lanes import Index, Value, sqrt, uniform, where
from argand.compute.noise import Stream
from argand.compute.plan import Launch
from argand.dynamics.replicas import Replicas
from argand.lattice.fields import Field
from argand.lattice.grid import Grid, Site
from argand.lattice.lattice import Lattice

PER_COUNTER = 4


@dataclass(frozen=True)
class Kicks:
    grid: Grid
    replicas: Replicas
    seed: np.int64
    sizes: tuple[complex, ...]
    at_hand: Lanes  # the normals, and then one more than the number of their counter

    @classmethod
    def on(cls, lattice: Lattice, replicas: Replicas, seed: np.int64, sizes: tuple[complex, ...]) -> Kicks:
        return cls(lattice.grid, replicas, seed, sizes, lattice.machine.lanes(Scope.BATCH, PER_COUNTER + 1))

    def into(self, lattice: Lattice, field: Field) -> Launch:
        return lattice.launch(_draw, self, field)

    def groups(self, x: Site, components: int, stream: Stream) -> Iterator[tuple[Index, list[Value]]]:
        """Each component, with a normal for each of the sizes."""
        noise, each_takes = self.replicas.noise(self.seed, stream), len(self.sizes)
        together = PER_COUNTER // each_takes
        whole, rest = divmod(components, together)
        for count, blocks in (together, each(whole)), (rest, [whole] * (rest > 0)):
            for block in blocks:
                normals = noise.normals(x.number, block, count * each_takes)
                for k in range(count):
                    yield block * together + k, normals[k * each_takes : (k + 1) * each_takes]

    def few(self, x: Site, count: int) -> list[Value]:
        noise, steps = self.replicas.noise(self.seed, Stream.DYNAMICS), PER_COUNTER // count
        counter, turn = noise.step // steps, noise.step % steps
        with when((self.replicas.moving & ~self.at_hand[PER_COUNTER].bits().equals(counter + 1)).any()):
            for row, normal in enumerate(replace(noise, step=counter).normals(x.number, uniform(0), PER_COUNTER)):
                self.at_hand[row] = normal
            self.at_hand[PER_COUNTER] = (counter + 1).bits()
        normals = [self.at_hand[k] for k in range(count)]
        for later in range(1, steps):
            normals = [where(turn.equals(later), self.at_hand[later * count + k], x) for k, x in enumerate(normals)]
        return normals


def _draw(tile: Value, kicks: Kicks, into: Field) -> None:
    root, takes = sqrt(kicks.replicas.step.value), len(kicks.sizes)
    sizes = [Complex.of(size) * root for size in kicks.sizes]
    for x in kicks.grid.sites(tile):
        if kicks.grid.point and (count := into.components * takes) < PER_COUNTER - 1:
            normals = kicks.few(x, count)
            for k in range(into.components):
                into[x, k] = dot(sizes, normals[k * takes : (k + 1) * takes])
        else:
            for component, normals in kicks.groups(x, into.components, Stream.DYNAMICS):
                into[x, component] = dot(sizes, normals)
