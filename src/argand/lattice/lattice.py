"""One rank's share of a lattice on its machine, with the three things that plans are made of: launching a kernel on
the sites, exchanging halos, and reducing."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Concatenate

import numpy as np

from argand.compute import ranks
from argand.compute.arrays import Scope
from argand.compute.cpu import Cpu
from argand.compute.gpu import Card, Gpu
from argand.compute.lanes import Value
from argand.compute.machine import Machine
from argand.compute.plan import Launch, Plan, Step, launch
from argand.lattice.cells import Cells, Read
from argand.lattice.fields import Field
from argand.lattice.grid import Grid
from argand.lattice.halos import Halo
from argand.lattice.layout import Layout
from argand.lattice.tally import Tally, fold

_FOLD = 32  # parts that one thread joins


class Lattice:
    """`peers` are the ranks that the layout is cut across. If it is `hosted`, its plans may call Python functions.

    Nothing is allocated until it is needed.
    """

    def __init__(
        self,
        layout: Layout,
        threads: int = 1,
        card: Card | None = None,
        peers: ranks.Communicator = None,
        hosted: bool = False,
    ) -> None:
        self.layout, self.card, self._threads, self._hosted = layout, card, 1 if hosted else threads, hosted
        self._peers: ranks.Communicator = peers if math.prod(layout.ranks) > 1 else None
        self.cells = Cells(layout, self._peers.rank if self._peers else 0)
        self._halos: dict[tuple[object, ...], Halo] = {}
        self._kept: dict[str, Any] = {}

    @property
    def _in_step(self) -> bool:
        return self._hosted or bool(self._peers)

    @property
    def most_workspaces(self) -> int:
        """How many batches may be worked on at once."""
        return self.layout.batches if self.card or self._in_step else min(self.layout.batches, self._threads)

    @cached_property
    def machine(self) -> Machine:
        if self.card:
            return Gpu(self.card, self.layout.batches)
        return Cpu(self.layout.target, self.layout.batches, self.cells.tiles, self._threads, self._in_step)

    @cached_property
    def grid(self) -> Grid:
        return Grid.of(self.cells)

    def field(
        self, scope: Scope, components: int, entry: tuple[int, ...] = (), cells: int | None = None, dtype: type = float
    ) -> Field:
        array = self.machine.lanes(scope, cells or self.cells.count, components, *entry, 2, dtype=dtype)
        return Field(array, components, entry)

    def kept[K](self, name: str, make: Callable[[], K]) -> K:
        """Workspace that all plans share."""
        if name not in self._kept:
            self._kept[name] = make()
        return self._kept[name]

    def tally[T: Tally](self, kind: type[T], entries: int = 1, shares: int = 1) -> T:
        parts = self.machine.lanes(Scope.TEAM, self.cells.tiles * shares, entries, 2)
        joined = parts if parts.data.shape[1] == 1 else self.machine.lanes(Scope.TEAM, 1, entries, 2)
        return kind(parts, joined, self.layout.blocks, entries)

    def launch[**P](
        self, kernel: Callable[Concatenate[Value, P], None], *arguments: P.args, **keywords: P.kwargs
    ) -> Launch:
        """kernel(tile, *arguments) for each tile."""
        return launch(kernel, self.cells.tiles, *arguments, **keywords)

    def with_halo(self, field: Field, reads: list[Read], kernel: Launch) -> Plan:
        """For a kernel that reads the field at other sites. The inner tiles go while the halo travels."""
        if not self._peers or not reads:
            return [kernel]
        if (key := (field.components, field.entry, field.array.data.dtype, *reads)) not in self._halos:
            self._halos[key] = Halo(self.machine, self.cells, self._peers, field, tuple(reads))
        split = len(kernel.items) // self.cells.tiles * self.cells.inner_tiles
        inner, outer = kernel.items[:split], kernel.items[split:]
        return [*self._halos[key].around(field, [kernel.on(inner)]), kernel.on(outer)]

    def reduce(self, *tallies: Tally) -> Plan:
        """Joins the parts that the tiles have collected, in a fixed order, so that their totals can be asked for."""
        plan: list[Step] = []
        [count] = {tally.parts.data.shape[1] for tally in tallies}
        while count > 1:
            left = -(-count // _FOLD)
            plan.append(launch(fold, left, tallies, np.int64(left), np.int64(count), left == 1))
            count = left
        return [*plan, partial(self._reduce_over_ranks, tallies)] if self._peers else plan

    def _reduce_over_ranks(self, tallies: tuple[Tally, ...]) -> None:
        """Each rank joins the same numbers in the same order, so all of them take the same decisions."""
        mine = np.concatenate([self.machine.fetch(tally.joined) for tally in tallies], axis=2)
        everyone = np.empty((self._peers.size, *mine.shape))
        ranks.wait([self._peers.Iallgather(mine, everyone)])
        ends = np.cumsum([tally.entries for tally in tallies])
        for tally, parts in zip(tallies, np.split(everyone, ends[:-1], axis=3), strict=True):
            tally.joined.data[:] = tally.join_on_host(parts)
            self.machine.send(tally.joined)
