"""Step control: each replica's steps shrink with its largest drift, and land exactly on the times of measurement."""

from __future__ import annotations

from dataclasses import dataclass

from argand.compute.arrays import Lanes, Scope, Table
from argand.compute.flow import when
from argand.compute.lanes import Value, ceil, magnitude, maximum, minimum, sqrt, where
from argand.compute.machine import Machine
from argand.compute.plan import Plan, While, launch
from argand.dynamics.replicas import Fate, Replicas
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Largest

_ROUNDING, _COUNTABLE = 1e-9, 1e300
_SUDDEN = 16  # how far a lagging control lets the drift's square outgrow the last, before it acts at once
_SQUARED_DOWN_TO = 1 / 16  # or a far excursion would never end


@dataclass(frozen=True)
class Control:
    """The time that remains is cut into equal steps. That choice stands while no drift is over the threshold."""

    replicas: Replicas
    largest_drift: Largest
    step: float
    threshold: float  # of the drift, above which the step shrinks; all steps thus scale with `step`
    most_steps: float  # to reach the next measurement, after which a replica is stuck
    steps_left: Lanes
    peak: Lanes  # of the drift's square
    undecided: Table
    allowance: Table  # steps until the host wants to be back
    underway: Table
    near_poles: bool = False  # the step falls with the drift's square, as the time to pass a pole does
    lagging: bool = False  # for a noisy drift: a step that depended on its own noise would leave a bias at any size

    @classmethod
    def on(cls, machine: Machine, replicas: Replicas, largest: Largest, sizes: tuple[float, float, float]) -> Control:
        lanes, counter = machine.lanes, machine.counter
        return cls(replicas, largest, *sizes, lanes(Scope.TEAM), lanes(Scope.TEAM), counter(), counter(), counter())

    def until_measurement(self, lattice: Lattice, drift: Plan, move: Plan) -> Plan:
        """The step is chosen between the two, before its noise is drawn."""
        step = [*drift, *lattice.reduce(self.largest_drift), launch(_choose, 1, self), *move, launch(_count, 1, self)]
        return [launch(_begin, 1, self), While(self.underway, step), launch(_end, 1, self)]


def _look(control: Control) -> None:
    control.underway[0] = ((control.replicas.remaining.value > 0).any() & (control.allowance[0] > 0)).to_integer()


def _begin(_: Value, control: Control) -> None:
    control.peak.set(0.0)
    control.undecided[0] = 1
    _look(control)


def _choose(_: Value, control: Control) -> None:
    replicas = control.replicas
    square = where(replicas.remaining.value > 0, control.largest_drift.real_total(), 0.0)
    control.peak.set(maximum(square, control.peak.value))
    if control.lagging:
        last, going = replicas.last_square.value, replicas.remaining.value > 0
        replicas.last_square.set(where(going, square, last))
        square = where(going, maximum(square * (1 / _SUDDEN), last), 0.0)
    steep = (square > control.threshold * control.threshold).any()
    with when(steep | (control.undecided[0] > 0)):
        stuck = (replicas.remaining.value > 0) & (replicas.steps.value > control.most_steps)
        replicas.fate.set(where(stuck, Fate.STUCK, replicas.fate.value))
        remaining = where(stuck, 0.0, replicas.remaining.value)
        ratio = minimum(control.threshold / sqrt(square), 1.0)
        wanted = control.step * (ratio * maximum(ratio, _SQUARED_DOWN_TO) if control.near_poles else ratio)
        equal_steps = minimum(maximum(ceil(remaining / wanted * (1 - _ROUNDING)), 1.0), _COUNTABLE)
        step, before = remaining / equal_steps, replicas.step.value
        replicas.step.set(where(magnitude(step - before) < 1e-14 * step, before, step))  # as if it had not been asked
        control.steps_left.set(equal_steps)
        control.undecided[0] = steep.to_integer()


def _count(_: Value, control: Control) -> None:
    replicas = control.replicas
    for count in replicas.steps, replicas.counter:
        count.set(where(replicas.moving, count.value + 1, count.value))
    replicas.last_step.set(where(replicas.moving, replicas.step.value, replicas.last_step.value))
    control.steps_left.set(left := control.steps_left.value - 1)
    replicas.step.set(where(left > 0, replicas.step.value, 0.0))
    replicas.remaining.set(left * replicas.step.value)
    control.allowance[0] -= 1
    _look(control)


def _end(_: Value, control: Control) -> None:
    largest = control.replicas.largest_drift
    largest.set(maximum(sqrt(control.peak.value), largest.value))
