"""Talking among MPI ranks. A rank that waits lets others have its core, which MPI's own waits do not."""

import os
import time
from collections.abc import Sequence
from typing import Any

type Communicator = Any  # of mpi4py, which is imported only under a launcher
_PATIENCE, _NAP = 0.05, 1e-3  # seconds


def wait(requests: Sequence[Any]) -> None:
    began = time.monotonic()
    while requests and not requests[0].Testall(requests):
        if time.monotonic() - began < _PATIENCE:
            os.sched_yield()
        else:
            time.sleep(_NAP)
