"""A run's examination, in its directory. It holds for the rows that the run had when it was made."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from argand.analysis.checks.doubts import Doubt, Examination
from argand.dynamics.process import Process
from argand.errors import DamagedFile
from argand.examination.examine import examine
from argand.examination.side_run import MOST_BYTES, Interrupted, Run, SideRun
from argand.job.levels import Level
from argand.job.spread import Spread
from argand.reweighting import glance
from argand.storage import checkpoint, directory, spectra
from argand.storage.files import reading
from argand.storage.slabs import stored_in

if TYPE_CHECKING:
    from argand.job.trial import Trial

_SMALL, _SOME, _MILD = 2**12, 16, 0.2  # variables; configurations; a sign


def _place(levels: Sequence[Level]) -> tuple[Path, int]:
    return levels[0].history.folder.with_name(directory.EXAMINATION), sum(level.history.shape[0] for level in levels)


def load(levels: Sequence[Level]) -> Examination | None:
    if not (arrays := spectra.load(*_place(levels))):
        return None
    found = json.loads(arrays["findings"].tobytes())
    return Examination(**found | {"doubts": [Doubt(**doubt) for doubt in found["doubts"]]})


def carry_out(trial: Trial, ensemble_for: Callable[[Process], Spread], due: Callable[[], bool]) -> None:
    """Unless the job must stop first. Of a run that has ended badly, only whether reweighting would do."""
    with suppress(Interrupted):
        if trial.ended:
            found = Examination(**_witness(trial))
        else:
            side = _side_run(trial, ensemble_for, due)
            found = replace(examine(side) if side else _LOST, **_witness(trial))
        path, rows = _place(trial.begun)
        text = np.frombuffer(json.dumps(asdict(found)).encode(), np.uint8)
        with directory.writing_to(path):
            spectra.save(path, trial.settings.text(), rows, {"findings": text}, "examination")
        trial.examined(found)


def _witness(trial: Trial) -> dict[str, Any]:
    if not (found := glance(trial.model, trial.settings.process.seed)):
        return {"sign": _rough_sign(trial)}
    passed = {
        name: [one.value.real, one.value.imag, *one.error]
        for name, one in found.observables.items()
        if one.verdict == "passed" and one.value is not None and one.error
    }
    return {"reweighted": passed, "sign": abs(found.sign.value or 0) if found.verdict == "passed" else None}


def _rough_sign(trial: Trial) -> float | None:
    """If it is mild, by the scatter of the phase over the last configurations, taken to the real manifold."""
    model, folder = trial.model, trial.folder
    if model.noisy or model.size > _SMALL or not checkpoint.reached(folder):
        return None
    with (
        suppress(DamagedFile, np.linalg.LinAlgError),
        reading(folder / checkpoint.NEWEST) as level,
        np.errstate(all="ignore"),
    ):
        actions = model.action_of(model.on_the_way(stored_in(level)[:_SOME], 0))
        if actions is not None and len(actions) >= 4 and (sign := np.exp(-actions.imag.var(ddof=1) / 2)) > _MILD:
            return float(sign)
    return None


def _side_run(trial: Trial, ensemble_for: Callable[[Process], Spread], due: Callable[[], bool]) -> SideRun | None:
    """From the coarsest level that has a sound checkpoint. Of a large lattice, only the first replicas go on."""
    trial.model.check_runnable(cooled=False)
    for level in (level for level in trial.levels if level.survey.kept):
        process = level.settings.process.unaveraged
        size = 16 * math.prod(process.model.shape) * math.prod(process.model.site_shape)
        ensemble = ensemble_for(replace(process, replicas=min(process.replicas, max(1, MOST_BYTES // (2 * size)))))
        for path in checkpoint.newest_first(level.history.folder.parent):
            with suppress(DamagedFile):
                _, clocks, _ = checkpoint.load(path, ensemble.configurations(), process.replicas)
                ensemble.restore(clocks)
                return SideRun(ensemble, _summary(trial, level), ensemble_for, due)
    return None


def _summary(trial: Trial, level: Level) -> Run:
    replicas, survey = trial.settings.process.replicas, level.survey
    counts = survey.kept, max(one.survey.kept for one in trial.levels[-2:]) // replicas, survey.sample.cut
    kept, rows, cut = (count * trial.settings.process.averaged for count in counts)
    means = partial(_by_replica, level, list(trial.finite))
    return Run(trial.finite, level.observables, kept, rows, replicas, cut, trial.is_real, means)


def _by_replica(level: Level, names: list[str]) -> dict[str, np.ndarray]:
    binned = level.sample.binned(names)
    return dict(zip(names, binned.sums.sum(axis=2) / np.maximum(binned.counts.sum(axis=1), 1), strict=True))


_LOST = Examination(
    {"examination": ""},
    [Doubt("examination", "No checkpoint is left, so no configuration could be examined.", "Repeat the run.")],
)
