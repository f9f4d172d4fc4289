"""The action on the real manifold, where walkers go downhill. On a lattice, that of a uniform field."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from argand.examination.factors import exponents
from argand.formulas.calculus import gradient
from argand.formulas.graph import Node, symbols, total, walk
from argand.formulas.values import evaluate
from argand.models import FlatModel
from argand.models.density import Density

LOST = 1e5  # widths
DISTANCES = 2.0 ** np.arange(-24, 11)
_NUMBERS = 2**17  # that a Python drift is asked for at once
_STEPS, _WORK, _MOST_PEAKS = (10, 120), 10**6, 16  # the fewest and the most; operations in all


class Landscape:
    """Of configurations w[k, component]. `widths` are those of the process, and pause() is called now and then."""

    def __init__(self, model: FlatModel, origin: np.ndarray, widths: np.ndarray, pause: Callable[[], None]) -> None:
        self._model, self._origin, self._widths, self._pause = model, origin, widths, pause
        self.sites = model.size // len(origin)

    def _means(self, formulas: list[Node], w: np.ndarray) -> np.ndarray:
        model = self._model
        assert isinstance(model, Density)
        known, axes = model.parameters_in(*formulas), tuple(range(1, 1 + len(model.shape)))
        known |= {s: np.expand_dims(w[:, s.detail[0]], axes) for s in symbols(formulas, "variable")}
        zero = np.expand_dims(np.zeros(len(w)), axes)
        return np.stack([(value + zero).mean(axis=axes) for value in evaluate(formulas, known)], axis=1)

    def forces(self, w: np.ndarray) -> np.ndarray:
        if isinstance(self._model, Density):
            return self._means(self._model.forces, w)
        return np.asarray(self._model.forces_of(w[:, None] + 0j))[:, 0]

    def action(self, w: np.ndarray, origin: np.ndarray | None = None) -> np.ndarray:
        """Its real part. Where only the drift is known, that is integrated along a straight line from an origin."""
        if isinstance(self._model, Density):
            return self.sites * self._means([self._model.density], w)[:, 0].real
        start, (nodes, weights) = self._origin if origin is None else origin, np.polynomial.legendre.leggauss(4)
        places = (w / self._widths).round(2) if origin is None else np.arange(len(w))
        _, firsts, copies = np.unique(places, return_index=True, return_inverse=True, axis=0)
        ways, found = w[firsts] - start, np.zeros(len(firsts))
        panels = int(np.clip(_NUMBERS // ways.size, 8, 1024)) if origin is None else 1
        for node, weight in zip(nodes, weights, strict=True):
            self._pause()
            points = start + ((np.arange(panels) + (1 + node) / 2) / panels)[:, None, None] * ways
            forces = self.forces(points.reshape(-1, len(start))).reshape(points.shape).mean(axis=0)
            found -= weight / 2 * (forces * ways).sum(axis=1).real
        return found[copies.ravel()]

    def descend(
        self, w: np.ndarray, forces: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """By Barzilai and Borwein's steps, which may at most double. Where they end, and whether at rest."""
        forces, widths = forces or self.forces, self._widths
        cost = len(walk(self._model.forces)) if isinstance(self._model, Density) else 1
        slope, length, rate = forces(w).real * widths, np.full((len(w), 1), 0.1), np.full((len(w), 1), np.inf)
        for _ in range(int(np.clip(_WORK // cost, *_STEPS))):
            self._pause()
            size = np.linalg.norm(slope, axis=1, keepdims=True) + 1e-300
            if not ((size > 1e-4) & (length < LOST) & (length > 1e-12)).any():
                break
            length = np.fmin(rate * size, 2 * length)
            step = np.nan_to_num(length * slope / size) * (length < LOST)
            w, before, slope = w + step * widths, slope, forces(w + step * widths).real * widths
            rate = length**2 / abs(((before - slope) * step).sum(axis=1, keepdims=True))
        return w, np.linalg.norm(slope, axis=1) < 1e-2

    def peaks(self, w: np.ndarray) -> Iterator[np.ndarray]:
        """Of the exponentials in the action. A well that one of them makes may be too narrow to come upon."""
        for exponent in exponents(self._model.density)[:_MOST_PEAKS] if isinstance(self._model, Density) else ():
            slopes = gradient(exponent).items()
            uphill = [total(slope for x, slope in slopes if x.detail[0] == k) for k in range(w.shape[1])]
            ends, _ = self.descend(w, partial(self._means, uphill))
            yield from ends[abs((ends - w) / self._widths).max(axis=1) < LOST / 10]

    def reach(self, well: np.ndarray) -> np.ndarray:
        """How wide the range of each component is, in widths, over which the action of a site rises by under 1.

        Of many components only some are tried, and the rest taken to be as wide as in the process.
        """
        found = np.full(len(well), 4.0)
        for k in range(0, len(well), -(-len(well) // int(np.clip(_NUMBERS // 64 // len(well), 1, 64)))):
            moves = np.outer([0, *DISTANCES, *-DISTANCES], np.arange(len(well)) == k) * self._widths
            here, *others = self.action(well + moves, well) / self.sites
            within = np.reshape(others, (2, -1)) < here + 1
            found[k] = np.where(within.all(axis=1), DISTANCES[-1], DISTANCES[within.argmin(axis=1)]).sum()
        return found
