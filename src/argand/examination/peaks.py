"""Observables that are so large where the process never goes that part of their mean lies there.

Each exponential in an observable is followed uphill from the configurations, far beyond the process.
"""

from collections.abc import Iterator

import numpy as np

from argand.analysis.checks.doubts import Doubt
from argand.analysis.verdict import named
from argand.examination.factors import exponents
from argand.examination.side_run import SideRun
from argand.examination.singularities import entries_of, strips_for, summands
from argand.examination.strips import Strips
from argand.models.density import Density

CHECK = "rare values"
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
            detail = f"Part of the mean of {named(users[term])} lies where the process has not been."
            advice = "Put that factor into the weight, or choose another observable."
            yield Doubt(CHECK, detail, advice, observables=entries_of(model, users[term]), share=float(share) / 2)
