"""On a real mpiexec. Ranks may outnumber the cores."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import h5py
import numpy as np
import psutil
import pytest
from conftest import MPICH, PATH, kill, wait_for

import argand
from argand.bench.suite import euler
from argand.compute.simd import Simd
from argand.job.spread import arrangement

RUN = """
[model]
kind = "heavy-dense"
lattice = [9, 7, 8, 3]
beta = 5.8
kappa = 0.15
mu = 0.9
[langevin]
seed = 3
time = 0.2
thermalise = 0
step = 0.02
measure_every = 0.04
step_check = false
replicas = 1
start = "hot"
[cooling]
limit = 1
"""


@pytest.fixture(autouse=True)
def run_file(in_scratch):
    Path("run.toml").write_text(RUN)


@pytest.fixture(params=["MPICH", "Open MPI"])
def mpiexec(request, monkeypatch):
    """Open MPI is the one whose `ompi_info` is on the PATH."""
    if request.param == "MPICH":
        return MPICH
    if not (found := shutil.which("ompi_info")):
        pytest.skip("Open MPI is not installed")
    prefix = Path(found).parents[1]
    [library, *_] = [*prefix.glob("lib*/libmpi.so.40"), *prefix.glob("lib/*/libmpi.so.40")]
    monkeypatch.setenv("MPI4PY_LIBMPI", str(library))
    return [prefix / "bin/mpiexec", "--allow-run-as-root", "--oversubscribe"]


def assert_close(directory, expected, rounding=1e-10):
    found = argand.report(directory)
    for name in expected.histories:
        digits = 1e-5 if name.startswith("L(") else rounding  # a second difference, in single precision
        np.testing.assert_allclose(found.histories[name], expected.histories[name], rtol=0, atol=digits, err_msg=name)
    with h5py.File(Path(directory, "checkpoint.h5")) as ours, h5py.File(expected.directory / "checkpoint.h5") as theirs:
        np.testing.assert_allclose(ours["level0/links"][:], theirs["level0/links"][:], rtol=0, atol=rounding)


@pytest.mark.parametrize(
    ("ranks", "replicas", "lattice"),
    [(2, 1, [8, 8, 8, 2]), (3, 1, [9, 7, 8, 3]), (4, 1, [9, 7, 8, 3]), (2, 16, [2, 2, 2, 2]), (3, 2, [2, 2, 2, 2])],
)
def test_ranks_match_one_process(command, ranks, replicas, lattice):
    changes = "--set", f"langevin.replicas={replicas}", "--set", f"model.lattice={lattice}"
    result = command.json("run", "run.toml", "--out", "many", *changes, ranks=ranks)
    expected = argand.run("run.toml", replicas=replicas, lattice=lattice)
    assert result["steps"] == expected.steps
    assert_close("many", expected)


@pytest.mark.long
def test_theta_and_rectangles_read_across_a_cut(command):
    changes = [f"--set=model.{key}" for key in ("theta=3", "gauge_action=symanzik", "lattice=[8,8,8,2]", "colours=2")]
    command("run", "run.toml", "--out", "many", *changes, ranks=2)
    assert_close("many", argand.run("run.toml", theta=3, gauge_action="symanzik", lattice=[8, 8, 8, 2], colours=2))


@pytest.mark.parametrize(
    ("cuts", "ranks", "replicas"),
    [
        ((1, 1, 1, 1), (2, 2, 2, 1), 9),
        ((2, 2, 2, 1), (3, 1, 1, 1), 1),
        pytest.param((2, 2, 1, 1), (1, 1, 2, 1), 4, marks=pytest.mark.long),
    ],
    ids=["three directions, two batches", "one cell thick", "two groups"],
)
def test_any_cut_gives_the_same(command, cuts, ranks, replicas):
    """With the layout forced, and through Python, where every rank gets the result."""
    groups = 2 if replicas == 4 else 1
    Path("run.toml").write_text(RUN.replace("[9, 7, 8, 3]", "[6, 5, 4, 3]"))
    Path("forced.py").write_text(f"""
