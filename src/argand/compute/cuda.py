"""An NVIDIA card, through numba-cuda. Importing this needs that package, but no card."""

import warnings
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
from llvmlite import ir

from argand.compute import arguments, compiler
from argand.compute.flow import when
from argand.compute.lanes import Value, emitting
from argand.compute.machine import in_turn
from argand.compute.plan import Launch
from argand.compute.simt import Simt, register
from argand.compute.target import I32, Target

vars(np).setdefault(
    "row_stack", np.vstack
)  # NumPy 2.5 dropped this name, without which numba-cuda 0.30 does not import

from cuda.bindings import driver  # noqa: E402
from numba import cuda  # noqa: E402
from numba.cuda.extending import intrinsic  # noqa: E402

SIGNATURE = numba.void(*[numba.int64] * 6)
_WARPS_PER_BLOCK = 4
_body: Any = None  # each kernel's copy of `_entry` has its own


def _entry(words: int, first: int, items: int, warps: int, flags: int, stride: int) -> None:
    _body(words, first, items, warps, flags, stride)


def _through(decorator: Callable[..., Any], launch: Launch, target: Target, identity: str) -> Any:
    """A warp takes one item of one batch."""

    def emit(context: Any, b: ir.IRBuilder, signature: Any, parameters: list[ir.Value]) -> ir.Value:
        words, first, items, warps, flags, stride = map(Value, parameters)
        with emitting(b, target):
            warp = Value(register(b, "ctaid.x")) * _WARPS_PER_BLOCK + Value(register(b, "tid.x")) // target.width
            with when(warp < warps):
                batch = warp // items
                flag = b.load(b.inttoptr((flags + batch * stride).code, I32.as_pointer(target.address_space)))
                with when(Value(flag).to_integer() > 0):
                    given = arguments.unpacked(launch.arguments, words, [batch, batch, batch])
                    launch.kernel(first + warp - batch * items, *given)
        return context.get_dummy_value()

    body = intrinsic(lambda _, words, first, items, warps, flags, stride: (SIGNATURE, emit))
    return compiler.cached(decorator, _entry, identity, _body=body)


def _for_card(launch: Launch, target: Target, identity: str) -> Any:
    def decorator(cache: bool) -> Any:
        return cuda.jit(SIGNATURE, cache=cache and compiler.is_ours(launch))

    return _through(decorator, launch, target, f"{identity} {cuda.get_current_device().compute_capability}")


def ptx(launch: Launch, capability: tuple[int, int] = (9, 0)) -> str:
    """The launch's kernel for a card that need not be here."""
    return _through(lambda cache: partial(cuda.compile_ptx, sig=SIGNATURE, cc=capability), launch, Simt(), "")[0]


def cards() -> int:
    return len(cuda.gpus) if cuda.is_available() else 0


def _checked(function: Callable[..., Any], *arguments: Any) -> Any:
    status, *results = function(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"CUDA failed in {function.__name__}: {status!r}")
    return results[0] if results else None


class CudaCard:
    target: Target = Simt()

    def __init__(self, number: int) -> None:
        name = cuda.select_device(number).name
        self.name = name.decode() if isinstance(name, bytes) else name
        self._recorder = cuda.stream()

    def free_memory(self) -> int:
        cuda.current_context().deallocations.clear()  # Numba frees late
        return cuda.current_context().get_memory_info().free

    def holding(self, content: np.ndarray) -> Any:
        return cuda.to_device(content)

    def address(self, buffer: Any) -> int:
        return buffer.__cuda_array_interface__["data"][0]

    def upload(self, buffer: Any, content: np.ndarray) -> None:
        buffer.copy_to_device(content)

    def download(self, buffer: Any, content: np.ndarray) -> None:
        buffer.copy_to_host(content)

    def launching(self, launch: Launch, words: int, batches: int, flags: int, stride: int) -> Callable[[], None]:
        kernel, warps = compiler.compiled(launch, self.target, _for_card), batches * len(launch.items)
        with warnings.catch_warnings(action="ignore"):  # that a few warps do not fill the card
            configured = kernel[-(-warps // _WARPS_PER_BLOCK), _WARPS_PER_BLOCK * self.target.width, self._recorder]
        return partial(configured, words, launch.items.start, len(launch.items), warps, flags, stride)

    def together(self, launches: list[Callable[[], None]]) -> Callable[[], None]:
        """As a CUDA graph, since one launch from Python takes as long as a kernel at 16⁴."""
        stream = driver.CUstream(self._recorder.__cuda_stream__()[1])
        _checked(driver.cuStreamBeginCapture, stream, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)
        in_turn(launches)
        graph = _checked(driver.cuStreamEndCapture, stream)
        runnable = _checked(driver.cuGraphInstantiate, graph, 0)
        _checked(driver.cuGraphDestroy, graph)
        replay = partial(_checked, driver.cuGraphLaunch, runnable, driver.CUstream(0))
        weakref.finalize(replay, driver.cuGraphExecDestroy, runnable).atexit = False
        return replay
