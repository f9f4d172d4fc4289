"""How long to sample. That follows from counted work and from what is measured, and never from the clock."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from argand.errors import InputError
from argand.models import Model
from argand.reweighting import checks, weights
from argand.reweighting.outcome import Reweighted, judged
from argand.reweighting.sampler import Sampler
from argand.reweighting.weights.weight import Weight

_WARM = 0.25  # of the cycles that are first measured
_FEWEST, _USUAL, _MOST, _LONGEST_WARM_UP = 64, 400, 10_000, 5000  # cycles
_PATIENCE = 4  # times the planned length, for as long as the verdict is inconclusive
_GLANCE, _LARGEST_GLANCED = 0.3, 256  # counted seconds, and variables
_GLANCES = ((512, 400), (256, 400), (128, 400), (64, 250), (32, 150))  # chains, and the fewest cycles for so many
_CALL = 30e-6  # of a function in Python

Going = Callable[[int, int, bool], bool]  # of the cycles done and expected, and whether they warm up: whether to go on


def _cost(weight: Weight, chains: int) -> float:
    """Of a cycle, with the keeping of its records."""
    columns = 2 * len(weight.model.of_formulas) + 2 * min(weight.model.site_shape[0], 16)
    return weight.cost(chains) + 60e-6 + columns * (5e-6 + chains * 12e-9)


def usual_chains(weight: Weight) -> int:
    fewer = 64 if weight.model.functions else 2**16 // len(weight.model.observed)
    return min(weight.chains, fewer)


@dataclass(frozen=True)
class Effort:
    chains: int
    seed: int
    scale: float = 1.0  # of the usual length
    precision: float | None = None

    def cycles(self, weight: Weight) -> int:
        usual = usual_chains(weight)
        cost = _cost(weight, usual) + usual * len(weight.model.functions) * _CALL
        return max(_FEWEST, math.ceil(self.scale * min(max(weight.budget / cost / (1 + _WARM), _USUAL), _MOST)))

    def shortfall(self, found: Reweighted, patient: bool) -> float:
        """How many times as long a run must be for the precision. In the end a heavy tail is not waited for."""
        if not self.precision:
            return 0.0
        made = () if patient else (*found.checks, *found.checks_of_extras)
        heavy = {name for check in made if check.name == "tails" for name in check.observables}
        rows = (row for name, row in found.observables.items() if name not in heavy)
        worst = max((max(row.error) / max(1, abs(row.value or 0)) for row in rows if row.error), default=0.0)
        return min(worst / self.precision, 1e9) ** 2


@np.errstate(all="ignore")
def sampled(weight: Weight, effort: Effort, going: Going = lambda *_: True) -> Reweighted:
    planned = cycles = effort.cycles(weight)
    warm, done, stopped = min(math.ceil(_WARM * planned), _LONGEST_WARM_UP), 0, False
    expected = warm + cycles

    def counted(warming: bool) -> bool:
        nonlocal done, stopped
        done, stopped = done + 1, not going(done, expected, warming)
        return not stopped

    with threadpool_limits(1):  # whose rounding would depend on the threads
        sampler = Sampler(weight, effort.chains, effort.seed, True, counted)
        sampler.warm_up(warm)
        while True:
            sampler.measure(cycles)
            found = judged(sampler)
            curable = {c.name for c in found.checks if c.outcome == "inconclusive" and checks.LONGER in c.advice}
            shortfall = effort.shortfall(found, patient := cycles < _PATIENCE * planned)
            if stopped or found.verdict == "failed" or not (shortfall > 1 or (curable and patient)):
                return found
            cycles = math.ceil(cycles * (min(max(1.1 * shortfall, 1.2), 4) if shortfall > 1 else 2))
            if patient and "thermalisation" in curable:
                sampler.warm_up(warm)
                if stopped:
                    return found
            expected = done + cycles - sampler.weighted.length


@np.errstate(all="ignore")
def glance(model: Model, seed: int) -> Reweighted | None:
    """A reweighting in about a quarter of a second, or None where that is too little. It compiles nothing, and leaves
    out the observables that are functions in Python."""
    try:
        weight = weights.of(model)
        if weight.compiles or not model.formulas or model.size > _LARGEST_GLANCED:
            return None
        for chains, fewest in _GLANCES:
            analysis = (len(model.of_formulas) + min(model.site_shape[0], 16)) * (1e-3 + chains * 12e-6)
            left = _GLANCE - weight.cost_of_settling(chains) - analysis
            if (cycles := int(left / _cost(weight, chains) / (1 + _WARM))) >= fewest:
                sampler = Sampler(weight, chains, seed, False, lambda _: True)
                sampler.warm_up(math.ceil(_WARM * cycles))
                sampler.measure(cycles)
                return judged(sampler)
    except InputError:
        pass
    return None
