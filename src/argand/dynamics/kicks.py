"""The noise dw of a step in flat space.

One counter of the generator gives four normals. A site that needs only one or two a step takes them from the same
counter for several steps, and keeps the rest at hand. All replicas that move are then at the same turn, since each
measurement rounds their counters up to a multiple of four.

At a step that has been halved, two steps share the noise η of the one that they replace, as (η + ξ)/√2 and (η − ξ)/√2.
Those are independent normals whatever the sizes of the steps, and where the sizes agree they trace the same path.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from argand.compute.arrays import Lanes, Scope, Table
from argand.compute.complex import Complex, dot
from argand.compute.flow import Variable, each, loop, when
from argand.compute.lanes import Index, Value, in_lanes, maximum, sqrt, target, uniform, where
from argand.compute.noise import Noise, Stream
from argand.compute.plan import Plan, launch
from argand.dynamics.replicas import Replicas
from argand.lattice.fields import Field
from argand.lattice.grid import Grid, Site
from argand.lattice.lattice import Lattice

PER_COUNTER = 4
_TOGETHER = 4  # sites


@dataclass(frozen=True)
class Kicks:
    grid: Grid
    replicas: Replicas
    seed: np.int64
    sizes: tuple[complex, ...]
    halvings: np.int64
    turns: int  # steps that a counter serves
    at_hand: Lanes
    turn: Table
    empty: Table

    @classmethod
    def on(
        cls, lattice: Lattice, replicas: Replicas, seed: np.int64, sizes: tuple[complex, ...], halvings: int, n: int
    ) -> Kicks:
        machine, turns = lattice.machine, max(1, PER_COUNTER // (n * len(sizes)))
        at_hand = machine.lanes(Scope.TEAM, lattice.cells.count if turns > 1 else 1, PER_COUNTER)
        counters = machine.counter(), machine.counter()
        return cls(lattice.grid, replicas, seed, sizes, np.int64(halvings), turns, at_hand, *counters)

    def ready(self) -> Plan:
        """Before a run of steps."""
        return [launch(_find_turn, 1, self)] if self.turns > 1 else []

    def into(self, lattice: Lattice, field: Field) -> Plan:
        if self.turns == 1:
            return [lattice.launch(_draw, self, field)]
        return [lattice.launch(_take, self, field), launch(_next_turn, 1, self)]

    def groups(self, x: Site, components: int, stream: Stream) -> Iterator[tuple[Index, list[Value]]]:
        """Each component, with a normal for each of the sizes."""
        takes = len(self.sizes)
        together = PER_COUNTER // takes
        whole, rest = divmod(components, together)
        for count, blocks in (together, each(whole, 2)), (rest, [whole] * (rest > 0)):
            for block in blocks:
                draw = partial(Noise.normals, site=x.number, direction=block, count=count * takes)
                shared = stream == Stream.DYNAMICS
                normals = self.halved(draw, count * takes) if shared else draw(self.replicas.noise(self.seed, stream))
                for k in range(count):
                    yield block * together + k, normals[k * takes : (k + 1) * takes]

    def halved(self, draw: Callable[[Noise], list[Value]], count: int, noise: Noise | None = None) -> list[Value]:
        """The `count` normals that are drawn at the present counter, through all the halvings."""
        noise = noise or self.replicas.noise(self.seed, Stream.DYNAMICS)
        normals = Variable(in_lanes(0.0), count, blank=True)
        for depth in loop(0, uniform(self.halvings) + 1):
            counter, later = noise.step // self.turns >> uniform(self.halvings) - depth, (depth > 0).to_integer()
            drawn = draw(replace(noise, stream=depth * int(Stream.HALVINGS), step=counter >> later))
            whole = [normals[k] for k in range(count)]
            for k, normal in enumerate(drawn):
                normals[k] = normal
            with when(depth > 0):
                for k in range(count):
                    first, second = (self._share(whole, drawn, k, half) for half in (0, 1))
                    normals[k] = where((counter & 1) > 0, second, first)
        return [normals[k] for k in range(count)]

    def _share(self, eta: list[Value], xi: list[Value], k: int, half: int) -> Value:
        """A counter's steps have become twice as many, of which the first or the second half is wanted."""
        per_step = PER_COUNTER // self.turns
        turn = k % PER_COUNTER // per_step
        before, second = divmod(half * self.turns + turn, 2)
        k += (before - turn) * per_step
        return (eta[k] - xi[k] if second else eta[k] + xi[k]) * math.sqrt(0.5)

    @property
    def scaled_sizes(self) -> list[Complex]:
        root = sqrt(self.replicas.step.value)
        return [Complex.of(size) * root for size in self.sizes]


def _draw(tile: Value, kicks: Kicks, into: Field) -> None:
    sizes = kicks.scaled_sizes
    for x in kicks.grid.sites(tile):
        for component, normals in kicks.groups(x, into.components, Stream.DYNAMICS):
            into[x, component] = dot(sizes, normals)


def _find_turn(_: Value, kicks: Kicks) -> None:
    counter = where(kicks.replicas.remaining.value > 0, kicks.replicas.counter.value, 0.0)
    turn = (counter.to_integer() % kicks.turns).to_double()
    for bit in range(target().width.bit_length() - 1):
        turn = maximum(turn, turn.swap(2**bit))
    kicks.turn[0], kicks.empty[0] = turn.first().to_integer(), 1


def _take(tile: Value, kicks: Kicks, into: Field) -> None:
    with when(kicks.empty[0] > 0):
        for group in kicks.grid.groups(tile, _TOGETHER):
            draw = partial(Noise.four_each, sites=[x.number for x in group])
            normals = iter(kicks.halved(draw, PER_COUNTER * len(group)))
            for x, k in product(group, range(PER_COUNTER)):
                kicks.at_hand[x.cell * PER_COUNTER + k] = next(normals)
    sizes, first = kicks.scaled_sizes, kicks.turn[0] * (PER_COUNTER // kicks.turns)
    for x in kicks.grid.sites(tile):
        mine = kicks.at_hand.from_row(x.cell * PER_COUNTER + first)
        for k in range(into.components):
            into[x, k] = dot(sizes, [mine[k * len(sizes) + part] for part in range(len(sizes))])


def _next_turn(_: Value, kicks: Kicks) -> None:
    kicks.turn[0] = turn = (kicks.turn[0] + 1) % kicks.turns
    kicks.empty[0] = turn.equals(0).to_integer()
