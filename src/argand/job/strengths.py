"""Dynamical stabilisation biases a run. So the whole run is repeated at weaker strengths, and extrapolated to none.

The bias falls as a small power of the strength at first, and in proportion to it at last (arXiv:2405.20709). It also
levels off where the strength is overwhelming. The norm tells those two plateaus apart: only on the first has it stopped
growing while the pull is slow.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import numpy as np

from argand.analysis.estimates import Estimate
from argand.analysis.verdict import Check, named
from argand.dynamics.stabilisation import relaxation
from argand.job.levels import seed_for
from argand.job.settings import Settings
from argand.job.trial import Trial

_WEAKER, _MOST_RUNS = 100, 7
_REMAINDER, _DOUBT = 1 / 9, 1 / 6  # of the last change; they cover the powers from 1/3 to 1
_STEADY_NORM, _SMALL_DOUBT, _TIGHTER = 1.5, 0.75, 0.7


def folder_of(path: Path, run: int) -> Path:
    return path / f"weaker{run}"


def settings_of(settings: Settings, run: int) -> Settings:
    given, strength = settings.langevin, float(f"{settings.cooling.stabilisation / _WEAKER**run:.12g}")
    precision = given.precision and given.precision * _TIGHTER
    return replace(
        settings,
        langevin=replace(given, seed=seed_for(settings, f"weaker {run}"), precision=precision),
        cooling=replace(settings.cooling, stabilisation=strength),
        output=replace(settings.output, save_every=None),
    )


class Strengths:
    """The trials of a run and of its weaker repeats. Those count that have given errors, and one alone is as it is."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self.begun, process = trials, trials[0].settings.process
        self.stabilised = bool(process.stabilisation) and not process.unitary
        self.trials = list(takewhile(lambda trial: trial.gives_errors, trials)) or [trials[0]]
        self.weakest = self.trials[-1]
        self.observables = {
            name: at_no_strength([trial.observables[name] for trial in self.trials]) for name in process.model.observed
        }

    @property
    def _acting(self) -> list[str]:
        """What still depends on the strength, of two runs or more."""
        before, last = (trial.finest.survey.mean_norm or 0 for trial in self.trials[-2:])
        moving = [name for name in self.weakest.judged if _moves(*(t.observables[name] for t in self.trials[-2:]))]
        process = self.weakest.settings.process
        strong = relaxation(process.stabilisation, last, *process.model.site_shape[:2]) > 1
        return moving + ["the norm"] * (strong or last > _STEADY_NORM * before)

    @property
    def need_another(self) -> bool:
        wanted = self.stabilised and self.weakest.settings.langevin.step_check and len(self.begun) < _MOST_RUNS
        return wanted and all(one.gives_errors for one in self.begun) and (len(self.trials) < 2 or bool(self._acting))

    def checks(self) -> list[Check]:
        """The result rests on the weakest run, so it is the one on trial."""
        return [*self.weakest.checks, *([self._check()] if self.stabilised and not self.weakest.ended else [])]

    def _check(self) -> Check:
        name, strengths = "stabilisation", [f"{trial.settings.process.stabilisation:g}" for trial in self.begun]
        detail = "Dynamical stabilisation changes the process, and its bias is not in the errors."
        if len(self.trials) > 1:
            detail = f"Extrapolated to none from the strengths {', '.join(strengths[: len(self.trials)])}."
            if not self._acting:
                return Check(name, "passed", f"{detail} The errors include what may remain.")
            detail += f" There it still changes {named(self._acting)}."
        if len(self.begun) > 1 and self.begun[-1].ended:
            detail += f" At the strength {strengths[-1]} the replicas run away."
            advice = "The process has no sound limit without it. Move to a weaker coupling or a milder sign problem."
        elif len(self.begun) == _MOST_RUNS:
            advice = "Run again with a smaller cooling.stabilisation."
        else:
            advice = "Resume, for long enough to give errors"
            advice += "." if self.weakest.settings.langevin.step_check else ", with langevin.step_check = true."
        return Check(name, "inconclusive", detail, advice)


def _change(before: Estimate, last: Estimate) -> np.ndarray:
    return np.array([last.value, before.value], complex)[:, None].view(float).T @ [1, -1]


def _moves(before: Estimate, last: Estimate) -> bool:
    allowed = _SMALL_DOUBT * np.array(at_no_strength([before, last]).statistical) + 1e-12 * abs(last.value or 0)
    return bool((_DOUBT * abs(_change(before, last)) > allowed).any())


def at_no_strength(estimates: Sequence[Estimate]) -> Estimate:
    """From the weakest two."""
    if len(estimates) < 2:
        return estimates[0]
    before, last = estimates[-2:]
    if not (before.error and last.error):
        return replace(last, error=None)
    change = _change(before, last)
    statistical = np.hypot((1 + _REMAINDER) * np.array(last.statistical), _REMAINDER * np.array(before.statistical))
    error = np.hypot(np.hypot(statistical, last.step_bias or 0), _DOUBT * change)
    value = (last.value or 0) + _REMAINDER * complex(*change)
    return replace(last, value=value, error=tuple(error.tolist()), extrapolated_error=tuple(statistical.tolist()))
