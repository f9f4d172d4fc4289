"""Users' own actions, observables and classes, through run files, the command and Python."""

import re
from dataclasses import dataclass
from functools import wraps
from pathlib import Path

import numpy as np
import pytest

import argand
from argand import Chain, Formula, InputError, Vector
from argand.job import examples, runfile

SHORT = {"time": 4, "replicas": 64, "seed": 1, "thermalise": 1, "step": 0.01, "measure_every": 0.1, "step_check": False}
FORMULA, FIELD = examples.text("quartic"), examples.text("xy")


@dataclass
class Quartic:
    sigma: complex
    size = 1

    def drift(self, z):
        return -self.sigma * z - z**3

    def observe(self, z):
        return {"z2": z[:, 0] ** 2, "powers": z ** np.array([1, 4])}


@pytest.fixture(autouse=True)
def run_file(in_scratch):
    Path("run.toml").write_text(FORMULA)


@pytest.mark.parametrize(
    ("text", "assignment", "message"),
    [
        (FORMULA, "model.action=sgma*z^2", "model.action: unknown name sgma: did you mean sigma?"),
        (FORMULA, "model.weight=exp(-z^2)", "either an action or a weight"),
        (FORMULA, "model.variables=['z', 'w']", "does not depend on w"),
        (FORMULA, "model.variables=['z', 'sigma']", "the name sigma is given twice"),
        (FORMULA, "model.variables=['z', 'i']", "i always means"),
        (FORMULA, "model.variables=['2z']", "is not a name"),
        (FORMULA, "model.angles=w", "w must also be one of model.variables"),
        (FORMULA, "model.angles=z", "the weight must have the period 2π"),
        (FORMULA, "model.action=z^2/(lambda - 1)", "divides by zero or overflows"),
        (FORMULA, "model.parameters.sgma=2", "unknown key model.parameters.sgma: did you mean sigma?"),
        (FORMULA, "model.sigma=z", "model.parameters.sigma: is not a complex number"),
        (FORMULA, "model.sigma=[1, 2]", "must be one number"),
        (FORMULA, "observables.w=abs(z)", "observables.w: abs is not holomorphic"),
        (FORMULA, "observables.norm=z", "a diagnostic has that name"),
        (FORMULA, "langevin.start=[1, 2]", "2 values for 1 variables"),
        (FORMULA, "langevin.kernel=0", "finite and not zero"),
        (FORMULA, "langevin.kernel=[[1, 0], [0, 1]]", "has 2 rows, and must have 1"),
        (FORMULA, "langevin.kernel=[['z']]", "only on parameters"),
        (FORMULA, "cooling.stabilisation=1", "only for gauge theories"),
        (FORMULA, "model.generators=[[[1]]]", "must be antisymmetric"),
        (examples.text("pole"), "langevin.start=i", "the drift is not finite where the process starts"),
        (FIELD, "model.action=cos(theta[z+1])", "a direction must stand here: x, y, t"),
        (FIELD, "model.action=cos(theta[t+99])", "a whole number of sites up to 8"),
        (FIELD, "model.action=sum(cos(theta))", "write a sum over the directions"),
        (FIELD, "model.beta=[1, 2]", "a value for each of the 8 times"),
        (FIELD, "observables.angle=theta", "observables.angle must have the period 2π"),
        (FIELD, "observables.c=mean(cos(theta))*cos(theta)", "each field must stand inside"),
        (FIELD, "observables.c=correlator(cos(theta))", "does not take 1 arguments"),
        (FIELD, "langevin.kernel=2 + cos(theta[t+1])", "only on the fields at its own site"),
        (FIELD.replace("8, 8, 8", "512, 512, 512"), "langevin.replicas=1e6", "GiB of memory"),
        (examples.text("chain"), "langevin.kernel=2", "only for formulas"),
        (examples.text("chain"), "langevin.scheme=implicit", "only for formulas"),
        (examples.text("vector"), "model.n=1e9", "model.n"),
    ],
    ids=lambda value: value[:30] if "\n" not in value else "",
)
def test_what_cannot_be_run_is_refused_before_anything_is_written(text, assignment, message):
    with pytest.raises(InputError, match=re.escape(message)):
        argand.run(runfile.parse(text, "run.toml"), **runfile.from_assignments([assignment]))
    assert not Path("runs").exists()


