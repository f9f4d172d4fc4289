"""Reweighting: its weights are the models', its values are right, and it does not pass what it cannot know."""

import json
import math
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from conftest import wait_for
from scipy.integrate import quad
from scipy.special import iv

import argand
from argand import BoseGas, Chain, Field, Formula, HeavyDense, Ikkt, RandomMatrix, Staggered, Vector, YangMills
from argand.models.matrices import weyl
from argand.models.quarks.operator import hopping_matrix
from argand.reweighting import checks, glance, weights

long = pytest.mark.long
POLE = Formula(variables=["z"], weight="(z - i)^2 * exp(-1.6*z^2)")  # where complex Langevin is wrong
RUN_FILE = '[model]\nkind = "formula"\nvariables = ["z"]\nweight = "(z - i)^2 * exp(-1.6*z^2)"\n'
PLAQUETTE = "a+b[x+1]-a[t+1]-b"


def of_z(**keys):
    return Formula(variables=["z"], **keys)


def pulls(estimate, exact, error=0.0):
    return np.array([estimate.value - exact]).view(float) / (np.hypot(estimate.error, error) + 1e-9)


def assert_right(found, exact, error=0.0):
    assert found.verdict == "passed", found.checks
    for name, value in exact.items():
        assert found[name].verdict == "passed"
        assert abs(pulls(found[name], value, error)).max() < 4, name


def exact_values(model):
    return {name: known.value for name, known in argand.exact(model).observables.items() if known.value is not None}


def doubts(found):
    return {check.name: check.outcome for check in found.checks if check.outcome != "passed"}


def started(model, chains=4):
    weight = weights.of(model)
    return weight, weight.started(chains, np.random.default_rng(1))


# The weights


@pytest.mark.parametrize(
    "model",
    [
        Chain(links=3, beta="2+0.1i", kappa=0.1, mu=1),
        HeavyDense(lattice=[4, 2], colours=2, beta="2+0.3i", kappa=0.3, mu="0.9+0.2i", flavours=2),
        RandomMatrix(n=3, mass=0.3, mu=0.2),
        pytest.param(YangMills(lattice=[3, 4, 2, 5], beta="5+0.1i", theta="2+i", gauge_action="symanzik"), marks=long),
        pytest.param(Staggered(lattice=[4, 4], beta=3, mass=[0.1, 0.5], mu=[0.7, 0.1], flavours=[1, 4]), marks=long),
        pytest.param(Staggered(lattice=[2, 4], beta=3, mass=0.2, mu=0.5, stout_steps=2), marks=long),
    ],
    ids=lambda model: model.kind,
)
def test_the_weight_is_that_of_the_models_action(model):
    weight, x = started(model)
    exact = np.array([model.action(model.configuration(one)) for one in weight.values(x, np.random.default_rng(0))])
    actions = weight.action(x)
    assert np.ptp((actions - exact).real) < 1e-8 < np.ptp(exact.real)
    assert weight.phase(x, actions) == pytest.approx(np.exp(-1j * exact.imag), abs=1e-8)


@long
def test_the_quarks_traces_are_exact():
    model = Staggered(lattice=[4, 4], beta=3, mass=[0.1, 0.5], mu=[0.7, "0.1i"], flavours=[1, 4])
    weight, x = started(model)
    found, links = weight.observe(x), model.configuration(x[2])
    for k, (mass, mu, flavours) in enumerate(model.species, 1):
        d, up, down = (hopping_matrix(links, mu + h).toarray() for h in (0, 1e-5, -1e-5))
        inverse = np.linalg.inv(mass * np.eye(len(d)) + d) * flavours / 4 / 16
        assert found[f"condensate{k}"][2] == pytest.approx(inverse.trace())
        assert found[f"density{k}"][2] == pytest.approx((inverse @ (up - down)).trace() / 2e-5)


@long
def test_ikkt_has_the_virial_of_its_determinant():
    model = Ikkt(n=3, dimensions=6, masses=[1], fermions=True, fermion_mass=0.5)
    found = argand.reweight(model, seed=1, observables={"virial": "4*action - 9*extent + fermion_term"})
    assert_right(found, {"virial": (6 + weyl.SPINS) * 8})


# Right values


