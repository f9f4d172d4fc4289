"""Real numbers and angles, as x[chain, site, component]."""

from __future__ import annotations

import math
from abc import abstractmethod
from functools import cached_property

import numpy as np

from argand.formulas.graph import parameter
from argand.models import FlatModel, Vector
from argand.reweighting.chains import Chains, Move, Proposal, each
from argand.reweighting.mixture import Leap, spread
from argand.reweighting.moves import Hop, Hybrid, Walk
from argand.reweighting.weights.weight import Sums, Weight

_VERY_FEW, _FEW = 8, 16  # variables: the first need no trajectories, and the second can leap
_STEPS_IF_FEW, _MOST_STEPS, _SETTLING_WALKS = 3, 24, 32
_NAMED = 16  # components among the landmarks


class Flat[F: FlatModel](Weight[F]):
    width = 1.0  # a first guess
    scouts = 1024  # for one variable
    walks = 3  # in a cycle, unless the variables are few
    duration, acceptance = 1.5, 0.75  # the first in units of the `_scales`

    @abstractmethod
    def force(self, x: np.ndarray) -> np.ndarray:
        """−∂ Re S"""

    @abstractmethod
    def costs(self, chains: int) -> tuple[float, float, float]:
        """Of the action, the force and the observables."""

    @cached_property
    def angles(self) -> np.ndarray:
        return np.array(self.model.periodic)

    @property
    def few(self) -> bool:
        return self.model.size <= _FEW

    @property
    def chains(self) -> int:
        return (
            1024 if self.model.size <= _VERY_FEW else int(np.clip(2 ** int(math.log2(2**13 / self.model.size)), 8, 512))
        )

    @property
    def _most_steps(self) -> int:
        return 0 if self.model.size <= _VERY_FEW else _STEPS_IF_FEW if self.few else _MOST_STEPS

    def _cost_of_move(self, chains: int) -> float:
        return self.costs(chains)[0] + 30e-6 + chains * (30e-9 + 3e-9 * self.model.size)

    def cost(self, chains: int) -> float:
        _, force, observables = self.costs(chains)
        steps = self._most_steps and (min(self._most_steps, 12) + 1.5) * (
            force + 8e-6 + chains * self.model.size * 4e-9
        )
        leap = self.few * (60e-6 + chains * (250e-9 + 60e-9 * self.model.size))
        moves = 2 + 2 * bool(self._most_steps) + (self.walks - 1) * (not self.few) + len(self.hops())
        return moves * self._cost_of_move(chains) + steps + leap + observables

    def cost_of_settling(self, chains: int) -> float:
        return self.few * _SETTLING_WALKS * self.model.size * self._cost_of_move(self._scouts(chains))

    def wrapped(self, x: np.ndarray) -> np.ndarray:
        return x - np.round(x * (self.angles / (2 * np.pi))) * (2 * np.pi) if self.angles.any() else x

    def hops(self) -> list[Move]:
        """Between sectors that the model is known to have."""
        return []

    def scattered(self, chains: int, random: np.random.Generator) -> np.ndarray:
        """Each chain has a width of its own. On a lattice three in four are level, and so have no walls."""
        shape, widest = (chains, math.prod(self.model.shape), len(self.angles)), 100 if self.few else 4
        widths = self.width * np.geomspace(0.25, widest, chains)[:, None, None]
        x = np.where(self.angles, random.uniform(-np.pi, np.pi, shape), widths * random.standard_normal(shape))
        return np.where(each(np.arange(chains) % 4 > 0, x), x[:, :1] + 0.01 * x, x) if shape[1] > 1 else x

    def _starts(self, chains: int, random: np.random.Generator) -> tuple[np.ndarray, Walk]:
        x = self.scattered(chains, random)
        for _ in range(20):  # away from where the action overflows
            if (sound := abs(self.action(x)) < 1e100).all():
                break
            x = np.where(each(sound, x), x, 0.3 * x)
        widths = np.maximum(abs(x).mean(axis=1), self.width)
        return self.wrapped(x), Walk(widths, self.wrapped, np.where(self.angles, np.pi, 1e60))

    def started(self, chains: int, random: np.random.Generator) -> np.ndarray:
        x, self._walk = self._starts(chains, random)
        self._scales, self._levels = np.full(len(self.angles), self.width), x.mean(axis=1)
        self._settled: list[np.ndarray] = []
        hybrid = [Hybrid(self, chains, 0.1, self._most_steps), Hop(self._to_another_level)] * bool(self._most_steps)
        self.moves = [*hybrid, *[self._walk] * (1 if self.few else self.walks), *self.hops()]
        return x

    def _scouts(self, chains: int) -> int:
        """However few the chains are, so many look for wells."""
        return max(chains, self.scouts // self.model.size)

    def settled(self, x: np.ndarray, random: np.random.Generator) -> np.ndarray:
        if not self.few:
            return x
        starts, walk = self._starts(count := self._scouts(len(x)), random)
        (scouts := Chains(self.action, starts, random)).advance([walk] * (_SETTLING_WALKS * self.model.size), rate=1.0)
        kept, sites = random.permutation(count)[: len(x)], math.prod(self.model.shape)
        self._walk.widths[:] = widths = np.median(walk.widths, axis=0)
        self.moves.append(Leap(np.tile(self.angles, sites), np.tile(widths, sites) / 2))
        self.learn(scouts.x[None])
        return scouts.x[kept]

    def learn(self, seen: np.ndarray) -> None:
        """A component's scale is the width that its force suggests. A trajectory crosses the width that it has."""
        super().learn(seen)
        if self._most_steps:
            widths = spread(self.pooled(seen)) + 1e-60
            forces = np.nan_to_num(np.stack([self.force(x) for x in seen[-2:]]), posinf=1e60, neginf=-1e60)
            self._scales = 1 / np.maximum(spread(self.pooled(forces)), 1 / widths)
            self.duration = Flat.duration * float((widths / self._scales).max())
            self._settled = [*self._settled[:1], seen[-1].mean(axis=1)]  # the first may have wells that are now left
            self._levels = np.concatenate(self._settled)

    def pooled(self, values: np.ndarray) -> np.ndarray:
        """[sample, component]"""
        return values.reshape(-1, values.shape[-1])

    def glide(self, x: np.ndarray, steps: np.ndarray, count: int, random: np.random.Generator) -> Proposal:
        h, first = each(steps, x) * self._scales, random.standard_normal(x.shape)
        p = first + 0.5 * h * self.force(x)
        for left in range(count, 0, -1):
            x = x + h * p
            p += (h if left > 1 else 0.5 * h) * self.force(x)
        return self.wrapped(x), 0.5 * (first * first - p * p).sum(axis=(1, 2))

    def _to_another_level(self, x: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """All components, or some, are negated, or shifted or mirrored from one level that was seen to another."""
        a, b = self._levels[random.integers(len(self._levels), size=(2, len(x), 1))]
        kind, some = random.integers(3, size=(len(x), 1, 1)), random.random(a.shape) < 0.5
        moved = np.where(kind == 0, 1, -1) * x + np.where(kind == 0, a - b, (a + b) * (kind == 1))
        return self.wrapped(np.where(some | (random.random(kind.shape) < 0.5), moved, x))

    def landmarks(self, x: np.ndarray) -> dict[str, np.ndarray]:
        found: dict[str, np.ndarray] = {}
        for k, angle in enumerate(self.angles[:_NAMED]):
            z = x[..., k]
            pair = (np.sin(z), np.cos(z)) if angle else (z, z * z)
            found |= {f"variable {k + 1}{part}": v.mean(axis=1) for part, v in zip(("", "'s size"), pair, strict=True)}
        return found


class OfVector(Flat[Vector]):
    def costs(self, chains: int) -> tuple[float, float, float]:
        once = 8e-6 + chains * (20e-9 + 2e-9 * self.model.n)
        return once, once, once + 60e-6

    def action(self, x: np.ndarray) -> np.ndarray:
        return self.model.action_of(x)

    def force(self, x: np.ndarray) -> np.ndarray:
        return x * (-2 * self.model.sigma.real - 4 * self.model.kappa.real * (x * x).sum(axis=1, keepdims=True))

    def sums(self, x: np.ndarray) -> Sums:
        return {parameter("z2"): (x * x).sum(axis=1)}
