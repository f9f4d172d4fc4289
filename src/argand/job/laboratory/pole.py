"""`pole`: the boundary terms at the poles of the drift, against time and radius."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from argand.analysis.zero_radius import limit
from argand.errors import InputError
from argand.job.laboratory import rings
from argand.job.laboratory.fluxes import Fluxes
from argand.job.laboratory.pace import paced
from argand.job.laboratory.sampling import Sampler
from argand.job.laboratory.study import Study, listed
from argand.job.laboratory.swarm import RanAway
from argand.report.laboratory.keys import FLUXES
from argand.theory.evolution.flow import Pole, Unsolved, written

_MOST_POLES, _MOST_OBSERVABLES, _MOST_TIMES = 8, 8, 100
_HALVINGS = 5  # of the smallest radius, for the limit
_LOTS, _FEWEST = 64, 10**4
_FINEST = 3e-5  # a radius, over the root of the time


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
    value, error, hits, steps, lost_at = _measured(sampler, poles, radii, names)
    missed = (hits == 0) & (error[..., 0, 0].real > 0)
    if (late := missed[:, -1, :asked].any(axis=1)).any():
        notes.append(f"At t = {listed(study.times[late])} no trajectory hit some ring, so its error is only a bound.")
    missed[..., :asked] = False
    value[missed], error[missed] = np.nan, np.nan
    order = [int(np.argmin(radii[:asked])), *range(asked, len(radii))]

    def table(pole: int, column: int) -> dict[str, Any]:
        found: dict[str, Any] = {"limit": {}, "smaller": {}}
        for kind, keys in enumerate(FLUXES.values()):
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
    limits = [one["limit"][key] for one in (found, *found["observables"].values()) for key, _ in FLUXES.values()]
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


def _measured(
    sampler: Sampler, poles: Sequence[Pole], radii: np.ndarray, names: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, tuple[float, ...], float]:
    """Values, errors and hits, with an axis of time before those of `Fluxes`; the steps; and the time of a runaway."""
    study, steps = sampler.study, tuple[float, ...]()
    arrivals = np.array([[study.arrival(pole, (1 + rings.WINDOW) * r) for r in radii] for pole in poles])
    shape = (len(study.times), len(poles) + 1, len(radii), len(FLUXES), len(names) + 1)
    value, error, hits = np.zeros(shape, complex), np.zeros(shape, complex), np.zeros(shape[:3], int)
    for k, time in enumerate(study.times):
        if (possible := arrivals < time).any():
            try:
                mean, hits[k] = Fluxes(replace(sampler, purpose=(k,)), time, radii, names, possible).measured()
            except RanAway:
                value[k:], error[k:] = np.nan, np.nan
                return value, error, hits, steps, time
            value[k], error[k], steps = mean.value, mean.error, max(steps, mean.steps, key=len)
    return value, error, hits, steps, math.inf


def _limits(radii: np.ndarray, values: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """[value or error, time]"""
    fits = [
        [limit(radii, part(v), part(e)) for part in (np.real, np.imag)] for v, e in zip(values, errors, strict=True)
    ]
    return np.array([(complex(re.value, im.value), complex(re.error, im.error)) for re, im in fits]).T
