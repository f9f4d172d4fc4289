"""A plan is what to do to each batch of replicas: kernels to launch, in loops that the kernels themselves end."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Concatenate

import numpy as np

from argand.compute.arguments import packed, taken_apart
from argand.compute.arrays import Array, Table
from argand.compute.lanes import Value


@dataclass(frozen=True)
class Launch:
    kernel: Callable[..., None]
    items: range
    arguments: tuple[Any, ...]

    @cached_property
    def _apart(self) -> tuple[str, list[Any]]:
        return taken_apart(self.arguments, {})

    @property
    def signature(self) -> str:
        """Everything about the arguments that the compiled code depends on."""
        return self._apart[0]

    def words(self, address: Callable[[Array], int]) -> np.ndarray:
        return packed(self._apart[1], address)

    def on(self, items: range) -> Launch:
        return Launch(self.kernel, items, self.arguments)


@dataclass(frozen=True)
class While:
    """Repeat the body as long as the batch's flag is not zero.

    Batches may go in step, so the body must leave a batch that is done as it is. Of the body's own launches, only
    the last may change the flag.
    """

    flag: Table
    body: Plan


type Step = Launch | While | Callable[[], None]  # the host's functions are for talking to other ranks
type Plan = Sequence[Step]


def launch[**P](kernel: Callable[Concatenate[Value, P], None], items: int, *arguments: P.args, **_: P.kwargs) -> Launch:
    """kernel(item, *arguments) for each item below `items`, in any order or at once."""
    return Launch(kernel, range(items), arguments)
