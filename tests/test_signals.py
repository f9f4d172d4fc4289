"""A signal leaves a checkpoint and then does what its sender meant, and a lost log ends nothing."""

import json
import os
import pty
import signal
import subprocess
import threading
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest
from conftest import wait_for

import argand
from argand import Chain, Check
from argand.job import driver, reweight, settings, signals
from argand.storage import checkpoint, files

CHAIN = Chain(links=1, beta=2, kappa=0.1, mu=1)
KEYS = {"out": "run", "seed": 1, "time": 2, "replicas": 2, "threads": 1, "progress": False, "step_check": False}
ENDLESS = KEYS | {"time": 1e6, "minutes": 1}
RUN = """
[model]
kind = "chain"
links = 1
beta = 2
kappa = 0.1
mu = 1
[langevin]
seed = 1
time = 2
replicas = 2
step_check = false
"""
long = partial(pytest.param, marks=pytest.mark.long)


@pytest.fixture(autouse=True)
def run_file(in_scratch):
    Path("given.toml").write_text(RUN)


@contextmanager
def handled(number, handler):
    before = signal.signal(number, handler)
    try:
        yield
        assert signal.getsignal(number) is handler
    finally:
        signal.signal(number, before)


@pytest.fixture(autouse=True)
def interruptible():
    """Even if the tests run in the background."""
    with handled(signal.SIGINT, signal.default_int_handler):
        yield


@pytest.fixture
def send(monkeypatch):
    """A signal to this process, whenever it calls a function."""

    def send(number, owner=driver.Pace, name="stretch"):
        function = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: (os.kill(os.getpid(), number), function(*given))[1])

    return send


def steps_saved(path="run"):
    with files.reading(Path(path, checkpoint.NEWEST)) as level:
        return level["replicas/counter"][:].sum()


def test_an_interrupt_leaves_a_checkpoint_and_ends_the_callers_loop(send, capsys):
    send(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt, match="is in run"):
        argand.run(CHAIN, **ENDLESS)
    assert "stopped by SIGINT. What was measured is in run" in capsys.readouterr().err
    assert steps_saved()


@pytest.mark.parametrize("number", signals.ENDING, ids=lambda number: number.name)
def test_the_callers_own_handler_is_called_after_the_checkpoint(send, number):
    seen = []
    send(number)
    with handled(number, lambda *_: seen.append(steps_saved())):
        assert not argand.run(CHAIN, **ENDLESS).finished
    assert seen == [steps_saved()] != [0]


def test_an_ignored_signal_stays_ignored(send):
    send(signal.SIGHUP)
    with handled(signal.SIGHUP, signal.SIG_IGN):
        assert argand.run(CHAIN, **KEYS).finished


@pytest.mark.parametrize(
    "begin", [partial(argand.run, CHAIN), partial(argand.scan, CHAIN, {"mu": [1, 2]})], ids=["run", "scan"]
)
def test_a_signal_acts_at_once_while_nothing_is_stored(send, begin):
    send(signal.SIGINT, settings.Settings, "resolved")
    with pytest.raises(KeyboardInterrupt):
        begin(**ENDLESS)
    assert not Path("run").exists()


def test_a_second_interrupt_does_not_wait(monkeypatch):
    monkeypatch.setattr(signals, "_ECHO", 0.05)
    with pytest.raises(KeyboardInterrupt), signals.scope() as held:
        held.hold()
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)
        Path("an echo is none").touch()
        time.sleep(0.1)
        signal.raise_signal(signal.SIGINT)
        Path("too late").touch()
    assert sorted(os.listdir()) == ["an echo is none", "given.toml"]


@pytest.mark.parametrize("threads", [1, 2], ids=["in turn", "side by side"])
def test_an_interrupted_scan_writes_its_table(send, monkeypatch, threads):
    monkeypatch.setattr(argand.Scan, "_names", [])  # no plots
    monkeypatch.setattr(signals, "_ECHO", 1e9)
    send(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt, match=r"is in run$"):
        argand.scan(CHAIN, {"mu": [0.5, 1.0, 1.5]}, **ENDLESS | {"threads": threads})
    assert Path("run/table.csv").read_text().count("False") == 3
    assert any(steps_saved(point) for point in Path("run").glob("mu=*"))
    assert not Path("run/mu=1.5").exists()


