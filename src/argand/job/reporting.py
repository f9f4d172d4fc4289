"""From results to their reports."""

from __future__ import annotations

import os
import secrets
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from argand.analysis.verdict import OUTCOMES
from argand.errors import nearest
from argand.job import world
from argand.job.figures import handful, plots
from argand.models import LinkModel, RandomMatrix
from argand.report import page, papers
from argand.storage import directory
from argand.storage.files import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from argand.job.result import Result
    from argand.job.scan_result import Scan


def plot(result: Result, name: str) -> Figure:
    if name not in (found := plots(result)):
        raise KeyError(f"this run has no plot {name}: {nearest(name, found) if found else 'it has measured nothing'}")
    return found[name](result)


def _methods(result: Result) -> set[str]:
    """Keys of `papers.PAPERS`."""
    process, checks = result.settings.process, {check.name for check in result.checks}
    used = {
        "langevin": True,
        "adaptive": process.adaptive,
        "gauge cooling": process.cooled and isinstance(process.model, LinkModel),
        "cooling": process.cooled,
        "stabilisation": process.stabilisation and not process.unitary,
        "quarks": process.model.noisy,
        "stout": getattr(process.model, "stout_steps", 0),
        "matrix norms": process.cooled and isinstance(process.model, RandomMatrix),
        "ikkt fermions": getattr(process.model, "fermions", False),
        "kernel": process.kernel != 1,
        "errors": any(estimate.error for estimate in result.observables.values()),
        "tail": "drift tail" in checks,
        "boundary": "Schwinger-Dyson" in checks,  # it is there whenever boundary terms were judged
        "identities": "Schwinger-Dyson" in checks,
        "poles": "poles" in checks and process.model.zeros,
    }
    return {method for method, applies in used.items() if applies}


def _of_run(result: Result) -> dict[str, Any]:
    values = {name: getattr(result, name) for name in ("observables", "corrected", "by_strength")}
    return {"run": result.as_dict(), **values}


def _of_scan(scan: Scan) -> dict[str, Any]:
    rows = [
        {
            "parameters": values,
            "standing": standing,
            "verdict": point.verdict,
            "observables": point.observables,
            "checks": [vars(check) for check in point.checks],
            "folder": point.directory.name,
        }
        for values, standing, point in zip(scan.parameters, scan.standings, scan.points, strict=True)
    ]
    return {"over": list(scan.parameters[0]), "names": handful(scan.points[0]), "rows": rows}


def run_in_notebook(result: Result) -> str:
    return page.render("notebook", directory=result.directory, **_of_run(result))


def scan_in_notebook(scan: Scan) -> str:
    return page.render("notebook", directory=scan.directory, **_of_scan(scan))


def run_page(result: Result) -> str:
    return page.render(
        "run",
        **_of_run(result),
        name=result.directory.resolve().name,
        model=result.settings.tables()["model"],
        figures={name: page.embedded(draw(result)) for name, draw in plots(result).items()},
        selective=len(handful(result)) < len(result.observables),
        run_file=result.settings.text(),
        papers=papers.cited(_methods(result)),
    )


def scan_page(scan: Scan) -> str:
    content, first, counts = _of_scan(scan), scan.points[0], Counter(scan.standings)
    shared = [name for name in content["names"] if all(name in point.observables for point in scan.points)]
    return page.render(
        "scan",
        **content,
        name=scan.directory.resolve().name,
        model=_without(first.settings.tables()["model"], content["over"], "model"),
        verdict=min((point.verdict for point in scan.points), key=OUTCOMES.index),
        counts=dict(counts.most_common()),
        figures={name: page.embedded(scan.plot(name)) for name in shared},
        selective=len(content["names"]) < len(first.observables),
        run_file=(scan.directory / directory.SCAN_FILE).read_text(encoding="utf-8-sig"),
        papers=papers.cited({method for point in scan.points for method in _methods(point)}),
    )


def _without(table: Mapping[str, Any], keys: list[str], name: str) -> dict[str, Any]:
    """`keys` are full names, and `name` is the table's."""
    return {
        key: _without(value, keys, f"{name}.{key}") if isinstance(value, Mapping) else value
        for key, value in table.items()
        if f"{name}.{key}" not in keys
    }


def save(html: Callable[[], str], folder: Path, place: str | os.PathLike[str] | None) -> Path:
    """Only the first rank writes. It takes no lock, so it writes under a name that no other job has, and renames."""
    path = folder if place is None else Path(place)
    path = path / directory.REPORT if place is None or path.is_dir() else path
    if world.is_first():
        own = path.with_name(f".{directory.REPORT}.{secrets.token_hex(6)}")
        with directory.writing_to(path):
            content = html().encode(errors="replace")
            with replacing(own) as file:
                file.write(content)
            try:
                own.replace(path)
            finally:
                own.unlink(missing_ok=True)
    return path
