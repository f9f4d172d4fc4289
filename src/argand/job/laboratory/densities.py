"""P(x,y;t) from the Fokker–Planck equation, held against the ensemble's histogram."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from argand.job.laboratory.findings import Bulky
from argand.job.laboratory.sampling import Sampler
from argand.job.laboratory.study import Study
from argand.job.laboratory.swarm import RanAway, Swarm
from argand.theory.evolution.axis import Axis
from argand.theory.evolution.flow import Unsolved
from argand.theory.evolution.probability import masses

_BINS, _TRAJECTORIES, _LOOKS, _FEW_STEPS = 24, 2**17, 8, 1000
_NEAR, _THIN = 0.1, 1e-4  # of the width in x: how close a pole must be to count, and a width in y that does not
_WORST, _ALLOWED = 0.1, 1.6  # an error; a distance, over the error and what chance gives on average
_SCOUTS, _MOST_STEPS, _SETTLED = 2**13, 2**13, 0.035  # the last is Kolmogorov and Smirnov's distance


def density(sampler: Sampler, time: float) -> dict[str, Any]:
    """At a time, or in the limit if that is ∞. Distances are total variations, over the bins."""
    study, limit = sampler.study, time == math.inf
    try:
        reached = _settling_time(sampler) if limit else time
        z = _positions(sampler, [reached] if limit else np.linspace(0, time, _LOOKS + 1).tolist())
    except RanAway:
        raise Unsolved("trajectories ran away") from None
    if limit and np.ptp(z.imag) < _THIN * z.real.std():
        z = z.real + 1j * round(z.imag.mean(), 9)
    (x, y), last = _bins(study, z), z[-1]
    parts = 2 * math.ceil(study.asked.cells / (2 * _BINS))
    coarse, fine = (
        masses(study.flow, study.start, x.divided(n), y.divided(n), study.process.imaginary_noise, reached, limit)
        for n in (parts // 2, parts)
    )
    rough, solved = (
        found.reshape(x.cells, -1, y.cells, found.shape[1] // y.cells).sum((1, 3)) for found in (coarse, fine)
    )
    error = _distance(rough, solved) + abs(np.minimum(solved, 0).sum())
    if not error < _WORST:
        raise Unsolved(f"it does not converge on {x.cells * parts} cells a side, and evolve.cells may be raised")
    counted = np.histogram2d(x.wrapped(last.real), last.imag, (x.edges, y.edges))[0] / len(last)
    noise = np.sqrt(counted * (1 - counted) / (2 * math.pi * len(last))).sum()
    if not (distance := _distance(counted, solved)) < _ALLOWED * (error + noise):
        raise Unsolved(
            f"its distance from the histogram at t = {reached:.3g} is {distance:.2g}, with {noise:.2g} from chance "
            f"and an error of {error:.2g}. The grid may be too coarse" + ", or the ensemble not yet settled" * limit
        )
    return {
        "t": time,
        "ensemble_at": reached,
        "trajectories": len(last),
        "x_edges": x.edges,
        "y_edges": y.edges,
        "probability": solved,
        "histogram": counted,
        "error": error,
        "distance": distance,
        "noise": noise,
        "cells": Bulky(x_edges=x.divided(parts).edges, y_edges=y.divided(parts).edges, probability=fine),
    }


def _positions(sampler: Sampler, times: list[float]) -> np.ndarray:
    """z[time, trajectory]"""
    sampler = replace(sampler, process=replace(sampler.process, measure_every=times[-1]))
    level = 1 + (times[-1] < _FEW_STEPS * sampler.process.step)
    lots = sampler.thinned(_TRAJECTORIES, times[-1]).lots(level, lambda swarm: np.array([_at(swarm, t) for t in times]))
    return np.concatenate(list(lots), axis=1)


def _bins(study: Study, z: np.ndarray) -> tuple[Axis, Axis]:
    """They hold all of z[time, trajectory], and are fine where it ends up and at the poles that it comes near."""
    flow, last = study.flow, z[-1]
    if np.ptp(last.imag) < 1e-9 < np.ptp(z.imag):
        raise Unsolved(f"all of it lies on the line y = {last[0].imag:.6g}, where no grid resolves it")
    near = [p.position for p in flow.poles if abs(flow.offset(z, p.position)).min() < _NEAR * last.real.std()]
    across, y = [pole.real for pole in near], Axis.around(z.imag, last.imag, [pole.imag for pole in near], _BINS)
    if flow.periodic:
        return Axis.circle(study.start.point.real, across, _BINS), y
    return Axis.around(z.real, last.real, across, _BINS), y


def _distance(one: np.ndarray, other: np.ndarray) -> float:
    return float(abs(one - other).sum() / 2)


def _at(swarm: Swarm, time: float) -> np.ndarray:
    swarm.advance(time)
    return swarm.z


def _settling_time(sampler: Sampler) -> float:
    """Twice the time from which x and y keep their distributions while it doubles."""
    study, step = sampler.study, sampler.process.step
    swarm = Swarm(study, replace(sampler.process, replicas=_SCOUTS, measure_every=_MOST_STEPS * step))
    swarm.start(0)
    before, settled = np.full((2, _SCOUTS), np.inf), False
    for steps in 2 ** np.arange(4, _MOST_STEPS.bit_length()):
        z = _at(swarm, steps * step)
        now = np.sort([study.flow.offset(z, study.start.point).real, np.round(z.imag / math.sqrt(step), 6)])
        ranks = [np.searchsorted(a, b) - np.searchsorted(b, b) for a, b in zip(before, now, strict=True)]
        if (close := np.abs(ranks).max() < _SETTLED * _SCOUTS) and settled:
            return swarm.time
        before, settled = now, close
    raise Unsolved(f"the ensemble has not settled by t = {swarm.time:.3g}, so there may be no stationary limit")
