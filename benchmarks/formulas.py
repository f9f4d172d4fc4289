"""Formulas and the Bose gas beside NumPy and JAX, in one run on one core: python benchmarks/formulas.py

The baselines are the same process with its drift derived by hand, on arrays that fit in the cache, with the quickest
generator that each library has.
"""

import os

if hasattr(os, "sched_setaffinity"):  # before JAX counts its cores
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import jax
import jax.numpy as jnp
import numpy as np

from argand.bench import flat, suite
from argand.bench.suite import Work
from argand.report.text import table

jax.config.update("jax_enable_x64", True)
TRAJECTORIES, STEPS = 4096, 100
DRIFTS = {
    "polynomial": lambda xp, z: -(1 + 1j) * z - z * z * z,
    "pole": lambda xp, z: 2 / (z - 1j) - 9.6 * z,
    "trigonometric": lambda xp, z: 0.5j * xp.sin(z) - 1.5 * z,
}


def bose_drift(xp, z, mass=1.0, coupling=1.0, mu=0.9):
    """Of z[component, x, y, z, t]."""
    around = sum(xp.roll(z, 1, axis) + xp.roll(z, -1, axis) for axis in (1, 2, 3))
    ahead, behind = xp.roll(z, -1, 4), xp.roll(z, 1, 4)
    turned = xp.stack([(ahead - behind)[1], (behind - ahead)[0]])
    local = 8 + mass**2 + coupling * (z[0] * z[0] + z[1] * z[1])
    return around + np.cosh(mu) * (ahead + behind) - 1j * np.sinh(mu) * turned - local * z


def step(xp, drift, z, remaining, normals, second_order, keep=lambda x: x):
    force = keep(drift(xp, z))
    if not second_order:
        return z + flat.STEP * force + np.sqrt(2 * flat.STEP) * keep(normals), remaining
    square = force.real**2 + force.imag**2
    wanted = flat.STEP * xp.minimum(1, flat.THRESHOLD / xp.sqrt((square if z.ndim == 1 else square.max()) + 1e-300))
    h = remaining / xp.ceil(remaining / wanted)
    kicked = keep(z + xp.sqrt(2 * h) * normals)
    return kicked + h / 2 * (force + drift(xp, keep(kicked + h * force))), remaining - h


def start(xp, shape):
    return xp.zeros(shape, complex), xp.full(shape if len(shape) == 1 else (), 1e5)


def in_numpy(drift, shape, second_order):
    random = np.random.Generator(np.random.SFC64(1))

    def run():
        state = start(np, shape)
        for _ in range(STEPS):
            state = step(np, drift, *state, random.standard_normal(shape), second_order)

    return run


def in_jax(drift, shape, second_order, generator):
    def keep(x):
        """On a lattice, XLA would compute it again for each neighbour that reads it."""
        return jax.lax.cond(x.real.ravel()[0] < np.inf, lambda: x, lambda: -x) if x.ndim > 1 else x

    @jax.jit
    def run(key):
        def one(state, key):
            return step(jnp, drift, *state, jax.random.normal(key, shape), second_order, keep), None

        return jax.lax.scan(one, start(jnp, shape), jax.random.split(key, STEPS))[0][0]

    return lambda: run(jax.random.key(1, impl=generator)).block_until_ready()


def check_that_it_is_the_same(model, drift, shape):
    ensemble = suite.started(flat.process(model, second_order=False)).own
    ensemble.creep(50)
    z, force = (np.moveaxis(v[:, :][0], -1, 0).reshape(shape) for v in (ensemble.configurations(), ensemble.drifts()))
    np.testing.assert_allclose(drift(np, z), force, atol=1e-12)


def cases():
    """Name, model, drift, the shape of one configuration, and that of the baselines' arrays."""
    for name, model in flat.FORMULAS.items():
        yield name, model, DRIFTS[name], (1,), (TRAJECTORIES,)
    for model in flat.BOSE_GASES:
        yield f"Bose gas, {suite.label(model.shape)}", model, bose_drift, *[(2, *model.shape)] * 2


if __name__ == "__main__":
    rows = [("ns per trajectory or site, and step", "argand", "NumPy", "JAX", "the faster / argand")]
    for name, model, drift, one, shape in cases():
        check_that_it_is_the_same(model, drift, one)
        for second_order in False, True:
            count = STEPS * np.prod(shape[len(shape) > 1 :])
            theirs = [in_numpy(drift, shape, second_order)]
            theirs += [in_jax(drift, shape, second_order, generator) for generator in ("threefry2x32", "unsafe_rbg")]
            works = flat.steps(flat.process(model, second_order)), *(Work(run, count) for run in theirs)
            ours, numpy, *jaxes = suite.fastest(*works, rounds=3 if count > 10**6 else 9)
            figures = ours, numpy, min(jaxes), min(numpy, *jaxes) / ours
            rows.append((f"{name}, {flat.SCHEMES[second_order]}", *(f"{figure:.3g}" for figure in figures)))
    print(*table(rows), sep="\n")
