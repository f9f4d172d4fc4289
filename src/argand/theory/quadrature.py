"""Means of formulas of a few variables. Z and each numerator are integrals of their own, of exp(a formula)."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from argand.errors import InputError
from argand.formulas.functions import logarithm, sin
from argand.formulas.graph import Node, node, total, walk
from argand.theory import contours, convergence, cubature, peaks
from argand.theory.convergence import Singularity
from argand.theory.cubature import Anchor, Cubature, Integral
from argand.theory.function import Function
from argand.theory.solution import EPSILON, WORST, Expectation, Solution, vanishing

MOST_VARIABLES = max(cubature.EFFORTS)
_NEGLIGIBLE = 80  # in the logarithm of a peak's mass
_CORRELATED = 0.3
_NOISY = 1e-11
_MARGINS = 30, 1000  # around the peaks, in their widths
_STEEP = 1000  # a power that stands for a faster decay than any


@np.errstate(all="ignore")
def solve(action: Function, observables: Mapping[str, Function], names: tuple[str, ...]) -> Solution:
    if len(names) > MOST_VARIABLES:
        raise InputError(f"quadrature treats at most {MOST_VARIABLES} variables, and this formula has {len(names)}")
    weight = action.of(total(-factor * term for factor, term in convergence.terms(action.formula)))
    if not np.isfinite([action.constant(part) for part in walk([action.formula]) if not part.varies]).all():
        raise InputError("the weight is zero or infinite everywhere with these parameters")
    integrator, shift = _Integrator(names), contours.best_shift(weight, names)
    z = integrator.integral(weight if shift is None else contours.shifted(weight, shift))
    if not z.error < WORST * abs(z.value):
        raise vanishing()

    def ratio(observable: Node) -> Expectation:
        if not observable.varies:
            return Expectation.of(action.constant(observable), 0)
        f = weight.of(weight.formula + logarithm(observable))
        own = None if shift is None else contours.best_shift(f, names)
        try:
            return _ratio(integrator.integral(f if own is None else contours.shifted(f, own)), z)
        except InputError as error:
            return Expectation.missing(str(error))

    def mean(observable: Node) -> Expectation:
        found = ratio(observable)
        if found.value is None or found.error is None:
            return found
        if z.rounding > _NOISY * abs(z.value) and found.error < WORST * abs(found.value):
            # Rounding in the weight, as at a narrow peak far away, only matters in how the observable varies.
            rest = ratio(observable - found.value)
            if rest.value is not None and rest.error is not None and rest.error < found.error:
                return Expectation.of(found.value + rest.value, rest.error)
        if shift is not None and found.error > WORST * max(abs(found.value), 1):
            return Expectation.missing("its integral cancels too much, even with the contour moved where it can be")
        return found

    method = "adaptive quadrature" + " on a shifted contour" * (shift is not None)
    return Solution(method, {name: mean(observable.formula) for name, observable in observables.items()})


def _ratio(numerator: Integral, z: Integral) -> Expectation:
    if not numerator.mass:
        return Expectation.of(0, 0)
    unit, value = np.exp(numerator.log_unit - z.log_unit), numerator.value / z.value
    error = (numerator.error + abs(value) * z.error) / (abs(z.value) - z.error)
    return Expectation.of(unit * value, unit * error + np.finfo(float).tiny)


@dataclass(frozen=True)
class _Integrator:
    """It remembers the maxima of the subexpressions that the integrands share."""

    names: tuple[str, ...]
    known: dict[Node, np.ndarray] = field(default_factory=dict)

    def integral(self, f: Function) -> Integral:
        n = len(self.names)
        decay = convergence.decay(f, peaks.ORDINARY[:n] * 1e-3, [], self.names)
        singular, features = self._structure(f)
        lines = [_apart([s for s in singular if s.axes == [k]], k, f.periodic[k]) for k in range(n)]
        bounded = _without_infinities(f, singular)
        tops = self._maxima(bounded, bounded) if bounded.axes else np.zeros((n, 0))
        tops = _highest(bounded, tops if tops.size else peaks.ORDINARY[:n, None])
        centre = tops[:, 0]

        shear = _shear(bounded, centre, [angle or bool(line) for angle, line in zip(f.periodic, lines, strict=True)])
        if n > 1:
            decay = min(decay, convergence.decay(f, centre, list(shear.T), self.names))
        places, widths = self._landmarks(bounded, [(bounded, tops), *features], shear)
        anchors = [
            [Anchor(s.place[k], max(abs(places[k, 0] - s.place[k]), widths[k, 0]), s.gap) for s in line]
            or [Anchor(places[k, 0], widths[k, 0])]
            for k, line in enumerate(lines)
        ]
        others = slice(0 if any(lines) else 1, None)
        rule = Cubature(f, shear, min([decay, *(s.power + len(s.axes) for s in singular)]))
        # In several dimensions far boxes are dear, so an integrand with no power-law tail first tries without them.
        for margin in (*_MARGINS, np.inf) if n > 1 and decay > _STEEP else (np.inf,):
            limits = np.stack([(places - margin * widths).min(axis=1), (places + margin * widths).max(axis=1)], axis=1)
            boxes = cubature.boxes_around(anchors, f.periodic, limits)
            found = rule.integral(cubature.graded(boxes, places[:, others], widths[:, others], f.periodic))
            if found.is_contained(n) or all(f.periodic):
                break
        _check(found)
        return found

    def _maxima(self, f: Function, ranking: Function) -> np.ndarray:
        if f.formula not in self.known:
            self.known[f.formula] = peaks.maxima(f, ranking)
        return self.known[f.formula]

    def _structure(self, f: Function) -> tuple[list[Singularity], list[tuple[Function, np.ndarray]]]:
        """The singular points, and the maxima of the parts that can make a spike: exponentials and near poles."""
        singular, features = [], []
        for operand in map(f.of, convergence.singular_operands(f)):
            places = self._maxima(nearness := convergence.nearness(operand), f)
            singular += (zeros := convergence.singularities(f, operand, places, self.names))
            regular = [not any((s.place == x).all() for s in zeros) for x in places.T]
            features.append((nearness, places[:, np.array(regular, bool)]))
        exponents = (x for z in walk([f.formula]) if z.operation in ("exp", "larger") for x in z.operands)
        for exponent in dict.fromkeys(exponents):
            if exponent.varies and not any(part.operation == "larger" for part in walk([exponent])):
                places = self._maxima(part := f.of(exponent), f)
                features.append((part, places[:, abs(places).max(axis=0, initial=0) < peaks.REACH**0.5]))
        return singular, features

    def _landmarks(
        self, f: Function, features: list[tuple[Function, np.ndarray]], shear: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The places and widths, in sheared variables, of all that matters. The first is the highest peak."""
        centre, places, widths = features[0][1][:, :1], [], []
        for part, x in features:
            absent = np.isin(np.arange(len(x)), part.axes, invert=True)[:, None]
            places.append(x := _highest(part, np.where(absent & (part is not f), centre, x)))
            widths.append(peaks.widths(part, x, shear))
        x, sizes = np.hstack(places), np.hstack(widths)
        sizes = np.where(np.array(f.periodic)[:, None], np.minimum(sizes, np.pi), sizes)
        sizes[:, 0] = np.where(sizes[:, 0] < peaks.REACH, sizes[:, 0], 1)
        masses = f.height(x) + np.log(np.minimum(sizes, 1e6 * sizes[:, :1])).sum(axis=0)
        matters = ~(masses < masses[0] - _NEGLIGIBLE)
        y, sizes = np.linalg.solve(shear, x[:, matters]), sizes[:, matters]
        kept = peaks.distinct(y, sizes)
        return y[:, kept], sizes[:, kept]


