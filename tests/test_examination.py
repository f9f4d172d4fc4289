"""The answer must be the right integral. Each trap has a sound twin. validation/verdicts.py does the same at length."""

import cmath
import json
import signal
import subprocess
import sys
from dataclasses import dataclass, replace

import numpy as np
import pytest
from lattices import random_links
from scipy.special import erfc

import argand
from argand import Chain, Field, Formula, HeavyDense, Staggered, Vector, YangMills
from argand.analysis.checks import lives, variance
from argand.analysis.rows import Rows
from argand.analysis.survey import Survey
from argand.job import examinations
from argand.models import lines

QUICK = {"seed": 1, "replicas": 128, "progress": False}
BEYOND = Formula(
    variables="z",
    weight="exp(-z^2/2 + i*h*z)*(a^2 + z^2)^n",
    parameters={"h": 4, "a": 1, "n": -1},
    observables={"z": "z"},
)
SHIFTED = Formula(variables="z", action="z^2/2 - 2i*z")
QUARTIC = Formula(variables="z", action="(1 + i)/2*z^2 + z^4/4")
FREE = Field(lattice=[4, 4], real="p", action="sum((p[nu+1] - p)^2, nu)/2 + p^2/2 - 2i*p")
ROTOR = Field(
    lattice=[1, 4],
    angles="p",
    action="-beta*cos(p[t+1] - p) - theta/(2*pi)*log(exp(i*(p[t+1] - p)))",
    parameters={"beta": 1, "theta": 2},
)
LADDER = Field(lattice=[2, 16], angles="p", action="-6*sum(cos(p - p[nu+1] - a*delta(nu, t)), nu)", parameters={"a": 0})
PLAQUETTE = "(a + b[x+1] - a[t+1] - b)"
SLOW = Formula(variables=["x", "y"], action="(1 + (y/1e4)^2)*x^2/2 + (y/1e4)^2/2", observables={"x2": "x^2"})
FAR = Formula(variables="z", weight="exp(-z^2/2) + w*exp(-(z - 100)^2/2)", parameters={"w": 1})
STEP = Formula(variables="z", action="z^2/2 + 0.4*tanh((z - 0.5)/w)", parameters={"w": 1e-5})
NEEDLE = Formula(variables="z", action="z^2/2 - depth*exp(-((z - 0.8)/w)^2)", parameters={"w": 3e-5, "depth": 9})
DIODE = Formula(variables="z", action="z^2/2", parameters={"k": 6}, observables={"p": "z^2 + 2.5e-10*z*exp(k*z)"})
FLUX = Field(
    lattice=[3, 3],
    angles=["a", "b"],
    action=f"g*cos{PLAQUETTE} - 8*cos(2*{PLAQUETTE})",
    parameters={"g": 1},
    observables={"c": f"cos{PLAQUETTE}"},
)
ISING = Field(
    lattice=[6, 6],
    real="p",
    action="16*(p^2 - 1)^2 - J*sum(p*p[nu+1], nu)",
    parameters={"J": 0.4},
    observables={"e": "p*p[x+1]"},
)


@pytest.fixture(autouse=True)
def with_no_usable_sign(request, monkeypatch):
    """The other checks must do without reweighting."""
    if "reweighting" not in request.node.name:
        monkeypatch.setattr(examinations, "glance", lambda *_: None)


def outcomes(result):
    return {check.name: check.outcome for check in result.checks if check.outcome != "passed"}


def verdicts(result):
    return {name: found.verdict for name, found in result.observables.items()}


def agrees(found, exact):
    return (abs(np.array([found.value - exact]).view(float)) <= 4 * np.array(found.error) + 1e-7).all()


