"""Flat space for a matrix model. A batch is one replica, so that its matrices lie in memory as BLAS wants them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from argand.compute import blas
from argand.compute.arrays import Scope
from argand.compute.complex import Complex, dot
from argand.compute.flow import loop, when
from argand.compute.lanes import Value, builder, emitting, in_lanes, target
from argand.compute.noise import Noise, Stream
from argand.compute.plan import Plan
from argand.compute.routines import Routine
from argand.compute.simd import Simd
from argand.compute.target import I64
from argand.dynamics.cooling import Cooling
from argand.dynamics.flat_space import FlatSpace
from argand.dynamics.kicks import PER_COUNTER, Kicks
from argand.lattice.fields import Field
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Tally
from argand.models.matrices.model import MatrixModel, in_place
from argand.models.protocol import Drift, State
from argand.models.random_matrix import RandomMatrix

if TYPE_CHECKING:
    from argand.dynamics.process import Process

_WIDE = 16  # counters that are drawn from at once, on any processor: stored runs depend on it


class MatrixSpace(FlatSpace):
    tames = False  # the model's size of the drift is no bound on that of a coordinate

    def __init__(self, process: Process, lattice: Lattice) -> None:
        super().__init__(process, lattice)
        blas.THREADS.one_while(self)

    @property
    def model(self) -> MatrixModel:
        assert isinstance(self.process.model, MatrixModel)
        return self.process.model

    @cached_property
    def _kicks(self) -> Kicks:
        noise = self.seed, self.noise_sizes, self.process.halvings
        rows = -(-self.kick.components * len(self.noise_sizes) // (_WIDE * PER_COUNTER)) * _WIDE * PER_COUNTER
        kicks = _WideKicks.on(self.lattice, self.replicas, *noise, PER_COUNTER)
        return replace(kicks, at_hand=self.lattice.machine.lanes(Scope.TEAM, rows))

    def _decoupled(self, power: float) -> Routine | None:
        """That power of the kernel which hastens the Gaussian half of random matrices, if there is one."""
        if (kernel := self.process.decoupled_kernel) == 1:
            return None
        assert isinstance(self.model, RandomMatrix)
        return self.model.stretches(kernel**power)

    def add_drift(self, at: Field, drift: Drift) -> Plan:
        return self.model.drift(self.lattice, self.at(at), drift, self._decoupled(1))

    def draw(self, order: int) -> Plan:
        root = self._decoupled(0.5)
        return [*super().draw(order), *([self.lattice.launch(in_place, self.kick, root)] if root else [])]

    def measure(self, at: Field, tally: Tally) -> Plan:
        """Eigenvalues are costly, and a probe has no use for them."""
        return self.model.measure(self.lattice, self.at(at), tally, zeros=at is self.field)

    def sweep(self, cooling: Cooling) -> Plan:
        given = self.process.norm
        weights = given if isinstance(given, dict) else self.model.mixture(given or self.model.norms[0])
        routine = self.model.cools(weights)
        return [self.lattice.launch(_sweep, self.at(self.field), routine, cooling)]


def _sweep(tile: Value, z: State, routine: Routine, cooling: Cooling) -> None:
    with when(cooling.cooled.any()):
        gain = routine(z.field.array, z.field.components, cooling.norm.parts, 1)
        cooling.gain.leave(tile, 0, Complex(in_lanes(gain)))


@dataclass(frozen=True)
class _WideKicks(Kicks):
    """With one replica to a batch, the lanes are free to draw the noise of different coordinates."""

    def into(self, lattice: Lattice, field: Field) -> Plan:
        return [lattice.launch(_draw, self, field)]


def _draw(tile: Value, kicks: _WideKicks, into: Field) -> None:
    sizes, noise = kicks.scaled_sizes, kicks.replicas.noise(kicks.seed, Stream.DYNAMICS)
    noise = replace(noise, replica=noise.replica.first(), step=noise.step.first())
    with emitting(builder(), Simd(_WIDE)):
        lanes = Value(target().lanes(I64)([I64(lane) for lane in range(_WIDE)]))
        for block in loop(0, -(-into.components * len(sizes) // (_WIDE * PER_COUNTER))):
            draw = partial(Noise.four_each, sites=[lanes + block * _WIDE])
            for k, normals in enumerate(kicks.halved(draw, PER_COUNTER, noise)):
                kicks.at_hand[block * PER_COUNTER + k] = normals
    for x in kicks.grid.sites(tile):
        for j in loop(0, into.components):
            into[x, j] = dot(sizes, [kicks.at_hand[j * len(sizes) + part] for part in range(len(sizes))])
