"""Under MPI the first rank runs the job as one process would, and the others carry out the calls that it sends."""

from __future__ import annotations

import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from argand.compute import ranks
from argand.errors import InputError
from argand.job.stopping import Stop, stoppable

_SIZE_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")


class World:
    """All ranks, as one of them sees them; with no communicator, a process by itself."""

    def __init__(self, communicator: ranks.Communicator = None, node: tuple[int, int] = (0, 1)) -> None:
        self.communicator = communicator
        self.rank: int = communicator.rank if communicator else 0
        self.size: int = communicator.size if communicator else 1
        self.place_on_node, self.ranks_on_node = node
        self._groups: dict[int, ranks.Communicator] = {}
        self.held: Any = None  # what this rank keeps from one call to the next

    def alone(self) -> World:
        """This rank by itself, still sharing its node."""
        return World(None, (self.place_on_node, self.ranks_on_node))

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
        if any(signalled for _, signalled in replies):
            signal.raise_signal(signal.SIGTERM)
        return [value for value, _ in replies]

    def lead[T](self, job: Callable[[World], T]) -> T:
        """Every rank returns what the first one's job does, or raises the same InputError."""
        if not self.communicator:
            return job(self.alone())
        outcome: Any
        with self._all_or_none():
            if self.rank:
                outcome = self._serve()
            else:
                try:
                    outcome = job(self)
                except InputError as error:
                    outcome = error
                self._shared((None, outcome))
        self.held = None
        if isinstance(outcome, InputError):
            raise outcome
        return outcome

    def _serve(self) -> Any:
        with stoppable() as stop:
            while True:
                function, content = self._shared(None)
                if function is None:
                    return content
                self._answer(function, content, stop)

    def _shared(self, message: Any) -> Any:
        ranks.wait([self.communicator.Ibarrier()])
        return self.communicator.bcast(message)

    def _answer(self, function: Callable[..., Any], arguments: tuple[Any, ...], stop: Stop | None = None) -> Any:
        with self._all_or_none():
            reply = function(self, *arguments), stop and stop.signalled
            ranks.wait([self.communicator.Ibarrier()])
            return self.communicator.gather(reply)

    @contextmanager
    def _all_or_none(self) -> Iterator[None]:
        """The other ranks would wait for ever for one that has failed."""
        try:
            yield
        except BaseException:
            print(
                f"argand: rank {self.rank} failed, so all ranks end\n{traceback.format_exc()}",
                file=sys.stderr,
                flush=True,
            )
            self.communicator.Abort(3)


@cache
def launched() -> World:
    """The ranks that mpiexec or srun started together, unless ARGAND_MPI=0 leaves each to itself."""
    size = next((int(os.environ[name]) for name in _SIZE_VARIABLES if name in os.environ), 1)
    if size == 1 or os.environ.get("ARGAND_MPI") == "0":
        return World()
    advice = "or set ARGAND_MPI=0 if they are separate jobs"
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"started as {size} ranks, but MPI cannot be loaded ({error}): install mpi4py, {advice}"
        ) from None
    if MPI.COMM_WORLD.size != size:
        raise InputError(
            f"started as {size} ranks, but MPI sees {MPI.COMM_WORLD.size}: use mpi4py's own launcher, {advice}"
        )
    node = MPI.COMM_WORLD.Split_type(MPI.COMM_TYPE_SHARED)
    return World(MPI.COMM_WORLD.Dup(), (node.rank, node.size))


def is_first() -> bool:
    """Where MPI could not be set up, every rank says so."""
    try:
        return launched().rank == 0
    except InputError:
        return True
