"""The trapezoid rule: the y at which R(y) = z + (h/2)(K(z) + K(y)) + kick − y vanishes.

It is found by y ← y + αR, with Barzilai and Borwein's α from the last change of R. For one variable that is the
secant method. It needs only drifts, so it serves every model and kernel at a cost in proportion to the variables.
"""

from __future__ import annotations

from dataclasses import dataclass

from argand.compute.arrays import Lanes, Scope, Table
from argand.compute.complex import Complex, dot
from argand.compute.flow import each
from argand.compute.lanes import Index, Value, blend, in_lanes, where
from argand.compute.plan import Plan, While, launch
from argand.dynamics.flat_space import FlatSpace
from argand.dynamics.replicas import Replicas
from argand.lattice.fields import Field
from argand.lattice.grid import Site
from argand.lattice.tally import Tally
from argand.models.protocol import Drift, State

FIELDS = 2
_FIRST_RATE, _MOST_ITERATIONS = 1e-3, 2000
_SOLVED, _GOOD_ENOUGH = 1e-21, 1e-11  # |R|² over |kick|²; the second is for when rounding keeps it from the first
_PATIENCE, _LEAST_KICK = 200, 1e-3


@dataclass(frozen=True)
class Solver:
    z: State
    drift: Field
    kick: Field
    replicas: Replicas
    y: Field
    drift_at_y: Field
    residual: Field
    sums: Tally  # ⟨ΔR, R⟩ and ⟨ΔR, ΔR⟩ for the R before, and |R|² + i|kick|²
    rate: Lanes  # α, in two rows
    iterations_left: Lanes  # 0 for a replica that is done
    underway: Table

    def residual_at(self, at: tuple[Site, Index], y: Complex, drift_at_y: Complex) -> Complex:
        mean = (self.drift[at] + drift_at_y) * (0.5 * self.replicas.step.value)
        return (self.z[at] - y) + self.kick[at] + mean


def trapezoid(space: FlatSpace) -> Plan:
    lattice, machine = space.lattice, space.lattice.machine
    given = space.at(space.field), space.drift.field, space.kick, space.replicas
    y, drift_at_y, residual, sums = space.trial, space.new_field(), space.new_field(), lattice.tally(Tally, 3)
    controls = machine.lanes(Scope.TEAM, 2), machine.lanes(Scope.TEAM), machine.counter()
    solver = Solver(*given, y, drift_at_y, residual, sums, *controls)
    iteration = [
        lattice.launch(_improve, solver),
        *space.add_drift(y, Drift(drift_at_y, space.drift.largest)),
        lattice.launch(_compare, solver),
        *lattice.reduce(sums),
        launch(_review, 1, solver),
    ]
    first = lattice.launch(_guess, solver), launch(_begin, 1, solver)
    return [*first, While(solver.underway, iteration), lattice.launch(_accept, solver)]


def _guess(tile: Value, s: Solver) -> None:
    for x in s.z.grid.sites(tile):
        for k in each(s.y.components):
            s.y[x, k], s.residual[x, k] = s.z[x, k], s.residual_at((x, k), s.z[x, k], s.drift[x, k])


def _leave(s: Solver, rate: Complex, iterations: Value) -> None:
    s.rate[0], s.rate[1] = rate.parts()
    s.iterations_left.set(iterations)
    s.underway[0] = (iterations > 0).any().to_integer()


def _begin(_: Value, s: Solver) -> None:
    _leave(s, Complex(_FIRST_RATE), where(s.replicas.moving, float(_MOST_ITERATIONS), 0.0))


def _improve(tile: Value, s: Solver) -> None:
    rate, going = Complex(s.rate[0], s.rate[1]), s.iterations_left.value > 0
    for x in s.z.grid.sites(tile):
        for k in each(s.y.components):
            s.y[x, k] = blend(going & x.exists, dot([rate], [s.residual[x, k]], start=s.y[x, k]), s.y[x, k])


def _compare(tile: Value, s: Solver) -> None:
    with s.sums.collecting(tile) as along, s.sums.collecting(tile, 1) as size, s.sums.collecting(tile, 2) as errors:
        for x in s.z.grid.sites(tile):
            for k in each(s.y.components):
                old, new = s.residual[x, k], s.residual_at((x, k), s.y[x, k], s.drift_at_y[x, k])
                s.residual[x, k] = new
                along(x, (new - old).conjugate() * old)
                size(x, (new - old).abs2())
                errors(x, Complex(new.abs2(), s.kick[x, k].abs2() + s.replicas.step.value * _LEAST_KICK))


def _review(_: Value, s: Solver) -> None:
    """A replica whose equation is not solved has run away: its step is never used."""
    left, replicas = s.iterations_left.value, s.replicas
    error, kick = map(in_lanes, s.sums.total(2).parts())
    changing = s.sums.real_total(1) > 0
    tolerance = where(changing & (left > _MOST_ITERATIONS - _PATIENCE), _SOLVED, _GOOD_ENOUGH)
    unsolved = (left > 0) & ~(error <= tolerance * kick)
    failed = unsolved & ~((left > 1) & changing)
    replicas.stick(failed)
    rate = Complex(s.rate[0], s.rate[1]) * s.sums.total(0) * (-1 / s.sums.real_total(1))
    _leave(s, rate, where(unsolved & ~failed, left - 1, 0.0))


def _accept(tile: Value, s: Solver) -> None:
    for x in s.z.grid.sites(tile):
        for k in each(s.y.components):
            s.z.field[x, k] = blend(s.replicas.moving, s.y[x, k], s.z[x, k])
