"""What a history says of the process itself: its diagnostics, its replicas' lives, and where to cut them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from argand.analysis.sample import History, Sample
from argand.analysis.thermalisation import MARGIN, settling_times

_FEWEST_RETIREMENTS = 4  # to tell how long a life is
_LEAST_KEPT = 0.2


@dataclass(frozen=True)
class Survey:
    """Times are in rows."""

    sample: Sample
    settling: dict[str, int]
    kept: int
    retirements: int
    lost: int  # replicas that ran away
    steps: int
    sweeps: int
    mean_norm: float | None  # over the rows that count
    largest_norm: float
    largest_drift: float

    @classmethod
    def of(cls, history: History, names: Sequence[str], cut: int | None, longest_cut: int, limit: float) -> Survey:
        """With no `cut` it is found, up to `longest_cut` and to a third of the replicas' mean life."""
        totals, largest = np.zeros(4), np.zeros(2)
        for rows in history.blocks():
            totals += (rows["age"] == 0).sum(), (rows["age"] < 0).sum(), rows["steps"].sum(), rows["sweeps"].sum()
            largest = np.maximum(largest, (rows["norm"].max(), rows["largest_drift"].max()))
        retirements, lost, steps, sweeps = map(int, totals)
        settling = settling_times(Sample(history, 0, limit), names, 2 * longest_cut)
        if cut is None:
            cut = int(min(MARGIN * max(settling.values()), longest_cut, _life(history, retirements) / 3))
        sample, kept, norm = Sample(history, cut, limit), 0, 0.0
        for rows, _, counts in sample.blocks():
            kept, norm = kept + int(counts.sum()), norm + float(rows["norm"][counts].sum())
        return cls(
            sample, settling, kept, retirements, lost, steps, sweeps, norm / kept if kept else None, *largest.tolist()
        )

    @property
    def life(self) -> float:
        """The mean, or infinity while too few have ended to tell."""
        return _life(self.sample.history, self.retirements)

    @property
    def unsettled(self) -> list[str]:
        """The observables that still remember the start at the cut."""
        return [name for name, time in self.settling.items() if time > max(1, self.sample.cut / 1.5)]

    @property
    def short_lived(self) -> bool:
        """Whether replicas are retired before they are of use."""
        if self.life == math.inf:
            return False
        rows = math.prod(self.sample.history.shape)
        return self.life < MARGIN * min(self.settling.values()) or self.kept < _LEAST_KEPT * rows

    @property
    def failed(self) -> bool:
        return self.lost > 0 or self.short_lived


def _life(history: History, retirements: int) -> float:
    rows, replicas = history.shape
    return rows * replicas / retirements if retirements >= max(_FEWEST_RETIREMENTS, replicas) else math.inf
