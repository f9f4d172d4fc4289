"""The O(n) model, as one integral over s = z·z along a contour through its saddle points."""

import cmath
from itertools import pairwise

import numpy as np

from argand.errors import InputError
from argand.theory.solution import EPSILON, WORST, Expectation, Solution, vanishing

_ORDERS = 20, 32  # of two Gauss rules, whose difference is the error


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
    contours = _contours(a, b)
    sizes = [_log_size(a, b, corners) for corners in contours]
    lowest = (corners for corners, size in zip(contours, sizes, strict=True) if size <= min(sizes) + 3)
    means, errors = min((_assessed(a, b, corners) for corners in lowest), key=lambda found: found[1][0])
    if not np.isfinite(means).all():
        raise InputError("sigma is too large beside kappa for floating-point numbers")
    if not (errors < WORST * np.maximum(abs(means), abs(contours[0][1]) ** np.arange(1, 3))).all():
        raise vanishing()
    units = np.array([root, kappa])
    found = map(Expectation.of, means / units, errors / abs(units))
    return Solution("radial integral through the saddle point", dict(zip(("z2", "z4"), found, strict=True)))


def _contours(a: float, b: complex) -> list[list[complex]]:
    """The corners of paths from 0 to the far right, through one saddle or both. Each keeps to their half-plane."""
    scale = max(abs(b), 1)
    root = scale * np.sqrt((b / scale) ** 2 + 8 * a / scale / scale)
    far = max((-b + root) / 4, (-b - root) / 4, key=abs)
    near = -a / (2 * far)
    end = abs(far.real) + abs(far) + 10 + 1j * far.imag
    if not b.imag:
        return [[0, max(near, far, key=np.real), end]]
    contours = [[0, near, far, end], [0, far * abs(near / far), far, end]]
    # Where the saddles nearly coincide, two valleys lead outwards.
    radius = min(0.5 / np.cbrt(a), abs(2 * near * (near - far)) ** -0.5)
    for side in 1, -1:
        around = near * (1 + radius * np.exp(1j * side * np.linspace(0, 1.4, 8)))
        start = around[(a * np.log(around) - b * around - around**2).real.argmin()]
        valley = _descent(start, near, far) or [near]
        onwards = [] if valley[-1].real > 0 else [valley[-1].real + 1j * far.imag, far]
        contours.append([0, near, *valley, *onwards, end])
    return contours


def _descent(start: complex, near: complex, far: complex) -> list[complex]:
    """The way down from beside the nearer saddle, into the valley on the left or on the right."""
    path = [start]
    while abs((u := path[-1]).real) < 2 * abs(far) + 10 and len(path) < 200:
        downhill = np.conj((u - near) * (u - far) / u)
        path.append(u + downhill / abs(downhill) * min(abs(u - near), abs(u), abs(u - far) + 1) / 2)
    return [u for u in path if u.imag * far.imag > 0]  # so that the contour does not cross the cut


def _assessed(a: float, b: complex, corners: list[complex]) -> tuple[np.ndarray, np.ndarray]:
    (rough, _), (means, rounding) = (_moments(a, b, corners, order) for order in _ORDERS)
    return means, abs(means - rough) + rounding


def _terms(a: float, b: complex, corners: list[complex], order: int) -> tuple[np.ndarray, np.ndarray]:
    """The nodes, and the logarithms of their weights. Panels shrink towards each corner."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    octaves = np.arange(5, 30 + np.log2(abs(corners[-1]) / abs(corners[1])), 0.5)
    edges = np.concatenate([[0], 2 ** -octaves[::-1], np.arange(2, 17) / 32])  # of half a leg
    edges = np.insert(edges, 1, edges[1] * 2.0 ** np.arange(-70, 0, 2))  # for n = 1 the weight is infinite at 0
    halves = np.diff(edges)[:, None] / 2
    along, steps = (edges[:-1, None] + halves * (1 + nodes)).ravel(), (halves * weights).ravel()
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
