"""Which figures there are for what was found."""

from collections.abc import Callable
from functools import partial

from matplotlib.figure import Figure

from argand.report.laboratory import curves, densities, modes, poles
from argand.report.laboratory.keys import Data


def available(found: Data) -> dict[str, Callable[[], Figure]]:
    """By name, each still to be drawn."""
    drawn: dict[str, Callable[[Data], Figure] | None]
    if found["command"] == "spectrum":
        drawn = {"spectrum": modes.spectrum}
    elif found["command"] == "pole":
        drawn = {"flux": poles.of_probability, "observables": poles.of_observables if found["observables"] else None}
    else:
        drawn = {
            "curves": curves.against_time,
            "rho": found.get("rho") and densities.complex_density,
            "interpolation": found.get("interpolation") and curves.interpolation,
            "density": found.get("densities") and densities.probability,
        }
    return {name: partial(draw, found) for name, draw in drawn.items() if draw}
