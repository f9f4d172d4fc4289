"""Means over many lots of trajectories, at steps that halve. The number of threads changes none of them."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from argand.analysis.extrapolation import Extrapolation
from argand.analysis.moments import Mean
from argand.dynamics.process import Process
from argand.dynamics.schemes import SCHEMES
from argand.job.laboratory.study import Study
from argand.job.laboratory.swarm import Swarm
from argand.report.progress import counting

_NUMBERS_IN_A_LOT, _SMALLEST_LOT, _MOST_LEVELS = 2**14, 16, 4
_STEPS_ON_THE_SIDE, _FEWEST_ON_THE_SIDE = 2**28, 2**13
_BIAS_ALLOWED, _NEGLIGIBLE = 2, 1e-7  # of the statistical error, and of the value


@dataclass(frozen=True)
class Sampler:
    """Samplers with different `purposes` draw different noise."""

    study: Study
    process: Process
    trajectories: int
    purpose: tuple[int, ...]
    fewest_lots: int = 1

    def lots[T](self, level: int, work: Callable[[Swarm], T]) -> Iterator[T]:
        """work(swarm) for each lot, from the start. The coarsest level weighs little, and gets half as many."""
        total = self.trajectories // (2 if self.checked and not level else 1)
        numbers = self.study.origin.size
        count = max(-(-total // max(_SMALLEST_LOT, _NUMBERS_IN_A_LOT // numbers)), self.fewest_lots)
        seed = np.random.SeedSequence([self.process.seed, level, *self.purpose]).generate_state(1, np.uint64)[0] >> 1
        process, own = replace(self.process, replicas=-(-total // count), seed=int(seed)), threading.local()

        def one(lot: int) -> T:
            if not hasattr(own, "swarm"):
                own.swarm = Swarm(self.study, process, level)
            own.swarm.start(lot)
            with np.errstate(all="ignore"):
                return work(own.swarm)

        yield one(0)  # it compiles the kernels
        pool = ThreadPoolExecutor(1 if self.study.model.hosted or self.study.model.functions else self.study.threads)
        try:
            yield from counting(pool.map(one, range(1, count)), count - 1, f"step {process.step / 2**level:g}")
        finally:
            pool.shutdown(cancel_futures=True)

    def thinned(self, most: int, time: float) -> Sampler:
        """For a side result: with at most so many trajectories, and fewer if the time is long."""
        affordable = max(_FEWEST_ON_THE_SIDE, int(_STEPS_ON_THE_SIDE * self.process.step / time))
        return replace(self, trajectories=min(self.trajectories, most, affordable))

    @property
    def checked(self) -> bool:
        return self.study.settings.langevin.step_check

    @np.errstate(all="ignore")
    def extrapolated(self, at_level: Callable[[int], Mean], most_levels: int = _MOST_LEVELS, judged: Any = ...) -> Mean:
        """To zero step. A correction that stands out of its noise may not be of the scheme's order, as near a pole,
        so all of it counts as error. Levels are added while that outweighs the statistics, for the `judged` entries.
        """
        levels, order = [at_level(0)], SCHEMES[self.process.scheme].order
        shape = levels[0].value.shape
        if not self.checked:
            return replace(levels[0], steps=(self.process.step,))
        noticed = max(3.5, 1.3 + math.sqrt(2 * math.log(2 * math.prod(shape))))  # rare by chance among so many

        def shaped(parts: np.ndarray) -> np.ndarray:
            return parts.view(complex).reshape(shape)

        while True:
            levels.append(at_level(len(levels)))
            values, errors = (np.array([_parts(getattr(m, name)) for m in levels[-3:]]) for name in ("value", "error"))
            known = np.isfinite(values + errors).all(axis=0).reshape(-1, 2).all(axis=1).repeat(2)
            found = Extrapolation(np.where(known, values, 0), errors.T[:, None] ** 2 * np.eye(len(values)), order)
            (value, statistical), (correction, noise) = found.best, found.correction
            bias = np.where(abs(correction) > noticed * noise, abs(correction), found.bias)
            allowed = _BIAS_ALLOWED * abs(shaped(statistical)) + _NEGLIGIBLE * abs(shaped(value))
            if len(levels) >= most_levels or not (abs(shaped(bias)) > allowed)[judged].any():
                break
        steps = tuple(self.process.step / 2**k for k in range(len(levels)))
        value, error, bias = (shaped(np.where(known, x, np.nan)) for x in (value, np.hypot(statistical, bias), bias))
        return Mean(value, error, bias, steps, levels[-1].lopsided)


def _parts(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, complex).reshape(-1).view(float)
