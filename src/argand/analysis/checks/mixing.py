"""Ergodicity and stationarity: every replica, and every stretch of time, must show the same."""

from collections.abc import Mapping, Sequence

import numpy as np

from argand.analysis.estimates import Estimate
from argand.analysis.evidence import Cells, Evidence, mean_of
from argand.analysis.verdict import Check, named

_UNLIKELY = 2e-4  # for all the observables together
_SLOW, _FROZEN = 2.0, 12.0  # the variance among replicas, over what their own halves account for
_DOMINANT, MIXED, FEWEST_STARTS = 0.5, 15, 16


def _parts(cells: Cells, name: str) -> list[np.ndarray]:
    """Sums [group, stretch] of those of the real and the imaginary part that vary."""
    sums = cells.sums[cells.names.index(name)].sum(axis=0)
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


def replicas(evidence: Evidence, estimates: Mapping[str, Estimate], time: float, started_apart: bool | None) -> Check:
    """`time` is that of each. `started_apart` is None where it is not asked for."""
    name, cells = "replicas", evidence.cells
    found = {key: _disagreement(cells, key) for key in estimates if key in cells.names}
    apart = {key: ratio for key, (ratio, chance, _) in found.items() if chance * len(found) < _UNLIKELY}
    if frozen := [key for key in found if apart.get(key, 0) > _FROZEN or found[key][2] > _FROZEN**2]:
        detail = f"The replicas sit in different places, in {named(frozen)}. The result depends on where they started."
        advice = "A barrier or a zero of the weight divides them. Run for far longer, or change the variables."
        return Check(name, "failed", detail, advice)
    advice = "Resume with a longer langevin.time."
    if slow := [key for key, estimate in estimates.items() if apart.get(key, 0) > _SLOW or not estimate.replicas_agree]:
        detail = f"The replicas disagree on {named(slow)} by more than their histories allow."
        return Check(name, "inconclusive", detail, advice)
    if slow := [key for key, estimate in estimates.items() if (estimate.tau_int or 0) * MIXED > time]:
        detail = f"Each replica has run for under {MIXED} autocorrelation times of {named(slow)}."
        return Check(name, "inconclusive", detail, advice)
    if started_apart is False:
        detail = "The replicas agree, but too few started apart to show a region that they cannot reach."
        return Check(name, "inconclusive", detail, f"Run at least {FEWEST_STARTS} replicas from a hot start.")
    which = ", which started apart" if started_apart else ""
    return Check(name, "passed", f"No disagreement shows among the replicas{which}.")


def halves(evidence: Evidence, names: Sequence[str]) -> Check:
    from scipy.special import ndtri, stdtr

    cells, pulls = evidence.cells, {}
    for name in (name for name in names if name in cells.names):
        sums = cells.sums[cells.names.index(name)].sum(axis=0)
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
        return Check("stationarity", "inconclusive", detail, "Raise langevin.thermalise, and run for longer.")
    return Check("stationarity", "passed", "The early and the late half of the run agree.")


def variance(evidence: Evidence, names: Sequence[str]) -> Check:
    if wild := {name: share for name in names if (share := evidence.dominance.get(name, 0)) > _DOMINANT}:
        detail = f"One measurement makes {max(wild.values()):.0%} of the variance of {named(wild)}."
        return Check("variance", "inconclusive", detail, "It may be infinite. Run for longer, or drop that observable.")
    return Check("variance", "passed", "No single measurement dominates a variance.")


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
