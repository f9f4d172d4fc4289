"""Staggered quarks, with the exact determinant: det M = det A, for the dense A = m² − D_eo D_oe on the even sites.

Its force would cost an inverse at every step. So a trajectory follows a gauge action with a shifted β and a term in the
Polyakov loop, which are fitted to the determinant, and Metropolis' test makes up for the difference.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from argand.compute.plan import Plan
from argand.errors import InputError
from argand.formulas.graph import parameter
from argand.models import Staggered, YangMills, lines
from argand.models.chain import Traces
from argand.models.protocol import Drift
from argand.models.quarks.operator import hopping_matrix
from argand.reweighting.weights.links import OfLinks
from argand.reweighting.weights.weight import Sums

MOST_ROWS = 2048  # of M


class OfStaggered(OfLinks[Staggered]):
    budget, chains, acceptance, trajectories = 60.0, 4, 0.5, 2
    _shift = _field = 0.0  # of β, and the factor of 2 Re tr P in −S

    def __init__(self, model: Staggered, threads: int = 1) -> None:
        super().__init__(model, threads)
        self._sites = math.prod(model.lattice)
        if (rows := self._sites * model.colours) > MOST_ROWS:
            raise InputError(
                f"model.lattice = {list(model.lattice)}: reweighting takes the quarks' determinant exactly, for at "
                f"most {MOST_ROWS} sites × colours, and this has {rows}"
            )

    def cost(self, chains: int) -> float:
        model, rows = self.model, self._sites * self.model.colours / 2
        each = 6e-3 + rows**3 * 0.55e-9 * (1 + 6 * self._rooted) + model.stout_steps * model.size * 80e-6
        return self.trajectories * super().cost(chains) + chains * len(model.species) * each

    @property
    def _rooted(self) -> bool:
        """Whether the phase depends on the branch of the determinant's logarithm."""
        return any(one.flavours % 4 and one.mu.real for one in self.model.species) and not self.model.is_real

    @cached_property
    def measuring(self) -> YangMills:
        keys = {name: getattr(self.model, name) for name in ("lattice", "colours", "beta", "gauge_action", "theta")}
        return YangMills(**keys, topology="Q" in self.model.measured)

    def guide(self, drift: Drift) -> Plan:
        gauge = replace(self.measuring, beta=self.model.beta + self._shift)
        loops = self.lattice.launch(lines.drift, self.u, drift, Traces(complex(self._field), complex(self._field)))
        return [loops, *gauge.drift(self.lattice, self.u, drift.after(self.u.grid.time))]

    def learn(self, seen: np.ndarray) -> None:
        """By least squares, on the changes from each configuration to the next."""
        rows = []
        for x in seen:
            gauge, loops = super().action(x).real, super().sums(x)[parameter("polyakov")].real
            lines_ = 2 * self.model.colours * self._sites / self.model.lattice[-1]
            rows.append([gauge / (self.model.beta.real or math.inf), -lines_ * loops, self._of_quarks(x).real])
        changes = np.diff(rows, axis=0).transpose(0, 2, 1).reshape(-1, 3)
        if len(changes) > 8 and np.isfinite(changes).all():
            self._shift, self._field = map(float, np.linalg.lstsq(changes[:, :2], changes[:, 2])[0])
            self.follow_guide()

    # Dense matrices

    @cached_property
    def _even(self) -> np.ndarray:
        return np.repeat(np.indices(self.model.lattice).sum(axis=0) % 2 == 0, self.model.colours)

    def _smeared(self, x: np.ndarray) -> list[np.ndarray]:
        return [self.model.seen_by_quarks(self.model.configuration(links)) for links in x]

    def _blocks(self, d: Any) -> tuple[Any, Any]:
        return d[self._even][:, ~self._even], d[~self._even][:, self._even]

    def _square(self, links: np.ndarray, mu: complex) -> np.ndarray:
        there, back = self._blocks(hopping_matrix(links, mu))
        return (there @ back).toarray()

    def _of_quarks(self, x: np.ndarray) -> np.ndarray:
        """Their part of the action. Where a root is taken, its imaginary part is not yet right."""
        found = np.zeros(len(x), complex)
        for k, links in enumerate(self._smeared(x)):
            for mass, mu, flavours in self.model.species:
                phase, size = np.linalg.slogdet(_shifted(self._square(links, mu), mass))
                found[k] -= flavours / 4 * (size + 1j * np.angle(phase) * bool(mu.real and not self.model.is_real))
        return found

    def action(self, x: np.ndarray) -> np.ndarray:
        return super().action(x) + self._of_quarks(x)

    def phase(self, x: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Under a root each eigenvalue m ± λ takes the principal logarithm, as in the model's own action."""
        if not self._rooted:
            return super().phase(x, actions)
        angles = -super().action(x).imag
        for k, links in enumerate(self._smeared(x)):
            for mass, mu, flavours in self.model.species:
                roots = np.sqrt(np.linalg.eigvals(self._square(links, mu)))
                angles[k] += flavours / 4 * (np.angle(mass + roots) + np.angle(mass - roots)).sum()
        return np.exp(1j * angles)

    def _traces(self, links: np.ndarray, mass: float, mu: complex) -> np.ndarray:
        """tr M⁻¹ and tr M⁻¹ ∂M/∂μ. D is linear in e^±μ, so two values of it give its derivative."""
        from scipy.linalg import inv

        ahead, behind = (hopping_matrix(links, mu + turn * np.pi / 2) for turn in (1j, -1j))
        (there, back), slopes = self._blocks(hopping_matrix(links, mu)), self._blocks((ahead - behind) / 2j)
        inverse = inv(_shifted((there @ back).toarray(), mass), overwrite_a=True, check_finite=False)
        change = (slopes[0] @ back + there @ slopes[1]).tocoo()
        return np.array([2 * mass * inverse.trace(), -(change.data * inverse[change.col, change.row]).sum()])

    def sums(self, x: np.ndarray) -> Sums:
        traces = [
            np.concatenate([self._traces(links, mass, mu) * flavours for mass, mu, flavours in self.model.species])
            for links in self._smeared(x)
        ]
        names = (parameter(name) for name in self.model.measured if name not in self.measuring.measured)
        return super().sums(x) | dict(zip(names, np.transpose(traces) / (4 * self._sites), strict=True))


def _shifted(square: np.ndarray, mass: float) -> np.ndarray:
    """m² − square, in its place."""
    np.negative(square, out=square).flat[:: len(square) + 1] += mass**2
    return square
