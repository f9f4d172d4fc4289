"""The factors of a weight that can vanish. The drift has a pole there, so each measurement looks at them."""

from collections.abc import Sequence

import numpy as np

from argand.compute.complex import Complex
from argand.compute.lanes import in_lanes, minimum, where
from argand.models.observables import ZEROS

MOST = 12  # factors that are followed
SIGHTS = ("nearness", "above", "below")
_NEAREST = 1e60


def sight(name: str, u: Complex) -> Complex:
    """|u|⁻⁴, whose mean finds the nearest site; or whether u lies right and left, above or below the real axis."""
    if name == "nearness":
        return Complex(minimum(1 / in_lanes(u.abs2() * u.abs2()), _NEAREST))
    x, y = map(in_lanes, (u if name == "above" else -u).parts())
    return Complex(where((x > 0) & (y >= 0), 1.0, 0.0), where((x < 0) & (y >= 0), 1.0, 0.0))


def summary(means: Sequence[Sequence[np.ndarray]]) -> dict[str, np.ndarray]:
    """Of means[factor][sight]: about the least |u|, and four bits for each factor that say which quadrants it is in."""
    nearest = np.maximum(np.max([nearness.real for nearness, *_ in means], axis=0), 1 / _NEAREST) ** -0.25
    occupied = [part > 0 for _, *halves in means for half in halves for part in (half.real, half.imag)]
    return dict(zip(ZEROS, (nearest, np.tensordot(2.0 ** np.arange(len(occupied)), occupied, 1)), strict=True))
