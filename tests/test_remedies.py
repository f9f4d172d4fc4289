"""A run that looks after itself: remedies, averaged rows, goals out of reach, and forecasts."""

import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import iv

import argand
from argand import Chain, Formula, HeavyDense, InputError, YangMills
from argand.dynamics.ensemble import Ensemble
from argand.job import attempts, precision
from argand.job.averaging import Averaging
from argand.job.resources import Hardware
from argand.job.settings import Settings
from argand.job.world import launched

GAUSS = Formula(variables=["z"], action="(1+i)*z^2/2", observables={"z2": "z^2"})  # ⟨z²⟩ = (1 − i)/2
POLE = Formula(variables=["z"], weight="(z - i)^2 * exp(-4.8*z^2)", observables={"z1": "z"})
FIXED = {"seed": 1, "replicas": 32, "step": 0.02, "drift_threshold": 20, "spread": 1}


def size_of(folder):
    return sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())


def agrees(found, exact):
    return (abs(np.array([found.value - exact]).view(float)) <= 4 * np.array(found.error) + 1e-12).all()


# Averaged rows


def test_an_averaged_row_sums_up_the_measurements_of_the_same_trajectory():
    single = argand.run(POLE, time=24, thermalise=1.2, measure_every=0.1, **FIXED)
    summed = argand.run(POLE, time=24, thermalise=1.2, measure_every=0.6, averaged=6, **FIXED)
    rows = {name: values.reshape(32, -1, 6) for name, values in single.histories.items()}
    expected = {
        "z1": rows["z1"][..., -1],
        "z1, mean": rows["z1"].mean(axis=2),
        "norm, largest": rows["norm"].max(axis=2),
        "largest_drift": rows["largest_drift"].max(axis=2),
        "steps": rows["steps"].sum(axis=2),
        "age": rows["age"][..., -1] / 6,
        "nearest zero, smallest": rows["nearest zero"].min(axis=2),
        "quadrants": np.bitwise_or.reduce(rows["quadrants"].astype(int), axis=2),
    }
    for name, values in expected.items():
        assert summed.histories[name] == pytest.approx(values, rel=1e-12), name
    assert summed.histories["L(z1)"] == pytest.approx(rows["L(z1)"].mean(axis=2), abs=1e-4)
    assert summed["z1"].value == pytest.approx(single["z1"].value, rel=1e-9)
    assert summed["z1"].tau_int == pytest.approx(single["z1"].tau_int, rel=0.3)


def test_moments_of_averaged_rows_are_those_of_single_measurements():
    result = argand.run(Formula(variables=["z"], action="(1+i)*z^2/2", observables={"z1": "z"}), seed=1)
    assert result.settings.langevin.averaged > 4
    assert agrees(result.susceptibility("z1"), 0.5 - 0.5j)
    assert agrees(result.binder("z1"), 0)


def test_a_life_counts_only_in_the_rows_that_lie_wholly_within_it():
    keys = FIXED | {"time": 12, "thermalise": 0, "limit": 2.0, "step_check": False}
    ages = argand.run(GAUSS, measure_every=0.1, **keys).histories["age"][:, :120].reshape(32, -1, 4)
    summed = argand.run(GAUSS, measure_every=0.4, averaged=4, **keys).histories["age"][:, :30]
    assert (ages == 0).any()
    assert ((summed == 0) == (ages == 0).any(axis=2)).all()


def test_a_checkpoint_within_a_row_changes_no_digit():
    keys = FIXED | {"time": 1, "measure_every": 0.7, "averaged": 7}
    process = Settings.read(POLE.tables() | {"langevin": keys}).resolved().process

    def rows(world):
        (whole := Averaging(process, Hardware(1), world)).start()
        expected = whole.advance(2)
        (first := Averaging(process, Hardware(1), world)).start()
        for steps in 3, 11, 2:
            first.creep(steps)
        values, clocks = first.configurations()[slice(None), slice(None)], first.clocks()
        assert 0 < clocks["gathered0"][0] < 7
        (second := Averaging(process, Hardware(1), world)).start()
        second.configurations()[slice(None), slice(None)] = values
        second.restore(clocks)
        return expected, second.advance(2)

    expected, found = launched().lead(rows)
    assert expected.tobytes() == found.tobytes()


