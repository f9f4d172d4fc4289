"""Signals wait while a job has something to save, and then do what their sender meant."""

import signal
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

from argand.report.streams import log

ENDING = signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU
_ECHO = 1.0  # seconds in which one Ctrl-C may come twice, from the terminal and from a parent


class Signals:
    """Until they are held, they act as if there were no job."""

    def __init__(self) -> None:
        self.heard: dict[int, float] = {}  # and when first
        self._directory: Path | None = None
        self._before: dict[int, Any] = {}
        self.said = ""

    def hold(self, directory: Path | None = None) -> None:
        """Only the main thread can. One that is ignored, or handled outside Python, is left so."""
        self._directory = self._directory or directory
        if _in_main_thread():
            for number in ENDING:
                if number not in self._before and signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._before[number] = signal.signal(number, self._hear)

    def note(self, numbers: Collection[int]) -> None:
        for number in numbers:
            self.heard.setdefault(number, time.monotonic())

    def _hear(self, number: int, _: FrameType | None) -> None:
        """A second Ctrl-C does not wait."""
        self.note([number])
        if number == signal.SIGINT and time.monotonic() - self.heard[number] > _ECHO:
            raise KeyboardInterrupt

    def announce(self) -> None:
        """Once: the caller may never get a result that names the directory."""
        if self.heard and self._directory and not self.said:
            name = signal.Signals(next(iter(self.heard))).name
            self.said = f"argand: stopped by {name}. What was measured is in {self._directory}"
            log(self.said)

    def release(self, passed_on: Collection[int]) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)
        self.announce()
        try:
            with ExitStack() as stack:  # each acts, even if the handler of another raises
                for number in self.heard.keys() & passed_on:
                    stack.callback(signal.raise_signal, number)
        except BaseException as error:
            if self.said:
                error.add_note(self.said)
            raise


_outermost: list[Signals] = []


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def scope(passed_on: Collection[int] = ENDING) -> Iterator[Signals]:
    """What is held in here acts at the end of the outermost scope, if that passes it on."""
    if not _in_main_thread():
        yield Signals()
    elif _outermost:
        yield _outermost[0]
    else:
        _outermost.append(Signals())
        try:
            yield _outermost[0]
        finally:
            _outermost.pop().release(passed_on)
