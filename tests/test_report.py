"""The report, and the figures that it is made of."""

import base64
import copy
import io
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from threading import Barrier
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from matplotlib.image import imread
from matplotlib.text import Text
from typer.testing import CliRunner

import argand
from argand.analysis.estimates import Estimate
from argand.analysis.rows import Rows
from argand.analysis.sample import Sample
from argand.cli import app
from argand.job import figures, reporting, world
from argand.models.formula import Formula
from argand.report import flow
from argand.report.text import model_keys
from argand.report.traces import NORM_EDGES, Traces

NAMES = ["<script>", "$x_{$", "_private"]
POLE = {
    "model": {
        "kind": "formula",
        "variables": ["z"],
        "weight": "(z - i)^2 * exp(-beta*z^2)",
        "parameters": {"beta": 1.6},
    },
    "observables": {**dict(zip(NAMES, ["z", "z^2", "z^3"], strict=True)), "g": ["z", "2*z", "3*z"]},
    "langevin": {"time": 30, "replicas": 256, "seed": 1},
}
QUIET = {"threads": 1, "progress": False}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]


def page_of(result):
    return Page(result.save_report("page.html").read_text(encoding="utf-8"))


def line(panel, label):
    return next(found for found in panel.lines if found.get_label() == label).get_xydata() @ [1, 1j]


@pytest.fixture(scope="module")
def pole(tmp_path_factory):
    return argand.run(POLE, out=tmp_path_factory.mktemp("report") / "pole", **QUIET)


@pytest.fixture(scope="module")
def page(pole):
    return Page(pole.save_report(pole.directory.parent).read_text(encoding="utf-8"))


@pytest.fixture
def old():
    return shutil.copytree(Path(__file__).with_name("stored") / "format-1", "old")


def test_the_verdict_comes_first_and_the_papers_last(pole, page):
    plots = ["arrays", "histories", "tail", "boundary", "step", "norm", "plane"]
    assert pole.plots == plots
    assert page.values("id") == ["results", "checks", *plots, "run-file", "papers"]
    assert page.text.index("Verdict: failed") < page.text.index(pole["_private"].parts()[1])
    assert all(check.detail in page.text and check.advice in page.text for check in pole.checks)
    assert pole.settings.text() in page.text
    assert str(pole.directory) not in page.text


def test_it_needs_nothing_from_outside(pole, page):
    assert all(link[1:] in page.values("id") for link in page.values("href"))
    assert len(page.values("src")) == len(pole.plots)
    for source in page.values("src"):
        assert imread(io.BytesIO(base64.b64decode(source.removeprefix("data:image/png;base64,")))).std() > 0.02


def test_users_text_stays_text(pole, page):
    changed = copy.copy(pole)
    changed.checks = [argand.Check("<u>mine", "failed", "<iframe src=x>", "a &lt; b</p>")]
    for shown in page, (notebook := Page(changed._repr_html_())):
        assert not {"script", "iframe", "u"} & {tag for tag, _ in shown.tags}
        assert all(name in shown.text for name in NAMES)
    assert "<u>mine. <iframe src=x> a &lt; b</p>" in notebook.text
    assert not notebook.values("src")
    for plot in "histories", "boundary", "step":
        texts = pole.plot(plot).findobj(Text)
        for name in NAMES:
            assert {text.get_parse_math() for text in texts if name in text.get_text()} == {False}


def test_a_corrected_value_is_labelled(pole):
    changed = copy.copy(pole)
    changed.corrected = {"_private": Estimate(0.125 + 7j, (0.003, 0.004))}
    text = Page(changed._repr_html_()).text
    assert text.index("Corrected, not to be quoted") < text.index("0.125(3) + 7.000(4)i")


def test_only_the_methods_used_are_cited(page, old):
    gauge = page_of(argand.report(old)).text
    for paper in "1808.05187", "Boundary terms at poles":
        assert paper in page.text and paper not in gauge
    assert "1508.02377" in gauge and "1508.02377" not in page.text
    assert not any(paper in page.text + gauge for paper in ("2211.15625", "1808.04400"))


