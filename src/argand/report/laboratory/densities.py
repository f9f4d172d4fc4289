"""The complex density on its line, and the probability in the plane."""

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from argand.report import style
from argand.report.laboratory.keys import Data
from argand.report.laboratory.marks import colours, some
from argand.report.style import PARTS

_MOST_TIMES = 6


@style.styled
def complex_density(found: Data) -> Figure:
    rho, height = found["rho"], found["start"][0].imag
    figure, [panels] = style.panels(1, 2, 2.6)
    chosen = some(len(rho["times"]), _MOST_TIMES)
    for panel, (label, part) in zip(panels, PARTS.items(), strict=True):
        for k, colour in zip(chosen, colours(len(chosen)), strict=True):
            panel.plot(rho["x"], part(rho["values"][k]), color=colour, label=f"t = {rho['times'][k]:g}")
        panel.set(title=f"{label} ρ(x; t) on the line Im z = {height:zg}", xlabel="x")
    style.legend(figure, columns=_MOST_TIMES)
    return figure


@style.styled
def probability(found: Data) -> Figure:
    """The solution, the histogram on the same scale, and both summed over x, or over y if that is constant."""
    figure, panels = style.panels(len(found["densities"]), 3, 2.2)
    for (solved, counted, summed), p in zip(panels, found["densities"], strict=True):
        fine = p["cells"]
        top = _per_area(p["histogram"], p).max()
        for panel, values, grid in (solved, fine["probability"], fine), (counted, p["histogram"], p):
            edges = grid["x_edges"], grid["y_edges"]
            panel.pcolormesh(*edges, _per_area(values, grid).T, norm=PowerNorm(0.5, 0, top), cmap="Blues")
            panel.set(xlabel="x", ylabel="y")
        solved.set_title("P, stationary" if p["t"] == np.inf else f"P at t = {p['t']:g}")
        counted.set_title(f"The ensemble at t = {p['ensemble_at']:.3g}")
        axis, kept = (0, "y") if len(p["y_edges"]) > 2 else (1, "x")
        edges = p[f"{kept}_edges"]
        summed.stairs(
            p["histogram"].sum(axis) / np.diff(edges), edges, fill=True, color=style.GREY, label="the ensemble"
        )
        summed.stairs(p["probability"].sum(axis) / np.diff(edges), edges, color=style.RED, label="the solution")
        summed.set(title=f"Distance {p['distance']:.3f}, error {p['error']:.3f}", xlabel=kept)
    style.legend(figure)
    return figure


def _per_area(masses: np.ndarray, grid: Data) -> np.ndarray:
    return np.maximum(masses, 0) / np.outer(np.diff(grid["x_edges"]), np.diff(grid["y_edges"]))
