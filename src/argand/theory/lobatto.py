"""Gauss–Lobatto nodes: polynomials on [−1, 1], known by their values there."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial import legendre


@dataclass(frozen=True)
class Element:
    """The matrices act on the values at the nodes."""

    nodes: np.ndarray
    weights: np.ndarray
    slope: np.ndarray
    series: np.ndarray  # gives the Legendre coefficients


@cache
def element(degree: int) -> Element:
    highest = legendre.Legendre.basis(degree)
    inner = highest.deriv().roots().real
    nodes = np.array([-1, *(inner - highest.deriv()(inner) / highest.deriv(2)(inner)), 1])
    values = highest(nodes)
    slope = values[:, None] / values / (nodes[:, None] - nodes + np.eye(degree + 1))
    slope -= np.diag(slope.sum(axis=1))
    series = np.linalg.inv(legendre.legvander(nodes, degree))
    return Element(nodes, 2 / (degree * (degree + 1) * values**2), slope, series)
