"""Ergodicity and stationarity: every replica, and every stretch of time, must show the same."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from argand.analysis.estimates import Estimate
from argand.analysis.evidence import Cells, Evidence, mean_of
from argand.analysis.verdict import Check, named, too_short

_UNLIKELY = 2e-4  # for all the observables together
_SLOW, _FROZEN = 2.0, 12.0  # the variance among replicas, over what their own halves account for
MIXED, FEWEST_STARTS = 15, 16
_RELATED = 2.5  # standard deviations of a correlation among the replicas


def _parts(cells: Cells, name: str) -> list[np.ndarray]:
    """Sums [group, stretch] of those of the real and the imaginary part that vary."""
    sums = cells.of(name).sum(axis=0)
    return [part for part in (sums.real, sums.imag) if abs(part).max() > 1e-9 * abs(sums).max()]


def _halves(values: np.ndarray) -> np.ndarray:
    return values.reshape(len(values), 2, -1).sum(axis=2)


def _disagreement(cells: Cells, name: str) -> tuple[float, float, float]:
    """An analysis of variance: the ratio F, the chance of it, and the ratio for a replica of the usual kind.

    The last is large even if a few replicas have crossed a barrier.
    """
    from scipy.special import fdtrc  # only when a run ends, since it is slow to import

    counts = _halves(cells.counts)
    both, found = counts.min(axis=1) > 0, [(0.0, 1.0, 0.0)]
    for part in _parts(cells, name) if both.sum() > 1 else ():
        sums, sizes = _halves(part)[both], counts[both]
        means = sums.sum(axis=1) / sizes.sum(axis=1)
        among = sizes.sum(axis=1) * (means - sums.sum() / sizes.sum()) ** 2
        within = (sizes * (sums / sizes - means[:, None]) ** 2).sum(axis=1) + 1e-300
        ratio = among.sum() / (len(means) - 1) / within.mean()
        usual = np.median(among) / np.median(within) if len(means) >= FEWEST_STARTS else 0.0
        found.append((float(ratio), float(fdtrc(len(means) - 1, len(means), ratio)), float(usual)))
    return max(found)


def correlation_pulls(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """[i, j]: by how many standard deviations a[i] and b[j] are correlated, over their last axis."""
    a, b = (x - x.mean(axis=1, keepdims=True) for x in (a, b))
    a, b = (x / (np.linalg.norm(x, axis=1, keepdims=True) + 1e-300) for x in (a, b))
    return np.arctanh(np.minimum(abs(a @ b.T), 1 - 1e-12)) * max(a.shape[1] - 3, 0) ** 0.5


def _with_followers(cells: Cells, slow: Sequence[str], names: Iterable[str]) -> tuple[str, ...]:
    """And the observables whose means go with theirs from replica to replica. Too few replicas cannot tell."""
    counts = cells.counts.sum(axis=1)

    def means(name: str) -> list[np.ndarray]:
        return [part.sum(axis=1)[counts > 0] / counts[counts > 0] for part in _parts(cells, name)]

    if not slow or np.count_nonzero(counts) < 4:
        return tuple(names if slow else ())
    leaders = np.array([np.zeros(np.count_nonzero(counts)), *(part for name in slow for part in means(name))])
    return tuple(
        name
        for name in names
        if name in slow or ((own := means(name)) and correlation_pulls(leaders, np.array(own)).max() > _RELATED)
    )


def replicas(evidence: Evidence, estimates: Mapping[str, Estimate], time: float, started_apart: bool | None) -> Check:
    """`time` is that of each. `started_apart` is None where it is not asked for."""
    name, cells = "replicas", evidence.cells
    found = {key: _disagreement(cells, key) for key in estimates}
    apart = {key: ratio for key, (ratio, chance, _) in found.items() if chance * len(found) < _UNLIKELY}
    frozen = [key for key in found if apart.get(key, 0) > _FROZEN or found[key][2] > _FROZEN**2]
    differing = [key for key, estimate in estimates.items() if apart.get(key, 0) > _SLOW or not estimate.replicas_agree]
    slow = [key for key, estimate in estimates.items() if (estimate.tau_int or 0) * MIXED > time]
    leaders = [*frozen, *slow, *(key for key in differing if apart.get(key, 0) > _SLOW)]
    concerned = tuple(dict.fromkeys([*_with_followers(cells, leaders, estimates), *differing]))
    concerned = () if started_apart is False else concerned
    if frozen:
        detail = f"The replicas sit in different places, in {named(frozen)}. The result depends on where they started."
        advice = "A barrier or a zero of the weight divides them. Change the variables, or lower the barrier."
        return Check(name, "failed", detail, advice, concerned)
    if differing:
        detail = f"The replicas disagree on {named(differing)} by more than their histories allow."
        return too_short(name, detail, concerned)
    if slow:
        detail = f"Each replica has run for under {MIXED} autocorrelation times of {named(slow)}."
        return too_short(name, detail, concerned)
    if started_apart is False:
        detail = "The replicas agree, but too few started apart to show a region that they cannot reach."
        return Check(
            name,
            "inconclusive",
            detail,
            f'Run again with langevin.start = "hot" and at least {FEWEST_STARTS} replicas.',
        )
    which = ", which started apart" if started_apart else ""
    return Check(name, "passed", f"No disagreement shows among the replicas{which}.")


def halves(evidence: Evidence, names: Sequence[str]) -> Check:
    from scipy.special import ndtri, stdtr

    cells, pulls = evidence.cells, {}
    for name in names:
        sums = cells.of(name).sum(axis=0)
        split = zip(np.split(sums, 2, axis=1), np.split(cells.counts, 2, axis=1), strict=True)
        units = [(s.sum(axis=1), n.sum(axis=1)) if len(s) >= 16 else (s.ravel(), n.ravel()) for s, n in split]
        if (fewest := min(np.count_nonzero(n) for _, n in units)) > 2:
            (early, early_error), (late, late_error) = (mean_of(s[n > 0], n[n > 0]) for s, n in units)
            errors = np.hypot(early_error, late_error)
            t = (abs(early - late) / (errors + 1e-6 * errors.max() + 1e-300)).max()
            pulls[name] = -float(ndtri(max(stdtr(2 * fewest - 2, -t), 1e-300)))
    limit = -ndtri(_UNLIKELY / (4 * max(len(pulls), 1)))
    if moving := [name for name, pull in pulls.items() if pull > limit]:
        detail = f"The two halves of the run differ by {max(pulls.values()):.1f} errors in {named(moving)}."
        return too_short("stationarity", detail, _with_followers(cells, moving, names))
    return Check("stationarity", "passed", "The early and the late half of the run agree.")


def limit(estimates: Mapping[str, Estimate], stricter: Mapping[str, Estimate], norm: float) -> Check:
    """`stricter` are from the same history, with replicas retired at the lower limit `norm`."""
    moved = []
    for name, full in estimates.items():
        if full.error and full.value is not None and (part := stricter[name]).value is not None:
            change = part.value - full.value
            noise = np.sqrt(np.abs(np.square(part.error or full.error) - np.square(full.error)))
            moved += [name] * bool(
                (np.abs([change.real, change.imag]) > np.maximum(4 * noise, 2 * np.array(full.error)) + 1e-12).any()
            )
    if moved:
        detail = f"With replicas retired at a norm of {norm:.2g}, there is another result for {named(moved)}."
        return Check(
            "norm", "inconclusive", detail, "The result depends on cooling.limit. Cool more, or move the parameters."
        )
    return Check("norm", "passed", f"With replicas retired already at a norm of {norm:.2g}, the results are the same.")
