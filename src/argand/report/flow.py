"""The zeros and poles of a drift of one variable, found numerically."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

type Drift = Callable[[np.ndarray], np.ndarray]
_SEEDS, _ITERATIONS, _MOST = 28, 40, 60
_DIFFERENCE, _RING = 1e-7, 2e-4  # of the window's size


@dataclass(frozen=True)
class Window:
    """A rectangle, by its lower left and its upper right corner."""

    low: complex
    high: complex

    @property
    def size(self) -> float:
        return abs(self.high - self.low)

    def holds(self, z: np.ndarray) -> np.ndarray:
        low, high = self.low, self.high
        return (low.real <= z.real) & (z.real <= high.real) & (low.imag <= z.imag) & (z.imag <= high.imag)

    def grid(self, points: int) -> np.ndarray:
        x, y = np.linspace(self.low.real, self.high.real, points), np.linspace(self.low.imag, self.high.imag, points)
        return x + 1j * y[:, None]

    def scaled(self, factor: float) -> Window:
        margin = (self.high - self.low) * (factor - 1) / 2
        return Window(self.low - margin, self.high + margin)


def _with_slope(function: Drift, z: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray]:
    h = _DIFFERENCE * window.size
    here, after, before = function(np.array([z, z + h, z - h]))
    return here, (after - before) / (2 * h)


@np.errstate(all="ignore")
def zeros(function: Drift, window: Window) -> np.ndarray:
    """By Newton's method from a grid, the most central first. The phase must wind smoothly round each, as at no cut."""
    z, ring = window.grid(_SEEDS).ravel(), _RING * window.size
    for _ in range(_ITERATIONS):
        step = np.divide(*_with_slope(function, z, window))
        z = z - (step := np.where(np.isfinite(step), step, 0))
    z = z[window.holds(z) & (abs(step) < ring / 10)]
    around = function(z[:, None] + ring * np.exp(2j * np.pi * np.linspace(0, 1, 65)))
    turns = np.angle(around[:, 1:] / around[:, :-1])
    z = z[(turns.sum(axis=1) > np.pi) & (abs(turns).max(axis=1) < 1)]
    z, found = z[np.argsort(abs(z - (window.low + window.high) / 2))], list[complex]()
    while len(z) and len(found) < _MOST:
        found.append(z[0])
        z = z[abs(z - z[0]) > 2 * ring]
    return np.array(found, complex)


def poles(drift: Drift, window: Window) -> np.ndarray:
    return zeros(lambda z: 1 / drift(z), window)


@np.errstate(all="ignore")
def fixed_points(drift: Drift, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """Those that attract, and the others: they repel, or are centres, or degenerate."""
    found = zeros(drift, window)
    slope = _with_slope(drift, found, window)[1]
    secant = drift(found + _RING * window.size) / (_RING * window.size)
    attracts = slope.real < -1e-2 * abs(secant)
    return found[attracts], found[~attracts]
