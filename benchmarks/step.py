"""argand's step beside the yardstick S and beside JAX, in one run on one core: python benchmarks/step.py"""

import math
import os

if hasattr(os, "sched_setaffinity"):  # before JAX counts its cores
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import jax_step
import numpy as np
import yardstick

from argand.bench import quarks, suite
from argand.bench.suite import Work
from argand.report.text import table


def check_that_jax_does_the_same():
    ensemble = suite.started(suite.euler((8, 8, 8, 8))).own
    ensemble.creep(20)
    fields = ensemble.configurations(), ensemble.drifts()
    links, drift = (np.moveaxis(field[:, :][0], 0, -1).reshape(4, 3, 3, 8, 8, 8, 8) for field in fields)
    np.testing.assert_allclose(jax_step.drift(links, 6 + 0.01j), drift, atol=1e-12)


def cases():
    """Name, work, goal in S, and JAX's work."""
    for shape in suite.SHAPES:
        links = 4 * math.prod(shape)
        jax = Work(jax_step.step(shape), links) if shape in suite.SHAPES[:2] else None
        yield (
            f"Euler step, {suite.label(shape)}",
            suite.steps(suite.euler(shape)),
            1.15 if links == 4 * 8**4 else 1.5,
            jax,
        )
    yield "Euler step, 8 replicas of 4x4x4x4", suite.steps(suite.euler((4, 4, 4, 4), 8)), 1.15, None
    for shape in suite.SHAPES[:2]:
        yield f"cooling sweep, {suite.label(shape)}", suite.sweeps(shape), 0.3, None
    for shape in suite.SHAPES[:2]:
        hopping = quarks.works(shape, suite.ONE_THREAD).hopping
        yield f"staggered hopping, per site and source, {suite.label(shape)}", hopping, 0.17, None


if __name__ == "__main__":
    check_that_jax_does_the_same()
    passes = [Work(call, yardstick.LINKS) for call in yardstick.passes()]
    rows = [("", "ns per link", "S, ns", "in S", "goal", "JAX, ns", "JAX / argand")]
    for name, work, goal, jax in cases():
        s = sum(suite.fastest(one, rounds=30)[0] for one in passes)
        ours, *theirs = suite.fastest(work, *filter(None, [jax]), rounds=9)
        beside = (f"{theirs[0]:.0f}", f"{theirs[0] / ours:.1f}") if theirs else ("", "")
        rows.append((name, f"{ours:.1f}", f"{s:.1f}", f"{ours / s:.2f}", f"{goal}", *beside))
    print(*table(rows), sep="\n")
