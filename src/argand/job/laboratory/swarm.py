"""Trajectories that go from one given time to the next, on the kernels of an ordinary run."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from argand.dynamics.ensemble import Ensemble
from argand.dynamics.process import Process
from argand.dynamics.replicas import Fate
from argand.job.laboratory.study import Study
from argand.models.observables import HUGE

MOST_STEPS = 2**26  # of a trajectory; each lot has four times as many of the noise's counters
_LOTS_IN_A_ROUND = 2**16  # which use up the counters, so that the next need other replicas' numbers
_ALL, _UNLIMITED = (slice(None), slice(None)), 2**32 - 1


class RanAway(Exception):
    """A trajectory overflowed, or its step shrank without end."""


class Swarm:
    """It serves one lot of trajectories after another. At a `level`, every step is halved so many times."""

    def __init__(self, study: Study, process: Process, level: int = 0) -> None:
        self.study, self.size, self._pieces = study, process.replicas, 2**level
        self.ensemble = Ensemble(replace(process, step=process.step / self._pieces))
        self.ensemble.start()
        self._clocks, self._born = self.ensemble.replicas, self.ensemble.replicas.fate.data.copy()
        self.random, self.time, self.steps = np.random.default_rng(), 0.0, 0.0

    def start(self, lot: int) -> None:
        self.random, self.time, self.steps = np.random.default_rng([self.ensemble.process.seed, lot]), 0.0, 0.0
        clocks, (round_, turn) = self._clocks, divmod(lot, _LOTS_IN_A_ROUND)
        clocks.number.data[:] = clocks.number.data % self.size + round_ * self.size
        clocks.fate.data[:], clocks.counter.data[:] = self._born, 4.0 * MOST_STEPS * turn
        origin, spread = self.study.origin, self.study.asked.spread
        shape = (self.size, *origin.shape)
        self.place(origin + spread * self.random.normal(size=shape) if spread else np.broadcast_to(origin, shape))

    def advance(self, time: float, fewest_steps: int = 1) -> None:
        """Cutting the way into equal pieces makes the steps of two levels differ by exactly a half."""
        clocks, unit, pieces = self._clocks, self.ensemble.process.counter_unit, self._pieces
        if time - self.time < fewest_steps * pieces * self.ensemble.process.step:
            pieces *= fewest_steps
        for _ in range(pieces * (time > self.time)):
            clocks.remaining.data[:] = (clocks.fate.data == Fate.RUNNING) * ((time - self.time) / pieces)
            clocks.steps.data[:] = 0
            self.ensemble.creep(_UNLIMITED)
            clocks.counter.data[:] = np.ceil(clocks.counter.data / unit) * unit
            self.steps += clocks.steps.data.sum() / self.ensemble.layout.blocks
        self.time = time
        if (clocks.fate.data != self._born).any() or not (abs(self.values()) < HUGE).all():
            raise RanAway

    @property
    def _lanes(self) -> np.ndarray:
        """[batch, part, lane], of one variable, where this is ten times quicker than the view of any layout."""
        return self.ensemble.space.field.array.data[:, 0, 0]

    def values(self) -> np.ndarray:
        """[trajectory, site, component, …]"""
        if not self.study.of_one_variable:
            return self.ensemble.configurations()[_ALL]
        return self._lanes.transpose(0, 2, 1).copy().view(complex).reshape(-1, 1, 1)[: self.size]

    def place(self, values: np.ndarray) -> None:
        if self.study.of_one_variable:
            z = np.resize(values, self._lanes[:, 0].shape)
            self._lanes[:, 0], self._lanes[:, 1] = z.real, z.imag
        else:
            self.ensemble.configurations()[_ALL] = values

    @property
    def z(self) -> np.ndarray:
        """Of one variable."""
        return self.values().ravel()

    def observed(self) -> np.ndarray:
        """[quantity, trajectory]: the model's observables, the norm, and its first number."""
        model, values = self.study.model, self.values()
        if self.study.of_one_variable:
            z = values.ravel()
            found = {name: function([z]) for name, function in self.study.functions.items()} | {"norm": z.imag**2}
        else:
            self._clocks.remaining.data[:] = 0
            row = self.ensemble.advance(1)[0]
            if (row["age"] <= 0).any() or any((row[name] == HUGE).any() for name in model.of_formulas):
                raise RanAway
            found = {name: row[name] for name in (*model.of_formulas, "norm")}
        if model.functions:
            called = [model.called(one) for one in values]
            found |= {name: np.array([one[name] for one in called]) for name in called[0]}
        return np.array([*(found[name] for name in (*model.observed, "norm")), values.reshape(self.size, -1)[:, 0]])
