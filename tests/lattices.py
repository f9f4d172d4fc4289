"""Gauge fields in plain NumPy, and the way into and out of an ensemble."""

from dataclasses import replace

import numpy as np
from scipy.linalg import expm

from argand.compute.simd import Simd
from argand.dynamics.ensemble import Ensemble
from argand.dynamics.process import Process
from argand.lattice.lattice import Lattice

ALL = slice(None), slice(None)


def dagger(m):
    return m.conj().swapaxes(-1, -2)


def trace(m):
    return np.trace(m, axis1=-2, axis2=-1)


def traceless(m):
    return m - trace(m)[..., None, None] * np.eye(m.shape[-1]) / m.shape[-1]


def random_algebra(rng, shape, n, compact=1.0, noncompact=0.2):
    a = rng.normal(size=(*shape, n, n)) + 1j * rng.normal(size=(*shape, n, n))
    return traceless(compact * (a - dagger(a)) + noncompact * (a + dagger(a))) / (2 * np.sqrt(n))


def random_links(rng, model, replicas=1, noncompact=0.2):
    return expm(random_algebra(rng, (replicas, *model.shape, len(model.shape)), model.colours, 1.0, noncompact))


def transformed(links, g):
    """g(x) U g(x + mu)^-1 for links[replica, x, ..., mu]."""
    ahead = np.stack([np.roll(g, -1, 1 + mu) for mu in range(links.shape[-3])], -3)
    return g[..., None, :, :] @ links @ np.linalg.inv(ahead)


def norm(links):
    return (abs(links) ** 2).reshape(len(links), -1).mean(1) * links.shape[-1] - 1


def ensemble(model, links=None, threads=1, cuts=None, width=8, card=None, **keys):
    keys = {"replicas": 1 if links is None else len(links), "seed": 1, "step": 0.01, "measure_every": 0.05} | keys
    process = Process(model=model, **keys)
    layout = process.layout(card.target if card else Simd.native(), process.replicas)
    if cuts:
        layout = replace(layout, cuts=cuts, target=card.target if card else Simd(width))
    made = Ensemble(process, Lattice(layout, threads, card, hosted=model.hosted))
    made.start()
    if links is not None:
        made.configurations()[ALL] = links.reshape(made.configurations().shape)
        made.restore({})
    return made


def links_of(made):
    return made.configurations()[ALL].reshape(
        made.process.replicas, *made.process.model.shape, *made.configurations().shape[2:]
    )


def drift_of(made):
    return made.drifts()[ALL].reshape(links_of(made).shape)


def measured(made):
    return made.observe()


def history(made, rows):
    return np.concatenate([made.advance(min(made.most_rows, rows - done)) for done in range(0, rows, made.most_rows)])
