"""Adaptive integration of exp(f) over boxes, with a Gauss–Lobatto rule along each axis.

The variables are x = shear @ y, and along an axis y = anchor + scale · sinh t, or · e^t/2 beside a singular point.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from argand.errors import InputError
from argand.theory.function import Function, Points
from argand.theory.lobatto import element
from argand.theory.peaks import REACH
from argand.theory.solution import EPSILON

# A box has one of these for each axis. An end is `cut` if the axis goes on beyond it, and the boxes do not.
PANEL = np.dtype([("anchor", float), ("scale", float), ("sinh", bool), ("t", float, 2), ("cut", bool, 2)])
_CHUNK = 2**15  # points at a time
_LAST_MODES = 4
_PROBE = 1e-3  # of the way from an end to the next node


@dataclass(frozen=True)
class Effort:
    nodes: int  # along each axis of a box, a multiple of 3
    edges: Sequence[float]  # of the first panels, in |t|
    tolerance: float
    points: float  # the most for one integral


EFFORTS = {
    1: Effort(24, [*np.arange(0, 20, 0.5), *range(20, 200, 4)], 1e-13, 1e6),
    2: Effort(24, [0, 1, 2, 3, 5, 10, 30], 1e-11, 2e7),
    3: Effort(21, [0, 1.6, 3.2], 1e-7, 8e7),
}


@dataclass(frozen=True)
class Anchor:
    """A peak and its width, or a singular point, the distance to the peak, and the gap that is left around it."""

    place: float
    scale: float
    gap: float = 0


@dataclass(frozen=True)
class Integral:
    """In units of exp(log_unit). `mass` is that of the modulus, and `cut_off` the error from outside the boxes."""

    log_unit: float
    value: complex
    error: float
    mass: float
    cut_off: float
    rounding: float

    def is_contained(self, variables: int) -> bool:
        return self.cut_off <= EFFORTS[variables].tolerance * self.mass / 100


def boxes_around(anchors: list[list[Anchor]], periodic: tuple[bool, ...], limits: np.ndarray) -> np.ndarray:
    """An axis that is not periodic is cut at its limits[axis, end]."""
    edges = EFFORTS[len(periodic)].edges
    axes = [_panels(*axis, edges) for axis in zip(anchors, periodic, limits, strict=True)]
    return np.array([list(box) for box in product(*axes)], PANEL)


def _panels(anchors: list[Anchor], periodic: bool, limits: np.ndarray, edges: Sequence[float]) -> list[tuple]:
    """Each anchor has the axis up to halfway to the next."""
    anchors = sorted(anchors, key=lambda anchor: anchor.place)
    places = [anchor.place for anchor in anchors]
    ends = (places[-1] - 2 * np.pi, places[0] + 2 * np.pi) if periodic else (-np.inf, np.inf)
    lengths, panels = np.diff([ends[0], *places, ends[1]]) / 2, []
    for k, anchor in enumerate(anchors):
        for side, length in (-1, lengths[k]), (1, lengths[k + 1]):
            if endless := length == np.inf:
                length = min(max(side * (limits[int(side > 0)] - anchor.place), anchor.scale), REACH)
            scale = min(anchor.scale, length)
            first = np.log(2 * anchor.gap / scale) if anchor.gap else 0
            last = np.log(2 * length / scale) if anchor.gap else np.arcsinh(length / scale)
            inner = sorted({t for edge in edges for t in (edge, -edge) if first + 0.1 < t < last - 0.1})
            for t in pairwise([first, *inner, last]) if first < last else ():
                cut = bool(anchor.gap) and t[0] == first, endless and t[1] == last
                panels.append((anchor.place, side * scale, not anchor.gap, t, cut))
    return panels


def _mapped(panels: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """y − anchor and |dy/dt|, at t[…, node]."""
    sinh, scale = panels["sinh"][..., None], panels["scale"][..., None]
    return scale * np.where(sinh, np.sinh(t), np.exp(t) / 2), abs(scale) * np.where(sinh, np.cosh(t), np.exp(t) / 2)


def _can_be_halved(boxes: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return np.diff(boxes["t"])[np.arange(len(boxes)), axes, 0] > 1e-13


def _halved(boxes: np.ndarray, axes: np.ndarray) -> np.ndarray:
    halves, each = (boxes.copy(), boxes.copy()), np.arange(len(boxes))
    for half, end in zip(halves, (1, 0), strict=True):
        half["t"][each, axes, end], half["cut"][each, axes, end] = boxes["t"][each, axes].mean(axis=1), False
    return np.concatenate(halves)


def graded(boxes: np.ndarray, places: np.ndarray, widths: np.ndarray, periodic: tuple[bool, ...]) -> np.ndarray:
    """Split until no box is so large that its nodes could miss a feature. These are given as y[axis, feature]."""
    effort = EFFORTS[len(periodic)]
    for place, width in zip(places.T, np.maximum(widths, 16 * EPSILON * abs(places)).T, strict=True):
        finished, pending = [], boxes
        while len(pending):
            ends = pending["anchor"][..., None] + _mapped(pending, pending["t"])[0]
            sizes, offsets = abs(np.diff(ends)[..., 0]), ends.mean(axis=-1) - place
            offsets = np.where(periodic, (offsets + np.pi) % (2 * np.pi) - np.pi, offsets)
            apart = np.where(periodic, abs(offsets) - sizes / 2, np.maximum(ends.min(-1) - place, place - ends.max(-1)))
            distance = np.maximum((apart / width).max(axis=1), 1)
            axes = (sizes / width).argmax(axis=1)
            coarse = (distance < 30) & ((sizes / width).max(axis=1) > 8 * distance) & _can_be_halved(pending, axes)
            finished.append(pending[~coarse])
            pending = _halved(pending[coarse], axes[coarse])
        boxes = np.concatenate(finished)
        if len(boxes) * effort.nodes ** len(periodic) > effort.points:
            raise InputError("the integrand has too many narrow peaks, or too narrow a ridge, to be resolved")
    return boxes


def _rule(n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Nodes and weights on [0, 1], and the matrix that gives the highest Legendre coefficients."""
    unit = element(n - 1)
    return (unit.nodes + 1) / 2, unit.weights / 2, unit.series[-_LAST_MODES:]


