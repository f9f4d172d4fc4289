"""Python functions, of which only values are known. They must be holomorphic on the way to the process.

On the complex line from the real manifold through a configuration, an ellipse is laid between the two. The integrals
of an observable round it must vanish. Those of the drift may only count zeros of the weight, of whole order.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle

import numpy as np

from argand.analysis.checks.doubts import Doubt
from argand.analysis.verdict import named
from argand.examination.lines import Line, lines
from argand.examination.side_run import SideRun
from argand.examination.singularities import CHECK, MOVE_THEM
from argand.models.custom import Custom

HOLOMORPHY = "holomorphy"
_POINTS = 32, 1024  # on an ellipse: the fewest and the most
_TOPS = 1, 1 / 4, 1, 1 / 16, 1, 1 / 2  # of the ellipses in turn: a high strip has most weight in its lower corners
_FINEST = 1e-5  # of the usual tolerance
_LINES, _SHARE_OF_CALLS, _MOST_NUMBERS = (4, 64), 0.002, 2**21
_REACH, _MOST_ZEROS, _UNRESOLVED = 4, 24, 0.3  # widths; in one ellipse; the share of them that may stay in doubt


Values = Callable[[Line, np.ndarray], np.ndarray]  # [point, function] at some t
Defect = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]  # of those, w and dt/2πi. Under 1 it is rounding.


def doubts(side: SideRun) -> Iterator[Doubt]:
    model = side.model
    calls = side.run.kept * _SHARE_OF_CALLS if model.functions else 2**16 / model.size
    found = lines(side, int(np.clip(calls, *_LINES)))
    if model.functions:
        names = [name for name in model.observed if name not in model.of_formulas]
        each = _in_lots(side, lambda z, _: np.array([list(model.called(one).values()) for one in z]))
        yield from _judged(names, each, _moments, found)
    if isinstance(model, Custom):
        observed = _in_lots(side, lambda z, _: np.stack([*model.observed_at(z[:, 0]).values()], axis=1))
        yield from _judged(model.gives, observed, _moments, found)
        along = _in_lots(side, lambda z, line: (model.forces_of(z) * line.direction).sum(axis=2))
        yield from _judged([], along, _beyond_zeros, found)


def _in_lots(side: SideRun, function: Callable[[np.ndarray, Line], np.ndarray]) -> Values:
    """function(configurations, line), with a bounded number of them at a time."""

    def values(line: Line, t: np.ndarray) -> np.ndarray:
        side.pause()
        lots = np.array_split(t, min(len(t), 1 + len(t) * side.samples[0].size // _MOST_NUMBERS))
        with warnings.catch_warnings(action="ignore"):
            return np.concatenate([function(line.at(lot), line) for lot in lots]).astype(complex)

    return values


def _judged(names: Sequence[str], values: Values, defect: Defect, lines: Sequence[Line]) -> Iterator[Doubt]:
    """With no names, it is the drift."""
    subjects = [(name, [name]) for name in names] or [("the drift", [])]
    try:
        skew = np.median([_skewness(values, line) for line in lines[-5:]], axis=0) > 1e-3
        found = np.array([_singular(values, defect, line, skew, top) for line, top in zip(lines, cycle(_TOPS))])
    except (ArithmeticError, ValueError) as error:
        detail = f"Between the real manifold and the process, {named(k for k, _ in subjects)} raised {error!r}."
        yield Doubt(CHECK, detail, "It must have a value there.", observables=names)
        return
    singular, unresolved = np.tensordot([line.share for line in lines], found, 1)
    for k, (subject, observables) in enumerate(subjects):
        where = f"A pole or cut of {subject} {{}} between the real manifold and the process."
        if skew[k]:
            detail = f"In Python, {subject} is not holomorphic: its slope depends on the direction in the plane."
            advice = "Write it without abs, conj, real and imag, as the continuation of what it is for real values."
            yield Doubt(HOLOMORPHY, detail, advice, "failed", observables)
        elif singular[k]:
            yield Doubt(CHECK, where.format("lies"), MOVE_THEM, "failed", observables, float(singular[k]))
        elif unresolved[k] > _UNRESOLVED:
            yield Doubt(CHECK, where.format("may lie"), MOVE_THEM, observables=observables)


def _skewness(values: Values, line: Line) -> np.ndarray:
    """How far each function is from Cauchy and Riemann's equations at the configuration."""
    right, above, left, below = found = values(line, 1j * line.height + 1e-3 * line.width * 1j ** np.arange(4))
    across, up = right - left, above - below
    return np.nan_to_num(abs(up - 1j * across) / (abs(across) + abs(up) + 1e-8 * abs(found).max(axis=0)))


def _singular(values: Values, defect: Defect, line: Line, skipped: np.ndarray, top: float) -> np.ndarray:
    """[2, function]: which are singular inside the ellipse, and which the most points leave open.

    A weaker singularity counts where the weight is larger than at the process, by about as much as a Gaussian's.
    """
    a, b = _REACH * line.width + 1.5 * line.height, line.height / 2 * (top if line.height > line.width else 1)
    fine = max(np.exp(-((line.height / line.width) ** 2) / 2), _FINEST)
    phases = 2 * np.pi * np.arange(_POINTS[0]) / _POINTS[0]
    new, found, before = phases, np.zeros((0, len(skipped))), np.full(len(skipped), np.inf)
    while True:
        found = np.vstack([found, values(line, line.middle + a * np.cos(new) + 1j * b * (1 + np.sin(new)))])
        w, dt = np.cos(phases) + 1j * b / a * np.sin(phases), (b * np.cos(phases) + 1j * a * np.sin(phases))
        now = np.where(skipped, 0, defect(found, w, dt / len(phases)))
        singular = (now >= fine) & (abs(now - before) < 0.02 * now)
        regular = ~singular & (now < (1 if len(phases) >= 8 * _POINTS[0] else fine))
        if (singular | regular).all() or len(phases) >= _POINTS[1]:
            return np.array([singular, ~(singular | regular)])
        new, before = phases + np.pi / len(phases), now
        phases = np.append(phases, new)


def _moments(values: np.ndarray, w: np.ndarray, dt: np.ndarray) -> np.ndarray:
    varying = values - values.mean(axis=0)
    size = abs(dt) @ (abs(varying) + 1e-3 * abs(values)) + 1e-300
    return abs((w ** np.arange(4)[:, None] * dt) @ varying).max(axis=0) / (1e-6 * size)


def _beyond_zeros(values: np.ndarray, w: np.ndarray, dt: np.ndarray) -> np.ndarray:
    """The integrals are sums of powers of the zeros. By Newton's identities, n zeros give a polynomial of degree n."""
    count = dt @ values[:, 0]
    n = int(np.clip(np.nan_to_num(count.real).round(), 0, _MOST_ZEROS))
    powers, coefficients = (w ** np.arange(1, n + 4)[:, None] * dt) @ values[:, 0], [1 + 0j]
    for k in range(1, n + 4):
        coefficients.append(-np.dot(powers[:k], coefficients[::-1]) / k)
    sizes, rounding = np.abs(coefficients), 1e-4 + 1e-8 * abs(dt) @ abs(values[:, 0])
    return np.array([max(abs(count - n), sizes[n + 1 :].max() / sizes.max()) / rounding])
