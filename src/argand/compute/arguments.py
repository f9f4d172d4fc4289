"""How a kernel's arguments reach it.

Arrays, floats, complex numbers and NumPy integers travel as 64-bit words at each launch, so changing a coupling or
an extent compiles nothing. Tuples and dataclasses are passed member by member. All else is compiled in.
"""

import dataclasses
from collections.abc import Callable
from functools import cache
from itertools import count
from typing import Any

import numpy as np

from argand.compute.arrays import Array, Scope
from argand.compute.complex import Complex
from argand.compute.lanes import Value, builder, target, where
from argand.compute.target import F32, F64, I32, I64

_TRAVELS = (Array, float, complex, np.integer)


@cache
def _field_names(kind: type) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(kind)) if dataclasses.is_dataclass(kind) else ()


def replaced(argument: Any, change: Callable[[Any], Any], kinds: Any = _TRAVELS) -> Any:
    """The argument with everything in it of these kinds changed; by default, with everything that travels."""
    if isinstance(argument, kinds):
        return change(argument)
    if isinstance(argument, tuple):
        return tuple([replaced(member, change, kinds) for member in argument])
    if names := _field_names(argument.__class__):
        copy = object.__new__(type(argument))  # past __init__, whose checks are for the host's numbers
        for name in names:
            object.__setattr__(copy, name, replaced(getattr(argument, name), change, kinds))
        return copy
    return argument


def taken_apart(argument: Any, seen: dict[int, tuple[str, list[Any]]]) -> tuple[str, list[Any]]:
    """A signature of what is compiled in, and the things that travel. Arguments share most of their members."""
    if isinstance(argument, Array):
        return f"{type(argument).__name__}({argument.data.dtype.char})", [argument]
    if isinstance(argument, _TRAVELS):
        kind = "float" if isinstance(argument, float) else "complex" if isinstance(argument, complex) else "integer"
        return kind, [argument]
    if id(argument) not in seen:
        if isinstance(argument, tuple) or (names := _field_names(argument.__class__)):
            members = argument if isinstance(argument, tuple) else [getattr(argument, name) for name in names]
            parts = [taken_apart(member, seen) for member in members]
            text = f"{type(argument).__qualname__}({', '.join([text for text, _ in parts])})"
            seen[id(argument)] = text, [leaf for _, leaves in parts for leaf in leaves]
        else:
            seen[id(argument)] = repr(argument), []
    return seen[id(argument)]


def hollow(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """With empty arrays: enough to compile with, and a compiled kernel then keeps no lattice alive."""
    return replaced(arguments, lambda x: type(x)(np.empty(0, x.data.dtype), x.scope) if isinstance(x, Array) else x)


def packed(leaves: list[Any], address: Callable[[Array], int]) -> np.ndarray:
    def words(leaf: Any) -> list[int]:
        if isinstance(leaf, Array):
            return [address(leaf), leaf.data.strides[0] * (leaf.scope != Scope.SHARED) << 2 | leaf.scope]
        return np.array([leaf], np.int64 if isinstance(leaf, np.integer) else None).view(np.int64).tolist()

    known = {key: words(leaf) for key, leaf in {id(leaf): leaf for leaf in leaves}.items()}
    return np.array([word for leaf in leaves for word in known[id(leaf)]], np.int64)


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
