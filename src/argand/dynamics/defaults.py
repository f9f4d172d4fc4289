"""What the program chooses when the run file does not. Nothing here depends on the machine or on the run's length."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from argand.dynamics import pilot
from argand.dynamics.ensemble import Ensemble
from argand.dynamics.process import ONE_DRIFT, Process
from argand.dynamics.schemes import SCHEMES
from argand.errors import InputError
from argand.models import LinkModel, MatrixModel, Model
from argand.models.matrices.model import Scales

LATTICE_TIME = 100.0
_STEP_BIAS, _FLAT_STEP_BIAS = 0.16**2, 0.06**2  # (step × stiffness) ^ order
_MATRIX_STEP_BIAS = 0.1**2
_STABLE = 0.75  # step × stiffness. Twice that is still safe, since the limit is 2.
_STEPS, _FINER_STEPS = (1, 2, 2.5, 4, 5), (1, 1.25, 1.6, 2, 2.5, 3.2, 4, 5, 6.4, 8)
_LONGEST_INTERVAL, _FEWEST_STEPS = 0.05, 10  # measurements of a field or of quarks cost as much as a few steps
_FEW_LINKS, _VALUES_PER_ROW = 128, 2**16
_WEAK_COUPLING = 9  # the plaquettes' stiffness over the group's curvature
_ROWS, _THRESHOLD_OVER_DRIFT, _SPREAD_OVER_WIDTH = 300, 2.5, 1.5
_LOWEST_LIMIT, _LOWEST_TOTAL, _HEADROOM = 0.03, 4.0, 10
_PILOT_LINKS, _PILOT_ROWS, _PILOT_STEPS_PER_ROW = 1024, 20, 10


def _round_down(x: float, digits: tuple[float, ...]) -> float:
    exponent = math.floor(math.log10(x) + 1e-9)
    return max(value for digit in digits if (value := float(f"{digit}e{exponent}")) <= x * (1 + 1e-8))


def is_lattice(model: Model) -> bool:
    """Whether Langevin time has its usual scale. If not, a pilot run finds it."""
    return isinstance(model, LinkModel) or len(model.shape) > 1


def replicas(model: Model) -> int:
    """Many where they are cheap; few where each costs a long thermalisation, or very many observables."""
    by_size = {_FEW_LINKS: 32, 2**12: 8, 2**16: 4, 2**19: 2, math.inf: 1}
    if not is_lattice(model):
        by_size = {2: 1024, 4: 512, 16: 256, 128: 64, 1024: 32, math.inf: 8}
    if isinstance(model, MatrixModel):
        by_size = {64: 64, 256: 32, 1024: 16, math.inf: 8}
    affordable = max(32, _VALUES_PER_ROW >> (len(model.observed) - 1).bit_length())
    return min(affordable, next(count for size, count in by_size.items() if model.size <= size))


def start(model: Model) -> str:
    if isinstance(model, LinkModel) and model.feels_centre:
        return "favoured"
    return "apart" if is_lattice(model) else "hot"


def scheme(model: Model, disturbed: bool) -> str:
    """The quickest gains where many links oscillate weakly, with no stabilisation or imaginary noise to disturb them.
    Elsewhere its long steps have a bias of a percent, or raise the norm and the drift's tail."""
    if not isinstance(model, LinkModel) or model.size <= _FEW_LINKS or model.noisy or disturbed:
        return "second-order"
    return ONE_DRIFT if model.plaquette_stiffness >= _WEAK_COUPLING * model.colours else "second-order"


def _largest_step(bias: float, scheme: str, stiffness: float, checked: bool) -> float:
    """A step that is checked against half of it can be twice as large."""
    return _round_down(bias ** (1 / SCHEMES[scheme].order) / stiffness, _STEPS) * (1 + checked)


def step(model: LinkModel, scheme: str, checked: bool = False) -> float:
    """The colours stand for the group's curvature, which limits even a free step. Few links can afford half."""
    care = 2 if model.size <= _FEW_LINKS else 1
    if scheme == ONE_DRIFT:  # stiffness alone leaves it no bias, but a long step raises the norm
        rate = max(model.stiffness / _STABLE, model.stiffness + 5 * model.colours + 25 * model.imaginary_stiffness)
        return _round_down(1 / (care * rate), _FINER_STEPS) * (1 + checked)
    return _largest_step(_STEP_BIAS, scheme, care * (model.stiffness + model.colours), checked)


def interval(step: float, longest: float) -> float:
    """A round number of steps between measurements."""
    return float(f"{step * _round_down(max(1, longest / step), (1, 2, 5)):.15g}")


