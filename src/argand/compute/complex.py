"""Complex numbers in lanes. A part that is known to be zero costs nothing."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from argand.compute.lanes import Real, Value


def _is_zero(x: Real) -> bool:
    return not isinstance(x, Value) and x == 0


def _add_product(total: Real, x: Real, y: Real) -> Real:
    return total if _is_zero(x) or _is_zero(y) else total + x * y


@dataclass(frozen=True, eq=False)
class Complex:
    re: Real
    im: Real = 0.0

    @staticmethod
    def of(x: Scalar) -> Complex:
        if isinstance(x, Complex):
            return x
        return Complex(x) if isinstance(x, Value) else Complex(float(x.real), float(x.imag))

    def __add__(self, other: Scalar) -> Complex:
        z = Complex.of(other)
        return Complex(self.re + z.re, self.im + z.im)

    def __sub__(self, other: Scalar) -> Complex:
        return self + -Complex.of(other)

    def __neg__(self) -> Complex:
        return Complex(-self.re, -self.im)

    def __mul__(self, other: Scalar) -> Complex:
        return dot([self], [other])

    __radd__, __rmul__ = __add__, __mul__

    def conjugate(self) -> Complex:
        return Complex(self.re, -self.im)

    def abs2(self) -> Real:
        return _add_product(self.re * self.re, self.im, self.im)

    def reciprocal(self) -> Complex:
        return self.conjugate() * (1 / self.abs2())

    def parts(self) -> list[Real]:
        return [self.re, self.im]

    def rebuilt(self, parts: list[Real]) -> Complex:
        return Complex(*parts)


type Scalar = Complex | Value | complex


def dot(xs: Iterable[Scalar], ys: Iterable[Scalar], start: Scalar = 0.0) -> Complex:
    """start + Σ x y, as one chain of fused multiply-adds."""
    re, im = Complex.of(start).parts()
    for x, y in zip(map(Complex.of, xs), map(Complex.of, ys), strict=True):
        re = _add_product(_add_product(re, x.re, y.re), -x.im, y.im)
        im = _add_product(_add_product(im, x.re, y.im), x.im, y.re)
    return Complex(re, im)
