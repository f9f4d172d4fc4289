"""Readers of the values that keys take."""

import cmath
import math
from collections.abc import Callable, Sequence
from numbers import Complex, Real
from typing import Any

import numpy as np

from argand.errors import nearest
from argand.formulas.parser import parse
from argand.formulas.tokens import FormulaError, text_of

_HUGE = 1e100  # beyond this, squares overflow
_LARGEST_EXPONENT = 100


def truth(value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError("must be true or false" + ", in lower case and without quotes" * isinstance(value, str))
    return bool(value)


def whole(least: int, most: int) -> Callable[[Any], int]:
    def read(value: Any) -> int:
        number: Any = value if isinstance(value, Real) and not isinstance(value, bool) else math.nan
        if not least <= number <= most or number != int(number):
            raise ValueError(f"must be a whole number from {least} to {most}" + ", not text" * isinstance(value, str))
        return int(number)

    return read


def real(
    least: float, *, strictly: bool = False, infinite: bool = False, most: float = math.inf
) -> Callable[[Any], float]:
    def read(value: Any) -> float:
        if isinstance(value, bool) or not isinstance(value, Real):
            raise ValueError("must be a real number such as 2.5 or 1e3" + ", not text" * isinstance(value, str))
        number = float(value)
        if not (abs(number) < _HUGE or (infinite and number == math.inf)):
            raise ValueError(f"must be a finite number, under {_HUGE:g}")
        if number < least or (strictly and number == least):
            raise ValueError(f"must be {'more than' if strictly else 'at least'} {least:g}")
        if number > most:
            raise ValueError(f"must be at most {most:g}")
        return number

    return read


positive, not_negative = real(0, strictly=True), real(0)


def complex_number(value: Any) -> complex:
    if isinstance(value, bool) or not (isinstance(value, Complex | str) or hasattr(value, "free_symbols")):
        raise ValueError('must be a number, or a complex one in quotes such as "1+2i"')
    try:
        number = complex(value) if isinstance(value, Complex) else parse(text_of(value)).detail
    except FormulaError as error:
        raise ValueError(f'is not a complex number such as "1+2i" or "1.5*exp(0.4i)": {error}') from None
    if not cmath.isfinite(number) or abs(number) >= _HUGE:
        raise ValueError(f"must be a finite number, under {_HUGE:g}")
    return number


def exponent(value: Any) -> complex:
    if abs((number := complex_number(value)).real) > _LARGEST_EXPONENT:
        raise ValueError(f"must lie between -{_LARGEST_EXPONENT} and {_LARGEST_EXPONENT}")
    return number


def choice(*names: str) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        if not isinstance(value, str) or value not in names:
            raise ValueError(f"not known: {nearest(str(value), names)}")
        return value

    return read


def is_list(value: Any) -> bool:
    return (isinstance(value, Sequence) and not isinstance(value, str | bytes)) or np.ndim(value) > 0


def listed[T](reader: Callable[[Any], T], most: int) -> Callable[[Any], tuple[T, ...]]:
    """One value by itself is a list of one."""

    def read(value: Any) -> tuple[T, ...]:
        if is_list(value) and len(value) > most:
            raise ValueError(f"has {len(value)} entries, and may have at most {most}")
        return tuple(map(reader, value if is_list(value) else [value]))

    return read


def square[T](reader: Callable[[Any], T], most: int) -> Callable[[Any], tuple[tuple[T, ...], ...]]:
    def read(value: Any) -> tuple[tuple[T, ...], ...]:
        rows = listed(listed(reader, most), most)(value.tolist() if hasattr(value, "tolist") else value)
        if not rows or any(len(row) != len(rows) for row in rows):
            raise ValueError("a matrix must be square, as in [[0, -1], [1, 0]]")
        return rows

    return read


MOST_SITES = 2**29


def extents(value: Any, fewest: int = 2) -> tuple[int, ...]:
    value = [value] if fewest == 1 and not is_list(value) else value
    if not is_list(value) or not fewest <= len(value) <= 4:
        raise ValueError(f"must be a list of {fewest} to 4 extents, time last, such as [8, 8, 8, 4]")
    try:
        shape = tuple(map(whole(1, MOST_SITES), value))
    except ValueError as error:
        raise ValueError(f"each extent {error}") from None
    if math.prod(shape) > MOST_SITES:
        raise ValueError(f"has {math.prod(shape):.3g} sites, more than the {MOST_SITES:.3g} that memory can address")
    return shape
