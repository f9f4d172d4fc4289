"""How long a life takes to forget its start, found from the mean of all lives at each age."""

from collections.abc import Sequence

import numpy as np

from argand.analysis.sample import Sample

MARGIN = 3  # the cut over the settling time: what is left of an exponential transient is the cube of its noise
_MOST_BINS = 2**14
_FEWEST_AGES = 8


def settling_times(sample: Sample, names: Sequence[str], horizon: int) -> dict[str, int]:
    """For each observable, the age at which both its parts have come within noise of where the older half sits.

    Ages beyond `horizon` are not told apart. While a history still drifts, this is more than half of its length.
    """
    width = -(-horizon // _MOST_BINS)
    bins = horizon // width + 2
    counts, sums, squares = np.zeros(bins), np.zeros((2 * len(names), bins)), np.zeros((2 * len(names), bins))
    oldest = 0
    for rows, _, kept in sample.blocks():
        age = rows["age"][kept].astype(int)
        oldest = max(oldest, age.max(initial=0))
        at = np.minimum((age - 1) // width, bins - 1)
        counts += np.bincount(at, minlength=bins)
        for k, series in enumerate(part(rows[name])[kept] for name in names for part in (np.real, np.imag)):
            sums[k] += np.bincount(at, series, bins)
            squares[k] += np.bincount(at, series * series, bins)
    if oldest < _FEWEST_AGES:
        return dict.fromkeys(names, _FEWEST_AGES)

    older = np.cumsum(counts) > counts.sum() / 2
    level, square = (moment[:, older].sum(axis=1, keepdims=True) / counts[older].sum() for moment in (sums, squares))
    lives = np.maximum(counts / width, 1)
    noise = np.sqrt(np.maximum(square - level**2, 0) / lives) + 1e-12
    distance = sums / np.maximum(counts, 1) - level
    arrived = (distance * np.sign(distance[:, :1]) <= noise) | (counts == 0)
    arrived[:, -1] = True
    times = (arrived.argmax(axis=1) + 1).reshape(-1, 2).max(axis=1) * width
    return dict(zip(names, times.tolist(), strict=True))