@pytest.mark.parametrize(
    "model",
    [
        POLE,
        of_z(weight="(z - 0.5) * exp(-z^2)"),
        of_z(weight="(1 + 2*cos(z - i)) * exp(0.3*cos(z))", angles=["z"]),
        of_z(action="z^2/2 - 2*i*z", observables={"G": "1/(1 + z^2)"}),
        Vector(n=4, sigma="1+i", kappa=1),
        Vector(n=24, sigma="1+0.5i", kappa=0.5),
        Chain(links=16, beta=2, kappa=0.1, mu=1),
        BoseGas(lattice=[4, 4], mass=1, lambda_=0, mu=0.4),
        RandomMatrix(n=3, mass=0.5, mu=0.3),
        YangMills(lattice=[4, 2], colours=2, beta="1.5*exp(0.4i)"),
    ],
    ids=lambda model: model.kind,
)
def test_exact_values(model):
    scale = 0.1 if isinstance(model, BoseGas) else 0.3
    usual = model.scales.time if isinstance(model, RandomMatrix) else 100
    assert_right(argand.reweight(model, seed=1, time=scale * usual), exact_values(model))


def test_the_average_sign():
    sign = argand.reweight(of_z(action="z^2/2 - 1.5*i*z - 0.3*i"), seed=1, time=20).sign
    assert sign.verdict == "passed"
    assert abs(pulls(sign, np.exp(-(1.5**2) / 2 + 0.3j))).max() < 4


def test_a_real_action_has_the_sign_one():
    found = glance(of_z(weight="z^2*exp(-z^2/2)"), 1)
    assert_right(found, {"z": 0, "z^2": 3})
    assert (found.sign.value, found.sign.error, found["z"].value.imag) == (1, (0, 0), 0)


def test_a_constant_has_only_rounding_errors_at_any_length():
    model = of_z(action="z^2 + i", observables={"three": "3", "one": "cos(z)^2 + sin(z)^2"})
    for replicas in 7, 49, 107:
        found = argand.reweight(model, seed=1, time=9, replicas=replicas)
        assert_right(found, {"three": 3, "one": 1})
        assert max(*found.sign.error, *found["three"].error, *found["one"].error) < 1e-12


def test_a_far_narrow_well_gets_its_share():
    share = 5j * math.sqrt(math.pi / 10) / math.sqrt(2 * math.pi)
    assert_right(glance(of_z(weight="exp(-z^2/2) + 5*i*exp(-10*(z - 40)^2)"), 1), {"z": 40 * share / (1 + share)})


def test_variables_of_very_different_sizes():
    model = Formula(variables=["x", "y"], action="(1 + (y/1e4)^2)*x^2/2 + (y/1e4)^2/2", observables={"o": "x^2"})
    assert_right(glance(model, 1), {"o": 0.7153777})


def rotor(beta, theta, sites):
    """⟨cos⟩ of a ring of angles with the weight exp(β cos p + iθp/2π) on each link, by its transfer matrix."""

    def transform(f, k):
        return quad(lambda p: f(p) * math.exp(beta * math.cos(p)) * math.cos(k * p), -math.pi, math.pi)[0]

    plain, with_cos = (
        np.array([transform(f, n + theta / (2 * math.pi)) for n in range(-40, 41)]) for f in (lambda _: 1, math.cos)
    )
    return (plain ** (sites - 1) * with_cos).sum() / (plain**sites).sum()


def test_the_jump_of_a_theta_term_is_felt():
    action = "-cos(p[t+1] - p) - 2/(2*pi)*log(exp(i*(p[t+1] - p)))"
    model = Field(lattice=[4], angles=["p"], action=action, observables={"cos": "cos(p[t+1] - p)"})
    assert abs(rotor(1, 2, 4) - rotor(1, 0, 4)) > 0.05
    assert_right(glance(model, 1), {"cos": rotor(1, 2, 4)})


def test_windings_change_at_weak_coupling():
    """The twist favours none of two sectors, between which a trajectory would have to climb by 2β."""
    difference = "p[t+1] - p - pi/20"
    model = Field(lattice=[20], angles=["p"], action=f"-12*cos({difference})", observables={"s": f"sin({difference})"})
    found = argand.reweight(model, seed=1, time=5, replicas=32)
    assert_right(found, {"s": 0})
    assert found["s"].error[0] < math.sin(math.pi / 20) / 20


