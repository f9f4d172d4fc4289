"""The levels take turns. The first goes ahead and the others catch up, so that a stop finds them about even."""

import math
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from argand.analysis.verdict import Check
from argand.dynamics.process import Process
from argand.errors import DamagedFile
from argand.job import configurations, levels, runfile, spectra, stored
from argand.job.driver import Driver
from argand.job.levels import Level
from argand.job.schedule import Schedule
from argand.job.settings import Settings
from argand.job.spectra import Spectrum
from argand.job.spread import Spread
from argand.job.stopping import Stop
from argand.report.progress import Status, Watch
from argand.storage import checkpoint, directory
from argand.storage.history import StoredHistory

_FIRST_TURN = 20.0  # seconds


class Turns:
    """Of `count` levels. ensemble_for(process, level) gives the replicas of one.

    note(rows) is told before the first level writes a checkpoint.
    """

    def __init__(
        self,
        path: Path,
        run: Settings,
        count: int,
        ensemble_for: Callable[[Process, int], Spread],
        stop: Stop,
        note: Callable[[int], None],
    ) -> None:
        self._path, self._run, self._count, self._ensemble_for, self._stop = path, run, count, ensemble_for, stop
        self._note, self._done = note, [checkpoint.reached(levels.folder_of(path, k)) or 0 for k in range(count)]
        self._planned = [Schedule(levels.settings_of(run, k, count)).expected for k in range(count)]  # rows

    def take(self, watch: Status) -> tuple[list[Level], Check | None]:
        """Until all have finished, one has failed, or the job must stop."""
        found: list[Level] = []
        while True:
            before, (found, trouble) = found, self._round(found, watch)
            over = all(one.finished for one in found) or any(one.survey.failed for one in found)
            idle = [one.history.shape for one in before] == [one.history.shape for one in found]
            if over or idle or trouble or self._stop.due():
                return found, trouble

    def _round(self, before: list[Level], watch: Status) -> tuple[list[Level], Check | None]:
        now, stop, found, trouble = time.monotonic(), self._stop, list[Level](), None
        turn = min(max(_FIRST_TURN, now - stop.began), stop.left / 2**self._count) if self._count > 1 else math.inf
        for level in range(self._count):
            if before and before[level].finished:
                found.append(before[level])
                continue
            pause = partial(_has_had_its_turn, found[0] if found else None, self._done[0], now + turn)
            halted = bool(trouble) or any(one.survey.failed for one in found) or (bool(level) and stop.due())
            one, fault = self._advance(level, None if halted else pause, partial(self._watch_all, watch, level))
            found, trouble, self._done[level] = [*found, one], trouble or fault, one.history.shape[0]
            self._run = found[0].settings
        return found, trouble

    def _watch_all(self, watch: Status, level: int, done: int, expected: int, rows: np.ndarray) -> None:
        """Each level costs twice as much as the one before, and takes about as long to thermalise."""
        self._done[level], more = done, expected - self._planned[level]
        ends = [max(planned + more, had) for planned, had in zip(self._planned, self._done, strict=True)]
        so_far, in_all = (sum(count << k for k, count in enumerate(counts)) for counts in (self._done, ends))
        watch.update(len(rows) << level, so_far, in_all, max(ends) * self._run.process.measure_every, rows)

    def _advance(self, level: int, pause: Callable[[int], bool] | None, watch: Watch) -> tuple[Level, Check | None]:
        """With no `pause`, it is only read."""
        folder, settings = levels.folder_of(self._path, level), levels.settings_of(self._run, level, self._count)
        began, history, schedule = time.monotonic(), levels.history_of(folder, settings), Schedule(settings)
        spectrum, ended = spectra.of(settings.model, level), schedule.finished(history)
        if not pause or (history.last["age"] < 0).any() or (ended and _has_all_files(folder, history, spectrum)):
            return Level(settings, history, schedule.last), None
        # A level may be longer than its present share of the time, and must not shrink for the loss of a checkpoint.
        fewest_rows = history.shape[0] if ended and checkpoint.verified(folder / checkpoint.NEWEST) is None else 0
        settings.model.check_runnable(cooled=False)
        settings = settings.limited()
        ensemble = self._ensemble_for(settings.process, level)
        rows = _restore(folder, settings, ensemble, history.shape[0])
        if rows is None:
            ensemble.start()
            if settings.process.starts_from_file:
                configurations.load_start(ensemble)
        if (run := self._run if level else settings) != stored.settings_in(self._path):
            stored.write_settings(self._path, run)
        driver = Driver(folder, settings, ensemble, history.first(rows or 0), spectrum, self._stop, began)
        return driver.run(
            Schedule(settings, fewest_rows), watch, rows is None, pause, (lambda _: None) if level else self._note
        )


def _has_all_files(folder: Path, history: StoredHistory, spectrum: Spectrum | None) -> bool:
    """Of a level that has ended. With no sound checkpoint at all, it is left as it is."""
    if spectrum and not spectrum.load(history):
        return False
    if (rows := checkpoint.verified(folder / checkpoint.NEWEST)) is not None:
        return rows == history.shape[0]
    return checkpoint.verified(folder / checkpoint.PREVIOUS) is None


def _has_had_its_turn(ahead: Level | None, rows_before: int, until: float, rows: int) -> bool:
    """A turn is at least one measurement long."""
    if ahead:
        return not ahead.finished and rows >= ahead.history.shape[0]
    return rows > rows_before and time.monotonic() > until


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
            with directory.writing_to(path):
                damaged.replace(damaged.with_suffix(".damaged"))
        ensemble.restore(clocks)
        return rows
    if damage or rows_stored:
        cause = damage[0][1] if damage else f"{path} has no checkpoint"
        raise DamagedFile(f"{cause}. `report` still reads the run, and running {path / directory.RUN_FILE} repeats it.")
    return None
