"""The process in flat space: fields, kernels, schemes and cooling."""

import math
from dataclasses import replace
from itertools import combinations

import exact
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lattices import ALL, ensemble, history

import argand
from argand import BoseGas, Field, Formula, Vector
from argand.job import examples, runfile
from argand.job.settings import Settings

QUARTIC = Formula(variables="z", action="(1+i)/2*z^2 + z^4/4", observables={"z2": "z^2"})
QUARTIC_Z2 = 0.4281418768 - 0.1480098982j
MIXED = Field(
    lattice=[5, 3, 4],
    real="s",
    complex="psi",
    angles="theta",
    parameters={"g": "1+0.3i", "a": [1, 2, "1+i", 0.5]},
    action="a*s^2*(2 + cos(x)) + s^4 + sum(s[nu+1]*s/5, nu) + g*psibar*psi + psibar[x+1]*psi[y-1, t+2]*s/a[t-1]/9"
    " + cos(theta - theta[y+1] + 0.1i)",
    observables={"m": "mean(s)^2", "c": "correlator(psibar, psi*a)", "s": "slices(s*s[x-1], 1) + slices(t*s)"},
)


def rotations(n):
    units = np.eye(n)
    return [np.outer(a, b) - np.outer(b, a) for a, b in combinations(units, 2)]


def placed(model, z, **keys):
    made = ensemble(model, replicas=len(z), **keys)
    made.configurations()[ALL] = z
    made.restore({})
    return made


def examples_of(model, count, seed=0):
    random = np.random.default_rng(seed)
    return np.stack([model.example(random) for _ in range(count)])


def close(estimate, value):
    """Within four errors, which are small enough to tell."""
    distance, errors = estimate.value - value, np.array(estimate.error)
    return max(errors) < 0.02 * max(abs(value), 0.2) and all(
        np.abs([distance.real, distance.imag]) <= 4 * errors + 1e-12
    )


def mixed_parts(z):
    s, one, two, theta = np.moveaxis(z.reshape(5, 3, 4, 4), -1, 0)
    return s, (one + 1j * two) / 2**0.5, (one - 1j * two) / 2**0.5, theta, np.array([1, 2, 1 + 1j, 0.5])


def mixed_action(z):
    s, psi, bar, theta, a = mixed_parts(z)
    terms = (
        a * s**2 * (2 + np.cos(np.arange(5)))[:, None, None] + s**4 + sum(np.roll(s, -1, k) * s for k in range(3)) / 5
    )
    terms += (1 + 0.3j) * bar * psi + np.roll(bar, -1, 0) * np.roll(psi, (1, -2), (1, 2)) * s / np.roll(a, 1) / 9
    return (terms + np.cos(theta - np.roll(theta, -1, 1) + 0.1j)).sum()


def bose_action(z, mu=0.7):
    phi, bar = (z.reshape(3, 2, 1, 4, 2) @ [1, sign] / 2**0.5 for sign in (1j, -1j))
    hops = (
        np.exp(-m) * bar * np.roll(phi, -1, k) + np.exp(m) * np.roll(bar, -1, k) * phi
        for k, m in enumerate([0, 0, 0, mu])
    )
    return ((8 + 1.2**2) * bar * phi + 0.8 * (bar * phi) ** 2 - sum(hops)).sum()


BOSE = BoseGas(lattice=[3, 2, 1, 4], mass=1.2, lambda_=0.8, mu=0.7)
ACTIONS = [
    (MIXED, mixed_action, {"cuts": (2, 2, 1)}),
    (MIXED, mixed_action, {"cuts": (1, 1, 1)}),
    (BOSE, bose_action, {}),
    (Vector(n=300, sigma="1+2i", kappa=0.5), lambda z: (1 + 2j) * (z * z).sum() + 0.5 * (z * z).sum() ** 2, {}),
]


@pytest.mark.parametrize(("model", "action", "keys"), ACTIONS, ids=["ragged", "uncut", "bose-gas", "vector"])
def test_drift_is_minus_the_gradient_of_the_action(model, action, keys):
    z, direction = examples_of(model, 2)
    slope = (action(z + 1e-5 * direction) - action(z - 1e-5 * direction)) / 2e-5
    assert (placed(model, z[None], **keys).drifts()[ALL] * direction).sum() == pytest.approx(-slope, rel=1e-7)


def test_the_density_is_the_derivative_by_mu():
    [z] = examples_of(BOSE, 1)
    slope = (bose_action(z, 0.7 + 1e-5) - bose_action(z, 0.7 - 1e-5)) / 2e-5
    assert placed(BOSE, z[None]).observe()["density"][0] == pytest.approx(-slope / 24)


def test_means_slices_and_correlators():
    [z] = examples_of(MIXED, 1)
    row, (s, psi, bar, _, a) = placed(MIXED, z[None], cuts=(2, 2, 1)).observe()[0], mixed_parts(z)
    assert row["m"] == pytest.approx(s.mean() ** 2)
    for k in range(4):
        assert row[f"c[{k}]"] == pytest.approx((bar.mean((0, 1)) * np.roll((psi * a).mean((0, 1)), -k)).mean())
        assert row[f"s[{k}]"] == pytest.approx((s * np.roll(s, 1, 0))[..., 1].mean() + k * s[..., k].mean())


