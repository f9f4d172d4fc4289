"""A histogram of the drift on every site or link of a lattice, filled at each measurement."""

import numpy as np

from argand.compute.complex import Complex
from argand.compute.flow import Variable, each
from argand.compute.lanes import Value, in_lanes, where
from argand.lattice.fields import Field
from argand.lattice.grid import Grid
from argand.lattice.tally import Tally

EDGES = np.append(0, 2 ** (np.arange(-13, 10) / 3))  # times the process's `drift_scale`, in all stored runs


def count(tile: Value, grid: Grid, drift: Field, scale: float, tally: Tally) -> None:
    """How many are at least as large as each edge. An entry of the tally holds two counts."""
    counts = Variable(in_lanes(0.0), len(EDGES))
    for x in grid.sites(tile):
        for component in each(drift.components, 1):
            square = where(x.exists, in_lanes(drift[x, component].abs2()) * (1 / (scale * scale)), -1.0)
            for k, edge in enumerate(EDGES.tolist()):
                counts[k] = where(square >= edge**2, counts[k] + 1, counts[k])
    for entry in range(tally.entries):
        tally.leave(tile, entry, Complex(counts[2 * entry], counts[2 * entry + 1]))
