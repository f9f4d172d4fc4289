"""The checks of a reweighting. A series is [chain, bin]: the means of a real quantity over stretches of each chain."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import NormalDist

import numpy as np

from argand.analysis.estimates import Estimate
from argand.analysis.verdict import Check, named

LONGER = "Raise langevin.time."
_LOST, _CLEAR, _SMALL = 4, 10, 0.15  # errors between the sign and zero; and a sign that a run must be able to see
_FEWEST_EFFECTIVE, _FEWEST_CHAINS, _FEWEST_BINS = 100, 4, 24
_MIXED, _FROZEN = 0.1, 0.9  # the share of the variance that lies between the chains
_CARRIERS, _BLOCKS = 30, 2048
_UNLIKELY = 2e-4  # for all series together

Series = Mapping[str, Sequence[np.ndarray]]  # of each quantity, those of its parts that vary


def sign(found: Estimate) -> Check:
    if found.value is None or found.error is None:
        return Check("sign", "inconclusive", "The run is too short to give the average sign an error.", LONGER)
    size, error = abs(found.value), math.hypot(*found.error)
    if size < _LOST * error < _SMALL:
        advice = "Reweighting gives out here. Take a smaller volume or a milder phase; the cost grows as 1/sign²."
        return Check("sign", "failed", f"The average sign, {found}, cannot be told from zero.", advice)
    if size < _CLEAR * error:
        detail = f"The average sign, {found}, is under {_CLEAR} errors from zero, so a ratio has no sound error."
        return Check("sign", "inconclusive", detail, LONGER)
    return Check("sign", "passed", f"The average sign is {found}.")


def overlap(effective: float) -> Check:
    detail = f"The phases leave {effective:.3g} effective samples"
    if effective >= _FEWEST_EFFECTIVE:
        return Check("overlap", "passed", f"{detail}.")
    return Check("overlap", "inconclusive", f"{detail}, and {_FEWEST_EFFECTIVE} are needed.", LONGER)


def length(estimates: Mapping[str, Estimate], constant: Sequence[str]) -> list[Check]:
    """`constant` are those that differed among the starts, and never since."""
    found = []
    if short := tuple(name for name, estimate in estimates.items() if estimate.error is None):
        detail = f"There are too few independent samples of {named(short)}, or some are not finite."
        found.append(Check("length", "inconclusive", detail, LONGER, short))
    if constant:
        detail = f"The run is too short to see {named(constant)} change, although it can."
        found.append(Check("length", "inconclusive", detail, LONGER, tuple(constant)))
    return found or [Check("length", "passed", "There are enough independent samples.")]


def _where(test: Callable[[np.ndarray], bool], series: Series) -> tuple[str, ...]:
    return tuple(name for name, parts in series.items() if any(map(test, parts)))


def _between(series: np.ndarray) -> float:
    return float(series.mean(axis=1).var(ddof=1) / series.var())


def _stuck(series: np.ndarray) -> bool:
    """Whether a chain never crosses the median of all. One such among a thousand may sit in the well that matters."""
    middle, rounding = np.median(series), 1e-9 * series.std()
    return bool((series.min(axis=1) > middle + rounding).any() or (series.max(axis=1) < middle - rounding).any())


def chains(landmarks: Series, rows: Series, shape: tuple[int, ...]) -> Check:
    name = "chains"
    if shape[0] < _FEWEST_CHAINS:
        detail = "Too few chains started apart to show a region that they cannot reach."
        return Check(name, "inconclusive", detail, f"Set langevin.replicas to at least {_FEWEST_CHAINS}.")
    if shape[1] < _FEWEST_BINS:
        return Check(name, "inconclusive", "The chains are too short to compare.", LONGER)
    if frozen := _where(lambda series: _between(series) > _FROZEN, landmarks):
        advice = "A barrier divides them, or |weight| has no finite integral. Change the variables, or run far longer."
        return Check(name, "failed", f"The chains sit in different places, in {named(frozen)}.", advice)
    slow = _where(lambda series: _between(series) > _MIXED or _stuck(series), landmarks)
    own = () if slow else _where(lambda series: _between(series) > _MIXED, rows)
    if slow or own:
        return Check(name, "inconclusive", f"The chains have not mixed in {named(slow or own)}.", LONGER, own)
    return Check(name, "passed", "The chains started apart, and agree.")


def thermalisation(landmarks: Series, errors: Mapping[str, float]) -> Check:
    """`errors` are those of the landmarks' means over the whole run."""
    limit, moving = -NormalDist().inv_cdf(_UNLIKELY / (4 * max(len(landmarks), 1))), []
    for name, [series] in landmarks.items():
        for early in {series.shape[1] // 2, series.shape[1] // 8} - {0} if name in errors else ():
            error = errors[name] * math.sqrt(series.shape[1] / early - 1)
            moving += [name] * bool(abs(series[:, :early].mean() - series.mean()) > limit * error)
    if moving:
        return Check("thermalisation", "inconclusive", f"The chains still drift, in {named(moving)}.", LONGER)
    return Check("thermalisation", "passed", "The start of the measurements agrees with the rest.")


def heavy(series: np.ndarray) -> bool:
    """Whether a few stretches carry the variance. Under a tail too heavy for an error, that is so at any length."""
    count = min(-(-_BLOCKS // len(series)), series.shape[1])
    blocks = np.add.reduceat(series - series.mean(), np.arange(count) * series.shape[1] // count, axis=1)
    squares = (blocks / abs(blocks).max()) ** 2
    return not squares.sum() ** 2 >= _CARRIERS * (squares**2).sum()


def tails(rows: Series) -> Check:
    if wild := _where(heavy, rows):
        detail = f"A few rare configurations carry the variance of {named(wild)}, so its error cannot be trusted."
        return Check("tails", "inconclusive", detail, f"{LONGER} If that does not help, it may be infinite.", wild)
    return Check("tails", "passed", "No few configurations dominate a reweighted observable.")


def topology(charges: np.ndarray, concerned: tuple[str, ...]) -> Check:
    """Of charges[time, chain], as signs. Some chains began with a charge. If none keeps one for long, then a sector
    that is seldom seen has little weight."""
    stays = np.count_nonzero((np.diff(charges, axis=0, prepend=0) != 0) & (charges != 0))
    if np.count_nonzero(charges) > _MIXED * len(charges) * stays:
        detail = "The topological charge is frozen: a chain keeps its sector for over a tenth of the run."
        return Check("topology", "inconclusive", detail, f"{LONGER} A coarser lattice tunnels more often.", concerned)
    return Check("topology", "passed", "No chain keeps a topological charge for long.")