def test_the_heading_leaves_out_the_terms_that_are_off():
    def named(model):
        return {key.split(" = ")[0] for key in model_keys(model.tables()["model"])}

    quarks = argand.Staggered(lattice=[4] * 4, beta=0, mass=1, mu=0)
    optional = {"theta", "stout_steps", "stout_rho"}
    assert named(quarks) >= {"beta", "mu", "colours"} and not named(quarks) & optional
    assert named(replace(quarks, theta=1, stout_steps=1)) == named(quarks) | optional | {"topology"}
    assert named(argand.Ikkt(n=2, dimensions=3, coupling=0, masses=1)) == {"n", "dimensions", "coupling", "masses"}
    assert named(Formula(variables="z", action="z^2 + a*z", parameters={"a": 0})) == {"variables", "action", "a"}


def test_the_figures_show_the_results(pole):
    panel = pole.plot("step").axes[1]
    measured, result = (container[0].get_xydata() for container in panel.containers[:2])
    assert measured[:, 1].tolist() == [level.observables[NAMES[0]].value.imag for level in pole.trial.levels]
    assert result.tolist() == [[0, pole[NAMES[0]].value.imag]]
    assert np.polyfit(*measured[-2:].T, 1)[1] == pytest.approx(result[0, 1])
    assert line(pole.plot("tail").axes[0], "largest in blocks of time")[0].real == pole.trial.tail.drifts[-1]
    entries = pole.plot("arrays").axes[1].containers[0][0].get_ydata()
    np.testing.assert_allclose(np.array(entries, float), pole.array("g")[0].imag)
    assert pole.plot("norm")._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(KeyError, match="histories"):
        pole.plot("history")


def test_the_plane_has_the_pole_the_fixed_points_and_what_checkpoints_can_be_read(pole):
    shutil.copytree(pole.directory, "run")
    for path in Path("run").glob("level*/checkpoint*.h5"):
        path.write_bytes(b"damaged")
    [panel] = argand.report("run").plot("plane").axes
    np.testing.assert_allclose(line(panel, "pole"), [1j], atol=1e-5)
    fixed = np.sort(line(panel, "attractive fixed point"))
    np.testing.assert_allclose(fixed, np.sort(np.roots([1.6, -1.6j, -1])), atol=1e-5)
    with h5py.File("run/checkpoint.h5") as file:
        assert len(points := set(line(panel, "replicas"))) > 240
        assert points <= set(file["level0/variables"][:].ravel())
    for path in Path("run").glob("checkpoint*.h5"):
        path.unlink()
    assert "no checkpoint" in argand.report("run").plot("plane").axes[0].get_title("left")


def test_the_flow_includes_the_kernel():
    drift, z = figures.drift_of(Formula(variables=("z",), action="z^2/2"), "2 + z^2"), np.array([0.3 + 1j, -2])
    np.testing.assert_allclose(drift(z), -z * (2 + z**2) + 2 * z)


@pytest.mark.parametrize(
    ("drift", "attractive", "others", "poles"),
    [
        (lambda z: z - z**3, [-1, 1], [0], []),
        (lambda z: -(z**3), [], [0], []),
        (lambda z: 0.5j * np.sin(z), [], [0], []),
        (lambda z: 1 / (z - 1j) ** 2, [], [], [1j]),
        (lambda z: np.sqrt(z) + 1, [], [], []),
        (lambda z: 0 * z, [], [], []),
    ],
)
def test_fixed_points_and_poles(drift, attractive, others, poles):
    window = flow.Window(-2 - 2j, 2 + 2j)
    found = *flow.fixed_points(drift, window), flow.poles(drift, window)
    for points, expected in zip(found, (attractive, others, poles), strict=True):
        assert np.sort(points).tolist() == pytest.approx(expected, abs=1e-4)


