"""The poles of the drift, found from its formula, and the earliest time at which the process can be there."""

import math

import numpy as np

from argand.formulas.graph import walk
from argand.theory.evolution.flow import Flow, Pole, derivative
from argand.theory.function import Function

_SEEDS = (np.geomspace(0.03, 300, 17)[:, None] * np.exp(2j * np.pi * (np.arange(24) + 0.3) / 24)).ravel()
_ALONG = np.linspace(-12, 12, 97) + 0.013j  # poles near the contour matter most
_ITERATIONS, _MOST, _SAME = 60, 200, 1e-5
_CIRCLE = np.exp(2j * np.pi * (np.arange(32) + 0.5) / 32)
_ACROSS = np.sinh(np.linspace(-14, 14, 281)) / 1000
_FAR = np.outer([-1, 1], 1000 * 2.0 ** np.arange(8))
_HEIGHTS, _ZOOMS = 128, 6


@np.errstate(all="ignore")
def found_near(action: Function, centre: complex) -> Flow:
    """The drift with its poles, the nearest first. Each is a zero of something that the drift divides by."""
    flow = Flow(action)
    parts = (p for p in walk([flow.force.formula]) if p.varies and p.operands)
    divisors = (p.operands[0] for p in parts if p.operation == "raised" or (p.operation == "power" and p.detail < 0))
    roots = [_roots(action.of(divisor), centre) for divisor in dict.fromkeys(divisors) if divisor.varies]
    z = flow.offset(np.concatenate([np.zeros(0, complex), *roots]), centre)
    z, places = z[np.argsort(abs(z))] + centre, list[complex]()
    while len(z) and len(places) < _MOST:
        places.append(z[0])
        z = z[abs(flow.offset(z, z[0])) > _SAME * max(1, abs(z[0]))]
    poles = (_examined(flow, place, np.delete(places, k)) for k, place in enumerate(places))
    return Flow(action, tuple(pole for pole in poles if pole))


def _roots(function: Function, centre: complex) -> np.ndarray:
    """By Newton's method on u/u′, which is as quick at a multiple root."""
    first = derivative(function)
    second, z = derivative(first), np.concatenate([centre + _SEEDS, centre + _ALONG, _SEEDS])
    for _ in range(_ITERATIONS):
        u, slope = function([z]), first([z])
        step = np.where(u == 0, 0, 1 / (slope / u - second([z]) / slope))
        z = z - np.where(np.isfinite(step), step, 0)
    return z[(abs(step) < 0.01 * _SAME * np.maximum(1, abs(z))) & (abs(z - centre) < 1e4 + abs(centre))]


def _examined(flow: Flow, place: complex, others: np.ndarray) -> Pole | None:
    """From the drift on a small circle, round which its phase turns smoothly backwards. None at a cut."""
    radius = min(1e-3, abs(flow.offset(others, place)).min(initial=1) / 100)
    for circle in radius * _CIRCLE, 1e-3 * radius * _CIRCLE:  # a weak pole has a zero of the drift close by
        drift = flow(place + circle)
        turns = np.angle(np.roll(drift, -1) / drift)
        if np.isfinite(turns).all() and turns.max() < 0 and np.ptp(turns) < 0.15:
            order, residue = round(-turns.sum() / (2 * np.pi)), np.mean(drift * circle)
            if order == 1:
                place += np.mean(drift * circle**2) / residue
            return Pole(_tidy(place, 12), order, _tidy(residue, 8))
    return None


def _tidy(z: complex, digits: int) -> complex:
    """Without what rounding has added to a short decimal, such as zero."""
    return complex(*(round(x, 6) + 0.0 if abs(x - round(x, 6)) < 10.0**-digits else x for x in (z.real, z.imag)))


@np.errstate(all="ignore")
def earliest(flow: Flow, begin: float, end: float) -> float:
    """The least time from one height to another under real noise, or ∞ if the drift bars the way.

    Noise can take x anywhere at once, but y only follows the drift: the time is ∫ dy / max_x |K_y|.
    """
    if begin == end:
        return 0.0
    nodes, weights = np.polynomial.legendre.leggauss(_HEIGHTS)
    y = np.append(begin, begin + (end - begin) * (nodes + 1) / 2)[:, None]
    centres = np.array([0, *(pole.position.real for pole in flow.poles[:12])])
    x = np.tile(np.unique(centres[:, None] + _ACROSS), (len(y), 1))
    for _ in range(_ZOOMS):
        speed = np.fmax(np.sign(end - begin) * flow(x + 1j * y).imag, -np.inf)
        best = np.clip(speed.argmax(axis=1), 1, x.shape[1] - 2)[:, None]
        left, right = np.take_along_axis(x, best + np.array([-1, 1]), 1).T
        x = np.linspace(left, right, 21, axis=1)
    far = np.sign(end - begin) * flow(_FAR + 1j * y[..., None]).imag
    unbounded = ((far[..., 1:] > 1.5 * far[..., :-1]) & (far[..., :-1] > 0)).all(axis=2).any(axis=1)
    fastest = np.where(unbounded, np.inf, speed.max(axis=1))
    if fastest[0] < 0 or (fastest[1:] <= 0).any():
        return math.inf
    return float(abs(end - begin) / 2 * (weights / fastest[1:]).sum())
