"""F(t,τ) = ⟨O(z;τ)⟩_P(t−τ), which goes from the process at τ = 0 to the evolved observable at τ = t; and G(t,τ)."""

from typing import Any

import numpy as np

from argand.analysis.moments import Mean, joined, mean_of, moments, pulls
from argand.job.laboratory.curves import APART, Course
from argand.job.laboratory.sampling import Sampler
from argand.job.laboratory.study import Study
from argand.job.laboratory.swarm import Swarm
from argand.theory.evolution import evolved
from argand.theory.evolution.flow import Unsolved
from argand.theory.evolution.plane import evolved_at

_MOST_VALUES, _STRAY = 2**22, 1e-3


def interpolation(sampler: Sampler, time: float, names: list[str], notes: list[str]) -> dict[str, Any]:
    """`slope` is the mean of ∂F/∂τ between two τ, from the same trajectories, so most of their noise cancels."""
    study = sampler.study
    names = [name for name in names if _converges(study, name, time)]
    if not (functions := [study.functions[name] for name in names]):
        raise Unsolved("no observable could be evolved so far")
    taus = np.linspace(0, time, study.asked.taus + 1)
    course, sampler = Course(time - taus[::-1]), sampler.thinned(_MOST_VALUES // (len(taus) * max(2, len(names))), time)

    def follow(swarm: Swarm) -> np.ndarray:
        return course.follow(swarm, lambda swarm: swarm.z, swarm.size)[::-1]

    levels = [np.concatenate(list(sampler.lots(level, follow)), axis=1) for level in range(1 + sampler.checked)]
    if course.lost_at < np.inf:
        raise Unsolved("trajectories ran away")
    z = np.concatenate(levels, axis=1)
    values, solver = evolved_at(study.flow, functions, z, taus)
    by_level = np.split(values, [levels[0].shape[1]], axis=1)

    def at_level(level: int) -> Mean:
        samples = by_level[level].transpose(2, 0, 1)
        return mean_of(iter([moments(np.concatenate([samples, np.diff(samples, axis=1) / taus[1]], axis=1))]))

    with np.errstate(all="ignore"):
        mean = sampler.extrapolated(at_level, most_levels=2)
        solver = np.concatenate([solver, (solver[1:] + solver[:-1]) / taus[1]]).T
        solved = solver < np.maximum(abs(mean.error), 1e-6 * np.maximum(1, abs(mean.value)))
    value, error = (np.where(solved, x, np.nan) for x in (mean.value, joined(mean.error, solver * (1 + 1j))))
    if not solved.all():
        notes.append(f"F at t = {time:g} has gaps: O(z;τ) does not converge everywhere that the trajectories go.")
    if _crosses_a_pole(study, z):
        notes.append("Trajectories cross the height of a pole, where O(z;τ) may jump: each z has its own line.")
    found: dict[str, Any] = {}
    for k, name in enumerate(names):
        (f, slope), (f_error, slope_error) = (np.split(x[k], [len(taus)]) for x in (value, error))
        g = evolved.interpolation(study.flow, functions[k], study.start, taus)
        found[name] = {
            "F": f,
            "error": f_error,
            "slope": slope,
            "slope_error": slope_error,
            "boundary_term": pulls(slope, slope_error, slope) > APART,
            "G": g.values,
            "G_error": g.errors,
        }
    return {"t": time, "tau": taus, "trajectories": sampler.trajectories, "observables": found}


def _converges(study: Study, name: str, time: float) -> bool:
    return np.isfinite(evolved.observable(study.flow, study.functions[name], study.start, np.array([time])).errors[0])


def _crosses_a_pole(study: Study, z: np.ndarray) -> bool:
    """Whether more than a few are on the other side of its height than the start."""
    y, heights = z[..., ::16].imag, (pole.position.imag for pole in study.flow.poles)
    return any(np.mean((y - height) * (study.start.point.imag - height) < 0) > _STRAY for height in heights)
