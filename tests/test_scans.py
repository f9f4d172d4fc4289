"""Scans: their points, their table, and going on after a kill."""

import csv
import os
import pickle
import resource
import shutil
import tracemalloc
from pathlib import Path

import exact
import h5py
import numpy as np
import pytest
from conftest import kill, wait_for

import argand
from argand import Chain, InputError, Scan
from argand.job.runfile import from_ranges

CHAIN = Chain(links=1, beta=2, kappa=0.1, mu=1)
RUN = '[model]\nkind="chain"\nlinks=2\nbeta=2\nkappa=0.1\nmu=1\n[langevin]\ntime=20\nseed=1\n'


@pytest.fixture(autouse=True)
def run_file(in_scratch):
    Path("run.toml").write_text(RUN)


def test_a_grid_gives_exact_values_a_table_and_plots(command):
    found = command.json(
        "scan", "run.toml", "--over", "model.mu=0:1:0.5", "--over", "model.beta=2,3+0.1i", "--out", "scan"
    )
    grid = [(mu, beta) for beta in (2.0, "3.0+0.1i") for mu in (0, 0.5, 1)]
    assert [tuple(point["parameters"].values()) for point in found["points"]] == grid
    assert len({point["seed"] for point in found["points"]}) == 6
    with open("scan/table.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    for (mu, beta), point, row in zip(grid, found["points"], rows, strict=True):
        value, error = (point["observables"]["trace1"][key][0] for key in ("value", "error"))
        assert value == pytest.approx(
            exact.chain(complex(str(beta).replace("i", "j")), 0.1, mu)["trace1"].real, abs=4 * error
        )
        assert [float(row[key]) for key in ("model.mu", "trace1_re", "trace1_re_error")] == [mu, value, error]
    assert all(Path(f"scan/{name}.png").read_bytes()[1:4] == b"PNG" for name in CHAIN.observables)
    assert command.json("report", "scan") == found
    lines = argand.report("scan").plot("trace1").axes[0].containers
    assert list(lines[0][0].get_ydata()) == [
        point["observables"]["trace1"]["value"][0] for point in found["points"][:3]
    ]


def test_a_point_is_the_same_whatever_else_is_scanned_and_on_any_threads():
    one, three = (
        argand.scan(CHAIN, {"mu": mu}, seed=1, time=5, threads=t) for mu, t in (([1], 1), (np.array([0.5, 1.0, 2]), 16))
    )
    assert one.points[0].observables == three.points[1].observables


@pytest.mark.parametrize("extra", [pytest.param([], marks=pytest.mark.long), ["--from-neighbour"]])
@pytest.mark.long
def test_a_killed_scan_goes_on_and_skips_what_is_done(command, extra):
    words = "scan", "run.toml", "--over", "model.mu=0.2,0.4,0.6,0.8", "--threads", 1, *extra
    job = command.start(*words, "--out", "scan")
    wait_for("scan/mu=0.6/run.toml", job)
    kill(job)
    assert not argand.report("scan").finished
    before = {path: path.stat().st_mtime_ns for path in Path("scan/mu=0.2").rglob("*")}
    found = command.json(*words, "--out", "scan")
    assert before == {path: path.stat().st_mtime_ns for path in Path("scan/mu=0.2").rglob("*")}
    expected = argand.scan("run.toml", {"model.mu": [0.2, 0.4, 0.6, 0.8]}, from_neighbour=bool(extra)).as_dict()
    assert [point["observables"] for point in found["points"]] == [point["observables"] for point in expected["points"]]


def test_a_scan_is_extended_but_not_changed():
    first = argand.scan(CHAIN, {"mu": [0.5]}, out="scan", time=5, thermalise=2)
    more = argand.scan(CHAIN, {"mu": [0.5, 1]}, out="scan", time=5, thermalise=2)
    assert more.points[0].observables == first.points[0].observables
    assert [round(point.time) for point in argand.resume("scan", time=10).points] == [10, 10]
    for over, keys, message in (
        ({"mu": [0.5]}, {"beta": 3}, "model.beta was"),
        ({"beta": [1]}, {}, "holds a scan over model.mu"),
    ):
        with pytest.raises(InputError, match=message):
            argand.scan(CHAIN, over, out="scan", **keys)
    with pytest.raises(InputError, match=r"model\.mu was"):
        argand.resume("scan", mu=3)
    with pytest.raises(InputError, match="already holds"):
        argand.run(CHAIN, out="scan")


def test_a_scan_keeps_the_scheme_that_it_began_with():
    """Before 0.4.0, scan.toml always named one."""
    argand.scan(CHAIN, {"mu": [0.5]}, out="scan", time=1, scheme="euler")
    points = argand.scan(CHAIN, {"mu": [0.5, 1]}, out="scan", time=1).points
    assert [point.settings.langevin.scheme for point in points] == ["euler"] * 2


def links(path):
    with h5py.File(path) as file:
        return file["level0/links"][:]


def test_points_start_from_the_last_neighbour_that_did_not_run_away(command):
    changes = "--set", "model.links=16", "--set", "langevin.time=10", "--set", "langevin.replicas=8"
    found = command.json(
        "scan", "run.toml", "--over", "cooling.sweeps=1,0,2", "--from-neighbour", "--out", "scan", *changes
    )
    assert [point["verdict"] for point in found["points"]] == ["passed", "failed", "passed"]
    assert (links("scan/sweeps=2/checkpoint.previous.h5") == links("scan/sweeps=1/checkpoint.h5")).all()
    assert found["finished"]


def test_a_real_point_does_not_start_from_a_complex_one():
    points = argand.scan(CHAIN, {"mu": [0, 1, 0.1j]}, from_neighbour=True, time=2).points
    assert [Path(point.settings.langevin.start).name for point in points] == ["apart", "checkpoint.h5", "apart"]


def test_minutes_stop_the_whole_scan():
    found = argand.scan(CHAIN, {"mu": [0.5, 1, 1.5]}, time=1e6, minutes=0.01, threads=1)
    assert [point.steps for point in found.points[1:]] == [0, 0]
    assert "argand resume" in str(found)


@pytest.mark.parametrize(
    ("over", "message"),
    [
        (["model.muu=1,2"], "did you mean mu?"),
        (["model.mu=1,x"], "model.mu = 'x'"),
        (["model.mu=1,1.0"], "twice"),
        (["model.mu=1", "model.mu=2"], "twice"),
        (["langevin.start=cold,missing.ildg"], "missing.ildg"),
        (["model.mu="], "list of values"),
        (["mu=1"], "table.key=value"),
        (["model.mu=1:0:0.1"], "first:last:step"),
        (["model.mu=0:1:0"], "first:last:step"),
        (["model.mu=0:1:1e-30"], "at most 10000"),
        (["model.links=2,1000", "langevin.replicas=8,1000000"], "GiB of memory"),
    ],
)
def test_bad_scans_are_refused_before_any_point_runs(over, message):
    with pytest.raises(InputError, match=message):
        argand.scan("run.toml", from_ranges(over))
    assert os.listdir() == ["run.toml"]


def test_values_as_typed():
    over = from_ranges(
        ["model.lattice=[4,4], [6,6]", "model.mu=0.1:0.3:0.1, 1+i", "langevin.scheme=euler,second-order"]
    )
    assert [list(values) for values in over.values()] == [
        [[4, 4], [6, 6]],
        [0.1, 0.2, 0.3, "1+i"],
        ["euler", "second-order"],
    ]


def test_a_scan_holds_no_histories_but_can_read_them():
    found = argand.scan(CHAIN, {"mu": [0.5, 1]}, time=20, step_check=False)
    assert len(pickle.dumps(found)) < 20_000
    assert found.points[1].histories["trace1"][found.points[1].kept].mean() == pytest.approx(
        found.points[1]["trace1"].value
    )


@pytest.mark.long
def test_a_full_disk_stops_the_scan_and_breaks_no_chain(command):
    words = "scan", "run.toml", "--over", "model.mu=1,1.1,1.2", "--from-neighbour", "--set", "langevin.time=5"
    command(
        *words, "--out", "scan", status=3, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (150_000,) * 2)
    )
    assert not Path("scan/mu=1.1").exists()
    Path("scan").rename("moved")
    expected = command.json(*words)["points"]
    assert [p["observables"] for p in command.json("resume", "moved")["points"]] == [p["observables"] for p in expected]


