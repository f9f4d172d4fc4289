"""The way from the real manifold to the process, along complex lines.

Some variables of a configuration are x + iy. With e = y/|y|, the line x + te holds real values for real t, and the
configuration at t = i|y|. So what lies between the two is the strip 0 ≤ Im t ≤ |y|. The other variables stay put.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from argand.examination.side_run import stratified
from argand.formulas.calculus import gradient
from argand.formulas.graph import Node, Shift, shifted, symbols, total, walk
from argand.formulas.values import evaluate
from argand.models.density import Density

type Points = tuple[np.ndarray, np.ndarray]  # the number of a strip, and t on it
type Places = tuple[np.ndarray, ...]  # samples, and the coordinates of a site in each
_POOL, _REACH, _COLUMNS = 2**15, 6, 97  # places to choose from; widths of the process; points along an edge
_STARTS, _NEWTON_STEPS, _BISECTIONS = 16, 30, 30
_FOUND, _JUMP, _SMALL_STEP = 1e-5, 2.5, 3e-3  # in widths; in radians; in the action


class Strips:
    """Of the variables that some formulas read on one site, in about `count` of samples[k, site, component].

    With `uphill` they have no height, and go through the configurations in the real direction in which that rises.
    """

    def __init__(
        self,
        model: Density,
        formulas: Sequence[Node],
        samples: np.ndarray,
        count: int,
        random: np.random.Generator,
        uphill: Node | None = None,
    ) -> None:
        self._model, self._random, self._known = model, random, dict[Node, np.ndarray]()
        self._samples = samples.reshape(len(samples), *model.shape, -1)
        self._moving = list(dict.fromkeys(self._wrapped(*symbol.detail) for symbol in symbols(formulas, "variable")))
        places = len(samples) * math.prod(model.shape)
        pool = random.choice(places, min(places, _POOL, 8 * _POOL // len(self._moving)), replace=False)
        self._places = np.unravel_index(pool, self._samples.shape[:-1])
        z = np.stack([self._variable(*moving) for moving in self._moving], axis=1)
        heights = np.linalg.norm(z.imag, axis=1) * (uphill is None)
        chosen, self.shares = stratified(heights, count)
        self._pool, self._places = self._places, tuple(k[chosen] for k in self._places)
        self.heights, self._x = heights[chosen], z[chosen] if uphill else z.real[chosen]
        e = self._slopes(uphill) if uphill else z.imag[chosen]
        e = np.where(abs(e).max(axis=1, keepdims=True) > 1e-12 * abs(z).mean(), e, random.normal(size=e.shape))
        self._e = e / np.linalg.norm(e, axis=1, keepdims=True)
        angles = np.array([model.periodic[component] for component, _ in self._moving])
        spreads = np.minimum(z.real.std(axis=0), np.where(angles, 1, np.inf))
        self.widths = np.linalg.norm(self._e * spreads, axis=1) + 1e-300
        self._middles = (self._e * (z.real.mean(axis=0) - self._x.real) * ~angles).sum(axis=1)
        self._lengths = _REACH * self.widths + 1.5 * self.heights

    def _wrapped(self, component: int, shift: Shift) -> tuple[int, Shift]:
        return component, tuple(np.mod(shift, self._model.shape).tolist())

    def _variable(self, component: int, shift: Shift, *, places: Places | None = None) -> np.ndarray:
        sample, *site = places or self._places
        there = ((x + d) % extent for x, d, extent in zip(site, shift, self._model.shape, strict=True))
        return self._samples[(sample, *there, component)]

    def _at(self, formula: Node, places: Places) -> np.ndarray:
        """On the configurations themselves."""
        known = {s: self._variable(*s.detail, places=places) for s in symbols([formula], "variable")}
        for symbol, value in self._model.parameters_in(formula).items():
            known[symbol] = np.broadcast_to(value, self._model.shape)[places[1:]]
        return np.broadcast_to(evaluate([formula], known)[0], places[0].shape)

    def usual(self, formula: Node) -> np.ndarray:
        """Its values in the process."""
        return self._at(formula, self._pool)

    def _slopes(self, formula: Node) -> np.ndarray:
        slopes = np.zeros(self._x.shape)
        for symbol, slope in gradient(formula).items():
            slopes[:, self._moving.index(self._wrapped(*symbol.detail))] += self._at(slope, self._places).real
        return slopes

    def _symbol(self, symbol: Node, strip: np.ndarray, t: np.ndarray) -> np.ndarray:
        if symbol.operation == "variable" and (variable := self._wrapped(*symbol.detail)) in self._moving:
            k = self._moving.index(variable)
            return self._x[strip, k] + t * self._e[strip, k]
        if symbol not in self._known:
            self._known[symbol] = self._at(symbol, self._places)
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

    def steps(self, length: float) -> np.ndarray:
        """Of each strip: the changes of the action along its top that take less than this length, times their weight.

        In halving an interval, the distance from a straight line falls fourfold if it is smooth, and twofold at a kink.
        """
        strip, t = self.top
        strip, t, half = strip.repeat(_COLUMNS - 1), (t[:, 1:] + t[:, :-1]).ravel() / 2, np.diff(t).ravel().real / 2
        found = np.zeros(len(self.heights))
        while len(strip):
            actions = self.action(strip, t + half * np.linspace(-1, 1, 5)[:, None])
            bends = abs(np.log(np.exp(actions[[0, 2, 0]] + actions[[2, 4, 4]] - 2 * actions[[1, 3, 2]])))
            bend, weight = bends[:2].max(axis=0), np.exp(-actions.real.min(axis=0))
            t, half = t + half * (bends[:2].argmax(axis=0) - 0.5), half / 2
            sharp, short = (bend > _SMALL_STEP) & (bend * weight > 1e-6), 2 * half < length
            found += np.bincount(
                strip, np.where(sharp & short & (bend > 0.8 * bends[2]), np.fmin(bend * weight, 1), 0), len(found)
            )
            strip, t, half = (x[sharp & ~short] for x in (strip, t, half))
        return found
