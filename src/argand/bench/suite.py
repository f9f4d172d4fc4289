"""The figures that `argand bench` prints."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product
from pathlib import Path
from typing import Any

from llvmlite import binding

from argand.bench import flat, quarks
from argand.bench.timing import ONE_THREAD, Work, fastest, started
from argand.dynamics.process import ONE_DRIFT, Process
from argand.job import examples, resources
from argand.job.resources import Hardware
from argand.job.world import World
from argand.models import HeavyDense, YangMills
from argand.report.text import table
from argand.version import __version__

SHAPES = ((8, 8, 8, 8), (16, 16, 16, 16), (24, 24, 24, 24), (20, 12, 12, 10), (9, 9, 9, 9))
CARD_SHAPES = ((32, 32, 32, 32), (16, 16, 16, 16), (48, 48, 48, 48), (24, 24, 24, 12))
_STEP, _STEPS_PER_ROW = 0.004, 10
_LINKS_PER_CALL = {"cpu": 10**6, "cuda": 10**8}


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str


def euler(shape: tuple[int, ...], replicas: int = 1) -> Process:
    """The bare step with its noise. β is complex, since a real action takes a cheaper path."""
    model = YangMills(lattice=shape, beta=6 + 0.01j)
    return Process(
        model=model, replicas=replicas, seed=1, step=_STEP, measure_every=1e5, scheme="euler", adaptive=False, sweeps=0
    )


def _links(process: Process) -> int:
    return process.replicas * process.model.size


def _repeats(process: Process, hardware: Hardware) -> int:
    return -(-_LINKS_PER_CALL[hardware.device] // _links(process))


def steps(process: Process, hardware: Hardware = ONE_THREAD, world: World | None = None, times: int = 1) -> Work:
    ensemble, count = started(process, hardware, world), times * _repeats(process, hardware)
    return Work(lambda: ensemble.creep(count), count * _links(process))


def _rows(process: Process, hardware: Hardware) -> Work:
    ensemble = started(replace(process, measure_every=_STEP * _STEPS_PER_ROW), hardware)
    ensemble.advance(1)
    return Work(lambda: ensemble.advance(1), _STEPS_PER_ROW * _links(process))


def sweeps(shape: tuple[int, ...], hardware: Hardware = ONE_THREAD) -> Work:
    count = _repeats(euler(shape), hardware)
    ensemble = started(replace(euler(shape), sweeps=count), hardware).own
    return Work(ensemble.lattice.machine.compile(ensemble.cooling()), count * _links(ensemble.process))


def heavy_dense(shape: tuple[int, ...], replicas: int = 1) -> Process:
    """At the defaults: second order, adaptive and cooled."""
    model = HeavyDense(lattice=shape, beta=6.2, kappa=0.12, mu=1.1)
    return replace(euler(shape, replicas), model=model, adaptive=True, scheme=ONE_DRIFT, sweeps=None)


def label(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))


def _kernels(hardware: Hardware, shapes: Sequence[tuple[int, ...]], replicas: int) -> Iterator[Figure]:
    def timed(name: str, work: Work) -> Figure:
        return Figure(name, fastest(work)[0], "ns per link")

    for shape in shapes:
        yield timed(f"Euler step, {label(shape)}", steps(euler(shape), hardware))
    yield timed(f"Euler step, {replicas} replicas of 4x4x4x4", steps(euler((4, 4, 4, 4), replicas), hardware))
    for shape in shapes[:2]:
        yield timed(f"cooling sweep, {label(shape)}", sweeps(shape, hardware))
        bare, full = fastest(
            steps(euler(shape), hardware), _rows(replace(heavy_dense(shape), scheme="euler", sweeps=0), hardware)
        )
        yield Figure(f"heavy quarks, step control and measuring, {label(shape)}", 100 * (full / bare - 1), "% more")
        yield timed(f"heavy-dense second-order step with cooling, {label(shape)}", steps(heavy_dense(shape), hardware))


def _flat(hardware: Hardware, replicas: int) -> Iterator[Figure]:
    models = {**flat.FORMULAS, **{f"Bose gas, {label(model.shape)}": model for model in flat.BOSE_GASES}}
    for (name, model), (second_order, scheme) in product(models.items(), enumerate(flat.SCHEMES)):
        [duration] = fastest(flat.steps(flat.process(model, bool(second_order), replicas), hardware))
        yield Figure(f"{name}, {scheme}", duration, "ns per trajectory" if name in flat.FORMULAS else "ns per site")


def _quarks(hardware: Hardware, shapes: Sequence[tuple[int, ...]]) -> Iterator[Figure]:
    for shape in shapes[:2]:
        works, name = quarks.works(shape, hardware), f"{label(shape)}, mass {quarks.MASS}"
        [hopping], (solve, step) = fastest(works.hopping, rounds=9), fastest(works.solve, works.step, rounds=2)
        yield Figure(f"staggered hopping term, {label(shape)}", hopping, "ns per site and source")
        yield Figure(f"staggered solve, {name}", solve, f"ns per site and source, in {works.iterations} iterations")
        yield Figure(f"hopping in that solve, {label(shape)}", 200 * works.iterations * hopping / solve, "%")
        yield Figure(f"staggered second-order step with cooling, {name}", step, "ns per site")


def _threads() -> Iterator[Figure]:
    for shape in SHAPES[:2] if resources.cores() > 1 else ():
        one, two = fastest(steps(euler(shape)), steps(euler(shape), Hardware(threads=2)))
        yield Figure(f"two threads, {label(shape)}", one / two, "times one")


def _memory() -> Iterator[Figure]:
    process = replace(euler(SHAPES[1]), scheme="second-order", sweeps=None, measure_every=_STEP)
    started(process).advance(1)  # compiles
    tracemalloc.start()
    started(process).advance(1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    yield Figure(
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


def _document(hardware: Hardware, figures: Iterable[Figure]) -> dict[str, Any]:
    card = hardware.card_for(0)
    return {
        "version": __version__,
        "processor": card.name if card else f"one thread of {binding.get_host_cpu_name()}",
        "lanes": hardware.target.width,
        "figures": {figure.name: {"value": figure.value, "unit": figure.unit} for figure in figures},
    }


def measure(device: str) -> dict[str, Any]:
    """What --json prints."""
    hardware = Hardware(1, device)
    if device == "cuda":
        return _document(
            hardware,
            chain(_kernels(hardware, CARD_SHAPES, 4096), _flat(hardware, 2**20), _quarks(hardware, CARD_SHAPES)),
        )
    return _document(
        hardware,
        chain(
            _kernels(hardware, SHAPES, 8),
            _flat(hardware, 1024),
            _quarks(hardware, SHAPES),
            _threads(),
            _memory(),
            _start_up(),
        ),
    )


def text(document: dict[str, Any]) -> str:
    heading = "argand {version} on {processor}, with {lanes} lanes, in double precision; links are SL(3,C)".format(
        **document
    )
    rows = [(name, f"{figure['value']:7.2f}", figure["unit"]) for name, figure in document["figures"].items()]
    return "\n".join([heading, *table(rows)])
