"""A run goes on for a while beside its history, to give configurations and to try others."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from argand.analysis.estimates import Estimate
from argand.dynamics.defaults import is_lattice
from argand.dynamics.process import Process
from argand.models import FlatModel, Model

ALL = slice(None), slice(None)
SHARE = 0.1  # of the run's time, over which configurations are taken
MOST_BYTES = 2**28  # of those
_LOOKS, _LOOKS_AT_LATTICE = 32, 8
_LINK_STEPS = 2**21  # between two chances to stop


class Interrupted(Exception):
    """The job must stop."""


class Replicas(Protocol):
    """An ensemble, on one rank or on many."""

    process: Process
    most_rows: int

    def start(self) -> None: ...
    def advance(self, rows: int) -> np.ndarray: ...
    def observe(self) -> np.ndarray: ...
    def sums(self) -> np.ndarray: ...
    def configurations(self) -> Any: ...
    def clocks(self) -> dict[str, np.ndarray]: ...
    def restore(self, clocks: Mapping[str, np.ndarray]) -> None: ...


@dataclass(frozen=True)
class Run:
    """What its history says. Times count measurements."""

    results: Mapping[str, Estimate]
    at_this_step: Mapping[str, Estimate]
    kept: int  # measurements behind the latter
    rows: int  # that count in the results, of each replica
    replicas: int
    cut: int
    real: bool  # whether the process has stayed on the real manifold
    by_replica: Callable[[], dict[str, np.ndarray]]  # the means


def stratified(sizes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """About so many places among the sizes, the large ones most densely, and the share of all that each stands for."""
    edges = np.unique(np.ceil(len(sizes) * np.linspace(0, 1, count + 1) ** 3).astype(int))
    return np.argsort(-sizes, kind="stable")[(edges[:-1] + edges[1:] - 1) // 2], np.diff(edges) / len(sizes)


class SideRun:
    """Of an ensemble at the end of the run. ensemble_for(process) makes another, and due() says whether to stop."""

    def __init__(
        self, ensemble: Replicas, run: Run, ensemble_for: Callable[[Process], Replicas], due: Callable[[], bool]
    ) -> None:
        self.ensemble, self.run, self.ensemble_for, self._due = ensemble, run, ensemble_for, due
        self.process, self.random = ensemble.process, np.random.default_rng(ensemble.process.seed)
        self.model: Model = self.process.model
        rows, size = math.ceil(SHARE * run.rows), 16 * math.prod(ensemble.configurations().shape)
        looks = max(2, min(_LOOKS_AT_LATTICE if is_lattice(self.model) else _LOOKS, rows + 1, MOST_BYTES // size))
        found = [(ensemble.configurations()[ALL], ensemble.clocks()["age"])]
        for _ in range(looks - 1):
            ages = self.advance(max(1, round(rows / (looks - 1))))["age"][-1]
            found.append((ensemble.configurations()[ALL], ages))
        self.values, ages = (np.array(column) for column in zip(*found, strict=True))  # [look, replica, …]
        self.valid = ages > min(run.cut, ages.max() // 2)
        self._clocks = ensemble.clocks()

    @cached_property
    def samples(self) -> np.ndarray:
        """[configuration, site, component, …], in equilibrium."""
        return self.values.reshape(-1, *self.values.shape[2:]) if self.valid.all() else self.values[self.valid]

    @cached_property
    def angles(self) -> np.ndarray:
        """For each component in flat space, whether the drift has the period 2π. Very many are tried all at once."""
        model, z = self.model, self.samples[:1]
        assert isinstance(model, FlatModel)
        count = len(model.periodic)
        if (here := model.forces_of(z)) is None:
            return np.array(model.periodic)
        turns = np.eye(count) if 16 * count * model.size <= MOST_BYTES / 8 else np.ones((1, count))
        there = np.asarray(model.forces_of(z + 2 * np.pi * turns[:, None]))
        return model.periodic | (abs(there - here) <= 1e-9 * abs(here).max(axis=1, keepdims=True)).all(axis=(1, 2))

    def pause(self) -> None:
        if self._due():
            raise Interrupted

    def advance(self, rows: int, ensemble: Replicas | None = None) -> np.ndarray:
        ensemble = ensemble or self.ensemble
        process, found = ensemble.process, []
        most = min(ensemble.most_rows, max(1, _LINK_STEPS // (process.model.size * process.replicas)))
        for done in range(0, rows, most):
            self.pause()
            found.append(ensemble.advance(min(most, rows - done)))
        return np.concatenate(found)

    def place(self, values: np.ndarray) -> None:
        """With the same noise to come each time."""
        self.pause()
        self.ensemble.configurations()[ALL] = values
        self.ensemble.restore(self._clocks)

    def sums(self, s: float = 1.0) -> np.ndarray:
        """[configuration, entry]: the model's, so far along the way from the real manifold."""
        found = []
        for values, valid in zip(self.values, self.valid, strict=True):
            self.place(self.model.on_the_way(values, s))
            found.append(self.ensemble.sums()[valid])
        return np.concatenate(found)

    @np.errstate(all="ignore")
    def observe(self, values: np.ndarray) -> np.ndarray:
        """[observable, replica] of the run's `results`, at a configuration for each replica."""
        self.place(values)
        row, called = self.ensemble.observe(), list(map(self.model.called, values if self.model.functions else ()))
        return np.array(
            [[one[name] for one in called] if called and name in called[0] else row[name] for name in self.run.results]
        )
