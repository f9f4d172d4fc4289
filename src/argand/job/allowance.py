"""What a container or a batch system allows this process: its cores, and the limits of its control groups."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_MEMBERSHIP, _MOUNTS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def allowed_cores() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def cpu_quota() -> float:
    """In cores."""
    quotas = *_numbers("", "cpu.max"), *_numbers("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min((quota / period for quota, period in quotas if quota > 0), default=math.inf)


def memory_limit() -> float:
    """In bytes."""
    limits = *_numbers("", "memory.max"), *_numbers("memory", "memory.limit_in_bytes")
    return min((limit for [limit] in limits), default=math.inf)


def _numbers(controller: str, *files: str) -> Iterator[list[int]]:
    """From the process's group and each one above it, where they are set. Version 2 has one tree, with no name."""
    with suppress(OSError):
        for _, controllers, path in (line.split(":", 2) for line in _MEMBERSHIP.read_text().splitlines()):
            if controller in controllers.split(","):
                for group in (own := PurePosixPath(path.lstrip("/"))), *own.parents:
                    with suppress(OSError, ValueError):
                        folder = _MOUNTS / controller / group
                        yield [int(word) for file in files for word in (folder / file).read_text().split()]
