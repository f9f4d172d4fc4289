"""The laboratory's ensembles and commands."""

import json
from pathlib import Path

import numpy as np
import pytest
import tomli_w
from scipy.special import erf
from typer.testing import CliRunner

import argand
from argand.cli import app
from argand.job import examples, runfile
from argand.job.laboratory import evolve
from argand.job.laboratory.pace import paced
from argand.job.laboratory.study import Study

FIGURE_2 = examples.text("pole-flux")
BARE = {"interpolate": [], "density": []}


def invoke(command, text, *changes, status=0, out=()):
    Path("run.toml").write_text(text)
    words = [command, "run.toml", "--json", *(f"--set={change}" for change in changes), *out]
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result.stderr if status == 2 else json.loads(result.stdout, parse_constant=pytest.fail)


def formula(action, **observables):
    return tomli_w.dumps({"model": {"kind": "formula", "variables": "z", "action": action, "observables": observables}})


def evolved(text, threads=1, **keys):
    """Without a directory or figures."""
    tables = runfile.parse(text, "example")
    tables = runfile.changed(tables, {"evolve": keys, "langevin": {"seed": 1}})
    return evolve.find(evolve.prepare(Study.read(tables, threads)))


def test_the_process_parts_when_it_reaches_the_pole():
    keys = "evolve.times=0.2,0.4", "evolve.trajectories=4e4", "evolve.taus=4", "evolve.cells=96", "langevin.seed=1"
    found = invoke("evolve", FIGURE_2, *keys, "evolve.density=0.4", out=["--out", "here"])
    curve = found["observables"]["inverse"]
    process, error, solved = (np.array(curve[key]) for key in ("process", "error", "evolved"))
    assert (abs(process - solved)[0] < 4 * error[0]).all() and error.max() < 0.03
    assert (curve["agrees_until"], curve["parts_at"]) == (0.2, 0.4)

    f = found["interpolation"][0]["observables"]["inverse"]
    assert f["boundary_term"] == [True, True, False, False]  # t − τ must be over 0.219
    assert (abs(f["F"][0] - process[1]) < 4 * np.hypot(f["error"][0], error[1])).all()
    assert np.array([f["F"][-1], *f["G"]]) == pytest.approx(np.tile(solved[1], (6, 1)), abs=1e-6)
    [p] = found["densities"]
    assert np.sum(p["probability"]) == pytest.approx(1) and p["distance"] < 0.05

    assert json.loads(Path("here/result.json").read_text()) == found
    assert {path.stem for path in Path("here").glob("*.png")} == {"curves", "rho", "interpolation", "density"}
    assert "not an empty directory" in invoke("spectrum", FIGURE_2, status=2, out=["--out", "here"])


def test_splitting_agrees_with_plain_trajectories():
    found = invoke("pole", FIGURE_2, "evolve.times=0.21,0.24", "evolve.trajectories=1e5", "langevin.seed=1")
    flux, error = (np.array(found[key]) for key in ("drift_flux", "error"))
    assert found["earliest"] == pytest.approx(0.21907, abs=1e-5) and not flux[0].any()
    plain, plain_error = [-0.4935, -0.4023, -0.2777], [0.0133, 0.0216, 0.0347]  # from 3e7 trajectories
    assert (abs(flux[1] - plain) < 3 * np.hypot(error[1], plain_error)).all()
    assert error[1, 2] < 0.08 * abs(flux[1, 2])  # plain sampling would have 200%
    assert (np.abs(found["total_flux"][1]) < 4 * np.array(found["total_error"][1])).all()  # little stays in a disc
    assert abs(found["limit"]["drift_flux"][1]) < 3 * found["limit"]["error"][1] < 0.2


def test_a_spread_start_a_coarse_step_and_threads():
    """For the weight z² on the real line the process is Bessel's, whose mean of 1/z is erf(z / 2√t) / z."""
    text = '[model]\nkind="formula"\nvariables=["z"]\nweight="z^2"\n[observables]\na="1/z"\nb="z^2"\n'
    keys = {"start": 2, "spread": 0.2, "times": [0, 1], "trajectories": 10**5, **BARE}
    one, two = (evolved(text, threads, **keys)["observables"] for threads in (1, 2))
    assert (one["a"]["process"] == two["a"]["process"]).all()
    x, weights = np.polynomial.hermite_e.hermegauss(20)
    exact = np.average(erf((2 + 0.2 * x) / 2) / (2 + 0.2 * x), weights=weights)
    assert abs(one["a"]["process"][1] - exact) < 4 * one["a"]["error"][1].real < 0.01
    assert one["b"]["evolved"] == pytest.approx([4.04, 10.04], abs=1e-8) and one["b"]["agrees_until"] == 1


