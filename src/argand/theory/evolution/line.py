"""L_c on a horizontal line, by spectral elements: a polynomial on each cell, known by its values at Lobatto's nodes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre
from scipy import sparse

from argand.theory.evolution.flow import PERIOD, Flow, Start
from argand.theory.lobatto import element


@dataclass(frozen=True)
class Line:
    """Nothing flows through its ends, nor through its `walls`: poles on it, as residues by the number of their edge."""

    flow: Flow
    height: float
    edges: np.ndarray
    walls: dict[int, complex]
    degree: int

    @cached_property
    def _index(self) -> np.ndarray:
        """[cell, node]: neighbours share a node unless there is a wall."""
        cells = np.arange(len(self.edges) - 1)
        first = cells * self.degree + np.cumsum([k > 0 and k in self.walls for k in cells])
        index = first[:, None] + np.arange(self.degree + 1)
        return index % index[-1, -1] if self.flow.periodic and not self.walls else index

    @property
    def _halves(self) -> np.ndarray:
        return np.diff(self.edges)[:, None] / 2

    @cached_property
    def _places(self) -> np.ndarray:
        return self.edges[:-1, None] + self._halves * (element(self.degree).nodes + 1) + 1j * self.height

    @cached_property
    def z(self) -> np.ndarray:
        z = np.zeros(self._index.max() + 1, complex)
        z[self._index] = self._places
        return z

    @cached_property
    def weights(self) -> np.ndarray:
        """Of the quadrature over the nodes."""
        return np.bincount(self._index.ravel(), (self._halves * element(self.degree).weights).ravel())

    @cached_property
    def operator(self) -> sparse.csc_array:
        """L_c = ∂² + K∂, with ∂² integrated by parts. At a wall O′ vanishes, and K O′ is the residue times O″."""
        unit, halves = element(self.degree), self._halves[:, :, None]
        slopes, drift = unit.slope / halves, self.flow(self._places)
        transport = np.where(np.isfinite(drift), drift, 0)[:, :, None] * slopes
        for edge, residue in self.walls.items():
            for cell, node in (edge, 0), (edge - 1, -1):
                if 0 <= cell < len(slopes):
                    transport[cell, node] = residue * slopes[cell, node] @ slopes[cell]
        weighted = unit.weights[:, None] * halves
        blocks = weighted * transport - slopes.transpose(0, 2, 1) @ (weighted * slopes)
        rows, columns = np.broadcast_arrays(self._index[:, :, None], self._index[:, None, :])
        return sparse.csc_array(((blocks / self.weights[rows]).ravel(), (rows.ravel(), columns.ravel())))

    @property
    def transpose(self) -> sparse.csc_array:
        """∂(∂ − K)"""
        return sparse.csc_array(self.operator.T * self.weights / self.weights[:, None])

    def reading(self, z: np.ndarray) -> sparse.csr_array:
        """The matrix that gives the values at these points. Close to the line, each polynomial is continued."""
        x = self.edges[0] + (z.real - self.edges[0]) % PERIOD if self.flow.periodic else z.real
        cell = np.clip(np.searchsorted(self.edges, x) - 1, 0, len(self._index) - 1)
        inside = (x - self.edges[cell] + 1j * (z.imag - self.height)) / self._halves[cell, 0] - 1
        rows = legendre.legvander(inside, self.degree) @ element(self.degree).series
        starts = np.arange(len(z) + 1) * (self.degree + 1)
        return sparse.csr_array((rows.ravel(), self._index[cell].ravel(), starts), (len(z), len(self.z)))

    def masses(self, start: Start) -> np.ndarray:
        """The weight of each node in a mean over the start."""
        if start.spread:
            return self.weights * start.density(self.z.real, self.flow.periodic)
        return self.reading(np.array([start.point])).toarray()[0]
