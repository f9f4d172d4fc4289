"""A processor as the rest of the package sees it: it holds arrays, and runs plans on batches of replicas."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from argand.compute.arrays import Array, Lanes, Scope, Table, aligned_zeros
from argand.compute.plan import Launch, Plan, While
from argand.compute.target import Target


class Machine(ABC):
    target: Target
    batches: int

    @abstractmethod
    def copies(self, scope: Scope) -> int: ...

    def lanes(self, scope: Scope, *shape: int, dtype: DTypeLike = np.float64) -> Lanes:
        return Lanes(aligned_zeros((self.copies(scope), *shape, self.target.width), dtype), scope)

    def counter(self) -> Table:
        """An integer for each batch."""
        return Table(aligned_zeros((self.batches, 1), np.uint32), Scope.BATCH)

    def fetch(self, array: Array) -> np.ndarray:
        """The array's `data`, as the kernels have left it."""
        return array.data

    def send(self, array: Array) -> None:  # noqa: B027
        """Shows the kernels what the host has written in the array's `data`."""

    def fill(self, array: Array, value: float | np.ndarray) -> None:
        array.data[...] = value
        self.send(array)

    def compile(self, plan: Plan) -> Callable[[], None]:
        """Here all batches go in step, and Python follows the loops."""
        return self._interpreted(plan, None)

    @abstractmethod
    def _launching(self, launches: list[Launch], flag: Table | None) -> Callable[[], None]:
        """Batches whose flag is zero may be passed over."""

    def _interpreted(self, plan: Plan, flag: Table | None) -> Callable[[], None]:
        parts: list[Callable[[], None]] = []
        for kind, steps in groupby(plan, type):
            alike: list[Any] = list(steps)
            if kind is Launch:
                parts.append(self._launching(alike, flag))
            elif kind is While:
                parts += [partial(self._repeat, loop.flag, self._interpreted(loop.body, loop.flag)) for loop in alike]
            else:
                parts += alike
        return partial(in_turn, parts)

    def _repeat(self, flag: Table, body: Callable[[], None]) -> None:
        while self.fetch(flag).any():
            body()


def in_turn(calls: list[Callable[[], None]]) -> None:
    for call in calls:
        call()
