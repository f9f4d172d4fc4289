"""A history of any length, thinned to what a figure can show."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from argand.analysis.sample import Sample

_MOST_BINS, _REPLICAS = 400, 3
NORM_EDGES = np.logspace(-20, 20, 801)


@dataclass(frozen=True)
class Traces:
    """In bins of Langevin time. Where no replica lives, a value is NaN."""

    times: np.ndarray
    cut: float
    means: dict[str, np.ndarray]  # over the bin and the replicas
    singles: dict[str, np.ndarray]  # [bin, replica]: the first measurement in the bin, of a few replicas
    largest_norm: np.ndarray
    retired: np.ndarray  # whether a replica was retired or lost in the bin
    beyond: np.ndarray  # the share of the measurements that count whose norm is above each of NORM_EDGES

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, sample: Sample, names: Sequence[str], interval: float) -> Traces:
        length, replicas = sample.history.shape
        width = max(1, -(-length // _MOST_BINS))
        firsts = np.arange(0, length, width)
        counts, largest, ended = np.zeros((3, len(firsts)))
        sums = {name: np.zeros(len(firsts), complex) for name in names}
        singles = {name: np.zeros((len(firsts), min(replicas, _REPLICAS)), complex) for name in names}
        norms = np.zeros(len(NORM_EDGES) + 1)
        for block in sample.blocks():
            bins, shown = block.number[:, 0] // width, block.number[:, 0] % width == 0
            np.add.at(counts, bins, block.living.sum(axis=1))
            np.add.at(ended, bins, (block.retired | (block.rows["age"] < 0)).sum(axis=1))
            np.fmax.at(largest, bins, np.where(block.living | block.retired, block.rows["norm"], 0).max(axis=1))
            norms += np.bincount(np.searchsorted(NORM_EDGES, block.rows["norm"][block.kept]), minlength=len(norms))
            for name in names:
                np.add.at(sums[name], bins, np.where(block.living, block.rows[name], 0).sum(axis=1))
                few = np.s_[shown, :_REPLICAS]
                singles[name][bins[shown]] = np.where(block.living[few], block.rows[name][few], complex(np.nan, np.nan))
        times = interval * (firsts + 1 + np.minimum(firsts + width, length)) / 2
        means = {name: total / counts for name, total in sums.items()}
        beyond = (norms.sum() - np.cumsum(norms)[:-1]) / max(norms.sum(), 1)
        return cls(times, interval * min(sample.cut, length), means, singles, largest, ended > 0, beyond)
