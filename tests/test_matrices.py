"""Matrix models: their routines against the actions that define them, cooling, and runs against exact answers."""

import math
from dataclasses import replace
from itertools import product
from pathlib import Path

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
    matrices = model.configuration(z)
    assert model.values_of(matrices) == pytest.approx(z)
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


def test_the_decoupled_kernel_hastens_only_what_the_determinant_does_not_see():
    def parts(values):
        (phi1, phi2, psi1, psi2), up = (matrices := CHIRAL.configuration(values)), np.exp(CHIRAL.mu)
        return np.array([*CHIRAL.blocks(matrices), up * phi1 - phi2 / up, psi1 / up - up * psi2])

    def drift_and_noise(kernel):
        ensemble, z = placed(CHIRAL, decoupled_kernel=kernel, sweeps=0)
        drift = ensemble.drifts()[ALL]
        ensemble.advance(1)
        return parts(drift), parts(ensemble.configurations()[ALL] - z) * 1e6

    (drift, noise), (hastened, louder) = map(drift_and_noise, (1.0, 9.0))
    factors = np.array([1, 1, 3, 3])[:, None, None]
    assert hastened == pytest.approx(factors**2 * drift) and louder == pytest.approx(factors * noise, abs=1e-3)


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


@pytest.mark.parametrize(("mass", "condensate"), [(1, 1.8890768458), (5, 3.3376417949), (15, 3.0458069599)])
def test_exact_condensate_at_n_30(mass, condensate):
    exact = argand.exact(RandomMatrix(n=30, mass=mass / 30, mu=0.365))
    assert (exact["condensate"].value, exact["density"].value) == pytest.approx((condensate, 0), abs=1e-10)


@pytest.mark.parametrize("flavours", [1, 2, 5])
def test_exact_condensate_against_quadrature_over_singular_values(flavours):
    roots, weights = np.polynomial.laguerre.laggauss(12)
    x, y = np.meshgrid(roots / 2, roots / 2)

    def z(mass):
        return weights @ ((x - y) ** 2 * ((mass**2 + x) * (mass**2 + y)) ** flavours) @ weights

    found = argand.exact(RandomMatrix(n=2, mass=0.4, mu=1, flavours=flavours))["condensate"].value
    assert found == pytest.approx(slope(lambda h: z(0.4 + h)) / 2)


def test_cooling_cures_the_singular_drift_and_the_scan_shows_it():
    model = RandomMatrix(n=4, mass=0.8, mu=0.6)
    scan = argand.scan(model, {"mass": [model.mass], "sweeps": [2, 0]}, seed=1, time=2, replicas=32, progress=False)
    (good, bad), exact = scan.points, argand.exact(model)["condensate"].value
    assert abs(good["condensate"].value.real - exact) < 4 * good["condensate"].error[0] < 0.03 * exact.real
    assert abs(bad["condensate"].value.real - exact) > 8 * bad["condensate"].error[0] and bad.verdict == "failed"
    [line] = [line for line in scan.plot("condensate").axes[0].lines if line.get_label() == "exact"]
    assert line.get_ydata() == pytest.approx(exact)
    for point in scan.points:
        without, with_cooling = (np.std(panel.lines[0].get_xdata()) for panel in point.plot("dirac").axes)
        assert without > 1.2 * with_cooling


def test_ikkt_scales_with_its_coupling_and_resumes_on_other_threads():
    keys = {"seed": 1, "replicas": 16, "progress": False}
    model = Ikkt(n=3, dimensions=8, coupling="exp(0.3i)")
    whole, part = (argand.run(model, time=time, threads=1, **keys) for time in (2, 0.5))
    assert np.all(abs(np.array([whole["action"].value - 16]).view(float)) < 4 * np.array(whole["action"].error))
    assert np.angle(whole["extent"].value) == pytest.approx(-0.15, abs=0.005)
    resumed = argand.resume(part.directory, time=2, threads=2, progress=False)
    assert np.array_equal(resumed.histories["action"], whole.histories["action"])


@pytest.mark.long
def test_ranks_take_replicas_and_change_no_bit(command):
    Path("run.toml").write_text(command("example", "random-matrix").stdout)
    keys = {"model.n": 6, "langevin.replicas": 5, "langevin.time": 0.3, "langevin.seed": 1}
    command("run", "run.toml", "--out", "many", *(f"--set={key}={value}" for key, value in keys.items()), ranks=2)
    one, many = argand.run("run.toml", **keys), argand.report("many")
    assert np.array_equal(one.histories["density"], many.histories["density"]) and "dirac" in many.plots


def test_a_real_action_stays_real_and_an_infinite_extent_fails():
    result = argand.run(Ikkt(n=2, dimensions=6), time=0.5, replicas=4, seed=1, progress=False)
    assert not result.histories["norm"].any() and not result.histories["action"].imag.any()
    assert {check.name: check.outcome for check in result.checks}["flat directions"] == "failed"


@pytest.mark.parametrize(
    ("model", "keys", "message"),
    [
        (CHIRAL, {"mass": 0}, "model.mass = 0"),
        (CHIRAL, {"n": 10**5}, "model.n"),
        (CHIRAL, {"norm": "unitarity"}, "not known for random-matrix"),
        (CHIRAL, {"norm": {"hermiticity": 0}}, "no weight above 0"),
        (CHIRAL, {"norm": {"hermiticity": 1, "xi": 3}}, "'xi' is not known"),
        (CHIRAL, {"norm": {"hermiticity": -1}}, "hermiticity must be at least 0"),
        (CHIRAL, {"kernel": 2}, "not for matrix models"),
        (CHIRAL, {"device": "cuda"}, "only on the CPU"),
        (BOSONIC, {"masses": [1, 2]}, "2 values for 6 dimensions"),
        (BOSONIC, {"coupling": -1}, "diverges"),
        (BOSONIC, {"coupling": 0, "masses": 1e-320}, "model.masses must be 0, or at least"),
        (BOSONIC, {"masses": [0, *[1e10] * 5]}, "takes more than 1e.12 steps"),
        (BOSONIC, {"masses": 0, "dimensions": 3}, "diverges along matrices that commute"),
        (BOSONIC, {"fermion_mass": 1}, "needs model.fermions"),
        (WEYL, {"masses": 1, "dimensions": 4}, "needs model.dimensions = 6"),
        (WEYL, {"n": 100}, "at most 24"),
        (WEYL, {"fermion_mass": 0, "start": "cold"}, "a zero of the massless"),
    ],
)
def test_bad_input_is_refused(model, keys, message):
    with pytest.raises(argand.InputError, match=message):
        argand.run(model, **keys)
