"""Gauge theories: models of links in SL(N,C)."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Protocol

import numpy as np

from argand.compute.group import Group
from argand.compute.lanes import Value
from argand.compute.matrix import Matrix
from argand.compute.noise import Noise
from argand.keys.readers import whole
from argand.keys.tables import key
from argand.lattice.tally import Tally
from argand.models.protocol import Model, State
from argand.models.symmetries import Conjugation


@dataclass(frozen=True)
class Gauge(State):
    """A gauge field: u[x, mu] is the link from x in direction mu."""

    group: Group

    def inverse(self, matrix: Matrix) -> Matrix:
        return self.group.inverse(matrix)


class Chance(Protocol):
    """The replicas, as a model sees them that solves for random sources."""

    @property
    def repeats(self) -> np.int64:
        """How many times its own number of sources it must take."""

    @property
    def sharpness(self) -> float:
        """A factor on its tolerance."""

    @property
    def active(self) -> Value:
        """Whose result will be used."""

    def noise(self) -> Noise: ...

    def note(self, name: str, value: Value) -> None:
        """The history gets the largest of each of `OF_SOLVER`."""

    def give_up(self, failed: Value) -> None: ...


@dataclass(frozen=True)
class NoisyGauge(Gauge):
    chance: Chance

    @property
    def plain(self) -> Gauge:
        return Gauge(self.grid, self.field, self.group)


@dataclass(frozen=True, kw_only=True)
class LinkModel(Model):
    """An action that is invariant under gauge transformations."""

    size_key: ClassVar[str] = "lattice"

    colours: int = key(whole(2, 6), 3)

    @property
    def site_shape(self) -> tuple[int, ...]:
        return len(self.shape), self.colours, self.colours

    @property
    def has_symmetry(self) -> bool:
        return True

    @property
    def symmetry(self) -> Conjugation:
        sites = np.arange(math.prod(self.shape)).reshape(self.shape)
        ahead = np.stack([np.roll(sites, -1, mu) for mu in range(sites.ndim)], axis=-1)
        return Conjugation(self.colours, sites.repeat(sites.ndim), ahead.ravel())

    @property
    @abstractmethod
    def is_real(self) -> bool:
        """Whether the action is real on SU(N)."""

    @property
    @abstractmethod
    def stiffness(self) -> float:
        """About the largest eigenvalue of the action's Hessian. It sets the default step."""

    @property
    def plaquette_stiffness(self) -> float:
        """The part of that which holds every link in small oscillations."""
        return 0.0

    @property
    def imaginary_stiffness(self) -> float:
        """The part which drives every link away from SU(N)."""
        return 0.0

    @abstractmethod
    def action(self, links: np.ndarray) -> complex:
        """S, up to 2πi, of links[x, y, …, mu, row, column]. This defines the model: tests hold the drift to it."""

    def action_of(self, values: np.ndarray) -> np.ndarray:
        return np.array([self.action(self.configuration(links)) for links in values])

    @property
    def feels_centre(self) -> bool:
        """Whether the weight differs between the centre sectors of a lattice."""
        return False

    def centre_action(self, direction: int, lines: np.ndarray) -> complex:
        """The part of S that changes if a centre element multiplies all lines that wind around a direction.

        lines[k, row, column] stand for all of them. An estimate will do.
        """
        return 0.0

    @property
    def favoured_sector(self) -> tuple[int, ...]:
        """For each direction, the k for which lines of e^(2πik/N) have the largest weight."""
        n = self.colours
        sectors = sorted(range(-((n - 1) // 2), n // 2 + 1), key=lambda k: (abs(k), -k))

        def action(direction: int, k: int) -> float:
            return round(self.centre_action(direction, np.exp(2j * np.pi * k / n) * np.eye(n)[None]).real, 6)

        return tuple(min(sectors, key=partial(action, direction)) for direction in range(len(self.shape)))

    def by_name(self, tally: Tally) -> dict[str, Tally]:
        return {symbol.detail[0]: tally.entry(k) for k, symbol in enumerate(self.sums)}

    def volume(self, observable: str) -> int:
        return math.prod(self.shape[:-1] if observable.startswith("polyakov") else self.shape)

    def _near_one(self, random: np.random.Generator, *shape: int) -> np.ndarray:
        n = self.colours
        m = np.eye(n) + random.uniform(-0.5 / n, 0.5 / n, (*shape, n, n, 2)).view(complex)[..., 0]
        return m / np.linalg.det(m)[..., None, None] ** (1 / n)

    def example(self, random: np.random.Generator) -> np.ndarray:
        return self._near_one(random, math.prod(self.shape), len(self.shape))

    def on_the_way(self, values: np.ndarray, s: np.ndarray | float) -> np.ndarray:
        """A power of the Hermitian factor of each link."""
        left, sizes, right = np.linalg.svd(values)
        return left * np.exp(np.multiply.outer(s, np.log(sizes)))[..., None, :] @ right

    def heights(self, values: np.ndarray) -> np.ndarray:
        return np.linalg.norm(np.log(np.linalg.svd(values, compute_uv=False)).reshape(len(values), -1), axis=1)

    def transformed(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        g = self._near_one(random, *self.shape)
        ahead = np.stack([np.roll(np.linalg.inv(g), -1, mu) for mu in range(len(self.shape))], axis=-3)
        return (g[..., None, :, :] @ self.configuration(values) @ ahead).reshape(values.shape)
