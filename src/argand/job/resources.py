"""The cores, the cards and the memory that a job may use."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import psutil

from argand.compute.gpu import Card
from argand.compute.simd import Simd
from argand.compute.simt import Simt
from argand.compute.target import Target
from argand.errors import InputError
from argand.keys.readers import choice, whole

_MOST_THREADS = 1024


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _free_memory() -> int:
    """What is free, or less where a container or a batch system has set a limit."""
    limits = [psutil.virtual_memory().available]
    with suppress(OSError):
        group = PurePosixPath(Path("/proc/self/cgroup").read_text().strip().rpartition("::/")[2])
        for folder in group, *group.parents:
            with suppress(OSError, ValueError):
                limits.append(int(Path("/sys/fs/cgroup", folder, "memory.max").read_text()))
    return min(limits)


@dataclass(frozen=True)
class Hardware:
    """What the user has asked to run on."""

    threads: int | None = None
    device: str = "cpu"
    memory: int = field(default_factory=_free_memory)  # of a node, before the job has taken any

    def __post_init__(self) -> None:
        for name, reader in ("threads", whole(1, _MOST_THREADS)), ("device", choice("cpu", "cuda")):
            try:
                if (value := getattr(self, name)) is not None:
                    object.__setattr__(self, name, reader(value))
            except ValueError as error:
                raise InputError(f"{name} = {value!r}: {error}") from None

    @property
    def target(self) -> Target:
        return Simd.native() if self.device == "cpu" else Simt()

    def threads_for(self, ranks_on_node: int) -> int:
        """Ranks that a launcher has not bound to cores share the node's."""
        return self.threads or max(1, min(cores(), (os.cpu_count() or 1) // ranks_on_node))

    def card_for(self, place_on_node: int) -> Card | None:
        """The ranks of a node take its cards in turn."""
        if self.device == "cpu":
            return None
        try:
            from argand.compute import cuda
        except ImportError as error:
            raise InputError(f"device cuda needs numba-cuda, from argand's extra [cuda]: {error}") from None
        if not (count := cuda.cards()):
            raise InputError("device cuda: no NVIDIA GPU with a working driver was found")
        return cuda.CudaCard(place_on_node % count)
