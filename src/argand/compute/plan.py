"""A plan is what to do to each batch of replicas: kernels to launch, in loops that the kernels themselves end."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, SupportsInt, TypeAlias

from argand.compute.arrays import Table
from argand.compute.lanes import Value

P = ParamSpec("P")


@dataclass(frozen=True)
class Launch:
    kernel: Callable[..., None]
    items: int
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class While:
    """Repeat the body as long as the batch's flag is not zero."""

    flag: Table
    body: Plan


Plan: TypeAlias = Sequence[Launch | While]


def launch(
    kernel: Callable[Concatenate[Value, P], None], items: SupportsInt, *arguments: P.args, **_: P.kwargs
) -> Launch:
    """kernel(item, *arguments) for each item below `items`, in any order or at once."""
    return Launch(kernel, int(items), arguments)
