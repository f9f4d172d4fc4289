"""The topological charge of SU(N) in four dimensions, which freezes at weak coupling.

Replicas start from a smooth field that has a charge. If their smoothed links still show it after a twelfth of the run's
time, the run has not passed between the sectors often enough. That is tried without quarks, θ and Im β.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from argand.analysis.checks.doubts import Doubt
from argand.dynamics import defaults
from argand.dynamics.process import Process
from argand.examination.sectors import CHECK
from argand.examination.side_run import ALL, SideRun
from argand.formulas.graph import parameter, walk
from argand.lattice.patterns import flux
from argand.models import YangMills

_LONGEST, _REPLICAS, _SHARE = 12, (4, 16), 1 / 12
_RELAXED = 16  # the flow time in which a volume that is too small for a charge has lost it
_COLD, _FLOW_STEP, _FLOW_TIME = 1e10, 0.1, 2.5  # at such a β the process is the gradient flow
_SITES_PER_CHARGE, _KEPT, _SURE = 1000, 0.2, 2.0  # the second of the charge; standard deviations


def doubts(side: SideRun, model: YangMills) -> Iterator[Doubt]:
    if "Q" not in model.measured:
        return
    kept, links = _kept(side, model)
    if kept.mean() > max(_KEPT, _SURE * kept.std(ddof=1) / len(kept) ** 0.5):
        charged = [name for name, formula in model.formulas.items() if parameter("Q") in walk([formula])]
        detail = (
            f"The topological charge is frozen, or too slow: replicas that are given one keep {kept.mean():.0%} of it."
        )
        advice = "Run for far longer, or at a smaller beta."
        yield Doubt(CHECK, detail, advice, observables=() if model.theta else charged + _feeling(side, model, links))


def _feeling(side: SideRun, model: YangMills, charged: np.ndarray) -> list[str]:
    """The Python observables that differ on those links, or all of them if these are of another lattice."""
    names = [name for name in model.observed if name not in model.of_formulas]
    if not names or charged.shape[1:] != side.samples.shape[1:]:
        return names
    there, here = (np.array([list(model.called(one).values()) for one in links]) for links in (charged, side.samples))
    noise = here.std(axis=0) * (1 / len(there) + 1 / len(here)) ** 0.5
    return list(compress(names, ~(abs(there.mean(axis=0) - here.mean(axis=0)) <= 4 * noise + 1e-12)))


def _kept(side: SideRun, model: YangMills) -> tuple[np.ndarray, np.ndarray]:
    """The share of the charge in each replica, and its links."""
    n, lattice = model.colours, tuple(min(extent, _LONGEST) for extent in model.lattice)
    pure = YangMills(lattice=lattice, colours=n, beta=model.beta.real, gauge_action=model.gauge_action)
    step = defaults.step(pure, scheme := defaults.scheme(pure, False), checked=True)
    whole = side.run.rows * side.process.measure_every
    time = max(_SHARE * whole, min(whole / 2, _RELAXED * n / max(abs(model.beta), 1)))
    replicas = int(np.clip(side.run.replicas * model.size // pure.size, *_REPLICAS))
    warm = Process(model=pure, replicas=replicas, seed=side.process.seed, step=step, measure_every=time, scheme=scheme)
    cold, unit = replace(pure, beta=_COLD, gauge_action="wilson"), n / _COLD
    flow = replace(warm, model=cold, step=_FLOW_STEP * unit, measure_every=_FLOW_TIME * unit, adaptive=False)

    units = math.ceil(math.prod(lattice) / _SITES_PER_CHARGE / 2)
    fluxes = np.repeat([first := math.isqrt(units), units // first], 2)
    angles = np.stack([*flux(lattice, 0, 1), *flux(lattice, 2, 3)], axis=-1).reshape(-1, 4) * fluxes
    links = [np.exp(1j * angles[..., None] * np.pad([1, -1], (0, n - 2)))[..., None] * np.eye(n)]
    for process in warm, flow:
        (ensemble := side.ensemble_for(process)).start()
        ensemble.configurations()[ALL] = links[-1]
        ensemble.restore({})
        charges = side.advance(1, ensemble)["Q"][0].real
        links.append(ensemble.configurations()[ALL])
    return charges / (2 * fluxes[0] * fluxes[2]), links[1]
