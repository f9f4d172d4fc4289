"""Cooling: after each step, sweeps of complexified symmetry transformations that lower a norm."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from argand.compute.arrays import Lanes, Scope, Table
from argand.compute.lanes import Value, where
from argand.compute.plan import Plan, While, launch
from argand.dynamics.replicas import Replicas
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Tally

# Left to itself, cooling goes on while a sweep gains more than _WORTH_ANOTHER × (norm + _HARMLESS_NORM).
_WORTH_ANOTHER, _HARMLESS_NORM, _MOST_SWEEPS = 0.0015, 0.03, 30


@dataclass(frozen=True)
class Cooling:
    """A sweep transforms the replicas that are `cooled`, and collects the norm and what it gains."""

    replicas: Replicas
    most_sweeps: float
    worth_another: float
    norm: Tally
    gain: Tally
    sweeps_left: Lanes
    underway: Table

    @property
    def cooled(self) -> Value:
        return self.sweeps_left.value > 0


def cool(lattice: Lattice, replicas: Replicas, sweeps: int | None, sweep: Callable[[Cooling], Plan]) -> Plan:
    """So many sweeps, or with None as many as pay."""
    rule = (float(_MOST_SWEEPS), _WORTH_ANOTHER) if sweeps is None else (float(sweeps), -math.inf)
    norm, gain, machine = lattice.tally(Tally), lattice.tally(Tally), lattice.machine
    cooling = Cooling(replicas, *rule, norm, gain, machine.lanes(Scope.TEAM), machine.counter())
    body = [*sweep(cooling), *lattice.reduce(norm, gain), launch(_review, 1, cooling)]
    return [launch(_begin, 1, cooling), While(cooling.underway, body)]


def _leave(cooling: Cooling, sweeps: Value) -> None:
    cooling.sweeps_left.set(sweeps)
    cooling.underway[0] = (sweeps > 0).any().to_integer()


def _begin(_: Value, cooling: Cooling) -> None:
    _leave(cooling, where(cooling.replicas.moving, cooling.most_sweeps, 0.0))


def _review(_: Value, cooling: Cooling) -> None:
    left, sweeps = cooling.sweeps_left.value, cooling.replicas.sweeps
    sweeps.set(sweeps.value + where(left > 0, 1.0, 0.0))
    paid = cooling.gain.real_total() > cooling.worth_another * (cooling.norm.real_total() + _HARMLESS_NORM)
    _leave(cooling, where(paid, left - 1, 0.0))
