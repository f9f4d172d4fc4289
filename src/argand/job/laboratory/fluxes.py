"""The fluxes through all rings at one time, from split trajectories."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from argand.analysis.moments import Mean, joined, mean_of, moments
from argand.formulas.graph import ONE
from argand.job.laboratory import rings
from argand.job.laboratory.sampling import Sampler
from argand.job.laboratory.splitting import Splitting
from argand.job.laboratory.swarm import Swarm
from argand.theory.evolution.flow import Flow, derivative
from argand.theory.function import Function

_WORTH_OF_SMALLER = 0.12  # radii than were asked for
_LESSONS, _SCOUTS, _MOST_SCOUTS = 3, 1 / 8, 2**18
_LOTS_THAT_HIT, _MOST_LEVELS = 16, 3


@dataclass(frozen=True)
class Fluxes:
    sampler: Sampler
    time: float
    radii: np.ndarray
    names: list[str]
    possible: np.ndarray  # [pole, radius]: whether a trajectory can be there by then

    def measured(self) -> tuple[Mean, np.ndarray]:
        """[pole, radius, kind, observable], and the hits. The last pole and kind are sums, and O = 1 comes first."""
        hits = []

        def at_level(level: int) -> Mean:
            fluxes, counts = map(np.array, zip(*self.sampler.lots(level, self._of_lot), strict=True))
            hits.append(counts)
            return mean_of(iter([moments(np.moveaxis(fluxes, 0, -1))]))

        mean = self.sampler.extrapolated(at_level, _MOST_LEVELS)
        rare = (hits[-1] > 0).sum(axis=0) < _LOTS_THAT_HIT  # so that the lots' scatter says little
        doubt = (self._of_one_plain_hit * rare[..., None])[:, :, None] * (1 + 1j)
        return replace(mean, error=joined(mean.error, doubt)), hits[-1].sum(axis=0)

    @property
    def _flow(self) -> Flow:
        return self.sampler.study.flow

    @cached_property
    def _observables(self) -> list[tuple[Function, Function]]:
        functions = self._flow.action.of(ONE), *(self.sampler.study.functions[name] for name in self.names)
        return [(function, derivative(function)) for function in functions]

    @cached_property
    def _splitting(self) -> Splitting:
        sampler, wanted = self.sampler, self.possible.any(axis=0)
        poles = [self._flow.poles[k] for k in np.flatnonzero(self.possible.any(axis=1))]
        worth = np.where(self.radii < min(sampler.study.asked.radii), _WORTH_OF_SMALLER, 1)
        splitting = Splitting(poles, self.time, self.radii[wanted], worth[wanted], sampler.process.imaginary_noise)
        count = min(int(_SCOUTS * sampler.trajectories), _MOST_SCOUTS)
        for lesson in range(_LESSONS):
            scouts = Sampler(sampler.study, sampler.process, count, (*sampler.purpose, lesson + 1))
            splitting = splitting.guided(scouts.lots(0, splitting.earnings))
        return splitting

    def _of_lot(self, swarm: Swarm) -> tuple[np.ndarray, np.ndarray]:
        weights, z, noise = self._splitting.gather(swarm), swarm.z, self.sampler.process.imaginary_noise
        fluxes = np.zeros((*self.possible.shape, 2, len(self._observables)), complex)
        hits = np.zeros(self.possible.shape, int)
        for p, r in np.argwhere(self.possible):
            away, radius = self._flow.offset(z, self._flow.poles[p].position), self.radii[r]
            fluxes[p, r], hits[p, r] = rings.fluxes(
                z, away, weights, radius, self._flow.force, self._observables, noise
            )
        return _with_sum(_with_sum(fluxes, 2), 0), _with_sum(hits, 0)

    @property
    @np.errstate(all="ignore")
    def _of_one_plain_hit(self) -> np.ndarray:
        """[pole, radius, observable]"""
        centres = np.array([pole.position for pole in self._flow.poles[: len(self.possible)]])
        z = centres[:, None, None] + self.radii[:, None] * 1j ** np.arange(0.5, 4)
        sizes = np.stack([abs(function([z]) * self._flow(z)).max(axis=-1) for function, _ in self._observables], -1)
        sizes *= (self.possible / (2 * rings.THICKNESS * self.radii * self.sampler.trajectories))[..., None]
        return np.concatenate([sizes, sizes.max(axis=0, keepdims=True)])


def _with_sum(values: np.ndarray, axis: int) -> np.ndarray:
    return np.concatenate([values, values.sum(axis, keepdims=True)], axis)
