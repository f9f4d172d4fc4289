"""Other wells of the action, however far away or narrow.

Walkers start at up to a thousand times the width of the process, and at the peaks of the action's exponentials.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from argand.analysis.checks.doubts import Doubt
from argand.examination.landscape import DISTANCES, LOST, Landscape
from argand.examination.sectors import CHECK, NEGLIGIBLE, Sector, shifted
from argand.examination.side_run import SideRun
from argand.models import FlatModel
from argand.models.density import Density

_WALKERS, _MOST_NUMBERS, _SCALES = 256, 2**13, 11  # starts are 1, 2, 4, … widths away
_SURE = 0.7  # the part of a rise in the action that fluctuations will not make up for
_NORMAL_RANGE = (2 * np.pi * np.e) ** 0.5  # e to the entropy of a normal distribution, in widths
_SAME, _MOST_ENTROPY, _MOST_WELLS = 0.05, 10, 4  # the first two are differences in the action


class Wells:
    """Where the walkers end. The first of them start from the run's own configurations, and find its homes."""

    def __init__(self, side: SideRun, model: FlatModel) -> None:
        z, random = side.samples, side.random
        self._side, self._model, self._angles = side, model, side.angles
        self._widths = np.minimum(z.real.std(axis=(0, 1)), np.where(self._angles, 1, np.inf)) + 1e-300
        count = int(np.clip(_MOST_NUMBERS // len(self._widths), 2 * _SCALES, _WALKERS))
        own = z[random.choice(len(z), min(len(z), count // 4), replace=False), 0].real
        scales = 2.0 ** (np.arange(count) % _SCALES)[:, None] * (random.random((count, own.shape[1])) < 0.7)
        far = own[0] + random.normal(size=scales.shape) * np.where(self._angles, np.pi, scales * self._widths)
        self._land, self._own = Landscape(model, own[0], self._widths, side.pause), own
        self._peaks = list(self._land.peaks(own[:2]))
        self._ends, at_rest = self._land.descend(np.vstack([own, far, *self._peaks]))
        self._actions, self._homes = self._land.action(self._ends), np.arange(len(own))
        self._home = int(np.argmin(np.nan_to_num(self._actions[self._homes], nan=np.inf)))
        lifted = self._ends[[self._home]] + 1j * z.imag.mean(axis=(0, 1))  # where the phase no longer cancels
        self._rises = self._actions - np.fmax(self._actions[self._home], self._land.action(lifted))
        self._lowest_first = [k for k in np.argsort(self._actions) if at_rest[k]]

    def doubts(self) -> Iterator[Doubt]:
        far = ~(abs((self._ends - self._ends[self._home]) / self._widths).max(axis=1) < LOST / 10)
        if (far & (self._rises < -100)).any():
            detail = "Far out on the real manifold the weight grows without bound, so the run's state is metastable."
            yield Doubt(CHECK, detail, "The integral does not exist: see to the signs in the action.")
        yield from self._hidden(np.array([self._ends[self._home], *self._peaks]))

    def _hidden(self, places: np.ndarray) -> Iterator[Doubt]:
        """Wells amid the process that are narrower than its steps, or far deeper than it ever gets."""
        land, process, count = self._land, self._side.process, len(self._widths)
        usual, actions = land.action(self._own) / land.sites, land.action(places) / land.sites
        for k in np.unique(actions.round(2), return_index=True)[1][:_MOST_WELLS]:
            reach = land.reach(places[k]) / 2**0.5  # which is found to a factor of two
            plain = process.scheme != "implicit" and process.kernel == 1
            thin = plain and (reach * self._widths).min() < (2 * process.step) ** 0.5
            if thin or (land.sites == 1 and actions[k] < usual.min() - count - 3):
                share = np.exp(np.median(usual) - actions[k]) * np.prod(np.minimum(reach / _NORMAL_RANGE, 1))
                detail = f"The action has a well at {_written(places[k])} that is too narrow for the process to find."
                advice = "Widen it, or take a far smaller langevin.step and start some replicas there."
                yield Doubt(CHECK, detail, advice, share=float(np.fmin(share, 1)))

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
        """Its logarithm, or ∞ where the action is flat."""
        if self._land.sites > 1:
            return 0.0
        reach = self._land.reach(self._ends[k])
        return float(np.log(reach).sum()) if reach.min() < 2 * DISTANCES[-1] else np.inf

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