def _highest(f: Function, x: np.ndarray) -> np.ndarray:
    """The highest first, and without those that coincide."""
    x = x[:, np.argsort(-f.height(x), kind="stable")]
    return x[:, np.sort(np.unique(x.round(12), axis=1, return_index=True)[1])] if x.size else x


def _apart(singular: list[Singularity], axis: int, periodic: bool) -> list[Singularity]:
    """One of each group that lies within a gap."""
    kept: list[Singularity] = []
    for s in sorted(singular, key=lambda s: -s.gap):
        distances = np.array([abs(s.place[axis] - other.place[axis]) for other in kept])
        distances = np.minimum(distances, abs(2 * np.pi - distances)) if periodic else distances
        if (distances > [2 * other.gap for other in kept]).all():
            kept.append(s)
    return kept


def _without_infinities(f: Function, singular: list[Singularity]) -> Function:
    """Held down near the singular points, so that its peaks are where the mass is."""
    corrections = {}
    for s in (s for s in singular if s.power < 0):
        offsets = [(f.variables[k] - s.place[k], f.periodic[k]) for k in s.axes]
        square = total((sin(offset / 2) if angle else offset) ** 2 for offset, angle in offsets)
        corrections[tuple(s.place.round(6))] = (0.25 - s.power / 2) * (node("log", square) - node("log", 1 + square))
    return f.of(total([f.formula, *corrections.values()]))


def _shear(f: Function, centre: np.ndarray, pinned: list[bool]) -> np.ndarray:
    """x = shear @ y, such that the y are not correlated around the centre. Pinned variables stay as they are."""
    shear = np.eye(n := len(centre))
    if n == 1:
        return shear
    steps = np.diag(np.minimum(peaks.widths(f, centre[:, None], shear)[:, 0], 1e6)) / 4
    hessian = -f.derivatives(centre[:, None] + np.hstack([steps, -steps]))[1].real.mean(axis=0)
    # Each free variable follows the others to its own maximum, and the Hessian of the rest is what that leaves.
    for k in (k for k in reversed(range(n)) if not pinned[k]):
        rest = [j for j in range(n) if j < k or pinned[j]]
        h, step = shear.T @ hessian @ shear, np.eye(n)
        if np.isfinite(h).all() and h[k, k] > 0:
            strong = h[k, rest] ** 2 > _CORRELATED**2 * h[k, k] * abs(h[rest, rest])
            step[k, rest] = np.where(strong, -h[k, rest] / h[k, k], 0)
            shear = shear @ step
    return shear


def _check(found: Integral) -> None:
    if found.error <= WORST * found.mass:
        return
    if found.cut_off > found.error / 2:
        raise InputError("the integral does not converge, or too slowly: too much lies far away or at a singular point")
    if found.rounding > found.error / 4 or EPSILON * abs(found.log_unit) > WORST:
        raise InputError("the integral does not converge, or rounding in the formula swamps it")
    raise InputError("the integrand cannot be resolved: it oscillates too fast, or has a narrow ridge or a singularity")
