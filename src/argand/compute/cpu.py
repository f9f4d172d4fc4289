"""The CPU: teams of threads that follow a plan in compiled code."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from argand.compute import compiler, threads
from argand.compute.arrays import Scope, Table, aligned_zeros
from argand.compute.machine import Machine
from argand.compute.plan import Launch, Plan, While
from argand.compute.target import Target

_COST_OF_MEETING = 0.05  # of a team's time; it makes threads take a batch each where they can


class Cpu(Machine):
    """A team takes a batch through a whole plan, then turns to its next batch with the same workspace.

    Plans that talk to other ranks need `in_step`: the batches then keep together, each with a workspace of its own.
    """

    def __init__(
        self, target: Target, batches: int = 1, items: int = 1, most_threads: int = 1, in_step: bool = False
    ) -> None:
        def duration(size: int) -> float:
            rounds = -(-batches // (most_threads // size))
            return rounds * -(-items // size) * (1 + _COST_OF_MEETING * (size > 1))

        self.target, self.batches, self._in_step = target, batches, in_step
        self.team_size = min(range(1, most_threads + 1), key=duration)
        self.teams = min(batches, most_threads // self.team_size)
        self._pool = ThreadPoolExecutor(self.copies(Scope.THREAD))

    def copies(self, scope: Scope) -> int:
        return (1, self.batches, self.batches if self._in_step else self.teams, self.teams * self.team_size)[scope]

    def compile(self, plan: Plan) -> Callable[[], None]:
        return super().compile(plan) if self._in_step else self._launching(plan, None)

    def _launching(self, launches: Plan, flag: Table | None) -> Callable[[], None]:
        kept: list[object] = [launches]  # the code holds only addresses
        code = np.array(self._assemble(launches, 0, kept), np.int64).reshape(-1, 5)
        batches = np.arange(self.batches)
        work = np.stack([batches, batches % self.copies(Scope.TEAM)], axis=1)
        arrivals, follow, size = aligned_zeros((self.teams, 1), np.uint32), threads.follower(), self.team_size
        members: list[Callable[[], None]] = [
            partial(follow, code, work[team :: self.teams].copy(), team * size + k, size, arrivals[team].ctypes.data)
            for team in range(self.teams)
            for k in range(size)
        ]
        return partial(self._run, members, arrivals, kept)

    def _assemble(self, plan: Plan, origin: int, kept: list[object]) -> list[tuple[int, ...]]:
        code: list[tuple[int, ...]] = []
        for step in plan:
            here = origin + len(code)
            if isinstance(step, While):
                body, flag = self._assemble(step.body, here + 1, kept), step.flag.data
                test = (threads.JUMP_UNLESS, flag.ctypes.data, flag.strides[0], here + len(body) + 2, 0)
                code += [test, *body, (threads.JUMP, 0, 0, here, 0)]
            else:
                assert isinstance(step, Launch)
                kernel = compiler.compiled(step, self.target, compiler.for_cpu)
                kept.append(words := step.words(lambda array: array.data.ctypes.data))
                code.append((threads.LAUNCH, kernel.address, words.ctypes.data, step.items.start, len(step.items)))
        return code

    def _run(self, members: list[Callable[[], None]], arrivals: np.ndarray, kept: list[object]) -> None:
        if len(members) == 1:
            return members[0]()
        arrivals[:] = 0
        for member in [self._pool.submit(member) for member in members]:
            member.result()
