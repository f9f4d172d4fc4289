"""Integration schemes on the group. Each stage moves U to exp(i Σ_a t_a (a K_a + b η_a)) U, with ⟨η_a η_b⟩ = 2δ_ab."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from argand.compute.complex import Complex, Scalar
from argand.compute.flow import loop
from argand.compute.group import algebra_element, exp
from argand.compute.lanes import Value, blend, sqrt
from argand.compute.matrix import combination
from argand.compute.noise import Stream
from argand.compute.plan import Launch, Plan
from argand.dynamics.replicas import Replicas
from argand.lattice.fields import Field
from argand.lattice.lattice import Lattice
from argand.models.protocol import Drift, Gauge


@dataclass(frozen=True)
class Stage:
    """For a step h: with ε = h / (1 + lag h), the stage has a = weight ε (1 + curvature ε) and b = √ε."""

    weight: float = 1.0
    curvature: float = 0.0
    lag: float = 0.0


@dataclass(frozen=True)
class Mover:
    """Moves the links from where they were at the start of the step, with the same noise at each stage."""

    lattice: Lattice
    u: Gauge
    drift: Drift
    replicas: Replicas
    seed: np.int64
    noise_sizes: tuple[complex, ...]  # √(2 N_R), and i √(2 N_I) if there is imaginary noise

    @staticmethod
    def sizes(imaginary_noise: float) -> tuple[complex, ...]:
        real = math.sqrt(2 * (1 + imaginary_noise))
        return (real, 1j * math.sqrt(2 * imaginary_noise)) if imaginary_noise else (real,)

    def move(self, stage: Stage, destination: Field) -> Launch:
        return self.lattice.launch(
            _move,
            self.u,
            self.drift.field,
            self.replicas,
            self.seed,
            self.noise_sizes,
            stage,
            destination,
        )


def _move(
    tile: Value,
    u: Gauge,
    drift: Field,
    replicas: Replicas,
    seed: np.int64,
    noise_sizes: tuple[complex, ...],
    stage: Stage,
    destination: Field,
) -> None:
    epsilon = replicas.step.value / (1 + stage.lag * replicas.step.value)
    factors: list[Scalar] = [
        stage.weight * epsilon * (1 + stage.curvature * epsilon),
        *(Complex.of(size) * sqrt(epsilon) for size in noise_sizes),
    ]
    noise, moving = replicas.noise(seed, Stream.DYNAMICS), replicas.moving
    for x in u.grid.sites(tile):
        for mu in loop(0, u.grid.dimensions):
            drift.prefetch(x.next(), mu)
            normals = iter(noise.normals(x.number, mu, len(noise_sizes) * (u.group.n**2 - 1)))
            kicks = [algebra_element(u.group.n, normals) for _ in noise_sizes]
            u.links.prefetch(x.next(), mu)
            moved = u.group.restored(exp(combination(factors, [drift[x, mu], *kicks])) @ u[x, mu])
            destination.prefetch(x.next(), mu)
            destination[x, mu] = blend(moving & x.exists, moved, u[x, mu])


class Scheme(Protocol):
    order: int  # weak: the bias of an average falls as this power of the step
    fields: int  # how many it needs besides the links and the drift

    def step(self, mover: Mover, add_drift: Callable[[Gauge, Drift], Plan], spare: list[Field]) -> Plan:
        """The rest of a step, once the drift at its start is known and its size is chosen."""


class Euler:
    order, fields = 1, 0

    def step(self, mover: Mover, add_drift: Callable[[Gauge, Drift], Plan], spare: list[Field]) -> Plan:
        return [mover.move(Stage(), mover.u.links)]


class SecondOrder:
    """Heun's scheme, with two corrections for the curvature of the group.

    The factor 1 + Nε/3 on the drift makes the equilibrium right to second order. But such a step lasts ε(1 + Nε/6),
    not ε. Without the lag that allows for it, an adaptive step would weight configurations wrongly at first order.
    """

    order, fields = 2, 1

    def step(self, mover: Mover, add_drift: Callable[[Gauge, Drift], Plan], spare: list[Field]) -> Plan:
        n, trial = mover.u.group.n, replace(mover.u, links=spare[0])
        return [
            mover.move(Stage(lag=n / 6), trial.links),
            *add_drift(trial, mover.drift.after()),
            mover.move(Stage(weight=0.5, curvature=n / 3, lag=n / 6), mover.u.links),
        ]


SCHEMES: dict[str, Scheme] = {"second-order": SecondOrder(), "euler": Euler()}
