"""Figures of results: against the step, the strength of stabilisation, and an array's index."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from argand.analysis.estimates import Estimate
from argand.report import style
from argand.report.style import BLUE, GREY, ORANGE, PARTS, drawable


def by_part(estimates: Sequence[Estimate]) -> tuple[np.ndarray, np.ndarray]:
    """Values and errors as [part, estimate]. What is missing is NaN."""
    values = [(math.nan,) * 2 if e.value is None else (e.value.real, e.value.imag) for e in estimates]
    return drawable(values).T, drawable([e.error or (math.nan,) * 2 for e in estimates]).T


def warning(estimate: Estimate) -> str:
    """For a title."""
    return f"[{estimate.verdict}]" if estimate.verdict in ("failed", "inconclusive") else ""


@style.styled
def against_step(
    results: Mapping[str, Estimate], levels: Sequence[Mapping[str, Estimate]], steps: Sequence[float], order: int
) -> Figure:
    """Each level halves the step. The axis is such that a bias of the scheme's order is a straight line."""
    figure, grid = style.panels(len(results), 2, 1.55, sharex=True)
    places = 0.5 ** (order * np.arange(len(steps)))
    for row, (name, result) in zip(grid, results.items(), strict=True):
        values, errors = by_part([result, *(level[name] for level in levels)])
        for panel, label, y, error in zip(row, PARTS, values, errors, strict=True):
            panel.errorbar(places, y[1:], error[1:], fmt="o", color=BLUE, capsize=2, label="measured")
            if result.error:
                panel.plot([0, places[-2]], y[[0, -2]], "--", color=GREY, lw=1, zorder=0)
                panel.errorbar(
                    0, y[0], error[0], fmt="D", color=ORANGE, capsize=2, label="result, with its whole error"
                )
            style.title(panel, name, label, warning(result))
    for panel in grid[-1]:
        labels = [f"{step:.3g}" if place > 0.1 else "" for step, place in zip(steps, places, strict=True)]
        panel.set_xticks([0, *places], ["0", *labels])
        panel.set_xlabel("step" if order == 1 else f"step, spaced as its power {order}")
    style.legend(figure)
    return figure


@style.styled
def against_strength(names: Sequence[str], found: Mapping[float, Mapping[str, Estimate]]) -> Figure:
    figure, grid = style.panels(len(names), 2, 1.55, sharex=True)
    for row, name in zip(grid, names, strict=True):
        for panel, label, y, error in zip(row, PARTS, *by_part([one[name] for one in found.values()]), strict=True):
            panel.errorbar(list(found), y, error, fmt="o-", lw=0.8, color=BLUE, capsize=2)
            panel.set_xscale("log")
            style.title(panel, name, label)
    for panel in grid[-1]:
        panel.set_xlabel("strength of stabilisation")
    return figure


@style.styled
def against_index(arrays: Mapping[str, Sequence[Estimate]]) -> Figure:
    figure, grid = style.panels(len(arrays), 2, 1.9)
    for row, (name, entries) in zip(grid, arrays.items(), strict=True):
        for panel, label, y, error in zip(row, PARTS, *by_part(entries), strict=True):
            panel.errorbar(np.arange(len(y)), y, error, fmt="o", ms=4 if len(y) < 50 else 1.5, lw=0.8, color=BLUE)
            for verdict, marker, colour in ("inconclusive", "s", ORANGE), ("failed", "x", "red"):
                if chosen := [k for k, entry in enumerate(entries) if entry.verdict == verdict]:
                    panel.plot(chosen, y[chosen], marker, ms=7, mfc="none", color=colour, label=verdict)
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))
            panel.set_xlabel("index")
            style.title(panel, name, label)
    if any(entry.verdict != "passed" for entries in arrays.values() for entry in entries):
        style.legend(figure)
    return figure
