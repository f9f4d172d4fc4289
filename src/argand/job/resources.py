"""The cores, the cards and the memory that a job may use."""

from dataclasses import dataclass, field

import psutil

from argand.compute.gpu import Card
from argand.compute.simd import Simd
from argand.compute.simt import Simt
from argand.compute.target import Target
from argand.errors import InputError
from argand.job import allowance
from argand.job.world import launched
from argand.keys.readers import choice, whole

_MOST_THREADS = 1024


def cores(ranks_on_node: int = 1) -> int:
    """For each of so many ranks. They share the node's quota, and the cores to which several are bound."""
    rivals = min(ranks_on_node, launched().ranks_on_cores) if ranks_on_node > 1 else 1
    return max(1, int(min(len(allowance.allowed_cores()) / rivals, allowance.cpu_quota() / ranks_on_node)))


def _free_memory() -> int:
    return int(min(psutil.virtual_memory().available, allowance.memory_limit()))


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
        return self.threads or cores(ranks_on_node)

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
