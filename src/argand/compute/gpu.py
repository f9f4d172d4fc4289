"""A GPU: every array has a twin on the card, where it stays. All that a step brings back is its loops' flags."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from argand.compute.arrays import Array, Scope, Table
from argand.compute.machine import Machine
from argand.compute.plan import Launch
from argand.compute.target import Target


class Card(Protocol):
    """Buffers are of bytes. Work is done in the order in which it is asked for."""

    name: str
    target: Target

    def free_memory(self) -> int: ...
    def holding(self, content: np.ndarray) -> Any: ...
    def address(self, buffer: Any) -> int: ...
    def upload(self, buffer: Any, content: np.ndarray) -> None: ...
    def download(self, buffer: Any, content: np.ndarray) -> None: ...

    def launching(self, launch: Launch, words: int, batches: int, flags: int, stride: int) -> Callable[[], None]:
        """Runs the kernel on each batch whose 32-bit flag, at flags + batch · stride, is not zero."""

    def together(self, launches: list[Callable[[], None]]) -> Callable[[], None]:
        """Does them in turn."""


def _bytes(data: np.ndarray) -> np.ndarray:
    """All of an array's memory, with the gaps between its copies."""
    first = data[0].reshape(-1).view(np.uint8)
    return np.lib.stride_tricks.as_strided(first, ((len(data) - 1) * data.strides[0] + len(first),), (1,))


class Gpu(Machine):
    def __init__(self, card: Card, batches: int) -> None:
        self.card, self.target, self.batches = card, card.target, batches
        self._twins: dict[int, tuple[np.ndarray, Any, Array]] = {}  # the host's bytes, the card's, and the array
        self._always = self.counter()
        self._always.data[:] = 1

    def copies(self, scope: Scope) -> int:
        return 1 if scope == Scope.SHARED else self.batches

    def _address(self, array: Array) -> int:
        """The twin is made when a kernel first needs it."""
        if id(array.data) not in self._twins:
            content = _bytes(array.data)
            self._twins[id(array.data)] = content, self.card.holding(content), array
        return self.card.address(self._twins[id(array.data)][1])

    def fetch(self, array: Array) -> np.ndarray:
        if twin := self._twins.get(id(array.data)):
            self.card.download(twin[1], twin[0])
        return array.data

    def send(self, array: Array) -> None:
        if twin := self._twins.get(id(array.data)):
            self.card.upload(twin[1], twin[0])

    def _launching(self, launches: list[Launch], flag: Table | None) -> Callable[[], None]:
        flag, calls = flag or self._always, []
        for launch in launches:
            words = Table(launch.words(self._address)[None], Scope.SHARED)
            if launch.items:
                guard = self._address(flag), flag.data.strides[0]
                calls.append(self.card.launching(launch, self._address(words), self.batches, *guard))
        return self.card.together(calls)