STEEP = {"drift_threshold": 1.0, "start": "hot", "spread": 0.5}  # most steps shrink


@pytest.mark.parametrize(
    ("model", "keys", "ways"),
    [
        (QUARTIC, {"replicas": 70}, [{"cuts": (1,), "width": 4}, {"threads": 2}]),
        (MIXED, {"replicas": 3}, [{"cuts": (2, 2, 1)}, {"cuts": (1, 1, 1), "threads": 2}]),
        (BOSE, {"replicas": 3}, [{"cuts": (2, 2, 1, 1)}, {"cuts": (1, 1, 1, 1)}]),
    ],
    ids=["formula", "field", "bose-gas"],
)
def test_no_layout_and_no_pause_changes_the_trajectory(model, keys, ways):
    expected = ensemble(model, **keys, **STEEP).advance(3)
    assert len(set(expected["steps"].ravel())) > 2
    for way in [{}, *ways]:
        made = ensemble(model, **keys, **STEEP, **way)
        for steps in 1, 2, 3:
            made.creep(steps)
        tolerance = 1e-11 if "cuts" in way else 0
        np.testing.assert_allclose(made.advance(3).view(float), expected.view(float), rtol=0, atol=tolerance)


@pytest.mark.parametrize(("variables", "imaginary_noise"), [(1, 0.0), (1, 0.3), (2, 0.0), (3, 0.3), (21, 0.0)])
def test_the_noise_is_white(variables, imaginary_noise):
    names = [f"x{k}" for k in range(variables)]
    free = Formula(variables=names, angles=names, action="0")
    made, kicks = ensemble(free, replicas=2**13, step=0.5, measure_every=1.5, imaginary_noise=imaginary_noise), []
    for step in range(9):
        before = made.configurations()[ALL]
        made.advance(1) if step % 3 == 2 else made.creep(1)
        kicks.append((made.configurations()[ALL] - before)[:, 0])
    parts = np.hstack(kicks).view(float)
    expected = np.diag(np.tile([1 + imaginary_noise, imaginary_noise], 9 * variables))
    assert abs(parts.T @ parts / len(parts) - expected).max() < 5 * 1.3 * math.sqrt(2 / len(parts))


def bias(model, truth, step, time, **keys):
    made = ensemble(model, replicas=4096, threads=2, step=step, measure_every=0.8, adaptive=False, **keys)
    [name] = model.observed
    means = history(made, round(time / 0.8))[10:][name].real.mean(0)
    return means.mean() - truth, means.std() / 64


REAL = Formula(variables="z", action="z^2/2 + sqrt(1 + z^2)", observables={"z2": "z^2"})
PAIR = Formula(variables=["x", "y"], angles=["x", "y"], action="-cos(x) - cos(y)", observables={"c": "cos(x) + cos(y)"})
GRID = np.linspace(-12, 12, 2001)
REAL_Z2 = np.average(GRID**2, weights=np.exp(-(GRID**2) / 2 - np.sqrt(1 + GRID**2)))
PAIR_C = 2 * np.average(np.cos(a := np.arange(64) * np.pi / 32), weights=np.exp(np.cos(a)))


@pytest.mark.parametrize(
    ("model", "truth", "step", "keys", "order"),
    [
        (REAL, REAL_Z2, 0.1, {"scheme": "euler"}, 1),
        (REAL, REAL_Z2, 0.2, {}, 2),
        (replace(REAL, action="z^4/4"), 0.6759782401, 0.2, {"scheme": "implicit"}, 2),
        (PAIR, PAIR_C, 0.1, {"kernel": "1.2 + sin(x - 2*y)*0.6", "scheme": "euler"}, 1),
        (PAIR, PAIR_C, 0.1, {"kernel": "1.2 + sin(x - 2*y)*0.6"}, 2),
    ],
    ids=["euler", "second-order", "implicit", "kernel-euler", "kernel-second-order"],
)
def test_weak_order(model, truth, step, keys, order):
    (coarse, coarse_error), (fine, fine_error) = (bias(model, truth, h, 2000, **keys) for h in (step, step / 2))
    uncertainty = math.hypot(coarse_error / coarse, fine_error / fine) / math.log(2)
    assert uncertainty < 0.2
    assert math.log2(coarse / fine) == pytest.approx(order, abs=0.25 + 2 * uncertainty)


def test_the_implicit_scheme_is_exact_for_a_stiff_gaussian():
    model = Formula(variables=["x", "y"], action="(1000+500i)*(x - y)^2 + (x + y)^2/2", observables={"d": "(x - y)^2"})
    result = argand.run(
        model, scheme="implicit", step=0.01, adaptive=False, step_check=False, time=40, replicas=256, seed=1
    )
    assert close(result["d"], 1 / (2000 + 1000j))
    assert (
        argand.run(model, step=0.01, adaptive=False, step_check=False, time=40, replicas=256, seed=1).verdict
        == "failed"
    )


