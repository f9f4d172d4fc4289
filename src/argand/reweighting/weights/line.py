"""The Polyakov chain. The product P of its links has Haar's measure, so x[chain] is P alone, in NumPy."""

from __future__ import annotations

import math
from functools import reduce

import numpy as np

from argand.formulas.graph import parameter
from argand.models import Chain
from argand.reweighting.moves import Hop
from argand.reweighting.weights import unitary
from argand.reweighting.weights.weight import Sums, Weight

_POOL, _WALKS = 1024, 4
_RESTORED = 0.02  # the share of steps that remove the rounding errors


def _product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Quicker than a @ b for many small matrices."""
    return reduce(np.add, (a[:, :, k, None] * b[:, None, k] for k in range(a.shape[1])))


def _centre_hop(x: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return x * unitary.centre((len(x), 1, 1), x.shape[1], random)


class OfChain(Weight[Chain]):
    budget, chains = 3.0, 256

    def cost(self, chains: int) -> float:
        return (_WALKS + 3) * (40e-6 + chains * (40e-9 + 4e-9 * self.model.colours**3))

    def cost_of_settling(self, chains: int) -> float:
        return _POOL * 1e-6 * self.model.colours**2

    def started(self, chains: int, random: np.random.Generator) -> np.ndarray:
        """Steps come from a pool that has all sizes, and each inverse."""
        n = self.model.colours
        width = 2.4 / math.sqrt((n * n - 1) * (self.model.stiffness / self.model.links + 0.3))
        sizes = width * np.concatenate([random.uniform(0.6, 1.4, _POOL), np.geomspace(1, 1 + 3 / width, _POOL // 8)])
        pool = unitary.exponential(unitary.momenta(sizes.shape, n, random) * sizes[:, None, None])
        pool = np.concatenate([pool, pool.conj().mT])

        def step(x: np.ndarray, random: np.random.Generator) -> np.ndarray:
            moved = _product(pool[random.integers(len(pool), size=len(x))], x)
            return unitary.restored(moved) if random.random() < _RESTORED else moved

        self.moves = [*[Hop(step)] * _WALKS, Hop(_centre_hop)]
        return unitary.haar((chains,), n, random)

    def action(self, x: np.ndarray) -> np.ndarray:
        model, trace = self.model, np.einsum("cii->c", x)
        forward, backward = (model.beta + model.kappa * np.exp(mu) for mu in (model.mu, -model.mu))
        action = -forward * trace - backward * trace.conj()
        return action.real + 0j if model.is_real else action

    def sums(self, x: np.ndarray) -> Sums:
        square = _product(x, x)
        traces = dict(
            enumerate([np.einsum("cii->c", x), np.einsum("cii->c", square), np.einsum("cij,cji->c", square, x)], 1)
        )
        return {parameter(f"trace{k}"): t for k, t in traces.items()} | {
            parameter(f"inverse{k}"): t.conj() for k, t in traces.items()
        }

    def values(self, x: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Links with that product, in a random gauge."""
        g = unitary.haar((len(x), self.model.links), self.model.colours, random)
        links = g @ np.roll(g, -1, axis=1).conj().mT
        links[:, 0] = g[:, 0] @ x @ g[:, 1 % self.model.links].conj().mT
        return links[:, :, None]