def test_the_command_marks_a_fault_and_reports_an_unused_parameter(command):
    refusal = command("run", "run.toml", "--set", "model.action=z^2 + abs(z)", status=2).stderr
    assert "    z^2 + abs(z)\n          ^^^" in refusal
    ran = command("run", "run.toml", "--set", "model.action=sigma*z^2", "--set", "langevin.time=5")
    assert "model.parameters.lambda is never used" in ran.stderr
    Path("greek.toml").write_text(FORMULA.replace("sigma", "σ"), encoding="utf-8")
    assert 'as in "σ" = 1' in command("run", "greek.toml", status=2).stderr


def test_a_parameter_is_set_by_any_of_its_names():
    for key in "sigma", "model.sigma", "model.parameters.sigma", "σ":
        changed = runfile.with_keywords(runfile.parse(FORMULA, ""), {key: 3})
        assert changed["model"]["parameters"] == {"sigma": 3, "lambda": 1}


def test_a_key_has_one_meaning_and_is_set_once():
    tables = {"model": {"kind": "formula", "parameters": {"µ": 1, "spread": 2}}}
    for keys, expected in [
        ({"model.mu": 3, "model.spread": 4}, {"µ": 3, "spread": 4}),
        ({"parameters": {"mu": 3}}, {"mu": 3, "spread": 2}),
    ]:
        assert runfile.with_keywords(tables, keys)["model"]["parameters"] == expected
    for keys, message in [
        ({"model.mu": 3, "model.μ": 4}, "set twice"),
        ({"colors": 2, "model.colours": 3}, "set twice"),
        ({"spread": 3}, "write model.parameters.spread or langevin.spread"),
    ]:
        with pytest.raises(InputError, match=message):
            runfile.with_keywords(tables, keys)


def test_a_formula_is_resumed_repeated_and_scanned():
    odd = {"<b>a/b</b> %": "z^3", "v": ["z", "z^2"]}
    whole = argand.run("run.toml", observables=odd, **SHORT)
    argand.run("run.toml", out="half", observables=odd, **SHORT | {"time": 2, "save_every": 3})
    for other in argand.resume("half", time=4), argand.run(whole.directory / "run.toml"):
        for name in whole.histories:
            np.testing.assert_array_equal(other.histories[name], whole.histories[name])
    np.testing.assert_allclose(whole.histories["<b>a/b</b> %"], whole.histories["v[0]"] * whole.histories["v[1]"])
    with pytest.raises(InputError, match=r"model\.parameters\.sigma was"):
        argand.resume("half", sigma=2)
    assert argand.run("run.toml", start="half/configurations/replica3-t3.h5", **SHORT).finished

    scan = argand.scan("run.toml", {"sigma": [1, 9]}, from_neighbour=True, observables=odd, **SHORT)
    assert scan.points[0]["z2"].value.real > 3 * scan.points[1]["z2"].value.real
    assert argand.report(scan.directory).as_dict()["points"][1]["parameters"] == {"model.parameters.sigma": 9}


