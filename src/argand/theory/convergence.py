"""Whether ∫ exp(f) exists: how it falls off far away, and what it does at its singular points."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from argand.errors import InputError
from argand.formulas.graph import ONE, Node, node, split, walk
from argand.theory import peaks
from argand.theory.function import Function
from argand.theory.solution import EPSILON

SLOWEST = 0.02  # a mass that falls off with a lower power of the distance is taken to diverge
_DISTANCES = np.geomspace(1 / peaks.REACH, peaks.REACH, 1601)
_FARTHEST_ZERO = 1e12


@dataclass(frozen=True)
class Singularity:
    """The integrand goes as distance^power along `axes`, and rounding hides it within `gap`."""

    place: np.ndarray
    axes: list[int]
    gap: float
    power: float


def terms(formula: Node, factor: Node = ONE) -> Iterator[tuple[Node, Node]]:
    """Of nested sums, the terms that vary, each as a constant factor and the rest."""
    own, rest = split(formula)
    if rest.operation == "sum":
        for term in rest.operands:
            yield from terms(term, factor * own)
    elif rest.varies:
        yield factor * own, rest


def singular_operands(f: Function) -> list[Node]:
    """Those at whose zeros exp(f) may not be analytic. A whole multiple of a logarithm is only a factor."""

    def inside(factor: Node, term: Node) -> list[Node]:
        multiple = f.constant(factor)
        whole = not multiple.imag and multiple.real.is_integer()
        if whole and term.operation == "principal":
            return [part for pair in terms(term.operands[0], factor) for part in inside(*pair)]
        return [term.operands[0] if whole and multiple.real >= 0 and term.operation == "log" else term]

    parts = walk(part for pair in terms(f.formula) for part in inside(*pair))
    singular = (
        z for z in parts if z.operation in ("log", "sqrt", "raised") or (z.operation == "power" and z.detail < 0)
    )
    return list(dict.fromkeys(z.operands[0] for z in singular if z.operands[0].varies))


def nearness(operand: Function) -> Function:
    """It has maxima at the operand's zeros, and beside its complex zeros."""
    return operand.of(-node("log", operand.formula))


def singularities(f: Function, operand: Function, places: np.ndarray, names: tuple[str, ...]) -> list[Singularity]:
    """Those of the places where the operand is zero. Refuses one that cannot be integrated."""
    axes, direction = operand.axes, np.zeros(len(places))
    direction[axes] = peaks.ORDINARY[axes] / abs(peaks.ORDINARY[axes]).max()
    nearest_first = sorted(places.T, key=lambda x: abs(x).max())
    zeros = [(x, gap) for x in nearest_first if abs(x).max() < _FARTHEST_ZERO and (gap := _gap(operand, x, direction))]
    isolated = len(axes) == 1 or len({tuple(x[axes].round(6)) for x, _ in zeros}) < len(zeros) / 4
    found = []
    for x, gap in zeros:
        heights = f.height(x[:, None, None] + direction[:, None, None] * gap * np.outer([1, -1], [10, 1000]))
        power = float(np.nan_to_num(np.diff(heights) / np.log(100), nan=0, neginf=-np.inf).min())
        at = ", ".join(f"{names[k]} = {round(x[k], 12) + 0:.6g}" for k in axes)
        if (heights == np.inf).any() or ((heights > 1e6).all(axis=1).any() and power < 0):
            power = -np.inf
        if power + (len(axes) if isolated else 1) < SLOWEST:
            raise InputError(f"the integral does not converge: there is a singularity that is not integrable at {at}")
        if power < -SLOWEST and not isolated:
            raise InputError(
                f"the integrand is infinite on a curve or a surface through {at}, which cannot be resolved"
            )
        found.append(Singularity(x, axes, gap, power))
    return found


def _gap(operand: Function, x: np.ndarray, direction: np.ndarray) -> float | None:
    """How near to x the operand stands out from its rounding and from its value there. None if it is not zero."""
    around = x[:, None] + direction[:, None] * np.concatenate(
        [[0], peaks.RADII[1e-3 * (1 + abs(x).max()) > peaks.RADII]]
    )
    sizes, rounding = abs(operand(around)), operand.rounding(around, EPSILON * abs(around))
    clear = sizes > 16 * (np.nan_to_num(rounding) + sizes[0])
    if not clear[-1]:
        return None
    gap = float(peaks.RADII[np.flatnonzero(~clear)[-1]])
    unfinished = len(operand.axes) > 1 and gap < 1e-10  # Newton's method only comes near
    return gap if sizes[0] <= 4 * np.nan_to_num(rounding[0]) or unfinished else None


def decay(f: Function, centre: np.ndarray, valleys: list[np.ndarray], names: tuple[str, ...]) -> float:
    """The lowest power with which the mass falls off along rays from the centre. Refuses one that is too low."""
    unbounded = ~np.array(f.periodic)
    if not (n := int(unbounded.sum())):
        return np.inf
    # A ray with no symmetry stands for a cone, and any other only for a strip.
    generic = np.random.default_rng(0).normal(size=(64 if n > 1 else 0, len(centre)))
    special = np.array([*product((1, 0, -1), repeat=len(centre)), *valleys, *np.negative(valleys)])
    rays, spreads = np.vstack([special, generic]) * unbounded, [1] * len(special) + [n] * len(generic)
    slowest = np.inf
    for ray, spread in zip(rays, spreads, strict=True):
        if ray.any():
            masses = f(centre[:, None] + ray[:, None] * _DISTANCES).real + spread * np.log(_DISTANCES)
            slowest = min(slowest, _decay_of(masses, _towards(ray, names)))
    return slowest


def _decay_of(masses: np.ndarray, where: str) -> float:
    """`masses` are logarithms, at the distances."""
    finite = np.flatnonzero(np.isfinite(masses))
    if len(finite) < 2:
        return np.inf
    last, top, span = finite[-1], masses[finite].max(), 40
    if last < len(masses) - 1:  # the formula overflows or underflows from here on
        if masses[last] < top - 40 or masses[last + 1] == -np.inf:
            return np.inf
        if masses[last] < top or top < 100:
            raise InputError(f"the formula overflows {where}, before the integrand has fallen off")
    else:
        far, near = (np.fmax.reduce(masses[last - k * span : last - (k - 1) * span]) for k in (1, 3))
        if (power := (near - far) / np.log(_DISTANCES[2 * span] / _DISTANCES[0])) >= SLOWEST:
            return float(power)
    raise InputError(
        f"the integral does not converge: the modulus of the integrand does not fall off fast enough {where}"
    )


def _towards(ray: np.ndarray, names: tuple[str, ...]) -> str:
    if len(axes := np.flatnonzero(ray)) == 1:
        return f"as {names[axes[0]]} → {'+' if ray.sum() > 0 else '−'}∞"
    return f"along ({', '.join(names)}) = ({', '.join(f'{x + 0:.3g}' for x in ray / abs(ray).max())})"
