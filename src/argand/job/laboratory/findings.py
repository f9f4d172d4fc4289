"""What a command of the laboratory has found."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from argand.analysis.verdict import Check
from argand.errors import InputError, nearest
from argand.report.laboratory.text import summary
from argand.storage import directory
from argand.storage.files import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DPI = 110


class Bulky(dict[str, Any]):
    """Arrays that only Python gets."""


@dataclass(frozen=True)
class Findings:
    """findings[key] is as in the JSON, but with NumPy arrays, and with NaN or ∞ in the place of null."""

    data: dict[str, Any]
    directory: Path

    def __getitem__(self, key: str) -> Any:
        return self.data[key]

    @property
    def stopped_by(self) -> Check | None:
        if (lost_at := self.data.get("lost_at", math.inf)) == math.inf:
            return None
        detail = f"Trajectories have run away by t = {lost_at:g}, so there is no mean from then on."
        return Check("runaway", "failed", detail, "Ask for earlier times, or start elsewhere.")

    def as_dict(self) -> dict[str, Any]:
        verdict = {"verdict": "failed"} if self.stopped_by else {}
        return _plain(self.data | verdict | {"directory": str(self.directory)})

    @property
    def _figures(self) -> dict[str, Callable[[], Figure]]:
        from argand.report.laboratory.figures import available  # Matplotlib is slow to import

        return available(self.data)

    @property
    def plots(self) -> list[str]:
        return list(self._figures)

    def plot(self, name: str) -> Figure:
        if name not in self._figures:
            raise InputError(f"no plot {name}: {nearest(name, self.plots)}")
        return self._figures[name]()

    def save(self) -> None:
        from argand.report.style import png

        directory.write_text(self.directory / "result.json", json.dumps(self.as_dict(), allow_nan=False))
        for name, draw in self._figures.items():
            with directory.writing_to(self.directory), replacing(self.directory / f"{name}.png") as file:
                file.write(png(draw(), _DPI))

    def __repr__(self) -> str:
        stopped = [self.stopped_by.detail] if self.stopped_by else []
        return summary(self.data | {"notes": stopped + self["notes"]}, str(self.directory))


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(member) for key, member in value.items() if not isinstance(member, Bulky)}
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(member) for member in value]
    if isinstance(value, complex):
        return [value.real + 0.0, value.imag + 0.0] if math.isfinite(value.real + value.imag) else None
    return (value + 0.0 if math.isfinite(value) else None) if isinstance(value, float) else value
