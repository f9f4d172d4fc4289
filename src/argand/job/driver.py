"""Drives an ensemble in short stretches. Between them it saves, reports, and sees whether to stop."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from argand.analysis.verdict import Check
from argand.errors import CannotWrite
from argand.job.levels import Level
from argand.job.schedule import Schedule
from argand.job.settings import Settings
from argand.job.spectra import Spectrum
from argand.job.spread import Spread
from argand.job.stopping import Stop
from argand.models.observables import crowding
from argand.report.progress import Watch
from argand.storage import checkpoint, configurations
from argand.storage.configurations.common import Configuration
from argand.storage.directory import CONFIGURATIONS, writing_to
from argand.storage.history import StoredHistory

_STRETCH = 0.1  # seconds
_FIRST_FLUSH, _LONGEST_FLUSH = 0.5, 30.0  # seconds between saves of the history, which grow with the job's age


def storage_failure(error: CannotWrite) -> Check:
    return Check("storage", "failed", f"The job {error}.", "Make room, and resume.")


class Pace:
    """Cuts the work into stretches of about the same wall time, from many measurements to a part of one."""

    def __init__(self, ensemble: Spread) -> None:
        self._ensemble, self._steps = ensemble, 1.0
        self._steps_per_row = ensemble.process.steps_per_row
        self._length = _STRETCH * crowding(ensemble.process.row)
        self.seconds, self.steps, self._rows = 0.0, 0, 0  # of the last stretch; about, in all

    def stretch(self, most_rows: int) -> np.ndarray:
        ensemble, began = self._ensemble, time.monotonic()
        count = min(int(self._steps // self._steps_per_row), most_rows, ensemble.most_rows)
        steps = count * self._steps_per_row or math.ceil(self._steps)
        rows = ensemble.advance(count or int(ensemble.creep(steps)))
        self.seconds, self._rows = time.monotonic() - began, self._rows + len(rows)
        self.steps = self._rows * self._steps_per_row if len(rows) else self.steps + steps
        self._steps = max(1.0, steps * min(4.0, self._length / max(self.seconds, 1e-6)))
        lost = np.flatnonzero((rows["age"] < 0).any(axis=1))
        return rows[: lost[0] + 1] if len(lost) else rows


class Driver:
    def __init__(
        self,
        directory: Path,
        settings: Settings,
        ensemble: Spread,
        history: StoredHistory,
        spectrum: Spectrum | None,
        stop: Stop,
        began: float,
    ) -> None:
        self._directory, self._settings, self._ensemble, self._stop = directory, settings, ensemble, stop
        self._history, self._earlier_seconds, self._run_file = history, history.seconds, settings.text()
        self._flushed = self._checkpointed = time.monotonic()
        self._spectrum, self._began, self._saving_takes, self._flush_takes = spectrum, began, 0.0, 0.0

    def run(
        self, schedule: Schedule, watch: Watch, new: bool, pause: Callable[[int], bool], note: Callable[[int], None]
    ) -> tuple[Level, Check | None]:
        """pause(rows done) is asked before each stretch, and watch(rows done, expected, the newest) told after.

        note(rows) is told before each checkpoint.
        """
        trouble, self._note = None, note
        try:
            with writing_to(self._directory):
                self._directory.mkdir(exist_ok=True)
            if new:
                self._checkpoint()  # so that a history without one is known to have lost it
            self._go(schedule, watch, pause)
        except CannotWrite as error:
            trouble = storage_failure(error)
        return Level(self._settings, self._history, schedule.last), trouble

    def _go(self, schedule: Schedule, watch: Watch, pause: Callable[[int], bool]) -> None:
        pace, output = Pace(self._ensemble), self._settings.output
        self._ensemble.compile()
        while not schedule.finished(self._history) and not self._stop.due(pace.seconds + self._saving_takes):
            done = self._history.shape[0]
            if done >= schedule.fewest_rows and pause(done):
                break
            next_save = self._next_save(done)
            rows = pace.stretch(int(min(schedule.next_review, next_save)) - done)
            self._history = self._history.extended(rows)
            if (rows["age"] < 0).any():  # the ensemble has gone on beyond these rows, and there is nothing to resume
                self._save_spectrum()
                return self._flush()
            if self._history.shape[0] == next_save:
                with writing_to(self._directory):
                    self._save_configurations(rows[-1])
            watch(self._history.shape[0], schedule.expected, rows)
            now = time.monotonic()
            patience = min(max((now - self._began) / 10, _FIRST_FLUSH, 10 * self._flush_takes), _LONGEST_FLUSH)
            if now - self._checkpointed >= output.checkpoint_seconds:
                self._checkpoint()
            elif (due := now - self._flushed > patience) or self._history.overflowing:
                self._flush(whole=due)
        self._checkpoint()
        if schedule.finished(self._history):
            self._save_spectrum()

    def _save_spectrum(self) -> None:
        if self._spectrum:
            with writing_to(self._directory):
                self._spectrum.save(self._settings, self._ensemble.configurations(), self._history, self._stop)

    def _next_save(self, done: int) -> float:
        """The first row after `done` that reaches another multiple of output.save_every."""
        if not (every := self._settings.output.save_every):
            return math.inf
        passed = math.floor(done * self._ensemble.process.measure_every / every * (1 + 1e-12))
        return max(done + 1, self._settings.rows((passed + 1) * every))

    def _save_configurations(self, row: np.ndarray) -> None:
        """But for replicas that have just been retired."""
        process, values = self._ensemble.process, self._ensemble.configurations()
        (folder := self._directory / CONFIGURATIONS).mkdir(exist_ok=True)
        ending = f"t{self._history.shape[0] * process.measure_every:.12g}.{self._settings.output.save_format}"
        for replica in np.flatnonzero(row["age"] > 0).tolist():
            plaquette = float(row["plaquette"][replica].real) if "plaquette" in process.model.measured else None
            configuration = Configuration(values, replica, process.model.shape, plaquette, self._run_file)
            configurations.write(folder / f"replica{replica}-{ending}", configuration)

    def _flush(self, whole: bool = True) -> None:
        began = time.monotonic()
        self._history = replace(self._history, seconds=self._earlier_seconds + began - self._began)
        with writing_to(self._directory):
            self._history = self._history.saved(self._run_file, whole)
        if whole:
            self._flushed, self._flush_takes = time.monotonic(), time.monotonic() - began

    def _checkpoint(self) -> None:
        """The history goes first, so that no checkpoint is ever ahead of it."""
        began, ensemble = time.monotonic(), self._ensemble
        self._flush()
        self._note(self._history.shape[0])
        values, lattice = ensemble.configurations(), ensemble.process.model.shape
        with writing_to(self._directory):
            checkpoint.save(self._directory, self._run_file, values, lattice, ensemble.clocks(), self._history.shape[0])
        self._checkpointed = time.monotonic()
        self._saving_takes = self._checkpointed - began
