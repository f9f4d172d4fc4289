"""Moving the contour of ∫ exp(f) off the real axes, parallel to them, to where the integrand cancels least."""

import numpy as np
from scipy.optimize import minimize_scalar

from argand.errors import InputError
from argand.formulas.graph import substituted
from argand.theory import convergence, peaks
from argand.theory.function import Function

_WORTHWHILE = 3  # the logarithm of the cancellation that a shift must remove
_ON_THE_WAY = [0, 1, *np.arange(1, 17) * np.sqrt(0.5) % 1]  # fractions of a shift, with no period


def shifted(f: Function, shift: np.ndarray) -> Function:
    """f(x + i shift)"""
    moved = {x: x + 1j * float(by) for x, by in zip(f.variables, shift, strict=True)}
    return f.of(substituted(f.formula, lambda symbol: moved.get(symbol, symbol)))


def allows(f: Function, shift: np.ndarray, names: tuple[str, ...]) -> bool:
    """Whether Cauchy's theorem holds: exp(f) is entire, and falls off on the contours between."""
    if convergence.singular_operands(f):
        return False
    try:
        for fraction in _ON_THE_WAY:
            convergence.decay(f, peaks.ORDINARY[: len(names)] + 1j * fraction * shift, [], names)
    except InputError:
        return False
    return True


def best_shift(f: Function, names: tuple[str, ...]) -> np.ndarray | None:
    """The one towards the saddle point that lowers the highest peak most, if that is allowed and worthwhile."""

    def top(shift: np.ndarray) -> tuple[float, np.ndarray]:
        moved = shifted(f, shift)
        x = peaks.maxima(moved, moved)
        heights = moved.height(x)
        return (heights.max(), x[:, [heights.argmax()]]) if x.size else (np.inf, x)

    if not f.axes or convergence.singular_operands(f):
        return None
    height, x = top(np.zeros(len(names)))
    if not np.isfinite(height):
        return None
    # Where the peak is flatter than a Gaussian, its width stands in for its curvature.
    slope, hessian = (part[0] for part in f.derivatives(x))
    if not np.isfinite(hessian).all():
        return None
    flat = np.diag(peaks.widths(f, x, np.eye(len(x)))[:, 0] ** -2.0)
    hessian = np.where(abs(hessian) < flat / 8, -flat, hessian)
    step = -(np.linalg.pinv(hessian) @ slope).imag
    if not abs(step @ slope.imag) > _WORTHWHILE:
        return None

    def lowered(fraction: float) -> float:
        return min(top(fraction * step)[0], height + _WORTHWHILE)

    # The height is convex in the shift, so its minimum is within a factor of 2 of the best power of 2.
    fraction = next((2.0**-k for k in range(12) if allows(f, 2.0**-k * step, names)), 0)
    lowest = lowered(fraction)
    while fraction > 1e-9 and ((half := lowered(fraction / 2)) < lowest or lowest >= height):
        fraction, lowest = fraction / 2, half
    if fraction and abs(height - lowest - abs(step @ slope.imag) / 2) > 0.5:  # it is not Gaussian
        best = minimize_scalar(lowered, bounds=(fraction / 2, 2 * fraction), options={"xatol": 1e-3 * fraction})
        fraction = best.x if best.fun < lowest else fraction
    for part in fraction * np.array([1, 0.9, 0.5]):  # the lowest may be where the integrand stops falling off
        if lowered(part) < height - _WORTHWHILE and allows(f, part * step, names):
            return part * step
    return None
