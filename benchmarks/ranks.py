"""A lattice cut across ranks, beside the same on one rank: mpiexec -bind-to core -n 2 python benchmarks/ranks.py"""

from argand.bench import suite
from argand.job.world import launched
from argand.report.text import table


def compare(world):
    rows = [("ns per link", "one rank", f"{world.size} ranks", "speed-up")]
    for shape in (16, 16, 16, 16), (24, 24, 24, 24), (8, 8, 8, 8):
        for name, process in ("Euler", suite.euler(shape)), ("heavy dense, defaults", suite.heavy_dense(shape)):
            one, all_ = suite.fastest(*(suite.steps(process, world=w, times=5) for w in (None, world)), rounds=9)
            rows.append((f"{name}, {suite.label(shape)}", f"{one:.1f}", f"{all_:.1f}", f"{one / all_:.2f}"))
    print(*table(rows), sep="\n")


if __name__ == "__main__":
    launched().lead(compare)
