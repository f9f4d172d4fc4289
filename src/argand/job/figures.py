"""The figures of a run. Matplotlib is slow to import, so each figure imports its own module."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from argand.analysis.checks.boundary import Curve
from argand.analysis.estimates import Estimate
from argand.dynamics import kernels
from argand.errors import CannotRead, DamagedFile
from argand.formulas.calculus import gradient
from argand.formulas.graph import ZERO, variable
from argand.job.levels import Level, folder_of
from argand.models import Formula, RandomMatrix
from argand.models.observables import OF_SOLVER
from argand.report.flow import Drift
from argand.report.traces import Traces
from argand.storage import checkpoint
from argand.storage.files import reading

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from argand.job.result import Result

_MOST_DRAWN, _MOST_POSITIONS = 6, 4000  # observables in a figure; replicas of one level
_LONGEST_DRIFT = 3000  # operations, beyond which its flow takes too long


def _array_of(name: str) -> str | None:
    return found[1] if (found := re.fullmatch(r"(.+)\[[\d,]+]", name)) else None


def handful(names: Iterable[str]) -> list[str]:
    """The first few, with one entry of each array."""
    firsts: dict[tuple[bool, str], str] = {}
    for name in names:
        firsts.setdefault((bool(array := _array_of(name)), array or name), name)
    return list(firsts.values())[:_MOST_DRAWN]


def _drawn(result: Result) -> dict[str, Estimate]:
    return {name: result[name] for name in handful(result)}


def _shown_level(result: Result) -> Level:
    """The first, unless another ran away."""
    return next((level for level in result.trial.begun if level.survey.failed), result.trial.begun[0])


def _traces(level: Level, names: Iterable[str]) -> Traces:
    return Traces.of(level.survey.sample, list(names), level.settings.process.measure_every)


def _has_evidence(result: Result) -> bool:
    return bool(result.trial.finest.survey.kept) and not result.trial.ended


def _curves(result: Result) -> dict[str, Curve]:
    return result.trial.curves() if _has_evidence(result) and result.settings.process.probes else {}


def _positions(folder: Path, variables: int) -> np.ndarray:
    """[replica, variable], from the newest checkpoint that can be read."""
    for path in checkpoint.newest_first(folder):
        with suppress(DamagedFile, CannotRead), reading(path) as level:
            if level["variables"].shape[1:] == (1, variables):
                return level["variables"][:_MOST_POSITIONS, 0]
    return np.zeros((0, variables), complex)


def drift_of(model: Formula, kernel: kernels.Given) -> Drift:
    """H K + ∂H, of one variable."""
    [h] = kernels.formulas_in(model, kernel)
    formula = h * model.forces[0] + (gradient(h).get(variable(0, (0,)), ZERO) if h.varies else ZERO)
    return lambda z: model.value_of(formula, z.reshape(-1, 1, 1)).reshape(z.shape) if z.size else z


def _arrays(result: Result) -> Figure:
    from argand.report.values import against_index

    arrays: dict[str, list[Estimate]] = {}
    for name, estimate in result.observables.items():
        if array := _array_of(name):
            arrays.setdefault(array, []).append(estimate)
    return against_index(dict(list(arrays.items())[:_MOST_DRAWN]))


def _histories(result: Result) -> Figure:
    from argand.report.histories import observables

    level, drawn = _shown_level(result), _drawn(result)
    return observables(_traces(level, drawn), drawn, level.settings.process.step)


def _tail(result: Result) -> Figure:
    from argand.report.evidence import tail

    return tail(result.trial.tail)


def _quarks(result: Result) -> Figure:
    from argand.report.quarks import singular_drift

    largest = result.trial.evidence[-1].largest if _has_evidence(result) else dict.fromkeys(OF_SOLVER, np.zeros(0))
    return singular_drift(result.trial.eigenvalues, largest["quark_drift"], largest["iterations"])


def _spectra(result: Result) -> dict[str, np.ndarray]:
    return result.levels[0].spectra if isinstance(result.settings.model, RandomMatrix) else {}


def _dirac(result: Result) -> Figure:
    from argand.report.dirac import with_and_without

    return with_and_without(_spectra(result), result.settings.process.cooled)


def _boundary(result: Result) -> Figure:
    from argand.report.evidence import boundary

    curves = _curves(result)
    plateaus_first = sorted(curves, key=lambda name: curves[name].plateau is None)
    return boundary({name: curves[name] for name in handful(plateaus_first)})


def _step(result: Result) -> Figure:
    from argand.report.values import against_step

    trial = result.trial
    drawn = {
        name: replace(trial.observables[name], verdict=result[name].verdict)
        for name in handful([*trial.unsettled, *result])
    }
    steps = [level.settings.process.step for level in trial.levels]
    return against_step(drawn, [level.observables for level in trial.levels], steps, trial.order)


def _strength(result: Result) -> Figure:
    from argand.report.values import against_strength

    return against_strength(handful(result), result.by_strength)


def _norm(result: Result) -> Figure:
    from argand.report.histories import norm

    return norm(_traces(_shown_level(result), ["norm"]), result.settings.process.limit)


def _plane(result: Result) -> Figure:
    from argand.report.plane import distribution

    model = result.settings.model
    assert isinstance(model, Formula)
    folders = [folder_of(result.trial.folder, k) for k in range(len(result.trial.begun))]
    points = np.concatenate([_positions(folder, model.size) for folder in folders])
    flows = model.size == 1 and model.instructions <= _LONGEST_DRIFT
    drift = drift_of(model, result.settings.process.kernel) if flows else None
    return distribution(dict(zip(model.variables, points.T, strict=True)), model.periodic, drift)


def plots(result: Result) -> dict[str, Callable[[Result], Figure]]:
    """Those that apply, in the report's order."""
    model, measured = result.settings.model, _shown_level(result).history.shape[0] > 0
    every = {
        "arrays": (_arrays, measured and any(map(_array_of, result))),
        "histories": (_histories, measured),
        "tail": (_tail, _has_evidence(result) and len(result.trial.tail.drifts) > 1),
        "quarks": (_quarks, model.noisy and (_has_evidence(result) or result.trial.eigenvalues is not None)),
        "boundary": (_boundary, bool(_curves(result))),
        "step": (_step, len(result.trial.levels) > 1),
        "strength": (_strength, bool(result.by_strength)),
        "dirac": (_dirac, bool(_spectra(result))),
        "norm": (_norm, measured),
        "plane": (_plane, isinstance(model, Formula) and model.size <= 2),
    }
    return {name: draw for name, (draw, applies) in every.items() if applies}
