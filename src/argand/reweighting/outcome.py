"""What a reweighting found: ⟨O⟩ = ⟨O e^iφ⟩ / ⟨e^iφ⟩ under |e^−S|, with its checks."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from argand.analysis.checks import moments
from argand.analysis.estimates import Estimate, derived, means
from argand.analysis.verdict import Check, Outcome, verdict, worst
from argand.errors import nearest
from argand.reweighting import checks
from argand.reweighting.sampler import Sampler

_ROUNDING, _LEAST_ERROR = 1e-11, 1e-13


@dataclass(frozen=True)
class Reweighted:
    """`observables` by name, the average `sign`, and the `checks` with their `verdict`."""

    observables: dict[str, Estimate]
    sign: Estimate
    checks: list[Check]
    checks_of_extras: list[Check]  # left out of the verdict, since no other result depends on what they concern
    effective_samples: float
    replicas: int
    cycles: int  # that each chain was measured for
    warm_up: int

    @property
    def verdict(self) -> Outcome:
        return verdict(self.checks)

    def __getitem__(self, name: str) -> Estimate:
        if name not in self.observables:
            raise KeyError(f"no observable {name}: {nearest(name, self.observables)}")
        return self.observables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.observables)


def _varying(series: np.ndarray, size: float) -> list[np.ndarray]:
    """Those of its parts that do, by more than rounding."""
    if not series.size:
        return []
    return [part for part in (series.real, series.imag) if np.ptp(part) > _ROUNDING * (size + abs(series).max())]


def _ratio(phase: complex, weighted: complex) -> complex:
    return weighted / phase


def _margin(sign: Estimate) -> float:
    """A ratio is not linear in its denominator, so errors of first order are too small on one side."""
    return 1 + 2 * min(math.hypot(*sign.error or (0, 0)) / (abs(sign.value or 0) + 1e-300), 1)


def _sound(estimate: Estimate, margin: float = 1.0) -> Estimate:
    """With no error under that of rounding, unless there is none at all."""
    if estimate.value is None or not np.isfinite([estimate.value, *(estimate.error or ())]).all():
        return Estimate(overflowed=True)
    least = _LEAST_ERROR * abs(estimate.value)
    real, imaginary = (error and max(margin * error, least) for error in estimate.error or (0.0, 0.0))
    return Estimate(estimate.value, estimate.error and (real, imaginary), replicas_agree=estimate.replicas_agree)


def judged(sampler: Sampler) -> Reweighted:
    record, marks = sampler.weighted, sampler.landmarks
    sign, phases = _sound(means(record.binned(0), 1.0)[0]), record.means(0)
    estimates, rows = {}, {}
    for k, name in enumerate(sampler.names, 1):
        estimates[name] = found = _sound(derived(_ratio, record.binned(0, k)), _margin(sign))
        if found.value is not None:
            rows[name] = _varying((record.means(k) - found.value * phases) / sign.value, abs(found.value))
    constant = [
        name
        for name, found in estimates.items()
        if name in sampler.varying
        and found.error
        and max(found.error) < 2 * _LEAST_ERROR * max(1, abs(found.value or 0))
    ]

    landmarks = {name: parts for k, name in enumerate(marks.names) if (parts := _varying(marks.means(k), 1e8))}
    moving = dict(zip(landmarks, means(marks.binned(*map(marks.names.index, landmarks)), 1.0), strict=True))
    tau = (moving["the action"].tau_int or math.inf) if "the action" in moving else 0.5
    effective = record.length * sampler.count * abs(sign.value or 0) ** 2 / max(2 * tau, 1)

    made = [
        checks.sign(sign),
        checks.overlap(effective),
        checks.tails(rows),
        *checks.length(estimates, constant),
        checks.thermalisation(landmarks, {name: found.error[0] for name, found in moving.items() if found.error}),
        checks.chains(landmarks, rows, phases.shape),
    ]
    if (model := sampler.weight.model).moments < math.inf:
        made.append(moments.check(model.moments))
    if sampler.charges:
        concerned = sampler.weight.topological
        made.append(checks.topology(np.array(sampler.charges), () if len(concerned) == len(estimates) else concerned))
    observables = {
        name: replace(found, verdict=verdict(check for check in made if check.concerns(name)))
        for name, found in estimates.items()
    }
    of_sign = [check.outcome for check in made if not check.observables]
    of_sign += ["inconclusive"] * any(map(checks.heavy, _varying(phases, 1)))
    sign = replace(sign, verdict=worst(of_sign))
    apart = [check for check in made if check.observables and set(check.observables) <= set(model.extras)]
    counted, apart = [c for c in made if c not in apart], [c for c in apart if c.outcome != "passed"]
    return Reweighted(observables, sign, counted, apart, effective, sampler.count, record.length, sampler.warmed)