def test_one_overflow_marks_an_averaged_observable():
    model = Formula(variables=["z"], action="z^2/2", observables={"wild": "exp(20*z^2)", "z2": "z^2"})
    result = argand.run(model, time=200, measure_every=5, averaged=10, **FIXED)
    assert (result["wild"].overflowed, result["z2"].verdict) == (True, "passed")


def test_a_default_run_of_one_variable_stores_under_20_megabytes():
    result = argand.run(Formula(variables=["z"], action="(1+i)*z^2/2 + z^4/4"), seed=1)
    assert result.verdict == "passed"
    assert size_of(result.directory) < 20e6


# Remedies


def test_a_run_that_is_too_short_goes_on_and_says_so():
    result = argand.run(GAUSS, time=2, longest=1000, measure_every=0.5, **FIXED)
    assert (result.verdict, result.finished) == ("passed", True)
    assert agrees(result["z2"], 0.5 - 0.5j)
    assert result.remedies[-1].endswith(f"went on with langevin.time = {result.settings.time:g}")
    assert argand.report(result.directory).as_dict() == result.as_dict() | {"seconds": pytest.approx(result.seconds, 1)}


def test_a_remedy_keeps_within_its_bound_and_a_given_time_is_kept():
    assert argand.run(GAUSS, time=1, longest=2, measure_every=0.5, **FIXED).settings.time == 2
    assert argand.run(GAUSS, time=1, measure_every=0.5, **FIXED).remedies == []
    assert (
        Settings.read(GAUSS.tables()).resolved().langevin.longest == 8 * Settings.read(GAUSS.tables()).resolved().time
    )


def test_the_advice_that_remains_can_be_followed_as_printed(command):
    result = argand.run(GAUSS, time=1, measure_every=0.5, **FIXED)
    assert (result.verdict, result.as_dict()["next"]["work"] > 1) == ("inconclusive", True)
    assert command.json(*shlex.split(str(result).rpartition(":  argand ")[2]))["verdict"] == "passed"


def test_no_advice_to_go_on_stands_beside_a_failure():
    model = Formula(variables=["z"], weight="exp(-z^2/2+4i*z)/(1+z^2)")
    result = argand.run(model, time=12, measure_every=0.5, **FIXED | {"replicas": 16})
    assert result.verdict == "failed"
    assert any(check.remedy == "time" for check in result.checks)
    assert not any("esume" in check.advice for check in result.checks)
    assert result.as_dict()["next"] is None


def test_a_start_that_is_too_wide_is_narrowed_once():
    """Fixed steps overflow beyond z = 20, which only a wide start reaches."""
    model = Formula(variables=["z"], action="z^2/2 + z^8/1e8", observables={"z2": "z^2"})
    keys = {"seed": 1, "adaptive": False, "step": 0.05, "spread": 2, "time": 100, "replicas": 128}
    assert argand.run(model, **keys).stopped_by.name == "runaway"
    result = argand.run(model, retry=["spread"], **keys)
    assert (result.verdict, result.settings.langevin.spread, result.settings.langevin.retry) == ("passed", 0.5, ())
    assert agrees(result["z2"], argand.exact(model)["z2"].value)
    assert argand.resume(result.directory, time=120).settings.langevin.spread == 0.5
    assert argand.report(result.directory).time == pytest.approx(120, rel=0.02)


def test_a_limit_that_cuts_into_the_norm_is_raised():
    model, keys = Chain(links=1, beta=2, kappa=0.1, mu=1), {"seed": 1, "time": 30, "limit": 0.0005}
    before = argand.run(model, **keys)
    assert next(check for check in before.checks if check.name == "retirement").outcome == "inconclusive"
    assert before.as_dict()["next"]["set"] == {"cooling.limit": 0.002}
    assert argand.run(model, retry=["limit"], **keys).settings.cooling.limit == 0.002