@dataclass(frozen=True)
class Cubature:
    """`decay` is the lowest power with which the mass falls off beyond a cut."""

    f: Function
    shear: np.ndarray
    decay: float

    def integral(self, boxes: np.ndarray) -> Integral:
        """Halves the boxes with the largest errors, until the sum is within the tolerance or the rounding."""
        n = boxes.shape[1]
        effort, found, used = EFFORTS[n], self._assessed(boxes), len(boxes)
        while True:
            log_unit = found["log_unit"].max()
            units = np.exp(found["log_unit"] - log_unit)
            mass, cut_off, rounding = (float(found[name] @ units) for name in ("mass", "cut_off", "rounding"))
            value, errors = complex((found["value"] * units).sum()), found["error"] * units
            errors += np.exp(np.minimum(found["log_hidden"] - log_unit, 100))
            wide = _can_be_halved(boxes, found["axis"])
            curable = np.where(wide & (errors > 4 * found["rounding"] * units), errors, 0)
            allowed = effort.tolerance * max(abs(value), 1e-3 * mass if n < 3 else 0.1 * mass) + rounding + cut_off / 10
            affordable = int(effort.points / effort.nodes**n - used) // 2
            if not curable.sum() > allowed or affordable <= 0:
                return Integral(log_unit, value, errors.sum() + cut_off + rounding, mass, cut_off, rounding)
            order = np.argsort(curable)
            needed = np.cumsum(curable[order]) > allowed / 2
            worst = order[needed & (curable[order] >= min(curable.max(), mass) / 100)][-affordable:]
            halves = _halved(boxes[worst], found["axis"][worst])
            boxes = np.concatenate([np.delete(boxes, worst, axis=0), halves])
            found, used = np.concatenate([np.delete(found, worst), self._assessed(halves)]), used + len(halves)

    def _logarithms(self, boxes: np.ndarray, nodes: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Of the integrand on the unit cube, the real and imaginary parts [box, node, node, …]."""
        y, jacobians = [], []
        for panels, along in zip(boxes.T, nodes, strict=True):
            offsets, slopes = _mapped(panels, panels["t"][:, :1] + np.diff(panels["t"]) * along)
            y.append(panels["anchor"][:, None] + offsets)
            jacobians.append(np.log(slopes * np.diff(panels["t"])))
        logs = self.f(_sheared(self.shear, y))
        return np.where(np.isfinite(logs), logs.real, -np.inf) + sum(_spread(jacobians)), logs.imag

    def _rounding(self, boxes: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """The relative error of the integrand, with that from the places of the nodes."""
        offsets, slopes = _mapped(boxes.T, t := boxes.T["t"][..., :1] + np.diff(boxes.T["t"]) * nodes)
        y = boxes.T["anchor"][..., None] + offsets
        y_errors = EPSILON * (abs(y) + abs(offsets) + slopes * abs(t))
        return self.f.rounding(_sheared(self.shear, y), _sheared(abs(self.shear), y_errors))

    def _assessed(self, boxes: np.ndarray) -> np.ndarray:
        count = max(_CHUNK // EFFORTS[boxes.shape[1]].nodes ** boxes.shape[1], 1)
        return np.concatenate([self._assessed_together(boxes[k : k + count]) for k in range(0, len(boxes), count)])

    def _assessed_together(self, boxes: np.ndarray) -> np.ndarray:
        count, n = boxes.shape
        nodes, weights, modes = _rule(EFFORTS[n].nodes)
        lengths = np.diff(boxes["t"])
        heights, phases = self._logarithms(boxes, [nodes] * n)
        log_unit = np.maximum(heights.reshape(count, -1).max(axis=1), -1e300)
        heights -= log_unit.reshape(count, *[1] * n)
        moduli, terms = np.exp(heights), np.zeros(heights.shape, complex)
        counts = heights > -50
        terms[counts] = moduli[counts] * np.exp(1j * phases[counts])
        mass = _summed(moduli, weights, n)

        errors, hidden, cut_off = np.zeros((count, n)), np.zeros((count, n)), np.zeros(count)
        for axis in range(n):
            last_modes = abs(np.tensordot(modes, terms, (1, axis + 1))).sum(axis=0)
            errors[:, axis] = _summed(last_modes, weights, n - 1)
            inside = np.array([_PROBE * nodes[1], 1 - _PROBE * nodes[1]])
            probes = self._logarithms(boxes, [inside if k == axis else nodes for k in range(n)])[0]
            probes -= log_unit.reshape(count, *[1] * n)
            hidden[:, axis] = _highest_between(heights.swapaxes(1, axis + 1), probes.swapaxes(1, axis + 1), nodes)
            faces = _summed(np.moveaxis(moduli.take([0, -1], axis + 1), axis + 1, 1), weights, n - 1)
            cut_off += (faces * boxes["cut"][:, axis]).sum(axis=1) / lengths[:, axis, 0] * 2 / min(self.decay, 1)
        error = errors.sum(axis=1)
        error = np.where(error > mass / 30, np.maximum(error, 2 * mass), error)  # not resolved at all
        hides = hidden.max(axis=1) > 2

        # The rounding varies slowly, so in several dimensions every third node will do.
        some = slice(None) if n == 1 else slice(1, None, 3)
        noise = self._rounding(boxes, nodes[some])
        sample = moduli[(slice(None), *[some] * n)]
        mean_noise = _summed(sample * np.fmin(noise, 1), weights[some], n) / _summed(sample, weights[some], n)
        columns = {
            "log_unit": log_unit,
            "value": _summed(terms, weights, n),
            "error": error,
            "mass": mass,
            "cut_off": cut_off,
            "rounding": mass * (np.nan_to_num(mean_noise) + EPSILON * (16 + np.minimum(abs(log_unit), 1 / EPSILON))),
            "log_hidden": np.where(hides, log_unit + hidden.max(axis=1), -np.inf),
            "axis": np.where(hides, hidden.argmax(axis=1), errors.argmax(axis=1)),
        }
        return np.rec.fromarrays(list(columns.values()), [(k, v.dtype) for k, v in columns.items()]).view(np.ndarray)


def _spread(values: Points) -> list[np.ndarray]:
    """From [axis][box, node] to arrays that broadcast to [box, node, node, …]."""
    return [along.reshape(len(along), *[1] * k, -1, *[1] * (len(values) - 1 - k)) for k, along in enumerate(values)]


def _sheared(shear: np.ndarray, y: Points) -> list[np.ndarray]:
    return [np.asarray(sum(c * along for c, along in zip(row, _spread(y), strict=True) if c)) for row in shear]


def _summed(values: np.ndarray, weights: np.ndarray, axes: int) -> np.ndarray:
    for _ in range(axes):
        values = values @ weights
    return values


def _highest_between(heights: np.ndarray, probes: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """How high a concave function could rise between the nodes, on lines too steep for them. It shows a missed ridge.

    It has heights[box, node, …], and probes[box, end, …] just inside the ends.
    """
    heights, probes = (values.reshape(*values.shape[:2], -1).swapaxes(0, 1) for values in (heights, probes))
    top, highest = heights.argmax(axis=0), heights.max(axis=0)
    centre = np.clip(top, 1, len(nodes) - 2)
    left, right = (np.take_along_axis(heights, (centre + k)[None], 0)[0] for k in (-1, 1))
    ratio = (nodes[centre + 1] - nodes[centre]) / (nodes[centre] - nodes[centre - 1])
    at_end = (np.where(top, probes[1], probes[0]) - highest) / _PROBE
    bound = highest + np.where(top == centre, np.maximum((highest - left) * ratio, (highest - right) / ratio), at_end)
    steep = (heights > highest - 8).sum(axis=0) <= 3
    return np.where(steep & np.isfinite(bound), bound, -np.inf).max(axis=1)
