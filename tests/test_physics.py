"""Whole runs at the defaults against independent values. validation/ repeats them at higher precision."""

import exact
import numpy as np
import pytest

import argand
from argand import Chain, HeavyDense, YangMills


def assert_agrees(result, expected, their_errors=None, precision=0.01, verdicts=("passed",)):
    assert result.verdict in verdicts, [check for check in result.checks if check.outcome != "passed"]
    for name, value in expected.items():
        found, theirs = result[name], (their_errors or {}).get(name, 0)
        assert max(found.error) < precision, name
        assert abs(found.value.real - value.real) <= 4 * np.hypot(found.error[0], theirs), name
        assert abs(found.value.imag - value.imag) <= 4 * found.error[1] + 1e-12, name


def test_exact_values_are_the_published_ones():
    assert exact.chain(2, 0.1, 1)["inverse3"] == pytest.approx(-0.4799845175)
    assert exact.su2_plaquette(1.5 * np.exp(0.4j), 16) == pytest.approx(0.3312050068 + 0.1174761076j)


@pytest.mark.parametrize(
    ("links", "colours", "keys"),
    [(1, 3, {}), (16, 3, {}), (3, 2, {}), (2, 4, {}), (1, 3, {"start": "hot"}), (1, 3, {"scheme": "euler"})],
)
def test_chain(links, colours, keys):
    result = argand.run(Chain(links=links, beta=2, kappa=0.1, mu=1, colours=colours), seed=1, time=200 / links, **keys)
    assert_agrees(result, exact.chain(2, 0.1, 1, colours), precision=0.03)


@pytest.mark.parametrize(
    "model", [Chain(links=16, beta=2, kappa=0.1, mu=1), YangMills(lattice=[4] * 4, beta=6 + 0.01j)]
)
def test_it_runs_away_without_cooling(model):
    result = argand.run(model, seed=1, sweeps=0)
    assert (result.verdict, result.stopped_by.name) == ("failed", "runaway")
    assert result.times[-1] < 15


@pytest.mark.parametrize(
    ("lattice", "phase", "keys"),
    [([4, 4], 0.2, {}), ([4, 4], 0.4, {}), ([5, 3], 0.0, {}), ([4, 4], 0.2, {"imaginary_noise": 0.01})],
)
def test_two_dimensional_su2(lattice, phase, keys):
    beta = 1.5 * np.exp(1j * phase)
    result = argand.run(YangMills(lattice=lattice, beta=beta, colours=2), seed=1, time=200, **keys)
    assert_agrees(result, {"plaquette": exact.su2_plaquette(beta, np.prod(lattice)), "polyakov": 0})


def test_susceptibility_is_the_slope_of_the_plaquette():
    beta = 1.5 * np.exp(0.2j)
    found = argand.run(YangMills(lattice=[4, 4], beta=beta, colours=2), seed=2, time=300).susceptibility("plaquette")
    slope = (exact.su2_plaquette(beta + 1e-5, 16) - exact.su2_plaquette(beta - 1e-5, 16)) / 2e-5
    assert max(found.error) < 0.005
    assert abs(found.value.real - slope.real) < 4 * found.error[0]
    assert abs(found.value.imag - slope.imag) < 4 * found.error[1]


def test_derived_quantities_of_a_free_su2_link():
    """Under the Haar measure ⟨tr² U⟩ = 1 and ⟨tr⁴ U⟩ = 2."""
    result = argand.run(Chain(links=1, beta=0, kappa=0, mu=0, colours=2), seed=1, time=200)
    square = result.derive(lambda second, first: second - first**2, lambda m: m["trace1"] ** 2, "trace1")
    for found, expected in (result.binder("trace1"), 1 / 3), (square, 1):
        assert abs(found.value - expected) < 4 * found.error[0] < 0.05
    with pytest.raises(KeyError, match="did you mean trace"):
        result.derive(abs, "trace")


@pytest.mark.long
def test_heavy_dense_agrees_with_reweighting():
    result = argand.run(HeavyDense(lattice=[4] * 4, beta=6.2, kappa=0.12, mu=1.1), seed=1)
    expected = {"plaquette": 0.6234, "polyakov": 0.45711, "polyakov_inverse": 0.47516, "density": 0.81389}
    errors = {"plaquette": 0.0001, "polyakov": 0.00028, "polyakov_inverse": 0.00026, "density": 0.00033}
    assert_agrees(result, expected, errors, precision=0.002)


@pytest.mark.long
def test_a_hot_start_gives_the_same():
    """The norm of a hot lattice jumps while it orders, so most replicas are replaced, and the rest must not mislead."""
    result = argand.run(
        HeavyDense(lattice=[4] * 4, beta=6.2, kappa=0.12, mu=1.1), seed=2, time=30, start="hot", step_check=False
    )
    assert result.histories["plaquette"][:, 0].real.max() < 0.3
    assert result.retirements > 0
    assert_agrees(
        result,
        {"plaquette": 0.6234, "polyakov": 0.45711},
        {"plaquette": 0.0001, "polyakov": 0.00028},
        verdicts=("passed", "inconclusive"),
    )


@pytest.mark.long
def test_one_short_history_gives_an_honest_error_or_none():
    model, truth = Chain(links=1, beta=2, kappa=0.1, mu=1), exact.chain(2, 0.1, 1)["trace1"].real
    found = [
        argand.run(model, replicas=1, time=time, seed=seed, limit=4, step_check=False)["trace1"]
        for time in (5, 30)
        for seed in range(40)
    ]
    pulls = np.array([(estimate.value.real - truth) / estimate.error[0] for estimate in found if estimate.error])
    assert 30 < len(pulls) < 45
    assert np.sqrt(np.mean(pulls**2)) < 1.35


@pytest.mark.long
@pytest.mark.parametrize(("keys", "stopped_before"), [({"scheme": "second-order"}, 50), ({"time": 1000}, 500)])
def test_strong_coupling_fails_and_says_why(keys, stopped_before):
    model = HeavyDense(lattice=[4] * 4, beta=5.4, kappa=0.12, mu=0.85)
    result = argand.run(model, seed=1, step_check=False, **keys)
    assert (result.verdict, result.stopped_by.name) == ("failed", "retirement")
    assert result.times[-1] < stopped_before
