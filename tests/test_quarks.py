"""Staggered quarks. test_models.py holds their exact drift and observables to the action."""

from dataclasses import replace
from pathlib import Path

import exact
import numpy as np
import pytest
from lattices import dagger, drift_of, ensemble, links_of, measured, random_links, traceless
from scipy.linalg import expm

import argand
from argand import InputError, Staggered, YangMills
from argand.analysis.checks import quarks
from argand.models import topology
from argand.models.quarks import spectrum, stout
from argand.models.quarks.operator import hopping_matrix

EXACT = {"sources": "exact", "tolerance": 1e-12}
SMALL = Staggered(lattice=[6, 4], beta=4, mass=0.7, mu=0.3 + 0.1j, colours=2, tolerance=1e-13)
QUICK = {"seed": 1, "progress": False, "step_check": False, "thermalise": 0, "limit": 1, "replicas": 2}


@pytest.mark.parametrize(
    "model",
    [
        Staggered(lattice=[4, 2, 2, 4], beta=5, mass=0.3, mu=0.4, flavours=2, **EXACT),
        replace(SMALL, mass=0.05, **EXACT),
        replace(SMALL, mu=3 + 0.1j, **EXACT),  # the spectrum is a ring, on which BiCGStab stalls
    ],
)
def test_free_quarks_give_their_momentum_sums(model):
    row, expected = measured(ensemble(model))[0], exact.free_quarks(model)
    assert row["age"] == 1
    for name, value in expected.items():
        assert row[name] == pytest.approx(value, abs=1e-10)


@pytest.mark.parametrize("mu", [0.3 + 0.1j, 0.3j])
def test_the_noisy_drift_is_the_exact_one_on_average(mu):
    model, count = replace(SMALL, mu=mu, tolerance=1e-6), 4000
    links = random_links(np.random.default_rng(1), model, noncompact=0 if model.is_real else 0.1)
    noisy, known = ensemble(model, links.repeat(count, axis=0)), ensemble(replace(model, **EXACT), links)
    noise = (drift_of(noisy) - drift_of(known)).reshape(count, -1)
    pulls = abs(noise.mean(axis=0)) / noise.std(axis=0) * count**0.5
    assert 0.85 < np.sqrt(np.mean(pulls**2)) < 1.15
    for name in "condensate", "density":
        scatter = measured(noisy)[name] - measured(known)[name]
        assert abs(scatter.mean()) < 4 * scatter.std() / count**0.5 < 0.01
        assert abs(np.mean(scatter**2)) < 5 * scatter.var() / count**0.5  # so a susceptibility has no bias
    if model.is_real:
        np.testing.assert_allclose(drift_of(noisy), -dagger(drift_of(noisy)), atol=1e-12)
        finer = ensemble(model, links.repeat(count, axis=0), halvings=1)
        assert (drift_of(finer) - drift_of(known)).var() == pytest.approx(noise.var() / 2, rel=0.03)
    else:  # the holomorphic covariance, which would spoil the scheme's order
        normalised = noise / noise.std(axis=0)
        assert abs(normalised.T @ normalised).max() / count < 5 / count**0.5


def trajectory(**keys):
    made = ensemble(SMALL, **{"replicas": 3, "start": "hot", "step": 0.02} | keys)
    return made.advance(2), links_of(made)


@pytest.mark.long
def test_layouts_threads_and_neighbours_do_not_matter():
    rows, links = trajectory(cuts=(1, 1))
    for cuts in (2, 1), (4, 1):  # both are ragged
        np.testing.assert_allclose(trajectory(cuts=cuts)[1], links, atol=1e-11)
    assert trajectory(cuts=(1, 1), replicas=11, threads=2)[0][:, :3].tobytes() == rows.tobytes()


@pytest.mark.long
def test_ranks_give_the_same(command):
    """With every term that reads across a cut."""
    model = replace(SMALL, lattice=(12, 4), stout_steps=1, gauge_action="symanzik")
    keys = QUICK | {"time": 0.1, "measure_every": 0.05, "start": "hot"}
    Path("cut.py").write_text(f"""
import argand
from argand.job import spread
from argand.lattice.layout import Layout
spread.arrangement = lambda p, lanes, _: Layout(p.model.shape, (1, 1), (3, 1), p.replicas, lanes, 2)
argand.run({{"model": {model.written()}}}, out="many", **{keys})
""")
    command(ranks=3, program=["cut.py"])
    found, expected = argand.report("many"), argand.run(model, **keys)
    for name in *model.observed, "quark_drift":
        np.testing.assert_allclose(found.histories[name], expected.histories[name], atol=1e-10)
    np.testing.assert_allclose(found.trial.eigenvalues, expected.trial.eigenvalues, atol=1e-8)


def test_a_run_resumes_and_draws_its_eigenvalues():
    model = replace(SMALL, tolerance=1e-6)
    whole, part = (argand.run(model, time=time, **QUICK) for time in (8, 3))
    assert argand.resume(part.directory, time=8).observables == whole.observables
    (part.directory / "eigenvalues.h5").unlink()
    assert not argand.report(part.directory).finished
    assert argand.resume(part.directory).checks == whole.checks
    assert {"quark drift", "solver", "eigenvalues"} < {check.name for check in whole.checks}
    drawn = whole.plot("quarks").axes[0].lines[0].get_xydata() @ [1, 1j]
    np.testing.assert_allclose(drawn, whole.trial.eigenvalues.ravel())


