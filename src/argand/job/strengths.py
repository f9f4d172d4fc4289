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
from argand.analysis.verdict import Check, named, too_short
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
    """The trials of a run and of its weaker repeats. Those count that have given errors, and one alone is as it is.

    If the process is lost as the strength falls, there is nothing to extrapolate to, and only the first counts.
    """

    def __init__(self, trials: Sequence[Trial]) -> None:
        self.begun, process = trials, trials[0].settings.process
        self.stabilised = bool(process.stabilisation) and not process.unitary
        self.lost = self.stabilised and (trials[-1].ended or trials[-1].astray)
        self.trials = list(takewhile(lambda trial: trial.gives_errors and not self.lost, trials)) or [trials[0]]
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
        if not wanted or self.lost or not all(trial.gives_errors for trial in self.begun):
            return False
        return len(self.trials) < 2 or bool(self._acting)

    def table(self) -> list[Trial]:
        """Those that have values to show against the strength."""
        return [trial for trial in self.begun if trial.levels[0].survey.kept] if self.stabilised else []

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
        if self.lost:
            norm = self.begun[-1].levels[0].survey.mean_norm
            fate = "the replicas run away" if self.begun[-1].ended else f"the norm rises to {norm:.2g}"
            detail += f" At the strength {strengths[-1]} {fate}, so the process has no sound limit without it."
            advice = f"The values are those at {strengths[0]}. Trust them only as far as another method bears them out."
        elif len(self.begun) == _MOST_RUNS:
            advice = "Run again with a smaller cooling.stabilisation."
        elif not self.weakest.settings.langevin.step_check:
            advice = "Resume with langevin.step_check = true."
        else:
            return too_short(name, detail)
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
