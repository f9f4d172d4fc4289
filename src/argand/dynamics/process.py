"""A Langevin process: a model, and how it is integrated."""

import math
from dataclasses import dataclass

import numpy as np

from argand.compute.group import Group
from argand.dynamics.lives import DIAGNOSTICS
from argand.models.protocol import LinkModel


@dataclass(frozen=True, kw_only=True)
class Process:
    """All that decides the trajectory. The run file's keys of these names say what they mean."""

    model: LinkModel
    replicas: int
    seed: int
    step: float
    measure_every: float
    scheme: str = "second-order"
    adaptive: bool = True
    imaginary_noise: float = 0.0
    start: str = "cold"
    sweeps: int | None = None
    limit: float = math.inf
    stabilisation: float = 0.0

    @property
    def starts_from_file(self) -> bool:
        return self.start not in ("cold", "hot")

    @property
    def group(self) -> Group:
        """A real process is held on SU(N), where rounding errors cannot grow into imaginary parts."""
        return Group(self.model.colours, unitary=self.model.is_real and not self.imaginary_noise)

    @property
    def threshold(self) -> float:
        """Several times the typical drift, whose square is the trace of the Hessian on one link."""
        n = self.model.colours
        return math.sqrt(2 * (n * n - 1) * (self.model.stiffness + n)) if self.adaptive else math.inf

    @property
    def runaway(self) -> float:
        """A lost lattice does not overflow, but crawls on at a norm near 3. Among few links, one lifts the mean."""
        return self.limit if self.limit < math.inf else max(1.0, 100 / self.model.link_count)

    @property
    def row(self) -> np.dtype:
        """One measurement of one replica."""
        return np.dtype([(name, float) for name in DIAGNOSTICS] + [(name, complex) for name in self.model.observables])
