"""What the solvers are given: the drift with its poles, and where the process starts."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from argand.formulas.calculus import gradient
from argand.formulas.graph import ZERO
from argand.theory.function import Function

PERIOD = 2 * math.pi
_WIDTHS = 8  # of a Gaussian, beyond which it has no weight


class Unsolved(Exception):
    """The message says why there is no number."""


@dataclass(frozen=True)
class Pole:
    position: complex
    order: int
    residue: complex  # n, where the weight has a factor (z − position)ⁿ


def derivative(function: Function) -> Function:
    return function.of(gradient(function.formula).get(function.variables[0], ZERO))


def written(z: complex, error: float = 1e-9) -> str:
    real, imaginary = (round(part, -math.ceil(math.log10(error))) for part in (z.real, z.imag))
    return f"{real:z.6g}" + f"{imaginary:+.6g}i" * bool(imaginary)


@dataclass(frozen=True)
class Flow:
    action: Function
    poles: tuple[Pole, ...] = ()

    @property
    def periodic(self) -> bool:
        return self.action.periodic[0]

    @cached_property
    def force(self) -> Function:
        return derivative(self.action.of(-self.action.formula))

    def __call__(self, z: np.ndarray) -> np.ndarray:
        return self.force([z])

    def offset(self, z: np.ndarray, origin: complex) -> np.ndarray:
        """z − origin, on the circle by the shorter way."""
        away = z - origin
        return away - PERIOD * np.round(away.real / PERIOD) if self.periodic else away


@dataclass(frozen=True)
class Start:
    """A point, or a Gaussian of this width along the horizontal line through it."""

    point: complex
    spread: float = 0.0

    @property
    def span(self) -> tuple[float, float]:
        return self.point.real - _WIDTHS * self.spread, self.point.real + _WIDTHS * self.spread

    def density(self, x: np.ndarray, periodic: bool) -> np.ndarray:
        """Of one that has a width."""
        spread = min(self.spread, _WIDTHS) if periodic else self.spread  # a wider one is as flat
        turns = math.ceil(_WIDTHS * spread / PERIOD) + 1 if periodic else 0
        away = (x - self.point.real)[..., None] + PERIOD * np.arange(-turns, turns + 1)
        return np.exp(-0.5 * (away / spread) ** 2).sum(axis=-1) / (spread * math.sqrt(PERIOD))
