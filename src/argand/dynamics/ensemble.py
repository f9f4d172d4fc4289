"""Replicas of a model under the Langevin process: the parts put together, and the host's view of them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from argand.compute.arrays import Scope
from argand.compute.group import Group
from argand.compute.machine import Machine
from argand.compute.plan import Plan, While, launch
from argand.compute.target import Simd
from argand.dynamics.control import Control
from argand.dynamics.cooling import Cooling, measure_norm
from argand.dynamics.lives import DIAGNOSTICS, Lives
from argand.dynamics.replicas import Fate, Replicas
from argand.dynamics.schemes import SCHEMES, Mover
from argand.dynamics.stabilisation import stabilise
from argand.lattice.fields import Field, SiteOrder
from argand.lattice.grid import Grid
from argand.lattice.layout import Layout
from argand.lattice.tally import Largest, Tally
from argand.models.protocol import Drift, Gauge, LinkModel

_ROW_BUFFER = 2**21  # bytes
_UNLIMITED = 2**32 - 1


@dataclass(frozen=True, kw_only=True)
class Process:
    """All that decides the trajectory. The run file's keys of these names say what they mean."""

    model: LinkModel
    replicas: int
    seed: int
    step: float
    measure_every: float
    scheme: str = "second-order"
    adaptive: bool = True
    imaginary_noise: float = 0.0
    start: str = "cold"
    sweeps: int | None = None
    limit: float = math.inf
    stabilisation: float = 0.0

    @property
    def group(self) -> Group:
        """A real process is held on SU(N), where rounding errors cannot grow into imaginary parts."""
        return Group(self.model.colours, unitary=self.model.is_real and not self.imaginary_noise)

    @property
    def threshold(self) -> float:
        """Several times the typical drift, whose square is the trace of the Hessian on one link."""
        n = self.model.colours
        return math.sqrt(2 * (n * n - 1) * (self.model.stiffness + n)) if self.adaptive else math.inf

    @property
    def runaway(self) -> float:
        """A lost lattice does not overflow, but crawls on at a norm near 3. Among few links, one lifts the mean."""
        return self.limit if self.limit < math.inf else max(1.0, 100 / self.model.link_count)

    @property
    def row(self) -> np.dtype:
        """One measurement of one replica."""
        return np.dtype([(name, float) for name in DIAGNOSTICS] + [(name, complex) for name in self.model.observables])


