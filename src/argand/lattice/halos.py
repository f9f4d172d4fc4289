"""Filling the ghost cells of a field from the ranks that own them."""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from argand.compute import ranks
from argand.compute.arrays import Lanes, Scope, Table
from argand.compute.flow import loop
from argand.compute.lanes import Value
from argand.compute.machine import Machine
from argand.compute.plan import Plan, launch
from argand.lattice.cells import Cells, Read
from argand.lattice.fields import Field


class _Post:
    """The entries that go to all neighbours, or come from them, in one buffer."""

    def __init__(
        self, machine: Machine, messages: dict[int, np.ndarray], like: Field, open_: Callable[..., Any]
    ) -> None:
        listed = np.concatenate(list(messages.values()))
        self.count, self.entries = len(listed), Table.of(listed, np.uint32)
        self.buffer = machine.lanes(Scope.BATCH, self.count, like.rows, dtype=like.array.data.dtype)
        ends = np.cumsum([len(message) for message in messages.values()])
        self.requests = [
            open_(part, rank, tag=batch)
            for batch, copy in enumerate(self.buffer.data)
            for rank, part in zip(messages, np.split(copy, ends[:-1]), strict=True)
            if len(part)
        ]
        for request in self.requests:
            weakref.finalize(self, request.free).atexit = False


class Halo:
    """Only the components that a kernel reads are sent. Fields of one shape can share a Halo."""

    def __init__(
        self, machine: Machine, cells: Cells, peers: ranks.Communicator, like: Field, reads: tuple[Read, ...]
    ) -> None:
        self._machine, me, others = machine, cells.rank, cells.neighbours()
        message = partial(cells.message, reads=reads, components=like.components)
        self._out = _Post(machine, {rank: message(me, rank) for rank in others}, like, peers.Send_init)
        self._in = _Post(machine, {rank: message(rank, me) for rank in others}, like, peers.Recv_init)

    def around(self, field: Field, meanwhile: Plan) -> Plan:
        """The messages travel during `meanwhile`, which must neither read the ghosts nor write the field."""
        pack, unpack = (
            launch(_copy, post.count, field.array, post.buffer, post.entries, field.rows, post is self._out)
            for post in (self._out, self._in)
        )
        return [pack, self._start, *meanwhile, self._finish, unpack]

    def _start(self) -> None:
        self._machine.fetch(self._out.buffer)
        for request in self._in.requests + self._out.requests:
            request.Start()

    def _finish(self) -> None:
        ranks.wait(self._in.requests + self._out.requests)
        self._machine.send(self._in.buffer)


def _copy(item: Value, field: Lanes, buffer: Lanes, entries: Table, rows: int, outwards: bool) -> None:
    ends = field.from_row(entries[item] * rows), buffer.from_row(item * rows)
    source, destination = ends if outwards else ends[::-1]
    for row in loop(0, rows):
        destination[row] = source[row]
