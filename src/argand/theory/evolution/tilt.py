"""Turning a line, to where a rational drift is real far away.

A line has to end somewhere, and each end has modes of its own near −K²/4. They grow where the drift is more imaginary
than real, and cannot be told from true modes that have not converged. The spectrum is the same on any line that leaves
through the same valleys of the action and passes each pole on the same side.
"""

import cmath
import math
from dataclasses import replace

import numpy as np

from argand.formulas.graph import substituted, walk
from argand.theory.evolution.flow import Flow, derivative

_RATIONAL = ("variable", "sum", "product", "power")
_FAR = 1e5 * np.exp(2j * np.pi * np.arange(16) / 16)
_SLIGHT = 1e-6


@np.errstate(all="ignore")
def tilted(flow: Flow, pivot: complex) -> tuple[Flow, complex] | None:
    """The flow of w, where z = pivot + direction × w, and that direction. None if it may not or need not be turned.

    With no pole in the way, the pivot moves to the mean of the saddle points.
    """
    if flow.periodic or any(part.varies and part.operation not in _RATIONAL for part in walk([flow.force.formula])):
        return None
    drift = flow(pivot + _FAR)
    powers = _FAR * derivative(flow.force)([pivot + _FAR]) / drift
    if not np.ptp(abs(powers)) < 0.1 or (degree := round(powers.mean().real)) < 1 or degree % 2 == 0:
        return None
    phase = cmath.phase(np.mean(-drift / _FAR**degree))
    shift = 0 if flow.poles else complex(np.mean(_FAR * powers)) / degree
    if abs(phase) > math.pi / 2 - _SLIGHT or max(abs(phase), abs(shift.imag)) < _SLIGHT:
        return None
    pivot, direction = pivot + shift, cmath.exp(-1j * phase / (degree + 1))
    poles = tuple(replace(pole, position=(pole.position - pivot) / direction) for pole in flow.poles)
    if any(pole.position.imag * (pole.position * direction).imag < _SLIGHT**2 for pole in poles):
        return None
    [w] = flow.action.variables
    action = substituted(flow.action.formula, lambda symbol: pivot + direction * w if symbol is w else symbol)
    return Flow(flow.action.of(action), poles), direction
