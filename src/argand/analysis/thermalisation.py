"""How long a life takes to forget its start, found from the mean of all lives at each age."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from argand.analysis.sample import Sample

MARGIN = 5  # the cut over the settling time; a lattice's slowest modes are still under the noise when it settles
_AGES = np.unique(np.geomspace(1, 2**40, 1500).astype(int))  # the oldest in each bin: every age at first, then 2% apart
FEWEST_AGES = 8
# Two kinds of life are told apart where the first lives start otherwise than their replacements, and where the replicas
# come from both sides of equilibrium, so that their mean hides the way.
type Starts = Literal["alike", "first differ", "both sides"]


@np.errstate(over="ignore")
def settling_times(sample: Sample, names: Sequence[str], starts: Starts) -> np.ndarray:
    """[kind of life, observable]: the age at which both parts have come within noise of where the older half sits.

    While a history still drifts, the age is more than half of its length.
    """
    shape = (1 + (starts != "alike"), len(_AGES))
    counts, (sums, squares), oldest = np.zeros(shape), np.zeros((2, 2 * len(names), *shape)), 0
    for block in sample.blocks():
        second = block.replacement if starts == "first differ" else np.arange(block.living.shape[1]) % 4 >= 2
        ages = np.where(block.living, block.rows["age"], 0).ravel()
        kinds = (second & block.living & (starts != "alike")).ravel()
        firsts = np.flatnonzero(np.append(True, (ages[1:] != ages[:-1]) | (kinds[1:] != kinds[:-1])))  # of equal runs
        oldest, alive = max(oldest, ages.max()), ages[firsts] > 0
        at = (np.searchsorted(_AGES, ages[firsts]) + shape[1] * kinds[firsts])[alive]

        def by_age(runs: np.ndarray) -> np.ndarray:
            return np.bincount(at, runs[alive], counts.size).reshape(shape)  # noqa: B023

        counts += by_age(np.diff(firsts, append=len(ages)))
        for k, series in enumerate(part(block.rows[name].ravel()) for name in names for part in (np.real, np.imag)):
            sums[k] += by_age(np.add.reduceat(series, firsts))
            squares[k] += by_age(np.add.reduceat(series * series, firsts))
    if oldest < FEWEST_AGES:
        return np.full((shape[0], len(names)), FEWEST_AGES)

    older = np.cumsum(counts.sum(axis=0)) > counts.sum() / 2
    level, square = (m[..., older].sum(axis=(1, 2), keepdims=True) / counts[:, older].sum() for m in (sums, squares))
    noise = np.sqrt(np.maximum(square - level**2, 0) / np.maximum(counts / np.diff(_AGES, prepend=0), 1)) + 1e-12
    distance = sums / np.maximum(counts, 1) - level
    arrived = (distance * np.sign(distance[..., :1]) <= noise) | (counts == 0)
    return _AGES[arrived.argmax(axis=-1)].reshape(len(names), 2, -1).max(axis=1).T
