"""Flat space: dz = (HK + ∂H) dt + √H dw, for a kernel H that is 1 unless the user gives one."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from argand.compute.arrays import Table
from argand.compute.complex import Complex, dot
from argand.compute.elementary import ONE
from argand.compute.flow import each, loop
from argand.compute.lanes import Value, blend, in_lanes, magnitude, maximum, minimum, where
from argand.compute.noise import Stream
from argand.compute.plan import Launch, Plan
from argand.dynamics import rotations
from argand.dynamics.cooling import Cooling
from argand.dynamics.kernels import Kernel, kernel_on
from argand.dynamics.kicks import Kicks
from argand.dynamics.replicas import Fate, Replicas
from argand.dynamics.space import Space, Stage
from argand.lattice.fields import Field
from argand.lattice.tally import Tally
from argand.models.flat import FlatModel
from argand.models.protocol import Drift, State

if TYPE_CHECKING:
    from argand.dynamics.process import Process

_TAMED = 4  # times the most that the drift at the start of an adaptive step can move a variable
_ROUNDING = 1e-12


class FlatSpace(Space):
    curvature, tames = 0, True

    @property
    def fields(self) -> int:  # type: ignore[override]
        return 1 if self.process.kernel == 1 else 2

    @property
    def model(self) -> FlatModel:
        assert isinstance(self.process.model, FlatModel)
        return self.process.model

    def at(self, field: Field) -> State:
        return State(self.lattice.grid, field)

    @cached_property
    def kick(self) -> Field:
        """The step's √H dw."""
        return self.new_field()

    @cached_property
    def _kernel(self) -> Kernel | None:
        return None if self.process.kernel == 1 else kernel_on(self.lattice, self.model, self.process.kernel)

    @cached_property
    def _plain(self) -> Field:
        """The drift or the noise, before the kernel acts on it."""
        return self.new_field()

    def add_drift(self, at: Field, drift: Drift) -> Plan:
        if not self._kernel:
            return self.model.drift(self.lattice, self.at(at), drift)
        plain = self.model.drift(self.lattice, self.at(at), Drift(self._plain, drift.largest))
        return [*plain, self._kernel.drift(self.at(at), self._plain, drift)]

    @cached_property
    def _kicks(self) -> Kicks:
        noise = self.seed, self.noise_sizes, self.process.halvings
        return Kicks.on(self.lattice, self.replicas, *noise, self.kick.components)

    def with_noise(self, seed: np.int64, sign: int) -> Self:
        _ = self._kicks, self._kernel and self._plain
        other = super().with_noise(seed, sign)
        other._kicks = replace(self._kicks, seed=seed, sizes=other.noise_sizes, halvings=np.int64(0))
        return other

    def ready(self) -> Plan:
        return self._kicks.ready()

    def draw(self, order: int) -> Plan:
        if not self._kernel:
            return self._kicks.into(self.lattice, self.kick)
        scaled = self._kernel.noise(self.at(self.field), self._plain, self.drift.field, self._kicks, order, self.kick)
        return [*self._kicks.into(self.lattice, self._plain), scaled]

    def move(self, stage: Stage, destination: Field) -> Launch:
        """The step was chosen for the drift at its start. One that is found at a trial point near a pole is tamed."""
        tamed = stage.weight != 1 and self.tames
        farthest = _TAMED * self.process.step * self.process.threshold if tamed else None
        given = self.at(self.field), self.drift.field, self.kick, self.replicas
        return self.lattice.launch(_move, *given, stage.weight, farthest, destination)

    def tidy(self) -> Plan:
        """An imaginary part that is only a rounding error is dropped, so that a real process stays real."""
        return [self.lattice.launch(_tidy, self.at(self.field), _ROUNDING)]

    def start(self, first: bool) -> Launch:
        centres, widths = starting_points(self.process, self.model)
        tables, level = (Table.of(centres, complex), Table.of(widths, float)), self.process.is_apart
        return self.lattice.launch(_start, self.at(self.field), self.replicas, self.seed, level, *tables)

    def measure_norm(self, norm: Tally) -> Launch:
        return self.lattice.launch(rotations.measure_norm, self.at(self.field), norm)

    def sweep(self, cooling: Cooling) -> Plan:
        if (generators := self.model.rotations) is None:
            return rotations.of_all_sites(self.lattice, self.at(self.field), cooling)
        return rotations.of_components(self.lattice, self.at(self.field), generators, cooling)


def starting_points(process: Process, model: FlatModel) -> tuple[np.ndarray, np.ndarray]:
    """For each component, their centre and the width of their real scatter."""
    centres = np.broadcast_to(0 if isinstance(process.start, str) else process.start, model.site_shape)
    return centres, np.where(np.multiply(model.periodic, process.scatters), np.pi, process.spread)


def _move(
    tile: Value,
    z: State,
    drift: Field,
    kick: Field,
    replicas: Replicas,
    weight: float,
    farthest: float | None,
    into: Field,
) -> None:
    """A replica that waits has a step of zero, and so no kick."""
    size = weight * replicas.step.value
    for x in z.grid.sites(tile):
        for k in each(z.field.components):
            push = drift[x, k] * size
            if farthest is not None:
                push = Complex(*(minimum(in_lanes(farthest), maximum(-in_lanes(farthest), d)) for d in push.parts()))
            into[x, k] = blend(x.exists, z[x, k] + kick[x, k] + push, z[x, k])


def _tidy(tile: Value, z: State, rounding: float) -> None:
    for x in z.grid.sites(tile):
        for k in each(z.field.components):
            re, im = z[x, k].parts()
            z.field[x, k] = Complex(re, where(magnitude(im) < rounding * magnitude(re), 0.0, im))


def _start(
    tile: Value, z: State, replicas: Replicas, seed: np.int64, level: bool, centres: Table, widths: Table
) -> None:
    """Some replicas scatter two, four and eight times as widely, to find regions that the others do not reach.

    A field that is `level` has one value on all sites, and so no walls or vortices that would take long to go.
    """
    noise, kept = replicas.noise(seed, Stream.START), replicas.fate.value.equals(Fate.RUNNING)
    wider = ((noise.replica % 4 << 52) + ONE).bits()
    for x in z.grid.sites(tile):
        for k in loop(0, z.field.components):
            [normal] = noise.normals(x.number * int(not level), k, 1)
            z.field[x, k] = blend(kept, z[x, k], dot([normal * wider], [widths[k]], start=centres.complex(k)))
