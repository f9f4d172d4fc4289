"""The figures that `argand bench` prints."""

import math
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from llvmlite import binding

from argand.compute.target import Simd
from argand.dynamics.ensemble import Ensemble, Process
from argand.job import examples, resources
from argand.models import HeavyDense, YangMills
from argand.report.text import table
from argand.version import __version__

SHAPES = ((8, 8, 8, 8), (16, 16, 16, 16), (24, 24, 24, 24), (20, 12, 12, 10), (9, 9, 9, 9))
_STEP, _STEPS_PER_ROW = 0.004, 10
_LINKS_PER_CALL, _ROUNDS = 10**6, 5


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str


@dataclass(frozen=True)
class Work:
    call: Callable[[], object]
    links: int  # that a call updates


def fastest(*works: Work, rounds: int = _ROUNDS) -> list[float]:
    """Nanoseconds per link, at best. The works take turns, so that a busy machine slows them alike."""
    best = [math.inf] * len(works)
    for _ in range(rounds):
        for k, work in enumerate(works):
            began = time.perf_counter()
            work.call()
            best[k] = min(best[k], (time.perf_counter() - began) * 1e9 / work.links)
    return best


def euler(shape: tuple[int, ...], replicas: int = 1) -> Process:
    """The bare step with its noise. β is complex, since a real action takes a cheaper path."""
    model = YangMills(lattice=shape, beta=6 + 0.01j)
    return Process(
        model=model, replicas=replicas, seed=1, step=_STEP, measure_every=1e5, scheme="euler", adaptive=False, sweeps=0
    )


def _links(process: Process) -> int:
    return process.replicas * process.model.link_count


def started(process: Process, threads: int = 1) -> Ensemble:
    ensemble = resources.ensemble(process, threads, "cpu")
    ensemble.start()
    ensemble.creep(1)
    return ensemble


def steps(process: Process, threads: int = 1) -> Work:
    ensemble, count = started(process, threads), -(-_LINKS_PER_CALL // _links(process))
    return Work(lambda: ensemble.creep(count), count * _links(process))


def _rows(process: Process) -> Work:
    ensemble = started(replace(process, measure_every=_STEP * _STEPS_PER_ROW))
    ensemble.advance(1)
    return Work(lambda: ensemble.advance(1), _STEPS_PER_ROW * _links(process))


def sweeps(shape: tuple[int, ...]) -> Work:
    count = -(-_LINKS_PER_CALL // _links(euler(shape)))
    ensemble = started(replace(euler(shape), sweeps=count))
    return Work(ensemble.machine.compile(ensemble.cooling()), count * _links(ensemble.process))


def label(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))


def _kernels() -> Iterator[Figure]:
    for shape in SHAPES:
        yield Figure(f"Euler step, {label(shape)}", fastest(steps(euler(shape)))[0], "ns per link")
    yield Figure("Euler step, 8 replicas of 4x4x4x4", fastest(steps(euler((4, 4, 4, 4), 8)))[0], "ns per link")
    for shape in SHAPES[:2]:
        yield Figure(f"cooling sweep, {label(shape)}", fastest(sweeps(shape))[0], "ns per link")
    for shape in SHAPES[:2]:
        heavy = replace(euler(shape), model=HeavyDense(lattice=shape, beta=6.2, kappa=0.12, mu=1.1), adaptive=True)
        bare, full, default = fastest(
            steps(euler(shape)), _rows(heavy), steps(replace(heavy, scheme="second-order", sweeps=None))
        )
        yield Figure(f"heavy quarks, step control and measuring, {label(shape)}", 100 * (full / bare - 1), "% more")
        yield Figure(f"heavy-dense second-order step with cooling, {label(shape)}", default, "ns per link")
    for shape in SHAPES[:2] if resources.cores() > 1 else ():
        one, two = fastest(steps(euler(shape)), steps(euler(shape), threads=2))
        yield Figure(f"two threads, {label(shape)}", one / two, "times one")


def _memory() -> Figure:
    process = replace(euler(SHAPES[1]), scheme="second-order", sweeps=None, measure_every=_STEP)
    started(process).advance(1)  # compiles
    tracemalloc.start()
    started(process).advance(1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return Figure(
        f"memory, second order with cooling, {label(SHAPES[1])}", peak / (_links(process) * 144), "copies of the links"
    )


def _start_up() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "run.toml").write_text(examples.text("heavy-dense"))
        command = [
            sys.executable,
            "-m",
            "argand",
            "run",
            "run.toml",
            "--set=langevin.time=1e-9",
            "--set=langevin.thermalise=0",
        ]
        for name in "first run, with compiling", "later run":
            began = time.perf_counter()
            subprocess.run(
                command, cwd=folder, env=os.environ | {"NUMBA_CACHE_DIR": folder}, check=True, capture_output=True
            )
            yield Figure(f"{name}, to one measurement and out", time.perf_counter() - began, "s")


def measure() -> list[Figure]:
    return [*_kernels(), _memory(), *_start_up()]


def document(figures: list[Figure]) -> dict[str, Any]:
    return {
        "version": __version__,
        "cpu": binding.get_host_cpu_name(),
        "lanes": Simd.native().width,
        "figures": {figure.name: {"value": figure.value, "unit": figure.unit} for figure in figures},
    }


def text(figures: list[Figure]) -> str:
    heading = "argand {version} on {cpu} with {lanes} lanes: SL(3,C), double precision, one thread".format(
        **document([])
    )
    return "\n".join([heading, *table([(figure.name, f"{figure.value:7.2f}", figure.unit) for figure in figures])])
