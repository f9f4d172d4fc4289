"""⟨O⟩_P(t): the means of an ensemble against time, and when two such curves part."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from argand.analysis.moments import Mean, mean_of, moments, pulls
from argand.job.laboratory.sampling import Sampler
from argand.job.laboratory.swarm import RanAway, Swarm

APART = 4.5  # errors; a hundred comparisons pass it by chance once in 1500 times


@dataclass
class Course:
    """The times at which an ensemble is looked at. After a runaway there is no mean, so no lot goes further."""

    times: np.ndarray
    lost_at: float = np.inf
    steps: float = 0

    def follow(self, swarm: Swarm, look: Callable[[Swarm], np.ndarray], *shape: int) -> np.ndarray:
        """[time, *shape], NaN from a runaway on."""
        found = np.full((len(self.times), *shape), np.nan, complex)
        try:
            for k, time in enumerate(self.times):
                if time >= self.lost_at:
                    break
                swarm.advance(time)
                found[k] = look(swarm)
        except RanAway:
            self.lost_at = min(self.lost_at, time)
        return found


def curves(sampler: Sampler, course: Course) -> Mean:
    """[time, quantity], of what a swarm observes. Its two diagnostics do not ask for a finer step."""

    def work(swarm: Swarm) -> tuple[np.ndarray, float]:
        found = course.follow(swarm, lambda swarm: moments(swarm.observed()), 4, len(sampler.study.model.observed) + 2)
        return found.swapaxes(0, 1), swarm.steps

    def counted(lot: tuple[np.ndarray, float]) -> np.ndarray:
        course.steps += lot[1]
        return lot[0]

    return sampler.extrapolated(lambda level: mean_of(map(counted, sampler.lots(level, work))), judged=np.s_[:, :-2])


def parting(times: np.ndarray, one: np.ndarray, other: np.ndarray, error: np.ndarray) -> dict[str, Any]:
    """The first time at which they differ, and the last before it at which they are known to agree."""
    distances = pulls(one - other, error, other)
    parts_at = times[distances > APART].min(initial=np.inf)
    agree = times[(distances <= APART) & (times < parts_at)]
    return {"parts_at": parts_at, "agrees_until": agree[-1] if len(agree) else np.nan, "pull": distances}
