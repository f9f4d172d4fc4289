"""`evolve`: an ensemble against time, and beside it all that the solvers can say."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from argand.analysis.moments import Mean, joined
from argand.errors import InputError
from argand.job.laboratory.curves import Course, curves, parting
from argand.job.laboratory.densities import density
from argand.job.laboratory.interpolation import interpolation
from argand.job.laboratory.pace import paced
from argand.job.laboratory.sampling import Sampler
from argand.job.laboratory.study import Study, listed
from argand.models.observables import differ
from argand.theory.evolution import evolved
from argand.theory.evolution.flow import Start, Unsolved, written

_CURVES, _UNCOOLED, _INTERPOLATION, _DENSITY = range(4)  # purposes
_LOPSIDED, _MANY, _MOST_SOLVED, _MOST_INTERPOLATED = 0.25, 1000, 32, 8


def prepare(study: Study) -> Sampler:
    asked = study.asked
    study.model.check_runnable(cooled=False)
    if not study.of_one_variable and (asked.points or asked.interpolate or asked.density):
        raise InputError("evolve.points, evolve.interpolate and evolve.density are for a formula of one variable")
    horizon = max(t for t in (*asked.times, *(asked.interpolate or ()), *(asked.density or ())) if t < math.inf)
    return Sampler(study, paced(study, horizon, study.trajectories), study.trajectories, (_CURVES,))


def find(sampler: Sampler) -> dict[str, Any]:
    study, notes = sampler.study, list[str]()
    mean = curves(sampler, course := Course(study.times))
    names, nothing = study.model.observed, np.full(len(study.times), np.nan, complex)
    each = [
        {"process": mean.value[:, k], "error": mean.error[:, k], "step_bias": mean.step_bias[:, k]}
        for k in range(len(names) + 2)
    ]
    observables = dict(zip(names, each, strict=False))
    for k, (name, curve) in enumerate(observables.items()):
        curve |= {"evolved": nothing, "evolved_error": nothing.real}
        if not np.isfinite(curve["error"][study.times < course.lost_at]).all():
            notes.append(f"{name} is not finite on some trajectories.")
        if study.trajectories >= _MANY and (heavy := study.times[mean.lopsided[:, k] > _LOPSIDED]).size:
            notes.append(f"The error of {name} is unreliable at t = {listed(heavy)}: a few trajectories dominate it.")
    if study.model.noisy and course.lost_at < math.inf:
        notes.append("A solve for the quarks that does not converge ends a trajectory too: see model.most_iterations.")
    found = {
        "times": study.times,
        "observables": observables,
        "diagnostics": dict(zip(("norm", "first"), each[-2:], strict=True)),
        "step_sizes": mean.steps,
        "steps": int(course.steps),
        "lost_at": course.lost_at,
        "notes": notes,
    }
    if sampler.process.cooled:
        found["uncooled_lost_at"] = _without_cooling(sampler, mean, each, notes)
    with _noted(notes, "There is no evolved observable"):
        solved = _evolved(study, observables, notes)
        if course.lost_at == math.inf:
            found |= _solutions(sampler, solved, notes)
    return found


@contextmanager
def _noted(notes: list[str], missing: str) -> Iterator[None]:
    try:
        yield
    except Unsolved as reason:
        notes.append(f"{missing}: {reason}.")


def _without_cooling(sampler: Sampler, cooled: Mean, each: list[dict[str, Any]], notes: list[str]) -> float:
    """Adds the curves of the same process without cooling, and says when that ran away."""
    study, model, course = sampler.study, sampler.study.model, Course(sampler.study.times)
    values = model.example(random := np.random.default_rng(0))
    before, after = model.users_own(values), model.users_own(model.transformed(values, random))
    broken = [name for name in before if differ(before[name], after[name])]
    for curve, name in zip(each, model.observed, strict=False):
        curve["invariant"] = name not in broken
    if broken:
        notes.append(f"Not invariant, so that cooling may change their means: {', '.join(broken)}.")
    if study.asked.uncooled:
        mean = curves(replace(sampler, process=replace(sampler.process, sweeps=0), purpose=(_UNCOOLED,)), course)
        for k, curve in enumerate(each):
            value, error = mean.value[:, k], mean.error[:, k]
            apart = parting(study.times, cooled.value[:, k], value, joined(error, cooled.error[:, k]))
            curve["uncooled"] = {"process": value, "error": error, **apart}
        if course.lost_at < math.inf:
            notes.append(f"Without cooling, trajectories have run away by t = {course.lost_at:g}.")
    return course.lost_at


def _evolved(study: Study, observables: dict[str, dict[str, Any]], notes: list[str]) -> list[str]:
    """Adds O(start; t) and O(point; t). Gives the names of those that converged at some time."""
    flow, times, solved = study.flow, study.times, []

    def solve(name: str, start: Start) -> dict[str, np.ndarray]:
        what, values, errors = f"{name} at {written(start.point)}", times * complex(np.nan), times * np.nan
        with _noted(notes, f"There is no evolved {what}"):
            found = evolved.observable(flow, study.functions[name], start, times)
            if (failed := times[np.isnan(found.errors)]).size:
                notes.append(f"The evolved {what} does not converge to {evolved.TOLERANCE:g} from t = {failed[0]:g}.")
            values, errors = found.values, found.errors
        return {"evolved": values, "evolved_error": errors}

    for name in list(study.functions)[:_MOST_SOLVED]:
        curve = observables[name]
        curve |= solve(name, study.start)
        curve |= parting(times, curve["process"], curve["evolved"], curve["error"] + (1 + 1j) * curve["evolved_error"])
        curve["points"] = [{"z": z, **solve(name, Start(z))} for z in study.asked.points]
        solved += [name] * np.isfinite(curve["evolved_error"][times > 0]).any().item()
    if len(observables) > min(_MOST_SOLVED, len(study.functions)):
        notes.append(
            f"Only the first {_MOST_SOLVED} observables that are formulas are evolved, and no Python function."
        )
    return solved


def _solutions(sampler: Sampler, names: list[str], notes: list[str]) -> dict[str, Any]:
    study, asked = sampler.study, sampler.study.asked
    found: dict[str, Any] = {"rho": None, "interpolation": [], "densities": []}
    with _noted(notes, "There is no ρ"):
        times = study.times[study.times > 0]
        x, rho = evolved.density(study.flow, study.start, times)
        found["rho"] = {"times": times, "x": x, "values": rho.values, "error": rho.errors}
        if (failed := times[np.isnan(rho.errors).any(axis=1)]).size:
            notes.append(f"ρ does not converge to {evolved.TOLERANCE:g} everywhere at t = {listed(failed)}.")
    for k, time in enumerate(asked.times[-1:] if asked.interpolate is None else asked.interpolate):
        with _noted(notes, f"There is no F at t = {time:g}"):
            own = replace(sampler, purpose=(_INTERPOLATION, k))
            found["interpolation"].append(interpolation(own, time, names[:_MOST_INTERPOLATED], notes))
    for k, time in enumerate((asked.times[-1], math.inf) if asked.density is None else asked.density):
        with _noted(notes, f"There is no P at t = {time:g}"):
            found["densities"].append(density(replace(sampler, purpose=(_DENSITY, k)), time))
    return found
