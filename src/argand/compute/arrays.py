"""Memory that both the host and kernels use. The host goes through `data`; a kernel indexes the array itself."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import ArrayLike, DTypeLike

from argand.compute.complex import Complex
from argand.compute.lanes import Index, Real, Value, builder, in_lanes, target, uniform
from argand.compute.target import F32, F64

_CACHE_LINE = 64


class Scope(IntEnum):
    """Who has a copy of an array. The first axis of `data` counts the copies, and a kernel sees only its own."""

    SHARED = 0
    BATCH = 1  # the replicas that share the lanes
    TEAM = 2  # the threads that work on one batch at a time
    THREAD = 3


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros of which every copy starts a cache line: vector loads are quick, and threads share no line."""
    size = math.prod(shape[1:]) * np.dtype(dtype).itemsize
    pitch = -(-size // _CACHE_LINE) * _CACHE_LINE
    raw = np.zeros(shape[0] * pitch + _CACHE_LINE, np.uint8)
    copies = raw[-raw.ctypes.data % _CACHE_LINE :][: shape[0] * pitch].reshape(shape[0], pitch)
    return copies[:, :size].view(dtype).reshape(shape)


def _number(code: ir.Value) -> Value:
    value = Value(code)
    if value.kind == F32:
        return Value(builder().fpext(code, target().lanes(F64)))
    return value if value.kind == F64 else value.to_integer()


@dataclass(frozen=True)
class Array:
    data: Any  # a NumPy array on the host, a pointer in a kernel
    scope: Scope

    def _at(self, offset: Index) -> ir.Value:
        return builder().gep(self.data, [uniform(offset).code], inbounds=True)


class Table(Array):
    """Unsigned 32-bit integers or doubles, each the same for all lanes. Kernels write only integers."""

    @classmethod
    def of(cls, values: ArrayLike, dtype: DTypeLike) -> Table:
        """For kernels to read. A complex number is two doubles."""
        flat = np.append(np.ravel(values), 0).astype(dtype)  # never empty
        return cls((flat.view(float) if dtype is complex else flat)[None], Scope.SHARED)

    def complex(self, index: Index) -> Complex:
        return Complex(self[2 * index], self[2 * index + 1])

    def __getitem__(self, index: Index) -> Value:
        return _number(builder().load(self._at(index)))

    def __setitem__(self, index: Index, value: Index) -> None:
        target().store_one(builder(), self._at(index), builder().trunc(uniform(value).code, self.data.type.pointee))


class Lanes(Array):
    """Rows with a number for each lane: doubles, singles that kernels see as doubles, or unsigned 32-bit integers."""

    def from_row(self, row: Index) -> Lanes:
        return Lanes(self._at(row * target().width), self.scope)

    def __getitem__(self, row: Index) -> Value:
        return _number(target().load(builder(), self.from_row(row).data))

    def __setitem__(self, row: Index, value: Real) -> None:
        code = in_lanes(value).code
        stored = builder().fptrunc(code, target().lanes(F32)) if self.data.type.pointee == F32 else code
        target().store(builder(), self.from_row(row).data, stored)

    def permuted(self, row: Index, order: Value) -> Value:
        """Each lane reads the lane of the row that `order` names."""
        return Value(target().permute(builder(), self[row].code, order.code))

    def gathered(self, row: Index, offsets: Value) -> Value:
        """Each lane reads the number at its offset from the start of the row."""
        return _number(target().gather(builder(), self.from_row(row).data, offsets.code))

    def first_lane(self, row: Index) -> Value:
        return _number(builder().load(self.from_row(row).data))

    def prefetch(self, rows: int) -> None:
        target().prefetch(builder(), self.data, rows)

    @property
    def value(self) -> Value:
        """The only row."""
        return self[0]

    def set(self, value: Real) -> None:
        self[0] = value
