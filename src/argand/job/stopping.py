"""Stopping cleanly, on a signal or by the clock."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from argand.job.signals import Signals, scope

_GRACE, _SHARE_OF_GRACE = 3.0, 0.05  # seconds; of the time that was given, up to an hour


@dataclass
class Stop:
    """A wish to stop, from a signal or from the clock."""

    began: float
    minutes: float | None = None
    signalled: bool = False  # by the job itself
    signals: Signals = field(default_factory=Signals)

    @property
    def left(self) -> float:
        """In seconds."""
        return self.began + 60 * (self.minutes or math.inf) - time.monotonic()

    def due(self, within: float = 0.0) -> bool:
        return self.signalled or bool(self.signals.heard) or within >= self.left

    def overdue(self) -> bool:
        """A run that the clock has stopped may take a little longer to be judged."""
        return self.due(-max(_GRACE, _SHARE_OF_GRACE * 60 * min(self.minutes or 0, 60)))


@contextmanager
def stoppable() -> Iterator[Stop]:
    """Once the job holds `signals`, they ask it for a clean stop."""
    with scope() as signals:
        yield Stop(time.monotonic(), signals=signals)
