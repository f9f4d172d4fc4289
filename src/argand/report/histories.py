"""Figures against Langevin time: the observables, and the norm."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from argand.analysis.estimates import Estimate
from argand.report import style
from argand.report.style import BLUE, INK, ORANGE, PALE, PARTS, RED, drawable
from argand.report.traces import NORM_EDGES, Traces
from argand.report.values import warning

_REPLICAS = ("#8fb8de", "#b9c4cf", "#a9d3c5")


def _over_time(panel: Axes, traces: Traces) -> None:
    if traces.cut:
        panel.axvspan(0, traces.cut, color=PALE, lw=0, zorder=0, label="left out to thermalise")
    panel.set_xlim(0, traces.times[-1] + traces.times[0])


def _marker(traces: Traces) -> str:
    """A line through a few points may have no length."""
    return "." if len(traces.times) < 20 else ""


@style.styled
def observables(traces: Traces, estimates: Mapping[str, Estimate], step: float) -> Figure:
    figure, grid = style.panels(len(estimates), 2, 1.55, sharex=True)
    for row, (name, estimate) in zip(grid, estimates.items(), strict=True):
        for panel, (label, part) in zip(row, PARTS.items(), strict=True):
            for single, colour in zip(traces.singles[name].T, _REPLICAS, strict=False):
                meaning = "single replicas" if colour == _REPLICAS[0] else None
                panel.plot(traces.times, part(single), color=colour, lw=0.6, label=meaning)
            mean = part(traces.means[name])
            panel.plot(traces.times, mean, color=INK, marker=_marker(traces), label="mean of all replicas")
            if estimate.value is not None:
                panel.axhline(float(part(estimate.value)), color=ORANGE, ls="--", lw=1, label="result")
            _over_time(panel, traces)
            style.title(panel, name, label, warning(estimate))
    for panel in grid[-1]:
        panel.set_xlabel(f"Langevin time, at the step {step:g}")
    style.legend(figure)
    return figure


@style.styled
def norm(traces: Traces, limit: float) -> Figure:
    figure, [[history, shares]] = style.panels(1, 2, 2.7, width_ratios=(5, 3))
    largest, mean = drawable(traces.largest_norm), drawable(traces.means["norm"].real)
    history.plot(traces.times, largest, color=_REPLICAS[0], marker=_marker(traces), label="largest")
    history.plot(traces.times, mean, color=INK, marker=_marker(traces), label="mean")
    if traces.retired.any():
        times, along = traces.times[traces.retired], history.get_xaxis_transform()
        history.plot(times, np.full(len(times), 0.98), "v", color=RED, transform=along, label="retired or lost")
    if math.isfinite(limit):
        history.axhline(limit, color=RED, ls="--", lw=1, label="limit")
    _over_time(history, traces)
    history.set(xlabel="Langevin time", title="The norm")
    if (mean > NORM_EDGES[0]).any():
        history.set_yscale("log", nonpositive="mask")
        history.set_ylim(bottom=max(history.get_ylim()[0], np.median(mean[mean > 0]) / 1e3))
        style.plain_ticks(history.yaxis)

    shares.set(xlabel="norm", title="Share of measurements above it")
    if (seen := np.flatnonzero(traces.beyond > 0)).size:
        first = np.argmax(traces.beyond < 0.9 * traces.beyond[0])
        shown = slice(max(first - 3, 0), seen[-1] + 1)
        shares.loglog(NORM_EDGES[shown], traces.beyond[shown], ".-", ms=2, color=BLUE)
        style.plain_ticks(shares.xaxis)
        style.plain_ticks(shares.yaxis)
    else:
        shares.text(0.5, 0.5, "No measurement that counts\nhas a norm above zero.", ha="center", va="center")
        shares.set(xticks=[], yticks=[])
    style.legend(figure)
    return figure
