"""An observable's own tail. If it is heavy, the error is too small in just those runs that miss the rare values.

The tail is fitted by a generalised Pareto distribution, as for importance sampling (arXiv:1507.02646). Its shape k is
zero for an exponential and 1/α for a power α, so the variance is finite only below k = 1/2.
"""

from collections.abc import Sequence

import numpy as np

from argand.analysis.checks.tail import FEWEST_BLOCKS
from argand.analysis.evidence import Evidence
from argand.analysis.verdict import Check, named, too_short

_HEAVY, _FEWEST_FITTED = 0.5, 20
_DOMINANT = 0.5  # of the variance, from one measurement
_MANY = 100  # blocks that share the variance about evenly, and so give it to 10%


def pareto_shape(sizes: np.ndarray) -> float:
    """Of the largest 3√n among sorted sizes, by the posterior mean of Zhang and Stephens."""
    count = int(min(len(sizes) / 5, 3 * len(sizes) ** 0.5))
    excess = sizes[-count:] - sizes[-count - 1] if count >= _FEWEST_FITTED else np.zeros(1)
    if (quartile := excess[len(excess) // 4]) <= 0:
        return 0.0
    grid = 30 + int(count**0.5)
    rates = 1 / excess[-1] + (1 - np.sqrt(grid / (np.arange(grid) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-rates[:, None] * excess).mean(axis=1)
    likelihoods = count * (np.log(-rates / shapes) - shapes - 1)
    rate = np.average(rates, weights=np.exp(likelihoods - likelihoods.max()))
    return float(np.log1p(-rate * excess).mean())


def _heaviness(farthest: np.ndarray) -> float:
    """The larger shape, of those parts that are more than rounding and whose variance rests on few blocks."""
    squares = [(part, (part / part[-1]) ** 2) for part in farthest if part.size and part[-1] > 1e-9 * farthest.max()]
    return max((pareto_shape(part) for part, s in squares if s.sum() ** 2 < _MANY * (s * s).sum()), default=0.0)


def check(evidence: Evidence, names: Sequence[str]) -> Check:
    heavy = {name: shape for name in names if (shape := _heaviness(evidence.farthest[name])) > _HEAVY}
    wild = {name: share for name in names if (share := evidence.dominance[name]) > _DOMINANT}
    if not (heavy or wild):
        if 0 < (blocks := max((evidence.farthest[name].shape[1] for name in names), default=0)) < FEWEST_BLOCKS:
            detail = f"There are {blocks} independent blocks of time, and the test needs {FEWEST_BLOCKS}."
            return too_short("variance", detail)
        return Check("variance", "passed", "No observable has a heavy tail of its own.")
    detail = (
        f"Rare, large values rule {named(f'{name}, with a Pareto index of {k:.2g}' for name, k in heavy.items())}."
        if heavy
        else f"One measurement makes {max(wild.values()):.0%} of the variance of {named(wild)}."
    )
    advice = "The variance may be infinite, and the error too small. Choose another observable."
    return Check("variance", "inconclusive", detail, advice, tuple(heavy | wild))


def overflow(names: Sequence[str]) -> Check:
    detail = f"On some configurations {named(names)} is not finite, or over 1e70. The process itself went on."
    return Check("overflow", "failed", detail, "Rescale that observable, or drop it.", tuple(names))
