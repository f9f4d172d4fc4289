"""The step of an ensemble that is out of equilibrium, or has none."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from argand.dynamics import defaults, pilot
from argand.dynamics.process import Process
from argand.dynamics.schemes import SCHEMES
from argand.errors import InputError
from argand.job.laboratory.study import Study
from argand.job.laboratory.swarm import MOST_STEPS, RanAway, Swarm
from argand.models import LinkModel
from argand.theory.evolution.flow import Unsolved, derivative

_BIAS_OVER_NOISE, _COARSEST, _FEWEST_STEPS = 10, 0.15, 16
_THRESHOLD_OVER_DRIFT, _ROUNDS, _PILOT_STEPS, _PILOT_NUMBERS = 2.5, 8, 4096, 512
_LOOKS, _USUAL = (np.arange(1, 13) / 12) ** 1.5, 0.7  # as parts of the time; a quantile over them
_THRESHOLD_NEAR_POLES, _NEAREST_POLES = 1.4, 4
_NARROW_SPARED = 0.1  # of the slope of a narrow feature, where few steps fall
_MOST_WORK = 1e13  # steps of one number: hours


def paced(study: Study, horizon: float, trajectories: int) -> Process:
    """The step falls with the number of trajectories, so that its bias stays near their noise."""
    process, given = replace(study.process, measure_every=horizon), study.settings.langevin
    if isinstance(study.model, LinkModel):
        process = replace(process, step=given.step or defaults.step(study.model, process.scheme, checked=True))
    else:
        wanted = min(_COARSEST, (_BIAS_OVER_NOISE / math.sqrt(trajectories)) ** (1 / SCHEMES[process.scheme].order))
        stiffness, drift = _scales(study, process, horizon)
        stiffness = max(stiffness, _NARROW_SPARED * _narrow_slope(study, horizon))
        step = given.step or float(f"{min(wanted / stiffness, horizon / _FEWEST_STEPS):.2g}")
        near_poles = _reaches_pole(study, horizon)
        threshold = given.drift_threshold or drift * (_THRESHOLD_NEAR_POLES if near_poles else _THRESHOLD_OVER_DRIFT)
        process = replace(process, step=step, drift_threshold=threshold, near_poles=near_poles)
    steps = 2 * horizon / process.step
    if steps > MOST_STEPS / 16 or steps * trajectories * study.model.size > _MOST_WORK:
        raise InputError(
            f"{trajectories:g} trajectories to the time {horizon:g} would take {steps:.2g} steps each, which is too "
            "many: lower evolve.times or evolve.trajectories"
        )
    return process


def _reaches_pole(study: Study, horizon: float) -> bool:
    with suppress(Unsolved):
        return any(study.arrival(pole) < horizon for pole in study.flow.poles[:_NEAREST_POLES])
    return False


@np.errstate(all="ignore")
def _narrow_slope(study: Study, horizon: float) -> float:
    """The highest peak of the drift's slope near the start. A pilot can jump a thin barrier and never see it."""
    with suppress(Unsolved):
        if not study.flow.poles:
            reach = study.asked.spread + min(math.sqrt(2 * horizon), 10)
            z = study.start.point + reach * np.linspace(-2, 2, 2**15)
            slope, rise = abs(derivative(study.flow.force)([z])), study.flow.action([z]).real
            peaks = (slope[1:-1] > slope[:-2]) & (slope[1:-1] > slope[2:]) & (rise[1:-1] < rise[len(z) // 2] + 100)
            return float(np.nan_to_num(slope[1:-1][peaks], posinf=0).max(initial=0))
    return 0.0


def _scales(study: Study, process: Process, horizon: float) -> tuple[float, float]:
    """The drift's typical slope and size, along the way of a few trajectories."""
    drift, step = math.inf, horizon * 1e-9
    process = replace(process, replicas=max(8, _PILOT_NUMBERS // study.model.size), seed=0, adaptive=True)
    for turn in range(_ROUNDS):
        swarm = Swarm(study, replace(process, step=step, drift_threshold=_THRESHOLD_OVER_DRIFT * drift))
        swarm.start(0)
        if not np.isfinite(swarm.ensemble.drifts()[:, :]).all():
            raise InputError("the drift is not finite where the trajectories start: set evolve.start elsewhere")
        seen = []
        with suppress(RanAway):
            for time in [0, *(min(horizon, _PILOT_STEPS * step) * _LOOKS if turn else ())]:
                swarm.advance(time)
                seen.append(pilot.steepness(swarm.ensemble, values := swarm.values(), swarm.random))
                swarm.place(values)
        usual = np.quantile(seen, _USUAL, axis=0)  # one close pass by a pole is left to the adaptive step
        stiffness, drift = np.fmax((1 / horizon, 1 / math.sqrt(horizon)), usual)
        stiffness = max(stiffness, seen[0][0] / max(1, seen[0][1] / (_THRESHOLD_OVER_DRIFT * drift)))  # so is the start
        if turn and step * stiffness < 2 * _COARSEST:
            break
        step = max(min(_COARSEST / stiffness, horizon / _FEWEST_STEPS), step / 16 * (turn > 0))
    return float(stiffness), float(drift)
