"""What a scan found."""

from __future__ import annotations

import csv
import io
import math
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from argand.analysis.estimates import Estimate
from argand.analysis.verdict import Check
from argand.job import reporting
from argand.job.exact import curves
from argand.job.result import Result
from argand.report import text
from argand.storage import directory
from argand.storage.files import replacing, safe

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NUMBER = re.compile(r"-?[\d.]+(e[-+]\d+)?([-+][\d.]+(e[-+]\d+)?i)?")  # as a resolved run file has it
_ACTIVE = re.compile(r"[-+=@'\s－＋＝＠]")


def _inert(cell: Any) -> Any:
    """Text that a spreadsheet would work out gets an apostrophe before it."""
    return f"'{cell}" if isinstance(cell, str) and _ACTIVE.match(cell) and not _NUMBER.fullmatch(cell) else cell


def standing(point: Result) -> str:
    return point.verdict if point.finished or point.verdict == "failed" else "not finished"


def _cell(found: Estimate | None, verdict: str) -> str:
    """With its own verdict, where that is not the point's."""
    return f"{found}" + f" [{found.verdict}]" * (found.verdict != verdict) if found else "-"


@dataclass(frozen=True)
class Scan:
    """For each point, the values of the keys that vary and the result."""

    directory: Path
    parameters: list[dict[str, Any]]
    points: list[Result]
    trouble: Check | None = None

    @property
    def finished(self) -> bool:
        return not self.stopped_by and all(point.finished or point.stopped_by for point in self.points)

    @property
    def stopped_by(self) -> Check | None:
        """A point that runs away does not stop a scan, but a full disk does."""
        return next(filter(None, [*(point.trouble for point in self.points), self.trouble]), None)

    @property
    def standings(self) -> list[str]:
        """Each point's verdict, or "not finished"."""
        return list(map(standing, self.points))

    @property
    def _names(self) -> list[str]:
        """Not every point need have them all."""
        return list(dict.fromkeys(name for point in self.points for name in point))

    def as_dict(self) -> dict[str, Any]:
        points = [
            {
                "parameters": {key: "inf" if value == math.inf else value for key, value in values.items()},
                **point.as_dict(),
                **({} if (point.directory / directory.RUN_FILE).exists() else {"step": None, "levels": []}),
            }
            for values, point in zip(self.parameters, self.points, strict=True)
        ]
        return {
            "points": points,
            "over": list(self.parameters[0]),
            "finished": self.finished,
            "directory": str(self.directory),
        }

    def as_csv(self) -> str:
        """A row for each point. What cannot be estimated is empty."""
        writer = csv.writer(written := io.StringIO(), lineterminator="\n")
        columns = [f"{name}_{part}" for name in self._names for part in ("re", "im", "re_error", "im_error")]
        verdicts = [f"{name}_verdict" for name in self._names]
        writer.writerow(map(_inert, [*self.parameters[0], *columns, "verdict", "finished", "retirements", *verdicts]))
        for values, point in zip(self.parameters, self.points, strict=True):
            known = point.as_dict()["observables"]
            pairs = (known.get(name, {}).get(pair) for name in self._names for pair in ("value", "error"))
            numbers = [part for pair in pairs for part in pair or ("", "")]
            own = [known.get(name, {}).get("verdict", "") for name in self._names]
            row = [*values.values(), *numbers, point.verdict, point.finished, point.retirements, *own]
            writer.writerow(map(_inert, row))
        return written.getvalue()

    def plot(self, name: str) -> Figure:
        """The observable against the first key, with a curve for each value of the others."""
        from argand.report.plots import against_parameter  # Matplotlib is slow to import

        _ = name in self._names or self.points[0][name]
        found = [point.observables.get(name, Estimate()) for point in self.points]
        exact = curves([point.settings.model for point in self.points], next(iter(self.parameters[0])), name)
        return against_parameter(name, self.parameters, found, exact)

    def save(self) -> None:
        directory.write_text(self.directory / "table.csv", self.as_csv())
        for name in (name for name in self._names if not name.endswith("]")):
            with directory.writing_to(self.directory), replacing(self.directory / f"{safe(name)}.png") as file:
                self.plot(name).savefig(file, format="png", dpi=120)

    def save_report(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Writes the report, by default as report.html in the scan's directory."""
        return reporting.save(lambda: reporting.scan_page(self), self.directory, path)

    def _repr_html_(self) -> str:
        return reporting.scan_in_notebook(self)

    def __repr__(self) -> str:
        rows = [(*self.parameters[0], *self._names, "verdict")]
        for values, point in zip(self.parameters, self.points, strict=True):
            found = (_cell(point.observables.get(name), point.verdict) for name in self._names)
            rows.append((*map(str, values.values()), *found, standing(point)))
        ending = [f"stored in {self.directory}, with table.csv and a plot of each observable"]
        ending += ["`argand report` on a point's directory gives its checks"]
        return "\n".join(
            [*text.table(rows), "", *ending, *[text.unfinished(str(self.directory))] * (not self.finished)]
        )
