"""Means of very many independent samples, which come in lots."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial

import numba
import numpy as np

from argand.compute.compiler import cached


@dataclass(frozen=True)
class Mean:
    """Complex arrays. An error's real part is that of the value's real part, and so on."""

    value: np.ndarray
    error: np.ndarray
    step_bias: np.ndarray
    steps: tuple[float, ...]
    lopsided: np.ndarray  # the largest share of the variance that one sample has


def _moments(samples: np.ndarray, found: np.ndarray) -> None:
    """Distances are from the first sample, so that equal ones have no scatter at all."""
    for k, row in enumerate(samples):
        total, first = 0j, row[0]
        for z in row:
            total += z - first
        mean, across, up, widest, highest = first + total / len(row), 0.0, 0.0, 0.0, 0.0
        for z in row:
            x, y = (z.real - mean.real) ** 2, (z.imag - mean.imag) ** 2
            across, up, widest, highest = across + x, up + y, max(widest, x), max(highest, y)
        found[0, k], found[1, k] = complex(len(row), len(row)), mean
        found[2, k], found[3, k] = complex(across, up), complex(widest, highest)


@cache
def _compiled() -> Callable[..., None]:
    signature = numba.void(*[numba.complex128[:, ::1]] * 2)
    return cached(partial(numba.njit, signature, nogil=True), _moments, "")


def moments(samples: np.ndarray) -> np.ndarray:
    """[4, …] of samples[…, sample]: their number and mean, and for each part the sum and the largest of the squared
    deviations."""
    rows = np.ascontiguousarray(samples, complex).reshape(-1, samples.shape[-1])
    _compiled()(rows, found := np.zeros((4, len(rows)), complex))
    return found.reshape(4, *samples.shape[:-1])


@np.errstate(all="ignore")
def mean_of(lots: Iterator[np.ndarray]) -> Mean:
    """From the `moments` of each lot."""
    parts = (np.stack([lot.real, lot.imag], axis=-1) for lot in lots)
    count, mean, squares, largest = next(parts)
    for more, other, more_squares, peak in parts:
        shift, total = other - mean, count + more
        squares = squares + more_squares + shift**2 * count * more / total
        count, mean, largest = total, mean + shift * more / total, np.maximum(largest, peak)
    value, error = (x[..., 0] + 1j * x[..., 1] for x in (mean, np.sqrt(squares / count / (count - 1))))
    scatters = np.sqrt(largest) > 1e-9 * abs(value)[..., None]  # by more than rounding
    return Mean(value, error, np.full_like(value, np.nan), (), np.where(scatters, largest / squares, 0).max(axis=-1))


def pulls(difference: np.ndarray, error: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The larger of the two parts' distances in errors, where the values have that size."""
    floor = 1e-8 * np.maximum(1, abs(size))
    return np.maximum(abs(difference.real) / (error.real + floor), abs(difference.imag) / (error.imag + floor))


def joined(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Two errors, in quadrature."""
    return np.hypot(a.real, b.real) + 1j * np.hypot(a.imag, b.imag)
