"""Step control: each replica's steps shrink with its largest drift, and land exactly on the times of measurement."""

from __future__ import annotations

from dataclasses import dataclass

from argand.compute.arrays import Table
from argand.compute.lanes import Value, ceil, maximum, minimum, sqrt, where
from argand.compute.plan import Plan, While, launch
from argand.dynamics.replicas import Fate, Replicas
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Largest


@dataclass(frozen=True)
class Control:
    replicas: Replicas
    largest_drift: Largest
    step: float
    threshold: float  # of the drift, above which the step shrinks; all steps thus scale with `step`
    most_steps: float  # to reach the next measurement, after which a replica is stuck
    allowance: Table  # steps until the host wants to be back
    underway: Table

    def until_measurement(self, lattice: Lattice, drift: Plan, move: Plan) -> Plan:
        """The step is chosen between the two, before its noise is drawn."""
        step = [*drift, *lattice.reduce(self.largest_drift), launch(_choose, 1, self), *move, launch(_count, 1, self)]
        return [launch(_look, 1, self), While(self.underway, step)]


def _look(_: Value, control: Control) -> None:
    control.underway[0] = ((control.replicas.remaining.value > 0).any() & (control.allowance[0] > 0)).to_integer()


def _choose(_: Value, control: Control) -> None:
    replicas = control.replicas
    drift, remaining = sqrt(control.largest_drift.real_total()), replicas.remaining.value
    wanted = control.step * minimum(control.threshold / drift, 1.0)
    equal_steps = maximum(ceil(remaining / wanted * (1 - 1e-9)), 1.0)
    replicas.step.set(where(remaining > 0, remaining / equal_steps, 0.0))
    replicas.largest_drift.set(maximum(where(remaining > 0, drift, 0.0), replicas.largest_drift.value))


def _count(item: Value, control: Control) -> None:
    replicas = control.replicas
    underway = replicas.remaining.value > 0
    for count in replicas.steps, replicas.counter:
        count.set(count.value + where(underway, 1.0, 0.0))
    remaining = replicas.remaining.value - replicas.step.value
    stuck = (remaining > 0) & (replicas.steps.value > control.most_steps)
    replicas.remaining.set(where(stuck, 0.0, remaining))
    replicas.fate.set(where(stuck, Fate.STUCK, replicas.fate.value))
    control.allowance[0] -= 1
    _look(item, control)
