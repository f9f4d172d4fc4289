"""A replica's life: its start, its measurements, and its retirement once its norm passes the limit."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import accumulate

from argand.compute.arrays import Lanes, Table
from argand.compute.flow import each
from argand.compute.lanes import Value, ceil, in_lanes, magnitude, where
from argand.compute.plan import Launch, Plan, While, launch
from argand.dynamics.replicas import Fate, Replicas
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Tally
from argand.models.observables import HUGE

RAN_AWAY = -1  # in place of the age in a row; that of a retired replica is 0


@dataclass(frozen=True)
class Lives:
    replicas: Replicas
    diagnostics: tuple[str, ...]  # the age, the norm, and then counts that the replicas keep
    interval: float
    limit: float
    runaway: float  # the norm that ends the run, where no limit has retired the replica before
    counter_unit: float
    norm: Tally
    sums: tuple[Tally, ...]  # of the configuration, and then those of the probe
    rows: Lanes
    row: Table
    rows_left: Table
    unborn: Table

    def starts(self, start: Launch) -> Plan:
        """Gives the replicas that wait for one a starting configuration."""
        return [While(self.unborn, [start, launch(_bear, 1, self)])]

    def record(self, lattice: Lattice) -> Plan:
        """Writes a row from the tallies, and decides who goes on."""
        return [*lattice.reduce(self.norm, *self.sums), launch(_record, 1, self)]


def _bear(_: Value, lives: Lives) -> None:
    replicas = lives.replicas
    born = replicas.fate.value.equals(Fate.UNBORN)
    replicas.fate.set(where(born, Fate.RUNNING, replicas.fate.value))
    replicas.remaining.set(where(born, lives.interval, replicas.remaining.value))
    replicas.last_step.set(where(born, 0.0, replicas.last_step.value))
    lives.unborn[0] = 0


def _record(_: Value, lives: Lives) -> None:
    replicas, norm = lives.replicas, lives.norm.real_total()
    *firsts, columns = accumulate((2 * sums.entries for sums in lives.sums), initial=len(lives.diagnostics))
    row = lives.rows.from_row(lives.row[0] * columns)
    for first, sums in zip(firsts, lives.sums, strict=True):
        for entry in each(sums.entries, 2):
            for part, value in enumerate(map(in_lanes, sums.total(entry).parts())):
                row[2 * entry + (first + part)] = value
    finite = magnitude(norm) + replicas.largest_drift.value < HUGE
    fate = replicas.fate.value
    alive = fate.equals(Fate.RUNNING) | fate.equals(Fate.STUCK)
    retired = alive & ~(norm <= lives.limit) & (in_lanes(lives.limit) < math.inf)
    sound = fate.equals(Fate.RUNNING) & ~retired & finite & (norm <= lives.runaway)

    replicas.fate.set(where(sound | ~alive, fate, where(retired, Fate.UNBORN, Fate.LOST)))
    replicas.age.set(where(sound, replicas.age.value + 1, 0.0))
    replicas.remaining.set(where(sound, lives.interval, 0.0))
    age = where(sound | retired, replicas.age.value, RAN_AWAY)
    since_last = [getattr(replicas, name) for name in lives.diagnostics[2:]]
    for column, value in enumerate([age, norm, *(count.value for count in since_last)]):
        row[column] = where(magnitude(value) < math.inf, value, 0.0)
    replicas.counter.set(ceil(replicas.counter.value / lives.counter_unit) * lives.counter_unit)
    for count in since_last:
        count.set(0.0)
    lives.row[0] += 1
    lives.rows_left[0] -= 1
    lives.unborn[0] = retired.any().to_integer()