class Ensemble:
    """Nothing is allocated or compiled until it is needed."""

    def __init__(self, process: Process, threads: int = 1, layout: Layout | None = None) -> None:
        self.process = process
        self.layout = layout or Layout.best(process.model.shape, process.replicas, Simd.native().width)
        self.machine = Machine.sharing(Simd(self.layout.width), self.layout.batches, self.layout.tiles, threads)
        self.most_rows = max(1, _ROW_BUFFER // (self.layout.batches * self.layout.width * process.row.itemsize))

    @property
    def bytes_needed(self) -> int:
        """For the fields and tables."""
        layout, n = self.layout, self.process.model.colours
        copies = layout.batches + self.machine.teams * (1 + SCHEMES[self.process.scheme].fields)
        return layout.cells * layout.width * (len(layout.shape) * (copies * 16 * n * n + 16) + 16)

    def advance(self, rows: int) -> np.ndarray:
        """Go on for at most `most_rows` measurements, and return them as [row, replica]."""
        self.control.allowance.data[:] = _UNLIMITED
        self.lives.row.data[:], self.lives.rows_left.data[:] = 0, rows
        self._advance()
        batch, lane = self._seats
        columns = self.lives.rows.data[batch, :rows, :, lane].swapaxes(0, 1)
        return np.ascontiguousarray(columns).view(self.process.row)[..., 0]

    def creep(self, steps: int) -> bool:
        """Take at most so many steps towards the next measurement, and say whether all replicas are there."""
        self.control.allowance.data[:] = steps
        self._creep()
        return not self.replicas.remaining.data.any()

    def compile(self) -> None:
        _ = self._advance, self._creep

    # The state, in a form that no layout changes

    @property
    def links(self) -> SiteOrder:
        return SiteOrder(self.u.links, self.layout)

    @property
    def clocks(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self.replicas, field.name).data[self._seats] for field in fields(Replicas)}

    def set_clocks(self, clocks: dict[str, np.ndarray]) -> None:
        batch, lane = self._seats
        for name, values in clocks.items():
            for block in range(self.layout.blocks):
                getattr(self.replicas, name).data[batch, lane + block] = values

    def start(self) -> None:
        count = self.process.replicas
        self.set_clocks({"number": np.arange(count), "fate": np.full(count, Fate.UNBORN)})
        self.lives.unborn.data[:] = 1
        self.machine.compile(self._starts)()

    @property
    def _seats(self) -> tuple[np.ndarray, np.ndarray]:
        return self.layout.seats(np.arange(self.layout.replicas))

    # The parts

    def _field(self, scope: Scope) -> Field:
        return Field.zeros(self.machine, scope, self.layout.cells, len(self.layout.shape), self.process.model.colours)

    @cached_property
    def u(self) -> Gauge:
        return Gauge(Grid.of(self.layout), self.process.group, self._field(Scope.BATCH))

    @cached_property
    def drift(self) -> Drift:
        return Drift(self._field(Scope.TEAM), Largest.on(self.machine, self.u.grid))

    @cached_property
    def replicas(self) -> Replicas:
        return Replicas.on(self.machine)

    @cached_property
    def control(self) -> Control:
        process, counter = self.process, self.machine.counter
        sizes = process.step, process.threshold, process.measure_every
        return Control(self.replicas, self.drift.largest, *sizes, counter(), counter())

    @cached_property
    def lives(self) -> Lives:
        process, machine = self.process, self.machine
        norm, *observables = (Tally.on(machine, self.u.grid) for _ in range(1 + len(process.model.observables)))
        rows = machine.lanes(Scope.BATCH, self.most_rows, process.row.itemsize // 8)
        counters = machine.counter(), machine.counter(), machine.counter()
        sizes = process.measure_every, process.limit, process.runaway
        return Lives(self.replicas, *sizes, norm, tuple(observables), rows, *counters)

    # The plans

    def add_drift(self, u: Gauge, drift: Drift) -> Plan:
        if not self.process.stabilisation or u.group.unitary:
            return self.process.model.drift(self.machine, u, drift)
        stabilisation = launch(stabilise, u.grid.tiles, u, drift, self.process.stabilisation)
        return [stabilisation, *self.process.model.drift(self.machine, u, drift.after())]

    def cooling(self) -> Plan:
        if self.process.sweeps == 0 or self.u.group.unitary:
            return []
        return Cooling.on(self.machine, self.u, self.drift.field, self.replicas, self.process.sweeps).plan()

    def measurement(self) -> Plan:
        u, lives, model = self.u, self.lives, self.process.model
        observables = model.measure(u, dict(zip(model.observables, lives.observables, strict=True)))
        return [launch(measure_norm, u.grid.tiles, u, lives.norm), *observables, *lives.record()]

    @property
    def _starts(self) -> Plan:
        return self.lives.starts(self.u, np.int64(self.process.seed), self.process.start == "hot")

    @cached_property
    def _steps(self) -> Plan:
        process, scheme = self.process, SCHEMES[self.process.scheme]
        mover = Mover(self.u, self.drift, self.replicas, np.int64(process.seed), Mover.sizes(process.imaginary_noise))
        move = scheme.step(mover, self.add_drift, [self._field(Scope.TEAM) for _ in range(scheme.fields)])
        return self.control.until_measurement(self.add_drift(self.u, self.drift), [*move, *self.cooling()])

    @cached_property
    def _creep(self) -> Callable[[], None]:
        return self.machine.compile(self._steps)

    @cached_property
    def _advance(self) -> Callable[[], None]:
        return self.machine.compile([While(self.lives.rows_left, [*self._steps, *self.measurement(), *self._starts])])
