"""Compiles kernels with Numba, and keeps them in its cache under a hash of all that they depend on."""

import hashlib
import pickle
import sys
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

from argand.compute import arguments
from argand.compute.flow import loop
from argand.compute.lanes import Value, emitting
from argand.compute.plan import Launch
from argand.compute.seals import sealed
from argand.compute.target import Target

KERNEL = numba.void(*[numba.int64] * 6)
_KERNEL_LAYERS = ("formulas", "compute", "lattice", "models", "dynamics", "reweighting/weights")
_compiled: dict[tuple[Any, ...], Any] = {}
_lock = threading.Lock()
_body: Any = None  # each kernel's copy of `_entry` has its own


def _entry(words: int, first: int, last: int, batch: int, team: int, thread: int) -> None:
    _body(words, first, last, batch, team, thread)


def _surroundings() -> bytes:
    """Numba's cache sees no change in an imported file, so the name holds the sources, and the processor too."""
    package = Path(__file__).parents[1]
    sources = [path.read_bytes() for layer in _KERNEL_LAYERS for path in sorted((package / layer).rglob("*.py"))]
    host = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    overrides = numba.config.CPU_NAME, numba.config.CPU_FEATURES, bool(numba.config.ENABLE_AVX)
    machine = f"{sys.implementation.cache_tag} {numba.__version__} {host} {overrides}"
    return hashlib.sha256(b"".join(sources) + machine.encode()).digest()


_SURROUNDINGS = _surroundings()  # at import: after an upgrade the files are no longer the code that runs


def cached(compile_: Callable[..., Any], function: Any, identity: str, **names: Any) -> Any:
    """compile_(cache=True)(function), with the given global names, filed under the identity.

    Each compiled function has cache files of its own, which Numba writes atomically, so jobs that start together
    cannot mix them up. A cache that is read-only, full or damaged costs only the time to compile.
    """
    copy = FunctionType(function.__code__, function.__globals__ | names)
    copy.__qualname__ += "_" + hashlib.sha256(_SURROUNDINGS + identity.encode()).hexdigest()[:24]
    try:
        with sealed(Path(FunctionCache(copy).cache_path), copy.__qualname__):
            return compile_(cache=True)(copy)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):
        return compile_(cache=False)(copy)


def compiled(launch: Launch, target: Target, compile_: Callable[[Launch, Any, str], Any]) -> Any:
    """compile_(launch, target, identity), once for each specialisation of a kernel."""
    key = (launch.kernel, target, launch.signature)
    with _lock:
        if key not in _compiled:
            identity = f"{launch.kernel.__module__}.{launch.kernel.__qualname__}{key[1:]}"
            _compiled[key] = compile_(replace(launch, arguments=arguments.hollow(launch.arguments)), target, identity)
        return _compiled[key]


def is_ours(launch: Launch) -> bool:
    """Only then does the hash cover its source."""
    return launch.kernel.__module__.startswith("argand.")


def for_cpu(launch: Launch, target: Target, identity: str) -> Any:
    """A C function of the signature KERNEL."""

    def emit(context: Any, b: ir.IRBuilder, signature: Any, parameters: list[ir.Value]) -> ir.Value:
        words, first, last, *copies = map(Value, parameters)
        with emitting(b, target):
            given = arguments.unpacked(launch.arguments, words, copies)
            for item in loop(first, last):
                launch.kernel(item, *given)
        return context.get_dummy_value()

    body = intrinsic(lambda _, words, first, last, batch, team, thread: (KERNEL, emit))
    return cached(lambda cache: numba.cfunc(KERNEL, cache=cache and is_ours(launch)), _entry, identity, _body=body)
