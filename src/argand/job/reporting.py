"""From results to their figures and reports. Matplotlib is slow to import, so each figure imports its own module."""

from __future__ import annotations

import os
import re
import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from argand.analysis.checks.boundary import Curve
from argand.analysis.estimates import Estimate
from argand.analysis.verdict import OUTCOMES
from argand.dynamics import kernels
from argand.errors import DamagedFile, nearest
from argand.formulas.calculus import gradient
from argand.formulas.graph import ZERO, variable
from argand.job import world
from argand.job.levels import Level, folder_of
from argand.models import LinkModel, RandomMatrix
from argand.models.formula import Formula
from argand.models.observables import OF_SOLVER
from argand.report import page, papers
from argand.report.flow import Drift
from argand.report.traces import Traces
from argand.storage import checkpoint, directory
from argand.storage.files import reading, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from argand.job.result import Result
    from argand.job.scan_result import Scan

_MOST_DRAWN, _MOST_POSITIONS = 6, 4000  # observables in a figure; replicas of one level
_LONGEST_DRIFT = 3000  # operations, beyond which its flow takes too long

# What is drawn


def _array_of(name: str) -> str | None:
    return found[1] if (found := re.fullmatch(r"(.+)\[[\d,]+]", name)) else None


def _handful(names: Iterable[str]) -> list[str]:
    """The first few, with one entry of each array."""
    firsts: dict[tuple[bool, str], str] = {}
    for name in names:
        firsts.setdefault((bool(array := _array_of(name)), array or name), name)
    return list(firsts.values())[:_MOST_DRAWN]


def _drawn(result: Result) -> dict[str, Estimate]:
    return {name: result[name] for name in _handful(result)}


def _shown_level(result: Result) -> Level:
    """The first, unless another ran away."""
    return next((level for level in result.trial.begun if level.survey.failed), result.trial.begun[0])


def _traces(level: Level, names: Iterable[str]) -> Traces:
    return Traces.of(level.survey.sample, list(names), level.settings.process.measure_every)


def _has_evidence(result: Result) -> bool:
    return bool(result.trial.finest.survey.kept) and not result.trial.ended


def _curves(result: Result) -> dict[str, Curve]:
    return result.trial.curves() if _has_evidence(result) and result.settings.process.probes else {}


def _positions(folder: Path, variables: int) -> np.ndarray:
    """[replica, variable], from the newest checkpoint that can be read."""
    for path in checkpoint.newest_first(folder):
        with suppress(DamagedFile), reading(path) as level:
            if level["variables"].shape[1:] == (1, variables):
                return level["variables"][:_MOST_POSITIONS, 0]
    return np.zeros((0, variables), complex)


def drift_of(model: Formula, kernel: kernels.Given) -> Drift:
    """H K + ∂H, of one variable."""
    [h] = kernels.formulas_in(model, kernel)
    formula = h * model.forces[0] + (gradient(h).get(variable(0, (0,)), ZERO) if h.varies else ZERO)
    return lambda z: model.value_of(formula, z.reshape(-1, 1, 1)).reshape(z.shape) if z.size else z


# The figures


def _arrays(result: Result) -> Figure:
    from argand.report.values import against_index

    arrays: dict[str, list[Estimate]] = {}
    for name, estimate in result.observables.items():
        if array := _array_of(name):
            arrays.setdefault(array, []).append(estimate)
    return against_index(dict(list(arrays.items())[:_MOST_DRAWN]))


def _histories(result: Result) -> Figure:
    from argand.report.histories import observables

    level, drawn = _shown_level(result), _drawn(result)
    return observables(_traces(level, drawn), drawn, level.settings.process.step)


def _tail(result: Result) -> Figure:
    from argand.report.evidence import tail

    return tail(result.trial.tail)


def _quarks(result: Result) -> Figure:
    from argand.report.quarks import singular_drift

    largest = result.trial.evidence[-1].largest if _has_evidence(result) else dict.fromkeys(OF_SOLVER, np.zeros(0))
    return singular_drift(result.trial.eigenvalues, largest["quark_drift"], largest["iterations"])


def _spectra(result: Result) -> dict[str, np.ndarray]:
    return result.levels[0].spectra if isinstance(result.settings.model, RandomMatrix) else {}


def _dirac(result: Result) -> Figure:
    from argand.report.dirac import with_and_without

    return with_and_without(_spectra(result), result.settings.process.cooled)


def _boundary(result: Result) -> Figure:
    from argand.report.evidence import boundary

    curves = _curves(result)
    plateaus_first = sorted(curves, key=lambda name: curves[name].plateau is None)
    return boundary({name: curves[name] for name in _handful(plateaus_first)})


def _step(result: Result) -> Figure:
    from argand.report.values import against_step

    trial = result.trial
    drawn = {name: trial.observables[name] for name in _handful([*trial.unsettled, *result])}
    steps = [level.settings.process.step for level in trial.levels]
    return against_step(drawn, [level.observables for level in trial.levels], steps, trial.order)


def _norm(result: Result) -> Figure:
    from argand.report.histories import norm

    return norm(_traces(_shown_level(result), ["norm"]), result.settings.process.limit)


def _plane(result: Result) -> Figure:
    from argand.report.plane import distribution

    model = result.settings.model
    assert isinstance(model, Formula)
    folders = [folder_of(result.directory, k) for k in range(len(result.trial.begun))]
    points = np.concatenate([_positions(folder, model.size) for folder in folders])
    flows = model.size == 1 and model.instructions <= _LONGEST_DRIFT
    drift = drift_of(model, result.settings.process.kernel) if flows else None
    return distribution(dict(zip(model.variables, points.T, strict=True)), model.periodic, drift)


def plots(result: Result) -> dict[str, Callable[[Result], Figure]]:
    """Those that apply, in the report's order."""
    model, measured = result.settings.model, _shown_level(result).history.shape[0] > 0
    every = {
        "arrays": (_arrays, measured and any(map(_array_of, result))),
        "histories": (_histories, measured),
        "tail": (_tail, _has_evidence(result) and len(result.trial.tail.drifts) > 1),
        "quarks": (_quarks, model.noisy and (_has_evidence(result) or result.trial.eigenvalues is not None)),
        "boundary": (_boundary, bool(_curves(result))),
        "step": (_step, len(result.trial.levels) > 1),
        "dirac": (_dirac, bool(_spectra(result))),
        "norm": (_norm, measured),
        "plane": (_plane, isinstance(model, Formula) and model.size <= 2),
    }
    return {name: draw for name, (draw, applies) in every.items() if applies}


def plot(result: Result, name: str) -> Figure:
    if name not in (found := plots(result)):
        raise KeyError(f"this run has no plot {name}: {nearest(name, found) if found else 'it has measured nothing'}")
    return found[name](result)


# The pages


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
    return {"run": result.as_dict(), "observables": result.observables, "corrected": result.corrected}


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
    return {"over": list(scan.parameters[0]), "names": _handful(scan.points[0]), "rows": rows}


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
        selective=len(_handful(result)) < len(result.observables),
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
