"""The O(n) model, as one integral over s = z·z along a contour through its saddle points."""

import cmath
from itertools import pairwise

import numpy as np

from argand.errors import InputError
from argand.theory.solution import EPSILON, WORST, Expectation, Solution, vanishing

_ORDERS = 20, 32  # of two Gauss rules, whose difference is the error
_EDGES = np.concatenate([[0], np.geomspace(1e-30, 1 / 32, 200), np.linspace(1 / 32, 1 / 2, 31)[1:]])  # of half a leg


@np.errstate(all="ignore")
def solve(n: int, sigma: complex, kappa: complex) -> Solution:
    if kappa.real < 0 or (kappa.real == 0 and sigma.real <= 0):
        raise InputError("the integral does not converge: it needs Re kappa > 0, or Re kappa = 0 and Re sigma > 0")
    if kappa == 0:
        z2 = n / 2 / sigma
        return Solution(
            "Gaussian integral", {"z2": Expectation.of(z2, 0), "z4": Expectation.of(z2 * (z2 + 1 / sigma), 0)}
        )

    # With u = √κ s the weight is u^(n/2 − 1) exp(−bu − u²), and the contour may end anywhere towards +∞.
    root = np.complex128(cmath.sqrt(kappa))
    a, b = n / 2, sigma / root
    corners = min(_contours(a, b), key=lambda corners: _log_size(a, b, corners))
    (rough, _), (means, rounding) = (_moments(a, b, corners, order) for order in _ORDERS)
    errors = abs(means - rough) + rounding
    if not np.isfinite(means).all():
        raise InputError("sigma is too large beside kappa for floating-point numbers")
    if not (
        errors < WORST * np.maximum(abs(means), min(abs(corner) for corner in corners[1:]) ** np.arange(1, 3))
    ).all():
        raise vanishing()
    units = np.array([root, kappa])
    found = map(Expectation.of, means / units, errors / abs(units))
    return Solution("radial integral through the saddle point", dict(zip(("z2", "z4"), found, strict=True)))


def _contours(a: float, b: complex) -> list[list[complex]]:
    """The corners of paths from 0 through one saddle or both, which are in one half-plane, and on to the right."""
    root = np.sqrt(b * b + 8 * a)
    far = max((-b + root) / 4, (-b - root) / 4, key=abs)
    near = -a / (2 * far)
    paths = [[near], [far], [near, far], [far, near]] if b.imag else [[max(near, far, key=np.real)]]
    return [[0, *path, max(path[-1].real, 0) + abs(far) + 10 + 1j * path[-1].imag] for path in paths]


def _terms(a: float, b: complex, corners: list[complex], order: int) -> tuple[np.ndarray, np.ndarray]:
    """The nodes, and the logarithms of their weights. Panels shrink towards each corner."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    halves = np.diff(_EDGES)[:, None] / 2
    along, steps = (_EDGES[:-1, None] + halves * (1 + nodes)).ravel(), (halves * weights).ravel()
    legs = list(pairwise(corners))
    u = np.concatenate([end + (other - end) * along for leg in legs for end, other in (leg, leg[::-1])])
    du = np.concatenate([(end - start) * steps for start, end in legs for _ in range(2)])
    return u, np.log(du) + (a - 1) * np.log(u) - b * u - u * u


def _log_size(a: float, b: complex, corners: list[complex]) -> float:
    """Of the integral of the modulus, which is least on the path with the least cancellation."""
    return float(np.nan_to_num(np.logaddexp.reduce(_terms(a, b, corners, _ORDERS[0])[1].real), nan=np.inf))


def _moments(a: float, b: complex, corners: list[complex], order: int) -> tuple[np.ndarray, np.ndarray]:
    """⟨u⟩ and ⟨u²⟩, and their rounding errors."""
    u, logs = _terms(a, b, corners, order)
    weights = np.exp(logs - logs.real.max())
    weights /= weights.sum()
    powers = np.stack([u, u * u])
    means = (powers * weights).sum(axis=1)
    noise = 4 + a * (1 + abs(np.log(u))) + abs(b * u) + abs(u * u)
    return means, 4 * EPSILON * (noise * abs(powers - means[:, None]) + 4 * abs(powers)) @ abs(weights)
