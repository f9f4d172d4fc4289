"""How a kernel's arguments reach it.

Arrays, floats, complex numbers and NumPy integers travel as 64-bit words at each launch, so changing a coupling or
an extent compiles nothing. Tuples and dataclasses are passed member by member. All else is compiled in.
"""

import dataclasses
from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

from argand.compute.arrays import Array, Scope
from argand.compute.complex import Complex
from argand.compute.lanes import Value, builder, target, where
from argand.compute.target import F32, F64, I32, I64


def replaced(argument: Any, change: Callable[[Any], Any], kinds: Any = Array | float | complex | np.integer) -> Any:
    """The argument with everything in it of these kinds changed; by default, with everything that travels."""
    if isinstance(argument, kinds):
        return change(argument)
    if isinstance(argument, tuple):
        return tuple(replaced(member, change, kinds) for member in argument)
    if dataclasses.is_dataclass(argument) and not isinstance(argument, type):
        copy = object.__new__(type(argument))  # past __init__, whose checks are for the host's numbers
        for field in dataclasses.fields(argument):
            object.__setattr__(copy, field.name, replaced(getattr(argument, field.name), change, kinds))
        return copy
    return argument


def signature(arguments: tuple[Any, ...]) -> str:
    """Everything about the arguments that the compiled code depends on."""

    def kind(leaf: Any) -> str:
        if isinstance(leaf, Array):
            return f"{type(leaf).__name__}({leaf.data.dtype})"
        return "float" if isinstance(leaf, float) else "complex" if isinstance(leaf, complex) else "integer"

    return repr(replaced(arguments, kind))


def hollow(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """With empty arrays: enough to compile with, and a compiled kernel then keeps no lattice alive."""
    return replaced(arguments, lambda x: type(x)(np.empty(0, x.data.dtype), x.scope) if isinstance(x, Array) else x)


def packed(arguments: tuple[Any, ...], address: Callable[[Array], int]) -> np.ndarray:
    words: list[int] = []

    def pack(leaf: Any) -> None:
        if isinstance(leaf, Array):
            words.extend((address(leaf), leaf.data.strides[0] * (leaf.scope != Scope.SHARED) << 2 | leaf.scope))
        else:
            words.extend(np.array([leaf], np.int64 if isinstance(leaf, np.integer) else None).view(np.int64))

    replaced(arguments, pack)
    return np.array(words, np.int64)


def unpacked(arguments: tuple[Any, ...], start: Value, copies: list[Value]) -> tuple[Any, ...]:
    """The arguments as the kernel sees them. `copies` says which batch, team and thread it is.

    An array's scope travels with its stride, so that one kernel serves a batch's arrays and a team's.
    """
    pointer = builder().inttoptr(start.code, I64.as_pointer(target().address_space))
    words = (Value(builder().load(builder().gep(pointer, [I64(k)]))) for k in count())

    def unpack(leaf: Any) -> Any:
        if isinstance(leaf, Array):
            first, word = next(words), next(words)
            copy = where((word & 2) > 0, where((word & 1) > 0, copies[2], copies[1]), copies[0])
            address = first + (word >> 2) * copy
            element = {"d": F64, "f": F32}.get(leaf.data.dtype.char, I32)
            return type(leaf)(builder().inttoptr(address.code, element.as_pointer(target().address_space)), leaf.scope)
        if isinstance(leaf, complex):
            return Complex(next(words).bits(), next(words).bits())
        return next(words).bits() if isinstance(leaf, float) else next(words)

    return replaced(arguments, unpack)
