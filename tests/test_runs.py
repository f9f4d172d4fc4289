"""The run directory: stops, kills, full disks, damage, and going on to the same bits."""

import json
import os
import random
import resource
import shutil
import signal
import time
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import wait_for

import argand
from argand import InputError
from argand.storage import checkpoint, history

RUN = """
[model]
kind = "heavy-dense"
lattice = [4, 4, 2, 3]
beta = 5.9
kappa = 0.12
mu = 1
[langevin]
seed = 5
time = 40
replicas = 8
step = 0.01
step_check = false
[cooling]
limit = 0.001
[output]
checkpoint_seconds = 0.1
"""
CHAIN = argand.Chain(links=1, beta=2, kappa=0.1, mu=1)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    (folder / "given.toml").write_text(RUN)
    result = argand.run(folder / "given.toml", out=folder / "run", threads=1, checkpoint_seconds=1000)
    assert result.finished
    assert result.retirements > 0
    return result


@pytest.fixture(autouse=True)
def run_file(in_scratch):
    Path("given.toml").write_text(RUN)


def links(directory):
    with h5py.File(Path(directory, "checkpoint.h5")) as file:
        return file["level0/links"][:]


def assert_same(result, expected):
    assert result.observables == expected.observables
    for name in expected.histories:
        np.testing.assert_array_equal(result.histories[name], expected.histories[name])
    np.testing.assert_array_equal(links(result.directory), links(expected.directory))


def test_extending_on_other_threads_gives_the_same_bits(undisturbed):
    argand.run("given.toml", out="run", time=7, threads=2)
    argand.resume("run", time=20, threads=3)
    assert_same(argand.resume("run", time=40, threads=1), undisturbed)
    assert_same(argand.resume("run"), undisturbed)
    assert_same(argand.report("run"), undisturbed)


def test_the_resolved_run_file_repeats_the_run():
    first = argand.run(CHAIN, time=5)
    assert f"argand {argand.__version__}" in (first.directory / "run.toml").read_text()
    again, other = argand.run(first.directory / "run.toml"), argand.run(CHAIN, time=5)
    assert_same(again, first)
    assert len({first.directory, again.directory, other.directory}) == 3
    assert other.seed != first.seed


@pytest.mark.long
def test_kills_at_random_moments_lose_nothing_saved(command, undisturbed):
    rng, saved = random.Random(1), 0
    for attempt in range(6):
        job = command.start(
            *(("resume", "run") if attempt else ("run", "given.toml", "--out", "run")), "--threads", 1 + attempt % 2
        )
        wait_for("run/run.toml", job)
        assert "running in" in job.stderr.readline()
        if attempt:
            while not checkpoint.reached(Path("run")):
                assert job.poll() is None
                time.sleep(0.005)
            time.sleep(rng.uniform(0, 0.6))
        job.kill()
        job.communicate()
        for path in Path("run").glob("checkpoint.h5"):
            with h5py.File(path) as file:
                saved, before = file["level0"].attrs["rows"], saved
            assert saved >= before
        assert len(argand.report("run").times) >= saved
    assert saved > 0
    assert_same(argand.resume("run"), undisturbed)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_running_job_can_be_read_but_not_joined_and_stops_cleanly(command, undisturbed, how):
    job = command.start("run", "given.toml", "--out", "run", "--json", "--set", "langevin.time=1e4", "--threads", 1)
    wait_for("run/checkpoint.previous.h5", job)
    while not len(argand.report("run").times):
        assert job.poll() is None
    with pytest.raises(InputError, match="another job"):
        argand.resume("run")
    job.send_signal(how)
    out, _ = job.communicate(timeout=20)
    assert job.returncode == (-how if how == signal.SIGINT else 0)
    assert json.loads(out)["finished"] is False
    assert json.loads(out)["steps"] == argand.report("run").steps
    assert_same(argand.resume("run", time=40), undisturbed)


def test_minutes_stop_a_run_even_between_measurements():
    keys = {
        "measure_every": 500,
        "step": 0.001,
        "time": 1000,
        "thermalise": 0,
        "replicas": 1,
        "seed": 1,
        "step_check": False,
    }
    expected = argand.run(CHAIN, **keys)
    stopped = argand.run(CHAIN, out="run", minutes=0.005, **keys | {"time": 1e6})
    assert not stopped.finished
    assert "argand resume run" in str(stopped)
    assert_same(argand.resume("run", minutes=10, time=1000), expected)


@pytest.mark.parametrize("room", [pytest.param(20_000, marks=pytest.mark.long), 200_000, 470_000])
def test_a_full_disk_stops_the_run_and_spoils_nothing(command, undisturbed, room):
    argand.run("given.toml", out="run", time=1)
    before = links("run")

    def limited():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    result = command.json("resume", "run", "--set", "langevin.time=40", status=3, preexec_fn=limited)
    assert (result["verdict"], result["checks"][0]["name"]) == ("failed", "storage")
    assert (links("run") == before).all() == (room < before.nbytes)
    assert not list(Path("run").rglob("*.part"))
    assert_same(argand.resume("run"), undisturbed)


def flip(path, share):
    data = bytearray(Path(path).read_bytes())
    data[int(len(data) * share)] ^= 1
    Path(path).write_bytes(data)