def test_a_solve_that_fails_is_not_used_and_says_so():
    made = ensemble(model := replace(SMALL, most_iterations=3), start="hot")
    before = links_of(made)
    assert made.advance(1)["age"] == -1
    assert (links_of(made) == before).all()
    result = argand.run(model, **QUICK)
    assert (result.verdict, result.stopped_by.name) == ("failed", "solver")
    assert "after 3 iterations" in result.stopped_by.detail
    assert "quarks" in result.plots


@pytest.mark.parametrize("most", [(400, 2000), (0, 2000), (0, 0)], ids=["dense", "factorised", "iterated"])
def test_the_nearest_eigenvalues_are_found(monkeypatch, most):
    monkeypatch.setattr(spectrum, "_MOST_DENSE", most[0])
    monkeypatch.setattr(spectrum, "_MOST_FACTORISED", most[1])
    [links] = random_links(np.random.default_rng(2), replace(SMALL, lattice=(10, 10)), noncompact=0.1)
    every = 0.5 + np.linalg.eigvals(hopping_matrix(links, 0.3).toarray())
    found = spectrum.nearest_zero(links, 0.5, 0.3)
    assert abs(found[:, None] - every).min(axis=1).max() < 1e-3
    assert abs(found[0]) == pytest.approx(abs(every).min(), abs=1e-3)


def test_the_spectrum_is_judged_by_its_gap():
    turns = np.exp(2j * np.pi * np.arange(12) * 0.38)
    strip, filled, ring = 0.08 + 0.03j * np.arange(12), 0.01 * np.sqrt(np.arange(1, 13)) * turns, turns

    def outcome(values, rooted=False, real=False):
        return quarks.eigenvalues(values[None, None], [0.1], [rooted], real).outcome

    assert [outcome(strip), outcome(strip - 0.07), outcome(filled)] == ["passed", "inconclusive", "failed"]
    assert [outcome(ring), outcome(ring, rooted=True), outcome(filled, real=True)] == [
        "passed",
        "inconclusive",
        "passed",
    ]
    usual = np.full(400, 20.0)
    assert [quarks.solver(np.append(usual, [90.0] * rare)).outcome for rare in (2, 40)] == ["passed", "inconclusive"]


def test_smearing_is_morningstar_and_peardons_on_unitary_links():
    [u] = random_links(np.random.default_rng(3), YangMills(lattice=[3, 4], beta=1), noncompact=0)
    along, across = u[..., 0, :, :], u[..., 1, :, :]
    above = across @ np.roll(along, -1, 1) @ dagger(np.roll(across, -1, 0))
    below = np.roll(dagger(across) @ along @ np.roll(across, -1, 0), 1, 1)
    omega = 0.1 * (above + below) @ dagger(along)
    expected = expm(traceless(omega - dagger(omega)) / 2) @ along
    np.testing.assert_allclose(stout.smeared(u, 0.1, 1)[..., 0, :, :], expected, atol=1e-12)


def fluxes(size, first, second):
    """SU(2) links with so many quanta of a constant field along σ₃ through the xy and the zt plane."""
    at, angles = np.indices([size] * 4), np.zeros((*[size] * 4, 4))
    for mu, quanta in (0, first), (2, second):
        angles[..., mu + 1] = 2 * np.pi * quanta * at[mu] / size**2
        angles[..., mu] = -2 * np.pi * quanta * at[mu + 1] / size * (at[mu] == size - 1)
    return np.exp(1j * angles[..., None, None] * np.array([1, -1])) * np.eye(2)


def test_the_charge_of_a_smooth_field_is_whole():
    assert topology.charge(fluxes(12, 1, 2)) == pytest.approx(4, rel=0.002)


def test_symanziks_action_is_exact_for_a_wave_to_fourth_order():
    """Wilson's has 4 sin²(p/2) in the place of p²."""
    p, angles = 2 * np.pi / 16, np.zeros((16, 2, 2))
    angles[..., 1] = 1e-2 * np.cos(p * np.arange(16))[:, None]
    links, unit = (np.exp(1j * a[..., None, None] * np.array([1, -1])) * np.eye(2) for a in (angles, 0 * angles))
    models = (YangMills(lattice=[16, 2], beta=1, colours=2, gauge_action=name) for name in ("wilson", "symanzik"))
    wilson, symanzik = ((model.action(links) - model.action(unit)) / (8e-4 * p**2) - 1 for model in models)
    assert wilson == pytest.approx(-(p**2) / 12, rel=0.01)
    assert abs(symanzik) < p**4 / 80


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"lattice": [4, 3]}, "even extents"),
        ({"mass": [1, 2], "mu": [0, 0, 0]}, "mass has 2, mu has 3"),
        ({"mass": []}, "each species"),
        ({"mass": 0}, "model.mass"),
        ({"mu": 50}, "lattice units"),
        ({"sources": 3}, "even number"),
        ({"lattice": [16] * 4, "sources": "exact"}, "131072 solves"),
        ({"theta": 1}, "four dimensions"),
        ({"observables": {"iterations": "density"}}, "observables.iterations"),
    ],
)
def test_bad_keys_are_named(keys, message):
    with pytest.raises(InputError, match=message):
        replace(SMALL, **keys)


def test_there_is_no_closed_form_for_symanziks_action():
    with pytest.raises(InputError, match="wilson"):
        argand.exact(YangMills(lattice=[4, 4], beta=1, gauge_action="symanzik"))
