"""Means against the time t, and F against τ."""

import numpy as np
from matplotlib.figure import Figure

from argand.report import style
from argand.report.laboratory.keys import Data
from argand.report.laboratory.marks import colours, larger_part, measured
from argand.report.style import PARTS

_MOST_ROWS = 8


@style.styled
def against_time(found: Data) -> Figure:
    shown, times = list(found["observables"].items())[:_MOST_ROWS], found["times"]
    if "uncooled" in found["diagnostics"]["norm"]:
        shown = [*shown[:2], *(item for item in shown[2:] if not item[1]["invariant"]), *found["diagnostics"].items()]
    figure, panels = style.panels(len(shown), 2, 1.5, sharex=True)
    for row, (name, curve) in zip(panels, shown, strict=True):
        for panel, (label, part) in zip(row, PARTS.items(), strict=True):
            style.title(panel, name, before=label)
            measured(panel, times, part(curve["process"]), part(curve["error"]), color=style.BLUE, label="the process")
            if "parts_at" in curve:
                panel.plot(times, part(curve["evolved"]), ".-", ms=2, color=style.INK, label="the evolved observable")
            if other := curve.get("uncooled"):
                keys = {"color": style.ORANGE, "fmt": "s-", "mfc": "none", "ms": 5, "label": "without cooling"}
                measured(panel, times, part(other["process"]), part(other["error"]), **keys)
            if (parts_at := (other or curve).get("parts_at", np.inf)) < np.inf:
                panel.axvline(parts_at, color=style.RED, linestyle=":", label="they part")
    for panel in panels[-1]:
        panel.set_xlabel("t")
    style.legend(figure)
    return figure


@style.styled
def interpolation(found: Data) -> Figure:
    """For each observable, the part in which F changes most."""
    every = found["interpolation"]
    names = list(every[0]["observables"])  # a later time may lack some
    figure, panels = style.panels(len(names), 2, 2.0, sharex=True)
    for (left, right), name in zip(panels, names, strict=True):
        slopes = np.concatenate([one["observables"][name]["slope"] for one in every if name in one["observables"]])
        label = larger_part(slopes)
        part = PARTS[label]
        for one, colour in zip(every, colours(len(every)), strict=True):
            f, tau = one["observables"].get(name), one["tau"]
            if not f:
                continue
            measured(left, tau, part(f["F"]), part(f["error"]), fmt="o-", color=colour, label=f"t = {one['t']:g}")
            left.plot(tau, part(f["G"]), "--", color=colour, linewidth=0.8)
            measured(right, (tau[1:] + tau[:-1]) / 2, part(f["slope"]), part(f["slope_error"]), fmt="o-", color=colour)
        right.axhline(0, color=style.GREY, linewidth=0.6)
        style.title(left, name, before=f"{label} F(t, τ) of", after="(dashed: G)")
        style.title(right, name, before=f"{label} ∂F/∂τ of")
    for panel in panels[-1]:
        panel.set_xlabel("τ")
    style.legend(figure, columns=8)
    return figure
