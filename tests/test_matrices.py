"""Matrix models: their routines against the actions that define them, cooling, and runs against exact answers."""

import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import argand
from argand import Ikkt, RandomMatrix
from argand.dynamics.ensemble import Ensemble
from argand.dynamics.process import Process
from argand.keys.tables import Named
from argand.models.matrices.weyl import GAMMAS

ALL = slice(None), slice(None)
CHIRAL = RandomMatrix(n=3, mass=0.3, mu="0.4+0.2i", flavours=3)
BOSONIC = Ikkt(n=3, dimensions=6, coupling="0.8*exp(0.3i)", masses=[0, 1, 2, "1+1i", 0.5, 3])
WEYL = replace(BOSONIC, fermions=True, fermion_mass="0.7+0.1i")


def weyl_operator(model, a):
    """On an orthonormal basis of the traceless matrices."""
    one = np.eye(model.n)
    basis = np.linalg.svd(one.reshape(1, -1))[2][1:]
    adjoints = [basis @ (np.kron(matrix, one) - np.kron(one, matrix.T)) @ basis.T for matrix in a]
    return sum(map(np.kron, GAMMAS, adjoints)) + model.fermion_mass * np.eye(4 * len(basis))


def bosonic_action(model, a):
    quartic = sum(np.trace((x @ y - y @ x) @ (x @ y - y @ x)) for x, y in product(a, a))
    return model.n * (-model.coupling / 4 * quartic + np.einsum("m,mij,mji", np.array(model.masses), a, a) / 2)


def weight(model, values):
    matrices = model.configuration(values)
    if isinstance(model, Ikkt):
        determinant = np.linalg.det(weyl_operator(model, matrices)) if model.fermions else 1
        return determinant * np.exp(-bosonic_action(model, matrices))
    x, y = model.blocks(matrices)
    gaussian = np.exp(-2 * model.n * np.einsum("kij,kji", matrices[:2], matrices[2:]))
    return np.linalg.det(model.mass**2 * np.eye(model.n) - x @ y) ** model.flavours * gaussian


def slope(function, h=1e-5):
    """Of its logarithm, at 0."""
    return np.log(function(h) / function(-h)) / (2 * h)


def placed(model, values=None, **keys):
    ensemble = Ensemble(Process(model=model, replicas=1, seed=1, step=1e-12, measure_every=1e-12, **keys))
    ensemble.start()
    ensemble.configurations()[ALL] = values = model.example(np.random.default_rng(1)) if values is None else values
    ensemble.restore({})
    return ensemble, values


def cooled(ensemble):
    machine = ensemble.lattice.machine
    machine.fill(ensemble.replicas.step, 1.0)
    machine.compile(ensemble.cooling())()
    return ensemble.configurations()[ALL][0]


def test_gamma_matrices_anticommute():
    hermitian = GAMMAS[:5] / 1j
    for (j, a), (k, b) in product(enumerate(hermitian), repeat=2):
        assert np.array_equal(a @ b + b @ a, 2 * np.eye(4) * (j == k)) and np.array_equal(a, a.conj().T)


@pytest.mark.parametrize("model", [CHIRAL, BOSONIC, WEYL], ids=["chiral", "bosonic", "weyl"])
def test_drift_and_observables_follow_from_the_weight(model):
    ensemble, z = placed(model, probes=True)
    expected = [slope(lambda h, e=e: weight(model, z + h * e)) for e in np.eye(model.size)]
    assert ensemble.drifts()[ALL].ravel() == pytest.approx(expected, abs=1e-6)
    assert model.values_of(matrices := model.configuration(z)) == pytest.approx(z)
    assert weight(model, model.transformed(z, np.random.default_rng(2))) == pytest.approx(weight(model, z))

    def by(key):
        return slope(lambda h: weight(replace(model, **{key: getattr(model, key) + h}), z))

    if model is CHIRAL:
        wanted = {"condensate": by("mass") / model.n, "density": by("mu") / model.n}
        wanted["nearest zero"] = abs(model.dirac_eigenvalues(matrices)).min()
    else:
        parts = np.einsum("mij,mji->m", matrices, matrices) / model.n
        wanted = {"action": bosonic_action(model, matrices), "extent": parts.sum(), "extent4": parts[3]}
    if model is WEYL:
        wanted["fermion_term"] = model.fermion_mass * by("fermion_mass")
        wanted["nearest zero"] = abs(np.linalg.eigvals(weyl_operator(model, matrices))).min()
    row = ensemble.observe()[0]
    assert {name: row[name] for name in wanted} == pytest.approx(wanted, rel=1e-6)


