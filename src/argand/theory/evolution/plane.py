"""O(z;τ) all over the plane: solved on a ladder of horizontal lines, and continued from the nearest."""

import numpy as np

from argand.theory.evolution.evolved import on_nodes
from argand.theory.evolution.flow import Flow, Unsolved
from argand.theory.evolution.mesh import Mesh
from argand.theory.function import Function

_SPACING = 0.15  # of a cell, or of the points' width
_NEAR_POLES = 0.35  # the spacing there, over the way to the pole
_CLOSEST = 0.01  # to a pole's height, over the spacing
_MOST_LINES, _AT_ONCE = 200, 2**14


def evolved_at(flow: Flow, functions: list[Function], z: np.ndarray, taus: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """O(z[k, point]; taus[k]) as [k, point, observable], and the mean of its error as [k, observable]."""
    central = Mesh(flow, z[-1, 0].imag, (z.real.min(), z.real.max()), taus[-1], functions).line(0)
    heights = _lines_for(flow, z.imag, _SPACING * min(z.real.std(), np.median(np.diff(central.edges))))
    ladder, rung = np.unique(heights, return_inverse=True)
    if len(ladder) > _MOST_LINES:
        raise Unsolved(f"the trajectories spread too far, to |Im z| = {abs(z.imag).max():.3g}")
    values, errors = np.zeros((*z.shape, len(functions)), complex), np.zeros((len(z), len(functions)))
    for number, height in enumerate(ladder):
        near = rung.reshape(z.shape) == number
        mesh = Mesh(flow, height, (z.real[near].min(), z.real[near].max()), taus[-1], functions)
        coarse, fine = mesh.line(0), mesh.line(1)
        solution = on_nodes(fine, functions, taus, 1)
        rough = on_nodes(coarse, functions, taus, 0)
        for k in np.flatnonzero(near.any(axis=1)):
            points = np.flatnonzero(near[k])
            for some in np.split(points, range(_AT_ONCE, len(points), _AT_ONCE)):
                values[k, some] = fine.reading(z[k, some]) @ solution[k]
            few = points[:: 1 + len(points) // 256]
            errors[k] += len(points) * abs(coarse.reading(z[k, few]) @ rough[k] - values[k, few]).mean(axis=0)
    return values, errors / z.shape[1]


def _lines_for(flow: Flow, y: np.ndarray, spacing: float) -> np.ndarray:
    """The height of each point's line. Lines crowd towards the height of a pole, and no point looks across it."""
    if np.ptp(y) == 0:
        return y
    lines, zone = spacing * np.round(y / spacing), spacing / _NEAR_POLES
    levels = np.unique([pole.position.imag for pole in flow.poles])
    levels = levels[(levels > y.min() - zone) & (levels < y.max() + zone)]
    if len(levels):
        level = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, y)]
        rung = np.round(np.log(np.maximum(abs(y - level), _CLOSEST * spacing) / zone) / _NEAR_POLES)
        lines = np.where(
            abs(y - level) < zone, level + np.copysign(zone * np.exp(rung * _NEAR_POLES), y - level), lines
        )
    return lines