def interval_for(model: Model, scheme: str, step: float) -> float:
    """On a lattice."""
    costly = model.noisy or not isinstance(model, LinkModel)
    fewest = _FEWEST_STEPS if costly else _FEWEST_STEPS // 2 if scheme == ONE_DRIFT else 1
    return interval(step, max(_LONGEST_INTERVAL, fewest * step))


def for_heun(process: Process, checked: bool) -> dict[str, Any]:
    """Keys of [langevin], in place of the quickest scheme's."""
    assert isinstance(process.model, LinkModel)
    size = step(process.model, scheme := "second-order", checked)
    return {
        "scheme": scheme,
        "adaptive": True,
        "step": size,
        "measure_every": interval_for(process.model, scheme, size),
    }


def untried(process: Process, given_step: float | None, checked: bool) -> dict[str, float]:
    """Stand-ins for the keys that a pilot run would give."""
    size = given_step or 1.0
    return {
        "step": size,
        "measure_every": size,
        "time": size,
        "drift_threshold": 1.0,
        "spread": float(process.scatters),
    }


def in_flat_space(
    process: Process, given_step: float | None, checked: bool, due: Callable[[], bool] = bool
) -> dict[str, float]:
    """Keys of [langevin], from a pilot run. The process's own step and interval do not matter."""
    if isinstance(process.model, MatrixModel):
        return _for_matrices(process, process.model.scales, given_step, checked)
    lattice = is_lattice(process.model)
    found = pilot.scales(replace(process, model=process.model.miniature(), norm=None), not lattice, due)
    bias = _STEP_BIAS if lattice else _FLAT_STEP_BIAS
    size = given_step or _largest_step(bias, process.scheme, found.stiffness, checked)
    if size < pilot.SMALLEST_STEP:
        raise InputError(f"the drift is too steep for a step of {pilot.SMALLEST_STEP:g}: rescale the variables")
    return {
        "step": size,
        "measure_every": interval_for(process.model, process.scheme, size)
        if lattice
        else interval(size, 0.6 * found.memory),
        "time": _round_down(_ROWS * 0.5 * found.memory, (1, 1.5, 2, 3, 5, 7)),
        "drift_threshold": float(f"{_THRESHOLD_OVER_DRIFT * max(found.drift, 1e-6):.2g}"),
        "spread": float(f"{_SPREAD_OVER_WIDTH * found.width:.1g}") if process.scatters else 0.0,
    }


def _for_matrices(process: Process, scales: Scales, given_step: float | None, checked: bool) -> dict[str, float]:
    """From the model's own estimates. Starts are a quarter as wide as equilibrium, up to twice as wide."""
    stiffness = max(scales.stiffness, (process.decoupled_kernel - 1) / scales.memory)
    size = given_step or _largest_step(_MATRIX_STEP_BIAS, process.scheme, stiffness, checked)
    return {
        "step": size,
        "measure_every": interval(size, max(scales.memory / 4, _FEWEST_STEPS / 2 * size)),
        "time": _round_down(scales.time, (1, 1.5, 2, 3, 5, 7)),
        "drift_threshold": float(f"{_THRESHOLD_OVER_DRIFT * scales.drift:.2g}"),
        "spread": float(f"{scales.width / 4:.2g}") if process.scatters else 0.0,
    }


def lowest_limit(model: Model) -> float:
    return max(_LOWEST_LIMIT, _LOWEST_TOTAL / model.size)


def limit(process: Process) -> float:
    """The norm at which links are retired: well above the level that a short, small, cold pilot run settles at.

    That level is the response to the imaginary part of the drift, before any instability has had time to grow.
    On a small lattice one link's excursion moves the mean, so the limit is higher there.
    """
    model = process.model.miniature()
    if not (isinstance(model, LinkModel) and process.cooled):
        return math.inf
    if process.stabilisation:  # it is meant for norms that the limit would not allow
        return replace(process, limit=math.inf).runaway
    size, count = step(model, "second-order"), min(32, -(-_PILOT_LINKS // model.size))
    trial = replace(
        process, model=model, replicas=count, seed=0, start="cold", sweeps=None, norm=None, adaptive=True, probes=False
    )
    ensemble = Ensemble(
        replace(trial, step=size, measure_every=size * _PILOT_STEPS_PER_ROW, limit=math.inf, stabilisation=0.0)
    )
    ensemble.start()
    rows = ensemble.advance(_PILOT_ROWS)[_PILOT_ROWS // 2 :]
    level = float(np.median(np.where(rows["age"] > 0, rows["norm"], math.inf)))
    wanted = max(lowest_limit(process.model), _HEADROOM * level)
    return float(f"{min(wanted, replace(process, limit=math.inf).runaway):.1g}")
