"""Replicas of a model under the Langevin process: the parts put together, and the host's view of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import cached_property

import numpy as np

from argand.compute.arrays import Scope
from argand.compute.plan import Plan, While
from argand.compute.simd import Simd
from argand.dynamics.control import Control
from argand.dynamics.cooling import cool, measure_norm
from argand.dynamics.lives import Lives
from argand.dynamics.process import Process
from argand.dynamics.replicas import Fate, Replicas
from argand.dynamics.schemes import SCHEMES, Mover
from argand.dynamics.stabilisation import stabilise
from argand.lattice.fields import Field, SiteOrder
from argand.lattice.lattice import Lattice
from argand.lattice.layout import Layout
from argand.lattice.tally import Largest, Tally
from argand.models.protocol import Drift, Gauge

_ROW_BUFFER = 2**21  # bytes
_UNLIMITED = 2**32 - 1


class Ensemble:
    """The lattice's replicas are those of the process from `first` on. Nothing is allocated until it is needed."""

    def __init__(self, process: Process, lattice: Lattice | None = None, first: int = 0) -> None:
        self.process = process
        self.lattice = lattice or Lattice(Layout.best(process.model.shape, process.replicas, Simd.native()))
        self.layout = self.lattice.layout
        self.held = range(first, first + self.layout.replicas)
        self.most_rows = max(1, _ROW_BUFFER // (max(process.replicas, self.layout.width) * process.row.itemsize))
        self._seats = self.layout.seats(np.arange(self.layout.replicas))

    def _bytes(self, fields: int) -> int:
        """Of so many fields of one batch, and the tables."""
        layout, n = self.layout, self.process.model.colours
        return layout.most_cells * layout.width * (len(layout.shape) * (fields * 16 * n * n + 16) + 16)

    @property
    def link_bytes(self) -> int:
        return self._bytes(self.layout.batches)

    @property
    def bytes_needed(self) -> int:
        return self._bytes(
            self.layout.batches + self.lattice.most_workspaces * (1 + SCHEMES[self.process.scheme].fields)
        )

    def compile(self) -> None:
        _ = self._advance, self._creep

    def advance(self, rows: int) -> np.ndarray:
        """Go on for at most `most_rows` measurements, and return them as [row, replica]."""
        self.lattice.machine.fill(self.control.allowance, _UNLIMITED)
        return self._rows(rows, self._advance)

    def creep(self, steps: int) -> bool:
        """Take at most so many steps towards the next measurement, and say whether all replicas are there."""
        self.lattice.machine.fill(self.control.allowance, steps)
        self._creep()
        return not self.lattice.machine.fetch(self.replicas.remaining).any()

    def observe(self) -> np.ndarray:
        """A row for each replica as it is now, which the process does not notice."""
        machine, clocks = self.lattice.machine, [getattr(self.replicas, field.name) for field in fields(Replicas)]
        before = [machine.fetch(clock).copy() for clock in clocks]
        row = self._rows(1, machine.compile(self._measurement))[0]
        for clock, values in zip(clocks, before, strict=True):
            machine.fill(clock, values)
        return row

    def _rows(self, rows: int, program: Callable[[], None]) -> np.ndarray:
        machine, (batch, lane) = self.lattice.machine, self._seats
        machine.fill(self.lives.row, 0)
        machine.fill(self.lives.rows_left, rows)
        program()
        columns = machine.fetch(self.lives.rows)[batch, :rows, :, lane].swapaxes(0, 1)
        return np.ascontiguousarray(columns).view(self.process.row)[..., 0]

    # The state, in a form that no layout changes

    def links(self) -> SiteOrder:
        """As they are now. What is written there counts after `restore`."""
        self.lattice.machine.fetch(self.u.links.array)
        return SiteOrder(self.u.links, self.lattice.cells, self.held, self.process.replicas)

    def clocks(self) -> dict[str, np.ndarray]:
        fetch = self.lattice.machine.fetch
        return {field.name: fetch(getattr(self.replicas, field.name))[self._seats] for field in fields(Replicas)}

    def restore(self, clocks: Mapping[str, np.ndarray]) -> None:
        """Sets clocks, given for all replicas of the process."""
        machine, (batch, lane) = self.lattice.machine, self._seats
        for name, values in clocks.items():
            data = machine.fetch(array := getattr(self.replicas, name))
            data[batch[:, None], lane[:, None] + np.arange(self.layout.blocks)] = values[self.held, None]
            machine.send(array)
        machine.send(self.u.links.array)

    def start(self) -> None:
        """Cold, or hot if the process says so. A replica that is replaced later always starts cold."""
        count = self.process.replicas
        self.restore({"number": np.arange(count), "fate": np.full(count, Fate.UNBORN)})
        self.lattice.machine.fill(self.lives.unborn, 1)
        self.lattice.machine.compile(self.starts(hot=self.process.start == "hot"))()

    # The parts

    def _field(self, scope: Scope) -> Field:
        return self.lattice.field(scope, len(self.layout.shape), self.process.model.colours)

    @cached_property
    def u(self) -> Gauge:
        return Gauge(self.lattice.grid, self.process.group, self._field(Scope.BATCH))

    @cached_property
    def drift(self) -> Drift:
        return Drift(self._field(Scope.TEAM), self.lattice.tally(Largest, self.u.grid.shares))

    @cached_property
    def replicas(self) -> Replicas:
        return Replicas.on(self.lattice.machine)

    @cached_property
    def control(self) -> Control:
        process, counter = self.process, self.lattice.machine.counter
        sizes = process.step, process.threshold, process.measure_every
        return Control(self.replicas, self.drift.largest, *sizes, counter(), counter())

    @cached_property
    def lives(self) -> Lives:
        process, machine = self.process, self.lattice.machine
        norm, *observables = (self.lattice.tally(Tally) for _ in range(1 + len(process.model.observables)))
        rows = machine.lanes(Scope.BATCH, self.most_rows, process.row.itemsize // 8)
        sizes = process.measure_every, process.limit, process.runaway
        counters = machine.counter(), machine.counter(), machine.counter()
        return Lives(self.replicas, *sizes, norm, tuple(observables), rows, *counters)

    # The plans

    def add_drift(self, u: Gauge, drift: Drift) -> Plan:
        if not self.process.stabilisation or u.group.unitary:
            return self.process.model.drift(self.lattice, u, drift)
        stabilisation = self.lattice.launch(stabilise, u, drift, self.process.stabilisation)
        return [stabilisation, *self.process.model.drift(self.lattice, u, drift.after())]

    def cooling(self) -> Plan:
        if self.process.sweeps == 0 or self.u.group.unitary:
            return []
        return cool(self.lattice, self.u, self.drift.field, self.replicas, self.process.sweeps)

    @property
    def _measurement(self) -> Plan:
        u, lives, model = self.u, self.lives, self.process.model
        observables = model.measure(self.lattice, u, dict(zip(model.observables, lives.observables, strict=True)))
        return [self.lattice.launch(measure_norm, u, lives.norm), *observables, *lives.record(self.lattice)]

    def starts(self, hot: bool = False) -> Plan:
        return self.lives.starts(self.lattice, self.u, np.int64(self.process.seed), hot)

    @cached_property
    def steps(self) -> Plan:
        """As many as reach the next measurement."""
        process, scheme = self.process, SCHEMES[self.process.scheme]
        noise = np.int64(process.seed), Mover.sizes(process.imaginary_noise)
        spare = [self._field(Scope.TEAM) for _ in range(scheme.fields)]
        move = scheme.step(Mover(self.lattice, self.u, self.drift, self.replicas, *noise), self.add_drift, spare)
        return self.control.until_measurement(
            self.lattice, self.add_drift(self.u, self.drift), [*move, *self.cooling()]
        )

    @cached_property
    def plan(self) -> Plan:
        """The whole process."""
        return [While(self.lives.rows_left, [*self.steps, *self._measurement, *self.starts()])]

    @cached_property
    def _creep(self) -> Callable[[], None]:
        return self.lattice.machine.compile(self.steps)

    @cached_property
    def _advance(self) -> Callable[[], None]:
        return self.lattice.machine.compile(self.plan)
