"""How long a life takes to forget its start, found from the mean of all lives at each age."""

from collections.abc import Sequence

import numpy as np

from argand.analysis.sample import Sample

MARGIN = 5  # the cut over the settling time; a lattice's slowest modes are still under the noise when it settles
_MOST_BINS = 2**14
FEWEST_AGES = 8


def settling_times(sample: Sample, names: Sequence[str], horizon: int, apart: bool) -> np.ndarray:
    """[kind of life, observable]: the age at which both parts have come within noise of where the older half sits.

    If `apart`, first lives and replacements are two kinds. Ages beyond `horizon` are not told apart. While a
    history still drifts, the age is more than half of its length.
    """
    width = -(-horizon // _MOST_BINS)
    shape = (1 + apart, horizon // width + 2)
    counts, (sums, squares), oldest = np.zeros(shape), np.zeros((2, 2 * len(names), *shape)), 0
    for block in sample.blocks():
        rows = block.rows[block.living]
        age = rows["age"].astype(int)
        oldest = max(oldest, age.max(initial=0))
        at = np.minimum((age - 1) // width, shape[1] - 1) + shape[1] * apart * block.replacement[block.living]
        counts += np.bincount(at, minlength=counts.size).reshape(shape)
        for k, series in enumerate(part(rows[name]) for name in names for part in (np.real, np.imag)):
            sums[k] += np.bincount(at, series, counts.size).reshape(shape)
            squares[k] += np.bincount(at, series * series, counts.size).reshape(shape)
    if oldest < FEWEST_AGES:
        return np.full((shape[0], len(names)), FEWEST_AGES)

    older = np.cumsum(counts.sum(axis=0)) > counts.sum() / 2
    level, square = (m[..., older].sum(axis=(1, 2), keepdims=True) / counts[:, older].sum() for m in (sums, squares))
    noise = np.sqrt(np.maximum(square - level**2, 0) / np.maximum(counts / width, 1)) + 1e-12
    distance = sums / np.maximum(counts, 1) - level
    arrived = (distance * np.sign(distance[..., :1]) <= noise) | (counts == 0)
    arrived[..., -1] = True
    return (arrived.argmax(axis=-1) + 1).reshape(len(names), 2, -1).max(axis=1).T * width
