"""A researcher's own criteria. They watch the run from Python, and their findings are kept beside it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Protocol

from argand.analysis.verdict import OUTCOMES, Check
from argand.errors import DamagedFile, InputError
from argand.storage import directory


class Criterion(Protocol):
    def watch(self, configuration: Any, drift: Any, age: float) -> None:
        """Called for each replica at each measurement. `age` is the Langevin time since the replica started."""

    def check(self) -> Check:
        """What it makes of all that it has seen."""


def admit(criteria: Sequence[Criterion]) -> None:
    for criterion in criteria:
        if not all(callable(getattr(criterion, method, None)) for method in ("watch", "check")):
            raise InputError(f"criteria: {type(criterion).__name__} must have the methods watch and check")


def save(path: Path, criteria: Sequence[Criterion], rows: int) -> None:
    """An earlier failure stands, since these have seen only the rows after it."""
    checks = [criterion.check() for criterion in criteria]
    if not all(isinstance(check, Check) and check.outcome in OUTCOMES for check in checks):
        raise InputError(
            f"criteria: check() must return an argand.Check, whose outcome is one of {', '.join(OUTCOMES)}"
        )
    failed = {check.name: check for check in load(path, rows) if check.outcome == "failed"}
    checks = list(({check.name: check for check in [*load(path, rows), *checks]} | failed).values())
    directory.write_text(
        path / directory.CRITERIA, json.dumps({"rows": rows, "checks": list(map(asdict, checks))}, default=str)
    )


def load(path: Path, rows: int) -> list[Check]:
    """A pass does not cover rows that were measured after it."""
    if not (file := path / directory.CRITERIA).exists():
        return []
    try:
        stored = json.loads(file.read_text(encoding="utf-8"))
        checks, current = [Check(**check) for check in stored["checks"]], stored["rows"] >= rows
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise DamagedFile(f"{file} is damaged: {error}") from None
    if not all(check.outcome in OUTCOMES for check in checks):
        raise DamagedFile(f"{file} is damaged: an outcome is none of {', '.join(OUTCOMES)}")
    advice = "The run has gone on without this criterion: resume it from Python, with criteria=."
    return [
        c if current or c.outcome != "passed" else replace(c, outcome="inconclusive", advice=advice) for c in checks
    ]
