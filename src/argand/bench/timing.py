"""Timing a piece of work."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from argand.dynamics.process import Process
from argand.job.resources import Hardware
from argand.job.spread import Spread
from argand.job.world import World

ONE_THREAD = Hardware(threads=1)
_ROUNDS = 5


@dataclass(frozen=True)
class Work:
    call: Callable[[], object]
    count: int  # of the links or sites that a call updates


def fastest(*works: Work, rounds: int = _ROUNDS) -> list[float]:
    """Nanoseconds per link or site, at best. The works take turns, so that a busy machine slows them alike."""
    best = [math.inf] * len(works)
    for _ in range(rounds):
        for k, work in enumerate(works):
            began = time.perf_counter()
            work.call()
            best[k] = min(best[k], (time.perf_counter() - began) * 1e9 / work.count)
    return best


def started(process: Process, hardware: Hardware = ONE_THREAD, world: World | None = None) -> Spread:
    ensemble = Spread(process, hardware, world or World())
    ensemble.start()
    ensemble.creep(1)
    return ensemble
