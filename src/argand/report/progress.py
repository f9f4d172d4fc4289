"""Progress on standard error: a bar in a terminal or a notebook, and a line now and then in a log."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import numpy as np
from rich.console import Group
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


class _Status:
    def __init__(self, interval: float, names: Sequence[str]) -> None:
        self._interval, self._names = interval, (*names[:4], "norm")
        self._sums, self._weight = np.zeros(len(self._names)), 0.0
        self._first: tuple[float, int] | None = None
        self.done, self.expected = 0, 0

    def update(self, done: int, expected: int, rows: np.ndarray) -> None:
        self.done, self.expected, self._first = done, expected, self._first or (time.monotonic(), done)
        if (living := rows["age"] > 0).any():
            self._sums = _MEMORY * self._sums + [rows[name].real[living].sum() for name in self._names]
            self._weight = _MEMORY * self._weight + int(living.sum())

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._first[0] if self._first else 0.0

    def clock(self) -> str:
        if not self._first:
            return "getting ready; a first run compiles its kernels"
        before = self._first[1]
        text = f"t = {self.done * self._interval:.4g} of {self.expected * self._interval:.4g}"
        if self.done == before:
            return text
        left = self.elapsed * (self.expected - self.done) / (self.done - before)
        return f"{text}, {timedelta(seconds=math.ceil(min(left, 1e10)))} left"

    def values(self) -> str:
        pairs = zip(self._names, self._sums, strict=True)
        return "  ".join(f"{name} {total / self._weight:.4g}" for name, total in pairs) if self._weight else ""

    def __rich__(self) -> Group:
        line = Table.grid(padding=(0, 1))
        line.add_row(ProgressBar(self.expected or None, self.done, width=30), self.clock())
        return Group(line, Text(self.values()))


@contextmanager
def watching(directory: Path, interval: float, names: Sequence[str], shown: bool) -> Iterator[Watch]:
    console = log_console(quiet=not shown, markup=False, emoji=False, highlight=False, soft_wrap=True)
    status = _Status(interval, names)
    console.print(f"running in {directory}")
    if shown and (console.is_terminal or console.is_jupyter):
        with Live(status, console=console, transient=True, redirect_stdout=False):
            yield status.update
        return
    due = _FIRST_LINE

    def log(done: int, expected: int, rows: np.ndarray) -> None:
        nonlocal due
        status.update(done, expected, rows)
        if (elapsed := status.elapsed) > due:
            console.print(f"{status.clock()}: {status.values()}")
            due = elapsed + min(elapsed, _LONGEST_SILENCE)

    yield log