def test_shortened_steps_lead_to_heuns_scheme():
    model = YangMills(lattice=[8, 8], beta=8, colours=2)
    keys = {"scheme": "leimkuhler-matthews", "drift_threshold": 8, "time": 30, "replicas": 16, "seed": 1}
    result = argand.run(model, retry=["scheme"], **keys)
    assert (result.settings.langevin.scheme, len(result.attempts)) == ("second-order", 2)
    assert agrees(result["plaquette"], iv(2, 8) / iv(1, 8))


def test_what_the_user_chose_is_not_changed():
    lattice = HeavyDense(lattice=[4] * 4, beta=6, kappa=0.1, mu=1).tables()

    def retry(tables, **more):
        return Settings.read(tables | more).resolved().langevin.retry

    assert retry(lattice) == ("scheme", "limit")
    assert retry(lattice, langevin={"step": 0.01}, cooling={"limit": 0.1}) == ()
    for more in {"output": {"save_every": 1}}, {"cooling": {"stabilisation": 1}}:
        assert not Settings.read(lattice | more).resolved().may_retry("limit")
    assert not Settings.read(lattice | {"langevin": {"retry": ["averaged"]}}).resolved().may_retry("averaged")
    assert retry(GAUSS.tables()) == ("spread", "averaged")
    assert retry(GAUSS.tables(), langevin={"spread": 1, "measure_every": 1}) == ()


def test_a_large_drift_is_tamed_on_its_own_link_alone():
    settings = Settings.read(
        YangMills(lattice=[6, 6], beta=8 + 0.1j).tables() | {"langevin": {"seed": 1, "replicas": 1}}
    )
    settings = Settings.read(settings.tables() | {"cooling": {"sweeps": 0, "limit": np.inf}})
    keys = {"scheme": "leimkuhler-matthews", "step": 0.01, "measure_every": 0.02, "start": "cold"}
    process = Settings.read(settings.tables() | {"langevin": settings.tables()["langevin"] | keys}).resolved().process

    def after(stretch):
        (ensemble := Ensemble(process)).start()
        links = ensemble.configurations()[slice(None), slice(None)]
        links[0, 0, 0] = np.diag([stretch, 1 / stretch, 1])
        ensemble.configurations()[slice(None), slice(None)] = links
        ensemble.restore({})
        ensemble.creep(2)
        return ensemble.configurations()[slice(None), slice(None)][0]

    calm, wild = after(1), after(1e3)
    assert np.array_equal(calm[21], wild[21])  # the site (3, 3)
    assert abs(wild[1:]).max() < 10


# Precision


def test_an_infinite_variance_ends_a_precision_with_the_reason():
    model = Formula(variables=["z"], action="z^2/2", observables={"inverse": "1/z", "z2": "z^2"})
    result = argand.run(model, precision=0.002, seed=1)
    check = next(check for check in result.checks if check.name == "precision")
    assert (result.finished, check.observables, "infinite" in check.detail) == (True, ("inverse",), True)
    assert (result["z2"].verdict, max(result["z2"].error) <= 0.002) == ("passed", True)


