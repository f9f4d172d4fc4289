"""The Γ method (Wolff, hep-lat/0306017): the error of a mean from the autocorrelation of its history."""

import math
from dataclasses import dataclass

import numpy as np

FEWEST_SAMPLES = 50  # independent ones; a history that seems to have fewer has often underestimated its own τ
_WINDOW_FACTOR = 2.0  # Wolff's S
_UNLIKELY = 3.1  # in standard deviations: one time in a thousand


@dataclass(frozen=True)
class Fluctuation:
    error: float | None  # None when the history is too short to give one
    replicas_agree: bool = True


def fluctuation(deviations: np.ndarray, counts: np.ndarray) -> Fluctuation:
    """The error of the mean of a real series, given as [replica, bin].

    `counts` says how many measurements each bin holds, which may be none, and `deviations` is the sum of their
    distances from the mean of all replicas. Replicas that sit in different places thus look correlated for ever.
    """
    total, bins = counts.sum(), int(np.count_nonzero(counts))
    if bins < FEWEST_SAMPLES:
        return Fluctuation(None)
    if not deviations.any():
        return Fluctuation(0.0)

    products, pairs = _lagged_products(deviations), _lagged_products(counts)
    gamma = products / np.maximum(pairs, 1)
    window = _window(np.cumsum(gamma / gamma[0]) - 0.5, bins)
    summed, covered = (lagged[0] + 2 * lagged[1 : window + 1].sum() for lagged in (products, pairs))
    seen = 1 - covered / total**2  # subtracting the mean shrinks the sum by this factor
    if seen < 1e-9:
        return Fluctuation(None)
    variance = max(summed, products[0]) / seen  # of the total

    scatter, excess = _scatter(deviations.sum(axis=1), counts.sum(axis=1), variance)
    if excess > _UNLIKELY:
        return Fluctuation(math.sqrt(max(scatter, variance)) / total, replicas_agree=False)
    if bins * products[0] / variance < FEWEST_SAMPLES:
        return Fluctuation(None)
    return Fluctuation(math.sqrt(variance) / total)


def _lagged_products(series: np.ndarray) -> np.ndarray:
    """Σ x_i x_(i+t) over all replicas, for each lag t."""
    length = series.shape[1]
    spectrum = np.fft.rfft(series, 2 << (length - 1).bit_length())
    return np.fft.irfft((abs(spectrum) ** 2).sum(axis=0))[:length]


def _window(tau_int: np.ndarray, bins: int) -> int:
    """The first lag at which the neglected tail is smaller than the noise of including it, or else the last."""
    lag, tau_int = np.arange(1, len(tau_int)), np.maximum(tau_int[1:], 0.5 + 1e-9)
    tau = _WINDOW_FACTOR / np.log((2 * tau_int + 1) / (2 * tau_int - 1))
    closed = np.flatnonzero(np.exp(-lag / tau) < tau / np.sqrt(lag * bins))
    return int(lag[closed[0]]) if len(closed) else len(lag)


def _scatter(sums: np.ndarray, sizes: np.ndarray, variance: float) -> tuple[float, float]:
    """The variance of the total from the replicas' scatter alone, and by how many σ that is more than expected."""
    sums, shares = sums[sizes > 0], sizes[sizes > 0] / sizes.sum()
    freedom = len(sums) - 1
    if not freedom:
        return 0.0, 0.0
    reduced_chi2 = (sums**2 / shares).sum() / variance / freedom
    spread = 2 / (9 * freedom)  # the variance of its cube root, which is nearly normal
    return (sums**2).sum() / (1 - (shares**2).sum()), (reduced_chi2 ** (1 / 3) - 1 + spread) / math.sqrt(spread)
