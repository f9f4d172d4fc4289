"""What every exact method returns."""

from dataclasses import dataclass

import numpy as np

from argand.errors import InputError

EPSILON = float(np.finfo(float).eps)
WORST = 1e-3  # a result with a larger relative error is refused


@dataclass(frozen=True)
class Expectation:
    """`error` holds for the real part and for the imaginary part. Without a value there is a reason."""

    value: complex | None
    error: float | None
    reason: str | None = None

    @classmethod
    def of(cls, value: complex, error: float) -> "Expectation":
        """With the rounding of the value itself."""
        if not np.isfinite([value, error]).all():
            return cls.missing("it is too large for a floating-point number")
        return cls(complex(value) + 0, float(error + 4 * EPSILON * abs(value)))

    @classmethod
    def missing(cls, reason: str) -> "Expectation":
        return cls(None, None, reason)


@dataclass(frozen=True)
class Solution:
    method: str
    observables: dict[str, Expectation]


def vanishing() -> InputError:
    return InputError("Z is zero within its error, or nearly: the weight cancels too much for any mean to be given")