@pytest.mark.parametrize(
    ("goal", "free", "cause"), [(1e-9, 1e12, "steps"), (1e-3, 1e6, "disk"), (1e-6, 1e30, "minutes")]
)
def test_a_precision_out_of_reach_is_refused_and_can_be_taken_off(goal, free, cause, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
    monkeypatch.setattr(precision, "_MOST_SECONDS", 1000)
    with pytest.raises(InputError, match=cause):
        argand.run(GAUSS, out="run", precision=goal, time=100, measure_every=0.5, **FIXED | {"replicas": 64})
    result = argand.resume("run", precision=np.inf)
    assert (result.verdict, result.finished, result.settings.time) == ("passed", True, 100)
    assert argand.report("run").finished


def test_a_precision_begins_again_with_longer_rows_and_shows_the_better_attempt(monkeypatch):
    monkeypatch.setattr(precision, "_LARGE_LEVEL", 1e6)
    monkeypatch.setattr(precision, "_AVERAGED_LEVEL", 3e5)
    result = argand.run(GAUSS, out="run", precision=0.004, time=100, **FIXED)
    assert (result.verdict, len(result.attempts), result.settings.langevin.averaged > 10) == ("passed", 2, True)
    assert max(result["z2"].error) <= 0.004
    assert agrees(result["z2"], 0.5 - 0.5j)
    assert size_of(result.attempts[-1]) < 3e6

    for part in (part for part in result.attempts[-1].iterdir() if part.suffix not in (".toml", ".json")):
        shutil.rmtree(part) if part.is_dir() else part.unlink()  # as after a kill at its beginning
    early = argand.report("run")
    assert (early.finished, early.settings.time, early["z2"].error is not None) == (False, 100, True)
    assert argand.report("run", thermalise=20)["z2"].error
    shutil.copytree("run", "other")
    assert argand.resume("run")["z2"] == result["z2"]
    assert argand.resume("other", precision=np.inf)["z2"].value == early["z2"].value
    assert attempts.in_run(Path("other")) == [Path("other")]


def test_a_scan_keeps_what_its_points_found_and_can_drop_a_precision():
    scan = argand.scan(GAUSS, {"seed": [1]}, out="longer", time=2, longest=1000, measure_every=0.5, replicas=32)
    assert scan.points[0].settings.time > 2
    assert argand.resume("longer").points[0]["z2"] == scan.points[0]["z2"]
    with pytest.raises(InputError, match="steps"):
        argand.scan(GAUSS, {"seed": [1]}, out="goal", time=100, precision=1e-9, replicas=64)
    [point] = argand.resume("goal", precision=np.inf).points
    assert (point.verdict, point.finished, point.settings.goal) == ("passed", True, None)


# Forecasts and preparation


def test_a_dry_run_stores_nothing_and_foretells_the_disk():
    keys = {"time": 300, "replicas": 256, "seed": 1}
    forecast = argand.dry_run(GAUSS, **keys)
    assert not any(Path().iterdir())
    assert 0.5 < forecast.disk_bytes / size_of(argand.run(GAUSS, **keys).directory) < 2
    both = argand.dry_run(GAUSS, {"seed": [1, 2]}, time=300, replicas=256)
    assert (both.runs, both.disk_bytes) == (2, pytest.approx(2 * forecast.disk_bytes, 1e-3))


def test_a_scan_makes_the_pilot_runs_of_only_the_points_that_it_reaches(monkeypatch):
    from argand.dynamics import pilot

    calls, scales = [], pilot.scales
    monkeypatch.setattr(pilot, "scales", lambda *given: calls.append(given) or scales(*given))
    model = Formula(variables=["z"], action="a*z^2", parameters={"a": 1})
    scan = argand.scan(model, {"a": list(range(1, 41))}, minutes=1e-6)
    assert (len(calls), scan.finished, scan.as_dict()["points"][-1]["step"]) == (1, False, None)


def test_many_observables_are_measured_in_lots():
    sizes = np.linspace(0.1, 2, 75)
    terms = [f"cos({k}*phi)" for k in sizes]
    model = argand.Field(lattice=[4], real=["phi"], action="phi^2/2", observables={"g": terms, "c": "slices(phi^2)"})
    ensemble = Ensemble(Settings.read(model.tables() | {"langevin": FIXED}).resolved().process.unaveraged)
    ensemble.start()
    row, phi = ensemble.advance(3)[-1], ensemble.configurations()[slice(None), slice(None)][..., 0]
    assert np.array([row[f"g[{k}]"] for k in range(75)]) == pytest.approx(
        np.cos(sizes[:, None, None] * phi).mean(axis=2)
    )
    assert pytest.approx(phi**2) == np.array([row[f"c[{t}]"] for t in range(4)]).T
