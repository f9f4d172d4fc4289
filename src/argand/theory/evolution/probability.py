"""P(x,y;t) from the real Fokker–Planck equation, ∂P/∂t = ∂x(N_R ∂x − K_x)P + ∂y(N_I ∂y − K_y)P, by finite volumes.

Under real noise nothing diffuses in y, so the transport is biased upwind, at third order.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from argand.theory.evolution.flow import PERIOD, Flow, Start

_PADE_POLE, _PADE_RESIDUE = 2 + 2**0.5 * 1j, 1 - 5j / 2**0.5  # of (1 + z/3) / (1 − 2z/3 + z²/6), and their conjugates
_MARGIN, _IMPLICIT_STEPS = 0.12, 6


@dataclass(frozen=True)
class Axis:
    """Cells that widen away from the centre, as centre + width sinh u for even u; or even cells round the circle."""

    centre: float
    width: float
    ends: tuple[float, float]  # of u
    cells: int
    periodic: bool = False

    @classmethod
    def around(cls, samples: np.ndarray, last: np.ndarray, cells: int) -> Axis:
        """It holds all the samples, and is finest where the last ones are. If they are all equal it has one cell."""
        if np.ptp(samples) < 1e-12:
            return cls(float(last[0]), 1e-6, (-1, 1), 1)
        low, centre, high = np.quantile(last, [0.05, 0.5, 0.95])
        width = max(high - low, np.ptp(samples) / 50) / 2
        ends = np.arcsinh((np.quantile(samples, [1e-5, 1 - 1e-5]) - centre) / width)
        return cls(centre, width, tuple(ends + _MARGIN * np.ptp(ends) * np.array([-1, 1])), cells)

    @classmethod
    def circle(cls, centre: float, cells: int) -> Axis:
        return cls(centre, 1, (-math.pi, math.pi), cells, periodic=True)

    def divided(self, parts: int) -> Axis:
        return replace(self, cells=self.cells * parts) if self.cells > 1 else self

    @property
    def edges(self) -> np.ndarray:
        u = np.linspace(*self.ends, self.cells + 1)
        return self.centre + self.width * (u if self.periodic else np.sinh(u))

    @property
    def centres(self) -> np.ndarray:
        return (self.edges[1:] + self.edges[:-1]) / 2

    def wrapped(self, x: np.ndarray) -> np.ndarray:
        return self.edges[0] + (x - self.edges[0]) % PERIOD if self.periodic else x

    def shares(self, at: float) -> np.ndarray:
        """A point's weight in the two nearest cells, which keeps its mean."""
        return np.maximum(1 - abs(np.arange(self.cells) - np.interp(at, self.centres, np.arange(self.cells))), 0)

    def cell(self, offset: int) -> sparse.csr_array:
        """[face, cell]: picks the cell so many beyond the one before each inner face."""
        faces = np.arange(self.cells - (not self.periodic))
        cells = (faces + offset) % self.cells if self.periodic else np.clip(faces + offset, 0, self.cells - 1)
        return sparse.csr_array((np.ones(len(faces)), (faces, cells)), (len(faces), self.cells))

    @property
    def faces(self) -> np.ndarray:
        return self.edges[1 : self.cells + self.periodic]


def _along(axis: Axis, speed: np.ndarray, noise: float) -> sparse.csr_array:
    """The change of the cells' masses [this axis, other axis] by the flux along this one, of speed[face, other]."""
    sizes, same = np.diff(axis.edges), sparse.eye_array(speed.shape[1])
    behind, before, after, beyond = (axis.cell(k) / sizes for k in range(-1, 3))
    gaps = (axis.cell(0) + axis.cell(1)) @ sizes / 2
    from_below, from_above = (5 * before + 2 * after - behind) / 6, (5 * after + 2 * before - beyond) / 6
    speed = np.nan_to_num(speed, posinf=0, neginf=0).reshape(-1, 1)
    flux = (
        sparse.kron(from_below, same) * np.maximum(speed, 0)
        + sparse.kron(from_above, same) * np.minimum(speed, 0)
        + sparse.kron((before - after) * (noise / gaps[:, None]), same)
    )
    return sparse.csr_array(sparse.kron((axis.cell(1) - axis.cell(0)).T, same) @ flux)


def operator(flow: Flow, x: Axis, y: Axis, imaginary_noise: float) -> sparse.csc_array:
    """On the masses of the cells [x, y]. Nothing leaves through the edges."""
    found = _along(x, flow(x.faces[:, None] + 1j * y.centres).real, 1 + imaginary_noise)
    if y.cells > 1:
        order = np.arange(x.cells * y.cells).reshape(y.cells, x.cells).T.ravel()
        found = found + _along(y, flow(x.centres + 1j * y.faces[:, None]).imag, imaginary_noise)[order][:, order]
    return sparse.csc_array(found)


@np.errstate(all="ignore")
def masses(flow: Flow, start: Start, x: Axis, y: Axis, imaginary_noise: float, time: float, limit: bool) -> np.ndarray:
    """[x, y] at a time; or with `limit`, far beyond that time, by implicit steps that are each a hundred times it."""
    across = x.shares(start.point.real)
    if start.spread > np.interp(start.point.real, x.centres, np.diff(x.edges)) / 2:
        across = start.density(x.centres, x.periodic) * np.diff(x.edges)
    found = np.outer(across / across.sum(), y.shares(start.point.imag)).ravel()
    generator, unit = operator(flow, x, y, imaginary_noise), sparse.eye_array(len(found), format="csc")
    steps = _IMPLICIT_STEPS if limit else x.cells // 3
    matrix = unit - 100 * time * generator if limit else time / steps * generator - _PADE_POLE * unit
    solve = splu(matrix, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.01).solve
    for _ in range(steps):
        found = solve(found) if limit else 2 * (_PADE_RESIDUE * solve(found + 0j)).real
    return found.reshape(x.cells, y.cells)
