"""The process: its order, its clock, its group, its cooling and its replicas' lives."""

import math

import exact
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lattices import (
    dagger,
    drift_of,
    ensemble,
    history,
    links_of,
    measured,
    norm,
    random_algebra,
    random_links,
    trace,
    transformed,
)
from scipy.linalg import expm

import argand
from argand import Chain, HeavyDense, YangMills
from argand.dynamics.process import Process
from argand.dynamics.schemes import SCHEMES
from argand.job import runfile
from argand.job.settings import Settings


def bias(step, time, **keys):
    """Of tr P, with its error from the scatter of independent replicas, and the mean step."""
    model = Chain(links=1, beta=4, kappa=0.1, mu=1)
    made = ensemble(model, replicas=256, threads=2, step=step, measure_every=0.48, sweeps=1, **keys)
    rows = history(made, round(time / 0.48))[10:]
    means = rows["trace1"].real.mean(0)
    return means.mean() - exact.chain(4, 0.1, 1)["trace1"].real, means.std(ddof=1) / 16, 0.48 / rows["steps"].mean()


@pytest.mark.parametrize(
    ("scheme", "step", "threshold", "time"),
    [
        ("euler", 0.02, math.inf, 200),
        ("euler", 0.04, 2.5, 200),
        ("second-order", 0.08, math.inf, 2000),
        pytest.param("second-order", 0.16, 2.5, 4000, marks=pytest.mark.long),
    ],
)
def test_weak_order(monkeypatch, scheme, step, threshold, time):
    monkeypatch.setattr(Process, "threshold", threshold)  # none, or so low that most steps shrink
    (coarse, coarse_error, long), (fine, fine_error, short) = (bias(h, time, scheme=scheme) for h in (step, step / 2))
    assert (long < 0.75 * step) == (threshold < math.inf)
    assert long / short == pytest.approx(2, rel=0.15)
    order = math.log(coarse / fine) / math.log(long / short)
    assert math.hypot(coarse_error / coarse, fine_error / fine) / math.log(long / short) < 0.1
    assert order == pytest.approx(SCHEMES[scheme].order, abs=0.3)


@pytest.mark.parametrize(
    ("colours", "beta", "imaginary_noise"),
    [
        (3, 4, 0),
        pytest.param(2, "1.5*exp(0.2i)", 0, marks=pytest.mark.long),
        pytest.param(2, 1.5, 0.01, marks=pytest.mark.long),
    ],
)
def test_one_drift_a_step_is_of_second_order(colours, beta, imaginary_noise):
    """Without its factor for the curvature, the extrapolation would be off by about 0.002."""
    model = YangMills(lattice=[4, 4], beta=beta, colours=colours)
    means = []
    for step in 0.08, 0.04:
        keys = {"step": step, "measure_every": 0.32, "imaginary_noise": imaginary_noise, "limit": 0.1}
        rows = history(
            ensemble(model, replicas=128, scheme="leimkuhler-matthews", **keys), 400 if colours == 3 else 1500
        )
        kept = rows["age"] > 10
        means.append((rows["plaquette"] * kept).sum(0) / kept.sum(0))
    found = (4 * means[1] - means[0]) / 3
    assert (error := found.std() / math.sqrt(128)) < 5e-4
    assert found.mean() == pytest.approx(argand.exact(model)["plaquette"].value, abs=3.5 * error)


def test_one_drift_a_step_is_exact_for_small_oscillations():
    """At weak coupling, with a step at which Heun's scheme is far off. Each plaquette has the action 3/2."""
    model, found = YangMills(lattice=[12, 12], beta=400, colours=2), {}
    for scheme in "leimkuhler-matthews", "second-order":
        step = 1.5 / model.stiffness
        rows = history(
            ensemble(model, replicas=8, scheme=scheme, step=step, measure_every=10 * step, adaptive=False), 300
        )
        found[scheme] = 400 * (1 - rows["plaquette"][100:].real.mean())
    assert found["leimkuhler-matthews"] == pytest.approx(1.5, rel=0.01)
    assert found["second-order"] != pytest.approx(1.5, rel=0.1)


@pytest.mark.parametrize("imaginary_noise", [0.0, 0.05])
def test_free_diffusion_keeps_time(imaginary_noise):
    """⟨tr U⟩ = N exp(−t (N² − 1)/N). Taking ε for the length of a step would be off by 0.05 here."""
    free = Chain(links=1, beta=0, kappa=0, mu=0)
    made = ensemble(free, replicas=2**17, step=0.1, measure_every=0.4, imaginary_noise=imaginary_noise)
    found = made.advance(1)["trace1"][0]
    assert found.mean() == pytest.approx(3 * math.exp(-0.4 * 8 / 3), abs=4 * found.std() / 2**8.5 + 0.003)
    assert (norm(links_of(made)).mean() > 1e-3) == bool(imaginary_noise)


