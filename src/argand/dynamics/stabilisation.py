"""Dynamical stabilisation: a drift back towards SU(N). It is not holomorphic, so it biases results."""

from argand.compute.flow import Variable, loop
from argand.compute.lanes import Value, in_lanes, minimum
from argand.compute.matrix import Matrix
from argand.models.gauge import Gauge
from argand.models.protocol import Drift


def stabilise(tile: Value, u: Gauge, into: Drift, strength: float, step: float) -> None:
    """Adds −strength (2 tr B²)³ B to the links that leave a site, where B is the traceless part of their Σ UU†.

    The rate is capped where a step would overshoot SU(N).
    """
    with into.adding(tile) as add:
        for x in u.grid.sites(tile):
            leaving = Variable(Matrix.identity(u.group.n, 0.0))
            for mu in loop(0, u.grid.dimensions):
                leaving.value += u[x, mu].gram()
            b = leaving.value.hermitian().traceless()
            size = in_lanes(2 * b.abs2())
            rate = minimum(strength * size * size * size, 0.5 / (u.grid.dimensions * step))
            for mu in loop(0, u.grid.dimensions):
                add(x, mu, b * -rate)


def relaxation(strength: float, norm: float, dimensions: int, colours: int) -> float:
    """About how fast it would pull links of this mean norm back, with no cap. The action's own rates are 1 or more."""
    return 2 * dimensions * strength * (4 * dimensions * colours * norm) ** 3
