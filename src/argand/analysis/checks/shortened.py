"""Whether large drifts have moved a result, in a scheme that needs equal steps and so cannot follow them."""

from collections.abc import Mapping

import numpy as np

from argand.analysis.estimates import Estimate
from argand.analysis.rows import Rows
from argand.analysis.sample import Quantity, Sample

_MOST_SHORTENED, _MOST_TAMED, _MOST_SHIFT = 0.02, 0.2, 0.5  # of the rows; in errors


def moved(
    sample: Sample, estimates: Mapping[str, Estimate], steps_per_row: int, tamed_at: float, harmless: int
) -> list[str]:
    """The bias lies in the rows that had such a drift. While those are few, the other rows show how large it is.

    A shortened step disturbs all links, and a tamed drift only its own, so `harmless` many of those may occur.
    """
    known = {name: (found.value, found.error) for name, found in estimates.items() if found.error}

    def shortened(rows: Rows) -> np.ndarray:
        return rows["steps"] > steps_per_row

    def disturbed(rows: Rows) -> np.ndarray:
        return shortened(rows) | (rows["largest_drift"] > tamed_at)

    def shift_of(name: str) -> Quantity:
        return lambda rows: disturbed(rows) * (rows[name] - known[name][0])

    binned = sample.binned([shortened, disturbed, *map(shift_of, known)])
    short, share, *shifts = binned.origin + binned.sums.sum(axis=(1, 2)) / (count := max(binned.counts.sum(), 1))
    many = short.real > _MOST_SHORTENED or share.real > np.clip(harmless / count, _MOST_SHORTENED, _MOST_TAMED)
    return [
        name
        for (name, (_, (real, imaginary))), shift in zip(known.items(), shifts, strict=True)
        if many or max(abs(shift.real) - _MOST_SHIFT * real, abs(shift.imag) - _MOST_SHIFT * imaginary) > 1e-12
    ]
