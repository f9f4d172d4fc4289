"""The figure of the singular-drift problem."""

import numpy as np
from matplotlib.figure import Figure

from argand.report import style
from argand.report.style import BLUE, GREEN, GREY, ORANGE, RED


@style.styled
def singular_drift(eigenvalues: np.ndarray | None, drifts: np.ndarray, iterations: np.ndarray) -> Figure:
    """eigenvalues[configuration, species, k]; the others are the largest in each block of time, sorted."""
    figure, [[plane, *tails]] = style.panels(1, 3 if len(drifts) else 1, 2.9)
    for k, found in enumerate(() if eigenvalues is None else eigenvalues.swapaxes(0, 1)):
        colour = (BLUE, ORANGE, GREEN, GREY)[k % 4]
        plane.plot(found.real.ravel(), found.imag.ravel(), "o", ms=2.5, color=colour, label=f"species {k + 1}")
    plane.plot(0, 0, "x", color=RED, ms=8, label="pole of the drift")
    plane.set(title="Eigenvalues of M nearest zero", xlabel="Re", ylabel="Im")
    for panel, sizes, name in zip(tails, (drifts, iterations), ("The quarks' drift", "Iterations"), strict=False):
        panel.plot(*style.survival(sizes), "o", ms=2.5, color=BLUE)
        panel.set(title=name, xlabel="largest in a block of time", ylabel="share above it")
        panel.set(yscale="log", ylim=(0.4 / len(sizes), 1.5))
        style.plain_ticks(panel.yaxis)
    style.legend(figure)
    return figure
