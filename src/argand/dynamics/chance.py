"""What a model whose drift is itself random needs of the replicas: noise, and a way to say that it has failed."""

from dataclasses import dataclass

import numpy as np

from argand.compute.lanes import Value, maximum, uniform, where
from argand.compute.noise import Noise, Stream
from argand.dynamics.replicas import Fate, Replicas

FIRST_STAGE, SECOND_STAGE, MEASUREMENT = map(np.int64, range(3))


@dataclass(frozen=True)
class ReplicasChance:
    replicas: Replicas
    seed: np.int64
    use: np.int64
    repeats: np.int64
    sharpness: float

    def noise(self) -> Noise:
        return self.replicas.noise(self.seed, uniform(self.use) + int(Stream.SOURCES))

    @property
    def active(self) -> Value:
        replicas = self.replicas
        wanted = (replicas.remaining.value > 0) | replicas.moving | uniform(self.use).equals(int(MEASUREMENT))
        return wanted & replicas.fate.value.equals(Fate.RUNNING)

    def note(self, name: str, value: Value) -> None:
        largest = getattr(self.replicas, name)
        largest.set(where(self.active, maximum(value, largest.value), largest.value))

    def give_up(self, failed: Value) -> None:
        self.replicas.stick(failed)
