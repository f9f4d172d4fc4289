"""Other wells of the action on the real manifold, however far away. On a lattice, those of a uniform field.

Walkers start at up to a thousand times the width of the process, and go downhill.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from argand.analysis.checks.doubts import Doubt
from argand.examination.sectors import CHECK, NEGLIGIBLE, Sector, shifted
from argand.examination.side_run import SideRun
from argand.formulas.graph import Node, symbols, walk
from argand.formulas.values import evaluate
from argand.models import FlatModel
from argand.models.density import Density

_WALKERS, _HOMES, _SCALES = 256, 64, 11  # starts are 1, 2, 4, … widths away
_STEPS, _WORK = (10, 120), 10**6  # the fewest and the most; operations in all
_SURE = 0.7  # the part of a rise in the action that fluctuations will not make up for
_LOST = 1e5  # widths
_SAME, _MOST_ENTROPY, _MOST_WELLS = 0.05, 10, 4  # the first two are differences in the action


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


class Wells:
    """Where the walkers end. The first of them start from the run's own configurations, and find its homes."""

    def __init__(self, side: SideRun, model: FlatModel) -> None:
        z, random = side.samples, side.random
        self._side, self._model, self._angles = side, model, side.angles
        self._widths = np.minimum(z.real.std(axis=(0, 1)), np.where(self._angles, 1, np.inf)) + 1e-300
        own = z[random.choice(len(z), min(len(z), _HOMES), replace=False), 0].real
        scales = 2.0 ** (np.arange(_WALKERS) % _SCALES)[:, None] * (random.random((_WALKERS, own.shape[1])) < 0.7)
        far = own[0] + random.normal(size=scales.shape) * np.where(self._angles, np.pi, scales * self._widths)
        self._land = Landscape(model, own[0])
        self._ends, at_rest = _descend(self._land, np.vstack([own, far]), self._widths, side)
        self._actions, self._homes = self._land.action(self._ends), np.arange(len(own))
        self._home = int(np.argmin(np.nan_to_num(self._actions[self._homes], nan=np.inf)))
        lifted = self._ends[[self._home]] + 1j * z.imag.mean(axis=(0, 1))  # where the phase no longer cancels
        self._rises = self._actions - np.fmax(self._actions[self._home], self._land.action(lifted))
        self._lowest_first = [k for k in np.argsort(self._actions) if at_rest[k]]

    def doubts(self) -> Iterator[Doubt]:
        far = ~(abs((self._ends - self._ends[self._home]) / self._widths).max(axis=1) < _LOST / 10)
        if (far & (self._rises < -100)).any():
            detail = "Far out on the real manifold the weight grows without bound, so the run's state is metastable."
            yield Doubt(CHECK, detail, "The integral does not exist: see to the signs in the action.")

    def sectors(self) -> Iterator[Sector]:
        weighty = (k for k in self._lowest_first if _weight(self._rises[k] - _MOST_ENTROPY) > NEGLIGIBLE)
        for k in self._distinct(weighty, self._homes.tolist()):
            yield from self._whole(k)
        if isinstance(self._model, Density) and self._model.shape != (1,):
            sites = math.prod(self._model.shape)
            for k in self._distinct((k for k in self._lowest_first if self._rises[k] < 20 * sites), [self._home])[:2]:
                yield from self._domains(self._model, self._ends[k], self._ends[self._home])

    def _place(self, w: np.ndarray) -> np.ndarray:
        return np.where(self._angles, np.exp(1j * w.real), w.real / self._widths)

    def _distinct(self, walkers: Iterable[int], known: list[int]) -> list[int]:
        """A few that end apart from those and from each other, with at most two copies of one well."""
        found: list[int] = []
        for k in walkers:
            if len(found) == _MOST_WELLS:
                break
            distance = abs(self._place(self._ends[known + found]) - self._place(self._ends[k])).max(axis=1).min()
            found += [k] * bool(distance > 0.3 and np.sum(abs(self._actions[found] - self._actions[k]) < _SAME) < 2)
        return found

    def _volume(self, k: int) -> float:
        return _volume(self._land, self._ends[k], self._widths) if self._model.shape == (1,) else 0.0

    def _whole(self, k: int) -> Iterator[Sector]:
        side, well = self._side, self._ends[k]
        if (volume := self._volume(k)) == np.inf:
            return
        homes = self._ends[self._homes[np.arange(side.process.replicas) % len(self._homes)]]
        change = side.observe(_filled(well, side.values[-1]))[:, :1] - side.observe(_filled(homes, side.values[-1]))
        yield Sector(
            f"the well at {_written(well)}",
            partial(_filled, well),
            lambda values: self._place(values).mean(axis=1),
            _weight(self._rises[k] - np.nan_to_num(volume - self._volume(self._home), neginf=0)),
            phase=float(not side.run.real),
            symmetric=abs(self._actions[k] - self._actions[self._homes]).min() < _SAME,
            changes=np.stack([abs(part).min(axis=1) for part in (change.real, change.imag)], axis=1),
        )

    def _domains(self, model: Density, well: np.ndarray, home: np.ndarray) -> Iterator[Sector]:
        """One site, or half of the lattice, is reflected into the other well, if a barrier lies between."""
        actions = self._land.action(np.linspace(well, home, 8)) / math.prod(model.shape)
        if not actions.max() > max(actions[0], actions[-1]) + 1:
            return
        differing = abs(self._place(well) - self._place(home)) > 0.3

        def move(sites: np.ndarray, values: np.ndarray) -> np.ndarray:
            return np.where(sites[:, None] & differing, well + home - values, values)

        def marker(sites: np.ndarray, values: np.ndarray) -> np.ndarray:
            return self._place(values[:, sites]).mean(axis=1) - self._place(values[:, ~sites]).mean(axis=1)

        coordinates = np.indices(model.shape).reshape(len(model.shape), -1)
        halves = [(2 * x < n, n * n // 2) for x, n in zip(coordinates, model.shape, strict=True) if n > 2]
        for sites, copies in (coordinates.sum(axis=0) == 0, coordinates.shape[1]), *halves:
            name = f"a state with {'one site' if sites.sum() == 1 else 'a domain'} in the well at {_written(well)}"
            yield from shifted(self._side, name, partial(move, sites), partial(marker, sites), model.action_of, copies)


def _weight(rise: float) -> float:
    return float(np.exp(-min(rise, _SURE * rise)))


def _filled(w: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.broadcast_to(w[..., None, :] + 0j, values.shape)


def _written(well: np.ndarray) -> str:
    return f"({', '.join(f'{x:z.3g}' for x in well[:4])}{', …' * (len(well) > 4)})"
