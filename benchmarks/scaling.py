"""A MODEL of the Euler step at 64⁴ on many ranks: python benchmarks/scaling.py

The layouts and the halos' sizes are those that argand would use. The rates are assumed, and nothing is run.
"""

import math

import numpy as np

from argand.bench import suite
from argand.compute.simd import Simd
from argand.job.spread import arrangement
from argand.lattice.cells import Cells
from argand.models import plaquettes
from argand.report.text import table

SHAPE, LANES = (64, 64, 64, 64), 8
DRIFT, MOVE, COPY = 58e-9, 20e-9, 1 / 15e9  # measured here: seconds a link, and a byte packed or unpacked
BANDWIDTHS, LATENCY = (1e9, 4e9), 5e-6  # assumed: bytes a second for each rank, and seconds a message

rows = [
    ("ranks", "cut", "halo, MB", "messages", "inner", *(f"ms (efficiency) at {b / 1e9:g} GB/s" for b in BANDWIDTHS))
]
for ranks in 8, 32, 64, 128, 256, 512:
    layout = arrangement(suite.euler(SHAPE), Simd(LANES), ranks)
    cells = Cells(layout)
    sizes = [len(cells.message(other, 0, tuple(plaquettes.reads(4)), 4)) * 144 * LANES for other in cells.neighbours()]
    links, inner = 4 * LANES * cells.owned, cells.tile_starts[cells.inner_tiles] / cells.owned
    halo, messages, ideal = sum(sizes), np.count_nonzero(sizes), links * (DRIFT + MOVE)
    times = [
        ideal
        + 2 * halo * COPY
        + max(0, halo / b + messages * LATENCY - inner * links * DRIFT)
        + math.log2(ranks) * LATENCY
        for b in BANDWIDTHS
    ]
    cut = "x".join(map(str, layout.ranks[:3]))
    rows.append(
        (
            str(ranks),
            cut,
            f"{halo / 1e6:.0f}",
            str(messages),
            f"{inner:.0%}",
            *(f"{t * 1e3:.0f} ({ideal / t:.0%})" for t in times),
        )
    )
print(*table(rows), sep="\n")
