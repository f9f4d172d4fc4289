"""The complex line through a configuration that holds its way from the real manifold, with all its variables."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from argand.examination.side_run import SideRun, stratified
from argand.models import FlatModel

_POOL, _FEW = 4096, 256  # configurations to choose from, and to find the width on


@dataclass(frozen=True)
class Line:
    """Real for real t, with the configuration at t = i × height. The process is about so wide, round the middle."""

    at: Callable[[np.ndarray], np.ndarray]
    height: float
    middle: float
    width: float
    share: float  # of all configurations, that it stands for

    @property
    def direction(self) -> np.ndarray:
        """In flat space."""
        return np.diff(self.at(np.arange(2.0)), axis=0)[0]


def lines(side: SideRun, count: int) -> list[Line]:
    """The highest first."""
    pool = side.samples[-_POOL:]
    chosen, shares = stratified(heights := side.model.heights(pool), count)
    return [_line(side, pool[k], heights[k], share) for k, share in zip(chosen, shares, strict=True) if heights[k]]


def _line(side: SideRun, values: np.ndarray, height: float, share: float) -> Line:
    middle, width = 0.0, 0.5
    if isinstance(side.model, FlatModel):
        e = values.imag / height
        along = np.tensordot((side.samples[-_FEW:].real - values.real) * ~side.angles, e, 2)
        middle, width = along.mean(), math.hypot(along.std(), np.linalg.norm(e * side.angles))
    return Line(lambda t: side.model.on_the_way(values, -1j * t / height), height, middle, width, share)
