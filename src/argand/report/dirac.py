"""The figure of what cooling does to the Dirac eigenvalues."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from argand.report import style
from argand.report.style import BLUE, ORANGE, RED


@style.styled
def with_and_without(eigenvalues: Mapping[str, np.ndarray], cooled: bool) -> Figure:
    """`cooled` says which of the two the run itself is."""
    figure, [panels] = style.panels(1, 2, 3.6, sharex=True, sharey=True)
    for panel, name, colour in zip(panels, ("uncooled", "cooled"), (ORANGE, BLUE), strict=True):
        points, whose = eigenvalues[name].ravel(), "this run" if cooled == (name == "cooled") else "for comparison"
        panel.plot(style.drawable(points.real), style.drawable(points.imag), "o", ms=2, color=colour)
        panel.plot(0, 0, "x", color=RED, ms=8, label="pole of the drift")
        panel.set(title=f"{name.capitalize()}: {whose if len(points) else 'ran away'}", xlabel="Re")
    panels[0].set_ylabel("Im")
    style.legend(figure)
    return figure
