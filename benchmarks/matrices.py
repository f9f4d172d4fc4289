"""A second-order step of the matrix models with its noise and cooling, on one core: python benchmarks/matrices.py

Beside it are plain NumPy, and the rate of this machine's complex matrix product. Times are the process's CPU time.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import math
import time

import numpy as np
from scipy.linalg import expm

from argand import Ikkt, RandomMatrix
from argand.dynamics.ensemble import Ensemble
from argand.job.settings import Settings
from argand.report.text import table

ALL = slice(None), slice(None)
# In products of two N × N matrices, 8N³ operations. An inverse is 1, and a Hermitian eigenproblem 5/3: 2/3 to make it
# tridiagonal and 1 to go back. Nothing is counted for the tridiagonal problem, for noise or for work on single entries.
PRODUCTS = {"random-matrix": 2 * 3 + 22, "ikkt": 2 * 72 + 18}
FACTORISATIONS = {"random-matrix": 4 + 5 / 3, "ikkt": 1}


def dagger(a):
    return a.conj().mT


class InNumPy:
    """Random matrices, as [Φ₁, Φ₂, Ψ₁, Ψ₂]."""

    def __init__(self, process, matrices):
        self.model, self.size, self.matrices = process.model, process.step, matrices
        self.random, self.share, self.up = np.random.default_rng(0), process.norm["hermiticity"], np.exp(self.model.mu)

    def drift(self, matrices):
        (x, y), model, up = self.model.blocks(matrices), self.model, self.up
        g = 2 * model.flavours * np.linalg.inv(model.mass**2 * np.eye(model.n) - x @ y)
        gx, yg = g @ x, y @ g
        return np.stack([gx / up, gx * up, -yg * up, -yg / up]) - 4 * model.n * matrices

    def langevin(self):
        n, before = self.model.n, self.matrices
        eta = self.random.normal(0, math.sqrt(2 * self.size), (2, n, n, 2)).view(complex)[..., 0]
        kicked, drift = before + np.concatenate([eta, dagger(eta)]), self.drift(before)
        self.matrices = kicked + self.size / 2 * (drift + self.drift(kicked + self.size * drift))

    def norm(self, matrices):
        x, y = self.model.blocks(matrices)
        apart = np.linalg.norm(matrices[:2] - dagger(matrices[2:]))
        return (np.linalg.norm(x + dagger(y)) ** 2 + self.share * apart**2) / self.model.n

    def gradients(self):
        """Half those of the norm, for g and for h."""
        (x, y), root = self.model.blocks(self.matrices), math.sqrt(self.share)
        p, q = np.stack([x, *(root * self.matrices[:2])]), np.stack([y, *(root * self.matrices[2:])])
        gradients = p @ dagger(p) - dagger(q) @ q, q @ dagger(q) - dagger(p) @ p
        return np.sum(gradients, axis=1) / self.model.n

    def search(self, a, b, group):
        before, (phi, psi) = self.norm(self.matrices), np.split(self.matrices, 2)
        for length in 0.5 ** np.arange(12):
            g, h = group(length * a), group(length * b)
            moved = np.concatenate([g @ phi @ np.linalg.inv(h), h @ psi @ np.linalg.inv(g)])
            if self.norm(moved) < before:
                self.matrices = moved
                return

    def newton(self):
        """argand's sweep."""
        (x, y), n = self.model.blocks(self.matrices), self.model.n
        s = x - dagger(y)
        squares, v = np.linalg.eigh(dagger(s) @ s)
        u = s @ v / (sigma := np.sqrt(squares))
        rest = (np.linalg.norm(x + dagger(y)) ** 2 + self.share * np.linalg.norm(self.matrices) ** 2) / n
        bases = np.stack([u, v])
        of_g, of_h = dagger(bases) @ (n * self.gradients()) @ bases
        together = (of_g + of_h) / (np.subtract.outer(sigma, sigma) ** 2 + 2 * rest)
        opposed = (of_g - of_h) / (np.add.outer(sigma, sigma) ** 2 + 2 * rest)
        a, b = bases @ -np.stack([together + opposed, together - opposed]) @ dagger(bases)
        self.search(a, b, lambda generator: np.eye(n) + generator)

    def descend(self):
        """Three steps down the gradient, which is enough at Nm = 5."""
        for _ in range(3):
            self.search(*(-self.model.n / 8 * self.gradients()), expm)


def settled(model):
    """The second level of a run at the defaults, with one replica."""
    keys = {"replicas": 1, "seed": 1, "step_check": False, "halvings": 1, "spread": model.scales.width}
    process = Settings.read(model.tables() | {"langevin": keys | {"measure_every": 10}}).resolved().process
    (ensemble := Ensemble(process)).start()
    ensemble.creep(60)
    return ensemble


def fastest(calls, rounds):
    """Seconds. They take turns, so that a busy machine slows them alike."""
    best = np.full(len(calls), math.inf)
    for _ in range(rounds):
        for k, (call, repeats) in enumerate(calls):
            began = time.process_time()
            for _ in range(repeats):
                call()
            best[k] = min(best[k], (time.process_time() - began) / repeats)
    return best


def beside_numpy(n):
    model, steps = RandomMatrix(n=n, mass=3 / n, mu=2 / n**0.5), 50
    (ensemble := settled(model)).creep(600)
    matrices = model.configuration(ensemble.configurations()[ALL])
    same, usual = (InNumPy(ensemble.process, matrices) for _ in range(2))
    np.testing.assert_allclose(same.drift(matrices), model.configuration(ensemble.drifts()[ALL]), atol=1e-9)
    calls = [
        (lambda: ensemble.creep(steps), 1),
        (lambda: (same.langevin(), same.newton()), steps),
        (lambda: (usual.langevin(), usual.descend()), steps),
    ]
    seconds = fastest(calls, 20) / (steps, 1, 1)
    states = model.configuration(ensemble.configurations()[ALL]), same.matrices, usual.matrices
    names = "argand", "NumPy, the same sweep", "NumPy, three steps of descent"
    rows = [
        (name, f"{1e6 * taken:.0f}", f"{taken / seconds[0]:.1f}", f"{same.norm(state):.3f}")
        for name, taken, state in zip(names, seconds, states, strict=True)
    ]
    return table([(f"random-matrix, N = {n}", "µs a step", "in argand's", "norm"), *rows])


def beside_products(model, steps=3):
    ensemble, a = settled(model), np.ones((2, model.n, model.n), complex)
    swept = ensemble.clocks()["sweeps"][0]
    taken, product = fastest([(lambda: ensemble.creep(steps), 1), (lambda: np.dot(a[0], a[0], a[1]), 50)], 12) / (
        steps,
        1,
    )
    sweeps, products = (ensemble.clocks()["sweeps"][0] - swept) / (12 * steps), PRODUCTS[model.kind]
    shares = (f"{count * product / taken:.0%}" for count in (products + FACTORISATIONS[model.kind], products))
    return model.kind, f"{1e3 * taken:.1f}", f"{sweeps:.2f}", f"{8 * model.n**3 / product / 1e9:.0f}", *shares


if __name__ == "__main__":
    print(*beside_numpy(30), "", sep="\n")
    models = RandomMatrix(n=128, mass=3 / 128, mu=2 / 128**0.5), Ikkt(n=128, dimensions=6, coupling="exp(0.3i)")
    heading = "N = 128", "ms a step", "sweeps", "product, GFlop/s", "of that rate", "its products alone"
    print(*table([heading, *map(beside_products, models)]), sep="\n")
