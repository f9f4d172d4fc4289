"""Observables that are so large where the process never goes that part of their mean lies there.

Each exponential in an observable is followed uphill from the configurations, far beyond the process. One of means
over the lattice cannot be followed, so its own tail must be light.
"""

import math
from collections.abc import Iterator

import numpy as np

from argand.analysis.checks.doubts import Doubt
from argand.analysis.verdict import named
from argand.examination.factors import exponentials, exponents
from argand.examination.side_run import SideRun
from argand.examination.singularities import entries_of, strips_for, summands
from argand.examination.strips import Strips
from argand.formulas.graph import walk
from argand.models import Model
from argand.models.density import Density

CHECK = "rare values"
_HEAVY = 0.6  # a Pareto index
_FARTHER, _UNSEEN = 4, 10  # times the strips' own length, and the largest value in the process


def doubts(side: SideRun, model: Density) -> Iterator[Doubt]:
    users = summands(model)
    growing = [(term, exponent) for term in users for exponent in exponents(term)]
    for term, exponent in growing:
        side.pause()
        strips = Strips(model, [exponent], side.samples, strips_for(model, 4 * len(growing)), side.random, exponent)
        usual, (strip, t) = strips.usual(term), strips.top
        spacing = _FARTHER * (t[:, 1:2] - t[:, :1]).real
        t = _FARTHER * (t - t.mean(axis=1, keepdims=True)) + t.mean(axis=1, keepdims=True)
        t += spacing * side.random.random(spacing.shape)
        sizes = abs(strips.value(term, strip, t) - usual.mean())
        if not (unseen := sizes > _UNSEEN * abs(usual - usual.mean()).max() + 1e-9 * abs(usual.mean())).any():
            continue
        masses = np.nansum(np.where(unseen, np.exp(-strips.action(strip, t).real) * sizes, 0), axis=1)
        widths = np.nansum(np.exp(-strips.action(*strips.top).real), axis=1) / _FARTHER
        if share := np.fmin(masses / np.maximum(widths, 1 / _FARTHER) / usual.std(), 1e3) @ strips.shares:
            yield _doubt(model, users[term], float(share) / 2)


def of_means(side: SideRun) -> Iterator[Doubt]:
    model, sums = side.model, None
    for name, formula in model.formulas.items():
        for part in (part for part in exponentials(formula) if any(inner in model.sums for inner in walk([part]))):
            sums = side.sums() if sums is None else sums
            usual, size = model.evaluated([formula, part], sums)
            far = np.sort(np.log(abs(size) + 1e-300), axis=0)[-math.isqrt(len(size)) - 1 :]
            [huge] = model.evaluated([formula], sums[:1], {part: np.full(1, 1e30)})
            if (far - far[0]).mean(axis=0).max() > _HEAVY and abs(huge).max() > 1e3 * abs(usual).max():
                yield _doubt(model, [name], 1.0)


def _doubt(model: Model, names: list[str], share: float) -> Doubt:
    detail = f"Part of the mean of {named(names)} may lie where the process has not been."
    advice = "Put that factor into the weight, or choose another observable."
    return Doubt(CHECK, detail, advice, observables=entries_of(model, names), share=share)