@pytest.mark.parametrize("model", [Chain(links=2, beta=2, kappa=0.1, mu=1), Chain(links=2, beta=2, kappa=0.1, mu=0)])
def test_determinant_stays_one_over_a_million_steps(model):
    made = ensemble(model, replicas=4, measure_every=1000.0)
    assert made.advance(10)["steps"].sum(0).min() >= 10**6
    links = links_of(made)
    assert abs(np.linalg.det(links) - 1).max() < 1e-14
    assert (abs(links @ dagger(links) - np.eye(3)).max() < 1e-14) == model.is_real


def test_hot_start_is_haar():
    links = links_of(ensemble(YangMills(lattice=[64, 64], beta=6.0), replicas=4, start="hot"))
    np.testing.assert_allclose(links @ dagger(links), np.broadcast_to(np.eye(3), links.shape), atol=1e-12)
    np.testing.assert_allclose(np.linalg.det(links), 1, atol=1e-12)
    t = trace(links).ravel()
    for moment, singlets in (t, 0), (abs(t) ** 2, 1), (t**3, 1), (abs(t) ** 4, 2):
        assert abs(moment.mean() - singlets) < 4 * moment.std() / np.sqrt(len(t))


def test_steps_follow_the_largest_drift_and_land_on_the_grid():
    model = HeavyDense(lattice=[4, 4, 4, 4], beta=6, kappa=0.12, mu=1)
    links = random_links(np.random.default_rng(1), model, noncompact=0.8)
    largest = np.linalg.norm(drift_of(ensemble(model, links)), axis=(-1, -2)).max()
    for step, adaptive in (0.01, True), (0.005, True), (0.01, False), (0.03, False):
        made = ensemble(model, links, step=step, adaptive=adaptive, measure_every=1.0)
        made.creep(1)
        wanted = step * (made.process.threshold / largest if adaptive else 1)
        assert wanted <= step / 2 or not adaptive
        assert made.clocks()["largest_drift"] == pytest.approx(largest)
        assert made.clocks()["step"] == pytest.approx(1 / math.ceil(1 / wanted), rel=1e-12)
    assert (ensemble(model, step=0.01, measure_every=0.07, adaptive=False).advance(9)["steps"] == 7).all()


def cooler(model, links, sweeps):
    made = ensemble(model, links, sweeps=sweeps)
    made.replicas.step.data[:] = 1
    return made, made.lattice.machine.compile(made.cooling())


COOLED = [
    HeavyDense(lattice=[3, 5, 3, 3], beta=5.5, kappa=0.2, mu=0.6),
    YangMills(lattice=[4, 4], beta="1+i", colours=2),
    Chain(links=1, beta=2, kappa=0.1, mu=1),
    Chain(links=2, beta=2, kappa=0.1, mu=1),
    Chain(links=5, beta=2, kappa=0.1, mu=1, colours=6),
]


