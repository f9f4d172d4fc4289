"""The way from the real manifold to the process, along complex lines.

Some variables of a configuration are x + iy. With e = y/|y|, the line x + te holds real values for real t, and the
configuration at t = i|y|. So what lies between the two is the strip 0 ≤ Im t ≤ |y|. The other variables stay put.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np

from argand.examination.side_run import stratified
from argand.formulas.graph import Node, Shift, shifted, symbols, total, walk
from argand.formulas.values import evaluate
from argand.models.density import Density

Points: TypeAlias = tuple[np.ndarray, np.ndarray]  # the number of a strip, and t on it
_POOL, _REACH, _COLUMNS = 2**15, 6, 97  # places to choose from; widths of the process; points along an edge
_STARTS, _NEWTON_STEPS, _BISECTIONS = 16, 30, 30
_FOUND, _JUMP = 1e-5, 2.5  # in widths; in radians


class Strips:
    """Of the variables that some formulas read on one site, in about `count` of samples[k, site, component]."""

    def __init__(
        self, model: Density, formulas: Sequence[Node], samples: np.ndarray, count: int, random: np.random.Generator
    ) -> None:
        self._model, self._random = model, random
        self._samples = samples.reshape(len(samples), *model.shape, -1)
        self._moving = list(dict.fromkeys(self._wrapped(*symbol.detail) for symbol in symbols(formulas, "variable")))
        places = len(samples) * math.prod(model.shape)
        pool = random.choice(places, min(places, _POOL, 8 * _POOL // len(self._moving)), replace=False)
        self._places = np.unravel_index(pool, self._samples.shape[:-1])
        z = np.stack([self._variable(*moving) for moving in self._moving], axis=1)
        chosen, self.shares = stratified(heights := np.linalg.norm(z.imag, axis=1), count)
        self._places, self.heights, self._x = tuple(k[chosen] for k in self._places), heights[chosen], z.real[chosen]
        e = np.where(self.heights[:, None] > 1e-12 * abs(z).mean(), z.imag[chosen], random.normal(size=self._x.shape))
        self._e = e / np.linalg.norm(e, axis=1, keepdims=True)
        angles = np.array([model.periodic[component] for component, _ in self._moving])
        spreads = np.minimum(z.real.std(axis=0), np.where(angles, 1, np.inf))
        self.widths = np.linalg.norm(self._e * spreads, axis=1) + 1e-300
        self._middles = (self._e * (z.real.mean(axis=0) - self._x) * ~angles).sum(axis=1)
        self._lengths = _REACH * self.widths + 1.5 * self.heights
        self._known: dict[Node, np.ndarray] = {}

    def _wrapped(self, component: int, shift: Shift) -> tuple[int, Shift]:
        return component, tuple(np.mod(shift, self._model.shape).tolist())

    def _variable(self, component: int, shift: Shift) -> np.ndarray:
        sample, *site = self._places
        there = ((x + d) % extent for x, d, extent in zip(site, shift, self._model.shape, strict=True))
        return self._samples[(sample, *there, component)]

    def _symbol(self, symbol: Node, strip: np.ndarray, t: np.ndarray) -> np.ndarray:
        if symbol.operation == "variable" and (variable := self._wrapped(*symbol.detail)) in self._moving:
            k = self._moving.index(variable)
            return self._x[strip, k] + t * self._e[strip, k]
        if symbol not in self._known:
            self._known[symbol] = (
                self._variable(*symbol.detail)
                if symbol.operation == "variable"
                else np.broadcast_to(self._model.parameters_in(symbol)[symbol], self._model.shape)[self._places[1:]]
            )
        return self._known[symbol][strip]

    def value(self, formula: Node, strip: np.ndarray, t: np.ndarray) -> np.ndarray:
        named = (part for part in walk([formula]) if part.operation in ("variable", "parameter"))
        return np.broadcast_to(evaluate([formula], {s: self._symbol(s, strip, t) for s in named})[0], t.shape)

    @cached_property
    def _action(self) -> Node:
        """Of the sites that read the variables."""
        read = [symbol.detail for symbol in symbols([self._model.density], "variable")]
        sites = (
            self._wrapped(0, np.subtract(there, shift))[1]
            for component, there in self._moving
            for other, shift in read
            if other == component
        )
        return total(shifted(self._model.density, site) for site in dict.fromkeys(sites))

    @cached_property
    def top(self) -> Points:
        """[strip, k]: along the edge that the process lies on."""
        along = self._middles[:, None] + self._lengths[:, None] * np.linspace(-1, 1, _COLUMNS)
        return np.arange(len(along))[:, None], along + 1j * self.heights[:, None]

    @cached_property
    def _least_action(self) -> np.ndarray:
        strip, t = self.top
        return np.fmin.reduce(self.value(self._action, strip, np.hstack([t, 1j * t.imag[:, :1]])).real, axis=1)

    def action(self, strip: np.ndarray, t: np.ndarray) -> np.ndarray:
        """Counted from its least on that edge."""
        return self.value(self._action, strip, t) - self._least_action[strip]

    def zeros(self, formula: Node) -> Points:
        """By Newton's method in the plane, since a formula may be scaled by a factor that is not holomorphic."""
        strip, found = np.arange(len(self.heights)).repeat(_STARTS), [(np.zeros(0, int), np.zeros(0, complex))]
        across, up = self._random.random((2, len(strip)))
        t = self._middles[strip] + self._lengths[strip] * (2 * across - 1) + 1j * self.heights[strip] * up
        for _ in range(_NEWTON_STEPS):
            width, height = self.widths[strip], self.heights[strip]
            u, right, above = self.value(formula, strip, t + 1e-7 * width * np.array([[0], [1], [1j]]))
            a, b = (right - u) / abs(u), (above - u) / abs(u)
            slope = (a.conj() * b).imag * abs(u) / (1e-7 * width)
            step = np.where(u == 0, 0, -((u.conj() * b).imag + 1j * (a.conj() * u).imag) / slope)
            t = t + step / np.maximum(1, abs(step) / (2 * width + height))
            outside, near = abs(t.imag - height / 2) - height / 2, abs(step) < _FOUND * width
            found.append((strip[inside := near & (outside < 3 * _FOUND * width)], t[inside]))
            going = (
                ~near
                & (outside < (width + height) / 2)
                & (abs(t.real - self._middles[strip]) < 2 * self._lengths[strip])
            )
            if not going.any():
                break
            strip, t = strip[going], t[going]
        return np.concatenate([strip for strip, _ in found]), np.concatenate([t for _, t in found])

    def cuts(self, angle: Node) -> Points:
        """Where its imaginary part jumps, along a zigzag between the two edges."""
        strip, t = self.top
        t = t.real + 1j * t.imag * (np.arange(_COLUMNS) % 2)
        angles = self.value(angle, strip, t).imag
        strip, k = np.nonzero(abs(np.diff(angles)) > _JUMP)
        ends, angles = np.stack([t[strip, k], t[strip, k + 1]]), np.stack([angles[strip, k], angles[strip, k + 1]])
        for _ in range(_BISECTIONS if len(strip) else 0):
            between = self.value(angle, strip, middle := ends.mean(axis=0)).imag
            nearer = abs(angles - between).argmin(axis=0), np.arange(len(strip))
            ends[nearer], angles[nearer] = middle, between
        jumps = abs(angles[0] - angles[1]) > _JUMP
        return strip[jumps], ends.mean(axis=0)[jumps]
