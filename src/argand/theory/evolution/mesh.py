"""How far a line must go, and where it needs small cells. Each level is longer and has a higher degree."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from argand.theory.evolution.flow import PERIOD, Flow, Start, Unsolved, written
from argand.theory.evolution.line import Line
from argand.theory.function import Function

_OUTWARDS = np.geomspace(1e-7, 1e7, 1600)
_PROBES = 1.02 * legendre.leggauss(16)[0]  # just beyond the cell, so that no cut hides on an edge
_SERIES = np.linalg.inv(legendre.legvander(_PROBES / 1.02, 15))
_TAIL, _SEARCHED, _MISSED = _SERIES[-3:].T, 2**15, 1e-4
_RESOLVED, _ACTION_ACROSS, _FEWEST_CELLS, _MOST_CELLS, _HALVINGS = 1e-7, 10, 6, 600, 24
_ON_THE_LINE, _AT_WALLS = 1e-10, 2e-4


@dataclass(frozen=True)
class Mesh:
    """For the line at a height. It must hold `span`, and all that matters to it until `time`, which may be ∞."""

    flow: Flow
    height: float
    span: tuple[float, float]
    time: float
    functions: Sequence[Function] = ()  # to be resolved besides the drift
    peak: Start | None = None  # and a Gaussian

    def __str__(self) -> str:
        return f"the line Im z = {self.height:zg}"

    @np.errstate(all="ignore")
    def line(self, level: int) -> Line:
        walls = self._walls()
        if self.flow.periodic:
            low = min(walls, default=sum(self.span) / 2 - math.pi)
            high, walls = low + PERIOD, walls | {x + PERIOD: n for x, n in walls.items()}
        else:
            low, high = (self._end(x, side, 32 + 12 * level) for x, side in zip(self.span, (-1, 1), strict=True))
        walls = {x: residue for x, residue in walls.items() if low <= x <= high}
        even = np.linspace(low, high, _FEWEST_CELLS + 1)
        apart = abs(even[:, None] - list(walls)).min(axis=1, initial=math.inf) > (high - low) / 100
        edges = self._refined(np.unique([low, high, *even[apart], *walls]), list(walls))
        numbered = {int(np.searchsorted(edges, x)): residue for x, residue in walls.items()}
        return Line(self.flow, self.height, edges, numbered, 12 + 4 * level)

    def _walls(self) -> dict[float, complex]:
        """A zero of the weight on the line cuts it, if it repels so strongly that it is never reached."""
        poles = [pole for pole in self.flow.poles if abs(pole.position.imag - self.height) < _ON_THE_LINE]
        for pole in poles:
            if pole.order > 1 or pole.residue.real < 1:
                raise Unsolved(
                    f"the drift has a pole on {self}, at {written(pole.position)}, that the equation does not say "
                    "how to pass: move evolve.start off that line"
                )
        return {pole.position.real: pole.residue for pole in poles}

    def _end(self, origin: float, side: int, depth: float) -> float:
        """Where the chance of getting there is e^−depth: behind a rise of the action, or too far for the time."""
        z = origin + side * _OUTWARDS + 1j * self.height
        action = np.nan_to_num(self.flow.action([z]).real, nan=np.inf, posinf=np.inf)
        if self.time == math.inf:
            beyond = np.logical_and.accumulate((action > action.min() + depth)[::-1])[::-1]
        else:
            speed = np.maximum(side * self.flow(z).real, 0) + math.sqrt(4 * depth / self.time)
            far = np.nancumsum(np.diff(_OUTWARDS, prepend=0) / speed) > self.time
            beyond = far | (action > np.minimum.accumulate(action) + depth)
        if not beyond.any():
            raise Unsolved(f"the weight does not fall off exponentially along {self}")
        return float(z[beyond.argmax()].real)

    def _refined(self, edges: np.ndarray, walls: list[float]) -> np.ndarray:
        for _ in range(_HALVINGS):
            centres, halves = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
            if not (rough := self._too_wide(edges, centres + 1j * self.height, halves, walls)).any():
                return edges
            if len(edges := np.union1d(edges, centres[rough])) > _MOST_CELLS:
                raise Unsolved(f"the drift is too steep, or it or the observable varies too quickly, along {self}")
        place = written(centres[rough][0] + 1j * self.height)
        raise Unsolved(f"the drift or the observable has a singularity or a cut at {place}, on {self}")

    def _too_wide(self, edges: np.ndarray, centres: np.ndarray, halves: np.ndarray, walls: list[float]) -> np.ndarray:
        """For each cell. The costly search for narrow features comes only when all else is resolved."""
        z, is_wall = centres[:, None] + halves[:, None] * _PROBES, np.isin(edges, walls)
        drift, at_wall = self.flow(z), is_wall[:-1] | is_wall[1:]
        for ends, distance in (is_wall[:-1], 1 + _PROBES), (is_wall[1:], 1 - _PROBES):
            drift = drift * np.where(ends[:, None], distance / 2, 1)
        rough = ~(2 * halves * abs(drift).max(axis=1) < _ACTION_ACROSS) | _rough(drift, 1e-3 / halves)
        for function in self.functions:
            rough |= _rough(values := function([z]), 1e-6 * np.median(abs(values)))
        if self.time < math.inf:  # an observable with a slope at a wall loses it in a thin layer
            rough |= at_wall & (halves > _AT_WALLS * np.ptp(edges))
        if self.peak:
            rough |= halves > 1.5 * self.peak.spread + 0.25 * abs(self.flow.offset(centres.real, self.peak.point.real))
        if not rough.any():
            for function in self.flow.force, *self.functions:
                rough |= ~at_wall & _hides_something(function, centres, halves)
        return rough


def _rough(values: np.ndarray, floor: np.ndarray | float) -> np.ndarray:
    """For each cell, whether the highest Legendre coefficients still count."""
    return ~(abs(values @ _TAIL).max(axis=1) <= _RESOLVED * (abs(values).max(axis=1) + floor))


def _hides_something(function: Function, centres: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """For each cell, whether a narrow feature lies between its probes."""
    dense = np.linspace(-1, 1, max(64, _SEARCHED // len(centres)))
    probed, seen = (function([centres[:, None] + halves[:, None] * points]) for points in (_PROBES, dense))
    missed = abs(seen - probed @ (legendre.legvander(dense / 1.02, 15) @ _SERIES).T).max(axis=1)
    return missed > _MISSED * abs(seen).max(axis=1) + 1e-3 * _RESOLVED * np.median(abs(seen).max(axis=1)) + 1e-12
