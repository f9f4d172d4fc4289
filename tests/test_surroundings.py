"""Other programs' files and locks, file systems that lack something, launchers, and limits on cores and memory."""

import errno
import fcntl
import os
import shutil
import stat
import sys
import time
from pathlib import Path

import h5py
import pytest
from conftest import kill

import argand
from argand import Chain, InputError
from argand.errors import CannotRead, DamagedFile
from argand.job import allowance, driver, launcher, resources
from argand.job.spread import SpreadConfigurations
from argand.job.world import World
from argand.storage import directory, files, lock

CHAIN = Chain(links=1, beta=2, kappa=0.1, mu=1)
KEYS = {"seed": 1, "time": 2, "replicas": 2, "threads": 1, "progress": False, "step_check": False}
FLOCK = fcntl.flock


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return argand.run(CHAIN, out=tmp_path_factory.mktemp("original"), **KEYS)


@pytest.fixture
def run(original, in_scratch):
    return shutil.copytree(original.directory, Path("run"))


def contents(path):
    return {file: file.read_bytes() for file in Path(path).rglob("*") if file.is_file()}


def failing(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.mark.parametrize("name", ["run.toml", "scan.toml"])
def test_a_users_own_file_does_not_make_a_run_directory(run, name):
    shutil.copy("run/run.toml", name)
    before = contents(".")
    for action in argand.resume, argand.report:
        with pytest.raises(InputError, match="no job has begun there"):
            action(".")
    with pytest.raises(InputError, match=r"no job has begun there|not an empty directory"):
        argand.scan(name, {"mu": [1]}, out=".")
    assert contents(".") == before


def test_a_run_that_was_killed_before_its_first_checkpoint_resumes(original):
    with directory.claimed(Path("run"), "") as path:
        shutil.copy(original.directory / "run.toml", path)
    assert argand.resume("run", progress=False).observables == original.observables


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_files_that_are_open_in_h5py_are_sound(run, original, mode):
    with h5py.File("run/checkpoint.h5", mode), h5py.File("run/history/000000.h5", mode):
        assert argand.report(run).observables == original.observables
        assert argand.resume(run, time=3, progress=False).finished
    assert not Path("run/checkpoint.damaged").exists()


def test_a_file_that_another_program_is_changing_is_not_damaged(run):
    with Path("run/checkpoint.h5").open("r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # as HDF5 does
        file.truncate(3000)
        with pytest.raises(CannotRead, match="open for writing"):
            argand.resume(run, time=3)
    with pytest.raises(DamagedFile), files.reading(Path("run/checkpoint.h5")):
        pass


@pytest.mark.parametrize(
    ("name", "number"),
    [
        ("checkpoint.h5", errno.EMFILE),
        ("000000.h5", errno.EACCES),
        ("history", errno.EACCES),
        ("examination.h5", errno.ESTALE),
        ("criteria.json", errno.EIO),
    ],
)
def test_what_the_system_refuses_is_not_damage(run, monkeypatch, name, number):
    def unless_named(function):
        return lambda path, *rest, **named: (failing(number) if path.name == name else function)(path, *rest, **named)

    Path("run/criteria.json").write_text('{"rows": 0, "checks": []}')
    before = contents(run)
    with monkeypatch.context() as patch, pytest.raises(CannotRead, match=f"{name}: {os.strerror(number)}"):
        patch.setattr(Path, "open", unless_named(Path.open))
        patch.setattr(Path, "read_bytes", unless_named(Path.read_bytes))
        patch.setattr(os, "listdir", unless_named(os.listdir))
        argand.resume(run)
    assert contents(run) == before


def test_a_fault_while_a_checkpoint_is_taken_up_is_not_its_damage(run, monkeypatch):
    monkeypatch.setattr(SpreadConfigurations, "__setitem__", lambda *_: {}["the card is lost"])
    with pytest.raises(KeyError, match="card"):
        argand.resume(run, time=3)


def test_a_folder_that_cannot_be_synced_stops_nothing(original, monkeypatch):
    def sync(descriptor, plain=os.fsync):
        (failing(errno.EINVAL) if stat.S_ISDIR(os.fstat(descriptor).st_mode) else plain)(descriptor)

    monkeypatch.setattr(os, "fsync", sync)
    assert argand.run(CHAIN, **KEYS).observables == original.observables
    monkeypatch.setattr(os, "fsync", failing(errno.EIO))
    with pytest.raises(InputError, match="Input/output error"):
        argand.run(CHAIN, **KEYS)


@pytest.fixture
def without_flock(monkeypatch):
    monkeypatch.setattr(fcntl, "flock", failing(errno.ENOSYS))
    monkeypatch.setattr(lock, "_BEAT", 0.1)


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_run_needs_no_flock(original, monkeypatch, number):
    monkeypatch.setattr(fcntl, "flock", failing(number))
    assert argand.run(CHAIN, out="run", **KEYS).observables == original.observables
    assert sorted(os.listdir("run")) == sorted(os.listdir(original.directory))


HOLDER = """
import errno, fcntl, pathlib, time
from argand.storage import directory, lock
def flock(*_): raise OSError(errno.ENOSYS, "")
fcntl.flock, lock._BEAT = flock, 0.02
with directory.locked(pathlib.Path("run")):
    print(flush=True)
    time.sleep(60)
"""


@pytest.mark.filterwarnings("ignore:waiting")
def test_a_lease_keeps_out_jobs_with_and_without_flock_until_a_kill(run, command, without_flock, monkeypatch):
    (holder := command.start(program=["-c", HOLDER])).stdout.readline()
    for function in fcntl.flock, FLOCK:
        monkeypatch.setattr(fcntl, "flock", function)
        with pytest.raises(InputError, match="another job is running"):
            argand.resume(run)
    kill(holder)
    assert argand.resume(run).finished


@pytest.mark.parametrize("empty", [False, True], ids=["of another node", "emptied by a power cut"])
def test_a_lease_that_is_not_renewed_lapses(run, without_flock, monkeypatch, empty):
    monkeypatch.setattr(lock, "_TERM", 0.3)
    with monkeypatch.context() as patch:
        patch.setattr("socket.gethostname", lambda: "another-node")
        with directory.locked(run):
            left = (run / lock.LEASE).read_bytes()
    (run / lock.LEASE).write_bytes(b"" if empty else left)
    began = time.monotonic()
    with pytest.warns(UserWarning, match="to lapse"):
        assert argand.resume(run).finished
    assert time.monotonic() - began > lock._TERM


def test_a_job_that_has_lost_its_lease_writes_no_more(run, without_flock, monkeypatch):
    def taken_over(*_):
        (run / lock.LEASE).unlink()
        (run / lock.LEASE).write_text("of another job")
        before.update(contents(run))

    before = {}
    monkeypatch.setattr(driver.Spread, "compile", taken_over)
    with pytest.raises(InputError, match="lost its lock"):
        argand.resume(run, time=3)
    assert contents(run) == before


@pytest.mark.parametrize(
    ("variables", "fewest", "exactly"),
    [
        ("", 1, True),
        ("PMI_SIZE=4 PMI_RANK=0 SLURM_STEP_NUM_TASKS=1", 4, True),
        ("PMI_ID=0 MPI_LOCALNRANKS=2 SLURM_STEP_NUM_TASKS=1", 2, False),
        ("PMIX_RANK=0", 1, False),
        ("PMIX_RANK=3 PMIX_NAMESPACE=prterun-node-1@1 SLURM_STEP_NUM_TASKS=2", 4, False),
        ("PMIX_RANK=0 PMIX_NAMESPACE=slurm.pmix.7.0 SLURM_STEP_NUM_TASKS=8", 8, True),
        ("PALS_RANKID=1 PALS_LOCAL_SIZE=4", 4, False),
    ],
)
def test_launchers_are_recognised(variables, fewest, exactly):
    assert launcher.ranks_started(dict(word.split("=") for word in variables.split())) == (fewest, exactly)


@pytest.mark.parametrize("name", ["PMIX_RANK", "PALS_RANKID", "PMI_ID"])
def test_without_mpi_only_the_first_rank_may_run_alone(monkeypatch, name):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    monkeypatch.setenv(name, "0")
    assert resources.launched.__wrapped__().size == 1
    monkeypatch.setenv(name, "1")
    with pytest.raises(InputError, match="started as 2 or more ranks"):
        resources.launched.__wrapped__()


@pytest.fixture
def limit(monkeypatch):
    """On eight cores of a larger node."""
    monkeypatch.setattr(allowance, "_MEMBERSHIP", Path("membership"))
    monkeypatch.setattr(allowance, "_MOUNTS", Path("groups"))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)))
    monkeypatch.setattr(os, "cpu_count", lambda: 128)

    def limit(membership, limits):
        Path("membership").write_text(membership)
        for name, text in limits.items():
            Path("groups", name).parent.mkdir(parents=True, exist_ok=True)
            Path("groups", name).write_text(f"{text}\n")

    return limit


