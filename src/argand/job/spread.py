"""An ensemble spread over the ranks, used from the first as if it were all there.

The ranks form groups. Each group takes some of the replicas and cuts their lattice among its members.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from argand.compute.target import Target
from argand.dynamics.ensemble import Ensemble, filled
from argand.dynamics.process import Process
from argand.errors import InputError
from argand.job import norms
from argand.job.criteria import Criterion
from argand.job.resources import Hardware
from argand.job.world import World
from argand.lattice.fields import Part, SiteOrder, Slab, assembled
from argand.lattice.lattice import Lattice
from argand.lattice.layout import Layout
from argand.models import MatrixModel
from argand.storage.slabs import slabs


def arrangement(process: Process, target: Target, ranks: int) -> Layout:
    """The quickest layout for a group, with its share of the replicas. A small lattice is quicker whole than cut."""
    shares = {-(-process.replicas // groups): groups for groups in range(min(process.replicas, ranks), 0, -1)}
    layouts = (process.layout(target, share, n) for share, groups in shares.items() for n in {1, ranks // groups})
    return min(layouts, key=lambda layout: layout.cost)


class Spread:
    """Has the methods of an Ensemble. Making one refuses what the machines cannot run, and allocates nothing."""

    def __init__(self, process: Process, hardware: Hardware, world: World, criteria: Sequence[Criterion] = ()) -> None:
        norms.admit(process, world.size)
        self.process, self._world, self._criteria = process, world, criteria
        replies = world.everywhere(_take_share, process, hardware)
        if refusals := [reply for reply in replies if isinstance(reply, InputError)]:
            raise refusals[0]
        self.own: Ensemble = world.held.ensemble
        self.layout, self.most_rows = self.own.layout, self.own.most_rows

    def room_for_others(self, threads: int, memory: int) -> int:
        """How many like it, side by side, would keep so many threads busy and still fit in the memory."""
        return max(
            1, min(threads // (self.layout.batches * self.own.lattice.cells.tiles), memory // self.own.bytes_needed)
        )

    def _by_group(self, method: str, *arguments: Any) -> list[Any]:
        replies = self._world.everywhere(_call, method, arguments)
        return replies[:: math.prod(self.layout.ranks)][: -(-self.process.replicas // self.layout.replicas)]

    def compile(self) -> None:
        self._by_group("compile")

    def start(self) -> None:
        self._by_group("start")

    def restore(self, clocks: Mapping[str, np.ndarray]) -> None:
        self._by_group("restore", clocks)

    def advance(self, rows: int) -> np.ndarray:
        if not ((self.process.model.functions or self._criteria) and rows):
            first, *others = self._by_group("advance", rows)
            return np.concatenate([first, *others], axis=1) if others else first
        return np.concatenate([self._called(np.concatenate(self._by_group("advance", 1), axis=1)) for _ in range(rows)])

    def _called(self, row: np.ndarray) -> np.ndarray:
        """With the user's Python functions, which the first rank calls on one configuration at a time."""
        model, values = self.process.model, self.configurations()
        drifts = self._opened("drifts") if self._criteria else values
        for some in dict.fromkeys((some.start, some.stop) for some, _ in slabs(values.shape)):
            part, at = row[0, slice(*some)], (slice(*some), slice(None))
            if not len(living := np.flatnonzero(part["age"] > 0)):
                continue
            states, ages = values[at][living], part["age"][living] * self.own.process.measure_every
            found = list(map(model.called, states))
            part[living] = filled(part[living], {name: np.array([f[name] for f in found]) for name in found[0]})
            for criterion in self._criteria:
                for state, drift, age in zip(states, drifts[at][living], ages.tolist(), strict=True):
                    criterion.watch(model.configuration(state.copy()), model.configuration(drift), age)
        return row

    def creep(self, steps: int) -> bool:
        return all(self._by_group("creep", steps))

    def observe(self) -> np.ndarray:
        return np.concatenate(self._by_group("observe"))

    def sums(self) -> np.ndarray:
        return np.concatenate(self._by_group("sums"))

    def clocks(self) -> dict[str, np.ndarray]:
        groups = self._by_group("clocks")
        return {name: np.concatenate([group[name] for group in groups]) for name in groups[0]}

    def configurations(self) -> SpreadConfigurations:
        return self._opened("configurations")

    def _opened(self, what: str) -> SpreadConfigurations:
        self._world.everywhere(_open, what)
        return SpreadConfigurations(self._world, what, self._world.held.opened[what].shape)


@dataclass(frozen=True)
class SpreadConfigurations:
    """Only one slab at a time is ever in one place."""

    world: World
    what: str
    shape: tuple[int, ...]

    def __getitem__(self, at: Slab) -> np.ndarray:
        return assembled(at, self.shape, filter(None, self.world.everywhere(_read, self.what, at)))

    def __setitem__(self, at: Slab, values: np.ndarray) -> None:
        self.world.everywhere(_write, self.what, at, values)


# What each rank does. An idle one holds nothing.


@dataclass
class _Share:
    ensemble: Ensemble
    opened: dict[str, SiteOrder] = field(default_factory=dict)


def _take_share(world: World, process: Process, hardware: Hardware) -> InputError | None:
    world.held = None
    if hardware.device != "cpu" and isinstance(process.model, MatrixModel):
        return InputError(f"device {hardware.device}: {process.model.kind} runs only on the CPU, through its BLAS")
    layout = arrangement(process, hardware.target, world.size)
    group = world.rank // math.prod(layout.ranks)
    peers, first = world.group(math.prod(layout.ranks)), group * layout.replicas
    if first >= process.replicas:
        return None
    layout = replace(layout, replicas=min(layout.replicas, process.replicas - first))
    try:
        card, threads = hardware.card_for(world.place_on_node), hardware.threads_for(world.ranks_on_node)
    except InputError as error:
        return error
    world.held = _Share(ensemble := Ensemble(process, Lattice(layout, threads, card, peers, process.hosted), first))
    rooms = [(ensemble.host_bytes if card else ensemble.bytes_needed, hardware.memory // world.ranks_on_node, "")]
    for needed, free, where in rooms + ([(ensemble.bytes_needed, card.free_memory(), " on the GPU")] if card else []):
        if needed > free:
            size = process.model.size_key
            asked = f"model.{size} = {process.model.written()[size]!s:.60} with langevin.replicas = {process.replicas}"
            amounts = f"{needed / 2**30:.3g} GiB of memory{' a rank' * (world.size > 1)}, and {free / 2**30:.3g} GiB"
            return InputError(f"{asked} needs {amounts} are free{where}")
    return None


def _call(world: World, method: str, arguments: tuple[Any, ...]) -> Any:
    return world.held and getattr(world.held.ensemble, method)(*arguments)


def _open(world: World, what: str) -> None:
    if world.held:
        world.held.opened[what] = getattr(world.held.ensemble, what)()


def _read(world: World, what: str, at: Slab) -> Part | None:
    return world.held and world.held.opened[what].part(at)


def _write(world: World, what: str, at: Slab, values: np.ndarray) -> None:
    if world.held:
        world.held.opened[what][at] = values
