"""What a run or a scan would cost, from a second of its steps. Nothing is kept."""

from __future__ import annotations

import math
import tempfile
import time
from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from argand.dynamics.defaults import is_lattice
from argand.examination.side_run import MOST_BYTES
from argand.job import configurations, precision, scans
from argand.job.averaging import Averaging
from argand.job.driver import Pace
from argand.job.runs import Job
from argand.job.scan_file import Point, ScanFile
from argand.job.settings import Settings
from argand.job.stopping import Stop
from argand.job.trial import Trial
from argand.report.text import amount, duration

_TIMED, _SCOUTED = 1.0, 0.5  # seconds of steps; minutes of the run that finds the errors
_WORK, _LEVELS = 3.6, 2.2  # of two levels, with their examination and the chance of a third
_FINER = 1.6  # small errors more often call for a third
_STRENGTHS, _CUT, _SAMPLED = 3, 8.0, 3  # runs; Langevin time on a lattice; points of one size
_OF_RUN, _OF_ROW, _OF_BYTE = 0.7, 2e-4, 1.2e-8  # seconds to store and to judge
_FILES, _COLUMN, _SEGMENT = 1e4, 1e3, 2**22  # bytes
_ANALYSIS, _AT_HAND = 30e6, 64e6  # bytes of memory; those of a level's history that stay there


@dataclass(frozen=True)
class Forecast:
    seconds: float
    disk_bytes: int
    memory_bytes: int  # of one process
    runs: int = 1
    at_least: bool = False  # where it could not be found out what a precision takes

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        runs, about = f"{self.runs} run{'s' * (self.runs > 1)}", "at least" if self.at_least else "about"
        room = f"{amount(self.memory_bytes)} of memory and {amount(self.disk_bytes)} of disk"
        return f"{runs}: {about} {duration(self.seconds)}, {room}. Nothing was stored."


def of_run(job: Job, given: Settings) -> Forecast:
    settings = job.resolved(given)
    job.admit(settings)
    process, langevin = settings.process, settings.langevin
    ensemble = Averaging(settings.limited().process, job.hardware, job.world)
    each_step, held = _pace(ensemble), psutil.Process().memory_info().rss

    growth, averaged_bytes = _for_precision(job, settings) if settings.goal else (1.0, math.inf)
    cut = _CUT if is_lattice(process.model) else 8 * process.measure_every
    span = (growth or 1) * settings.time + (cut if langevin.thermalise is None else langevin.thermalise)
    work, levels = (_WORK, _LEVELS) if langevin.step_check else (1.1, 1)
    runs = _STRENGTHS if process.stabilisation and langevin.step_check and not process.unitary else 1
    history = min(settings.level_bytes * span / settings.time, averaged_bytes)
    rows = history / settings.level_bytes * settings.rows(settings.time)
    state = 16 * math.prod(ensemble.configurations().shape)
    saved = state * span / settings.output.save_every if settings.output.save_every else 0
    labels = (_FILES + _COLUMN * len(process.row.names or ())) * (1 + history / _SEGMENT)

    stepping = (
        work * (_FINER if (growth or 1) > 10 else 1) * each_step * span / process.measure_every * process.steps_per_row
    )
    seconds = stepping + _OF_RUN + levels * (_OF_BYTE * history + _OF_ROW * rows / ensemble.most_rows)
    disk = runs * levels * (history + labels + 2 * (state + 100 * process.replicas + _FILES)) + saved
    memory = held + _ANALYSIS + levels * min(history, _AT_HAND) + min(8 * state, MOST_BYTES)
    return Forecast(runs * seconds, int(disk), int(memory), at_least=growth is None)


def _pace(ensemble: Averaging) -> float:
    """Seconds for a step of all replicas, with its share of the measurements."""
    ensemble.compile()
    ensemble.start()
    if ensemble.process.starts_from_file:
        configurations.load_start(ensemble)
    pace = Pace(ensemble)
    pace.stretch(1)  # the first step touches all memory
    began, first = time.monotonic(), pace.steps
    while not (pace.stretch(ensemble.most_rows)["age"] < 0).any() and time.monotonic() - began < _TIMED:
        pass
    return (time.monotonic() - began) / max(1, pace.steps - first)


def _for_precision(job: Job, settings: Settings) -> tuple[float | None, float]:
    """By what factor the time grows, by a short run in a small volume, and the most that a level holds."""
    model = settings.model.miniature() if not settings.model.functions else settings.model
    start = "apart" if settings.process.starts_from_file else settings.langevin.start
    langevin = replace(settings.langevin, precision=None, longest=None, retry=(), minutes=_SCOUTED, start=start)
    scout = replace(settings, model=model, langevin=langevin, output=replace(settings.output, save_every=None))
    with tempfile.TemporaryDirectory() as folder:
        quiet = replace(job, stop=Stop(time.monotonic(), signals=job.stop.signals), progress=False)
        levels = quiet.begin(Path(folder), replace(scout, cooling=replace(scout.cooling, stabilisation=0.0))).levels
        goal = (settings.goal or 1) * math.sqrt(settings.model.size / model.size)
        levels[0].settings = scout.having(precision=goal)
        if not (trial := Trial(levels)).gives_errors:
            return None, math.inf
        growth = precision.growth(trial) * trial.time_each / settings.time
    return max(1.0, growth), precision.most_bytes(settings)


def of_scan(job: Job, scan: ScanFile) -> Forecast:
    """A few points of each size stand for the others."""
    points, sizes = scan.points(), defaultdict[tuple[Any, ...], list[Point]](list)
    job.admit(*(point.provisional for point in points))
    at_once = max(1, scans.room(job, scan.chains)) if job.world.size == 1 else 1
    threads = max(1, job.hardware.threads_for(job.world.ranks_on_node) // at_once)
    job = replace(job, hardware=replace(job.hardware, threads=threads))
    for point in points:
        sizes[point.provisional.size, point.given.langevin.precision].append(point)
    seconds, disk, memory, at_least, idle = 0.0, 0.0, 0, False, psutil.Process().memory_info().rss
    for alike in sizes.values():
        for part in np.array_split(np.arange(len(alike)), min(len(alike), _SAMPLED)):
            found, weight = of_run(job, (middle := alike[part[len(part) // 2]]).given), middle.weight
            share = sum(alike[k].weight for k in part) / weight
            seconds, disk = seconds + share * found.seconds, disk + share * found.disk_bytes
            memory, at_least = max(memory, found.memory_bytes), at_least or found.at_least
    return Forecast(seconds / at_once, int(disk), memory + (at_once - 1) * max(memory - idle, 0), len(points), at_least)
