"""The topological charge of SU(N) in four dimensions, which freezes at weak coupling.

Hot starts leave charges behind. If the charge of the smoothed links still remembers itself after a twenty-fourth of
the run, the run has not passed between its sectors often enough. That is tried without quarks, θ and Im β.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from argand.analysis.checks.doubts import Doubt
from argand.dynamics import defaults
from argand.dynamics.process import Process
from argand.examination.sectors import CHECK
from argand.examination.side_run import ALL, SideRun
from argand.formulas.graph import parameter, walk
from argand.models import YangMills

_LONGEST, _REPLICAS = 12, (4, 16)
_LOOKS, _SHARE = 4, 1 / 24  # of the run's time between two
_COLD, _FLOW_STEP, _FLOW_TIME = 1e10, 0.1, 2.5  # at such a β the process is the gradient flow
_CHARGED, _REMEMBERED = 0.4, 0.5


def doubts(side: SideRun, model: YangMills) -> Iterator[Doubt]:
    if "Q" not in model.measured:
        return
    charges = _charges(side, model)
    early, late = (np.where(abs(q) > _CHARGED, q, 0) for q in (charges[:-1], charges[1:]))
    if np.sum(early * late) > _REMEMBERED * np.sum(early**2):
        charged = [name for name, formula in model.formulas.items() if parameter("Q") in walk([formula])]
        others = [name for name in model.observed if name not in model.of_formulas]
        detail = "The topological charge is frozen, or too slow for this run: hot starts keep theirs."
        advice = "Run for far longer, or at a smaller beta."
        yield Doubt(CHECK, detail, advice, observables=() if model.theta else charged + others)


def _charges(side: SideRun, model: YangMills) -> np.ndarray:
    """[look, replica]"""
    lattice = tuple(min(extent, _LONGEST) for extent in model.lattice)
    pure = YangMills(lattice=lattice, colours=model.colours, beta=model.beta.real, gauge_action=model.gauge_action)
    step = defaults.step(pure, scheme := defaults.scheme(pure, False), checked=True)
    time = _SHARE * side.run.rows * side.process.measure_every
    replicas = int(np.clip(side.run.replicas * model.size // pure.size, *_REPLICAS))
    process = Process(
        model=pure, replicas=replicas, seed=side.process.seed, step=step, measure_every=time, scheme=scheme, start="hot"
    )
    unit = model.colours / _COLD
    cold = replace(pure, beta=_COLD, gauge_action="wilson")
    flowing = replace(process, model=cold, step=_FLOW_STEP * unit, measure_every=_FLOW_TIME * unit, adaptive=False)
    (hot := side.ensemble_for(process)).start()
    states = []
    for _ in range(_LOOKS):
        side.advance(1, hot)
        states.append(hot.configurations()[ALL])
    flow, charges = side.ensemble_for(flowing), []
    for values in states:
        flow.start()
        flow.configurations()[ALL] = values
        flow.restore({})
        charges.append(side.advance(1, flow)["Q"][0].real)
    return np.array(charges)
