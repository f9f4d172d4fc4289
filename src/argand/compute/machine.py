"""The CPU as the rest of the package sees it: it holds arrays and runs plans on threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from argand.compute import arguments, compiler, threads
from argand.compute.arrays import Lanes, Scope, Table, aligned_zeros
from argand.compute.plan import Launch, Plan
from argand.compute.target import Simd

_COST_OF_MEETING = 0.05  # of a team's time; it makes threads take a batch each where they can


@dataclass(frozen=True)
class Machine:
    """`teams` of `team_size` threads. A team takes a batch through a whole plan, then turns to its next batch."""

    target: Simd
    batches: int = 1
    teams: int = 1
    team_size: int = 1

    @classmethod
    def sharing(cls, target: Simd, batches: int, items: int, most_threads: int) -> "Machine":
        """The quickest way to put threads on batches whose kernels have so many items."""

        def duration(size: int) -> float:
            rounds = -(-batches // (most_threads // size))
            return rounds * -(-items // size) * (1 + _COST_OF_MEETING * (size > 1))

        size = min(range(1, most_threads + 1), key=duration)
        return cls(target, batches, min(batches, most_threads // size), size)

    def copies(self, scope: Scope) -> int:
        return (1, self.batches, self.teams, self.teams * self.team_size)[scope]

    def lanes(self, scope: Scope, *shape: int) -> Lanes:
        return Lanes(aligned_zeros((self.copies(scope), *shape, self.target.width), np.float64), scope)

    def counter(self) -> Table:
        """An integer for each batch."""
        return Table(aligned_zeros((self.batches, 1), np.uint32), Scope.BATCH)

    def compile(self, plan: Plan) -> Callable[[], None]:
        return _Program(self, plan)


class _Program:
    def __init__(self, machine: Machine, plan: Plan) -> None:
        self._machine, self._follow = machine, threads.follower()
        self._pool = ThreadPoolExecutor(machine.copies(Scope.THREAD))
        self._kept: list[object] = [plan]  # the code holds only addresses
        self._code = np.array(self._assemble(plan, 0), np.int64).reshape(-1, 4)

    def _assemble(self, plan: Plan, origin: int) -> list[tuple[int, int, int, int]]:
        code: list[tuple[int, int, int, int]] = []
        for step in plan:
            here = origin + len(code)
            if isinstance(step, Launch):
                self._kept.append(words := arguments.packed(step.arguments))
                code.append(
                    (threads.LAUNCH, compiler.address(step, self._machine.target), words.ctypes.data, step.items)
                )
            else:
                body, flag = self._assemble(step.body, here + 1), step.flag.data
                test = (threads.JUMP_UNLESS, flag.ctypes.data, flag.strides[0], here + len(body) + 2)
                code += [test, *body, (threads.JUMP, 0, 0, here)]
        return code

    def __call__(self) -> None:
        machine = self._machine
        arrivals = aligned_zeros((machine.teams, 1), np.uint32)

        def work(thread: int) -> None:
            team, rank = divmod(thread, machine.team_size)
            batches = np.arange(team, machine.batches, machine.teams)
            self._follow(self._code, batches, team, machine.team_size, rank, arrivals[team].ctypes.data)

        count = machine.copies(Scope.THREAD)
        if count == 1:
            return work(0)
        list(self._pool.map(work, range(count)))
