"""The verdict and the errors, on cases whose truth is known. benchmarks/verdicts.py does the same at length."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from lattices import ALL, ensemble, history

import argand
from argand import BoseGas, Chain, Check, Estimate, Field, Formula, HeavyDense, YangMills
from argand.analysis.checks import tail
from argand.analysis.extrapolation import Extrapolation, extrapolated
from argand.dynamics import cycles
from argand.dynamics.census import EDGES
from argand.dynamics.process import Process
from argand.job import turns

QUARTIC = Formula(variables="z", action="sigma/2*z^2 + z^4/4", parameters={"sigma": 1 + 1j}, observables={"z2": "z^2"})
QUARTIC_Z2 = 0.4281418768 - 0.1480098982j
POLE = Formula(variables="z", weight="(z - p)^n*exp(-beta*z^2)", parameters={"p": 1j, "n": 2, "beta": 4.8})
LINK = Formula(variables="z", angles="z", action="0.5i*cos(z)", observables={"up": "exp(i*z)"})
WELLS = Formula(variables="z", action="12*(z^2 - 1)^2 + z/2")
MASKED_LINK = Formula(variables=["x", "w"], angles="x", action="0.5i*cos(x) + 50*w^2", observables={"c": "cos(x)"})
MASKED_POLE = Formula(variables=["z", "w"], weight="(z + 1.5i)^2 * exp(-z^2/2 - 500*w^2)", observables={"z": "z"})
GAUGE = YangMills(lattice=[4, 4], colours=2, beta="1.5*exp(0.3i)")
PHASES = Field(lattice=[4, 4], real="p", action="(p - p[t+1])^2 + (p - p[x+1])^2 + 3*p^2*(p - 2)^2 - 0.3*p")
QUICK = {"seed": 1, "replicas": 128, "progress": False}


def outcomes(result):
    return {check.name: check.outcome for check in result.checks if check.outcome != "passed"}


@pytest.mark.parametrize(
    ("model", "keys", "doubts"),
    [
        (QUARTIC, {}, {}),
        (POLE, {}, {}),
        (QUARTIC, {"kernel": "exp(-0.4i)"}, {}),
        (QUARTIC, {"sigma": "-1+4i"}, {"drift tail": "failed"}),
        (POLE, {"beta": 1.6}, {"drift tail": "failed", "poles": "failed"}),
        (POLE, {"p": 0.5, "n": 1, "beta": 1}, {"poles": "failed"}),
        (WELLS, {}, {"replicas": "failed"}),
        (replace(WELLS, action="7*(z^2 - 1)^2 + z/9"), {"time": 300}, {"replicas": "inconclusive"}),
        (MASKED_LINK, {"time": 100}, {"hidden tails": "failed"}),
        (MASKED_POLE, {"time": 150, "replicas": 64}, {"poles": "failed"}),
        (QUARTIC, {"step": 0.3}, {}),
        (WELLS, {"start": 1}, {"replicas": "inconclusive"}),
        (QUARTIC, {"sigma": 0, "kernel": -1}, {"kernel": "failed"}),
        (QUARTIC, {"kernel": "1 + 0.1i*z^2"}, {"kernel": "inconclusive"}),
        (QUARTIC, {"step_check": False}, {"step bias": "inconclusive"}),
        (QUARTIC, {"probes": False}, {"boundary terms": "inconclusive"}),
        (
            QUARTIC,
            {"thermalise": 0, "start": 4, "spread": 0.1, "measure_every": 0.02, "time": 2},
            {"stationarity": "inconclusive"},
        ),
        (replace(QUARTIC, observables={"wild": "exp(2*z^4)"}), {}, {"variance": "inconclusive"}),
        (YangMills(lattice=[4, 4], colours=2, beta="1.5*exp(1i)"), {"replicas": 32}, {"boundary terms": "failed"}),
        (GAUGE, {"stabilisation": 1, "time": 5, "step_check": False}, {"stabilisation": "inconclusive"}),
        (GAUGE, {"stabilisation": 1e30, "time": 5, "replicas": 16}, {"stabilisation": "inconclusive"}),
        (replace(WELLS, action="4*(z^2 - 1)^2 + 0.001i*z"), {"time": 1500}, {"rare excursions": "inconclusive"}),
        (Chain(links=1, colours=2, beta="0.24-0.48i", kappa=0.14, mu=1.1), {}, {"retirement": "inconclusive"}),
        (PHASES, {"replicas": 32}, {"replicas": "failed"}),
    ],
)
def test_each_failure_is_seen_by_its_check(model, keys, doubts):
    result = argand.run(model, **QUICK | keys)
    assert doubts.items() <= outcomes(result).items()
    assert (result.verdict == "passed") == (not doubts)
    assert result.finished
    assert not result.stopped_by
    assert all(check.advice for check in result.checks if check.outcome != "passed")


def test_a_wrong_result_is_no_failure_of_the_job(command):
    Path("run.toml").write_text(command("example", "pole").stdout)
    assert command.json("run", "run.toml", "--set=model.beta=1.6", "--set=langevin.replicas=64")["verdict"] == "failed"


def test_the_boundary_term_has_its_plateau_and_corrects_the_result():
    """The process gives 0, and the truth is −i J₁(½)/J₀(½)."""
    result = argand.run(LINK, seed=1, time=600)
    assert outcomes(result)["boundary terms"] == "failed"
    assert result.trial.curves()["up"].values[4] == pytest.approx([0, -0.25], abs=0.03)
    assert abs(result["up"].value) < 0.01
    assert abs(result.corrected["up"].value + 0.2581526393j) < min(0.1, 3 * result.corrected["up"].error[1])


@pytest.mark.parametrize(
    ("model", "keys", "image"),
    [
        (QUARTIC, {}, lambda z, rows: 2 - 2 * (1 + 1j) * z**2 - 2 * z**4),
        (QUARTIC, {"kernel": "2 + z"}, lambda z, rows: (2 + z) * (2 - 2 * (1 + 1j) * z**2 - 2 * z**4) + 2 * z),
        (Chain(links=2, beta=0, kappa=0, mu=0), {}, lambda z, rows: -2 * 8 / 3 * rows["trace1"]),
    ],
    ids=["formula", "kernel", "group"],
)
def test_the_probe_gives_the_generator_and_leaves_the_process_alone(model, keys, image):
    probed, plain = (ensemble(model, replicas=2**14, probes=probes, **keys) for probes in (True, False))
    rows, name = history(probed, 3)[-1], model.observed[0]
    np.testing.assert_array_equal(rows[name], history(plain, 3)[-1][name])
    expected = image(probed.configurations()[ALL][:, 0, 0], rows)
    difference = rows[f"L({name})"] - expected
    assert abs(difference.mean()) < 4 * difference.std() / 2**7 < 0.25 * abs(expected.mean())


@pytest.mark.parametrize(
    ("model", "keys", "rate"),
    [
        (Formula(variables="z", action="(1 + i)*z^2", observables={"z": "z"}), {"kernel": 2, "start": (1,)}, 4 + 4j),
        (Chain(links=2, beta=0, kappa=0, mu=0), {}, 16 / 3),
    ],
    ids=["kernel", "group"],
)
def test_nested_probes_give_the_square_of_the_generator(model, keys, rate):
    """These observables are eigenfunctions of it."""
    rows = history(ensemble(model, replicas=2**14, probes=True, corrections=True, **keys), 2)[-1]
    expected = rate**2 * rows[name := model.observed[0]]
    difference = rows[f"LL({name})"] - expected
    assert abs(difference.mean()) < 4 * difference.std() / 2**7 + 1e-3 < 0.1 * abs(expected.mean())


def test_the_census_counts_every_site():
    made = ensemble(BoseGas(lattice=[5, 9, 3], mass=1, lambda_=1, mu=0.5), replicas=2, probes=True, drift_threshold=9.0)
    counts, sizes = made.advance(9)[-1]["drift counts"], abs(made.drifts()[ALL]).reshape(2, -1, 1)
    np.testing.assert_array_equal(counts, (sizes >= 9 * EDGES).sum(axis=1))
    assert len(np.unique(counts)) > 10


@pytest.mark.parametrize("components", [1, 2, 5])
def test_halved_steps_trace_the_same_path_with_normal_noise(components):
    free = Formula(
        variables=[f"x{k}" for k in range(components)], action="+".join(f"1e-9*x{k}^2" for k in range(components))
    )

    def ends(halvings, steps):
        keys = {"step": 0.5**halvings, "measure_every": 3.0, "coupled": True, "halvings": halvings}
        made = ensemble(free, replicas=2**12, **keys)
        made.advance(2)
        before = made.configurations()[ALL]
        made.creep(steps)
        return before.real, (made.configurations()[ALL] - before).real

    (coarse, whole), (fine, halves), (_, single) = ends(0, 2), ends(2, 8), ends(2, 3)
    np.testing.assert_allclose([fine, halves], [coarse, whole], atol=1e-6)
    assert single.var() == pytest.approx(2 * 3 / 4, rel=0.07)
    assert np.mean(single * whole) == pytest.approx(2 * 3 / 4, rel=0.12)


def test_coupled_levels_have_smaller_errors():
    coupled, apart = (argand.run(QUARTIC, coupled=coupled, **QUICK)["z2"].error for coupled in (True, False))
    assert np.divide(apart, coupled) == pytest.approx([17**0.5 / 3] * 2, rel=0.1)


def test_stabilisation_is_extrapolated_away():
    result, exact = argand.run(GAUGE, stabilisation=1e4, time=30, seed=1), argand.exact(GAUGE)["plaquette"].value
    raw, found = result.strengths.trials[0].observables["plaquette"], result["plaquette"]
    assert exact.imag - raw.value.imag > 20 * raw.error[1]
    assert abs(exact.imag - found.value.imag) < 3 * found.error[1] < 0.004
    assert (result.verdict, result.finished) == ("passed", True)
    assert result.derive(lambda p: 2 * p, "plaquette").value == pytest.approx(2 * found.value)
    shutil.rmtree(result.directory / f"weaker{len(result.strengths.trials) - 1}")
    cut_short = argand.report(result.directory)
    assert (outcomes(cut_short)["stabilisation"], cut_short.finished) == ("inconclusive", False)
    assert argand.resume(result.directory).observables == result.observables
    stopped = argand.resume(result.directory, time=300, minutes=1e-6)
    assert (stopped.observables, stopped.finished) == (result.observables, False)


def test_the_second_image_and_the_zeros_are_measured():
    made = ensemble(replace(POLE, observables={"z": "z"}), replicas=16, probes=True)
    rows, z = made.advance(9)[-1], made.configurations()[ALL].ravel()
    drift = 2 / (z - 1j) - 9.6 * z
    np.testing.assert_allclose(rows["LL(z)"], 4 / (z - 1j) ** 3 - drift * (2 / (z - 1j) ** 2 + 9.6), rtol=1e-6)
    np.testing.assert_allclose(rows["nearest zero"], abs(z - 1j))
    assert (rows["quadrants"] == np.where(z.real < 0, 4, 8)).all()

    made = ensemble(HeavyDense(lattice=[1, 1], beta=1, kappa=0.5, mu=0), probes=True)
    nearest = made.advance(9)[-1, 0]["nearest zero"]
    assert nearest == pytest.approx(abs(np.linalg.det(np.eye(3) + made.configurations()[ALL][0, 0, 1])))


@pytest.mark.parametrize("size", [2000, 100_000])
def test_tails_are_told_apart(size):
    random = np.random.default_rng(size)
    for _ in range(20):
        light = np.sort(random.exponential(size=(size, 10)).max(axis=1) + 2)
        heavy = np.sort(random.pareto(2.5, (size, 10)).max(axis=1) + 1)
        assert [tail.check(tail.Tail(drifts)).outcome for drifts in (light, heavy)] == ["passed", "failed"]
    assert tail.Tail(heavy).power == pytest.approx(2.5, rel=4 * tail.Tail(heavy).error)
    assert tail.check(tail.Tail(light[:100])).outcome == "inconclusive"


@pytest.mark.parametrize("sites", [30, 1000, 10**6])
def test_the_maxima_of_many_sites_give_the_power_of_one(sites):
    drifts = np.sort((1 - np.random.default_rng(sites).random(4000) ** (1 / sites)) ** (-1 / 6))
    assert tail.Tail(drifts, sites).power == pytest.approx(6, rel=3 * tail.Tail(drifts, sites).error)


def test_a_large_lattice_is_judged_where_its_tail_matters():
    """Of 10⁸ sites, a few in each block are far out. It takes thousands to move a mean."""
    edges, rare = np.geomspace(1, 8, 10), np.sort(np.random.default_rng(0).exponential(size=400) ** (-1 / 3))
    light, heavy = tail.Census(edges, np.exp(-(edges**2))), tail.Census(edges, 1e-3 * edges**-3.0)
    cases = (6 * rare, light), (600 * rare, light), (46 * rare, heavy), (6 * rare, None)
    found = [tail.check(tail.Tail(drifts, 10**8, census)).outcome for drifts, census in cases]
    assert found == ["passed", "inconclusive", "failed", "failed"]


def test_extrapolation_removes_its_order_and_asks_for_more_where_that_is_large():
    def levels(bias, count):
        return [Estimate(1 + 2j + bias(2.0**-k), (0.001, 0.001)) for k in range(count)]

    found = extrapolated(levels(lambda h: 0.012 * h**2, 2), 2)
    assert found.value == pytest.approx(1 + 2j)
    assert found.statistical == pytest.approx([17**0.5 / 3000] * 2)
    assert found.error[0] == pytest.approx(np.hypot(found.statistical[0], found.step_bias[0]))
    assert found.step_bias[0] > 0 == found.step_bias[1]
    assert [Extrapolation.of(levels(lambda h: 0.1 * h**2, count), 2).settled for count in (2, 3)] == [False, True]
    assert not Extrapolation.of(levels(lambda h: 0.1 * h, 3), 2).settled
    assert extrapolated([Estimate(1, (1, 1)), Estimate(2)], 2).error is None


@pytest.mark.parametrize(
    "keys", [{"step": 0.2}, pytest.param({"step": 0.1, "scheme": "euler"}, marks=pytest.mark.long)]
)
@pytest.mark.long
def test_errors_hold_at_a_coarse_step(keys):
    results = [argand.run(QUARTIC, **QUICK | keys | {"seed": seed, "time": 60}) for seed in range(16)]

    def pulls(estimates):
        return np.array([np.array([e.value - QUARTIC_Z2]).view(float) / e.error for e in estimates])

    assert abs(pulls(result.trial.levels[0].observables["z2"] for result in results).mean(axis=0)).max() > 3
    found = pulls(result["z2"] for result in results)
    assert 0.6 < np.sqrt(np.mean(found**2)) < 1.3
    assert abs(found).max() < 4


def test_precision_chooses_the_length():
    loose, tight = (argand.run(QUARTIC, precision=precision, **QUICK) for precision in (0.01, 0.001))
    assert tight.finished
    assert 0.0005 < max(tight["z2"].error) <= 0.001 < max(loose["z2"].error)
    assert abs(tight["z2"].value - QUARTIC_Z2) < 0.004
    assert argand.resume(loose.directory, precision=0.001).observables == tight.observables
    assert argand.run(POLE, beta=1.6, precision=1e-6, **QUICK).verdict == "failed"


def test_precision_goes_on_until_the_run_can_be_judged():
    model, keys = YangMills(lattice=[12, 12], beta=5, colours=2), {"seed": 1, "replicas": 2, "time": 20}
    short = argand.run(model, **keys)
    assert short.verdict == "inconclusive"
    assert max(short["plaquette"].error) < 0.1
    assert argand.run(model, precision=0.1, **keys).verdict == "passed"


def test_one_drift_a_step_does_not_pass_if_its_steps_were_shortened():
    model, keys = YangMills(lattice=[12, 12], beta=5, colours=2), {"seed": 1, "time": 60}
    assert not outcomes(argand.run(model, **keys))
    assert outcomes(argand.run(model, drift_threshold=4, **keys)) == {"step bias": "inconclusive"}
    assert not outcomes(argand.run(model, drift_threshold=4, scheme="second-order", **keys))


@pytest.mark.long
def test_long_steps_near_a_pole_are_named_as_a_cause_of_the_tail():
    model = HeavyDense(lattice=[40, 2], beta=0, kappa=np.exp(-3) / 2, mu=3 + np.log(0.35) / 2)
    result = argand.run(model, seed=1, time=200, scheme="leimkuhler-matthews")
    [failed] = [check for check in result.checks if check.outcome == "failed"]
    assert (failed.name, "second-order" in failed.advice) == ("drift tail", True)
    assert argand.run(model, seed=1, time=200).verdict == "passed"


def test_precision_spends_its_time_where_it_counts():
    result = argand.run(QUARTIC, precision=0.001, coupled=False, **QUICK)
    coarse, fine = (level.survey.kept for level in result.levels)
    assert (result.verdict, result.finished) == ("passed", True)
    assert coarse / fine == pytest.approx(0.4, abs=0.01)
    assert argand.report(result.directory).observables == result.observables


def test_levels_that_take_turns_or_lag_give_the_same(monkeypatch):
    model, keys = BoseGas(lattice=[4, 4, 4], mass=1, lambda_=1, mu=0.5), {"seed": 1, "time": 100, "threads": 1}
    expected = argand.run(model, **keys)
    monkeypatch.setattr(turns, "_FIRST_TURN", 0.01)
    assert argand.run(model, **keys).observables == expected.observables
    shutil.rmtree(expected.directory / "level1")
    assert argand.report(expected.directory)["phi2"].step_bias is None
    assert argand.resume(expected.directory).observables == expected.observables


@pytest.mark.parametrize(
    ("action", "kernel", "cycle"),
    [
        ("z^4", np.exp(0.6j), "same"),
        ("z^4", 1j, "unknown"),
        ("z^4", -1 + 0j, "another"),
        ("(0.1 + i)*z^2", -1j, "same"),
        ("z^4 - log(z - i)", np.exp(0.1j), "unknown"),
        ("z^4 - log(z - i)", "2 + cos(z)", "same"),
    ],
)
def test_a_kernel_keeps_the_cycle_within_its_wedge(action, kernel, cycle):
    process = Process(
        model=Formula(variables="z", action=action), replicas=1, seed=0, step=1, measure_every=1, kernel=kernel
    )
    assert cycles.kept(process) == cycle


class Virial:
    """⟨z K⟩ = −1"""

    def __init__(self, wanted=-1):
        self.wanted, self.values = wanted, []

    def watch(self, configuration, drift, age):
        self.values += [configuration[0] * drift[0]] * (age > 5)

    def check(self):
        found = np.mean(self.values)
        return Check("virial", "passed" if abs(found - self.wanted) < 0.1 else "failed", f"{found:.2f}")


def test_a_researchers_own_criterion_counts():
    keys = QUICK | {"time": 100}
    assert outcomes(argand.run(QUARTIC, criteria=[Virial(1)], **keys)) == {"virial": "failed"}
    result = argand.run(QUARTIC, criteria=[Virial()], **keys)
    assert (result.verdict, result.checks[-1].name) == ("passed", "virial")
    assert argand.report(result.directory).checks == result.checks
    assert argand.resume(result.directory, criteria=[Virial()]).checks == result.checks
    assert outcomes(argand.resume(result.directory, time=120)) == {"virial": "inconclusive"}
    with pytest.raises(argand.InputError, match="watch and check"):
        argand.run(QUARTIC, criteria=[print])
