"""SciPy's BLAS and LAPACK for functions that Numba compiles. Matrices are complex and contiguous, row by row."""

import ctypes
import threading
import weakref
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from argand.compute.target import I32

PLAIN, DAGGER = np.int64(ord("N")), np.int64(ord("C"))  # Numba would compile anew for each plain integer
_VECTORS, _UPPER, _BLOCK = ord("V"), ord("U"), 32
_ROUTINES = {"blas": ("zgemm",), "lapack": ("zgetrf", "zgetri", "zheevd", "zgeev")}
_THREAD_CONTROLS = (
    ("scipy_openblas_get_num_threads", "scipy_openblas_set_num_threads"),
    ("openblas_get_num_threads", "openblas_set_num_threads"),
    ("MKL_Get_Max_Threads", "MKL_Set_Num_Threads"),
)

# For functions that only compiled code calls. With fastmath, code that is loaded from the cache would round otherwise
# than code that has just been compiled, and a resumed run would part from the first.
compiled = numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


@cache
def link() -> None:
    """Before code that calls them is compiled or loaded. It knows them by name, so it can be cached."""
    for library, names in _ROUTINES.items():
        for name in names:
            binding.add_symbol(f"argand_{name}", get_cython_function_address(f"scipy.linalg.cython_{library}", name))


class _Threads:
    """Threads take replicas, so BLAS must start none of its own. Its rounding would depend on them, too."""

    def __init__(self) -> None:
        self._lock, self._holders, self._before = threading.RLock(), 0, 1

    @staticmethod
    @cache
    def _controls() -> tuple[Callable[[], int], Callable[[int], Any]]:
        from scipy.linalg import cython_blas

        library = ctypes.CDLL(cython_blas.__file__)
        found = [(library[get], library[put]) for get, put in _THREAD_CONTROLS if hasattr(library, put)]
        return found[0] if found else (int, int)

    def one_while(self, holder: object) -> None:
        """For as long as the holder lives."""
        get, put = self._controls()
        with self._lock:
            self._before, self._holders = self._before if self._holders else get(), self._holders + 1
            put(1)
        weakref.finalize(holder, self._release)

    def _release(self) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._controls()[1](self._before)


THREADS = _Threads()


@intrinsic(prefer_literal=True)
def _fortran(_: Any, name: Any, arguments: Any) -> Any:
    """Passes all by reference, and returns what LAPACK leaves in the last."""

    def emit(context: Any, b: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
        pointers = []
        for kind, value in zip(arguments, cgutils.unpack_tuple(b, given[1]), strict=True):
            if isinstance(kind, numba.types.Array):
                assert kind.layout == "C"
                pointer = context.make_array(kind)(context, b, value).data
            else:
                whole = isinstance(kind, numba.types.Integer)
                pointer = cgutils.alloca_once_value(b, b.trunc(value, I32) if whole else value)
            pointers.append(b.bitcast(pointer, cgutils.voidptr_t))
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
        b.call(cgutils.get_or_insert_function(b.module, kind, f"argand_{name.literal_value}"), pointers)
        return b.load(b.bitcast(pointers[-1], I32.as_pointer()))

    return numba.int32(name, arguments), emit


@compiled
def blank(count: int, rows: int, columns: int) -> np.ndarray:
    return np.empty((count, rows, columns), np.complex128)


@compiled
def multiply(into: np.ndarray, a: np.ndarray, of_a: int, b: np.ndarray, of_b: int, kept: float) -> None:
    """into = a b + kept × into, where each factor is PLAIN or its DAGGER."""
    (rows, columns), inner = into.shape, a.shape[1 if of_a == PLAIN else 0]
    _fortran(
        "zgemm", (of_b, of_a, columns, rows, inner, 1 + 0j, b, b.shape[1], a, a.shape[1], kept + 0j, into, columns)
    )


@compiled
def invert(a: np.ndarray) -> None:
    """In place. What is singular becomes NaN."""
    n = len(a)
    pivots, work = np.empty(n, np.int32), blank(1, _BLOCK, n)
    _fortran("zgetrf", (n, n, a, n, pivots, 0))
    if _fortran("zgetri", (n, a, n, pivots, work, work.size, 0)):
        a.fill(np.nan)


@compiled
def diagonalise(a: np.ndarray) -> np.ndarray:
    """The rising eigenvalues of a Hermitian matrix, which is replaced by V†, where a = V diag V†."""
    n = len(a)
    values, work = np.empty(n), blank(1, n + 2 * _BLOCK, n)
    reals, integers = np.empty(2 * n * n + 5 * n + 1), np.empty(5 * n + 3, np.int32)
    _fortran(
        "zheevd", (_VECTORS, _UPPER, n, a, n, values, work, work.size, reals, reals.size, integers, integers.size, 0)
    )
    return values


@compiled
def eigenvalues(a: np.ndarray) -> np.ndarray:
    """Of any finite matrix, which is overwritten."""
    n = len(a)
    values, work, reals = np.empty(n, np.complex128), blank(1, 2 * _BLOCK, n), np.empty(2 * n)
    _fortran("zgeev", (PLAIN, PLAIN, n, a, n, values, work, 1, work, 1, work, work.size, reals, 0))
    return values