def test_a_sweep_back_does_not_pass_for_the_sweep_forward():
    argand.scan(CHAIN, {"mu": [0.5, 1]}, out="scan", from_neighbour=True, time=1)
    with pytest.raises(InputError, match="only be appended"):
        argand.scan(CHAIN, {"mu": [1, 0.5]}, out="scan", from_neighbour=True, time=1)
    assert argand.scan(CHAIN, {"mu": [0.5, 1, 2]}, out="scan", from_neighbour=True, time=1).finished


@pytest.mark.long
def test_a_damaged_point_spoils_no_other_and_finished_ones_need_no_checkpoint(command):
    first = command.json(
        "scan", "run.toml", "--over", "cooling.limit=1,inf", "--out", "scan", "--set", "langevin.time=2"
    )
    assert first["points"][1]["parameters"] == {"cooling.limit": "inf"}
    os.truncate("scan/limit=1.0/history/000000.h5", 100)
    for path in Path("scan/limit=inf").glob("checkpoint*"):
        path.unlink()
    damaged, sound = command.json("report", "scan")["points"]
    assert "damaged" in damaged["checks"][0]["detail"]
    assert sound == first["points"][1]
    shutil.rmtree("scan/limit=1.0")
    assert command.json("resume", "scan")["points"][0]["observables"] == first["points"][0]["observables"]