@pytest.mark.parametrize(
    ("model", "trap", "twin", "check"),
    [
        (BEYOND, {}, {"a": 9}, "singularities"),
        (BEYOND, {"n": 0.5}, {"n": 2, "h": 5}, "singularities"),
        (replace(BEYOND, weight="exp(-z^2/2 + i*h*z + n/(a^2 + z^2))"), {}, {"a": 9}, "singularities"),
        (
            replace(BEYOND, weight="exp(-z^2/2 + i*h*z)*(0.01 + (z - a)^2)^n"),
            {"a": 4, "h": 6},
            {"a": 14},
            "singularities",
        ),
        (Vector(n=2, sigma="-7+8i", kappa=1), {}, {"sigma": "-8+3i"}, "saddles"),
        (FAR, {}, {"w": 1e-14}, "sectors"),
        (STEP, {}, {"w": 1}, "singularities"),
        (NEEDLE, {}, {"w": 1, "depth": 1}, "sectors"),
        (DIODE, {}, {"k": 1}, "rare values"),
    ],
)
def test_a_trap_is_seen_and_its_twin_is_right(model, trap, twin, check):
    wrong, right = (argand.run(model, **QUICK | keys) for keys in (trap, twin))
    assert check in outcomes(wrong)
    assert "passed" not in verdicts(wrong).values()
    assert not outcomes(right)
    exact = (
        {"z": 0, "z^2": 1} if model is FAR else {k: e.value for k, e in argand.exact(model, **twin).observables.items()}
    )
    assert all(agrees(right[name], value) for name, value in exact.items())


@pytest.mark.parametrize(
    ("model", "trap", "twin", "check"),
    [
        (ROTOR, {}, {"beta": 30}, "singularities"),
        (LADDER, {"a": 0.25}, {}, "sectors"),
        (FLUX, {"time": 30}, {"time": 30, "g": -9}, "sectors"),
        (ISING, {"start": 1, "time": 20}, {"start": 1, "time": 20, "J": 4}, "sectors"),
        (
            SLOW,
            QUICK,
            QUICK | {"action": "x^2/2 + (y/1e4)^2/2"},
            "slow variables",
        ),
    ],
)
def test_so_it_is_for_fields_and_slow_variables(model, trap, twin, check):
    assert check in outcomes(argand.run(model, **{"seed": 1} | trap))
    assert not outcomes(argand.run(model, **{"seed": 1} | twin))


def test_reweighting_is_a_second_witness():
    """Where the sign is mild it sees the residue too, and a failed run points to it."""
    failed = argand.run(BEYOND, h=2, **QUICK)
    assert outcomes(failed) == {"singularities": "failed", "reweighting": "failed"}
    assert "argand reweight" in next(check.advice for check in failed.checks if check.outcome == "failed")
    assert "reweighting" in [check.name for check in argand.run(QUARTIC, **QUICK).checks]
    assert "reweighting" not in [check.name for check in argand.run(BEYOND, h=8, **QUICK).checks]


def test_a_frozen_charge_is_seen_in_its_row():
    charge = f"(36*mean(sin{PLAQUETTE})/(2*pi))^2"
    model = Field(
        lattice=[6, 6], angles=["a", "b"], action=f"-8*cos{PLAQUETTE}", observables={"Q2": charge, "a": "cos(a)"}
    )
    result = argand.run(model, seed=1)
    assert outcomes(result) == {"sectors": "inconclusive"}
    assert verdicts(result) == {"Q2": "inconclusive", "a": "passed"}


def test_a_singular_observable_fails_alone():
    """The pole of the last is beyond the process, and its mean is a Voigt profile."""
    singular = {"pole": "1/(1 + z^2)", "tanh": "tanh(z)", "atan": "atan(z)", "root": "sqrt(1 + z^2)"}
    result = argand.run(SHIFTED, observables=singular | {"z": "z", "far": "1/(9 + z^2)"}, **QUICK)
    assert verdicts(result) == dict.fromkeys(singular, "failed") | {"z": "passed", "far": "passed"}
    voigt = np.sqrt(np.pi / 8) / 3 * np.exp(6.5) * (np.exp(-6) * erfc(1 / 2**0.5) + np.exp(6) * erfc(5 / 2**0.5))
    assert agrees(result["far"], voigt)
    assert result.derive(lambda z: 2 * z, "z").verdict == "passed"
    assert result.derive(lambda z, g: z * g, "z", "pole").verdict == "failed"

    document = json.loads(json.dumps(result.as_dict()))
    assert {name: entry["verdict"] for name, entry in document["observables"].items()} == verdicts(result)
    assert [line.split()[-1] for line in repr(result).splitlines() if line.startswith(("pole ", "far "))] == [
        "failed",
        "passed",
    ]
    assert '<th>far</th><td><span class="badge passed">' in result._repr_html_()
    assert result.plot("histories").axes[0].get_title("left").endswith("[failed]")


