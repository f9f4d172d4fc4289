"""Whether steps that were shortened have moved a result. A scheme that needs equal steps gives them a bias."""

from collections.abc import Mapping

import numpy as np

from argand.analysis.estimates import Estimate
from argand.analysis.rows import Rows
from argand.analysis.sample import Quantity, Sample

_MOST_SHARE, _MOST_SHIFT = 0.02, 0.5  # of the rows; in errors


def moved(sample: Sample, estimates: Mapping[str, Estimate], steps_per_row: int) -> list[str]:
    """The bias lies in the rows that took more steps. While those are few, the other rows show how large it is."""
    known = {name: (found.value, found.error) for name, found in estimates.items() if found.error}

    def shortened(rows: Rows) -> np.ndarray:
        return rows["steps"] > steps_per_row

    def shift_of(name: str) -> Quantity:
        return lambda rows: shortened(rows) * (rows[name] - known[name][0])

    binned = sample.binned([shortened, *map(shift_of, known)])
    share, *shifts = binned.origin + binned.sums.sum(axis=(1, 2)) / max(binned.counts.sum(), 1)
    return [
        name
        for (name, (_, (real, imaginary))), shift in zip(known.items(), shifts, strict=True)
        if share.real > _MOST_SHARE
        or max(abs(shift.real) - _MOST_SHIFT * real, abs(shift.imag) - _MOST_SHIFT * imaginary) > 1e-12
    ]
