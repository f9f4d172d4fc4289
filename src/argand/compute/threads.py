"""The compiled loop in which a thread follows a plan, so that no Python runs between steps."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from argand.compute.compiler import KERNEL, cached
from argand.compute.target import I32, I64

# The instructions: LAUNCH kernel, words, first item, items; JUMP_UNLESS flag, its stride, line; JUMP _, _, line.
LAUNCH, JUMP_UNLESS, JUMP = range(3)
_SPINS = 2000  # before a waiting thread lets others have its core


@intrinsic
def _call(_: Any, kernel: Any, arguments: Any) -> Any:
    def emit(context: Any, b: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
        kind = ir.FunctionType(ir.VoidType(), [I64] * len(KERNEL.args))
        b.call(b.inttoptr(given[0], kind.as_pointer()), cgutils.unpack_tuple(b, given[1]))
        return context.get_dummy_value()

    return numba.void(kernel, arguments), emit


@intrinsic
def _read(_: Any, address: Any) -> Any:
    def emit(context: Any, b: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
        return b.load_atomic(b.inttoptr(given[0], I32.as_pointer()), "acquire", 4)

    return numba.int32(address), emit


@intrinsic
def _increment(_: Any, address: Any) -> Any:
    def emit(context: Any, b: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> ir.Value:
        return b.atomic_rmw("add", b.inttoptr(given[0], I32.as_pointer()), I32(1), "acq_rel")

    return numba.int32(address), emit


_give_way = numba.types.ExternalFunction("sched_yield", numba.int32())


def _follow(code: np.ndarray, work: np.ndarray, thread: int, size: int, arrivals: int) -> None:
    """Do one member's share of a team's (batch, workspace) pairs. Members meet after each instruction."""
    meetings, member = 0, thread % size
    for turn in range(len(work)):
        batch, workspace, line = work[turn, 0], work[turn, 1], 0
        while line < len(code):
            operation, subject, detail, number = code[line, 0], code[line, 1], code[line, 2], code[line, 3]
            line += 1
            if operation == LAUNCH:
                items = code[line - 1, 4]
                first, last = number + items * member // size, number + items * (member + 1) // size
                _call(subject, (detail, first, last, batch, workspace, thread))
            elif operation == JUMP or _read(subject + batch * detail) == 0:
                line = number
            if size > 1 and operation != JUMP:
                meetings += 1
                _increment(arrivals)
                spins = 0
                while np.int32(_read(arrivals) - meetings * size) < 0:
                    spins += 1
                    if spins > _SPINS:
                        _give_way()


@cache
def follower() -> Callable[..., None]:
    signature = numba.void(numba.int64[:, ::1], numba.int64[:, ::1], *[numba.int64] * 3)
    return cached(partial(numba.njit, signature, nogil=True), _follow, "")
