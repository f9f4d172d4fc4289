"""Timing the staggered solver and its hopping term, on random links."""

from dataclasses import dataclass

from argand.bench.timing import Work, started
from argand.dynamics import chance
from argand.dynamics.group_space import GroupSpace
from argand.dynamics.process import Process
from argand.job.resources import Hardware
from argand.lattice.checkerboard import EVEN, ODD
from argand.models import Staggered
from argand.models.gauge import NoisyGauge

MASS, _STEP, _SITES_PER_CALL, _MOST_HOPS = 0.1, 0.02, 2**17, 64


@dataclass(frozen=True)
class Quarks:
    hopping: Work  # counts sites and sources
    solve: Work  # counts sites and sources
    step: Work  # counts sites
    iterations: int


def works(shape: tuple[int, ...], hardware: Hardware) -> Quarks:
    model = Staggered(lattice=shape, beta=5.8, mass=MASS, mu=0.1)
    process = Process(model=model, replicas=1, seed=1, step=_STEP, measure_every=1e5, start="hot")
    ensemble = started(process, hardware).own
    lattice, space, volume = ensemble.lattice, ensemble.space, ensemble.layout.volume
    assert isinstance(space, GroupSpace)
    u = space.for_model(space.field, chance.FIRST_STAGE)
    assert isinstance(u, NoisyGauge)
    traces = model.quarks(lattice, u)[1]
    group = traces.group(model.species[0], 0)
    solve, krylov = lattice.machine.compile(group.solving(lattice)), group.solver.krylov
    lattice.machine.compile(group.beginning(lattice))()
    solve()
    iterations, repeats = (
        int(lattice.machine.fetch(krylov.iterations).max()),
        min(_MOST_HOPS, -(-_SITES_PER_CALL // volume)),
    )
    there_and_back = [*krylov.hop(lattice, krylov.p, krylov.r, ODD), *krylov.hop(lattice, krylov.r, krylov.r, EVEN)]
    hopping, count = lattice.machine.compile(there_and_back * repeats), volume * krylov.sources
    return Quarks(
        Work(hopping, count * repeats), Work(solve, count), Work(lambda: ensemble.creep(1), volume), iterations
    )
