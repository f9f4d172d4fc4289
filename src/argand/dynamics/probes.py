"""L_c O for any observable of any model, from two tiny steps of the process itself with opposite noise:

    L_c O = (O(z + εK + √ε η) + O(z + εK − √ε η) − 2 O(z)) / 2ε,  on average over η.

So it holds with any kernel and on a group, and no observable needs derivatives of its own.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from argand.compute.lanes import Value, where
from argand.compute.plan import Plan, launch
from argand.dynamics import census
from argand.dynamics.replicas import Fate, Replicas
from argand.dynamics.space import Space, Stage
from argand.lattice.tally import Tally

_SIZE = 1e-5  # of ε, in steps
_OTHER_SEED = 0x2545F4914F6CDD1D


@dataclass(frozen=True)
class Probe:
    space: Space
    tallies: tuple[Tally, ...]  # for the sums after each of the two steps, and for the census if there is one

    @property
    def _size(self) -> float:
        return _SIZE * min(self.space.process.step, self.space.process.measure_every)

    @property
    def plan(self) -> Plan:
        """Between steps. It changes nothing that the process goes on from."""
        space = self.space
        plan = [launch(_set_step, 1, space.replicas, self._size), *space.add_drift(space.field, space.drift)]
        for tally in self.tallies[2:]:
            drift = space.lattice.grid, space.drift.field, space.process.drift_scale
            plan.append(space.lattice.launch(census.count, *drift, tally))
        for sign, tally in zip((1, -1), self.tallies, strict=False):
            mirror = space.with_noise(space.seed ^ _OTHER_SEED, sign)
            plan += [*mirror.ready(), *mirror.draw(order=1), mirror.move(Stage(), space.trial)]
            plan += space.process.model.measure(space.lattice, space.at(space.trial), tally)
        return [*plan, launch(_set_step, 1, space.replicas, 0.0)]

    def image(self, here: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return ((one - here) + (other - here)) / (2 * self._size)


def _set_step(_: Value, replicas: Replicas, size: float) -> None:
    replicas.step.set(where(replicas.fate.value.equals(Fate.RUNNING), size, 0.0))
