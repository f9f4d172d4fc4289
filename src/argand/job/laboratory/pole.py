"""`pole`: the boundary terms at the poles of the drift, against time and radius."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from argand.analysis.moments import Mean, joined, mean_of, moments
from argand.analysis.zero_radius import limit
from argand.errors import InputError
from argand.formulas.graph import ONE
from argand.job.laboratory import rings
from argand.job.laboratory.pace import paced
from argand.job.laboratory.sampling import Sampler
from argand.job.laboratory.splitting import Splitting
from argand.job.laboratory.study import Study, listed
from argand.job.laboratory.swarm import RanAway, Swarm
from argand.theory.evolution.flow import Unsolved, derivative, written

_MOST_POLES, _MOST_OBSERVABLES, _MOST_TIMES = 8, 8, 100
_HALVINGS, _WORTH_OF_SMALLER = 5, 0.12  # of the smallest radius, for the limit; their share of the trajectories
_LOTS, _LOTS_THAT_HIT, _FEWEST = 64, 16, 10**4
_LESSONS, _MOST_SCOUTS = 3, 2**18
_FINEST = 3e-5  # a radius, over the root of the time
KINDS = ("drift_flux", "error"), ("diffusive_flux", "diffusive_error"), ("total_flux", "total_error")


def prepare(study: Study) -> Sampler:
    poles, radius = study.flow.poles, max(study.asked.radii)
    if not poles:
        raise Unsolved("no pole of the drift was found, so there is no boundary term at one")
    if study.trajectories < _FEWEST or len(study.times) > _MOST_TIMES:
        raise InputError(f"pole needs at least {_FEWEST} evolve.trajectories, and takes at most {_MOST_TIMES} times")
    if min(study.asked.radii) < (least := _FINEST * math.sqrt(study.times[-1])):
        raise InputError(f"evolve.radii: at these times, rounding hides what happens within {least:.2g} of a pole")
    places = np.array([pole.position for pole in poles])
    for pole in poles[:_MOST_POLES]:
        apart = abs(study.flow.offset(places[places != pole.position], pole.position))
        if (gap := apart.min(initial=2 * math.pi if study.flow.periodic else math.inf)) <= (1 + rings.WINDOW) * radius:
            raise InputError(
                f"evolve.radii: {radius:g} is too large, since the pole at {written(pole.position)} is {gap:.3g} "
                f"from another. Stay under {gap / (1 + rings.WINDOW):.3g}."
            )
    return Sampler(study, paced(study, study.times[-1], _FEWEST), study.trajectories, (), _LOTS)


def find(sampler: Sampler) -> dict[str, Any]:
    study, notes = sampler.study, list[str]()
    poles, names = study.flow.poles[:_MOST_POLES], list(study.functions)[:_MOST_OBSERVABLES]
    ladder = min(study.asked.radii) / 2.0 ** np.arange(_HALVINGS + 1)
    radii, asked = np.array([*study.asked.radii, *ladder[1:]]), len(study.asked.radii)
    arrivals = np.array([[study.arrival(pole, (1 + rings.WINDOW) * r) for r in radii] for pole in poles])
    shape = (len(study.times), len(poles) + 1, len(radii), len(KINDS), len(names) + 1)
    value, error, hits = np.zeros(shape, complex), np.zeros(shape, complex), np.zeros(shape[:3], int)
    lost_at, steps = math.inf, tuple[float, ...]()
    for k, time in enumerate(study.times):
        if (possible := arrivals < time).any():
            try:
                value[k], error[k], hits[k], used = _at(replace(sampler, purpose=(k,)), time, radii, names, possible)
            except RanAway:
                value[k:], error[k:], lost_at = np.nan, np.nan, time
                break
            steps = max(steps, used, key=len)
    missed = (hits == 0) & (error[..., 0, 0].real > 0)
    if (late := missed[:, -1, :asked].any(axis=1)).any():
        notes.append(f"At t = {listed(study.times[late])} no trajectory hit some ring, so its error is only a bound.")
    missed[..., :asked] = False
    value[missed], error[missed] = np.nan, np.nan
    order = [int(np.argmin(radii[:asked])), *range(asked, len(radii))]

    def table(pole: int, column: int) -> dict[str, Any]:
        found: dict[str, Any] = {"limit": {}, "smaller": {}}
        for kind, keys in enumerate(KINDS):
            both = value[:, pole, :, kind, column], error[:, pole, :, kind, column]
            for key, x, at_zero in zip(keys, both, _limits(ladder, *(x[:, order] for x in both)), strict=True):
                x, at_zero = (x, at_zero) if column else (x.real, at_zero.real)
                found[key], found["smaller"][key], found["limit"][key] = x[:, :asked], x[:, asked:], at_zero
        return found

    def tables(pole: int) -> dict[str, Any]:
        observables = {name: table(pole, k + 1) for k, name in enumerate(names)}
        return {**table(pole, 0), "hits": hits[:, pole, :asked], "observables": observables}

    each = [
        {"position": p.position, "order": p.order, "residue": p.residue, "earliest": study.arrival(p), **tables(k)}
        for k, p in enumerate(poles)
    ]
    found = {"times": study.times, "radii": radii[:asked], "smaller_radii": radii[asked:], **tables(-1)}
    limits = [one["limit"][key] for one in (found, *found["observables"].values()) for key, _ in KINDS]
    if (failed := np.isnan(limits).any(axis=0)).any():
        notes.append(
            f"At t = {listed(study.times[failed])} a flux has no limit: a + bδ^p does not fit its small radii."
        )
    if len(study.flow.poles) > len(poles):
        notes.append(f"Of {len(study.flow.poles)} poles found, only the {len(poles)} nearest to the start count.")
    if len(study.functions) > len(names):
        notes.append(f"Only the first {len(names)} observables have their fluxes measured.")
    first = min(pole["earliest"] for pole in each)
    return found | {"earliest": first, "poles": each, "step_sizes": steps, "lost_at": lost_at, "notes": notes}


def _limits(radii: np.ndarray, values: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """[value or error, time]"""
    fits = [
        [limit(radii, part(v), part(e)) for part in (np.real, np.imag)] for v, e in zip(values, errors, strict=True)
    ]
    return np.array([(complex(re.value, im.value), complex(re.error, im.error)) for re, im in fits]).T


def _at(
    sampler: Sampler, time: float, radii: np.ndarray, names: list[str], possible: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, tuple[float, ...]]:
    """Fluxes [pole, radius, kind, observable], their errors, the hits and the steps. The last pole is the sum."""
    study, flow, poles = sampler.study, sampler.study.flow, sampler.study.flow.poles[: len(possible)]
    observables = [(f, derivative(f)) for f in (flow.action.of(ONE), *(study.functions[name] for name in names))]
    aimed, noise = (
        [pole for pole, near in zip(poles, possible, strict=True) if near.any()],
        study.process.imaginary_noise,
    )

    worth, wanted = np.where(radii < min(study.asked.radii), _WORTH_OF_SMALLER, 1), possible.any(axis=0)
    splitting = Splitting(aimed, time, radii[wanted], worth[wanted], noise)
    for lesson in range(_LESSONS):
        scouts = Sampler(study, sampler.process, study.trajectories // _LOTS * 8, (*sampler.purpose, lesson + 1))
        splitting = splitting.guided(
            replace(scouts, trajectories=min(scouts.trajectories, _MOST_SCOUTS)).lots(0, splitting.earnings)
        )

    def work(swarm: Swarm) -> tuple[np.ndarray, np.ndarray]:
        weights, z = splitting.gather(swarm), swarm.z
        fluxes, hits = np.zeros((*possible.shape, 2, len(observables)), complex), np.zeros(possible.shape, int)
        for p, r in np.argwhere(possible):
            away = flow.offset(z, poles[p].position)
            fluxes[p, r], hits[p, r] = rings.fluxes(z, away, weights, radii[r], flow.force, observables, noise)
        return _with_sum(_with_sum(fluxes, 2), 0), _with_sum(hits, 0)

    hits = np.zeros(0)

    def at_level(level: int) -> Mean:
        nonlocal hits
        fluxes, hits = map(np.array, zip(*sampler.lots(level, work), strict=True))
        return mean_of(iter([moments(np.moveaxis(fluxes, 0, -1))]))

    mean = sampler.extrapolated(at_level, most_levels=3)

    # Where few lots get there, their scatter says little: allow for what one plain trajectory would add.
    circles = np.array([pole.position for pole in poles])[:, None, None] + radii[:, None] * 1j ** np.arange(0.5, 4)
    sizes = np.array([abs(f([circles]) * flow(circles)).max(axis=-1) for f, _ in observables]).transpose(1, 2, 0)
    one = sizes * (possible / (2 * rings.THICKNESS * radii * study.trajectories))[..., None]
    doubt = np.concatenate([one, one.max(axis=0, keepdims=True)]) * ((hits > 0).sum(axis=0) < _LOTS_THAT_HIT)[..., None]
    return mean.value, joined(mean.error, doubt[:, :, None] * (1 + 1j)), hits.sum(axis=0), mean.steps


def _with_sum(values: np.ndarray, axis: int) -> np.ndarray:
    return np.concatenate([values, values.sum(axis, keepdims=True)], axis)