def test_the_steps_bias_is_in_the_error():
    text = '[model]\nkind="formula"\nvariables=["z"]\naction="z^2"\n[langevin]\nstep=0.25\n'
    found = evolved(text, start=1j, times=[1], trajectories=10**4, **BARE)
    value, error = (found["observables"]["z"][key][0].imag for key in ("process", "error"))  # it has no noise
    heun = (1 - 0.25 + 0.25**2 / 2) ** 8  # at the finer step
    assert abs(value - np.exp(-2)) < min(error, abs(heun - np.exp(-2))) and error < 0.01


def test_cooling_changes_only_what_is_not_invariant():
    found = evolved(examples.text("cooling-vector"), times=[0.05, 0.2], trajectories=4000)
    assert [curve["uncooled"]["agrees_until"] for curve in found["observables"].values()] == [0.2, 0.2]
    assert [curve["uncooled"]["parts_at"] for curve in found["diagnostics"].values()] == [0.05, 0.05]
    assert np.isnan(found["observables"]["z2"]["evolved"]).all() and "one variable" in found["notes"][0]


def test_a_runaway_keeps_the_earlier_times():
    text = '[model]\nkind="formula"\nvariables=["z"]\naction="-z^2*s"\nparameters={s=100}\n'
    found = invoke(
        "evolve", text, "evolve.times=0.001,1", "evolve.trajectories=100", "langevin.adaptive=false", status=3
    )
    assert found["verdict"] == "failed"
    assert [value is None for value in found["observables"]["z"]["process"]] == [False, True]


def test_the_spectrum_says_that_a_mode_grows():
    model = argand.Formula(variables=["z"], weight="z^2*exp(-beta*z^2)", parameters={"beta": 1})
    found = argand.spectrum(model, start=0.5j, beta=1.5, modes=3)
    assert np.array(found.as_dict()["eigenvalues"]) == pytest.approx(np.array([[3, 0], [0, 0], [-3, 0]]), abs=1e-8)
    assert "A mode grows" in str(found) and found.plots == ["spectrum"]
    assert "not simple" in str(argand.spectrum(model, modes=3))


@pytest.mark.parametrize(
    ("command", "text", "change", "message"),
    [
        ("evolve", FIGURE_2, "evolve.times=0.5,0.2", "rising"),
        ("evolve", FIGURE_2, "evolve.tims=1", "did you mean times"),
        ("evolve", FIGURE_2, "evolve.start=1,2", "2 values for 1"),
        ("evolve", FIGURE_2, "evolve.start=-0.5i", "not finite where"),
        ("evolve", FIGURE_2, "evolve.times=1e9", "too many"),
        ("evolve", examples.text("vector"), "evolve.density=1", "one variable"),
        ("exact", FIGURE_2, "evolve.radii=-1", "evolve.radii"),
        ("pole", examples.text("quartic"), "evolve.times=1", "no pole"),
        ("pole", examples.text("chain"), "evolve.times=1", "one variable"),
        ("pole", FIGURE_2, "model.weight=(z^2+1e-4)*exp(-beta*z^2+pole)", "too large"),
        ("spectrum", FIGURE_2, "langevin.kernel=2", "kernel"),
        ("spectrum", FIGURE_2, "model.beta=0", "does not fall off"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_input_is_refused_before_anything_is_written(command, text, change, message):
    assert message in invoke(command, text, change, status=2)
    assert not Path("runs").exists()


def test_other_commands_pass_over_the_table():
    assert invoke("exact", FIGURE_2)["observables"]["inverse"]["value"] == pytest.approx([0, 2], abs=1e-9)


def test_narrow_features_are_resolved():
    peak = formula("z^2/2", o="exp(-1e6*(z - 0.37)^2)")
    variance = 1 - np.exp(-0.2) + 5e-7
    expected = np.sqrt(5e-7 / variance) * np.exp(-(0.37**2) / (2 * variance))
    [found] = evolved(peak, times=[0.1], spread=1e-12, trajectories=100, **BARE)["observables"]["o"]["evolved"]
    assert found == pytest.approx(expected, abs=1e-8)
    barrier = Study.read(
        {"model": {"kind": "formula", "variables": "z", "action": "z^2/2 + 30*exp(-1e4*(z - 0.37)^2)"}}, 1
    )
    assert np.sqrt(2 * paced(barrier, 0.5, 10**4).step) < 0.003  # a step's noise, against its width of 0.01


def test_an_early_time_is_solved_where_a_late_one_is_not():
    found = evolved(formula("-2*z^2", z="z"), start=1, times=[0.25, 2], trajectories=100, **BARE)
    assert found["observables"]["z"]["evolved"][0] == pytest.approx(np.e)
