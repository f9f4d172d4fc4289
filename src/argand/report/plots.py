"""The figure of a scan."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from argand.analysis.estimates import Estimate
from argand.report import style
from argand.report.values import by_part


@style.styled
def against_parameter(
    name: str,
    parameters: Sequence[Mapping[str, Any]],
    estimates: Sequence[Estimate],
    exact: Sequence[tuple[np.ndarray, np.ndarray]] = (),
) -> Figure:
    """Both parts against the first parameter. Points that have not passed are marked.

    `exact` has curves, each as its places and its values.
    """
    along, *others = parameters[0]
    numeric = all(type(point[along]) in (int, float) and math.isfinite(point[along]) for point in parameters)
    x = np.array([point[along] if numeric else str(point[along]) for point in parameters])
    values, errors = by_part(estimates)
    curve_of = np.array([", ".join(f"{key} = {point[key]}" for key in others) for point in parameters])
    broken, unsure = np.array([found.verdict == "failed" for found in estimates]), np.isnan(errors[0])
    doubtful = np.array([found.verdict == "inconclusive" for found in estimates]) & ~unsure

    figure = style.Plot(figsize=(6.4, 5.2), layout="constrained")
    panels = figure.subplots(2, sharex=True, height_ratios=(3, 2))
    for part, (panel, label) in enumerate(zip(panels, style.PARTS, strict=True)):
        for curve in dict.fromkeys(curve_of):
            sound = np.flatnonzero((curve_of == curve) & ~broken & ~unsure)
            sound = sound[np.argsort(x[sound])] if numeric else sound
            drawn = x[sound], values[part, sound], errors[part, sound]
            line, *_ = panel.errorbar(*drawn, fmt="o" if exact else "o-", ms=4, lw=1, capsize=2, label=curve)
            if others and (wrong := (curve_of == curve) & broken).any():  # which curve a cross belongs to
                panel.plot(x[wrong], values[part, wrong], "o", ms=10, mfc="none", color=line.get_color())
        if doubtful.any():
            panel.plot(
                x[doubtful], values[part, doubtful], "s", ms=9, mfc="none", color=style.ORANGE, label="inconclusive"
            )
        for places, truth in exact:
            panel.plot(places, (truth.real, truth.imag)[part], "k", lw=1, zorder=1, label="exact")
        for chosen, marker, meaning in (broken, "rx", "failed"), (unsure & ~broken, "k.", "no error"):
            if chosen.any():
                panel.plot(x[chosen], values[part, chosen], marker, label=meaning)
        panel.set_ylabel(f"{label} {name}")
        panel.grid(alpha=0.3)
    panels[1].set_xlabel(along)
    style.legend(figure, columns=2)
    return figure
