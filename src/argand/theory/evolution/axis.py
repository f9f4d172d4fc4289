"""One direction of a grid whose cells are small where the probability is, and near poles."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from argand.theory.evolution.flow import PERIOD

_MARGIN, _OUTLIERS = 0.1, 1e-5
_AT_POLES, _POLE_WIDTH = 0.25, 0.02  # the density of cells there, and its reach, against those at the centre
_TABLE = np.sinh(np.linspace(-12, 12, 4001))


@dataclass(frozen=True)
class Axis:
    """The edges are at `places` where `marks` are whole numbers, with so many `parts` between."""

    marks: np.ndarray
    places: np.ndarray
    periodic: bool = False
    parts: int = 1

    @classmethod
    def around(cls, samples: np.ndarray, last: np.ndarray, poles: Sequence[float], bins: int) -> Axis:
        """It holds all the samples, and widens away from the last ones. If they are all equal it has one cell."""
        if np.ptp(samples) < 1e-12:
            return cls(np.arange(2), last[0] + np.array([-1e-6, 1e-6]))
        low, centre, high = np.quantile(last, [0.05, 0.5, 0.95])
        width = max(high - low, np.ptp(samples) / 20) / 2
        ends = np.arcsinh((np.quantile(samples, [_OUTLIERS, 1 - _OUTLIERS]) - centre) / width)
        ends = centre + width * np.sinh(ends + _MARGIN * np.ptp(ends) * np.array([-1, 1]))
        return cls(*_graded(ends, centre, width, [p for p in poles if ends[0] < p < ends[1]], bins))

    @classmethod
    def circle(cls, centre: float, poles: Sequence[float], bins: int) -> Axis:
        ends = centre + np.array([-math.pi, math.pi])
        inside = [ends[0] + (pole - ends[0]) % PERIOD for pole in poles]
        return cls(*_graded(ends, centre, math.inf, inside, bins), periodic=True)

    def divided(self, parts: int) -> Axis:
        return Axis(self.marks, self.places, self.periodic, parts if self.cells > 1 else 1)

    @property
    def cells(self) -> int:
        return round(self.marks[-1]) * self.parts

    @property
    def edges(self) -> np.ndarray:
        return np.interp(np.arange(self.cells + 1) / self.parts, self.marks, self.places)

    @property
    def centres(self) -> np.ndarray:
        return (self.edges[1:] + self.edges[:-1]) / 2

    @property
    def faces(self) -> np.ndarray:
        """The edges that lie between two cells."""
        return self.edges[1 : self.cells + self.periodic]

    def size_at(self, x: np.ndarray | float) -> np.ndarray:
        return np.asarray(np.interp(x, self.centres, np.diff(self.edges)))

    def wrapped(self, x: np.ndarray) -> np.ndarray:
        return self.places[0] + (x - self.places[0]) % PERIOD if self.periodic else x

    def shares(self, at: float) -> np.ndarray:
        """A point's weight in the two nearest cells, which keeps its mean."""
        return np.maximum(1 - abs(np.arange(self.cells) - np.interp(at, self.centres, np.arange(self.cells))), 0)

    def cell(self, offset: int) -> sparse.csr_array:
        """[face, cell]: picks the cell so many beyond the one before each face."""
        faces = np.arange(len(self.faces))
        cells = (faces + offset) % self.cells if self.periodic else np.clip(faces + offset, 0, self.cells - 1)
        return sparse.csr_array((np.ones(len(faces)), (faces, cells)), (len(faces), self.cells))


def _graded(
    ends: np.ndarray, centre: float, width: float, poles: list[float], bins: int
) -> tuple[np.ndarray, np.ndarray]:
    """Marks and places. Each pole gets an edge, so that the grid favours neither side of it."""
    poles, scale = list(np.unique(np.round(poles, 9))), min(width, 2)
    x = np.concatenate([ends, *(place + scale * _POLE_WIDTH * _TABLE for place in (centre, *poles))])
    x = np.unique(x.clip(*ends))
    u = np.arcsinh((x - centre) / width) if width < math.inf else (x - centre) / scale
    u += sum(_AT_POLES / math.sqrt(len(poles)) * np.arcsinh((x - pole) / (_POLE_WIDTH * scale)) for pole in poles)
    marks = bins * (u - u[0]) / np.ptp(u)
    anchors = np.array([0, bins, *np.interp(poles, x, marks)])
    whole, first = np.unique(anchors.round(), return_index=True)
    return np.interp(marks, anchors[first], whole), x
