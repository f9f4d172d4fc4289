"""Ordinary Numba functions that a kernel calls, for work that is not the same few instructions in every lane.

They need a target of one lane, where a field is plain complex memory.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numpy.typing import ArrayLike

from argand.compute import blas
from argand.compute.arrays import Array, Table
from argand.compute.compiler import cached
from argand.compute.lanes import Value, builder, target, uniform
from argand.compute.target import F64

type Function = Callable[[np.ndarray, np.ndarray, np.ndarray], float]
_SIGNATURE = numba.float64(*[numba.types.CPointer(numba.complex128), numba.int64] * 3)
_loaded: dict[Function, Any] = {}
_lock = threading.Lock()
_function: Any = None  # each routine's copy of `_entry` has its own


def _entry(source: Any, sources: int, into: Any, results: int, parameters: Any, count: int) -> float:
    return _function(numba.carray(source, sources), numba.carray(into, results), numba.carray(parameters, count))


@dataclass(frozen=True)
class Routine:
    """function(source, into, parameters), of three complex vectors, which returns a real number."""

    address: np.int64
    parameters: Table
    count: np.int64

    @classmethod
    def of(cls, function: Any, parameters: ArrayLike) -> Routine:
        with _lock:
            if function not in _loaded:
                blas.link()
                name = f"{function.__module__}.{function.__qualname__}"
                _loaded[function] = cached(partial(numba.cfunc, _SIGNATURE), _entry, name, _function=function)
        return cls(np.int64(_loaded[function].address), Table.of(parameters, complex), np.int64(np.size(parameters)))

    def __call__(self, source: Array, sources: int, into: Array, results: int | np.int64) -> Value:
        assert target().width == 1
        vectors: list[tuple[Array, Any]] = [(source, sources), (into, results), (self.parameters, self.count)]
        given = [code for array, size in vectors for code in (array.data, uniform(size).code)]
        kind = ir.FunctionType(F64, [code.type for code in given])
        return Value(builder().call(builder().inttoptr(uniform(self.address).code, kind.as_pointer()), given))