def test_fluxes_change_at_weak_coupling():
    """In two dimensions the plaquettes are the links of a ring, and two of them have ⟨sin sin⟩ from its currents."""
    beta, sites, n = 8, 64, np.arange(-9, 10)
    plain, sine, sine2 = iv(n, beta), n * iv(n, beta) / beta, iv(n, beta) / 2 - (iv(n - 2, beta) + iv(n + 2, beta)) / 4
    square = (plain ** (sites - 2) * (sites * sine2 * plain - sites * (sites - 1) * sine**2)).sum() / (
        plain**sites
    ).sum()
    observables = {"Q2": f"({sites}*mean(sin({PLAQUETTE})))^2"}
    model = Field(lattice=[8, 8], angles=["a", "b"], action=f"-{beta}*cos({PLAQUETTE})", observables=observables)
    found = argand.reweight(model, seed=1, time=20, replicas=16)
    assert_right(found, {"Q2": square})
    assert found["Q2"].error[0] < square / 10


def test_the_centre_sector_follows_an_imaginary_mu():
    """At μ = iπ/Nt, SU(2) is the theory at μ = 0 with the Polyakov loop negated."""
    model = HeavyDense(lattice=[4, 2], colours=2, beta=8, kappa=0.3, mu=0)
    plain, turned = (argand.reweight(model, seed=k, time=10, mu=mu) for k, mu in enumerate([0, "i*pi/2"]))
    assert plain["polyakov"].value.real > 0.5
    assert_right(turned, {"polyakov": -plain["polyakov"].value}, plain["polyakov"].error[0])


def test_observables_in_python():
    model = Chain(links=2, beta=1, kappa=0.3, mu=1, observables={"own": lambda u: np.trace(u[0, 0] @ u[1, 0])})
    found = argand.reweight(model, seed=1, time=10, replicas=16)
    assert found["own"].value == pytest.approx(found["trace1"].value)
    assert list(glance(model, 1)) == list(model.of_formulas)


def test_pulls_are_normal():
    exact = exact_values(POLE)
    found = [argand.reweight(POLE, seed=seed, time=1, replicas=64) for seed in range(40)]
    every = np.array([pulls(one[name], value) for one in found for name, value in exact.items()])
    assert abs(every.mean()) < 0.3
    assert 0.8 < every.std() < 1.2


# Refusals


def test_a_lost_sign_fails():
    found = glance(of_z(action="z^2/2 - 6*i*z"), 1)
    assert (found.verdict, found["z"].verdict, doubts(found)["sign"]) == ("failed",) * 3


def test_a_weak_sign_is_inconclusive():
    assert doubts(glance(of_z(action="z^2/2 - 2.8*i*z"), 1)) == {"sign": "inconclusive", "overlap": "inconclusive"}


@pytest.mark.parametrize("heavy", ["exp(0.45*z^2)", "exp(4*z)", "1/z", "exp(z^8)"])
def test_a_heavy_tail_marks_its_own_row(heavy):
    found = glance(of_z(action="z^2/2", observables={"heavy": heavy, "light": "z^2"}), 1)
    assert (found.verdict, found["heavy"].verdict) == ("inconclusive",) * 2
    assert found["light"].verdict == "passed"


def test_what_was_never_seen_to_change_does_not_pass():
    observables = {"Q2": "(8*mean(log(exp(i*(p[t+1] - p))))/(2*pi*i))^2", "one": "cos(p)^2 + sin(p)^2"}
    found = glance(Field(lattice=[8], angles=["p"], action="-30*cos(p[t+1] - p)", observables=observables), 1)
    assert [check.observables for check in found.checks if check.name == "length"] == [("Q2",)]


@pytest.mark.parametrize("action", ["i*z^2", "z^2/2 - z^4/1000", "z^2 + 2*log(z)", "z"])
def test_a_weight_with_no_integral_does_not_pass(action):
    assert "passed" not in [row.verdict for row in glance(of_z(action=action), 1).observables.values()]


def test_one_chain_in_another_well_is_seen():
    series = np.random.default_rng(1).normal(size=(1024, 40))
    assert checks.chains({"z": [series]}, {}, series.shape).outcome == "passed"
    series[7] += 4
    assert checks.chains({"z": [series]}, {}, series.shape).outcome == "inconclusive"
    series[::2] += 20
    assert checks.chains({"z": [series]}, {}, series.shape).outcome == "failed"


