"""Means over many lots of trajectories, at steps that halve. The number of threads changes none of them."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from argand.analysis.extrapolation import Extrapolation
from argand.dynamics.process import Process
from argand.dynamics.schemes import SCHEMES
from argand.job.laboratory.study import Study
from argand.job.laboratory.swarm import Swarm

T = TypeVar("T")
_NUMBERS_IN_A_LOT, _SMALLEST_LOT, _MOST_LEVELS = 2**14, 16, 4


@dataclass(frozen=True)
class Sampler:
    """Samplers with different `purposes` draw different noise."""

    study: Study
    process: Process
    trajectories: int
    purpose: tuple[int, ...]
    fewest_lots: int = 1

    def lots(self, level: int, work: Callable[[Swarm], T]) -> Iterator[T]:
        """work(swarm) for each lot, from the start. The coarsest level weighs little, and gets half the trajectories."""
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
            yield from pool.map(one, range(1, count))
        finally:
            pool.shutdown(cancel_futures=True)

    @property
    def checked(self) -> bool:
        return self.study.settings.langevin.step_check

    def extrapolated(self, at_level: Callable[[int], Mean], most_levels: int = _MOST_LEVELS) -> Mean:
        """To zero step. Levels are added while the last correction stands out of its noise and of the error."""
        levels, order = [at_level(0)], SCHEMES[self.process.scheme].order
        if not self.checked:
            return replace(levels[0], steps=(self.process.step,))
        noticed = max(3.5, 1.3 + math.sqrt(2 * math.log(2 * levels[0].value.size)))  # rare by chance among so many
        while True:
            levels.append(at_level(len(levels)))
            values, errors = (np.array([_parts(getattr(m, name)) for m in levels[-3:]]) for name in ("value", "error"))
            found = Extrapolation(values, errors, order)
            (value, statistical), (correction, noise) = found.best, found.correction
            doubtful = abs(correction) > np.maximum(noticed * noise, statistical) + 1e-9 * abs(value)
            if not doubtful.any() or len(levels) >= most_levels:
                break
        bias = np.where(doubtful, abs(correction), np.nan_to_num(found.bias))
        shaped = (x.view(complex).reshape(levels[0].value.shape) for x in (value, np.hypot(statistical, bias), bias))
        return Mean(*shaped, tuple(self.process.step / 2**k for k in range(len(levels))), levels[-1].lopsided)


@dataclass(frozen=True)
class Mean:
    """Complex arrays. An error's real part is that of the value's real part, and so on."""

    value: np.ndarray
    error: np.ndarray
    step_bias: np.ndarray
    steps: tuple[float, ...]
    lopsided: np.ndarray  # the largest share of the variance that one sample has


def _parts(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, complex).reshape(-1).view(float)


def moments(samples: np.ndarray) -> np.ndarray:
    """Of complex samples[…, sample]: their number, mean, sum of squared deviations and largest one, as [4, …, part]."""
    parts = np.stack([samples.real, samples.imag], axis=-2)
    parts -= (first := parts[..., :1].copy())  # so that equal samples have no scatter at all
    parts -= (mean := parts.mean(axis=-1, keepdims=True))
    parts *= parts
    return np.stack(np.broadcast_arrays(samples.shape[-1], (first + mean)[..., 0], parts.sum(-1), parts.max(-1)))


@np.errstate(all="ignore")
def mean_of(lots: Iterator[np.ndarray]) -> Mean:
    """From the `moments` of each lot."""
    count, mean, squares, largest = next(lots)
    for more, other, more_squares, peak in lots:
        shift, total = other - mean, count + more
        squares = squares + more_squares + shift**2 * count * more / total
        count, mean, largest = total, mean + shift * more / total, np.maximum(largest, peak)
    value, error = (
        np.ascontiguousarray(x).view(complex)[..., 0] for x in (mean, np.sqrt(squares / count / (count - 1)))
    )
    return Mean(value, error, np.full_like(value, np.nan), (), np.nan_to_num(largest / squares).max(axis=-1))


def pulls(difference: np.ndarray, error: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The larger of the two parts' distances in errors, where the values have that size."""
    floor = 1e-8 * np.maximum(1, abs(size))
    return np.maximum(abs(difference.real) / (error.real + floor), abs(difference.imag) / (error.imag + floor))


def joined(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Two errors, in quadrature."""
    return np.hypot(a.real, b.real) + 1j * np.hypot(a.imag, b.imag)
