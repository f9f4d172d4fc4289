"""Boundary terms at infinity (arXiv:1808.05187, 1910.09427), and Schwinger–Dyson identities.

B(Y) = ⟨θ(Y − norm) L_c O⟩ must go to zero as the cut-off Y grows. Where the method is wrong it has a plateau instead,
and O − B₁²/B₂ estimates the truth, with B₂ from L_c²O. With no cut-off, ⟨L_c O⟩ = 0 is the identity of O.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from argand.analysis.estimates import Estimate
from argand.analysis.evidence import BEYOND, Evidence, mean_of
from argand.analysis.extrapolation import weights
from argand.analysis.verdict import Check, named, too_short

_FAR, _FEWEST_BEYOND = 0.011, 10  # a plateau begins where this share of the rows lies beyond, and ends at so many
_SURE, _FLAT, _FEWEST_UNITS = 5.0, 0.6, 12  # standard deviations; what a plateau keeps over a decade of rows
_CLEAR, _STABLE = 4.0, 0.1  # standard deviations, and a relative change


@dataclass(frozen=True)
class Curve:
    """B[cut-off, part], at zero step if there are several. The last entry has no cut-off."""

    cutoffs: np.ndarray
    values: np.ndarray
    errors: np.ndarray
    units: int
    usable: int  # cut-offs that enough rows lie beyond
    far: float = _FAR

    @classmethod
    def of(cls, levels: Sequence[Evidence], column: str, order: int, averaged: int = 1) -> Curve:
        """An averaged row lies beyond a cut-off if any of its measurements does."""
        found = [level.cells.units(column) for level in levels[-2:]]
        values, errors = np.array([mean_of(np.cumsum(sums, axis=0), counts) for sums, counts in found]).swapaxes(0, 1)
        factors, rows = weights(order, len(found)), found[-1][1].sum()
        shift = (values[-1] - values[0]) / (2**order - 1) / 3  # as much of the step's bias as may remain
        errors = np.sqrt(np.tensordot(factors**2, errors**2, 1) + shift**2)
        errors += 1e-5 * abs(values).max() + 1e-3 * errors.max(axis=1, keepdims=True) + 1e-300  # rounding
        usable = int((BEYOND * rows >= _FEWEST_BEYOND).sum())
        units, far = min(len(counts) for _, counts in found), _FAR * min(averaged, 10)
        return cls(levels[-1].cutoffs, np.tensordot(factors, values, 1), errors, units, usable, far)

    @property
    def pulls(self) -> np.ndarray:
        """Made normal, where few units give the errors."""
        return np.sqrt((self.units - 1.5) * np.log1p((self.values / self.errors) ** 2 / (self.units - 1)))

    @property
    def plateau(self) -> int | None:
        """A far cut-off at which B is not zero, and which it does not fall from beyond what noise allows."""
        for k in np.flatnonzero(BEYOND[: max(self.usable - 2, 0)] < self.far):
            for part in np.flatnonzero(self.pulls[k] > _SURE):
                ratios = self.values[k:, part] / self.values[k, part]
                noise = self.errors[k:, part] / abs(self.values[k, part])
                farther = slice(1, self.usable - k)
                if (ratios[farther] + 2 * noise[farther] > _FLAT).all() and ratios[2] - 2 * noise[2] > _FLAT / 2:
                    return int(k)
        return None

    def at(self, k: int) -> Estimate:
        return Estimate(complex(*self.values[k]), (float(self.errors[k, 0]), float(self.errors[k, 1])))


def corrected(raw: Estimate, first: Curve, second: Curve) -> Estimate | None:
    """From the farthest two cut-offs at which B₂ is still clear and B₁ is on its plateau, if they agree."""
    if (plateau := first.plateau) is None or raw.value is None or raw.error is None:
        return None
    b1, b2 = (curve.values.copy().view(complex)[:, 0] for curve in (first, second))
    e1, e2 = (np.hypot(*curve.errors.T) for curve in (first, second))
    good = (abs(b2) > _CLEAR * e2) & (abs(b1 - b1[plateau]) < _STABLE * abs(b1[plateau]) + 2 * e1[plateau])
    for k in np.flatnonzero(good[:-2] & good[1:-1])[-1:]:
        nearer, shift = b1[k : k + 2] ** 2 / b2[k : k + 2]
        noise = abs(shift) * np.hypot(2 * e1[k + 1] / abs(b1[k + 1]), e2[k + 1] / abs(b2[k + 1]))
        if abs(shift - nearer) < max(2 * noise, _STABLE * abs(shift)):
            real, imaginary = np.hypot(raw.error, np.hypot(noise, abs(shift - nearer))).tolist()
            return Estimate(complex(raw.value - shift), (real, imaginary))
    return None


def checks(curves: Mapping[str, Curve], corrections: Mapping[str, Estimate], extrapolated: bool) -> list[Check]:
    if not curves:
        detail = "No observable is a formula, so L_c O is not known."
        return [Check("boundary terms", "inconclusive", detail, "Run again with an observable that is a formula.")]
    if min(curve.units for curve in curves.values()) < _FEWEST_UNITS:
        return [too_short("boundary terms", "Too little was measured.")]
    return [_at_infinity(curves, corrections, extrapolated), _identities(curves, extrapolated)]


def _at_infinity(curves: Mapping[str, Curve], corrections: Mapping[str, Estimate], extrapolated: bool) -> Check:
    name = "boundary terms"
    found = {observable: curve.at(k) for observable, curve in curves.items() if (k := curve.plateau) is not None}
    if not found:
        return Check(name, "passed", f"B(Y) has no plateau away from zero for {named(curves)}.")
    detail = f"B(Y) has a plateau away from zero for {named(f'{key} at {value}' for key, value in found.items())}."
    if corrections:
        detail += f" Corrected for it, and not to be quoted: {named(f'{k} = {v}' for k, v in corrections.items())}."
    if not extrapolated:
        return Check(
            name,
            "inconclusive",
            f"{detail} It may be the step's bias.",
            "It takes finer steps, from langevin.step_check.",
        )
    advice = "The process has converged to a wrong answer. Change the variables, the kernel or the parameters."
    if not corrections:
        advice += " A new, long run with langevin.corrections = true may estimate how wrong it is."
    return Check(name, "failed", detail, advice)


def _identities(curves: Mapping[str, Curve], extrapolated: bool) -> Check:
    name, pulls = "Schwinger-Dyson", {key: curve.pulls[-1].max() for key, curve in curves.items()}
    if (worst := max(pulls.values())) < _SURE - 0.5:
        return Check(name, "passed", f"⟨L_c O⟩ = 0 holds within {worst:.1f} standard deviations.")
    broken = named(key for key, pull in pulls.items() if pull >= _SURE - 0.5)
    detail = f"⟨L_c O⟩ is up to {worst:.1f} standard deviations from zero, for {broken}."
    advice = "Run again with a smaller langevin.step. If it stays, the process has no proper equilibrium."
    return Check(name, "failed" if extrapolated and worst > 2 * _SURE else "inconclusive", detail, advice)