def test_a_scan_gives_each_observable_its_verdict():
    model = replace(SHIFTED, action="z^2/2 - i*h*z", parameters={"h": 0}, observables={"z": "z", "G": "1/(1 + z^2)"})
    scan = argand.scan(model, {"h": [0.3, 2]}, **QUICK)
    assert [line.split(",")[-2:] for line in scan.as_csv().split()] == [
        ["z_verdict", "G_verdict"],
        ["passed", "passed"],
        ["passed", "failed"],
    ]
    assert "[passed]" in repr(scan)
    assert ["failed" in scan.plot(name).axes[0].get_legend_handles_labels()[1] for name in "zG"] == [False, True]


def test_singularities_of_fields_of_many_variables_and_of_means():
    observables = {"site": "1/(1 + p^2)", "link": "1/(1 + p*p[t+1])", "mean": "1/(1 + mean(p)^2)"}
    result = argand.run(FREE, observables=observables | {"far": "1/(9 + mean(p)^2)"}, seed=1)
    assert [name for name, found in verdicts(result).items() if found == "passed"] == ["far"]
    names = [f"x{k}" for k in range(12)]
    action = "+".join(f"{x}^2/2 - i*{x}" for x in names) + f"+ log(1 + ({'+'.join(names)})^2/12)/2"
    assert outcomes(argand.run(Formula(variables=names, action=action), seed=1)) == {"singularities": "failed"}


def test_python_observables_are_examined_and_can_pass():
    sound = {"z2": lambda z: z[0] ** 2, "far": lambda z: 1 / (9 + z[0] ** 2)}
    unsound = {
        "abs": lambda z: abs(z[0]),
        "pole": lambda z: 1 / (1 + z[0] ** 2),
        "log": lambda z: np.log(1 + z[0] ** 2),
    }
    keys = QUICK | {"replicas": 32}
    assert argand.run(QUARTIC, observables=sound, **keys).verdict == "passed"
    result = argand.run(SHIFTED, observables=sound | unsound, **keys)
    assert verdicts(result) == dict.fromkeys(sound, "passed") | dict.fromkeys(unsound, "failed")
    assert outcomes(result) == {"holomorphy": "failed", "singularities": "failed"}
    assert argand.run(SHIFTED, action="z^2/2", observables=unsound, **keys).verdict == "passed"

    loops = {"trace": lambda u: np.trace(np.linalg.inv(u[0, 0])), "dagger": lambda u: np.trace(u[0, 0]).conj()}
    result = argand.run(Chain(links=1, beta=2, kappa=0.1, mu=1), observables=loops, seed=1, time=10)
    assert [check.observables for check in result.checks if check.outcome == "failed"] == [("dagger",)]


@dataclass
class Own:
    drift: object
    size = 1

    def observe(self, z):
        return {"z": z[:, 0]}


@pytest.mark.parametrize(
    ("drift", "doubts"),
    [
        (lambda z: 1j - z - z * abs(z) ** 2 / 9, {"holomorphy": "failed"}),
        (lambda z: 4j - z - 2 * z / (1 + z * z), {"singularities": "failed"}),
        (lambda z: 4j - z + z / (1 + z * z), {"singularities": "failed"}),
        (lambda z: 5j - z + 4 * z / (1 + z * z), {}),
        (lambda z: 12j - z - 1 / (z - 11 - 0.5j), {"singularities": "failed"}),
        (lambda z: -z + 35 * (1 + np.tanh(35 * z - 1225)), {"sectors": "inconclusive"}),
        (lambda z: np.array([[0.2j - cmath.sinh(x)] for [x] in z]), {}),
    ],
    ids=["not holomorphic", "pole", "root", "whole zero", "pole aside", "far well", "overflows far out"],
)
def test_a_python_drift_is_examined(drift, doubts):
    assert outcomes(argand.run(Own(drift), **QUICK | {"time": 50})) == doubts


@pytest.mark.parametrize(
    ("keys", "exact"),
    [({"weight": "z^2*exp(-z^2/2)"}, 3), ({"action": "exp(z^2)"}, 0.2539319)],
    ids=["zero at the start", "steep"],
)
def test_a_real_weight_need_only_mix(keys, exact):
    result = argand.run(Formula(variables="z", observables={"z2": "z^2"}, **keys), **QUICK)
    assert result.verdict == "passed"
    assert agrees(result["z2"], exact)


