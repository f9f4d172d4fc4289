"""Chiral random matrix theory, from Laguerre polynomials."""

import math

import mpmath

from argand.theory.solution import Expectation, Solution


def solve(n: int, mass: float, flavours: int) -> Solution:
    """Z does not depend on μ: the weight sees only ⟨XY⟩, which is that of μ = 0.

    There Z = ⟨det(m² + XX†)^flavours⟩ under exp(−N tr XX†), the Wronskian of L_N … L_(N+flavours−1) at −Nm².
    It cancels heavily, so the digits are doubled until the result stands.
    """
    digits, before = 30 + 4 * flavours, None
    while (found := _condensate(n, mass, flavours, digits)) is None or found != before:
        digits, before = 2 * digits, found
    observables = {"condensate": Expectation.of(found, 0), "density": Expectation.of(0, 0)}
    return Solution("Laguerre polynomials", observables)


def _condensate(n: int, mass: float, flavours: int, digits: int) -> float | None:
    arithmetic = mpmath.mp.clone()
    arithmetic.dps = digits
    y = n * arithmetic.mpf(mass) ** 2
    rows = [[_derivative(n + k, order, y) for k in range(flavours)] for order in range(flavours + 1)]
    sizes = [row[0] or 1 for row in rows]
    rows = [[entry / size for entry in row] for row, size in zip(rows, sizes, strict=True)]
    z, slope = arithmetic.det(rows[:-1]), arithmetic.det(rows[:-2] + rows[-1:]) * sizes[-1] / sizes[-2]
    return float(2 * mass * slope / z) if z else None


def _derivative(degree: int, order: int, y: mpmath.mpf) -> mpmath.mpf:
    """Of L_degree(−y) = Σ_k C(degree, k) yᵏ/k!, in y."""
    term = total = y**0 * math.comb(degree, order)
    for k in range(order, degree):
        term *= y * (degree - k) / ((k + 1) * (k + 1 - order))
        total += term
    return total
