"""Gauge cooling: U_μ(x) → g(x) U_μ(x) g(x+μ)⁻¹ with g = exp(−αG), where G is the gradient of the unitarity norm.

All sites are cooled at once, so any extents and any layout give the same sweep. It cannot raise the norm. With
A = Σ UU† over the links that leave a site and B = Σ U†U over those that arrive, G is the traceless part of A − B,
and e^(a+b) ≤ (e^2a + e^2b)/2 bounds the new Σ tr U†U by Σ_x ½ tr(g⁴A + g⁻⁴B), with equality at g = 1. Each site
lowers its own term of that sum as long as α ≤ 1 / (2‖A + B‖ + 2|G|).
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from argand.compute.arrays import Lanes, Scope, Table
from argand.compute.flow import Variable, loop
from argand.compute.group import exp_small
from argand.compute.lanes import Value, blend, in_lanes, sqrt, where
from argand.compute.matrix import Matrix
from argand.compute.plan import Plan, While, launch
from argand.dynamics.replicas import Replicas
from argand.lattice.cells import Read
from argand.lattice.fields import Field
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Tally
from argand.models.protocol import Gauge

_RATE = 0.8  # of the bound on α; at the bound itself a checkerboard would only change its sign
# Left to itself, cooling goes on while a sweep gains more than _WORTH_ANOTHER × (norm + _HARMLESS_NORM).
_WORTH_ANOTHER, _HARMLESS_NORM, _MOST_SWEEPS = 0.0015, 0.03, 30


@dataclass(frozen=True)
class Cooling:
    u: Gauge
    g: Field
    replicas: Replicas
    most_sweeps: float
    worth_another: float
    norm: Tally
    gain: Tally
    sweeps_left: Lanes
    underway: Table


def cool(lattice: Lattice, u: Gauge, spare: Field, replicas: Replicas, sweeps: int | None) -> Plan:
    """So many sweeps, or with None as many as pay."""
    rule = (float(_MOST_SWEEPS), _WORTH_ANOTHER) if sweeps is None else (float(sweeps), -math.inf)
    norm, gain, machine = lattice.tally(Tally), lattice.tally(Tally), lattice.machine
    cooling = Cooling(u, spare, replicas, *rule, norm, gain, machine.lanes(Scope.TEAM), machine.counter())
    directions = range(u.grid.dimensions)
    sweep = [
        *lattice.with_halo(u.links, [Read(mu, down=mu) for mu in directions], lattice.launch(_descend, cooling)),
        *lattice.with_halo(spare, [Read(0, up=mu) for mu in directions], lattice.launch(_transform, cooling)),
        *lattice.reduce(norm, gain),
        launch(_review, 1, cooling),
    ]
    return [launch(_begin, 1, cooling), While(cooling.underway, sweep)]


def measure_norm(tile: Value, u: Gauge, norm: Tally) -> None:
    """The mean of tr U†U / N − 1."""
    share = 1 / (u.grid.volume * u.grid.dimensions)
    with norm.collecting(tile) as collect:
        for x in u.grid.sites(tile):
            for mu in loop(0, u.grid.dimensions):
                collect(x, (u[x, mu].abs2() / u.group.n - 1) * share)


def _descend(tile: Value, cooling: Cooling) -> None:
    u, n, directions = cooling.u, cooling.u.group.n, cooling.u.grid.dimensions
    share = 1 / (u.grid.volume * directions * n)
    with cooling.norm.collecting(tile) as add_norm, cooling.gain.collecting(tile) as add_gain:
        for x in u.grid.sites(tile):
            leaving, arriving = Variable(Matrix.identity(n, 0.0)), Variable(Matrix.identity(n, 0.0))
            for mu in loop(0, directions):
                u.links.prefetch(x.next(), mu)
                leaving.value += u[x, mu].gram()
                u.links.prefetch(x.next().down(mu), mu)
                arriving.value += u[x.down(mu), mu].dagger().gram()
            a, b = leaving.value.hermitian(), arriving.value.hermitian()
            gradient, both = (a - b).traceless(), a + b
            largest_eigenvalue = in_lanes(both.trace().re) / n + sqrt(both.traceless().abs2() * (1 - 1 / n))
            rate = 0.5 * _RATE / (largest_eigenvalue + sqrt(gradient.abs2()))
            cooling.g[x, 0] = exp_small(gradient * -rate)
            add_norm(x, (a.trace() - directions * n) * share)
            add_gain(x, 2 * rate * gradient.abs2() * share)  # to first order


def _transform(tile: Value, cooling: Cooling) -> None:
    u, g, cooled = cooling.u, cooling.g, cooling.sweeps_left.value > 0
    for x in u.grid.sites(tile):
        for mu in loop(0, u.grid.dimensions):
            u.links.prefetch(x.next(), mu)
            g.prefetch(x.next().up(mu), 0)
            u.links[x, mu] = blend(cooled & x.exists, g[x, 0] @ u[x, mu] @ u.inverse(g[x.up(mu), 0]), u[x, mu])


def _leave(cooling: Cooling, sweeps: Value) -> None:
    cooling.sweeps_left.set(sweeps)
    cooling.underway[0] = (sweeps > 0).any().to_integer()


def _begin(_: Value, cooling: Cooling) -> None:
    _leave(cooling, where(cooling.replicas.moving, cooling.most_sweeps, 0.0))


def _review(_: Value, cooling: Cooling) -> None:
    left, sweeps = cooling.sweeps_left.value, cooling.replicas.sweeps
    sweeps.set(sweeps.value + where(left > 0, 1.0, 0.0))
    paid = cooling.gain.real_total() > cooling.worth_another * (cooling.norm.real_total() + _HARMLESS_NORM)
    _leave(cooling, where(paid, left - 1, 0.0))
