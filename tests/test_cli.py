"""The command as users call it."""

import os
import re
from pathlib import Path

import pytest

SHORT = "--set", "langevin.time=20", "--set", "model.links=1", "--set", "langevin.seed=1"


@pytest.fixture(autouse=True)
def run_file(in_scratch, command):
    Path("chain.toml").write_text(command("example", "chain").stdout)


def test_json_has_the_documented_keys(command):
    result = command.json("run", "chain.toml", *SHORT)
    assert (result["verdict"], result["seed"], result["finished"]) == ("passed", 1, True)
    assert result["steps"] >= 32 * 20 / result["step"]
    assert all(set(check) == {"name", "outcome", "detail", "advice"} for check in result["checks"])
    trace = result["observables"]["trace1"]
    assert set(trace) == {"value", "error", "statistical", "step_bias", "tau_int", "verdict"}
    assert trace["value"][0] == pytest.approx(2.0957, abs=4 * trace["error"][0])
    assert command.json("report", result["directory"]) == result


def test_the_table_writes_errors_in_brackets_and_names_the_directory(command):
    done = command("run", "chain.toml", *SHORT, "--out", "my [red]run")
    assert re.search(r"^trace1 +2\.\d+\(\d+\) +-?0\.\d+\(\d+\)", done.stdout, re.MULTILINE)
    assert "my [red]run" in done.stdout
    assert "my [red]run" in done.stderr


def test_a_short_history_says_so(command):
    result = command.json("run", "chain.toml", *SHORT, "--set", "langevin.time=0.1", "--set", "langevin.replicas=1")
    assert result["observables"]["trace1"]["error"] is None
    assert any("too short" in check["detail"] for check in result["checks"])


def test_a_runaway_gets_status_3_and_advice(command):
    done = command("run", "chain.toml", "--set", "cooling.sweeps=0", status=3)
    assert "verdict: failed" in done.stdout
    assert "Leave cooling" in done.stderr
    assert "nan" not in done.stdout.lower()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "chain.toml", "--set", "model.bta=1", "--json"], "did you mean beta?"),
        (["run", "chain.toml", "--threads", "0"], "threads"),
        (["run", "chain.toml", "--device", "tpu"], "tpu"),
        (["resume", "."], "not a run directory"),
        (["report", "nowhere"], "not a run directory"),
        (["example", "heavy"], "no example heavy"),
    ],
)
def test_bad_input_gets_status_2_and_one_message(command, words, message):
    done = command(*words, status=2)
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert message in done.stderr
    assert os.listdir() == ["chain.toml"]


def test_examples_are_listed(command):
    assert command("example").stdout.split()[0] == "heavy-dense"


@pytest.mark.long
def test_jobs_share_a_cold_cache_and_survive_a_damaged_one(command, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(Path("cache").absolute()))
    jobs = [command.start("run", "chain.toml", *SHORT, "--threads", 1) for _ in range(4)]
    tables = {job.communicate()[0].split("replicas")[0] for job in jobs}
    assert [job.returncode for job in jobs] == [0] * 4
    assert len(os.listdir("runs")) == 4
    compiled = list(Path("cache").rglob("*.nbc"))
    assert compiled
    for path in compiled:
        os.truncate(path, 100)
    assert tables == {command("run", "chain.toml", *SHORT).stdout.split("replicas")[0]}
