"""The evolved observable O(z;t), the complex density ρ(x;t), and G(t,τ) = ∫ ρ(x;t−τ) O(x;τ) dx."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from argand.theory.evolution.flow import Flow, Start, Unsolved
from argand.theory.evolution.line import Line
from argand.theory.evolution.mesh import Mesh
from argand.theory.evolution.propagator import propagated
from argand.theory.function import Function

TOLERANCE = 1e-8  # of max(1, |value|)
_LEVELS, _AIM, _SAFETY, _ROUNDING = 6, 1e-9, 3, 1e-12
_RUNGS = 4.0 ** -np.arange(1, 6)
_POINTS, _NEGLIGIBLE = 201, 1e-7


@dataclass(frozen=True)
class Converged:
    """Both are NaN where the tolerance was not reached."""

    values: np.ndarray
    errors: np.ndarray

    def until(self, failed: np.ndarray, asked: np.ndarray) -> Converged:
        """At the times asked for. A long step would damp a growing mode, so an earlier time that failed ends it."""
        lost = np.where(np.cumsum(failed), np.nan, 0)
        return Converged(*((x.T + lost).T[asked] for x in (self.values, self.errors)))


def steps_at(level: int) -> int:
    return 8 << level


@np.errstate(all="ignore")
def converged(solve: Callable[[int], np.ndarray]) -> Converged:
    """The error comes from three successive levels, since two can agree by chance, and share some rounding."""
    found = [solve(0), solve(1)]
    values, errors = np.full(found[0].shape, np.nan, complex), np.full(found[0].shape, np.inf)
    for level in range(2, _LEVELS):
        found.append(solve(level))
        change = _SAFETY * abs(np.diff(found[-3:], axis=0)).max(axis=0) + _ROUNDING * abs(found[-1])
        gaining = change < errors / 2
        values, errors = np.where(change < errors, found[-1], values), np.fmin(change, errors)
        if not (gaining & (errors > _AIM * np.maximum(1, abs(values)))).any():
            break
    good = errors <= TOLERANCE * np.maximum(1, abs(values))
    return Converged(np.where(good, values, np.nan), np.where(good, errors, np.nan))


def on_nodes(line: Line, observables: list[Function], times: np.ndarray, level: int) -> np.ndarray:
    """O[time, node, observable]"""
    initial = np.stack([observable([line.z]) for observable in observables], axis=1)
    if not np.isfinite(initial).all():
        raise Unsolved("the observable is not finite all along the line")
    return propagated(line.operator, initial, times, steps_at(level))


def observable(flow: Flow, function: Function, start: Start, times: np.ndarray) -> Converged:
    """The mean of O(z;t) over the start, from the line through it. Early times may do with a shorter one."""
    try:
        return _observable(flow, function, start, times)
    except Unsolved:
        if np.count_nonzero(times) < 2:
            raise
    early = observable(flow, function, start, times[: -(np.count_nonzero(times) // 2)])
    return Converged(*(np.append(x, np.full(len(times) - len(x), np.nan)) for x in (early.values, early.errors)))


def _observable(flow: Flow, function: Function, start: Start, times: np.ndarray) -> Converged:
    every = np.union1d(times, times[-1] * _RUNGS)
    mesh = Mesh(flow, start.point.imag, start.span, times[-1], [function], start if start.spread else None)

    def solve(level: int) -> np.ndarray:
        line = mesh.line(level)
        return on_nodes(line, [function], every, level)[..., 0] @ line.masses(start)

    found = converged(solve)
    return found.until(np.isnan(found.errors), np.searchsorted(every, times))


def _mesh_for_density(flow: Flow, start: Start, times: np.ndarray, functions: list[Function]) -> Mesh:
    width = start.spread or math.sqrt(2 * times[times > 0][0])
    return Mesh(flow, start.point.imag, start.span, times[-1], functions, Start(start.point, width))


def _density(line: Line, start: Start, times: np.ndarray, level: int) -> np.ndarray:
    """ρ[time, node]"""
    return propagated(line.transpose, line.masses(start) / line.weights, times, steps_at(level))


def density(flow: Flow, start: Start, times: np.ndarray) -> tuple[np.ndarray, Converged]:
    """Points x, and ρ[time, point] at x + i Im(start). The times are positive."""
    every = np.union1d(times, times[-1] * _RUNGS)
    mesh, asked = _mesh_for_density(flow, start, every, []), np.searchsorted(every, times)
    size = abs(_density(first := mesh.line(0), start, every, 0))[asked]
    held = first.z.real[(size > _NEGLIGIBLE * size.max(axis=1, keepdims=True)).any(axis=0)]
    if not len(held):
        raise Unsolved("it overflows")
    x = np.linspace(held.min(), held.max(), _POINTS)

    def solve(level: int) -> np.ndarray:
        line = mesh.line(level)
        return (line.reading(x + 1j * line.height) @ _density(line, start, every, level).T).T

    found = converged(solve)
    return x, found.until(np.isnan(found.errors).mean(axis=1) > 0.5, asked)


def interpolation(flow: Flow, function: Function, start: Start, taus: np.ndarray) -> Converged:
    """G(t,τ), where t is the last τ. ρ has a mesh of its own, or the sum could not depend on τ."""
    remaining = (taus[-1] - taus)[::-1]
    mesh = _mesh_for_density(flow, start, remaining, [function])

    def solve(level: int) -> np.ndarray:
        line, other = mesh.line(level), mesh.line(level + 1)
        evolved = on_nodes(other, [function], taus, level)[..., 0]
        density = _density(line, start, remaining, level)[::-1]
        return (density * (other.reading(line.z) @ evolved.T).T) @ line.weights

    return converged(solve)