def test_an_observables_own_tail_and_overflow_are_its_own():
    observables = {"z4": "z^4", "heavy": "exp(0.45*z^2)", "lognormal": "exp(4*z)", "huge": "exp(50*z^2)"}
    result = argand.run(Formula(variables="z", action="z^2/2", observables=observables), **QUICK)
    assert list(verdicts(result).values()) == ["passed", "inconclusive", "inconclusive", "failed"]
    assert (result.finished, result.stopped_by, result["huge"].value) == (True, None, None)
    assert "huge" in next(check for check in result.checks if check.name == "overflow").detail
    assert result.save_report().exists()


@pytest.mark.parametrize("shape", [0.2, 0.5, 0.9])
def test_the_pareto_index(shape):
    sizes = np.sort(np.random.default_rng(0).random(100_000) ** -shape)
    assert variance.pareto_shape(sizes) == pytest.approx(shape, abs=3 * (1 + shape) / 30)


def test_a_run_whose_only_observable_overflows():
    assert outcomes(argand.run(QUARTIC, observables={"huge": "exp(1000*z^2)"}, **QUICK))["overflow"] == "failed"


def test_a_weak_pole_of_a_python_observable_counts_by_the_weight_there():
    observables = {"weak": lambda z: z[0] ** 2 + 1e-6 / (z[0] - 0.5j), "z2": lambda z: z[0] ** 2}
    result = argand.run(SHIFTED, action="z^2/2 - 6i*z", observables=observables, **QUICK | {"time": 30})
    assert verdicts(result) == {"weak": "failed", "z2": "passed"}


def test_an_exponential_of_means_must_have_a_light_tail():
    observables = {"far": "z2 + 1e-7*exp(1.25*z2)", "mild": "exp(z2/5)", "bounded": "1/(1 + exp(2*z2))"}
    result = argand.run(Vector(n=8, sigma=1, kappa=0.002), observables=observables, **QUICK)
    assert [name for name in observables if "rare values" in {c.name for c in result.checks_of(name) if c.advice}] == [
        "far"
    ]


def test_every_observable_is_checked():
    moments = [f"{k + 1}*z^2" for k in range(99)]
    moments[50] = "exp(4*z)"
    result = argand.run(Formula(variables="z", action="z^2/2", observables={"m": moments}), **QUICK)
    assert [name for name, found in verdicts(result).items() if found != "passed"] == ["m[50]"]


def test_the_start_is_in_the_heaviest_centre_sector():
    """At this μ the theory is that of μ = 0, turned by a centre element."""
    model = HeavyDense(lattice=[3, 3, 3, 2], beta=6.5, kappa=0.15, mu="i*pi/3")
    turned, plain, stuck = (
        argand.run(model, seed=1, time=40, **keys)
        for keys in ({}, {"mu": 0}, {"start": "cold", "beta": 12, "kappa": 0.05})
    )
    assert (turned.verdict, plain.settings.langevin.start) == ("passed", "apart")
    expected = plain["polyakov"].value * np.exp(-2j * np.pi / 3)
    assert abs(turned["polyakov"].value - expected) < 6 * max(plain["polyakov"].error)
    assert agrees(turned["density"], 0)
    assert outcomes(stuck)["sectors"] == "failed"


def test_free_quarks_weigh_the_centre_sectors_as_the_determinant_does():
    model, turn = Staggered(lattice=[4, 4, 4], beta=0, mass=0.8, mu=0), np.exp(2j * np.pi / 3)
    assert model.favoured_sector == (1, 1, 0)
    cold = np.broadcast_to(np.eye(3), (4, 4, 4, 3, 3, 3)).astype(complex)
    cold[:, 0, :, 1] *= turn
    turned = cold.copy()
    turned[0, :, :, 0] *= turn
    found = [model.centre_action(0, lines.products(links, 0).reshape(-1, 3, 3)) for links in (turned, cold)]
    assert found[0] - found[1] == pytest.approx(model.action(turned) - model.action(cold), rel=0.05)


def test_the_way_of_links_is_unitary_at_its_start():
    model = YangMills(lattice=[2, 2], beta=1j)
    links = random_links(np.random.default_rng(0), model)[0].reshape(4, 2, 3, 3)
    start, end = model.on_the_way(links, np.array([0.7j, 1]))
    np.testing.assert_allclose(start @ start.conj().mT, np.broadcast_to(np.eye(3), start.shape), atol=1e-12)
    np.testing.assert_allclose(end, links, atol=1e-12)


