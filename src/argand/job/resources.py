"""The cores and the memory that a job may use."""

import os
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

from argand.dynamics.ensemble import Ensemble, Process
from argand.errors import InputError
from argand.keys.readers import whole

_MOST_THREADS = 1024


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory() -> int:
    """What is free, or less where a container or a batch system has set a limit."""
    limits = [psutil.virtual_memory().available]
    with suppress(OSError):
        group = PurePosixPath(Path("/proc/self/cgroup").read_text().strip().rpartition("::/")[2])
        for folder in group, *group.parents:
            with suppress(OSError, ValueError):
                limits.append(int(Path("/sys/fs/cgroup", folder, "memory.max").read_text()))
    return min(limits)


def ensemble(process: Process, threads: int | None, device: str) -> Ensemble:
    """Refuses one that this machine cannot hold."""
    if device != "cpu":
        raise InputError(f"device {device} is not available: this version runs on the cpu only")
    try:
        threads = cores() if threads is None else whole(1, _MOST_THREADS)(threads)
    except ValueError as error:
        raise InputError(f"threads = {threads}: {error}") from None
    planned = Ensemble(process, threads)
    if planned.bytes_needed > (free := memory()):
        size = "lattice" if "lattice" in process.model.names() else "links"
        raise InputError(
            f"model.{size} = {process.model.written()[size]} with langevin.replicas = {process.replicas} needs "
            f"{planned.bytes_needed / 2**30:.3g} GiB of memory, and {free / 2**30:.3g} GiB are free"
        )
    return planned