import argand
from argand.job import spread
from argand.lattice.layout import Layout
spread.arrangement = lambda p, lanes, _: Layout(p.model.shape, {cuts}, {ranks}, p.replicas // {groups}, type(lanes)(8))
result = argand.run("run.toml", out="many", replicas={replicas}, threads=2, progress=False)
assert result.finished and result.directory.name == "many"
""")
    command(ranks=groups * int(np.prod(ranks)), program=["forced.py"])
    assert_close("many", argand.run("run.toml", replicas=replicas))


@pytest.mark.long
def test_a_run_resumes_on_other_numbers_of_ranks(command):
    command(
        "run", "run.toml", "--out", "many", "--set", "langevin.time=0.08", "--set", "output.save_every=0.16", ranks=2
    )
    command("resume", "many", "--set", "langevin.time=0.16", ranks=3)
    argand.resume("many", time=0.2)
    expected = argand.run("run.toml")
    assert_close("many", expected)
    saved = command.json("measure", "many/configurations/replica0-t0.16.h5", ranks=2)["observables"]["plaquette"]
    assert complex(*saved["value"]) == pytest.approx(expected.histories["plaquette"][0, 3], abs=1e-10)


def test_large_lattices_are_cut_and_small_ones_are_spread():
    assert np.prod(arrangement(euler((16,) * 4), Simd(8), 4).ranks) == 4
    for ranks in 2, 3, 4:
        assert np.prod(arrangement(euler((9, 7, 8, 3)), Simd(8), ranks).ranks) == ranks
        assert np.prod(arrangement(euler((4,) * 4), Simd(8), ranks).ranks) == 1
    assert (
        arrangement(euler((4,) * 4, 8), Simd(8), 4).ranks,
        arrangement(euler((4,) * 4, 8), Simd(8), 4).replicas,
    ) == ((1,) * 4, 2)
    assert np.prod(arrangement(euler((64,) * 4), Simd(8), 512).ranks) == 512


def test_bad_input_and_runaways_end_all_ranks_with_one_message(command):
    done = command("run", "run.toml", "--set", "model.bet=1", ranks=2, status=2)
    assert done.stderr.count("did you mean beta") == 1
    Path("chain.toml").write_text(command("example", "chain").stdout)
    assert command.json("run", "chain.toml", "--set", "cooling.sweeps=0", ranks=2, status=3)["verdict"] == "failed"


def test_an_error_on_one_rank_ends_all(command):
    Path("broken.py").write_text("""
import argand
from argand.job.world import launched
from argand.lattice.halos import Halo
if launched().rank == 1:
    Halo._start = lambda self: 1 / 0
argand.run("run.toml")
""")
    job = command.start(ranks=3, program=["broken.py"])
    assert "rank 1 failed" in job.communicate(timeout=120)[1]
    assert job.returncode != 0


@pytest.mark.parametrize("how", [pytest.param("term one rank", marks=pytest.mark.long), "kill"])
def test_a_stopped_job_resumes(command, how):
    changes = "--set", "langevin.time=1e4", "--set", "output.checkpoint_seconds=0.5", "--set", "langevin.start=cold"
    job = command.start("run", "run.toml", "--out", "many", "--json", *changes, ranks=2)
    wait_for("many/checkpoint.previous.h5", job)
    if how == "kill":
        kill(job)
    else:
        [rank] = [p for p in psutil.Process(job.pid).children(recursive=True) if p.environ().get("PMI_RANK") == "1"]
        rank.send_signal(signal.SIGTERM)
        assert json.loads(job.communicate(timeout=60)[0])["finished"] is False
        assert job.returncode == 0
    time = 0.04 * len(argand.report("many").times) + 0.08
    command("resume", "many", "--set", f"langevin.time={time}", ranks=2)
    undisturbed = command.json("run", "many/run.toml", ranks=2)["directory"]
    assert_close("many", argand.report(undisturbed), rounding=0)


@pytest.mark.parametrize("extra", [[], ["--from-neighbour"]], ids=["a point a rank", "all ranks on each point"])
def test_scans(command, extra):
    found = command.json("scan", "run.toml", "--over", "model.mu=0.5,0.7,0.9", "--out", "many", *extra, ranks=2)
    expected = argand.scan("run.toml", {"mu": [0.5, 0.7, 0.9]}, from_neighbour=bool(extra))
    for ours, theirs in zip(found["points"], expected.points, strict=True):
        assert_close(ours["directory"], theirs)


@pytest.mark.long
def test_each_mpi_matches_one_process(command, mpiexec):
    command("run", "run.toml", "--out", "many", ranks=2, mpiexec=mpiexec)
    assert_close("many", argand.run("run.toml"))


@pytest.mark.long
@pytest.mark.parametrize("words", [["run"], ["scan", "--over=model.mu=0.5,0.7"]], ids=["run", "scan"])
def test_sigusr1_to_the_launcher_leaves_a_checkpoint(command, mpiexec, words):
    changes = "--set=langevin.time=1e4", "--set=model.lattice=16,16,16,16"
    job = command.start(*words, "run.toml", "--out", "many", "--json", *changes, ranks=2, mpiexec=mpiexec)
    folders = [Path("many")] if words == ["run"] else [Path("many/mu=0.5"), Path("many/mu=0.7")]
    for folder in folders:
        wait_for(folder / "checkpoint.h5", job)
    job.send_signal(signal.SIGUSR1)
    out, log = job.communicate(timeout=120)
    assert (job.returncode, json.loads(out)["finished"], log.count("stopped by SIGUSR1")) == (0, False, 1)
    assert all((folder / "checkpoint.previous.h5").exists() for folder in folders)


@pytest.mark.long
def test_every_rank_of_a_python_program_gets_the_interrupt_of_one(command, mpiexec):
    Path("loop.py").write_text("""
import argand, pathlib, signal
from argand.job import spread, world
if (rank := world.launched().rank) == 1:
    spread.Ensemble.compile = lambda _: signal.raise_signal(signal.SIGINT)
try:
    argand.run("run.toml", out="many", time=1e4)
except KeyboardInterrupt as interrupt:
    pathlib.Path(f"rank{rank}").write_text(interrupt.__notes__[0])
""")
    command(ranks=2, program=["loop.py"], mpiexec=mpiexec)
    assert all(Path(f"rank{rank}").read_text().endswith("is in many") for rank in (0, 1))
    assert Path("many/checkpoint.previous.h5").exists()


def test_unbound_ranks_whose_launcher_gives_no_size_make_one_run_and_share_the_cores(command):
    Path("threads.py").write_text("""
import argand
from argand.job import resources, world
argand.run("run.toml")
assert resources.Hardware().threads_for(world.launched().ranks_on_node) == max(1, resources.cores() // 2)
assert world.launched().ranks_on_cores == 2
""")
    command(ranks=2, program=["threads.py"], mpiexec=[*MPICH, "-pmi-port"])
    assert len(os.listdir("runs")) == 1


@pytest.mark.long
@pytest.mark.parametrize("mpiexec", ["Open MPI"], indirect=True)
def test_pmix_alone_makes_one_run(command, mpiexec):
    script = "import os, argand; del os.environ['OMPI_COMM_WORLD_SIZE']; argand.run('run.toml')"
    command(ranks=2, program=["-c", script], mpiexec=mpiexec)
    assert len(os.listdir("runs")) == 1


def test_a_launcher_without_its_mpi_is_refused(command, monkeypatch):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    assert "ARGAND_MPI=0" in command("run", "run.toml", status=2).stderr
    monkeypatch.setenv("ARGAND_MPI", "0")
    assert command.json("run", "run.toml")["finished"]


SRUN = """
if [ -e submitted ]; then exec mpiexec -n 2 "$@" --set langevin.time=0.2; fi
mpiexec -n 2 "$@" --set langevin.time=1e4 &
until [ -e many/checkpoint.h5 ]; do sleep 0.01; done
kill -USR1 $! ${FULL:+$PPID}
wait $!
"""


@pytest.mark.long
@pytest.mark.parametrize("cancelled", [False, True], ids=["time limit", "scancel --full"])
def test_the_slurm_script_submits_itself_until_the_run_is_finished(monkeypatch, cancelled):
    """With stand-ins for Slurm's two commands. The first job gets the signal."""
    Path("bin").mkdir()
    for name, lines in ("srun", SRUN), ("sbatch", 'echo >> submitted; bash "$@"'):
        Path("bin", name).write_text(f"#!/bin/sh\n{lines}\n")
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{PATH}")
    monkeypatch.setenv("FULL", "yes" * cancelled)
    script = Path(__file__).parents[1] / "docs" / "resume.sbatch"
    subprocess.run(["bash", script, "run.toml", "many"], check=True, stdin=subprocess.DEVNULL, timeout=300)
    assert Path("many/checkpoint.previous.h5").exists()
    assert Path("submitted").exists() == argand.report("many").finished == (not cancelled)
