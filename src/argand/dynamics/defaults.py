"""What the program chooses when the run file does not. Nothing here depends on the machine or on the run's length."""

import math
from dataclasses import replace

import numpy as np

from argand.dynamics.ensemble import Ensemble
from argand.dynamics.process import Process
from argand.dynamics.schemes import SCHEMES
from argand.models import LinkModel

_STEP_BIAS = 0.16**2  # (step × stiffness) ^ order
_LONGEST_INTERVAL = 0.05
_FEW_LINKS = 128
_LOWEST_LIMIT, _LOWEST_TOTAL, _HEADROOM = 0.03, 4.0, 10
_PILOT_LINKS, _PILOT_ROWS, _PILOT_STEPS_PER_ROW = 1024, 20, 10


def _round_down(x: float, digits: tuple[float, ...]) -> float:
    exponent = math.floor(math.log10(x) + 1e-9)
    return max(value for digit in digits if (value := float(f"{digit}e{exponent}")) <= x * (1 + 1e-8))


def replicas(model: LinkModel) -> int:
    """Many where they are cheap; few where each costs a long thermalisation."""
    links = model.link_count
    return 32 if links <= _FEW_LINKS else 8 if links <= 2**14 else 4 if links <= 2**16 else 2 if links <= 2**19 else 1


def step(model: LinkModel, scheme: str) -> float:
    """The colours stand for the group's curvature, which limits even a free step. Few links can afford half."""
    size = _STEP_BIAS ** (1 / SCHEMES[scheme].order) / (model.stiffness + model.colours)
    return _round_down(size / 2 if model.link_count <= _FEW_LINKS else size, (1, 2, 2.5, 4, 5))


def interval(step: float) -> float:
    """A round number of steps between measurements."""
    return float(f"{step * _round_down(max(1, _LONGEST_INTERVAL / step), (1, 2, 5)):.15g}")


def limit(process: Process) -> float:
    """The norm at which a replica is retired: well above the level that a short, small, cold pilot run settles at.

    That level is the response to the imaginary part of the drift, before any instability has had time to grow.
    On a small lattice one link's excursion moves the mean, so the limit is higher there.
    """
    if process.sweeps == 0 or process.group.unitary:
        return math.inf
    model = process.model.miniature()
    size, count = step(model, "second-order"), min(32, -(-_PILOT_LINKS // model.link_count))
    trial = replace(process, model=model, replicas=count, seed=0, start="cold", sweeps=None, adaptive=True)
    pilot = Ensemble(replace(trial, step=size, measure_every=size * _PILOT_STEPS_PER_ROW, limit=math.inf))
    pilot.start()
    rows = pilot.advance(_PILOT_ROWS)[_PILOT_ROWS // 2 :]
    level = float(np.median(np.where(rows["age"] > 0, rows["norm"], math.inf)))
    wanted = max(_LOWEST_LIMIT, _LOWEST_TOTAL / process.model.link_count, _HEADROOM * level)
    return float(f"{min(wanted, replace(process, limit=math.inf).runaway):.1g}")