@settings(max_examples=40)
@given(st.sampled_from(COOLED), st.integers(0, 99), st.floats(0, 0.5), st.floats(1e-4, 1.5))
def test_cooling_never_raises_the_norm_nor_changes_an_observable(model, seed, physical, gauge):
    rng = np.random.default_rng(seed)
    links = random_links(rng, model, noncompact=physical)
    made, cool = cooler(
        model, transformed(links, expm(random_algebra(rng, links.shape[:-3], model.colours, 1, gauge))), 1
    )
    norms = [norm(links_of(made))[0]]
    for _ in range(20):
        cool()
        norms.append(norm(links_of(made))[0])
    assert np.diff(norms).max() < 1e-13
    assert norms[1] < norms[0]
    before, after = measured(ensemble(model, links)), measured(made)
    for name in model.observed:
        np.testing.assert_allclose(after[name], before[name], rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("model", COOLED[:2])
def test_cooling_undoes_a_gauge_transformation_with_as_many_sweeps_as_pay(model):
    rng = np.random.default_rng(6)
    unitary = random_links(rng, model, 2, noncompact=0)
    g = expm(
        random_algebra(rng, unitary.shape[:-3], model.colours, 0, 1)
        * np.reshape([1, 1e-3], (2, *[1] * (unitary.ndim - 2)))
    )
    made, cool = cooler(model, transformed(unitary, g), None)
    cool()
    far, near = made.clocks()["sweeps"]
    assert (far > 10, near) == (True, 1)
    for _ in range(300):
        cool()
    assert abs(norm(links_of(made))).max() < 1e-10


def test_a_replica_over_the_limit_starts_again_with_new_noise():
    model, limit = YangMills(lattice=[4, 4], beta="1.5*exp(0.4i)", colours=2), 0.04
    rows = ensemble(model, replicas=8, limit=limit, measure_every=0.1).advance(300)
    age, retired = rows["age"], rows["norm"] > limit
    assert retired.sum() > 20
    assert ((age == 0) == retired).all()
    assert (age[1:][~retired[1:]] == age[:-1][~retired[1:]] + 1).all()
    newborn = rows["plaquette"][age == 1]
    free_diffusion = math.exp(-4 * 1.5 * 0.1)  # from a cold start; the action only slows it
    assert newborn.real.mean() > free_diffusion > rows["plaquette"][age > 20].real.mean()
    assert len(set(newborn)) == len(newborn)


@pytest.mark.parametrize("keys", [{}, {"adaptive": False, "step": 0.5, "measure_every": 50.0}])
def test_a_runaway_ends_and_leaves_no_nan(keys):
    made = ensemble(YangMills(lattice=[4, 4], beta="3+6i"), replicas=4, sweeps=0, **{"measure_every": 1.0} | keys)
    rows = made.advance(40)
    assert (rows["age"][-1] == -1).all()
    assert np.isfinite(rows.view(float)).all()


def test_a_replacement_does_not_end_the_move_of_the_replica_before_it():
    """Its first step is half a kick from a cold start, with no drift: ⟨1 − tr U / N⟩ = h (N² − 1) / 4N."""
    model = YangMills(lattice=[16, 16], beta="2+i", colours=2)
    made = ensemble(model, replicas=8, scheme="leimkuhler-matthews", limit=1e-9, sweeps=0)
    assert (made.advance(1)["age"] == 0).all()
    made.creep(1)
    assert 1 - trace(links_of(made)).real.mean() / 2 == pytest.approx(0.01 * 3 / 8, rel=0.05)


@pytest.mark.parametrize(
    ("model", "keys", "scheme"),
    [
        (YangMills(lattice=[4] * 4, beta=6), {}, "leimkuhler-matthews"),
        (YangMills(lattice=[4] * 4, beta=6), {"stabilisation": 10}, "second-order"),
        (YangMills(lattice=[4] * 4, beta=6), {"imaginary_noise": 0.01}, "second-order"),
        (YangMills(lattice=[4] * 4, beta=3), {}, "second-order"),
        (HeavyDense(lattice=[20, 16], beta=1, kappa=0.5, mu=0.01, flavours=4), {}, "second-order"),
        (YangMills(lattice=[4, 4], beta=20), {}, "second-order"),
        (Chain(links=200, beta=2, kappa=0.1, mu=1), {}, "second-order"),
    ],
)
def test_the_default_scheme_suits_the_model(model, keys, scheme):
    tables = runfile.with_keywords(runfile.of_model(model), keys)
    assert Settings.read(tables).resolved().process.scheme == scheme


@pytest.mark.long
def test_chance_does_not_shorten_the_steps_of_one_drift():
    """SU(2) at weak coupling has the longest tail. Shortened steps gave 0.87035(8) here, and Heun's give 0.87000(3)."""
    model = YangMills(lattice=[8] * 4, beta=6, colours=2)
    result = argand.run(model, seed=2, replicas=1, start="cold", time=30, thermalise=3, step_check=False, adaptive=True)
    assert (result.histories["steps"] == result.settings.process.steps_per_row).all()
    assert result.histories["largest_drift"].max() > result.settings.process.drift_scale
    assert result["plaquette"].value == pytest.approx(0.87, abs=4 * result["plaquette"].error[0])


def test_one_drift_a_step_is_refused_where_it_loses_its_order():
    for call, model, cause in (
        (argand.run, argand.Staggered(lattice=[4, 4], beta=4, mass=1, mu=0), "not for quarks"),
        (argand.run, argand.Formula(variables="z", action="z^2"), "only for gauge theories"),
        (argand.evolve, Chain(links=1, beta=2, kappa=0.1, mu=1), "only in equilibrium"),
    ):
        with pytest.raises(argand.InputError, match=cause):
            call(model, scheme="leimkuhler-matthews")
