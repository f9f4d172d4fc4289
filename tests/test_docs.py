"""The docs' examples run, and the reference names every key."""

import re
from pathlib import Path

import pytest

from argand.job import runfile
from argand.job.settings import Settings
from argand.job.tables import OPTIONAL_TABLES, Evolve
from argand.models import KINDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, capsys):
    exec("\n".join(blocks(page, "python")), {})
    assert "(?)" not in (printed := capsys.readouterr().out)
    assert printed


def test_run_files_read():
    texts = [text for page in PAGES for text in blocks(page, "toml")]
    assert {Settings.read(runfile.parse(text, "docs")).model.kind for text in texts}


def test_every_key_is_in_the_reference():
    reference = "".join((ROOT / "docs" / page).read_text() for page in ("run-file.md", "formulas.md", "quarks.md"))
    tables = [*KINDS.values(), *OPTIONAL_TABLES.values()]
    assert [name for table in tables for name in table.names() if not re.search(rf"`\[?{name}[]`=]", reference)] == []


def test_the_laboratorys_keys_are_in_its_page():
    page = (ROOT / "docs" / "laboratory.md").read_text()
    assert [name for name in Evolve.names() if f"| `{name}` |" not in page] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            content = (page.parent / (path or page.name)).read_bytes()
            headings = re.findall(r"^#+ (.*)", content.decode(), re.MULTILINE) if anchor else []
            assert not anchor or anchor in [
                heading.lower().replace(" ", "-").replace("'", "") for heading in headings
            ], (page, anchor)