def test_a_class_of_ones_own_follows_the_same_trajectory_as_its_formula():
    own = argand.run(Quartic(1 + 1j), out="own", **SHORT)
    typed = argand.run("run.toml", langevin=own.settings.tables()["langevin"])
    np.testing.assert_allclose(own.histories["powers[1]"], typed.histories["z4"], atol=1e-10)
    assert argand.report("own")["z2"] == own["z2"]
    with pytest.raises(InputError, match=r"needs Quartic .* from Python"):
        argand.resume("own", time=5)
    with pytest.raises(InputError, match=r"model\.object was"):
        argand.resume("own", model=Quartic(2), time=5)
    assert argand.resume("own", model=Quartic(1 + 1j), time=5).time > own.time
    scan = argand.scan(Quartic(1), {"sigma": [1, 9]}, **SHORT)
    assert scan.points[0]["z2"].value.real > 3 * scan.points[1]["z2"].value.real
    with pytest.raises(InputError, match="it has no size"):
        argand.run(object())


def test_any_model_takes_observables():
    def powers(links):
        p = links[0, 0] @ links[1, 0]
        return [[np.trace(p), np.trace(p @ p)]]

    added = {"sum": "trace1 + inverse1", "powers": powers}
    result = argand.run(Chain(links=2, beta=2, kappa=0.1, mu=1), out="chain", observables=added, **SHORT)
    np.testing.assert_allclose(result.histories["powers[0,1]"], result.histories["trace2"], atol=1e-12)
    assert result["sum"].value == pytest.approx(result["trace1"].value + result["inverse1"].value)
    values, errors = argand.report("chain").array("powers")
    assert (values.shape, errors.shape, values[0, 0]) == ((1, 2), (1, 2, 2), pytest.approx(result["trace1"].value))
    with pytest.raises(InputError, match="from Python"):
        argand.resume("chain", time=5)
    with pytest.raises(InputError, match=r"observables\.powers was"):
        argand.resume("chain", time=5, observables={"powers": wraps(powers)(lambda links: 2 * np.array(powers(links)))})
    assert argand.resume("chain", time=5, observables=added).time > result.time


def test_what_cooling_would_change_is_refused():
    ring = Formula(variables=["x", "y"], action="(1+i)*(x^2 + y^2)", generators=[[[0, 1], [-1, 0]]])
    for model, observable in [
        (ring, "x^2"),
        (Vector(n=3, sigma=1, kappa=1), lambda z: z[0] ** 2),
        (Chain(links=2, beta=2, kappa=0.1, mu=1), lambda links: np.trace(links[0, 0])),
    ]:
        with pytest.raises(InputError, match=r"observables\.part is not invariant"):
            argand.run(model, observables={"part": observable}, **SHORT)
    assert argand.run(ring, observables={"part": "x^2"}, sweeps=0, **SHORT).finished
    with pytest.raises(InputError, match="breaks the symmetry"):
        argand.run(ring, kernel=[[1, 0], [0, 2]])
    with pytest.raises(InputError, match="the action is not invariant"):
        Formula(variables=["x", "y"], action="x^2 + 2*y^2", generators=[[[0, 1], [-1, 0]]])


@pytest.mark.parametrize(
    ("model", "replicas"),
    [
        ("argand.Formula(variables='z', action='(1+i)*z^2 + z^4')", 70),
        ("argand.Field(lattice=[16, 24, 3], real='s', action='4*s^2 + i*s*s[x+1, y-1, t+2]/3 + s*s[y+1]*cos(x)')", 1),
        ("argand.Field(lattice=[32, 24, 3], real='s', action='4*s^2 + i*s*s[x+2]')", 1),
    ],
    ids=["formula", "cut field", "far-reaching field"],
)
def test_ranks_match_one_process(command, model, replicas):
    keys = SHORT | {"replicas": replicas, "time": 0.3, "thermalise": 0}
    call = f"argand.run({model}, observables={{'f': lambda z: (z['s'] if len(z) and type(z) is dict else z).sum()}}, "
    Path("ranks.py").write_text(f"import argand\n{call} out='many', **{keys})")
    command(ranks=2, program=["ranks.py"])
    expected = eval(f"{call} **{keys})")
    np.testing.assert_allclose(argand.report("many").histories["f"], expected.histories["f"], atol=1e-10)
