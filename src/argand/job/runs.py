"""One run in its directory: beginning it, and going on with it."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from argand.analysis.verdict import Check
from argand.dynamics import defaults
from argand.dynamics.process import Process
from argand.errors import CannotWrite, InputError
from argand.job import attempts, configurations, criteria, examinations, levels, planning, precision, remedies, stored
from argand.job.averaging import Averaging
from argand.job.criteria import Criterion
from argand.job.driver import storage_failure
from argand.job.planning import Need
from argand.job.remedies import Remedy
from argand.job.resources import Hardware
from argand.job.result import Result
from argand.job.settings import Settings
from argand.job.spread import Spread
from argand.job.stopping import Stop
from argand.job.strengths import Strengths
from argand.job.trial import Trial
from argand.job.turns import Turns
from argand.job.world import World
from argand.report.progress import preparing, watching
from argand.report.streams import log
from argand.storage import checkpoint, directory


@dataclass(frozen=True)
class Job:
    """Where runs are carried out, and until when."""

    world: World
    hardware: Hardware
    stop: Stop
    progress: bool
    criteria: Sequence[Criterion] = ()
    later: float = 0.0  # the work that follows a run, in units of it

    def resolved(self, given: Settings) -> Settings:
        self.stop.minutes = given.langevin.minutes
        with preparing("finding the step in a pilot run; a first run compiles its kernels", self.progress):
            return given.resolved(partial(defaults.in_flat_space, due=self.stop.due))

    def admit(self, *runs: Settings) -> None:
        """Refuses what cannot be run, before anything is written."""
        criteria.admit(self.criteria)
        processes = [settings.process for settings in runs]
        for settings in runs:
            settings.model.check_runnable(settings.process.cooled)
        for settings in {(settings.size, settings.process.own_norm): settings for settings in runs}.values():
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
            stored.write_settings(path, settings := self._watched(settings))
            return self._go_on(path, path, settings)

    def resume(self, path: Path, keys: Mapping[str, Any]) -> Result:
        directory.refuse_unless_begun(path, directory.RUN_FILE)
        with directory.locked(path):
            self.stop.signals.hold(path)
            folder, settings = stored.resumed(path, keys)
            return self._go_on(path, folder, self._watched(settings))

    def _watched(self, settings: Settings) -> Settings:
        """The user's criteria could not forget an attempt."""
        return settings.having(retry=()) if self.criteria else settings

    def _go_on(self, path: Path, folder: Path, settings: Settings) -> Result:
        """From the attempt in that folder."""
        try:
            while True:
                found, trouble = self._at_all_strengths(folder, settings)
                if trouble or self.stop.due() or not isinstance(remedy := stored.need_of(found), Remedy):
                    return stored.result(path, found, trouble)
                again = remedy.applied(found.begun[0].settings)
                self._announce(remedy, next_folder := attempts.another(path))
                stored.write_settings(next_folder, again)
                folder, settings = next_folder, again
        except precision.OutOfReach as cost:
            raise InputError(
                f"langevin.precision = {settings.goal:g} would take {cost}. What was measured is in {path}: "
                "resume it with a larger langevin.precision, or with langevin.precision = inf for none"
            ) from None
        except CannotWrite as error:  # between levels, when all that was measured is stored
            return stored.result(path, stored.read(folder, settings), storage_failure(error))

    def _announce(self, remedy: Remedy, folder: Path) -> None:
        remedy.note(folder)
        if self.progress:
            log(remedies.noted(folder)[-1])

    def _at_all_strengths(self, path: Path, settings: Settings) -> tuple[Strengths, Check | None]:
        """A stabilised run is repeated at weaker strengths for as long as that changes it."""
        first, trouble = self._at_one_strength(path, settings)

        def repeat(before: Strengths, folder: Path, weaker: Settings) -> Trial | None:
            nonlocal trouble
            if trouble or self.stop.due() or stored.need_of(before) is not Need.WEAKER_RUN:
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
        """Adds a level while the step's bias is in doubt, and time while the errors or the checks ask for it."""
        self.stop.minutes, count = settings.langevin.minutes, levels.count_in(path, settings)
        record = criteria.Record(path, self.criteria, seen := checkpoint.reached(path) or 0)
        record.note(seen)
        with watching(path, settings.model.observed, self.progress) as watch:
            watch.later = later = self.later + bool(settings.process.stabilisation and settings.langevin.step_check)
            while True:
                found, trouble = Turns(path, settings, count, self._ensemble_for, self.stop, record.note).take(watch)
                trial = Trial(found)
                record.conclude(trial.rows)
                need = planning.at_one_strength(trial, own := criteria.load(path, trial.rows))
                if trial.awaits_examination and not trouble and need is not Need.FINER_STEP and not _is_anew(need):
                    examinations.carry_out(trial, partial(self._ensemble_for, level=1), self.stop.overdue)
                    need = planning.at_one_strength(trial, own)
                if trouble or self.stop.due():
                    return trial, trouble
                if isinstance(need, Remedy) and need.cause == "precision":
                    precision.refuse_if_out_of_reach(trial)
                if need is Need.FINER_STEP:
                    settings, count = trial.settings, count + 1
                elif isinstance(need, Remedy) and not need.anew:
                    settings = trial.settings.having(time=need.keys["langevin.time"])
                    beyond = precision.growth(trial) * trial.settings.time / settings.time
                    watch.later = (1 + later) * max(1, beyond) - 1
                    if need.cause != "precision":
                        self._announce(need, path)
                else:
                    return trial, None

    def _ensemble_for(self, process: Process, level: int) -> Spread:
        return Averaging(process, self.hardware, self.world, () if level else self.criteria)


def _is_anew(need: Need | Remedy) -> bool:
    return isinstance(need, Remedy) and need.anew
