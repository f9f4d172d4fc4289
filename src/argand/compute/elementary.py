"""Elementary functions in lanes, of real and of complex values, without branches or tables.

They are right to a few units of rounding of their largest part. Cuts lie along the negative real axis, which counts
as above them.
"""

import math
from functools import reduce
from typing import Any

import numpy as np

from argand.compute.complex import Complex
from argand.compute.lanes import Real, Value, blend, in_lanes, magnitude, maximum, minimum, sqrt, where

ONE = 0x3FF0000000000000  # the bits of 1.0
_EXPONENT = 0x7FF << 52
_ROUND = 1.5 * 2.0**52  # adding it leaves the nearest integer in the lowest bits
_LOG_2 = (0.6931471803691238, 1.9082149292705877e-10)  # in parts whose multiples are exact
_PI = (3.1415926534682512, 1.2154201012607932e-10, 4.044532497591901e-21)
_HIGHEST_EXPONENT = 708.0
bits = np.frompyfunc(Value.bits, 1, 1)


def polynomial(x: Any, coefficients: list[float]) -> Any:
    """This and `log_of_positive` also take arrays of values."""
    return reduce(lambda total, coefficient: x * total + coefficient, coefficients[-2::-1], coefficients[-1])


def _series(x: Value, terms: int, sign: int) -> tuple[Value, Value]:
    """cosh and sinh, or with a sign of −1 cos and sin."""
    even, odd = (polynomial(x * x, [sign**k / math.factorial(2 * k + one) for k in range(terms)]) for one in (0, 1))
    return even, odd * x


def _reduced(x: Value, period: tuple[float, ...]) -> tuple[Value, Value]:
    """k in the lowest bits of an integer, and the small r, with x = k · period + r."""
    shifted = x * (1 / sum(period)) + _ROUND
    return shifted.bits(), reduce(lambda r, part: r - (shifted - _ROUND) * part, period, x)


def exp(x: Value) -> Value:
    k, r = _reduced(x, _LOG_2)
    even, odd = _series(r, 7, 1)
    beyond = where(x > 0, math.inf, 0.0)
    return where(magnitude(x) > _HIGHEST_EXPONENT, beyond, (even + odd) * ((k << 52) + ONE).bits())


def cosh_sinh(x: Value) -> tuple[Value, Value]:
    k, r = _reduced(x, _LOG_2)
    even, odd = _series(r, 7, 1)
    up, down = ((k << 52) + (ONE - 2**52)).bits(), ((ONE - 2**52) - (k << 52)).bits()  # 2ᵏ/2 and 2⁻ᵏ/2
    up = where(magnitude(x) > _HIGHEST_EXPONENT, math.inf, up)
    return even * (up + down) + odd * (up - down), even * (up - down) + odd * (up + down)


def cos_sin(x: Value) -> tuple[Value, Value]:
    k, r = _reduced(x, _PI)
    cos, sin = ((part.bits() ^ (k << 63)).bits() for part in _series(r, 11, -1))
    return cos, sin


def log_of_positive(x: Any, terms: int = 10) -> Any:
    """x = 2ᵉ m with m within √2 of 1, and log m = 2 artanh((m − 1) / (m + 1))."""
    biased = (bits(x) + (ONE - 0x3FE6A09E667F3BCD)) >> 52
    m = bits(bits(x) - (biased << 52) + ONE)
    exponent = bits(biased | 0x4330000000000000) - (2.0**52 + 1023)
    s = (m - 1) / (m + 1)
    return s * polynomial(s * s, [2 / (2 * k + 1) for k in range(terms)]) + exponent * math.log(2)


def _angle(x: Value, y: Value) -> Value:
    """From its value in the first octant, which is measured from the nearer of 0 and π/4."""
    low, high = minimum(magnitude(x), magnitude(y)), maximum(magnitude(x), magnitude(y))
    far = low > high * math.tan(math.pi / 8)
    t = where(far, low - high, low) / where(far, low + high, high)
    angle = t * polynomial(t * t, [(-1) ** k / (2 * k + 1) for k in range(20)]) + where(far, math.pi / 4, 0.0)
    angle = where(magnitude(y) > magnitude(x), math.pi / 2 - angle, angle)
    angle = where(x < 0, math.pi - angle, angle)
    return where(y < 0, -angle, angle)


# Of complex values


def _parts(z: Complex) -> tuple[Value, Value]:
    return in_lanes(z.re), in_lanes(z.im)


def _near_one(z: Complex) -> tuple[Complex, Value]:
    """z · scale and the scale, a power of two such that |z · scale|² can neither overflow nor underflow."""
    x, y = _parts(z)
    scale = ((0x7FE << 52) - ((magnitude(x) + magnitude(y)).bits() & _EXPONENT)).bits()
    return z * scale, scale


def _vanishes(z: Complex) -> Value:
    x, y = _parts(z)
    return x.equals(0.0) & y.equals(0.0)


def reciprocal(z: Complex) -> Complex:
    w, scale = _near_one(z)
    return w.conjugate() * (scale / w.abs2())


def complex_exp(z: Complex) -> Complex:
    x, y = _parts(z)
    return Complex(*cos_sin(y)) * exp(x)


def complex_cos_sin(z: Complex) -> tuple[Complex, Complex]:
    x, y = _parts(z)
    (cos, sin), (cosh, sinh) = cos_sin(x), cosh_sinh(y)
    return Complex(cos * cosh, -sin * sinh), Complex(sin * cosh, cos * sinh)


def complex_log(z: Complex) -> Complex:
    w, scale = _near_one(z)
    halvings = ((scale.bits() >> 52) | 0x4330000000000000).bits() - (2.0**52 + 1023)
    size: Real = 0.5 * log_of_positive(w.abs2()) - halvings * math.log(2)
    return Complex(where(_vanishes(z), -math.inf, where(w.abs2() < math.inf, size, math.nan)), _angle(*_parts(z)))


def complex_sqrt(z: Complex) -> Complex:
    (w, scale), (x, y) = _near_one(z), _parts(z)
    large = sqrt(0.5 * (sqrt(w.abs2()) / scale + magnitude(x)))
    small = where(_vanishes(z), 0.0, 0.5 * y / large)
    return blend(x < 0, Complex(magnitude(small), where(y < 0, -large, large)), Complex(large, small))


def raised(z: Complex, exponent: Complex) -> Complex:
    at_zero = where(_vanishes(exponent), 1.0, where(in_lanes(exponent.re) > 0, 0.0, math.nan))
    return blend(_vanishes(z), Complex(at_zero), complex_exp(exponent * complex_log(z)))
