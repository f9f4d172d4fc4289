"""A short run that finds the scales of a model in flat space, of which nothing is known beforehand.

Its step starts tiny and grows while the drift's slope allows. Then it doubles its time until the variables forget
where they were.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from argand.dynamics.ensemble import Ensemble
from argand.dynamics.flat_space import starting_points
from argand.dynamics.process import Process
from argand.errors import InputError
from argand.models import FlatModel

_ALL = slice(None), slice(None)
SMALLEST_STEP, _LARGEST_STEP, _GROWTH = 1e-12, 1e6, 4
_STEP_TIMES_SLOPE = 0.05
_FEWEST_STEPS, _MOST_STEPS, _MOST_ROUNDS = 8, 1024, 60
_ITERATIONS, _VARIABLES, _REPLICAS = 8, 2**13, (8, 256)  # the last two: in all, and the fewest and most
_STIFFNESS_SPARED = 500  # by the implicit scheme; a stiffer mode would only flip its sign at each step
_NARROWEST = 30  # how much steeper than a typical place a rare one may count
_FARTHEST, _STEEPEST_START, _MOST_HALVINGS = 25, 1e40, 6  # the first in widths
_MOST_WIDENINGS = 24
_PATIENCE = 3.0  # seconds that it takes whatever the clock says
_FORGOTTEN, _TYPICAL = 0.25, 0.9  # a correlation, and a quantile over the replicas


@dataclass(frozen=True)
class Scales:
    stiffness: float  # the largest rate that the step must resolve
    drift: float  # the largest on a configuration
    memory: float  # the time in which a configuration is forgotten
    width: float  # of the real parts, about the start


def scales(process: Process, longest: bool = True, due: Callable[[], bool] = bool) -> Scales:
    """Of the process's model, kernel, noise and start. With `longest`, `memory` is looked for, until the job is due."""
    model, random = process.model, np.random.default_rng(0)
    assert isinstance(model, FlatModel)
    start = "cold" if process.starts_from_file else process.start
    spread = max(process.spread, math.sqrt(SMALLEST_STEP)) if process.scatters else process.spread
    process = replace(process, seed=0, start=start, spread=spread, adaptive=True, limit=math.inf, probes=False)
    replicas = min(_VARIABLES // model.size, process.replicas if process.hosted else math.inf)
    process = replace(process, replicas=int(np.clip(replicas, *_REPLICAS)), drift_threshold=1.0)
    process = replace(process, coupled=False, halvings=0)
    z, step, steps, found = None, SMALLEST_STEP, _FEWEST_STEPS, None
    most_steps, steepest = _MOST_STEPS * (4 if process.is_short else 1) if longest else 8 * _FEWEST_STEPS, 0.0
    patience = math.inf
    for _ in range(_MOST_ROUNDS):
        drift = max(found.drift if found else 0.0, math.sqrt(_STEP_TIMES_SLOPE / step))
        ensemble = Ensemble(replace(process, step=step, measure_every=step * steps, drift_threshold=2.5 * drift))
        ensemble.start()
        if z is None:
            z = origin = _off_poles(ensemble, ensemble.configurations()[_ALL], model.periodic)
            if not np.isfinite(_drifts(ensemble, z)).all():
                raise InputError("the drift is not finite where the process starts: set langevin.start elsewhere")
        _place(ensemble, z)
        alive = ensemble.advance(1)["age"][0] > 0
        patience = min(patience, time.monotonic() + _PATIENCE)  # from when it is compiled
        if found and not alive.all():
            break
        before, z = z, ensemble.configurations()[_ALL]
        stiffness, drift = steepness(ensemble, z, random)
        stiffness = steepest = max(stiffness, steepest / 1.5)  # a rare place is not seen in every round
        width = np.sqrt(np.mean((z - origin).real ** 2, axis=(0, 1)))[~np.array(model.periodic)].max(initial=0.0)
        found = Scales(
            max(stiffness, any(model.periodic), _STEP_TIMES_SLOPE / _LARGEST_STEP), drift, step * steps, width
        )
        wanted = _STEP_TIMES_SLOPE / found.stiffness
        if wanted < 2 * step:
            if steps >= most_steps or _forgotten(model, before, z) or (time.monotonic() > patience and due()):
                break
            steps *= 2
        step = max(min(wanted, _GROWTH * step), SMALLEST_STEP)
    assert found
    return replace(found, width=_safe_width(ensemble, found.width, random))


def _centre(ensemble: Ensemble) -> np.ndarray:
    assert isinstance(ensemble.process.model, FlatModel)
    return starting_points(ensemble.process, ensemble.process.model)[0]


def _off_poles(ensemble: Ensemble, z: np.ndarray, angles: tuple[bool, ...]) -> np.ndarray:
    """A scatter about a zero of the weight is widened for as long as the drift falls with it, if that ever ends."""
    centre = _centre(ensemble)

    def largest(values: np.ndarray) -> float:
        return float(np.median(abs(_drifts(ensemble, values)).max(axis=(1, 2))))

    near = z
    for _ in range(_MOST_WIDENINGS):
        if not 3 * largest(wider := np.where(angles, near, centre + 4 * (near - centre))) < largest(near):
            return near
        near = wider
    return z


def _safe_width(ensemble: Ensemble, width: float, random: np.random.Generator) -> float:
    """Less than the width, if the farthest starts would have a drift that no replica comes back from."""
    normal = random.normal(size=ensemble.configurations().shape)
    for _ in range(_MOST_HALVINGS):
        if (abs(_drifts(ensemble, _centre(ensemble) + _FARTHEST * width * normal)) < _STEEPEST_START).all():
            break
        width /= 2
    return width


def _place(ensemble: Ensemble, z: np.ndarray) -> None:
    ensemble.configurations()[_ALL] = z
    ensemble.restore({})


def _drifts(ensemble: Ensemble, z: np.ndarray) -> np.ndarray:
    _place(ensemble, z)
    return ensemble.drifts()[_ALL]


def _lengths(z: np.ndarray) -> np.ndarray:
    return np.linalg.norm(z.reshape(len(z), -1), axis=1)[:, None, None] + 1e-300


@np.errstate(all="ignore")
def steepness(ensemble: Ensemble, z: np.ndarray, random: np.random.Generator) -> tuple[float, float]:
    """The drift's largest slope over the distance of a step's noise, by power iteration, and the largest drift."""
    drift, reach = _drifts(ensemble, z), math.sqrt(ensemble.process.step)
    direction, slopes = np.broadcast_to(random.normal(size=z.shape[1:]), z.shape), []
    for _ in range(_ITERATIONS if z[0].size > 1 else 1):
        direction = (_drifts(ensemble, z + reach * direction / _lengths(direction)) - drift) / reach
        slopes.append(direction)
    stiffness = _weighty(_lengths(direction))
    if ensemble.process.scheme == "implicit":  # it is exact for the part of the slope that all configurations share
        varying = _lengths(slopes[0] - np.median(slopes[0].real, axis=0) - 1j * np.median(slopes[0].imag, axis=0))
        stiffness = min(stiffness, max(2 * _weighty(varying), stiffness / _STIFFNESS_SPARED))
    return stiffness, _typical(abs(drift).max(axis=(1, 2)))


def _typical(values: np.ndarray) -> float:
    return float(np.quantile(np.nan_to_num(values, nan=0.0, posinf=0.0), _TYPICAL))


def _weighty(slopes: np.ndarray) -> float:
    """A narrow, steep feature biases the result as its mean square does. Near a pole that has no bound."""
    typical = _typical(slopes)
    return float(np.clip(np.sqrt(np.mean(np.nan_to_num(slopes, posinf=0.0) ** 2)), typical, _NARROWEST * typical))


def _forgotten(model: FlatModel, before: np.ndarray, after: np.ndarray) -> bool:
    """Whether each component has moved as far as an independent one would, and the scatter no longer grows."""
    old, new = (np.where(model.periodic, np.exp(1j * z.real), z.real) for z in (before, after))
    scatter, now = (np.var(z, axis=0).mean(axis=0) for z in (old, new))
    shift = np.mean(abs(new.mean(axis=0) - old.mean(axis=0)) ** 2, axis=0)
    moved = np.mean(abs(new - old) ** 2, axis=(0, 1))
    return bool(
        moved.sum() > (1 - _FORGOTTEN) * (scatter + now).sum()
        and np.all(moved > 0.5 * (scatter + now))
        and shift.sum() < now.sum() < 1.3 * scatter.sum()
    )
