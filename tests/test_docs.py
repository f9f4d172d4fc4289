"""The docs' examples run, and the references name everything."""

import re
import shlex
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
import test_models
from typer.testing import CliRunner

import argand
from argand import cli
from argand.job import examples, runfile
from argand.job.scan_file import ScanFile
from argand.job.settings import FREE_KEYS, Settings
from argand.job.tables import OPTIONAL_TABLES, Evolve
from argand.models import KINDS

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text_of(page), re.DOTALL)


def each_page_with(language):
    return pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, language)], ids=lambda p: p.name)


def session(page):
    """Its calls of argand, as a reader makes them. A run file is saved under the name in its first line."""
    for text in blocks(page, "toml"):
        if name := re.match(r"# (\S+\.toml)\n", text):
            Path(name[1]).write_text(text, encoding="utf-8")
    for lines, shown in re.findall(r"```sh\n(.*?)```(?:\s*```text\n(.*?)```)?", text_of(page), re.DOTALL):
        for line in lines.splitlines():
            if call := re.fullmatch(
                r"(?:mpiexec -n (\d+) )?argand (.*?)(?: > (\S+))?(?: +#.*?(?:status (\d))?)?", line
            ):
                ranks, status = int(call[1] or 1), int(call[4] or 0)
                yield SimpleNamespace(words=shlex.split(call[2]), ranks=ranks, to=call[3], status=status, shown=shown)


class Rehearsal:
    """Stands in for the API: it checks all input, and computes nothing."""

    def __init__(self):
        self.written = {}

    def run(self, path, out=None, threads=None, device=None, **keys):
        assert out not in self.written
        self.written[out or object()] = tables = runfile.with_keywords(runfile.load(path), keys)
        Settings.read(tables).refuse_misfits()
        return tables

    exact = reweight = evolve = spectrum = pole = run

    def scan(self, path, over, from_neighbour, **keys):
        ScanFile.of(self.run(path, **keys), over, from_neighbour)

    def resume(self, path, threads=None, device=None, **keys):
        assert set(keys) <= set(FREE_KEYS)
        Settings.read(runfile.with_keywords(self.written[path], keys))

    def report(self, path, **keys):
        Settings.read(runfile.with_keywords(self.written[path], keys))
        return SimpleNamespace(save_report=str)

    def measure(self, path, **options):
        assert path in self.written or path.parent in self.written

    def convert(self, path, out, **options):
        self.measure(path)
        self.written[out] = None


@each_page_with("sh")
def test_commands_have_valid_input(page, monkeypatch):
    monkeypatch.setattr(cli, "api", Rehearsal())
    monkeypatch.setattr(cli, "_conclude", lambda *_: None)
    monkeypatch.setattr("warnings.showwarning", None)  # which the command sets
    calls = list(session(page))
    assert calls
    for call in calls:
        done = CliRunner().invoke(cli.app, call.words, catch_exceptions=False)
        assert done.exit_code == 0, (call.words, done.output)
        if call.to:
            Path(call.to).write_text(done.stdout, encoding="utf-8")


@pytest.mark.long
@each_page_with("sh")
def test_commands_run_and_give_the_verdict_shown(page, command):
    for call in (call for call in session(page) if "cuda" not in call.words):
        verdicts = re.findall(r"^verdict: \w+", call.shown, re.MULTILINE) if call.words[0] in ("run", "resume") else []
        keys = {"run": ["seed=1"], "scan": ["seed=1"]}.get(call.words[0], [])
        keys += ["minutes=0.5"] * (bool(keys) and not call.shown)
        done = command(*call.words, *(f"--set=langevin.{key}" for key in keys), ranks=call.ranks, status=call.status)
        assert all(verdict in done.stdout for verdict in verdicts), call.words
        if call.to:
            Path(call.to).write_text(done.stdout, encoding="utf-8")


def test_what_else_the_commands_name_exists():
    lines = "".join(text for page in PAGES for text in blocks(page, "sh"))
    everything = "".join(map(text_of, PAGES))
    extras = tomllib.loads(text_of(ROOT / "pyproject.toml"))["project"]["optional-dependencies"]
    targets = re.findall(r"^([\w-]+):", text_of(ROOT / "Makefile"), re.MULTILINE)
    assert set(re.findall(r"'\.\[(\w+)]'", lines)) <= set(extras)
    assert set(re.findall(r"(?:^|`)make ([\w-]+)(?:`| +#)", everything, re.MULTILINE)) == set(targets)
    assert set(re.findall(r"argand example ([a-z-]+)", everything)) <= set(examples.NAMES)
    assert [
        path for path in re.findall(r"(?:sbatch|python) (\w+/[\w.]+)", everything) if not (ROOT / path).exists()
    ] == []


@each_page_with("python")
def test_python_examples_run(page, capsys):
    exec("\n".join(blocks(page, "python")), {})
    assert "(?)" not in (printed := capsys.readouterr().out)
    assert printed


@each_page_with("toml")
def test_run_files_read(page):
    for text in blocks(page, "toml"):
        settings = Settings.read(runfile.parse(text, page.name))
        settings.refuse_misfits()
        assert settings.unused_parameters() == []


@pytest.mark.long
@each_page_with("toml")
def test_run_files_run_to_their_first_measurement(page):
    for text in blocks(page, "toml"):
        result = argand.run(runfile.parse(text, page.name), seed=1, time=1e-6, thermalise=0, replicas=2)
        assert result.finished
        assert None not in [estimate.value for estimate in result.observables.values()]


def test_the_model_that_is_added_passes_its_tests():
    page = DOCS / "adding-a-model.md"
    exec(blocks(page, "python")[-1], names := {})
    model = eval(re.search(r"`(PolyakovTerm\(.*?\))`", text_of(page))[1], names)
    test_models.test_drift_is_minus_the_gradient_of_the_action(model)
    test_models.test_a_model_that_calls_itself_real_is(model)


def test_every_key_is_in_the_reference():
    pages = "run-file.md", "formulas.md", "quarks.md", "matrices.md", "adding-a-model.md"
    reference, tables = "".join(text_of(DOCS / page) for page in pages), [*KINDS.values(), *OPTIONAL_TABLES.values()]
    assert [name for table in tables for name in table.names() if not re.search(rf"`\[?{name}[]`=]", reference)] == []


def test_the_laboratorys_keys_are_in_its_page():
    assert [name for name in Evolve.names() if f"| `{name}` |" not in text_of(DOCS / "laboratory.md")] == []


def test_every_public_name_is_in_the_reference():
    assert set(argand.__all__) - set(re.findall(r"`(\w+)[`(]", text_of(DOCS / "python.md"))) == set()


def test_a_result_has_the_attributes_in_the_reference():
    table = re.search(r"\| Attribute of `Result`.*?\n(.*?)\n\n", text_of(DOCS / "python.md"), re.DOTALL)[1]
    named = {name for row in table.splitlines() for name in re.findall(r"`(\w+)", row.split("|")[1])}
    result = argand.report(ROOT / "tests" / "stored" / "0.2.0-formula")
    assert named - set(dir(result)) == set()


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", text_of(page)):
            content = (page.parent / (path or page.name)).read_bytes()
            headings = re.findall(r"^#+ (.*)", content.decode(), re.MULTILINE) if anchor else []
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert not anchor or anchor in anchors, (page, anchor)


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\(docs/([\w-]+\.md)\) \|", text_of(PAGES[0]))) == {page.name for page in PAGES[1:]}
