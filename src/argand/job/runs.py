"""One run in its directory: beginning it, going on with it, and reading it."""

import math
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from argand.analysis.verdict import Check
from argand.errors import DamagedFile, InputError
from argand.job import configurations, criteria, dirac, eigenvalues, levels, norms, runfile, strengths
from argand.job.criteria import Criterion
from argand.job.driver import Driver
from argand.job.levels import Level
from argand.job.resources import Hardware
from argand.job.result import Result
from argand.job.schedule import Schedule
from argand.job.settings import FREE_KEYS, Settings
from argand.job.spread import Spread
from argand.job.stopping import Stop
from argand.job.world import World
from argand.report.progress import Watch, watching
from argand.storage import checkpoint, directory
from argand.storage.history import started_with
from argand.version import __version__

_REPORT_KEYS = ("langevin.thermalise", "cooling.limit")
_FIRST_TURN = 20.0  # seconds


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
            norms.admit(settings.process, self.world.size)
            Spread(settings.process, self.hardware, self.world)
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
            _write_run_file(path, settings)
            return self._go_on(path, settings)

    def resume(self, path: Path, keys: Mapping[str, Any]) -> Result:
        stored_settings(path)
        with directory.locked(path):
            settings = _changed(stored_settings(path), keys, FREE_KEYS)
            return self._go_on(path, settings)

    def _go_on(self, path: Path, settings: Settings) -> Result:
        """A stabilised run is repeated at weaker strengths for as long as that changes it."""
        result, weaker = self._at_one_strength(path, settings), list[Result]()
        while result.needs_weaker and (folder := strengths.folder_of(path, len(weaker) + 1)) and not self.stop.due():
            settings = _weakened(folder, result.settings, len(weaker) + 1)
            if not (folder / directory.RUN_FILE).exists():
                with directory.writing_to(folder):
                    folder.mkdir(exist_ok=True)
                _write_run_file(folder, settings)
            weaker.append(replace(self, criteria=())._at_one_strength(folder, settings))
            result = Result(path, result.levels, weaker[-1].trouble, weaker=weaker)
        unread = not result.trouble and strengths.folder_of(path, len(weaker) + 1).exists()
        return _read(path, result.settings) if unread else result

    def _at_one_strength(self, path: Path, settings: Settings) -> Result:
        """Adds a level while the step's bias is in doubt, and time while the errors are too large."""
        self.stop.minutes, count = settings.langevin.minutes, levels.count_in(path, settings)
        seen = checkpoint.reached(path) or 0
        with watching(path, settings.process.measure_every, settings.model.observed, self.progress) as watch:
            while True:
                found, trouble = self._in_turns(path, settings, count, watch)
                settings = found[0].settings
                if self.criteria and found[0].history.shape[0] > seen:
                    criteria.save(path, self.criteria, seen := found[0].history.shape[0])
                result = Result(path, found, trouble)
                interrupted = self.stop.due() or not all(level.finished for level in found)
                if result.complete and not result.stopped_by:
                    dirac.save(path, found[0], self.stop)
                if result.complete or result.stopped_by or interrupted:
                    return result
                if result.needs_finer_step:
                    count += 1
                else:
                    settings = replace(settings, langevin=replace(settings.langevin, time=result.time_needed))

    def _in_turns(self, path: Path, settings: Settings, count: int, watch: Watch) -> tuple[list[Level], Check | None]:
        """The first level goes ahead for a while and the others catch up, so that a stop finds them about even."""
        found: list[Level] = []
        done = [0] * count

        def watch_all(level: int, rows_done: int, expected: int, rows: np.ndarray) -> None:
            done[level] = rows_done
            watch(min(expected, sum(n << k for k, n in enumerate(done)) // (2**count - 1)), expected, rows)

        while True:
            now, before, found, trouble = time.monotonic(), found, [], None
            turn = now + min(max(_FIRST_TURN, now - self.stop.began), self.stop.left / 2**count)
            for level in range(count):
                if before and before[level].finished:
                    found.append(before[level])
                    continue
                ahead = found[0] if found else None
                pause = partial(_has_had_its_turn, ahead, done[0], turn if count > 1 else math.inf)
                halted = bool(trouble) or any(one.survey.failed for one in found) or (bool(level) and self.stop.due())
                own = levels.settings_of(settings, level, count)
                one, fault = self._advance(path, settings, level, own, None if halted else pause, watch_all)
                found, trouble, done[level] = [*found, one], trouble or fault, one.history.shape[0]
                settings = found[0].settings
            over = all(one.finished for one in found) or any(one.survey.failed for one in found)
            idle = [one.history.shape for one in before] == [one.history.shape for one in found]
            if over or idle or trouble or self.stop.due():
                return found, trouble

    def _advance(
        self,
        path: Path,
        run: Settings,
        level: int,
        settings: Settings,
        pause: Callable[[int], bool] | None,
        watch: Callable[..., None],
    ) -> tuple[Level, Check | None]:
        """With no `pause`, it is only read."""
        folder = levels.folder_of(path, level)
        began, history, schedule = time.monotonic(), levels.history_of(folder, settings), Schedule(settings)
        at_its_end = checkpoint.reached(folder) in (None, history.shape[0]) and schedule.finished(history)
        at_its_end &= not eigenvalues.wanted(settings.model) or eigenvalues.load(folder, history.shape[0]) is not None
        if not pause or at_its_end or (history.last["age"] < 0).any():
            return Level(settings, history, schedule.last), None
        settings.model.check_runnable(cooled=False)
        norms.admit(settings.process, self.world.size)
        settings = settings.limited()
        ensemble = Spread(settings.process, self.hardware, self.world, () if level else self.criteria)
        rows = _restore(folder, settings, ensemble, history.shape[0])
        if rows is None:
            ensemble.start()
            if settings.process.starts_from_file:
                configurations.load_start(ensemble)
        if (run := run if level else settings) != stored_settings(path):
            _write_run_file(path, run)
        with directory.writing_to(folder):
            folder.mkdir(exist_ok=True)
        return Driver(folder, settings, ensemble, history.first(rows or 0), self.stop, began).run(
            partial(watch, level), rows is None, pause
        )


def _has_had_its_turn(ahead: Level | None, rows_before: int, until: float, rows: int) -> bool:
    """A turn is at least one measurement long."""
    if ahead:
        return not ahead.finished and rows >= ahead.history.shape[0]
    return rows > rows_before and time.monotonic() > until


def report(path: Path, keys: Mapping[str, Any]) -> Result:
    stored = stored_settings(path)
    settings = _changed(stored, keys, _REPORT_KEYS)
    if settings.process.limit > stored.process.limit:
        raise InputError(f"cooling.limit can only be lowered: replicas were retired at {stored.process.limit:g}")

    as_planned = _read(path, stored)
    return as_planned if settings == stored else _read(path, settings, as_planned.finished)


def _read(path: Path, run: Settings, finished: bool | None = None) -> Result:
    count, weaker = levels.count_in(path, run), list[Result]()
    each = [levels.settings_of(run, level, count) for level in range(count)]
    found = [Level(one, levels.history_of(levels.folder_of(path, k), one)) for k, one in enumerate(each)]
    result = Result(path, found, finished=finished)
    while result.strengths.need_another and (folder := strengths.folder_of(path, len(weaker) + 1)).exists():
        weaker.append(_read(folder, _weakened(folder, run, len(weaker) + 1)))
        result = Result(path, found, finished=finished, weaker=weaker)
    return result


def _weakened(folder: Path, run: Settings, number: int) -> Settings:
    """Under `precision` it may have found a longer time of its own."""
    settings = strengths.settings_of(run, number)
    if not (settings.langevin.precision and (folder / directory.RUN_FILE).exists()):
        return settings
    return replace(settings, langevin=replace(settings.langevin, time=max(run.time, stored_settings(folder).time)))


def _restore(path: Path, settings: Settings, ensemble: Spread, rows_stored: int) -> int | None:
    """Puts the ensemble where the newest sound checkpoint is, and says at which row. None if the run has not begun."""
    damage = []
    for file in checkpoint.newest_first(path):
        try:
            run_file, clocks, rows = checkpoint.load(file, ensemble.configurations())
        except DamagedFile as error:
            damage.append((file, error))
            continue
        settings.refuse_changes_from(Settings.stored(runfile.parse(run_file, str(file))))
        if rows > rows_stored:
            raise DamagedFile(
                f"{path / directory.HISTORY} has lost rows: it has {rows_stored}, and {file} is at {rows}"
            )
        for damaged, reason in damage:
            warnings.warn(f"{reason}. Going on from {file.name}, to the same result.", stacklevel=1)
            damaged.replace(damaged.with_suffix(".damaged"))
        ensemble.restore(clocks)
        return rows
    if damage or rows_stored:
        cause = damage[0][1] if damage else f"{path} has no checkpoint"
        raise DamagedFile(f"{cause}. `report` still reads the run, and running {path / directory.RUN_FILE} repeats it.")
    return None


def stored_settings(path: Path) -> Settings:
    if not (path / directory.RUN_FILE).is_file():
        raise InputError(f"{path} is not a run directory: it has no {directory.RUN_FILE}")
    original = started_with(path / directory.HISTORY)  # first: a starting job writes the run file before this
    settings = Settings.stored(runfile.load(path / directory.RUN_FILE))
    if original:
        settings.refuse_changes_from(Settings.stored(runfile.parse(original, str(path))))
    return settings.resolved()


def _changed(stored: Settings, keys: Mapping[str, Any], allowed: tuple[str, ...]) -> Settings:
    settings = Settings.read(runfile.with_keywords(stored.tables(), keys)).resolved()
    settings.refuse_changes_from(stored, allowed)
    return settings


def _write_run_file(path: Path, settings: Settings) -> None:
    directory.write_text(path / directory.RUN_FILE, f"# Resolved by argand {__version__}\n{settings.text()}")
