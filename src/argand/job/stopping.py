"""Stopping cleanly, on a signal or by the clock."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_GRACE, _SHARE_OF_GRACE = 3.0, 0.05  # seconds; of the time that was given, up to an hour


@dataclass
class Stop:
    """A wish to stop, from a signal or from the clock."""

    began: float
    minutes: float | None = None
    signalled: bool = False

    @property
    def left(self) -> float:
        """In seconds."""
        return self.began + 60 * (self.minutes or math.inf) - time.monotonic()

    def due(self, within: float = 0.0) -> bool:
        return self.signalled or within >= self.left

    def overdue(self) -> bool:
        """A run that the clock has stopped may take a little longer to be judged."""
        return self.due(-max(_GRACE, _SHARE_OF_GRACE * 60 * min(self.minutes or 0, 60)))


@contextmanager
def stoppable() -> Iterator[Stop]:
    """SIGTERM and Ctrl-C ask for a clean stop. Only the main thread can hear them."""
    stop = Stop(time.monotonic())
    heard = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda *_: setattr(stop, "signalled", True)) for number in heard}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