def chiral_norm(model, weights, values):
    matrices = model.configuration(values)
    (x, y), one = model.blocks(matrices), model.mass * np.eye(model.n)
    lowest = np.linalg.svd(np.block([[one, x], [y, one]]))[1][::-1][: weights.get("lowest")]
    norms = {
        "hermiticity": np.sum(abs(matrices[2:] - matrices[:2].conj().mT) ** 2) / model.n,
        "anti-hermiticity": np.sum(abs(x + y.conj().T) ** 2) / model.n,
        "eigenvalue": np.exp(-weights.get("xi", 0) * lowest**2).sum(),
    }
    return sum(weights.get(name, 0) * norm for name, norm in norms.items())


@pytest.mark.parametrize(
    "weights",
    [
        {"hermiticity": 1},
        {"anti-hermiticity": 1, "hermiticity": 0.01},
        {"eigenvalue": 1, "hermiticity": 0.3, "xi": 4, "lowest": 4},
    ],
    ids=str,
)
def test_cooling_falls_to_a_minimum_of_the_norm_that_is_named(weights):
    model = RandomMatrix(n=5, mass=0.3, mu=0.4)
    ensemble, z = placed(model, norm=Named(weights), sweeps=1)
    history = [z, *(cooled(ensemble) for _ in range(400))]
    norms, last = [chiral_norm(model, weights, values) for values in history], history[-1]
    assert np.diff(norms).max() < 1e-14 and norms[-1] < 0.95 * norms[0]
    assert weight(model, last) == pytest.approx(weight(model, z))
    for step in np.random.default_rng(0).normal(0, 1e-3, (10, model.symmetry.dimension)):
        moved = model.values_of(model.symmetry.moved(model.configuration(last), step))
        assert chiral_norm(model, weights, moved) > norms[-1]


def test_few_sweeps_reach_the_least_anti_hermiticity_which_the_eigenvalues_give():
    model = RandomMatrix(n=16, mass=0.1, mu=0.02)
    z = np.random.default_rng(0).normal(0, model.scales.width, (1, model.size)) + 0j
    least = 4 * np.sum((model.dirac_eigenvalues(model.configuration(z)).real - model.mass) ** 2) / (2 * model.n)
    weights = Named({"anti-hermiticity": 1})
    ensemble, _ = placed(model, z, norm=weights, sweeps=12)
    assert chiral_norm(model, weights, z) > 5 * least
    assert chiral_norm(model, weights, cooled(ensemble)) == pytest.approx(least, rel=0.02)


def test_cooling_undoes_a_complex_similarity():
    hermitian = BOSONIC.example(random := np.random.default_rng(0)).real + 0j
    ensemble, z = placed(BOSONIC, BOSONIC.transformed(hermitian, random), sweeps=30)
    after = cooled(ensemble)
    assert abs(z.imag).max() > 0.01 and abs(after.imag).max() < 1e-6
    assert weight(BOSONIC, after) == pytest.approx(weight(BOSONIC, hermitian))


def test_noise_is_white_and_halved_steps_share_it():
    model, step = Ikkt(n=24, dimensions=6, coupling=0, masses=1e-9), 0.01

    def moved(halvings):
        keys = {"step": step / 2**halvings, "measure_every": step, "halvings": halvings, "imaginary_noise": 0.5}
        ensemble = Ensemble(Process(model=model, replicas=2, seed=1, coupled=True, sweeps=0, **keys))
        ensemble.start()
        ensemble.advance(1)
        return ensemble.configurations()[ALL][:, 0]

    z = moved(0)
    assert moved(2) == pytest.approx(z, abs=1e-7)
    normals = np.concatenate([z.real / math.sqrt(3 * step), z.imag / math.sqrt(step)])
    assert normals @ normals.T / model.size == pytest.approx(np.eye(4), abs=0.08)
    assert len(np.unique(normals)) == normals.size
