"""L_c O for any observable of any model, from two tiny steps of the process itself with opposite noise:

    L_c O = (O(z + εK + √ε η) + O(z + εK − √ε η) − 2 O(z)) / 2ε,  on average over η.

So it holds with any kernel and on a group, and no observable needs derivatives of its own.
The same steps from each end of two others give L_c² O.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from argand.compute.lanes import Value, where
from argand.compute.plan import Plan, launch
from argand.dynamics import census
from argand.dynamics.process import Process
from argand.dynamics.replicas import Fate, Replicas
from argand.dynamics.space import Space, Stage
from argand.lattice.tally import Tally

_SIZE, _LARGER_SIZE = 1e-5, 1e-3  # of ε, in steps; the second where rounding or a solver's error needs it
_SEEDS = 0x2545F4914F6CDD1D, 0x1E3779B97F4A7C15


def looks(process: Process) -> int:
    """How many configurations a measurement sums over."""
    return 3 ** (process.probes + process.nests_probes)


@dataclass(frozen=True)
class Probe:
    space: Space
    tallies: tuple[Tally, ...]  # for the sums after each of its steps, and for the census if there is one

    @property
    def _size(self) -> float:
        process = self.space.process
        return (_LARGER_SIZE if process.nests_probes or process.model.noisy else _SIZE) * min(
            process.step, process.measure_every
        )

    @property
    def plan(self) -> Plan:
        """Between steps. It changes nothing that the process goes on from."""
        space, tallies = self.space, iter(self.tallies)
        plan = [launch(_set_step, 1, space.replicas, self._size), *space.add_drift(space.field, space.drift)]
        if space.process.takes_census:
            drift = space.lattice.grid, space.drift.field, space.process.drift_scale
            plan.append(space.lattice.launch(census.count, *drift, self.tallies[-1]))
        plan += chain(*_steps(space, _SEEDS[0], tallies))
        if space.process.nests_probes:
            onward = space.from_trial()
            for step in _steps(space, _SEEDS[1], tallies):
                plan += [*step, *onward.add_drift(onward.field, onward.drift)]
                plan += chain(*_steps(onward, _SEEDS[0], tallies))
        return [*plan, launch(_set_step, 1, space.replicas, 0.0)]

    def images(self, values: Sequence[np.ndarray]) -> list[np.ndarray]:
        """L_c O, and L_c² O if it was probed, from O at the `looks`."""

        def image(here: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
            return ((one - here) + (other - here)) / (2 * self._size)

        first = [image(*values[k : k + 3]) for k in range(0, len(values), 3)]
        return first if len(first) == 1 else [first[0], image(*first)]


def _steps(space: Space, seed: int, tallies: Iterator[Tally]) -> Iterator[Plan]:
    """Each of the two, to the trial point, and the sums there."""
    for sign in 1, -1:
        mirror = space.with_noise(space.seed ^ seed, sign)
        sums = space.measure(space.trial, next(tallies))
        yield [*mirror.ready(), *mirror.draw(order=1), mirror.move(Stage(), space.trial), *sums]


def _set_step(_: Value, replicas: Replicas, size: float) -> None:
    replicas.step.set(where(replicas.fate.value.equals(Fate.RUNNING), size, 0.0))