@pytest.mark.parametrize(("on_node", "on_cores", "threads"), [(8, 8, 1), (2, 2, 4), (16, 1, 8), (16, 4, 2), (9, 9, 1)])
def test_ranks_share_the_cores_that_they_may_use(limit, monkeypatch, on_node, on_cores, threads):
    monkeypatch.setattr(resources, "launched", lambda: World(None, (0, on_node, on_cores)))
    assert resources.Hardware().threads_for(on_node) == threads


V1 = {"cpu/cpu.cfs_quota_us": 450000, "cpu/cpu.cfs_period_us": 100000, "memory/job/memory.limit_in_bytes": 2**20}
V1 |= {"cpu/job/cpu.cfs_quota_us": -1, "cpu/job/cpu.cfs_period_us": 100000, "memory/memory.limit_in_bytes": 2**63}
V2 = {"job/cpu.max": "450000 100000", "job/step/cpu.max": "max 100000", "memory.max": "max", "job/memory.max": 2**20}


@pytest.mark.parametrize(
    ("membership", "limits"),
    [("4:memory:/job/step\n2:cpu,cpuacct:/job/step\n0::/\n", V1), ("0::/job/step\n", V2)],
    ids=["version 1", "version 2"],
)
def test_control_groups_limit_threads_and_memory(limit, membership, limits):
    assert resources.Hardware().threads_for(1) == 8
    limit(membership, limits)
    hardware = resources.Hardware()
    assert (hardware.threads_for(1), hardware.threads_for(2), hardware.memory) == (4, 2, 2**20)
    assert resources.Hardware(threads=6).threads_for(1) == 6
