"""P(x,y;t) from the real Fokker–Planck equation, ∂P/∂t = ∂x(N_R ∂x − K_x)P + ∂y(N_I ∂y − K_y)P, by finite volumes.

Under real noise nothing diffuses in y, so the transport is biased upwind, at third order.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from argand.theory.evolution.axis import Axis
from argand.theory.evolution.flow import Flow, Start

_PADE_POLE, _PADE_RESIDUE = 2 + 2**0.5 * 1j, 1 - 5j / 2**0.5  # of (1 + z/3) / (1 − 2z/3 + z²/6), and their conjugates
_IMPLICIT_STEPS = 6
_ROUGH = 1.5  # cells from a pole


def _along(axis: Axis, speed: np.ndarray, smooth: np.ndarray, noise: float) -> sparse.csr_array:
    """The change of the cells' masses [this axis, other axis] by the flux along this one, of speed[face, other].

    Where the drift is not `smooth` over a cell, only the first order is stable.
    """
    sizes, same = np.diff(axis.edges), sparse.eye_array(speed.shape[1])
    behind, before, after, beyond = (axis.cell(k) / sizes for k in range(-1, 3))
    gaps = (axis.cell(0) + axis.cell(1)) @ sizes / 2
    speed, smooth = np.nan_to_num(speed, posinf=0, neginf=0).reshape(-1, 1), smooth.reshape(-1, 1)
    flux = sparse.kron((before - after) * (noise / gaps[:, None]), same)
    for part, up, down, far in (speed.clip(min=0), before, after, behind), (speed.clip(max=0), after, before, beyond):
        flux += sparse.kron(up, same) * part + sparse.kron((2 * down - up - far) / 6, same) * (part * smooth)
    return sparse.csr_array(sparse.kron((axis.cell(1) - axis.cell(0)).T, same) @ flux)


def operator(flow: Flow, x: Axis, y: Axis, imaginary_noise: float) -> sparse.csc_array:
    """On the masses of the cells [x, y]. Nothing leaves through the edges."""

    def smooth(z: np.ndarray) -> np.ndarray:
        size = np.maximum(x.size_at(z.real), y.size_at(z.imag))
        distance = np.min([np.full(z.shape, np.inf), *(abs(flow.offset(z, p.position)) for p in flow.poles)], axis=0)
        return np.clip(distance / (_ROUGH * size) - 1, 0, 1)

    faces = x.faces[:, None] + 1j * y.centres
    found = _along(x, flow(faces).real, smooth(faces), 1 + imaginary_noise)
    if y.cells > 1:
        faces, order = x.centres + 1j * y.faces[:, None], np.arange(x.cells * y.cells).reshape(y.cells, -1).T.ravel()
        found = found + _along(y, flow(faces).imag, smooth(faces), imaginary_noise)[order][:, order]
    return sparse.csc_array(found)


@np.errstate(all="ignore")
def masses(flow: Flow, start: Start, x: Axis, y: Axis, imaginary_noise: float, time: float, limit: bool) -> np.ndarray:
    """[x, y] at a time; or with `limit`, far beyond that time, by implicit steps that are each a hundred times it."""
    across = x.shares(start.point.real)
    if start.spread > x.size_at(start.point.real) / 2:
        across = start.density(x.centres, x.periodic) * np.diff(x.edges)
    found = np.outer(across / across.sum(), y.shares(start.point.imag)).ravel()
    generator, unit = operator(flow, x, y, imaginary_noise), sparse.eye_array(len(found), format="csc")
    steps = _IMPLICIT_STEPS if limit else x.cells // 3
    matrix = unit - 100 * time * generator if limit else time / steps * generator - _PADE_POLE * unit
    solve = splu(matrix, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.01).solve
    for _ in range(steps):
        found = solve(found) if limit else 2 * (_PADE_RESIDUE * solve(found + 0j)).real
    return found.reshape(x.cells, y.cells)
