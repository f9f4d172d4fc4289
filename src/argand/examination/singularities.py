"""Singularities of formulas between the real manifold and the process.

The process gives the integral over a cycle where it lies. Cauchy's theorem makes that the real manifold only if the
weight, and the weight times each observable, are holomorphic in between. A zero of whole order does no harm.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from argand.analysis.checks.doubts import Doubt
from argand.analysis.verdict import named
from argand.examination.factors import Factor, factors
from argand.examination.side_run import SideRun
from argand.examination.strips import Points, Strips
from argand.formulas.graph import Node, symbols, walk
from argand.formulas.values import evaluate
from argand.models import Model
from argand.models.density import Density

CHECK = "singularities"
MOVE_THEM = "Shift the variables so that the contour passes on the right side of it, or move the parameters."
_WORK, _STRIPS = 2**14, (12, 160)  # operations times strips; the fewest and the most of those
_CIRCLE = np.exp(2j * np.pi * (np.arange(128) + 0.5) / 128)
_TINY, _SMALL = 1e-3, 0.25  # radii, in widths: to see whether a point is singular, and how much that matters
_NEGLIGIBLE, _ROUGH = 1e-8, 1e-4  # shares of the weight
_KINK, _SMOOTH = 0.01, 0.9  # orders of a real zero. Between them, the step's bias falls more slowly than the step.
_THIN = 1 / 32  # of a step's noise


def entries_of(model: Model, formulas: Sequence[str]) -> list[str]:
    """The names in the results."""
    return [entry for entry in model.of_formulas if entry in formulas or entry.rpartition("[")[0] in formulas]


def summands(model: Density) -> dict[Node, list[str]]:
    """What is averaged over the sites, and for which observables."""
    users: dict[Node, list[str]] = {}
    for name, formula in model.formulas.items():
        for mean in (part for part in walk([formula]) if part in model.sums):
            users.setdefault(mean.operands[0], []).append(name)
    return users


def strips_for(model: Density, parts: int) -> int:
    """How many each of so many parts can have."""
    return int(np.clip(_WORK // max(1, parts * len(walk([model.density]))), *_STRIPS))


class Singularities:
    """`doubts`, and whether a real weight is `smooth` where the process goes."""

    def __init__(self, side: SideRun, model: Density) -> None:
        self._side, self._model, self.smooth = side, model, True
        self._steps, users = 0.0, {} if side.run.real else summands(model)
        subjects: dict[Factor, list[tuple[Node | None, list[str]]]] = {}
        for term, names in (None, []), *users.items():
            for factor in factors([term or model.density], self._constant):
                subjects.setdefault(factor, []).append((term, names))
        shares: dict[tuple[str, ...], float] = {}
        for factor, its in subjects.items():
            side.pause()
            for subject, share in self._shares(factor, its, strips_for(model, len(subjects))):
                shares[subject] = shares.get(subject, 0.0) + share
        self.doubts = [self._doubt(names, share) for names, share in shares.items() if share > _NEGLIGIBLE]
        if self._steps:
            detail = "The action changes within a small part of one step's noise, so the process leaps over that."
            self.doubts.append(
                Doubt(CHECK, detail, "Smooth it, or take a far smaller langevin.step.", share=self._steps)
            )

    def _constant(self, formula: Node) -> np.ndarray | None:
        return None if formula.varies else evaluate([formula], self._model.parameters_in(formula))[0]

    def _doubt(self, names: Sequence[str], share: float) -> Doubt:
        if names:
            detail = f"A pole or cut of {named(names)} lies between the real manifold and the process."
            return Doubt(CHECK, detail, MOVE_THEM, "failed", entries_of(self._model, names), share)
        if self._side.run.real:
            detail = "The weight jumps or changes its sign on the real manifold, and the drift does not feel that."
            return Doubt(CHECK, detail, "Use a weight that is smooth there.", "failed", share=share)
        detail = "A pole or cut of the weight lies between the real manifold and the process."
        return Doubt(CHECK, detail, MOVE_THEM, "failed", share=share)

    def _shares(
        self, factor: Factor, subjects: Sequence[tuple[Node | None, list[str]]], count: int
    ) -> Iterator[tuple[tuple[str, ...], float]]:
        """How much each is moved, as a share of its scatter. The weight is the subject that has no term."""
        strips = Strips(self._model, factor.nodes, self._side.samples, count, self._side.random)
        found = [find(part) for find, part in ((strips.zeros, factor.base), (strips.cuts, factor.angle)) if part]
        found = [points for points in map(partial(_weightiest, strips), found) if len(points[0])]
        for term, names in subjects:
            if not term and factor.base:
                self._steps += float(strips.steps(_THIN * (2 * self._side.process.step) ** 0.5) @ strips.shares)
            sizes = np.zeros(len(strips.shares))
            for strip, t in found:
                if self._side.run.real:
                    size, rough = _on_real_line(strips, strip, t)
                    self.smooth &= bool(rough @ strips.shares[strip] < _ROUGH)
                else:
                    size = _residues(strips, strip, t, term)
                sizes[strip] = np.maximum(sizes[strip], size)
            yield tuple(names), float(sizes @ strips.shares)


def _around(strips: Strips, strip: np.ndarray, t: np.ndarray, offsets: np.ndarray) -> Points:
    return strip[:, None], t[:, None] + strips.widths[strip, None] * offsets


def _weightiest(strips: Strips, points: Points) -> Points:
    """Of each strip, the one about which the weight is largest, unless that is nothing."""
    strip, t = points
    if not len(strip):
        return points
    actions = np.nan_to_num(np.fmin.reduce(strips.action(*_around(strips, strip, t, _SMALL * _CIRCLE[::32])).real, 1))
    order = np.lexsort((actions, strip))
    best = order[np.unique(strip[order], return_index=True)[1]]
    best = best[actions[best] < -np.log(_NEGLIGIBLE)]
    return strip[best], t[best]


def _singular_part(values: np.ndarray) -> np.ndarray:
    """Of values on circles: the size of the negative powers in their Laurent series."""
    return abs(np.fft.fft(values)[:, len(_CIRCLE) // 2 :]).max(axis=1) / len(_CIRCLE)


def _residues(strips: Strips, strip: np.ndarray, t: np.ndarray, term: Node | None) -> np.ndarray:
    """Of the weight, or of the weight times a term that is counted from its middle, in units of its scatter."""

    def on_circles(radius: float, normalised: bool) -> np.ndarray:
        points = _around(strips, strip, t, radius * _CIRCLE)
        action = strips.action(*points)
        weight = np.exp(normalised * action.real.min(axis=1, keepdims=True) - action)
        return weight * (strips.value(term, *points) - middle) / scatter if term else weight

    if term:
        usual = strips.usual(term)
        middle = np.median(usual.real) + 1j * np.median(usual.imag)
        scatter = np.median(abs(usual - middle)) + 1e-9 * abs(middle) + 1e-300
    near = on_circles(_TINY, True)
    regular = _singular_part(near) < 1e-7 * abs(near).max(axis=1)
    return np.where(regular, 0.0, np.fmin(_singular_part(on_circles(_SMALL, False)), 1.0))


def _on_real_line(strips: Strips, strip: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weight about each point, as far as it jumps there, and where it is not smooth."""
    offsets = np.array([1e-6, -1e-6, _TINY, -_TINY, 2 * _TINY, -2 * _TINY, _SMALL, -_SMALL])
    action = strips.action(*_around(strips, strip, t.real + 0j, offsets))
    weight = np.fmin(np.exp(-action[:, -2:].real).mean(axis=1), 1.0)
    order = (action[:, 2:4] - action[:, 4:6]).real.mean(axis=1) / np.log(2)
    change = action[:, 0] - action[:, 1]
    jump = np.fmin(abs(np.expm1(1j * change.imag + change.real * (abs(order) < 0.1))), 1.0)
    return weight * jump * (jump > 1e-3), weight * ~((order > _SMOOTH) | (abs(order) < _KINK))


