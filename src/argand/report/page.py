"""A report as HTML: one file, with no scripts and nothing from outside. The templates escape all text."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from argand.analysis.estimates import Estimate
from argand.analysis.verdict import OUTCOMES
from argand.report.text import model_keys, next_step
from argand.version import __version__

if TYPE_CHECKING:
    from jinja2 import Environment
    from matplotlib.figure import Figure


def render(template: str, **content: Any) -> str:
    return _templates().get_template(f"{template}.html").render(content)


def embedded(figure: Figure) -> str:
    """As a data URI."""
    from argand.report.style import png

    return f"data:image/png;base64,{base64.b64encode(png(figure)).decode()}"


@cache
def _templates() -> Environment:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    found = Environment(
        loader=PackageLoader("argand.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    found.filters.update(number=_number, pair=_pair, parts=_parts, worst_first=_worst_first)
    found.filters.update(model_keys=model_keys, next_step=next_step)
    found.globals.update(version=__version__)
    return found


def _number(value: float | None, digits: int = 3) -> str:
    return "–" if value is None else f"{value:.{digits}g}"


def _pair(values: tuple[float, float] | None) -> str:
    return ", ".join(_number(value, 2) for value in values) if values else "–"


def _parts(estimate: Estimate) -> list[str]:
    return ["–"] * 2 if estimate.value is None else list(estimate.parts())


def _worst_first(checks: list[Mapping[str, str]]) -> list[Mapping[str, str]]:
    return sorted(checks, key=lambda check: OUTCOMES.index(check["outcome"]))
