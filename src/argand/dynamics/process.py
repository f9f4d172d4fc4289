"""A Langevin process: a model, and how it is integrated."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from argand.compute.group import Group
from argand.compute.simd import Simd
from argand.compute.target import Target
from argand.dynamics.census import EDGES
from argand.dynamics.kernels import Given
from argand.dynamics.kicks import PER_COUNTER
from argand.keys.tables import Named
from argand.lattice.layout import Layout
from argand.models import FlatModel, LinkModel, MatrixModel, Model
from argand.models.observables import CENSUS, DIAGNOSTICS, OF_SOLVER, ZEROS, image, summarised

STARTS = ("cold", "apart", "favoured", "hot")
ONE_DRIFT = "leimkuhler-matthews"
_SLOWDOWN = 100  # a replica is stuck after so many times its steps between measurements, and a grace
_GRACE, _GRACE_IF_SMALL, _SMALL = 1000, 200_000, 256
_ROOM = 16  # counters of coupled noise for each step, of which the adaptive step takes more than one
_SHORT_CODE, _FEW_VARIABLES = 400, 8
_MANY_SITES = 128
_TAMED = 1.5  # thresholds


@dataclass(frozen=True, kw_only=True)
class Process:
    """All that decides the trajectory. The run file's keys of these names say what they mean."""

    model: Model
    replicas: int
    seed: int
    step: float
    measure_every: float
    averaged: int = 1
    scheme: str = "second-order"
    adaptive: bool = True
    drift_threshold: float | None = None
    near_poles: bool = False
    imaginary_noise: float = 0.0
    kernel: Given = 1
    decoupled_kernel: float = 1.0
    start: str | tuple[complex, ...] = "cold"
    spread: float = 0.0
    sweeps: int | None = None
    norm: str | Named | None = None
    limit: float = math.inf
    stabilisation: float = 0.0
    probes: bool = False
    corrections: bool = False
    coupled: bool = False
    halvings: int = 0

    @property
    def starts_from_file(self) -> bool:
        return isinstance(self.start, str) and self.start not in STARTS

    @property
    def scatters(self) -> bool:
        """Whether the program spreads the replicas out."""
        return self.start in STARTS[1:]

    @property
    def is_apart(self) -> bool:
        """Whether they start from different smooth configurations."""
        return self.start in ("apart", "favoured")

    @property
    def starts(self) -> Literal["alike", "first differ", "both sides"]:
        """How the lives of its replicas begin."""
        if isinstance(self.model, LinkModel):
            return "alike" if self.start == "cold" else "both sides" if self.is_apart else "first differ"
        return "first differ" if self.starts_from_file else "alike"

    @property
    def unitary(self) -> bool:
        """Links under a real process are held on SU(N), where rounding errors cannot grow into imaginary parts."""
        return isinstance(self.model, LinkModel) and self.model.is_real and not self.imaginary_noise

    @property
    def group(self) -> Group:
        return Group(self.model.site_shape[-1], self.unitary)

    @property
    def cooled(self) -> bool:
        return self.model.has_symmetry and self.sweeps != 0 and not self.unitary

    @property
    def own_norm(self) -> str | None:
        """What stands for the user's Python function, if that is cooled on."""
        return self.norm.get("python") if isinstance(self.norm, Named) and self.cooled else None

    @property
    def hosted(self) -> bool:
        """Whether its plans call Python."""
        return self.model.hosted or self.own_norm is not None

    @property
    def noise_sizes(self) -> tuple[complex, ...]:
        """√(2 N_R), and i √(2 N_I) if there is imaginary noise."""
        real = math.sqrt(2 * (1 + self.imaginary_noise))
        return (real, 1j * math.sqrt(2 * self.imaginary_noise)) if self.imaginary_noise else (real,)

    @property
    def drift_scale(self) -> float:
        """For links, several times the typical drift, whose square is the trace of the Hessian on one link."""
        if not self.drift_threshold and isinstance(self.model, LinkModel):
            n = self.model.colours
            return math.sqrt(2 * (n * n - 1) * (self.model.stiffness + n))
        return float(self.drift_threshold or math.inf)

    @property
    def threshold(self) -> float:
        """Unequal steps bias Leimkuhler and Matthews' scheme, so there it lies beyond what chance reaches on any
        lattice. The drift's square is about χ² with N² − 1 degrees of freedom, whose tail is longer for few colours."""
        if self.scheme == ONE_DRIFT and self.adaptive and not self.drift_threshold:
            return self.drift_scale * math.sqrt(1 + 9 / (self.group.n**2 - 1))
        return self.drift_scale if self.adaptive else math.inf

    @property
    def tamed_at(self) -> float:
        """The largest drift that moves a link in that scheme. With equal steps it grows as they shrink."""
        return _TAMED * self.threshold if self.adaptive else 1 / self.step

    @property
    def nests_probes(self) -> bool:
        return self.probes and self.corrections

    @property
    def takes_census(self) -> bool:
        """Of the drift. On few sites the largest tells as much."""
        return self.probes and math.prod(self.model.shape) >= _MANY_SITES and len(self.model.shape) > 1

    @property
    def steps_per_row(self) -> int:
        """Where the drift is under its threshold."""
        return self.averaged * math.ceil(self.measure_every / self.averaged / self.step * (1 - 1e-9))

    @cached_property
    def unaveraged(self) -> Process:
        """With a row for each measurement, as an ensemble takes it."""
        if self.averaged == 1:
            return self
        return replace(self, measure_every=float(f"{self.measure_every / self.averaged:.14g}"), averaged=1)

    @property
    def summed_up(self) -> tuple[str, ...]:
        """The columns that an averaged row has twice: as measured last, and `summarised`."""
        zeros = ZEROS[:1] * bool(self.probes and self.model.zeros)
        return ("norm", *self.model.observed, *zeros) * (self.averaged > 1)

    @property
    def most_steps(self) -> float:
        """To reach the next measurement. A few variables can afford to come back from far away."""
        small = isinstance(self.model, FlatModel) and self.model.size <= _SMALL
        return _SLOWDOWN * self.measure_every / self.step + (_GRACE_IF_SMALL if small else _GRACE)

    @property
    def counter_unit(self) -> int:
        """Each measurement rounds the noise's counter up to this, so that replicas which share lanes draw together.

        Coupled levels then begin each measurement at the same place in their noise.
        """
        if self.coupled:
            return _ROOM * self.steps_per_row
        return PER_COUNTER if isinstance(self.model, FlatModel) else 1

    @property
    def runaway(self) -> float:
        """A lost lattice does not overflow, but crawls on at a norm near 3. Among few links, one lifts the mean."""
        if self.limit < math.inf or isinstance(self.model, FlatModel):
            return self.limit
        return max(1.0, 100 / self.model.size)

    @property
    def is_short(self) -> bool:
        """Whether a step is so little work that it is best compiled whole."""
        model = self.model
        return (
            isinstance(model, FlatModel)
            and self.own_norm is None
            and model.shape == (1,)
            and model.size <= _FEW_VARIABLES
            and model.instructions <= _SHORT_CODE
        )

    def layout(self, target: Target, replicas: int, ranks: int = 1) -> Layout:
        """Ghosts are one site deep, so a model that reads farther is not cut across ranks. Nor is one that a
        user's norm must see whole."""
        if isinstance(self.model, MatrixModel):
            return Layout.best(self.model.shape, replicas, Simd(1))
        ranks = 1 if self.own_norm else ranks
        target = (
            target.interleaved(self.replicas // (2 * self.model.size))
            if self.is_short and not target.threaded
            else target
        )
        return Layout.best(self.model.shape, replicas, target, ranks if self.model.reach <= 1 else 1, self.model.grain)

    @property
    def source_repeats(self) -> int:
        """A real process cannot cancel a noisy drift's variance. It keeps its order if that halves with the step."""
        return 2**self.halvings if self.unitary and self.scheme != "euler" else 1

    @property
    def diagnostics(self) -> tuple[str, ...]:
        return DIAGNOSTICS + OF_SOLVER * self.model.noisy

    @cached_property
    def row(self) -> np.dtype:
        """One measurement of one replica."""
        model = self.model
        columns: list[tuple[str, Any]] = [(name, float) for name in self.diagnostics]
        columns += [(name, complex) for name in model.observed]
        if self.probes:
            columns += [(image(name, 1), np.complex64) for name in (*model.of_formulas, *model.witnesses)]
            known = model.of_formulas if self.corrections else model.second_images if self.kernel == 1 else ()
            columns += [(image(name, 2), np.complex64) for name in known]
            columns += [(name, float) for name in ZEROS if model.zeros]
        types = dict(columns)
        columns += [(summarised(name), types[name]) for name in self.summed_up]
        return np.dtype(columns + [(CENSUS, (np.float32, len(EDGES)))] * self.takes_census)
