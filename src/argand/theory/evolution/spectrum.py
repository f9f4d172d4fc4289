"""The eigenvalues of L_c on a horizontal line. Only those count that stay when the line is made longer and finer."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import eigvals

from argand.theory.evolution.flow import Flow, Unsolved
from argand.theory.evolution.line import Line
from argand.theory.evolution.mesh import Mesh
from argand.theory.evolution.tilt import tilted

_LEVELS, _MOST_NODES = 6, 2000
_AIM, _ACCEPTED, _SPURIOUS, _ROUNDING = 1e-9, 1e-5, 1e-2, 1e-11  # changes, over the eigenvalue or the spectrum's scale
_MARGIN = 5  # errors


@dataclass(frozen=True)
class Modes:
    values: np.ndarray  # the largest real part first
    errors: np.ndarray
    undecided: np.ndarray  # did not converge, and do not decay
    pieces: int  # into which poles cut the line

    @property
    def growing(self) -> np.ndarray:
        return self.values[self.values.real > _MARGIN * self.errors]

    @property
    def zero(self) -> np.ndarray:
        return self.values[abs(self.values) <= _MARGIN * self.errors]

    @property
    def decaying(self) -> np.ndarray:
        return self.values[self.values.real < -_MARGIN * self.errors]


@dataclass(frozen=True, order=True)
class _Attempt:
    """The greater is the better."""

    rating: tuple[int, int, float]  # −undecided, the modes found of those wanted, −the worst relative error
    modes: Modes = field(compare=False)


def modes(flow: Flow, start: complex, count: int) -> Modes:
    """At least `count` if so many converge, and all that do not decay."""
    mesh, attempts = _mesh(flow, start), list[_Attempt]()
    if turned := tilted(flow, complex(mesh.span[0], start.imag)):
        with suppress(Unsolved):
            attempts += _attempts(_mesh(turned[0], 0j), turned[1], count)
    if not any(attempt.rating[:2] == (0, count) for attempt in attempts):
        attempts += _attempts(mesh, 1, count)
    if not attempts:
        raise Unsolved(f"the drift is too steep along {mesh} for its spectrum to be found")
    if not len((best := max(attempts).modes).zero) or len(best.values) < min(count, 2):
        raise Unsolved(f"the eigenvalues do not converge on {mesh}: the spectrum may be continuous")
    return best


def _mesh(flow: Flow, start: complex) -> Mesh:
    centre = start.real if flow.periodic else _heaviest(flow, start)
    return Mesh(flow, start.imag, (centre, centre), math.inf)


def _attempts(mesh: Mesh, direction: complex, count: int) -> Iterator[_Attempt]:
    """Each level against the one before, on a line that has been turned to that direction."""
    before = None
    for level in range(_LEVELS):
        if len((line := mesh.line(level)).z) > _MOST_NODES:
            return
        values = _eigenvalues(line) / direction**2
        values = values[np.argsort(-values.real)]
        if before is not None:
            yield (attempt := _compared(values, before, count, max(1, len(line.walls) + (-1) ** mesh.flow.periodic)))
            if attempt.rating >= (0, count, -_AIM):
                return
        before = values


@np.errstate(all="ignore")
def _heaviest(flow: Flow, start: complex) -> float:
    """Where on the line through the start the weight is largest."""
    z = start + np.sinh(np.linspace(-14, 14, 20_001))
    return float(z[np.nan_to_num(flow.action([z]).real, nan=np.inf, neginf=np.inf).argmin()].real)


def _eigenvalues(line: Line) -> np.ndarray:
    """Scaled by the root of the weight, L_c is symmetric for a real action, and otherwise as nearly so as it gets."""
    action = line.flow.action([line.z]).real.copy()
    for node in np.flatnonzero(np.isin(line.z.real, line.edges[list(line.walls)]) | ~np.isfinite(action)):
        action[node] = min(action[node - 1], action[(node + 1) % len(action)], key=lambda s: (not np.isfinite(s), s))
    scale, matrix = (np.log(line.weights) - np.nan_to_num(action, posinf=0, neginf=0)) / 2, line.operator.tocoo()
    matrix.data *= np.exp(np.clip(scale[matrix.row] - scale[matrix.col], -30, 30))
    return eigvals(matrix.toarray())


def _compared(values: np.ndarray, before: np.ndarray, count: int, pieces: int) -> _Attempt:
    """The list ends before a mode that is neither converged nor plainly spurious."""
    scale = np.sort(abs(values))[pieces + 2]
    sizes = np.maximum(abs(values), scale)
    errors = abs(values[:, None] - before).min(axis=1) + _ROUNDING * sizes
    stays, hazy = errors < _ACCEPTED * sizes, errors < _SPURIOUS * sizes
    decays = values.real < -_MARGIN * errors
    listed = stays & ~np.logical_or.accumulate(hazy & ~stays & decays)
    listed &= (np.cumsum(listed) <= count) | ~decays
    found = Modes(values[listed], errors[listed], values[~stays & (values.real > -_ACCEPTED * scale)], pieces)
    worst = float((errors / sizes)[listed].max(initial=0))
    return _Attempt((-len(found.undecided), min(len(found.values), count), -worst), found)