def test_a_matrix_kernel_can_make_the_process_the_same_for_any_gaussian():
    """With H = (∂²S)⁻¹ the drift is −z, and the noise gives ⟨z z⟩ = H. Here H couples all times of a field."""
    model = Field(lattice=[3], real="x", action="-i*((x[t+1] - x)^2 - x^2)", observables={"g": "correlator(x, x)"})
    h = np.linalg.inv(-2j * (np.eye(3) - np.roll(np.eye(3), 1, 0) - np.roll(np.eye(3), -1, 0)))
    z = examples_of(model, 2)
    np.testing.assert_allclose(placed(model, z, kernel=tuple(map(tuple, h))).drifts()[ALL], -z, atol=1e-14)
    result = argand.run(model, kernel=h, seed=1)
    assert close(result["g[0]"], h[0, 0])
    assert close(result["g[1]"], h[0, 1])


@pytest.mark.parametrize("keys", [{}, {"kernel": "exp(-0.3i)*(1 + z^2/4)"}, {"imaginary_noise": 0.01}])
def test_the_quartic_model(keys):
    assert close(argand.run(QUARTIC, seed=1, **keys)["z2"], QUARTIC_Z2)


@pytest.mark.parametrize(
    ("action", "variance", "mean"), [("1e8*z^2", 5e-9, 0), ("1e-6*z^2", 5e5, 0), ("(z - 1000)^2", 0.5, 1000)]
)
def test_the_defaults_find_any_scale(action, variance, mean):
    model = Formula(variables="z", action=action, observables={"v": f"(z - {mean})^2/{variance}"})
    assert close(argand.run(model, seed=1, replicas=256)["v"], 1)


def test_a_real_action_is_ordinary_langevin():
    model = Formula(variables="z", action="z^n/4 + exp(i*z) + exp(-i*z)", parameters={"n": 4})
    for real in model, replace(BOSE, mu=0):
        made = ensemble(real, replicas=8)
        assert not made.advance(100)["norm"].any()
        assert made.configurations()[ALL].real.all()


def test_the_oscillator_on_its_contour():
    tables = runfile.parse(examples.text("oscillator"), "")
    values, errors = argand.run(tables, seed=1, time=80).array("two_point")
    expected = exact.oscillator(Settings.read(tables).model.parameters["a"])
    assert errors.max() < 0.005 < abs(expected.imag).max() / 5
    assert (abs((values - expected).view(float)) < 4 * errors.ravel()).all()


def test_the_xy_model_on_a_ring():
    action = "-beta*cos(theta - theta[t+1] - i*mu)"
    model = Field(
        lattice=[3], angles="theta", action=action, parameters={"beta": 4, "mu": 0.1}, observables={"s": action}
    )
    assert close(argand.run(model, seed=1, time=100, start="cold")["s"], -4 * exact.xy_ring(4, 0.1, 3))


SYMMETRIC = [
    Vector(n=1, sigma="1+i", kappa=1),
    Vector(n=700, sigma="1+i", kappa=1),
    Formula(variables=list("abc"), action="(a^2 + b^2 + c^2)^2", generators=rotations(3)),
    Field(lattice=[3, 2], complex="f", action="fbar*f[t+1] + 3*fbar*f", generators=[[[0, "-i"], ["i", 0]]]),
]


@settings(max_examples=40)
@given(st.sampled_from(SYMMETRIC), st.integers(0, 99), st.floats(0, 30))
def test_cooling_lowers_the_norm_and_keeps_the_invariants(model, seed, imaginary):
    z = examples_of(model, 2, seed)
    made = placed(model, z.real + 1j * imaginary * z.imag, sweeps=1)
    made.replicas.step.data[:] = 1
    cool, rows = made.lattice.machine.compile(made.cooling()), [made.observe()]
    for _ in range(8):
        cool()
        rows.append(made.observe())
    norms = np.array([row["norm"] for row in rows])
    assert np.diff(norms, axis=0).max() < 1e-13 * (1 + norms.max())
    assert (norms[1] < norms[0]).all() or model.size == 1 or imaginary < 1e-6
    for name in model.observed:
        np.testing.assert_allclose(rows[-1][name], rows[0][name], rtol=1e-9)


def test_the_vector_model_is_the_same_with_and_without_cooling():
    cooled, plain = (argand.run(Vector(n=4, sigma="1+i", kappa=1), seed=1, sweeps=sweeps) for sweeps in (None, 0))
    for result in cooled, plain:
        assert close(result["z2"], 0.6762058767 - 0.1558803648j)
        assert close(result["z4"], 0.5839568792 - 0.260162756j)
    assert cooled.as_dict()["diagnostics"]["norm"] < 0.6 * plain.as_dict()["diagnostics"]["norm"]
