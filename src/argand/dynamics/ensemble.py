"""Replicas of a model under the Langevin process: the parts put together, and the host's view of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from functools import cached_property, partial

import numpy as np

from argand.compute.arrays import Scope
from argand.compute.fusion import fused
from argand.compute.plan import Plan, While
from argand.compute.simd import Simd
from argand.dynamics.census import EDGES
from argand.dynamics.control import Control
from argand.dynamics.cooling import Cooling, cool
from argand.dynamics.flat_space import FlatSpace
from argand.dynamics.group_space import GroupSpace
from argand.dynamics.lives import Lives
from argand.dynamics.matrix_space import MatrixSpace
from argand.dynamics.own_norm import OwnNorm
from argand.dynamics.probes import Probe, looks
from argand.dynamics.process import Process
from argand.dynamics.replicas import Fate, Replicas
from argand.dynamics.schemes import SCHEMES
from argand.lattice.fields import Field, SiteOrder
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Tally
from argand.models import LinkModel, MatrixModel
from argand.models.observables import CENSUS, HUGE, crowding, image
from argand.models.python import present

_ROW_BUFFER = 2**22  # bytes
_UNLIMITED = 2**32 - 1
_SINGLE = 1e38  # the most that single precision holds


def filled(rows: np.ndarray, observables: Mapping[str, np.ndarray]) -> np.ndarray:
    """A value that has overflowed is `HUGE`, or 0 in a row that is no measurement."""
    for name, values in observables.items():
        rows[name] = values
        if not (sound := abs(values.real) + abs(values.imag) < HUGE).all():
            rows[name][~sound] = HUGE * (rows["age"][~sound] > 0)
    return rows


class Ensemble:
    """The lattice's replicas are those of the process from `first` on. Nothing is allocated until it is needed."""

    def __init__(self, process: Process, lattice: Lattice | None = None, first: int = 0) -> None:
        self.process, model = process, process.model
        self.lattice = lattice or Lattice(process.layout(Simd.native(), process.replicas), hosted=process.hosted)
        flat = MatrixSpace if isinstance(model, MatrixModel) else FlatSpace
        self.space = (GroupSpace if isinstance(model, LinkModel) else flat)(process, self.lattice)
        self.layout = self.lattice.layout
        self.held = range(first, first + self.layout.replicas)
        self._entries = [max(1, sum(model.sums.values()))] * looks(process) + [len(EDGES) // 2] * process.takes_census
        row_bytes = max(process.row.itemsize, 8 * len(process.diagnostics) + 16 * sum(self._entries))
        room = _ROW_BUFFER * crowding(process.row)
        self.most_rows = max(1, room // (max(process.replicas, self.layout.width) * row_bytes))
        self._seats = self.layout.seats(np.arange(self.layout.replicas))

    def _bytes(self, fields: float) -> int:
        """Of so many fields of one batch, and the tables."""
        layout, numbers = self.layout, math.prod(self.process.model.site_shape)
        return int(layout.most_cells * layout.width * 16 * (fields * numbers + len(layout.shape) + 1))

    @property
    def host_bytes(self) -> int:
        """What the host needs if a GPU does the work."""
        return self._bytes(self.layout.batches) + 4 * self.layout.replicas * self.process.row.itemsize

    @property
    def bytes_needed(self) -> int:
        fields = (
            2
            + self.space.fields
            + self.process.model.fields
            + SCHEMES[self.process.scheme].fields
            + 2 * self.process.nests_probes
        )
        return self.host_bytes + self._bytes(self.lattice.most_workspaces * fields) - self._bytes(0)

    def compile(self) -> None:
        _ = self._advance, self._creep

    def advance(self, rows: int) -> np.ndarray:
        """Go on for at most `most_rows` measurements, and return them as [row, replica]."""
        self.lattice.machine.fill(self.control.allowance, _UNLIMITED)
        return self._rows(*self._recorded(rows, self._advance))

    def creep(self, steps: int) -> bool:
        """Take at most so many steps towards the next measurement, and say whether all replicas are there."""
        self.lattice.machine.fill(self.control.allowance, steps)
        self._creep()
        return not self.lattice.machine.fetch(self.replicas.remaining).any()

    def observe(self) -> np.ndarray:
        """A row for each replica as it is now, which the process does not notice."""
        return self._rows(*self._glance())[0]

    def sums(self) -> np.ndarray:
        """In the same way, the model's `sums` as [replica, entry]."""
        return self._glance()[1][0, :, : self._entries[0]]

    def _glance(self) -> tuple[np.ndarray, np.ndarray]:
        machine, clocks = self.lattice.machine, [getattr(self.replicas, field.name) for field in fields(Replicas)]
        before = [machine.fetch(clock).copy() for clock in clocks]
        found = self._recorded(1, self._measure)
        for clock, values in zip(clocks, before, strict=True):
            machine.fill(clock, values)
        return found

    def _recorded(self, rows: int, program: Callable[[], None]) -> tuple[np.ndarray, np.ndarray]:
        """The diagnostics as [column, row, replica], and the tallies as [row, replica, entry]."""
        machine, layout, count = self.lattice.machine, self.layout, len(self.process.diagnostics)
        assert rows <= self.most_rows
        machine.fill(self.lives.row, 0)
        machine.fill(self.lives.rows_left, rows)
        program()
        seated = machine.fetch(self.lives.rows)[:, :rows, :, :: layout.blocks].transpose(2, 1, 0, 3)
        columns = seated.reshape(*seated.shape[:2], math.prod(seated.shape[2:]))[..., : layout.replicas]
        totals = np.empty((sum(self._entries), *columns.shape[1:]), complex)
        totals.real, totals.imag = columns[count::2], columns[count + 1 :: 2]
        return columns[:count], np.moveaxis(totals, 0, -1)

    @np.errstate(all="ignore")
    def _rows(self, diagnostics: np.ndarray, totals: np.ndarray) -> np.ndarray:
        model, found = self.process.model, np.zeros(totals.shape[:2], self.process.row)
        for name, column in zip(self.process.diagnostics, diagnostics, strict=True):
            found[name] = column
        sums = np.split(totals, np.cumsum(self._entries[:-1], dtype=int), -1)
        if self.process.takes_census:
            found[CENSUS] = sums.pop().copy().view(float)
        seen = [model.observe(look, witnesses=True) for look in sums]
        if self.process.probes:
            images = {
                image(name, power): values
                for name in seen[0]
                for power, values in enumerate(self._probe.images([look[name] for look in seen]), 1)
            }
            for name, values in (images | model.examine(sums[0], self.process.kernel == 1)).items():
                if name in (found.dtype.names or ()):
                    found[name] = np.where(abs(values) < _SINGLE, values, 0)
        return filled(found, {name: seen[0][name] for name in model.of_formulas})

    # The state, in a form that no layout changes

    def configurations(self) -> SiteOrder:
        """As they are now. What is written there counts after `restore`."""
        return self._in_site_order(self.space.field)

    def drifts(self) -> SiteOrder:
        """At those configurations."""
        program, kept = self._drifting
        program()
        return self._in_site_order(kept)

    def _in_site_order(self, field: Field) -> SiteOrder:
        self.lattice.machine.fetch(field.array)
        return SiteOrder(field, self.lattice.cells, self.held, self.process.replicas)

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
        machine.send(self.space.field.array)

    def start(self) -> None:
        count = self.process.replicas
        self.restore({"number": np.arange(count), "fate": np.full(count, Fate.UNBORN)})
        self.lattice.machine.fill(self.lives.unborn, 1)
        self.lattice.machine.compile(self.lives.starts(self.space.start(first=True)))()

    # The parts

    @property
    def replicas(self) -> Replicas:
        return self.space.replicas

    @cached_property
    def control(self) -> Control:
        sizes = self.process.step, self.process.threshold, self.process.most_steps
        control = Control.on(self.lattice.machine, self.replicas, self.space.drift.largest, sizes)
        return replace(control, near_poles=self.process.near_poles, lagging=self.process.model.noisy)

    @cached_property
    def lives(self) -> Lives:
        process, machine = self.process, self.lattice.machine
        tallies = self.lattice.tally(Tally), tuple(self.lattice.tally(Tally, n) for n in self._entries)
        rows = machine.lanes(Scope.BATCH, self.most_rows, len(process.diagnostics) + 2 * sum(self._entries))
        sizes = process.measure_every, process.limit, process.runaway, float(process.counter_unit)
        return Lives(
            self.replicas,
            process.diagnostics,
            *sizes,
            *tallies,
            rows,
            machine.counter(),
            machine.counter(),
            machine.counter(),
        )

    @property
    def _probe(self) -> Probe:
        return Probe(self.space, self.lives.sums[1:])

    # The plans

    def cooling(self) -> Plan:
        process = self.process
        sweep: Callable[[Cooling], Plan] = self.space.sweep
        if process.own_norm:
            norm = OwnNorm(process.model, present(process.own_norm, "norm="))
            sweep = partial(norm.sweep, self.lattice, self.space.field)
        return cool(self.lattice, self.replicas, process.sweeps, sweep) if process.cooled else []

    @property
    def _measurement(self) -> Plan:
        space, lives = self.space, self.lives
        sums = space.measure(space.field, lives.sums[0])
        probe = self._probe.plan if self.process.probes else []
        return [space.measure_norm(lives.norm), *sums, *probe, *lives.record(self.lattice)]

    @cached_property
    def steps(self) -> Plan:
        """As many as reach the next measurement."""
        space, scheme = self.space, SCHEMES[self.process.scheme]
        move = [*space.draw(scheme.order), *scheme.step(space, self.cooling())]
        drift = space.add_drift(space.field, space.drift)
        plan = [*space.ready(), *self.control.until_measurement(self.lattice, drift, move)]
        whole = self.process.is_short or (self.layout.target.threaded and self.layout.volume == 1)
        return [fused(plan, self.layout.width)] if whole and not self.process.hosted else plan

    @cached_property
    def plan(self) -> Plan:
        """The whole process."""
        return [
            While(
                self.lives.rows_left,
                [
                    *self.steps,
                    *self.space.tidy(),
                    *self._measurement,
                    *self.lives.starts(self.space.start(first=False)),
                ],
            )
        ]

    @cached_property
    def _drifting(self) -> tuple[Callable[[], None], Field]:
        drift = replace(self.space.drift, field=self.space.new_field(Scope.BATCH))
        return self.lattice.machine.compile(self.space.add_drift(self.space.field, drift)), drift.field

    @cached_property
    def _measure(self) -> Callable[[], None]:
        return self.lattice.machine.compile(self._measurement)

    @cached_property
    def _creep(self) -> Callable[[], None]:
        return self.lattice.machine.compile(self.steps)

    @cached_property
    def _advance(self) -> Callable[[], None]:
        return self.lattice.machine.compile(self.plan)
