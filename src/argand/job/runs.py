"""One run in its directory: beginning it, and going on with it."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from argand.analysis.verdict import Check
from argand.dynamics.process import Process
from argand.errors import CannotWrite
from argand.job import configurations, criteria, examinations, levels, planning, stored
from argand.job.averaging import Averaging
from argand.job.criteria import Criterion
from argand.job.driver import storage_failure
from argand.job.planning import Need
from argand.job.resources import Hardware
from argand.job.result import Result
from argand.job.settings import FREE_KEYS, Settings
from argand.job.spread import Spread
from argand.job.stopping import Stop
from argand.job.strengths import Strengths
from argand.job.trial import Trial
from argand.job.turns import Turns
from argand.job.world import World
from argand.report.progress import watching
from argand.storage import checkpoint, directory


@dataclass(frozen=True)
class Job:
    """Where runs are carried out, and until when."""

    world: World
    hardware: Hardware
    stop: Stop
    progress: bool
    criteria: Sequence[Criterion] = ()

    def admit(self, *runs: Settings) -> None:
        """Refuses what cannot be run, before anything is written."""
        criteria.admit(self.criteria)
        processes = [settings.process for settings in runs]
        for settings in runs:
            settings.model.check_runnable(settings.process.cooled)
            Averaging(settings.process, self.hardware, self.world)
        for name in dict.fromkeys(name for settings in runs for name in settings.unused_parameters()):
            warnings.warn(f"model.parameters.{name} is never used", stacklevel=1)
        for process in {
            (p.start, p.model.shape, p.model.site_shape, p.unitary, p.replicas): p
            for p in processes
            if p.starts_from_file
        }.values():
            configurations.verify_start(self.world, process)

    def begin(self, path: Path | None, settings: Settings) -> Result:
        self.admit(settings)
        with directory.claimed(path, settings.model.kind) as path:
            self.stop.signals.hold(path)
            stored.write_settings(path, settings)
            return self._go_on(path, settings)

    def resume(self, path: Path, keys: Mapping[str, Any]) -> Result:
        directory.refuse_unless_begun(path, directory.RUN_FILE)
        with directory.locked(path):
            self.stop.signals.hold(path)
            return self._go_on(path, stored.changed(stored.settings_in(path), keys, FREE_KEYS))

    def _go_on(self, path: Path, settings: Settings) -> Result:
        try:
            return Result(path, *self._at_all_strengths(path, settings))
        except CannotWrite as error:  # between levels, when all that was measured is stored
            return Result(path, stored.read(path, settings), storage_failure(error))

    def _at_all_strengths(self, path: Path, settings: Settings) -> tuple[Strengths, Check | None]:
        """A stabilised run is repeated at weaker strengths for as long as that changes it."""
        first, trouble = self._at_one_strength(path, settings)

        def repeat(before: Strengths, folder: Path, weaker: Settings) -> Trial | None:
            nonlocal trouble
            if trouble or self.stop.due() or stored.need_of(path, before) is not Need.WEAKER_RUN:
                return None
            if not (folder / directory.RUN_FILE).exists():
                with directory.writing_to(folder):
                    folder.mkdir(exist_ok=True)
                stored.write_settings(folder, weaker)
            trial, trouble = replace(self, criteria=())._at_one_strength(folder, weaker)
            return trial

        strengths = stored.with_weaker(path, first, repeat)
        return strengths, trouble

    def _at_one_strength(self, path: Path, settings: Settings) -> tuple[Trial, Check | None]:
        """Adds a level while the step's bias is in doubt, and time while the errors are too large."""
        self.stop.minutes, count = settings.langevin.minutes, levels.count_in(path, settings)
        record = criteria.Record(path, self.criteria, seen := checkpoint.reached(path) or 0)
        record.note(seen)
        with watching(path, settings.process.measure_every, settings.model.observed, self.progress) as watch:
            while True:
                found, trouble = Turns(path, settings, count, self._ensemble_for, self.stop, record.note).take(watch)
                trial = Trial(found)
                record.conclude(trial.rows)
                need = planning.at_one_strength(trial, own := criteria.load(path, trial.rows))
                if trial.awaits_examination and not trouble and need is not Need.FINER_STEP:
                    examinations.carry_out(trial, partial(self._ensemble_for, level=1), self.stop.overdue)
                    need = planning.at_one_strength(trial, own)
                if trouble or self.stop.due() or need not in (Need.FINER_STEP, Need.MORE_TIME):
                    return trial, trouble
                if need is Need.FINER_STEP:
                    settings, count = trial.settings, count + 1
                else:
                    settings = trial.settings.lasting(planning.time_for_precision(trial))

    def _ensemble_for(self, process: Process, level: int) -> Spread:
        return Averaging(process, self.hardware, self.world, () if level else self.criteria)
