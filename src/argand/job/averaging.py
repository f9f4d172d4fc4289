"""Where measurements are cheap and many, a row of the history sums up several. It holds the last of them, the means of
all, and the extremes that the checks look for."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from argand.dynamics.process import Process
from argand.job.criteria import Criterion
from argand.job.resources import Hardware
from argand.job.spread import Spread
from argand.job.world import World
from argand.models.observables import CENSUS, HUGE, OF_SOLVER, summarised

_GATHERED = "gathered"  # in a checkpoint: how many measurements the next row has so far, and then its columns
_COUNTS = "steps", "sweeps", CENSUS
_EXTREMES = dict.fromkeys(("largest_drift", summarised("norm"), *OF_SOLVER), np.maximum) | {
    summarised("nearest zero"): np.minimum,
    "quadrants": np.bitwise_or,
}


def _folded(name: str, values: np.ndarray, last: bool) -> np.ndarray:
    """Over the first axis. A mean is still a sum, which is infinite if one of its terms has overflowed."""
    if last:
        return values[-1]
    if name in _EXTREMES:
        return _EXTREMES[name].reduce(values.astype(np.int64) if name == "quadrants" else values)
    total = values.cumsum(axis=0, dtype=np.result_type(values, float))[-1]  # in order, so no stop changes its rounding
    if abs(total.real).max() >= HUGE / 2:
        total[(values.real == HUGE).any(axis=0)] = math.inf
    return total


class Averaging(Spread):
    """Its ensemble measures `averaged` times for each row."""

    def __init__(self, process: Process, hardware: Hardware, world: World, criteria: Sequence[Criterion] = ()) -> None:
        super().__init__(process.unaveraged, hardware, world, criteria)
        self.process, self._at_once, names = process, self.most_rows, process.row.names or ()
        self.most_rows = max(1, self._at_once // process.averaged)
        self._sources = dict(zip(names, names, strict=True)) | {summarised(name): name for name in process.summed_up}
        self._last, self._gathered = {"age", *process.summed_up}, 0
        self._columns: dict[str, np.ndarray] = {}

    def advance(self, rows: int) -> np.ndarray:
        if (count := self.process.averaged) == 1:
            return super().advance(rows)
        found = np.zeros((rows, self.process.replicas), self.process.row)
        for done in range(rows):
            self._gather(count - self._gathered)
            for name, column in self._columns.items():
                found[name][done] = self._finished(name, column)
            self._columns, self._gathered = {}, 0
        return found

    def creep(self, steps: int) -> bool:
        if not (before_last := self.process.averaged - 1 - self._gathered):
            return super().creep(steps)
        self._gather(min(steps // self.own.process.steps_per_row or super().creep(steps), before_last))
        return False

    def _gather(self, count: int) -> None:
        for done in range(0, count, self._at_once):
            measured = super().advance(min(self._at_once, count - done))
            for name, source in self._sources.items():
                values = measured[source]
                if name in self._columns:
                    values = np.concatenate([self._columns[name][None], values])
                self._columns[name] = _folded(name, values, name in self._last)
        self._gathered += count

    def _finished(self, name: str, column: np.ndarray) -> np.ndarray:
        if name == "age":  # a life counts in the rows that lie wholly within it
            return column // self.process.averaged
        if name in self._last or name in _EXTREMES or name in _COUNTS:
            return column
        return np.where(finite := np.isfinite(column), np.where(finite, column, 0) / self.process.averaged, HUGE)

    def clocks(self) -> dict[str, np.ndarray]:
        columns = [np.full(self.process.replicas, self._gathered), *self._columns.values()] if self._gathered else []
        return super().clocks() | {f"{_GATHERED}{k}": column for k, column in enumerate(columns)}

    def restore(self, clocks: Mapping[str, np.ndarray]) -> None:
        super().restore({name: values for name, values in clocks.items() if not name.startswith(_GATHERED)})
        if self.process.averaged > 1 and f"{_GATHERED}0" in clocks:
            self._gathered = int(clocks[f"{_GATHERED}0"][0])
            self._columns = {name: clocks[f"{_GATHERED}{k}"] for k, name in enumerate(self._sources, 1)}
