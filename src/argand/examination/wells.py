"""Other wells of the action on the real manifold, however far away. On a lattice, those of a uniform field.

Walkers start at up to a thousand times the width of the process, and go downhill.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from argand.analysis.checks.doubts import Doubt
from argand.examination.sectors import CHECK, NEGLIGIBLE, Sector, weight_of
from argand.examination.side_run import SideRun
from argand.examination.slow import angles_of
from argand.formulas.graph import Node, symbols, walk
from argand.formulas.values import evaluate
from argand.models import FlatModel
from argand.models.density import Density

_WALKERS, _HOMES, _SCALES = 256, 64, 11  # starts are 1, 2, 4, … widths away
_STEPS, _WORK, _MOST_COMPONENTS = (10, 120), 10**6, 256
_LOST = 1e5  # widths
_SAME, _MOST_WELLS = 0.05, 4  # a difference in the action


class Landscape:
    """Of uniform configurations w[k, component]."""

    def __init__(self, model: FlatModel, origin: np.ndarray) -> None:
        self._model, self._origin, self._sites = model, origin, model.size // len(origin)
        self.cost = len(walk(model.forces)) if isinstance(model, Density) else 0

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

    def action(self, w: np.ndarray) -> np.ndarray:
        """Its real part. Where only the drift is known, that is integrated along a straight line."""
        if isinstance(self._model, Density):
            return self._sites * self._means([self._model.density], w)[:, 0].real
        nodes, weights = np.polynomial.legendre.leggauss(48)
        steps = [self.forces(self._origin + (w - self._origin) * (1 + x) / 2) for x in nodes]
        return -(np.tensordot(weights / 2, steps, 1) * (w - self._origin)).sum(axis=1).real


def _descend(land: Landscape, w: np.ndarray, widths: np.ndarray, side: SideRun) -> tuple[np.ndarray, np.ndarray]:
    """By Barzilai and Borwein's steps, which may at most double. Where they end, and whether at rest."""
    slope, length = land.forces(w).real * widths, np.full((len(w), 1), 0.1)
    rate = np.full_like(length, np.inf)
    for _ in range(int(np.clip(_WORK // (land.cost + 1), *_STEPS))):
        side.pause()
        size = np.linalg.norm(slope, axis=1, keepdims=True) + 1e-300
        length = np.fmin(rate * size, 2 * length)
        step = np.nan_to_num(length * slope / size) * (length < _LOST)
        w, before, slope = w + step * widths, slope, land.forces(w + step * widths).real * widths
        rate = length**2 / abs(((before - slope) * step).sum(axis=1, keepdims=True))
        if not ((size > 1e-4) & (length < _LOST)).any():
            break
    return w, np.linalg.norm(slope, axis=1) < 1e-2


def _volume(land: Landscape, well: np.ndarray, widths: np.ndarray) -> float:
    """Its logarithm, from how far each component must go either way for the action to rise by 1. Or ∞ if none does."""
    distances = 2.0 ** np.arange(-10, 11)
    moves = np.vstack([np.diag(widths), -np.diag(widths)])[:, None] * distances[:, None]
    rises = (land.action((well + moves).reshape(-1, len(well))) - land.action(well[None])).reshape(-1, len(distances))
    reach = np.where((rises < 1).all(axis=1), distances[-1], distances[np.argmin(rises < 1, axis=1)])
    return float(np.log(reach.reshape(2, -1).sum(axis=0)).sum()) if reach.min() < distances[-1] else np.inf


def search(side: SideRun, model: FlatModel) -> tuple[list[Sector], list[Doubt]]:
    if len(model.periodic) > _MOST_COMPONENTS or model.forces_of(side.samples[:1]) is None:
        return [], []
    z, random, angles = side.samples, side.random, angles_of(side)
    widths = np.minimum(z.real.std(axis=(0, 1)), np.where(angles, 1, np.inf)) + 1e-300
    own = z[random.choice(len(z), min(len(z), _HOMES), replace=False), 0]
    land = Landscape(model, own[0].real)
    scales = 2.0 ** (np.arange(_WALKERS) % _SCALES)[:, None] * (random.random((_WALKERS, len(widths))) < 0.7)
    far = own[0].real + random.normal(size=scales.shape) * np.where(angles, np.pi, scales * widths)
    ends, at_rest = _descend(land, np.vstack([own.real, far]), widths, side)
    homes, actions = ends[: len(own)], land.action(ends)
    home = int(np.nanargmin(np.append(actions[: len(own)], np.inf)) % len(own))
    floor = np.fmax(actions[home], land.action(homes[[home]] + 1j * z.imag.mean(axis=(0, 1))))[0]
    lost = ~(abs((ends - homes[home]) / widths).max(axis=1) < _LOST / 10) & (actions < floor - 100)
    detail = "Far out on the real manifold the weight grows without bound, so the run is in a metastable state."
    doubts = [Doubt(CHECK, detail, "The integral does not exist: see to the action's signs.")] * bool(lost.any())

    def place(w: np.ndarray) -> np.ndarray:
        return np.where(angles, np.exp(1j * w.real), w.real / widths)

    wells: list[int] = []
    for k in np.argsort(actions):
        if at_rest[k] and weight_of(actions[k] - floor - 10) > NEGLIGIBLE and len(wells) < _MOST_WELLS:
            distance = abs(place(np.vstack([homes, ends[wells]])) - place(ends[k])).max(axis=1).min()
            wells += [k] * bool(distance > 0.3 and np.sum(abs(actions[wells] - actions[k]) < _SAME) < 2)

    def fill(w: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(w[..., None, :] + 0j, values.shape)

    def marker(values: np.ndarray) -> np.ndarray:
        return place(values).mean(axis=1)

    def sectors() -> Iterator[Sector]:
        volume = partial(_volume, land, widths=widths) if model.shape == (1,) else lambda _: 0.0
        at_home = side.observe(fill(homes[np.arange(side.process.replicas) % len(homes)], side.values[-1]))
        for k in (k for k in wells if np.isfinite(volume(ends[k]))):
            symmetric = abs(actions[k] - actions[: len(own)]).min() < _SAME
            weight = weight_of(actions[k] - floor - np.nan_to_num(volume(ends[k]) - volume(homes[home]), neginf=0))
            change = side.observe(fill(ends[k], side.values[-1]))[:, :1] - at_home
            changes = np.stack([abs(part).min(axis=1) for part in (change.real, change.imag)], axis=1)
            where = ", ".join(f"{x:z.3g}" for x in ends[k][:4]) + ", …" * (len(widths) > 4)
            yield Sector(f"the well at ({where})", partial(fill, ends[k]), marker, weight, symmetric, changes)

    return list(sectors()) if wells else [], doubts
