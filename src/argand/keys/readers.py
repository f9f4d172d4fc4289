"""Readers of the values that keys take."""

import cmath
import math
from collections.abc import Callable, Sequence
from numbers import Complex, Real
from typing import Any

import numpy as np

from argand.keys.arithmetic import evaluate
from argand.keys.tables import nearest

_HUGE = 1e100  # beyond this, squares overflow


def truth(value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError("must be true or false")
    return bool(value)


def whole(least: int, most: int) -> Callable[[Any], int]:
    def read(value: Any) -> int:
        number: Any = value if isinstance(value, Real) and not isinstance(value, bool) else math.nan
        if not least <= number <= most or number != int(number):
            raise ValueError(f"must be a whole number from {least} to {most}")
        return int(number)

    return read


def real(least: float, *, strictly: bool = False, infinite: bool = False) -> Callable[[Any], float]:
    def read(value: Any) -> float:
        if isinstance(value, bool) or not isinstance(value, Real):
            raise ValueError("must be a real number such as 2.5 or 1e3" + ", not text" * isinstance(value, str))
        number = float(value)
        if not (abs(number) < _HUGE or (infinite and number == math.inf)):
            raise ValueError(f"must be a finite number, under {_HUGE:g}")
        if number < least or (strictly and number == least):
            raise ValueError(f"must be {'more than' if strictly else 'at least'} {least:g}")
        return number

    return read


positive, not_negative = real(0, strictly=True), real(0)


def complex_number(value: Any) -> complex:
    if isinstance(value, bool) or not isinstance(value, Complex | str):
        raise ValueError('must be a number, or a complex one in quotes such as "1+2i"')
    number = evaluate(value) if isinstance(value, str) else complex(value)
    if not cmath.isfinite(number) or abs(number) >= _HUGE:
        raise ValueError(f"must be a finite number, under {_HUGE:g}")
    return number


def choice(*names: str) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        if not isinstance(value, str) or value not in names:
            raise ValueError(f"not known: {nearest(str(value), names)}")
        return value

    return read


MOST_SITES = 2**29


def extents(value: Any) -> tuple[int, ...]:
    if isinstance(value, str) or not isinstance(value, Sequence | np.ndarray) or not 2 <= len(value) <= 4:
        raise ValueError("must be a list of 2 to 4 extents, time last, such as [8, 8, 8, 4]")
    try:
        shape = tuple(map(whole(1, MOST_SITES), value))
    except ValueError as error:
        raise ValueError(f"each extent {error}") from None
    if math.prod(shape) > MOST_SITES:
        raise ValueError(f"has {math.prod(shape):.3g} sites, more than the {MOST_SITES:.3g} that memory can address")
    return shape
