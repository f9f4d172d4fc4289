"""What each replica carries besides its links. All of its lanes hold the same numbers."""

from __future__ import annotations

from dataclasses import dataclass, fields
from enum import IntEnum

import numpy as np

from argand.compute.arrays import Lanes, Scope
from argand.compute.lanes import Index, Value, uniform, where
from argand.compute.machine import Machine
from argand.compute.noise import Noise


class Fate(IntEnum):
    """Stored in checkpoints. Lanes that no replica fills are ABSENT."""

    ABSENT = 0
    RUNNING = 1
    UNBORN = 2  # waits for its starting configuration
    STUCK = 3  # it could not reach the next measurement: its step shrank too far, or a solver failed
    LOST = 4  # ran away, and is not replaced


@dataclass(frozen=True)
class Replicas:
    number: Lanes
    fate: Lanes
    age: Lanes  # measurements since its start
    counter: Lanes  # of the noise that it has drawn, over all its lives
    remaining: Lanes  # Langevin time to the next measurement
    step: Lanes  # the one under way; 0 while it waits for the others in its batch
    last_step: Lanes  # the one before it in this life
    last_square: Lanes  # of the largest drift at the step before, where the drift is noisy
    steps: Lanes  # this and the rest: since the last measurement
    sweeps: Lanes
    largest_drift: Lanes
    quark_drift: Lanes  # the largest, where there are quarks
    iterations: Lanes  # of their longest solve

    @classmethod
    def on(cls, machine: Machine) -> Replicas:
        return cls(*(machine.lanes(Scope.BATCH) for _ in fields(cls)))

    @property
    def moving(self) -> Value:
        return self.step.value > 0

    def stick(self, failed: Value) -> None:
        """The step under way is not taken."""
        self.fate.set(where(failed, Fate.STUCK, self.fate.value))
        for clock in self.remaining, self.step:
            clock.set(where(failed, 0.0, clock.value))

    def noise(self, seed: np.int64, stream: Index) -> Noise:
        return Noise(uniform(seed), stream, self.number.value.to_integer(), self.counter.value.to_integer())