def test_a_drift_is_seen():
    series, errors = np.random.default_rng(1).normal(size=(100, 64)), {"z": 1 / 80}
    assert checks.thermalisation({"z": [series]}, errors).outcome == "passed"
    assert checks.thermalisation({"z": [series + np.exp(-np.arange(64) / 3)]}, errors).outcome == "inconclusive"


@long
def test_a_frozen_charge_marks_its_own_rows():
    found = argand.reweight(YangMills(lattice=[8, 8, 8, 8], colours=2, beta=2.7), seed=1, time=1, replicas=4)
    assert [check.observables for check in found.checks_of_extras if check.name == "topology"] == [("Q", "Q2")]
    assert found["Q2"].verdict != "passed"


def test_one_chain_cannot_pass():
    assert "chains" in doubts(argand.reweight(POLE, seed=1, time=5, replicas=1))


def test_what_cannot_be_reweighted_is_refused():
    @dataclass
    class OnlyDrift:
        size: int = 1

        def drift(self, z):
            return -z

        def observe(self, z):
            return {"z": z[:, 0]}

    with pytest.raises(argand.InputError, match="needs an action"):
        argand.reweight(OnlyDrift())
    with pytest.raises(argand.InputError, match="at most 2048"):
        argand.reweight(Staggered(lattice=[8, 8, 8, 4], beta=6, mass=1, mu=0.1), out="never")
    with pytest.raises(argand.InputError, match="GiB"):
        argand.reweight(YangMills(lattice=[128] * 4, beta=6), out="never")
    assert not Path("never").exists()


# The glance, the keys and the command


def test_a_glance_is_repeatable_and_declines_what_is_large():
    assert glance(POLE, 1) == glance(POLE, 1) != glance(POLE, 2)
    large = BoseGas(lattice=[4] * 4, mass=1, lambda_=1, mu=0.5), YangMills(lattice=[4, 4], beta=2)
    assert [glance(model, 1) for model in (*large, of_z(action="z^2", observables={"f": sum}))] == [None] * 3


@pytest.mark.long
def test_time_and_precision_set_the_length():
    short, longer = (argand.reweight(POLE, seed=1, time=time) for time in (10, 20))
    assert longer.cycles == pytest.approx(2 * short.cycles, abs=1)
    assert max(short["z"].error) > 0.0007 >= max(argand.reweight(POLE, seed=1, precision=0.0007)["z"].error)


@pytest.mark.parametrize("minutes", [1e-9, 0.005])
def test_minutes_stop_it(minutes):
    found = argand.reweight(POLE, seed=1, time=1e9, minutes=minutes)
    assert not found.finished
    assert found["z"].value is not None
    assert json.dumps(found.as_dict(), allow_nan=False)


def test_the_command_stores_what_repeats_it(command):
    Path("run.toml").write_text(RUN_FILE)
    found = command.json("reweight", "run.toml", "--out", "stored", "--set", "langevin.time=10")
    assert found == json.loads(Path("stored/reweight.json").read_text())
    assert set(found["observables"]["z"]) == set(found["sign"]) == {"value", "error", "verdict"}
    again = argand.reweight("stored/reweight.toml")
    assert again.as_dict()["observables"] == found["observables"]
    assert "average sign" in repr(again)
    for function in argand.resume, argand.report:
        with pytest.raises(argand.InputError, match="holds a reweighting"):
            function("stored")
    with pytest.raises(argand.InputError, match="not an empty directory"):
        argand.reweight("run.toml", "stored")


def test_ctrl_c_stops_it_cleanly(command):
    Path("run.toml").write_text(RUN_FILE)
    job = command.start("reweight", "run.toml", "--out", "stored", "--set", "langevin.time=1e9", "--json")
    wait_for("stored/reweight.toml", job)
    time.sleep(0.2)
    job.send_signal(signal.SIGINT)
    stdout, stderr = job.communicate(timeout=30)
    assert (job.returncode, json.loads(stdout)["finished"]) == (-signal.SIGINT, False)
    assert stderr == "argand: stopped by SIGINT. What was measured is in stored\n"