def test_a_finished_point_leaves_no_lattice_in_memory():
    tracemalloc.start()
    argand.run(argand.YangMills(lattice=[16, 16, 64], beta=9, colours=2), replicas=8, time=1e-9, thermalise=0)
    arrays = tracemalloc.take_snapshot().filter_traces([tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)])
    tracemalloc.stop()
    assert sum(trace.size for trace in arrays.traces) < 10**6


def test_points_may_differ_in_their_observables():
    model = argand.Field(lattice=[4], real="p", action="p^2", observables={"s": "slices(p^2)"})
    found = argand.scan(model, {"lattice": [[2], [4]]}, time=20, seed=1, replicas=8, step_check=False)
    header, short, long = (line.split(",") for line in found.as_csv().splitlines())
    assert len(header) == len(short) == len(long)
    assert (short[header.index("s[3]_re")], float(long[header.index("s[3]_re")])) == (
        "",
        found.points[1]["s[3]"].value.real,
    )
    assert "s[3]" in repr(found)
    assert found.save_report().exists()


def test_the_table_holds_no_formula_for_a_spreadsheet():
    point = argand.report(Path(__file__).with_name("stored") / "0.2.0-formula")
    texts, numbers = ["=1+1", "-z^2", "+1", "@a", "-1+2", "\t=1", "'a"], [-2, -1e-20, "-1.5+2e-05i", "-1e+20-2.0i"]
    scan = Scan(Path(), [{"=key": value} for value in texts + numbers], [point] * len(texts + numbers))
    header, *rows = csv.reader(scan.as_csv().splitlines())
    assert header[:2] == ["'=key", "z_re"]
    assert [row[0] for row in rows] == [*(f"'{text}" for text in texts), *map(str, numbers)]
    assert [float(cell) for cell in rows[0][1:3]] == [point["z"].value.real, point["z"].value.imag]


def test_a_scan_keeps_the_start_that_it_began_with():
    model, keys = argand.YangMills(lattice=[2, 2], beta=2, colours=2), {"time": 1, "out": "scan", "step_check": False}
    argand.scan(model, {"gauge_action": ["wilson"]}, start="cold", **keys)
    points = argand.scan(model, {"gauge_action": ["wilson", "symanzik"]}, **keys).points
    assert [point.settings.langevin.start for point in points] == ["cold", "cold"]
