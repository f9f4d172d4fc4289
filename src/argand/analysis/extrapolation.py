"""To zero step, from runs whose steps halve, on independent noise or on the same."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from argand.analysis.estimates import Estimate

_LEFT_OF_SHIFT, _LEFT_OF_CHANGE = 1 / 3, 1 / 3  # the bias that remains, over the last correction that was made
_ROUNDING = 1e-12
_NOTICED = 3.0  # standard deviations


def weights(order: int, levels: int = 2) -> np.ndarray:
    """Richardson's, for the finest two levels."""
    return np.array([*[0.0] * (levels - 2), -1, 2**order]) / (2**order - 1) if levels > 1 else np.ones(1)


@dataclass(frozen=True)
class Extrapolation:
    """Of values[level, part], where the parts are the real and the imaginary one."""

    values: np.ndarray
    covariance: np.ndarray  # [part, level, level]
    order: int

    @classmethod
    def of(cls, estimates: Sequence[Estimate], order: int, coupled: bool = False) -> Extrapolation | None:
        if len(estimates) < 2 or any(estimate.error is None for estimate in estimates[-2:]):
            return None
        usable = estimates[-3:] if estimates[-3:][0].error else estimates[-2:]
        values = np.array([estimate.value for estimate in usable], complex)[:, None].view(float)
        errors = np.array([estimate.error for estimate in usable]).T
        correlation = _correlation(usable) if coupled else np.eye(len(usable))
        return cls(values, errors[:, :, None] * correlation * errors[:, None, :], order)

    def _combined(self, factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return factors @ self.values, np.sqrt(np.maximum(factors @ self.covariance @ factors, 0))

    @property
    def best(self) -> tuple[np.ndarray, np.ndarray]:
        return self._combined(weights(self.order, len(self.values)))

    @property
    def correction(self) -> tuple[np.ndarray, np.ndarray]:
        """How far the best value is from the one before: from the finest level, or from the coarser extrapolation."""
        before = [0.0, 1.0] if len(self.values) == 2 else [*weights(self.order), 0.0]
        return self._combined(weights(self.order, len(self.values)) - before)

    @property
    def bias(self) -> np.ndarray:
        """What may remain. The correction counts only as far as it stands out of its noise."""
        size, noise = self.correction
        noise = np.maximum(noise, _ROUNDING * abs(self.values).max())
        return np.sqrt(np.maximum(size**2 - noise**2, 0)) * (
            _LEFT_OF_SHIFT if len(self.values) == 2 else _LEFT_OF_CHANGE
        )

    @property
    def settled(self) -> bool:
        """If not, the order cannot be relied on, and a finer step must show what remains."""
        size, noise = self.correction
        allowed = self.best[1] * (1 if len(self.values) == 2 else 3)
        return bool((abs(size) <= np.maximum(allowed, _NOTICED * noise) + _ROUNDING * abs(self.values).max()).all())


def _correlation(estimates: Sequence[Estimate]) -> np.ndarray:
    pieces = np.array([estimate.pieces for estimate in estimates])
    parts = np.stack([pieces.real, pieces.imag])
    parts /= np.linalg.norm(parts, axis=-1, keepdims=True) + 1e-300
    return parts @ parts.swapaxes(1, 2)


def extrapolated(estimates: Sequence[Estimate], order: int, coupled: bool = False) -> Estimate:
    """With one level, as it is. With more, it has an error only if the finest two have one."""
    finest, agree = estimates[-1], all(estimate.replicas_agree for estimate in estimates[-2:])
    if not (found := Extrapolation.of(estimates, order, coupled)):
        return finest if len(estimates) == 1 else replace(finest, error=None, replicas_agree=agree)
    (value, statistical), bias = found.best, found.bias
    pairs = [(float(x), float(y)) for x, y in (np.hypot(statistical, bias), bias, statistical)]
    return Estimate(complex(*value), pairs[0], finest.tau_int, agree, step_bias=pairs[1], extrapolated_error=pairs[2])
