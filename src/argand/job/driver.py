"""Drives an ensemble in short stretches. Between them it saves, reports, and sees whether to stop."""

from __future__ import annotations

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from argand.dynamics.ensemble import Ensemble
from argand.job.result import Result
from argand.job.schedule import Schedule
from argand.job.settings import Settings
from argand.storage import checkpoint
from argand.storage.history import StoredHistory

_STRETCH = 0.1  # seconds
_FIRST_FLUSH, _LONGEST_FLUSH = 0.5, 30.0  # seconds between saves of the history, which grow with the job's age


@dataclass
class Stop:
    """A wish to stop, from a signal or from the clock."""

    began: float
    minutes: float = math.inf
    signalled: bool = False

    def due(self, within: float = 0.0) -> bool:
        return self.signalled or time.monotonic() + within >= self.began + 60 * self.minutes


@contextmanager
def stoppable(minutes: float | None) -> Iterator[Stop]:
    """SIGTERM and Ctrl-C ask for a clean stop. Only the main thread can hear them."""
    stop = Stop(time.monotonic(), minutes or math.inf)
    heard = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda *_: setattr(stop, "signalled", True)) for number in heard}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class Pace:
    """Cuts the work into stretches of about the same wall time, from many measurements to a part of one."""

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble, self._steps = ensemble, 1.0
        self._steps_per_row = math.ceil(ensemble.process.measure_every / ensemble.process.step)
        self.seconds = 0.0

    def stretch(self, most_rows: int) -> np.ndarray:
        ensemble, began = self._ensemble, time.monotonic()
        count = min(int(self._steps // self._steps_per_row), most_rows, ensemble.most_rows)
        steps = count * self._steps_per_row or math.ceil(self._steps)
        rows = ensemble.advance(count or int(ensemble.creep(steps)))
        self.seconds = time.monotonic() - began
        self._steps = max(1.0, steps * min(4.0, _STRETCH / max(self.seconds, 1e-6)))
        lost = np.flatnonzero((rows["age"] < 0).any(axis=1))
        return rows[: lost[0] + 1] if len(lost) else rows


class Driver:
    def __init__(
        self, directory: Path, settings: Settings, ensemble: Ensemble, history: StoredHistory, stop: Stop
    ) -> None:
        self._directory, self._settings, self._ensemble, self._stop = directory, settings, ensemble, stop
        self._history, self._earlier_seconds, self._run_file = history, history.seconds, settings.text()
        self._flushed = self._checkpointed = time.monotonic()
        self._saving_takes = 0.0

    def run(self, watch: Callable[[int, int, np.ndarray], None]) -> Result:
        """watch(rows done, rows expected, the newest rows) is called after each stretch."""
        try:
            self._go(watch)
            trouble = None
        except OSError as error:
            trouble = f"The run stopped because it could not write to {self._directory}: {error.strerror or error}."
        return Result(self._directory, self._settings, self._history, trouble)

    def _go(self, watch: Callable[[int, int, np.ndarray], None]) -> None:
        schedule, pace = Schedule(self._settings), Pace(self._ensemble)
        self._flush()
        while not schedule.finished(self._history) and not self._stop.due(pace.seconds + self._saving_takes):
            rows = pace.stretch(schedule.next_review - self._history.shape[0])
            self._history = self._history.extended(rows)
            if (rows["age"] < 0).any():
                return self._flush()  # the ensemble has gone on beyond these rows, and there is nothing to resume
            watch(self._history.shape[0], schedule.expected, rows)
            now = time.monotonic()
            if now - self._checkpointed >= self._settings.output.checkpoint_seconds:
                self._checkpoint()
            elif self._history.overflowing or now - self._flushed > np.clip(
                (now - self._stop.began) / 10, _FIRST_FLUSH, _LONGEST_FLUSH
            ):
                self._flush()
        self._checkpoint()

    def _flush(self) -> None:
        self._history = replace(self._history, seconds=self._earlier_seconds + time.monotonic() - self._stop.began)
        self._history = self._history.saved(self._run_file)
        self._flushed = time.monotonic()

    def _checkpoint(self) -> None:
        """The history goes first, so that no checkpoint is ever ahead of it."""
        began, ensemble = time.monotonic(), self._ensemble
        self._flush()
        checkpoint.save(self._directory, self._run_file, ensemble.links, ensemble.clocks, self._history.shape[0])
        self._checkpointed = time.monotonic()
        self._saving_takes = self._checkpointed - began
