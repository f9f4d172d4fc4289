"""The numbers of a kernel. Arithmetic on a `Value` emits its instruction into the kernel being compiled."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from llvmlite import ir

from argand.compute.target import F64, FUSE, I64, Target, call


@dataclass(frozen=True)
class Emitter:
    builder: ir.IRBuilder
    target: Target


_current: ContextVar[Emitter] = ContextVar("emitter")


def builder() -> ir.IRBuilder:
    return _current.get().builder


def target() -> Target:
    return _current.get().target


@contextmanager
def emitting(into: ir.IRBuilder, processor: Target) -> Iterator[None]:
    token = _current.set(Emitter(into, processor))
    try:
        yield
    finally:
        _current.reset(token)


def _operator(floating: str | None, integer: str, reflected: bool = False) -> Callable[[Value, Real | Index], Value]:
    def emit(self: Value, other: Real | Index) -> Value:
        if not isinstance(other, Value | int | float):
            return NotImplemented
        x, y = _alike(other, self) if reflected else _alike(self, other)
        if floating and self.kind == F64:
            return Value(getattr(builder(), floating)(x, y, flags=FUSE))
        return Value(getattr(builder(), integer)(x, y))

    return emit


def _comparison(symbol: str) -> Callable[[Value, Real | Index], Value]:
    def emit(self: Value, other: Real | Index) -> Value:
        compare = builder().fcmp_ordered if self.kind == F64 else builder().icmp_signed
        return Value(compare(symbol, *_alike(self, other)))

    return emit


@dataclass(frozen=True, eq=False)
class Value:
    """A double, a 64-bit integer or a truth value: either one in each lane, or one for all of them."""

    code: ir.Value

    __add__ = __radd__ = _operator("fadd", "add")
    __mul__ = __rmul__ = _operator("fmul", "mul")
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", reflected=True)
    __truediv__, __rtruediv__ = _operator("fdiv", "sdiv"), _operator("fdiv", "sdiv", reflected=True)
    __floordiv__, __mod__ = _operator(None, "udiv"), _operator(None, "urem")
    __and__, __or__, __xor__ = _operator(None, "and_"), _operator(None, "or_"), _operator(None, "xor")
    __lshift__, __rshift__ = _operator(None, "shl"), _operator(None, "lshr")
    __lt__, __le__, __gt__, __ge__, equals = map(_comparison, ("<", "<=", ">", ">=", "=="))

    def __neg__(self) -> Value:
        return Value(target().negate(builder(), self.code))

    def __invert__(self) -> Value:
        return Value(builder().not_(self.code))

    def __bool__(self) -> bool:
        raise TypeError("a kernel's value is not known while it compiles: use `when` or `where`")

    @property
    def kind(self) -> ir.Type:
        return getattr(self.code.type, "element", self.code.type)

    def _shaped(self, kind: ir.Type) -> ir.Type:
        return kind if self.kind == self.code.type else target().lanes(kind)

    def bits(self) -> Value:
        """The same 64 bits, as an integer if this is a double and as a double if not."""
        return Value(builder().bitcast(self.code, self._shaped(I64 if self.kind == F64 else F64)))

    def to_integer(self) -> Value:
        convert = builder().fptosi if self.kind == F64 else builder().zext
        return Value(convert(self.code, self._shaped(I64)))

    def to_double(self) -> Value:
        return Value(builder().sitofp(self.code, self._shaped(F64)))

    def any(self) -> Value:
        """Whether this is true in any lane."""
        return Value(target().any(builder(), self.code))

    def first(self) -> Value:
        """As one number, where all lanes hold the same."""
        return Value(target().first(builder(), self.code))

    def swap(self, distance: int) -> Value:
        return Value(target().swap(builder(), self.code, distance))

    def parts(self) -> list[Real]:
        return [self]

    def rebuilt(self, parts: list[Real]) -> Value:
        return in_lanes(parts[0])


type Real = Value | float
type Index = Value | int | np.integer
type Truth = Value | bool


class Composite(Protocol):
    """A thing made of reals, such as a matrix, that can be taken apart to be stored or selected."""

    def parts(self) -> list[Real]: ...
    def rebuilt(self, parts: list[Real]) -> Self: ...


def _code(x: Real | Index, kind: ir.Type) -> ir.Value:
    return x.code if isinstance(x, Value) else kind(float(x) if kind == F64 else x)


def _alike(*operands: Real | Index) -> list[ir.Value]:
    """The operands in one type: constants take that of the values, and all are in lanes if one is."""
    kind = next((x.kind for x in operands if isinstance(x, Value)), F64)
    codes = [_code(x, kind) for x in operands]
    if all(code.type == kind for code in codes):
        return codes
    return [_splat(code) for code in codes]


def _splat(code: ir.Value) -> ir.Value:
    return target().splat(builder(), code)


def uniform(index: Index) -> Value:
    return Value(_code(index, I64))


def in_lanes(x: Real) -> Value:
    return Value(_splat(_code(x, F64)))


def where(mask: Truth, yes: Real, no: Real) -> Value:
    x, y = _alike(yes, no)
    if not isinstance(mask, Value):
        return Value(x if mask else y)
    if mask.kind != mask.code.type:
        x, y = _splat(x), _splat(y)
    return Value(builder().select(mask.code, x, y))


def blend[C: Composite](mask: Truth, yes: C, no: C) -> C:
    """`where` for composites."""
    return yes.rebuilt([where(mask, x, y) for x, y in zip(yes.parts(), no.parts(), strict=True)])


def maximum(x: Value, y: Real) -> Value:
    """y if either is NaN, and so for `minimum`."""
    return where(x > y, x, y)


def minimum(x: Value, y: Real) -> Value:
    return where(x < y, x, y)


def _function(name: str) -> Callable[[Real], Value]:
    def emit(x: Real) -> Value:
        code = _code(x, F64)
        suffix = "f64" if code.type == F64 else f"v{code.type.count}f64"
        return Value(call(builder(), f"llvm.{name}.{suffix}", code))

    return emit


sqrt, ceil = _function("sqrt"), _function("ceil")


def magnitude(x: Value) -> Value:
    return (x.bits() & (2**63 - 1)).bits()
