"""Saddle points that belong to the integral, but repel the process.

The real manifold is the sum of the thimbles of those saddles from which the steepest way down leads to it. The process
settles near saddles with Re S″ > 0. It passes over one with Re S″ < 0 as over a real barrier, and that gives it the
right weight only if the two have about the same phase. They are looked for along lines, where the drift is −S′.
"""

from collections.abc import Callable, Iterator

import numpy as np

from argand.analysis.checks.doubts import Doubt
from argand.examination.lines import Line, lines
from argand.examination.side_run import SideRun
from argand.models import FlatModel

CHECK = "saddles"
MOST_VARIABLES = 2**11
_LINES, _STARTS, _NEWTON_STEPS, _FLOW_STEPS = 12, 24, 20, 48
_PHASE = 1.0  # radians


def doubts(side: SideRun, model: FlatModel) -> Iterator[Doubt]:
    found = lines(side, int(np.clip(MOST_VARIABLES // 8 // model.size, 1, _LINES)))
    if share := sum(line.share * _missed(side, model, line) for line in found):
        detail = "A saddle point with another phase contributes to the integral, and the process is repelled from it."
        advice = "The process gives only its own thimbles. Change the variables or the kernel, or move the parameters."
        yield Doubt(CHECK, detail, advice, share=float(share))


def _missed(side: SideRun, model: FlatModel, line: Line) -> float:
    """The weight of the heaviest, beside that at the configuration."""
    size, own, e = line.width + line.height, 1j * line.height, line.direction

    def slope(t: np.ndarray) -> np.ndarray:
        side.pause()
        return -np.tensordot(np.asarray(model.forces_of(line.at(t.ravel()))), e, 2).reshape(t.shape)

    across, up = side.random.uniform(-1, 1, (2, _STARTS))
    t, curvature = _stationary(slope, line.middle + 4 * size * across + own * (0.5 + up), size)
    if not len(t := t[repelling := curvature.real < 0]):
        return 0.0
    nodes, weights = np.polynomial.legendre.leggauss(24)
    rise = slope(own + np.outer(t - own, (1 + nodes) / 2)) @ weights / 2 * (t - own)
    # One that is nearer than this is lost in the fluctuations of the other directions.
    apart = (abs(rise.imag) > _PHASE) & (abs(rise) > model.size + 1) & (rise.real < 15)
    relevant = apart.any() and _reaches_real_line(slope, t[apart], curvature[repelling][apart], size)
    return float(np.minimum(np.exp(-rise[apart].real), 1).max(initial=0.0, where=relevant))


def _stationary(slope: Callable[[np.ndarray], np.ndarray], t: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    """By Newton's method, each once, with S″ there."""
    found: dict[complex, tuple[complex, complex]] = {}
    for _ in range(_NEWTON_STEPS):
        here, beside = slope(t + np.array([[0], [1e-6 * size]]))
        step = -here / (curvature := (beside - here) / (1e-6 * size))
        t, near = t + step / np.maximum(1, abs(step) / size), abs(step) < 1e-4 * size
        found |= {np.round(z / size, 2): (z, c) for z, c in zip(t[near], curvature[near], strict=True)}
        if not len(t := t[~near & np.isfinite(t)]):
            break
    places, curvatures = np.array(list(found.values()), complex).reshape(-1, 2).T
    return places, curvatures


def _reaches_real_line(
    slope: Callable[[np.ndarray], np.ndarray], saddles: np.ndarray, curvatures: np.ndarray, size: float
) -> np.ndarray:
    """On either of its two steepest ways down."""
    length = (2 * size + 4 * abs(saddles.imag)) / _FLOW_STEPS
    t = saddles + np.array([[1j], [-1j]]) * length * np.exp(-0.5j * np.angle(curvatures))
    reached = t.imag * saddles.imag <= 0
    for _ in range(_FLOW_STEPS):
        if reached.any(axis=0).all():
            break
        t = t - length * np.exp(-1j * np.angle(slope(t)))
        reached |= t.imag * saddles.imag <= 0
    return reached.any(axis=0)
