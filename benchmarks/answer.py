"""Seconds to a Polyakov loop with a total error of 0.001, on one thread: python benchmarks/answer.py

Beside argand's defaults stands plain Euler at two steps, extrapolated linearly. It has argand's kernels and cooling,
no checks, the best split of its time, and the steps that cost least once its curvature is known.
"""

import math
import tempfile
import time

import argand
from argand.report.text import table

GOAL, SEEDS = 0.001, (1, 2, 3)
EULER_STEP = 0.006
EULER_BIAS = 0.003 * (EULER_STEP / 0.016) ** 2  # from the steps 0.016 and 0.008 it gives 0.4602(8) for 0.4571(3)
LATTICES = {(4, 4, 4, 4): {"replicas": 8, "time": 240}, (8, 8, 8, 4): {"replicas": 1, "time": 240}}


def timed(lattice, **keys):
    model = argand.HeavyDense(lattice=lattice, beta=6.2, kappa=0.12, mu=1.1)
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        result = argand.run(model, out=folder, threads=1, progress=False, **keys)
        return time.perf_counter() - began, result["polyakov"], result.verdict


def at_defaults(lattice, seed):
    seconds, found, verdict = timed(lattice, precision=1.25 * GOAL, seed=seed)  # the density's error is the largest
    return seconds, found.value.real, found.error[0], verdict, seconds * (found.error[0] / GOAL) ** 2


def by_euler(lattice, replicas, time):
    keys = {"scheme": "euler", "step_check": False, "probes": False, "thermalise": 3, "measure_every": 0.096}
    (first, coarse, _), (second, fine, _) = (
        timed(lattice, step=EULER_STEP / k, time=time * share, replicas=replicas, seed=k, start="cold", **keys)
        for k, share in ((1, math.sqrt(0.5)), (2, 1))
    )
    seconds, noise = first + second, math.hypot(coarse.error[0], 2 * fine.error[0])
    value, at_goal = (2 * fine.value - coarse.value).real, seconds * noise**2 / (GOAL**2 - EULER_BIAS**2)
    return seconds, value, math.hypot(noise, EULER_BIAS), "none", at_goal


if __name__ == "__main__":
    rows = [("", "", "seconds", "polyakov", "error", "verdict", "seconds, scaled to 0.001")]
    for lattice, keys in LATTICES.items():
        for scheme in None, "euler":  # compiles
            timed(lattice, time=0.01, thermalise=0, scheme=scheme)
        found = [(f"defaults, seed {seed}", at_defaults(lattice, seed)) for seed in SEEDS]
        for name, (seconds, value, error, verdict, scaled) in [*found, ("Euler", by_euler(lattice, **keys))]:
            figures = f"{seconds:.1f}", f"{value:.4f}", f"{error:.5f}", verdict, f"{scaled:.1f}"
            rows.append(("x".join(map(str, lattice)), name, *figures))
    print(*table(rows), sep="\n")
