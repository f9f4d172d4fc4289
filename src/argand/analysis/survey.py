"""What a history says of the process itself: its diagnostics, its replicas' lives, and where to cut them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from argand.analysis.sample import History, Sample
from argand.analysis.thermalisation import MARGIN, Starts, settling_times

_FEWEST_RETIREMENTS = 4  # to tell how long a life is
_LIFE_OVER_CUT = 3
_LEAST_KEPT = 0.1


@dataclass(frozen=True, eq=False)
class Survey:
    """Times are in rows."""

    sample: Sample
    settling: dict[str, int]
    kept: int
    retirements: int
    life: float  # the mean from a cold start, or infinity while too few have ended to tell
    lost: int  # replicas that ran away
    steps: int
    sweeps: int
    mean_norm: float | None  # over the rows that count
    largest_norm: float
    largest_drift: float  # over those and the last row of each life; while none counts, over all
    parting_drifts: np.ndarray  # with which replicas were retired

    @classmethod
    def of(
        cls,
        history: History,
        names: Sequence[str],
        cut: int | None,
        longest_cut: int,
        limit: float,
        starts: Starts = "alike",
    ) -> Survey:
        """With no `cut` it is found, up to `longest_cut` and to a third of a life."""
        cold = starts != "first differ"
        whole, totals, largest = Sample(history, 0, limit), np.zeros(6), np.zeros(2)
        for block in whole.blocks():
            rows, from_cold = block.rows, block.replacement | cold
            masks = (
                block.retired,
                block.retired & from_cold,
                (block.living | block.retired) & from_cold,
                rows["age"] < 0,
            )
            totals += [*map(np.count_nonzero, masks), rows["steps"].sum(), rows["sweeps"].sum()]
            largest = np.maximum(largest, (rows["norm"].max(), rows["largest_drift"].max()))
        retirements, ended, lived, lost, steps, sweeps = map(int, totals)
        life = lived / ended if ended >= max(_FEWEST_RETIREMENTS, history.shape[1]) else math.inf

        times = settling_times(whole, names, starts)
        found = int(min(MARGIN * times.max(), longest_cut, life / _LIFE_OVER_CUT))
        if cut is None:
            sample, settling = Sample(history, found, limit), times.max(axis=0)
        else:
            sample, settling = (
                Sample(history, cut, limit, 0 if cold else found),
                times.max(axis=0) if cold else times[0],
            )
        kept, norm, drift, parting = 0, 0.0, 0.0, [np.zeros(0)]
        for block in sample.blocks():
            drifts = block.rows["largest_drift"]
            drift = max(drift, drifts.max(initial=0.0, where=block.kept | block.retired | (block.rows["age"] < 0)))
            parting.append(drifts[block.retired])
            kept, norm = kept + int(np.count_nonzero(block.kept)), norm + float(block.singles["norm"][block.kept].sum())
        counts = kept, retirements, life, lost, steps, sweeps
        return cls(
            sample,
            dict(zip(names, settling.tolist(), strict=True)),
            *counts,
            norm / kept if kept else None,
            float(largest[0]),
            float(drift if kept else largest[1]),
            np.concatenate(parting),
        )

    @property
    def unsettled(self) -> list[str]:
        """The observables that still remember the start at the cut."""
        return [name for name, time in self.settling.items() if time > max(1, self.sample.cut / 1.5)]

    @property
    def short_lived(self) -> bool:
        """Whether replicas are retired before they are of use."""
        (rows, replicas), cut = self.sample.history.shape, self.sample.cut
        wasted = rows > 2 * cut and self.kept < _LEAST_KEPT * replicas * (rows - cut)
        return self.life < math.inf and (wasted or self.life < _LIFE_OVER_CUT * min(self.settling.values()))

    @property
    def failed(self) -> bool:
        return self.lost > 0 or self.short_lived