def test_a_long_history_is_thinned_across_its_blocks():
    rows = np.zeros((4000, 5), [("age", float), ("norm", float)])
    rows["age"] = rows["norm"] = np.arange(1, 4001)[:, None]
    rows["age"][3995:, 4], rows["norm"][3995:, 4] = -1, np.inf
    history = SimpleNamespace(
        shape=rows.shape, blocks=lambda: (Rows.joined(rows.dtype.names, x) for x in np.array_split(rows, 7))
    )
    traces = Traces.of(Sample(history, 2000), ["norm"], 0.5)
    np.testing.assert_allclose(traces.means["norm"][:-1], 2 * traces.times[:-1])
    np.testing.assert_array_equal(traces.singles["norm"][:, 2], np.arange(1, 4000, 10))
    assert np.flatnonzero(traces.retired).tolist() == [399]
    assert np.isfinite(traces.means["norm"][-1])
    np.testing.assert_allclose(traces.beyond, np.clip((4000 - NORM_EDGES) / 2000, 0, 1), atol=2e-3)


def test_a_run_that_ran_away_or_has_no_rows(pole):
    away = argand.run(POLE, out="away", beta=-1.6, step=0.02, measure_every=0.2, drift_threshold=10, spread=1, **QUIET)
    assert away.plots[-3:] == ["histories", "norm", "plane"]
    assert "ran away" in page_of(away).text
    Path("empty").mkdir()
    for name in "lock", "run.toml":
        shutil.copy(pole.directory / name, "empty")
    assert (empty := argand.report("empty")).plots == ["plane"]
    assert "not finished" in page_of(empty).text


def test_a_scan_has_each_points_verdict():
    scan = argand.scan(POLE, {"beta": [1.6, 4.8]}, out="scan", **QUIET)
    assert scan.points[0].verdict == "failed" != scan.points[1].verdict
    assert scan.save_report() == Path("scan/report.html")
    for shown in Page(Path("scan/report.html").read_text(encoding="utf-8")), Page(scan._repr_html_()):
        assert f"1.6failed\n{scan.points[0][NAMES[0]]}" in shown.text
        assert f"4.8{scan.points[1].verdict}\n{scan.points[1][NAMES[0]]}" in shown.text
        assert "script" not in {tag for tag, _ in shown.tags}


def test_the_command_writes_it_and_python_does_not(command, old):
    before = set(os.listdir(old))
    assert argand.report(old).plots == ["histories", "tail", "norm"]
    assert set(os.listdir(old)) == before
    assert "old/report.html" in command("report", old, "--json").stderr
    assert set(os.listdir(old)) == before | {"report.html"}


def test_a_report_that_cannot_be_written_loses_no_result(old, monkeypatch):
    monkeypatch.setattr(reporting, "run_page", lambda _: "page")
    monkeypatch.setattr("warnings.showwarning", print)  # the command replaces it
    Path(old, "report.html").mkdir()
    before, ended = set(os.listdir(old)), CliRunner().invoke(app, ["report", old])
    assert ended.exit_code == 0
    assert "verdict:" in ended.output and "no report was written" in ended.output
    assert set(os.listdir(old)) == before


def test_two_writers_leave_one_whole_file(monkeypatch):
    both, pages = Barrier(2, timeout=10), ["a" * 10**5, "b" * 10]
    monkeypatch.setattr(os, "fsync", lambda _: both.wait())
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda text: reporting.save(lambda: text, Path(), None), pages))
    assert os.listdir() == ["report.html"]
    assert Path("report.html").read_text() in pages


def test_only_the_first_rank_writes(pole, monkeypatch):
    monkeypatch.setattr(world, "is_first", lambda: False)
    assert not pole.save_report("page.html").exists()


def test_a_run_does_not_import_what_only_reports_need():
    code = "import sys, argand.cli; print({'jinja2', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
