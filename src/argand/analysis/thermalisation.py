"""How long a life takes to forget its start, found from the mean of all lives at each age."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from argand.analysis.sample import Sample

MARGIN = 5  # the cut over the settling time; a lattice's slowest modes are still under the noise when it settles
_AGES = np.unique(np.geomspace(1, 2**40, 1500).astype(int))  # the oldest in each bin: every age at first, then 2% apart
FEWEST_AGES = 8
# Two kinds of life are told apart where the first lives start otherwise than their replacements, and where the replicas
# come from both sides of equilibrium, so that their mean hides the way.
Starts: TypeAlias = Literal["alike", "first differ", "both sides"]


def settling_times(sample: Sample, names: Sequence[str], starts: Starts) -> np.ndarray:
    """[kind of life, observable]: the age at which both parts have come within noise of where the older half sits.

    While a history still drifts, the age is more than half of its length.
    """
    shape = (1 + (starts != "alike"), len(_AGES))
    counts, (sums, squares), oldest = np.zeros(shape), np.zeros((2, 2 * len(names), *shape)), 0
    for block in sample.blocks():
        rows = block.rows[block.living]
        age = rows["age"].astype(int)
        oldest = max(oldest, age.max(initial=0))
        second = block.replacement if starts == "first differ" else np.arange(block.rows.shape[1]) % 4 >= 2
        at = np.searchsorted(_AGES, age) + shape[1] * (shape[0] - 1) * (second & block.living)[block.living]
        counts += np.bincount(at, minlength=counts.size).reshape(shape)
        for k, series in enumerate(part(rows[name]) for name in names for part in (np.real, np.imag)):
            sums[k] += np.bincount(at, series, counts.size).reshape(shape)
            squares[k] += np.bincount(at, series * series, counts.size).reshape(shape)
    if oldest < FEWEST_AGES:
        return np.full((shape[0], len(names)), FEWEST_AGES)

    older = np.cumsum(counts.sum(axis=0)) > counts.sum() / 2
    level, square = (m[..., older].sum(axis=(1, 2), keepdims=True) / counts[:, older].sum() for m in (sums, squares))
    noise = np.sqrt(np.maximum(square - level**2, 0) / np.maximum(counts / np.diff(_AGES, prepend=0), 1)) + 1e-12
    distance = sums / np.maximum(counts, 1) - level
    arrived = (distance * np.sign(distance[..., :1]) <= noise) | (counts == 0)
    return _AGES[arrived.argmax(axis=-1)].reshape(len(names), 2, -1).max(axis=1).T