@pytest.mark.long
def test_an_extra_is_marked_but_left_out_of_the_runs_verdict():
    model, keys = YangMills(lattice=[4, 4, 2], colours=2, beta=12), {"seed": 1, "time": 40}
    result = argand.run(model, observables={"square": "polyakov*polyakov_inverse"}, **keys)
    assert (result.verdict, result["square"].verdict, result["polyakov"].verdict) == (
        "passed",
        "passed",
        "inconclusive",
    )
    assert "left out of that verdict" in repr(result)
    assert argand.run(model, observables={"asked": "polyakov"}, **keys).verdict == "inconclusive"


@pytest.mark.long
def test_our_own_charge_freezes():
    keys = {"seed": 1, "time": 30, "thermalise": 3}
    frozen = argand.run(YangMills(lattice=[6] * 4, beta=6.4), **keys)
    assert (frozen["plaquette"].verdict, frozen["Q2"].verdict, frozen.verdict) == ("passed", "inconclusive", "passed")
    assert outcomes(argand.run(YangMills(lattice=[6] * 4, beta=6.4, theta=1j), **keys)) == {"sectors": "inconclusive"}
    assert argand.run(YangMills(lattice=[4] * 4, beta=6), seed=1)["Q2"].verdict == "passed"


def test_a_leap_before_a_retirement_is_evidence():
    class History:
        shape = 40, 1

        def __init__(self, last):
            self.rows = np.ones(
                self.shape, [(name, float) for name in ("age", "norm", "largest_drift", "steps", "sweeps", "x")]
            )
            self.rows["age"][:, 0], self.rows["largest_drift"][[0, 20], 0] = [*range(1, 21), *range(20)], (1e50, last)

        def blocks(self):
            return [Rows.joined(self.rows.dtype.names, self.rows)]

    calm, leap = (Survey.of(History(last), ["x"], 2, 2, 2.0) for last in (30, 1e23))
    assert (calm.largest_drift, leap.largest_drift) == (30, 1e23)
    assert [lives.jumps([survey], 25).outcome for survey in (calm, leap)] == ["passed", "inconclusive"]


@pytest.mark.long
def test_one_drift_a_step_does_not_explode():
    """Here the process meets the zeros of the determinant."""
    result = argand.run(HeavyDense(lattice=[4, 4, 4, 8], beta=5.8, kappa=0.04, flavours=2, mu=2.4), seed=1, time=40)
    assert 2 * result.settings.process.threshold < result.as_dict()["diagnostics"]["largest_drift"] < 1e4
    assert result.verdict != "passed"


KILLED = """
import os, signal, sys, argand
class Mine:
    def watch(self, configuration, drift, age):
        if age > 100: os.kill(os.getpid(), signal.SIGKILL)
    def check(self): return argand.Check("mine", "failed", "")
model = argand.Formula(variables="z", action="(1 + i)/2*z^2 + z^4/4")
argand.run(model, criteria=[Mine()], replicas=32, seed=1, out="run", checkpoint_seconds=float(sys.argv[1]))
"""


@pytest.mark.parametrize(("seconds", "doubts"), [("60", {"Mine": "inconclusive"}), ("0", {"mine": "failed"})])
def test_a_criterion_outlives_a_kill(seconds, doubts):
    assert subprocess.run([sys.executable, "-c", KILLED, seconds], capture_output=True).returncode == -signal.SIGKILL
    assert outcomes(argand.resume("run")) == doubts


def test_a_run_that_is_not_examined_does_not_pass_until_it_is():
    result = argand.run(QUARTIC, **QUICK)
    (file := result.directory / "examination.h5").write_bytes(file.read_bytes()[:-99])
    older = argand.report(result.directory)
    assert (outcomes(older), older.finished) == ({"examination": "inconclusive"}, False)
    again = argand.resume(result.directory)
    assert (again.checks, again.observables, again.finished) == (result.checks, result.observables, True)


def test_of_a_large_ensemble_only_some_replicas_are_examined(monkeypatch):
    monkeypatch.setattr(examinations, "MOST_BYTES", 3 * 2 * 16 * 16)
    assert outcomes(argand.run(FREE, observables={"G": "1/(1 + p^2)"}, seed=1)) == {"singularities": "failed"}
