"""Under MPI the first rank runs the job as one process would, and the others carry out the calls that it sends."""

from __future__ import annotations

import os
import signal
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from argand.compute import ranks
from argand.errors import InputError
from argand.job import launcher
from argand.job.allowance import allowed_cores
from argand.job.signals import Signals, scope
from argand.report.streams import log


class World:
    """All ranks, as one of them sees them; with no communicator, a process by itself."""

    def __init__(self, communicator: ranks.Communicator = None, node: tuple[int, int, int] = (0, 1, 1)) -> None:
        self.communicator = communicator
        self.rank: int = communicator.rank if communicator else 0
        self.size: int = communicator.size if communicator else 1
        self.place_on_node, self.ranks_on_node, self.ranks_on_cores = node  # the last may run where this one may
        self._groups: dict[int, ranks.Communicator] = {}
        self._signals = Signals()
        self.held: Any = None  # what this rank keeps from one call to the next

    def alone(self) -> World:
        """This rank by itself, still sharing its node."""
        return World(None, (self.place_on_node, self.ranks_on_node, self.ranks_on_cores))

    def group(self, size: int) -> ranks.Communicator:
        """The ranks in groups of this size, and of those this rank's. MPI can make only so many, so they are kept."""
        if size > 1 and size not in self._groups:
            self._groups[size] = self.communicator.Split(self.rank // size)
        return self._groups.get(size)

    def everywhere[T](self, function: Callable[..., T], *arguments: Any) -> list[T]:
        """function(world, *arguments) on each rank. The function is sent by its name, and the rest by value."""
        if not self.communicator:
            return [function(self, *arguments)]
        self._shared((function, arguments))
        replies = self._answer(function, arguments)
        self._signals.note([number for _, heard in replies for number in heard])
        return [value for value, _ in replies]

    def lead[T](self, job: Callable[[World], T]) -> T:
        """Every rank returns what the first one's job does, or raises the same InputError, or gets the same signals."""
        if not self.communicator:
            return job(self.alone())
        outcome: Any
        with scope() as self._signals, self._all_or_none():
            if self.rank:
                outcome = self._serve()
            else:
                try:
                    outcome = job(self)
                except InputError as error:
                    outcome = error
                self._signals.announce()  # before any rank dies of one, and the launcher kills the others
                self._shared((None, (outcome, list(self._signals.heard), self._signals.said)))
            self.held = None
        if isinstance(outcome, InputError):
            raise outcome
        return outcome

    def _serve(self) -> Any:
        self._signals.hold()
        while True:
            function, content = self._shared(None)
            if function is None:
                outcome, heard, self._signals.said = content
                self._signals.note(heard)
                return outcome
            self._answer(function, content)

    def _shared(self, message: Any) -> Any:
        ranks.wait([self.communicator.Ibarrier()])
        return self.communicator.bcast(message)

    def _answer(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        with self._all_or_none():
            reply = function(self, *arguments), list(self._signals.heard)
            ranks.wait([self.communicator.Ibarrier()])
            return self.communicator.gather(reply)

    @contextmanager
    def _all_or_none(self) -> Iterator[None]:
        """The other ranks would wait for ever for one that has failed."""
        try:
            yield
        except KeyboardInterrupt:
            self.communicator.Abort(128 + signal.SIGINT)
        except BaseException:
            log(f"argand: rank {self.rank} failed, so all ranks end\n{traceback.format_exc()}")
            self.communicator.Abort(3)


@cache
def launched() -> World:
    """The ranks that a launcher started together, unless ARGAND_MPI=0 leaves each to itself."""
    fewest, exactly = launcher.ranks_started(os.environ)
    if (exactly and fewest == 1) or os.environ.get("ARGAND_MPI") == "0":
        return World()
    started = f"started as {fewest}{'' if exactly else ' or more'} ranks"
    advice = "or set ARGAND_MPI=0 if they are separate jobs"
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        if fewest == 1:  # if there are others, they know, and refuse
            return World()
        raise InputError(f"{started}, but MPI cannot be loaded ({error}): install mpi4py, {advice}") from None
    if (size := MPI.COMM_WORLD.size) < fewest or (exactly and size > fewest):
        raise InputError(f"{started}, but MPI sees {size}: use mpi4py's own launcher, {advice}")
    if size == 1:
        return World()
    node, own = MPI.COMM_WORLD.Split_type(MPI.COMM_TYPE_SHARED), allowed_cores()
    rivals = sum(bool(own & other) for other in node.allgather(own))
    return World(MPI.COMM_WORLD.Dup(), (node.rank, node.size, rivals))


def is_first() -> bool:
    """Where MPI could not be set up, every rank says so."""
    try:
        return launched().rank == 0
    except InputError:
        return True
