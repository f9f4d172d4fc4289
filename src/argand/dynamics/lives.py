"""A replica's life: its start, its measurements, and its retirement once its norm passes the limit."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import reduce
from operator import and_

import numpy as np

from argand.compute.arrays import Lanes, Table
from argand.compute.flow import loop
from argand.compute.group import unitarised
from argand.compute.lanes import Value, blend, in_lanes, magnitude, where
from argand.compute.matrix import Matrix
from argand.compute.noise import Stream
from argand.compute.plan import Plan, While, launch
from argand.dynamics.replicas import Fate, Replicas
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Tally
from argand.models.protocol import Gauge

_RAN_AWAY = -1  # in place of the age in a row; that of a retired replica is 0
DIAGNOSTICS = ("age", "norm", "largest_drift", "steps", "sweeps")  # a row has these, then the observables


@dataclass(frozen=True)
class Lives:
    replicas: Replicas
    interval: float
    limit: float
    runaway: float  # the norm that ends the run, where no limit has retired the replica before
    norm: Tally
    observables: tuple[Tally, ...]
    rows: Lanes
    row: Table
    rows_left: Table
    unborn: Table

    def starts(self, lattice: Lattice, u: Gauge, seed: np.int64, hot: bool) -> Plan:
        """Gives the replicas that wait for one a starting configuration."""
        return [While(self.unborn, [lattice.launch(_start, u, self.replicas, seed, hot), launch(_bear, 1, self)])]

    def record(self, lattice: Lattice) -> Plan:
        """Writes a row from the tallies, and decides who goes on."""
        return [*lattice.reduce(self.norm, *self.observables), launch(_record, 1, self)]


def _start(tile: Value, u: Gauge, replicas: Replicas, seed: np.int64, hot: bool) -> None:
    n, noise, kept = u.group.n, replicas.noise(seed, Stream.START), replicas.fate.value.equals(Fate.RUNNING)
    for x in u.grid.sites(tile):
        for mu in loop(0, u.grid.dimensions):
            link = Matrix.identity(n)
            if hot:
                link = unitarised(link.rebuilt([*noise.normals(x.number, mu, 2 * n * n)]))
            u.links[x, mu] = blend(kept, u[x, mu], link)


def _bear(_: Value, lives: Lives) -> None:
    replicas = lives.replicas
    born = replicas.fate.value.equals(Fate.UNBORN)
    replicas.fate.set(where(born, Fate.RUNNING, replicas.fate.value))
    replicas.remaining.set(where(born, lives.interval, replicas.remaining.value))
    lives.unborn[0] = 0


def _record(_: Value, lives: Lives) -> None:
    replicas, norm = lives.replicas, lives.norm.real_total()
    values = [in_lanes(part) for tally in lives.observables for part in tally.total().parts()]
    finite = reduce(and_, (magnitude(value) < math.inf for value in [norm, *values, replicas.largest_drift.value]))
    fate = replicas.fate.value
    alive = fate.equals(Fate.RUNNING) | fate.equals(Fate.STUCK)
    retired = alive & ~(norm <= lives.limit) & (in_lanes(lives.limit) < math.inf)
    sound = fate.equals(Fate.RUNNING) & ~retired & finite & (norm <= lives.runaway)

    replicas.fate.set(where(sound | ~alive, fate, where(retired, Fate.UNBORN, Fate.LOST)))
    replicas.age.set(where(sound, replicas.age.value + 1, 0.0))
    replicas.remaining.set(where(sound, lives.interval, 0.0))
    age = where(sound | retired, replicas.age.value, _RAN_AWAY)
    since_last = replicas.largest_drift, replicas.steps, replicas.sweeps
    row = [age, norm, *(count.value for count in since_last), *values]
    for column, value in enumerate(row):
        lives.rows[lives.row[0] * len(row) + column] = where(magnitude(value) < math.inf, value, 0.0)
    for count in since_last:
        count.set(0.0)
    lives.row[0] += 1
    lives.rows_left[0] -= 1
    lives.unborn[0] = retired.any().to_integer()
