"""A researcher's own criteria. They watch the run from Python, and their findings are kept beside it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Protocol

from argand.analysis.verdict import OUTCOMES, Check
from argand.errors import DamagedFile, InputError
from argand.storage import directory
from argand.storage.files import reading_from

_ADVICE = "The run has gone on without this criterion: resume it from Python, with criteria=."


class Criterion(Protocol):
    def watch(self, configuration: Any, drift: Any, age: float) -> None:
        """Called for each replica at each measurement. `age` is the Langevin time since the replica started."""

    def check(self) -> Check:
        """What it makes of all that it has seen."""


def admit(criteria: Sequence[Criterion]) -> None:
    for criterion in criteria:
        if not all(callable(getattr(criterion, method, None)) for method in ("watch", "check")):
            raise InputError(f"criteria: {type(criterion).__name__} must have the methods watch and check")


class Record:
    """Keeps the findings of one job. Until it has them, the file says that they are awaited, so a kill loses none."""

    def __init__(self, path: Path, criteria: Sequence[Criterion], rows: int) -> None:
        """The criteria will see the rows after so many."""
        self._path, self._criteria, self._seen, self._announced = path, criteria, rows, False
        self._earlier, self._earlier_rows, awaited = _read(path)
        self._own = [type(criterion).__name__ for criterion in criteria]
        self._lost = [name for name in awaited if name not in self._own]

    def note(self, rows: int) -> None:
        """Before a checkpoint. A criterion need not have an answer yet."""
        if self._criteria and not self._announced:
            self._write(self._earlier, self._earlier_rows, self._lost + self._own)
            self._announced = True
        if self._criteria and rows > self._seen:
            with suppress(Exception):
                self._write(self._findings(rows), rows, self._lost)

    def conclude(self, rows: int) -> None:
        if self._criteria and rows > self._seen:
            self._write(self._findings(rows), rows, self._lost)
        elif self._announced:
            self._write(self._earlier, self._earlier_rows, self._lost + self._own * (not self._earlier))

    def _findings(self, rows: int) -> list[Check]:
        """A failure from an earlier job stands, since these have seen only the rows after it."""
        checks = [criterion.check() for criterion in self._criteria]
        if not all(isinstance(check, Check) and check.outcome in OUTCOMES for check in checks):
            raise InputError(
                f"criteria: check() must return an argand.Check, whose outcome is one of {', '.join(OUTCOMES)}"
            )
        earlier = _covering(self._earlier, self._earlier_rows >= rows)
        failed = [check for check in earlier if check.outcome == "failed"]
        return list({check.name: check for check in [*earlier, *checks, *failed]}.values())

    def _write(self, checks: Sequence[Check], rows: int, awaited: Sequence[str]) -> None:
        content = {"rows": rows, "checks": list(map(asdict, checks)), "awaited": awaited}
        directory.write_text(self._path / directory.CRITERIA, json.dumps(content, default=str))


def _read(path: Path) -> tuple[list[Check], int, list[str]]:
    if not (file := path / directory.CRITERIA).exists():
        return [], 0, []
    with reading_from(file):
        data = file.read_bytes()
    try:
        stored = json.loads(data)
        checks = [Check(**check | {"observables": tuple(check.get("observables", ()))}) for check in stored["checks"]]
        rows, awaited = int(stored["rows"]), list(stored.get("awaited", ()))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DamagedFile(f"{file} is damaged: {error}") from None
    if not all(check.outcome in OUTCOMES for check in checks):
        raise DamagedFile(f"{file} is damaged: an outcome is none of {', '.join(OUTCOMES)}")
    return checks, rows, awaited


def _covering(checks: Sequence[Check], current: bool) -> list[Check]:
    """A pass does not cover rows that were measured after it."""
    return [
        c if current or c.outcome != "passed" else replace(c, outcome="inconclusive", advice=_ADVICE) for c in checks
    ]


def load(path: Path, rows: int) -> list[Check]:
    checks, seen, awaited = _read(path)
    detail = "This criterion was set to watch the run, and has not given its finding."
    return [*_covering(checks, seen >= rows), *(Check(name, "inconclusive", detail, _ADVICE) for name in awaited)]
