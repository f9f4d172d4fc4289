"""Complex means, and functions of them, with errors for their real and imaginary parts."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from argand.analysis.gamma import fluctuation
from argand.analysis.sample import Binned
from argand.analysis.verdict import Outcome

_ROUNDING = 1e-13
_PIECES = 128


@dataclass(frozen=True)
class Estimate:
    """What cannot be estimated is None. The error has all that is known: statistics, and the step's bias."""

    value: complex | None = None
    error: tuple[float, float] | None = None  # of the real part, and of the imaginary part
    tau_int: float | None = None  # in Langevin time, of the slower part
    replicas_agree: bool = True
    step_bias: tuple[float, float] | None = None  # what may remain of it
    extrapolated_error: tuple[float, float] | None = None
    overflowed: bool = False
    verdict: Outcome | None = None  # of the checks that concern it, once they are made
    pieces: np.ndarray | None = field(default=None, repr=False, compare=False)  # its deviation in parts of the run

    @property
    def statistical(self) -> tuple[float, float] | None:
        return self.error and (self.extrapolated_error or self.error)

    def __str__(self) -> str:
        if self.value is None:
            return "overflow" if self.overflowed else "no measurement"
        real, imaginary = self.parts()
        return f"{real} - {imaginary[1:]}i" if imaginary.startswith("-") else f"{real} + {imaginary}i"

    def __format__(self, form: str) -> str:
        return format(str(self), form)

    def parts(self) -> tuple[str, str]:
        if self.value is None:
            return "-", "-"
        errors = self.error or (None, None)
        return with_error(self.value.real, errors[0]), with_error(self.value.imag, errors[1])


def with_error(value: float, error: float | None) -> str:
    """0.4571(3), with a second digit of the error where its first is 1 or 2; 0.4571(?) when there is none."""
    if not error:
        return f"{value:.4g}(?)" if error is None else f"{value:.12g}"
    place = math.floor(math.log10(error / 2.95))
    scale = math.floor(math.log10(max(abs(round(value, -place)), error)))
    if place > 0 or scale < -5:
        return f"{value / 10.0**scale:z.{max(0, scale - place)}f}({error / 10.0 ** min(place, scale):.0f})e{scale}"
    return f"{value:z.{-place}f}({error / 10.0**place:.0f})"


def _deviations(binned: Binned) -> tuple[np.ndarray, np.ndarray]:
    """The means, and for each bin the sum of the distances from them."""
    offsets = binned.sums.sum(axis=(1, 2)) / binned.counts.sum()
    return binned.origin + offsets, binned.sums - offsets[:, None, None] * binned.counts


def _estimate(value: complex, deviations: np.ndarray, counts: np.ndarray) -> Estimate:
    """A part that never rises above the other's rounding errors, as under a real action, is zero."""
    size = abs(value) + abs(deviations).max() / counts.max()
    parts, found = [], []
    for part in np.real, np.imag:
        vanishes = abs(part(value)) + abs(part(deviations)).max() / counts.max() <= _ROUNDING * size
        parts.append(0.0 if vanishes else float(part(value)))
        found.append(fluctuation(part(deviations) * (not vanishes), counts))
    real, imaginary = found
    error = None if real.error is None or imaginary.error is None else (real.error, imaginary.error)
    agree = real.replicas_agree and imaginary.replicas_agree
    return Estimate(complex(*parts), error, None, agree, pieces=_pieces(deviations))


def _pieces(deviations: np.ndarray) -> np.ndarray:
    """Sums over groups of replicas and stretches of time. They show how runs on the same noise are correlated."""
    replicas, bins = deviations.shape
    groups = min(replicas, _PIECES)
    by_group = np.add.reduceat(deviations, np.arange(groups) * replicas // groups)
    stretches = _PIECES // groups
    return np.add.reduceat(by_group, np.arange(stretches) * bins // stretches, axis=1).ravel()


def means(binned: Binned, interval: float) -> list[Estimate]:
    """Of each quantity, measured every `interval` of Langevin time."""
    count = binned.counts.sum()
    if not count:
        return [Estimate()] * len(binned.sums)
    estimates = []
    for origin, squares, mean, deviations in zip(binned.origin, binned.squares, *_deviations(binned), strict=True):
        found, offset = _estimate(mean, deviations, binned.counts), mean - origin
        variances = squares / count - np.array([offset.real, offset.imag]) ** 2
        taus = [
            float(error**2 * count / (2 * v)) for error, v in zip(found.error or (), variances, strict=False) if error
        ]
        estimates.append(replace(found, tau_int=interval * max(taus) if taus else None))
    return [Estimate(overflowed=True) if lost else one for one, lost in zip(estimates, binned.overflowed, strict=True)]


def derived(function: Callable[..., complex], binned: Binned) -> Estimate:
    """function(*means), with its error propagated to first order. It need not be holomorphic."""
    if not binned.counts.any() or binned.overflowed.any():
        return Estimate()
    centre, deviations = _deviations(binned)
    projected = np.zeros(binned.counts.shape, complex)
    for k, unit in enumerate(np.eye(len(centre))):
        for direction, series in (1, deviations[k].real), (1j, deviations[k].imag):
            if h := 1e-2 * np.linalg.norm(series) / binned.counts.sum():  # well within the error
                h = max(h, 1e-9 * abs(centre[k]))
                slope = (function(*centre + h * direction * unit) - function(*centre - h * direction * unit)) / (2 * h)
                projected += slope * series
    value = complex(function(*centre))
    return _estimate(value, projected, binned.counts) if np.isfinite(value + projected.sum()) else Estimate()