@pytest.mark.parametrize("damage", [lambda path: flip(path, 0.5), lambda path: os.truncate(path, 3000)])
def test_a_damaged_checkpoint_falls_back_on_the_one_before(undisturbed, damage):
    argand.run("given.toml", out="run", time=3, checkpoint_seconds=0)
    damage("run/checkpoint.h5")
    shutil.copytree("run", "both")
    with pytest.warns(UserWarning, match="checkpoint.previous.h5"):
        assert_same(argand.resume("run", time=40), undisturbed)
    damage("both/checkpoint.previous.h5")
    with pytest.raises(InputError, match="damaged"):
        argand.resume("both", time=40)
    assert argand.report("both").finished


def test_a_run_that_lost_its_checkpoints_keeps_its_history(undisturbed):
    shutil.copytree(undisturbed.directory, "run", ignore=shutil.ignore_patterns("checkpoint*"))
    with pytest.raises(InputError, match="has no checkpoint"):
        argand.resume("run", time=50)
    assert argand.report("run").observables == undisturbed.observables


def test_a_long_cut_is_no_failure_while_replicas_outlive_it():
    model = argand.YangMills(lattice=[4, 4], colours=2, beta="1.5*exp(0.4i)")
    result = argand.run(model, seed=1, limit=0.08, thermalise=30, time=100, step_check=False)
    assert (result.stopped_by, result.finished) == (None, True)
    assert "cuts into the norm's usual range" in next(c.detail for c in result.checks if c.name == "retirement")
    assert argand.run(model, seed=1, limit=0.05, thermalise=100).stopped_by.name == "retirement"


def test_damage_to_a_history_is_never_read_as_data():
    expected = argand.run(CHAIN, out="run", time=2, replicas=2, seed=1).as_dict()
    path, refused = Path("run/history/000000.h5"), 0
    sound = path.read_bytes()
    for share in np.arange(200) / 200:
        flip(path, share)
        try:
            assert argand.report("run").as_dict() == expected
        except InputError as error:
            refused += "000000.h5" in str(error)
        path.write_bytes(sound)
    assert refused > 100


def test_a_history_in_many_files(monkeypatch, undisturbed):
    monkeypatch.setattr(history, "_SEGMENT_BYTES", 16 * 8 * 152)
    argand.run("given.toml", out="run", time=4, thermalise=0)
    shutil.copy("run/checkpoint.h5", "early.h5")
    argand.resume("run", time=20)
    shutil.copy("early.h5", "run/checkpoint.h5")  # as after a kill: the history is ahead
    assert len(argand.resume("run", time=6).times) < 150
    assert len(argand.report("run").times) < 150
    result = argand.resume("run", time=40, thermalise=undisturbed.thermalisation)
    rows = min(len(result.times), len(undisturbed.times))
    np.testing.assert_array_equal(result.histories["density"][:, :rows], undisturbed.histories["density"][:, :rows])
    Path("run/history/000002.h5").unlink()
    with pytest.raises(InputError, match=r"000002\.h5"):
        argand.report("run")


@pytest.mark.parametrize(
    "change", [{"mu": 1.01}, {"step": 0.005}, {"seed": 6}, {"sweeps": 3}, {"limit": 0.1}, {"replicas": 4}]
)
def test_resume_refuses_changed_physics(undisturbed, change):
    with pytest.raises(InputError, match=rf"\.{next(iter(change))} was"):
        argand.resume(undisturbed.directory, **change)


def test_an_edited_run_file_is_refused_too(undisturbed):
    shutil.copytree(undisturbed.directory, "run")
    Path("run/run.toml").write_text(Path("run/run.toml").read_text().replace("5.9", "6.0"))
    for action in argand.resume, argand.report:
        with pytest.raises(InputError, match=r"model\.beta was 5\.9"):
            action("run")


def test_no_run_overwrites_anything(undisturbed):
    for out, message in (
        (undisturbed.directory, "already holds a run"),
        (".", "not an empty"),
        ("given.toml/x", "cannot write"),
    ):
        with pytest.raises(InputError, match=message):
            argand.run("given.toml", out=out)
    assert os.listdir() == ["given.toml"]


def test_another_cut_changes_the_report_and_not_the_run(undisturbed):
    recut = argand.report(undisturbed.directory, thermalise=10, limit=0.0006)
    kept, history = recut.kept, recut.histories
    assert recut.finished
    assert recut.retirements != undisturbed.retirements
    assert history["age"][kept].min() == 201
    assert history["norm"][kept].max() <= 0.0006
    assert recut["density"].value == pytest.approx(history["density"][kept].mean())
    assert_same(argand.report(undisturbed.directory), undisturbed)
    with pytest.raises(InputError, match="only be lowered"):
        argand.report(undisturbed.directory, limit=1)


def test_each_replica_measures_the_time_asked_despite_retirements(undisturbed):
    assert 40 <= undisturbed.time < 41
    assert undisturbed.times[-1] > 40 + undisturbed.thermalisation


def test_a_runaway_stays_one(command):
    first = argand.run(argand.Chain(links=16, beta=2, kappa=0.1, mu=1), out="run", sweeps=0, seed=1)
    again = command.json("resume", "run", status=3)
    assert (again["verdict"], again["steps"]) == ("failed", first.steps)
    assert again["observables"]["trace1"]["value"] is not None


@pytest.mark.long
def test_memory_does_not_grow_with_the_run():
    def peak(time):
        tracemalloc.start()
        argand.run(CHAIN, time=time, measure_every=0.02, replicas=64, threads=1, step_check=False)
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    peak(1)
    assert peak(450)[0] < 1.3 * peak(150)[0]  # the histories are 260 and 85 MB


def test_a_later_format_is_refused(undisturbed):
    shutil.copytree(undisturbed.directory, "run")
    with h5py.File("run/history/000000.h5", "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(InputError, match="upgrade"):
        argand.report("run")