def test_an_interrupted_reweighting_is_stored(send):
    send(signal.SIGINT, reweight, "sampled")
    with pytest.raises(KeyboardInterrupt, match="is in run"):
        argand.reweight(CHAIN, "run", time=1e9, minutes=1)
    assert json.loads(Path("run/reweight.json").read_text())["finished"] is False


def test_a_run_in_another_thread_leaves_the_handlers_alone():
    found = []
    (thread := threading.Thread(target=lambda: found.append(argand.run(CHAIN, **KEYS).finished))).start()
    thread.join()
    assert found == [True]


@pytest.mark.parametrize("number", [signal.SIGTERM, long(signal.SIGHUP), long(signal.SIGUSR1)])
def test_a_python_program_dies_of_the_signal_after_its_checkpoint(command, number):
    script = "import argand; argand.run('given.toml', out='run', time=1e6, threads=1); print('goes on')"
    job = command.start(program=["-c", script])
    wait_for("run/checkpoint.h5", job)
    job.send_signal(number)
    out, log = job.communicate(timeout=60)
    assert (job.returncode, out) == (-number, "")
    assert "is in run" in log
    assert Path("run/checkpoint.previous.h5").exists()


@pytest.mark.long
@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU])
def test_the_command_prints_its_result_and_exits_with_0(command, number):
    job = command.start("run", "given.toml", "--out", "run", "--json", "--set", "langevin.time=1e6")
    wait_for("run/checkpoint.h5", job)
    job.send_signal(number)
    assert json.loads(job.communicate(timeout=60)[0])["finished"] is False
    assert job.returncode == 0
    assert Path("run/checkpoint.previous.h5").exists()


def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    return writer


def full_disk():
    return os.open("/dev/full", os.O_WRONLY)


def run_into(command, descriptor, *streams, words=("run", "given.toml", "--out", "run"), **options):
    job = command.start(*words, **dict.fromkeys(streams, descriptor), **options)
    os.close(descriptor)
    out, log = job.communicate(timeout=120)
    return subprocess.CompletedProcess(words, job.returncode, out, log)


def test_a_closed_pipe_ends_nothing(command):
    assert run_into(command, closed_pipe(), "stdout", "stderr").returncode == 0
    assert argand.report("run").finished


@pytest.mark.parametrize("broken", [full_disk, long(closed_pipe)])
def test_a_lost_log_is_no_trouble_to_a_python_program(command, broken):
    script = "import argand; argand.Scan._names = []; print(argand.scan('given.toml', {'mu': [1]}).finished)"
    done = run_into(command, broken(), "stderr", words=(), program=["-c", script])
    assert (done.returncode, done.stdout) == (0, "True\n")


@pytest.mark.long
def test_a_result_that_finds_no_room_is_a_failure_of_its_own(command):
    done = run_into(command, full_disk(), "stdout")
    assert done.returncode == 3
    assert done.stderr.endswith("cannot write to standard output: No space left on device\n")
    assert argand.report("run").finished


@pytest.mark.long
def test_a_run_outlives_its_terminal(command):
    ours, theirs = pty.openpty()
    words = "run", "given.toml", "--out", "run", "--set", "langevin.time=1e6", "--set", "langevin.minutes=0.1"
    job = command.start(*words, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    while b"left" not in os.read(ours, 2**16):
        pass
    os.close(ours)
    assert job.wait(timeout=60) == 0
    assert checkpoint.reached(Path("run")) == len(argand.report("run").times) > 0


def test_a_fault_of_the_users_own_is_not_blamed_on_the_directory():
    class Talkative:
        def watch(self, configuration, drift, age):
            raise BrokenPipeError

        def check(self):
            return Check("mine", "passed", "")

    with pytest.raises(BrokenPipeError):
        argand.run(CHAIN, criteria=[Talkative()], **KEYS)
