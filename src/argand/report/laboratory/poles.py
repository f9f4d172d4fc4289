"""The boundary terms at poles, against time and radius."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from argand.report import style
from argand.report.laboratory.keys import FLUXES, Data
from argand.report.laboratory.marks import colours, larger_part, measured, some
from argand.report.style import PARTS

_TITLES = "The drift's flux", "The diffusive flux", "Their sum"
_MOST_TIMES, _MOST_OBSERVABLES = 8, 3


@style.styled
def of_probability(found: Data) -> Figure:
    figure, panels = style.panels(2, 3, 2.3)
    for column, title, keys in zip(panels.T, _TITLES, FLUXES.values(), strict=True):
        _draw(column, found, found, keys, PARTS["Re"])
        column[0].set_title(f"{title}, O = 1")
    style.legend(figure, columns=7)
    return figure


@style.styled
def of_observables(found: Data) -> Figure:
    """The larger part of each one's sum."""
    shown = list(found["observables"].items())[:_MOST_OBSERVABLES]
    figure, panels = style.panels(2, len(shown), 2.3)
    for column, (name, fluxes) in zip(panels.T, shown, strict=True):
        label = larger_part(fluxes["total_flux"])
        _draw(column, found, fluxes, FLUXES["sum"], PARTS[label])
        style.title(column[0], name, before=f"{label} of the sum, O =")
    style.legend(figure, columns=7)
    return figure


def _draw(
    panels: list[Axes], found: Data, fluxes: Data, keys: tuple[str, str], part: Callable[..., np.ndarray]
) -> None:
    (by_time, by_radius), times, radii = panels, found["times"], found["radii"]
    for k, (radius, shade) in enumerate(zip(radii, np.linspace(0.7, 0.1, len(radii)), strict=True)):
        both = (part(fluxes[key][:, k]) for key in keys)
        measured(by_time, times, *both, fmt="o-", color=str(shade), label=f"δ = {radius:g}")
    limit = [part(fluxes["limit"][key]) for key in keys]
    measured(by_time, times, *limit, fmt="D", color=style.RED, label="δ → 0")
    if times[0] <= found["earliest"] <= times[-1]:
        by_time.axvline(found["earliest"], color=style.RED, linestyle=":", label="the earliest arrival")
    if times[0] > 0 and times[-1] > 8 * times[0]:
        by_time.set_xscale("log")
        style.plain_ticks(by_time.xaxis)
    every, chosen = np.concatenate([radii, found["smaller_radii"]]), some(len(times), _MOST_TIMES)
    order = np.argsort(every)
    for k, colour in zip(chosen, colours(len(chosen)), strict=True):
        both = (part(np.concatenate([fluxes[key][k], fluxes["smaller"][key][k]]))[order] for key in keys)
        measured(by_radius, every[order], *both, fmt="o-", color=colour, label=f"t = {times[k]:g}")
        measured(by_radius, np.zeros(1), *(x[k : k + 1] for x in limit), fmt="D", color=colour)
    for panel, label in (by_time, "t"), (by_radius, "δ"):
        panel.set_xlabel(label)
        panel.relim()  # to the points, since a ring without hits has a huge error
        panel.margins(y=0.15)
