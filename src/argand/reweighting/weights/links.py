"""Gauge lattices, as x[chain, site, direction, row, column]. Trajectories follow the real part of the model's drift."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from argand.compute.arrays import Lanes, Scope
from argand.compute.complex import Complex
from argand.compute.elementary import complex_log
from argand.compute.flow import loop
from argand.compute.group import Group, exp
from argand.compute.lanes import Value
from argand.compute.matrix import Matrix
from argand.compute.plan import Plan
from argand.compute.simd import Simd
from argand.formulas.graph import parameter, walk
from argand.lattice import patterns
from argand.lattice.fields import Field
from argand.lattice.tally import Tally
from argand.models import HeavyDense, YangMills, lines, paths, plaquettes, topology
from argand.models.gauge import Gauge
from argand.models.heavy_dense import Fugacity
from argand.models.protocol import Drift
from argand.models.yang_mills import WEIGHTS
from argand.reweighting.chains import Proposal
from argand.reweighting.moves import Hop, Hybrid
from argand.reweighting.weights import unitary
from argand.reweighting.weights.compiled import Compiled
from argand.reweighting.weights.weight import Sums, Weight

Term = tuple[complex, Callable[[Tally], Plan]]  # of the action: a factor, and how to measure what it multiplies
_MOST_STEPS = 40
_FLOW_STEP, _FLOW_STEPS, _CHARGED = 0.08, 25, 0.4  # Wilson's flow, and the least charge that is not zero after it


class OfLinks[Y: YangMills](Weight[Y]):
    compiles, duration, acceptance, trajectories = True, 1.2, 0.75, 1  # the last in a cycle

    @property
    def budget(self) -> float:  # type: ignore[override]
        return 30.0 if self.model.size > 128 else 5.0

    @property
    def chains(self) -> int:
        return 32 if self.model.size <= 128 else 8 if self.model.size <= 2**15 else 4

    def cost(self, chains: int) -> float:
        model = self.model
        terms = 1 + 2 * (model.gauge_action != "wilson") + 2 * bool(model.theta)
        return 5e-4 + chains * model.size * model.colours**3 * 20e-9 * (1 + terms * len(model.shape) / 4)

    # Its parts

    @property
    def measuring(self) -> YangMills:
        """The model whose kernels give the sums."""
        return self.model

    def guide(self, drift: Drift) -> Plan:
        return self.model.drift(self.lattice, self.u, drift)

    def terms(self) -> list[Term]:
        model, lattice, d = self.model, self.lattice, len(self.model.shape)
        of_plaquettes, of_rectangles = (model.beta * weight for weight in WEIGHTS[model.gauge_action])
        terms: list[Term] = [
            (-of_plaquettes * model.size * (d - 1) / 2, partial(plaquettes.measure, lattice, self.u)),
            (-of_rectangles / model.colours, lambda tally: [lattice.launch(_rectangles, self.u, tally)]),
            (-1j * model.theta, partial(topology.measure, lattice, self.u)),
        ]
        return terms[:1] + [term for term in terms[1:] if term[0]]

    def started(self, chains: int, random: np.random.Generator) -> np.ndarray:
        """Of every four, one is ordered, one has a charge, one is warm and one hot; all in random centre sectors."""
        model, n = self.model, self.model.colours
        self.kernels = Compiled(model, chains, Simd.native(), self.threads)
        self.lattice = lattice = self.kernels.lattice
        self.u = Gauge(lattice.grid, self.kernels.field, Group(n, unitary=True))
        self._momenta, self._drift = self.kernels.new_field(), self.kernels.new_drift()
        self._steps, terms = lattice.machine.lanes(Scope.BATCH, 1), self.terms()
        self._factors = np.array([factor for factor, _ in terms])
        self._terms = self.kernels.summing(
            len(terms), lambda tally: [step for k, (_, plan) in enumerate(terms) for step in plan(tally.entry(k))]
        )
        self._sums = self.kernels.summing(len(self.measuring.sums), partial(self.measuring.measure, lattice, self.u))
        self.follow_guide()
        hybrid = Hybrid(self, chains, 0.3 / math.sqrt(model.stiffness + n), _MOST_STEPS)
        self.moves = [*[hybrid] * self.trajectories, Hop(self._centre_hop)]

        shape = (math.prod(model.shape), len(model.shape))
        warmths = np.resize([0.1, 0.1, 0.4, 3.0], chains) / math.sqrt(n)
        x = np.array([unitary.exponential(warmth * unitary.momenta(shape, n, random)) for warmth in warmths])
        if len(model.shape) == 4:
            x[1::4] *= self._charged()[..., None]
        for _ in range(2 * len(model.shape)):
            x = self._centre_hop(x, random)
        return x

    def _charged(self) -> np.ndarray:
        """The diagonals of links with a uniform flux in two dual planes."""
        shape, colours = self.model.shape, np.eye(self.model.colours)
        angles = np.stack([*patterns.flux(shape, 0, 1), *patterns.flux(shape, 2, 3)], axis=-1).reshape(-1, 4, 1)
        return np.exp(1j * angles * (colours[0] - colours[[1, 1, -1, -1]]))

    def action(self, x: np.ndarray) -> np.ndarray:
        self.kernels.hold(x)
        action = self._factors @ self._terms()
        return action.real + 0j if self.model.is_real else action

    def sums(self, x: np.ndarray) -> Sums:
        self.kernels.hold(x)
        return dict(zip(self.measuring.sums, self._sums(), strict=True))

    # Its moves

    def _program(self, drift: Plan, kept: float, kick: float, move: float | None) -> Callable[[], None]:
        step = self.lattice.launch(_step, self.u, self._momenta, self._drift.field, self._steps, kept, kick, move)
        return self.lattice.machine.compile([*drift, step])

    def follow_guide(self) -> None:
        guide = self.guide(self._drift)
        self._leapfrog = [self._program(guide, 1.0, *sizes) for sizes in ((0.5, 1.0), (1.0, 1.0), (0.5, None))]

    def glide(self, x: np.ndarray, steps: np.ndarray, count: int, random: np.random.Generator) -> Proposal:
        kernels, (first, middle, last) = self.kernels, self._leapfrog
        kernels.hold(x)
        kernels.fill(self._steps, steps)
        kernels.write(self._momenta, before := unitary.momenta(x.shape[:3], x.shape[3], random))
        for program in first, *[middle] * (count - 1), last:
            program()
        return kernels.moved(), _kinetic(before) - _kinetic(kernels.read(self._momenta))

    def _centre_hop(self, x: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """The links that leave one slice, along one direction, are multiplied by an element of the centre."""
        shape, moved = self.model.shape, x.copy()
        roots = unitary.centre((len(x),), self.model.colours, random)
        for links, mu, root in zip(moved, random.integers(len(shape), size=len(x)), roots, strict=True):
            np.moveaxis(links.reshape(*shape, len(shape), -1), mu, 0)[0, ..., mu, :] *= root
        return moved

    # Its topology

    @cached_property
    def topological(self) -> tuple[str, ...]:
        """Under θ, all depend on the sectors."""
        if self.model.theta:
            return self.model.observed
        return tuple(name for name, formula in self.model.formulas.items() if parameter("Q") in walk([formula]))

    @cached_property
    def _flow(self) -> tuple[Callable[[], None], Callable[[], np.ndarray]]:
        drift = plaquettes.drift(self.lattice, self.u, self._drift, complex(self.model.colours))
        charge = self.kernels.summing(1, partial(topology.measure, self.lattice, self.u))
        return self._program(drift, 0.0, 1.0, _FLOW_STEP), charge

    def charges(self, x: np.ndarray) -> np.ndarray:
        step, charge = self._flow
        self.kernels.hold(x)
        self.kernels.fill(self._steps, np.ones(len(x)))
        for _ in range(_FLOW_STEPS):
            step()
        self.kernels.moved()
        return np.sign(found := charge()[0].real) * (abs(found) > _CHARGED)


@dataclass(frozen=True)
class _Determinants:
    quarks: Fugacity
    antiquarks: Fugacity

    def observe(self, p: Matrix, inverse: Matrix) -> dict[str, Complex]:
        return {"log": complex_log(self.quarks.determinant(p) * self.antiquarks.determinant(inverse))}


class OfHeavyDense(OfLinks[HeavyDense]):
    def terms(self) -> list[Term]:
        model = self.model
        static = _Determinants(*(Fugacity.of(model.kappa, mu, model.lattice[-1]) for mu in (model.mu, -model.mu)))
        factor = -2 * model.flavours * math.prod(model.lattice[:-1])
        return [*super().terms(), (factor, lambda tally: [lines.measure(self.lattice, self.u, static, {"log": tally})])]


def _kinetic(momenta: np.ndarray) -> np.ndarray:
    numbers = momenta.reshape(len(momenta), -1).view(float)
    return 0.5 * np.vecdot(numbers, numbers)


def _step(
    tile: Value, u: Gauge, momenta: Field, drift: Field, steps: Lanes, kept: float, kick: float, move: float | None
) -> None:
    """The drift's anti-Hermitian part is the force of Re S. A step that does not move removes the rounding errors."""
    for x in u.grid.sites(tile):
        for mu in loop(0, u.grid.dimensions):
            force = drift[x, mu]
            momenta[x, mu] = p = momenta[x, mu] * kept + (force - force.dagger()) * (steps.value * kick * 0.5)
            u.field[x, mu] = u.group.restored(u[x, mu]) if move is None else exp(p * (steps.value * move)) @ u[x, mu]


def _rectangles(tile: Value, u: Gauge, tally: Tally) -> None:
    """Σ Re tr R, each seen from the middle of a long side."""
    with tally.collecting(tile) as collect:
        for x in u.grid.sites(tile):
            for mu in loop(0, u.grid.dimensions):
                for nu in paths.others(u, mu):
                    long, side = paths.Hop(mu), paths.Hop(nu)
                    halves = paths.along(u, x, long, side, -long), paths.along(u, x, -long, side, long)
                    collect(x, halves[0].trace_with(halves[1].dagger()).re)
