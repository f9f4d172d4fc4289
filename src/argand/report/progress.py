"""Progress on standard error: a bar in a terminal or a notebook, and a line now and then in a log."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import numpy as np
from rich.console import Console, Group
from rich.live import Live
from rich.progress import track
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from argand.report.streams import log_console

type Watch = Callable[[int, int, np.ndarray], None]  # of the rows done, the rows expected, and the newest rows
_MEMORY = 0.95  # of the running values, from one stretch to the next
_FIRST_LINE, _LONGEST_SILENCE = 2.0, 600.0  # seconds


def counting[T](items: Iterable[T], total: int, description: str) -> Iterable[T]:
    """A bar that goes away again, in a terminal only."""
    console = log_console()
    return track(items, description, total, console=console, transient=True) if console.is_terminal else items


def _clock(seconds: float) -> str:
    return f"{timedelta(seconds=math.ceil(min(seconds, 1e10)))} left"


class Status:
    """Of a run. `later` is the work that is known to follow it in the job, in units of its own."""

    def __init__(self, names: Sequence[str], tell: Callable[[str], None] | None) -> None:
        self._names, self._tell, self._due = (*names[:4], "norm"), tell, _FIRST_LINE
        self._sums, self._weight = np.zeros(len(self._names)), 0.0
        self._began: float | None = None
        self._work, self._done, self._expected, self._time, self.later = 0, 0, 0, 0.0, 0.0

    def update(self, work: int, done: int, expected: int, langevin_time: float, rows: np.ndarray) -> None:
        """The first three are in one unit: what these rows took, and all of the run so far and in the end."""
        self._done, self._expected, self._time = min(done, expected), expected, langevin_time
        self._work, self._began = (self._work + work, self._began) if self._began else (0, time.monotonic())
        if (living := rows["age"] > 0).any():
            self._sums = _MEMORY * self._sums + [rows[name].real[living].sum() for name in self._names]
            self._weight = _MEMORY * self._weight + int(living.sum())
        if self._tell and (elapsed := time.monotonic() - self._began) > self._due:
            self._tell(f"{self.clock()}: {self.values()}")
            self._due = elapsed + min(elapsed, _LONGEST_SILENCE)

    def clock(self) -> str:
        if not self._began:
            return "getting ready; a first run compiles its kernels"
        text = f"t = {self._time * self._done / self._expected:.4g} of {self._time:.4g}"
        left = self._expected * (1 + self.later) - self._done
        return f"{text}, {_clock((time.monotonic() - self._began) * left / self._work)}" if self._work else text

    def values(self) -> str:
        pairs = zip(self._names, self._sums, strict=True)
        return "  ".join(f"{name} {total / self._weight:.4g}" for name, total in pairs) if self._weight else ""

    def __rich__(self) -> Group:
        line = Table.grid(padding=(0, 1))
        line.add_row(ProgressBar(self._expected or None, self._done, width=30), self.clock())
        return Group(line, Text(self.values()))


@contextmanager
def watching(directory: Path, names: Sequence[str], shown: bool) -> Iterator[Status]:
    console = _console(shown)
    console.print(f"running in {directory}")
    if shown and (console.is_terminal or console.is_jupyter):
        with Live(status := Status(names, None), console=console, transient=True, redirect_stdout=False):
            yield status
    else:
        yield Status(names, console.print)


@contextmanager
def preparing(what: str, shown: bool) -> Iterator[None]:
    """Says so, if that takes a while."""
    timer = threading.Timer(_FIRST_LINE, _console(shown).print, [what])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _console(shown: bool) -> Console:
    return log_console(quiet=not shown, markup=False, emoji=False, highlight=False, soft_wrap=True)


class Points:
    """How far a scan has come. Each point has a weight, by which its time is guessed from that of the others."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        self._waiting, self._count = dict(weights), len(weights)
        self._began, self._done, self._left = time.monotonic(), 0.0, sum(weights.values())

    def after(self, name: str) -> float:
        """The work that follows that point, in units of it."""
        return max(0.0, self._left / self._waiting[name] - 1)

    def ended(self, name: str, worked: bool) -> str:
        """A point that had nothing left to do says nothing of the pace."""
        weight = self._waiting.pop(name)
        self._left, self._done = self._left - weight, self._done + weight * worked
        text = f"{self._count - len(self._waiting)} of {self._count} points"
        seconds = (time.monotonic() - self._began) * max(self._left, 0) / (self._done or 1)
        return f"{text}, {_clock(seconds)}" if self._done and self._waiting else text