def of_means(side: SideRun) -> Iterator[Doubt]:
    """Functions of means over the lattice. On the way to the process, their factors must keep to one side of zero."""
    model = side.model

    def constant(formula: Node) -> np.ndarray | None:
        if any(part in model.sums for part in walk([formula])):
            return None
        local = formula.varies or any(symbol not in model.constants for symbol in symbols([formula], "parameter"))
        return np.zeros(1) if local else evaluate([formula], model.constants)[0]

    found = {name: its for name, formula in model.formulas.items() if (its := factors([formula], constant))}
    if not found:
        return
    sums = np.concatenate([side.sums(s) for s in np.linspace(0, 1, 5)])
    for name, its in found.items():
        share = max(_astray(model, factor, sums) for factor in its)
        if share:
            detail = f"On the way from the real manifold to the process, {name} may meet a pole or a cut."
            advice = "Take that function of the results instead, with `derive`."
            yield Doubt(CHECK, detail, advice, "inconclusive", entries_of(model, [name]), share)


def _astray(model: Model, factor: Factor, sums: np.ndarray) -> float:
    """The share of the values that lie opposite the rest, or across the cut from them."""
    [value] = model.evaluated(factor.nodes[:1], sums)
    phase = np.exp(1j * (np.angle(value) if factor.base else value.imag))
    opposite = ((phase * phase.mean(axis=0).conj()).real <= 0).mean(axis=0) * bool(factor.base)
    above, below = (((phase.real < 0) & side).mean(axis=0) for side in (phase.imag >= 0, phase.imag < 0))
    return float(np.maximum(opposite, np.minimum(above, below) * bool(factor.angle)).max())
