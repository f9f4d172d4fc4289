"""Figures of the evidence that the method is right: the drift's tail, and boundary terms."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from argand.analysis.checks.boundary import Curve
from argand.analysis.checks.tail import Tail
from argand.report import style
from argand.report.style import BLUE, GREEN, GREY, ORANGE, PALE, PARTS, RED, drawable


@style.styled
def tail(found: Tail) -> Figure:
    figure, [both] = style.panels(1, 2, 2.9, sharey=True)
    blocks = len(found.drifts)
    for panel, scale, straight in zip(both, ("linear", "log"), ("An exponential", "A power law"), strict=True):
        panel.plot(*style.survival(found.drifts), "o", ms=3, color=BLUE, label="largest in blocks of time")
        if census := found.census:
            seen = (census.shares > 0) & (census.shares < 0.9)
            panel.plot(census.edges[seen], census.shares[seen], "s-", ms=3, color=ORANGE, label="single sites")
        panel.set(
            xscale=scale,
            yscale="log",
            xlabel="drift" if census else "largest drift in a block",
            title=f"{straight} is straight here",
        )
        panel.set(xlim=panel.get_xlim(), ylim=(0.4 / blocks / (found.sites if census else 1), 1.5))
        if found.enough:
            _fits(panel, found)
    both[0].set_ylabel("share above it")
    style.plain_ticks(both[0].yaxis)
    style.plain_ticks(both[1].xaxis)
    style.legend(figure)
    return figure


def _fits(panel: Axes, found: Tail) -> None:
    end, blocks = found.drifts[-found.beyond - 1], len(found.drifts)
    excursions = np.geomspace(found.excursions(found.count), 0.1, 200)
    shares, folds = -np.expm1(-excursions / blocks), np.log(excursions[0] / excursions)
    exponential, power = found.threshold + found.scale * folds, found.threshold * np.exp(folds / found.power)
    panel.plot(drawable(exponential), shares, color=GREEN, label="exponential")
    panel.plot(drawable(power), shares, "--", color=RED, label=f"power {found.power:.3g}")
    panel.axvspan(found.threshold, end, color=PALE, lw=0, zorder=0, label="fitted")


@style.styled
def boundary(curves: Mapping[str, Curve]) -> Figure:
    columns = min(len(curves), 2)
    figure, grid = style.panels(-(-len(curves) // columns), columns, 2.5)
    for panel, (name, curve) in zip(grid.flat, curves.items(), strict=False):
        _curve(panel, curve)
        style.title(panel, name, "B(Y) of")
    for panel in grid.flat[len(curves) :]:
        panel.remove()
    style.legend(figure)
    return figure


def _curve(panel: Axes, curve: Curve) -> None:
    """The cut-offs are quantiles of the norm and may coincide, so they are spaced evenly."""
    values, errors, last = drawable(curve.values), drawable(curve.errors), len(curve.cutoffs)
    places, usable = np.append(np.arange(last), last + 0.5), slice(curve.usable)
    panel.axhline(0, color=GREY, lw=0.8)
    for part, (label, colour, marker) in enumerate(zip(PARTS, (BLUE, ORANGE), "os", strict=True)):
        x, y, error, rest = places + 0.16 * part - 0.08, values[:, part], errors[:, part], slice(curve.usable, None)
        panel.errorbar(x[usable], y[usable], error[usable], fmt=f"{marker}-", color=colour, label=label)
        panel.errorbar(x[rest], y[rest], error[rest], fmt=marker, color=colour, mfc="white", alpha=0.6, lw=0.8)
    if (plateau := curve.plateau) is not None:
        panel.axvspan(plateau - 0.4, curve.usable - 0.6, color=RED, alpha=0.1, lw=0, label="plateau away from zero")
    ends = np.nan_to_num([values[usable] - errors[usable], values[usable] + errors[usable]])
    if span := (high := ends.max(initial=0)) - (low := ends.min(initial=0)):
        bottom, top = panel.get_ylim()  # the noisy end must not flatten the rest
        panel.set_ylim(max(bottom, low - span), min(top, high + span))
    labels = [f"{cutoff:.3g}" if 0.1 <= cutoff < 1000 else f"{cutoff:.2g}" for cutoff in curve.cutoffs]
    panel.set_xticks(places, [*labels, "none"], fontsize=8, rotation=45 * (max(map(len, labels)) > 4))
    panel.set_xlabel("cut-off Y on the norm")
