"""A run on trial: the values and the evidence from its levels."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from argand.analysis.checks import boundary, tail
from argand.analysis.checks.doubts import Examination
from argand.analysis.estimates import Estimate
from argand.analysis.evidence import Evidence
from argand.analysis.extrapolation import Extrapolation, extrapolated
from argand.analysis.verdict import Check, verdict
from argand.dynamics.census import EDGES
from argand.dynamics.defaults import lowest_limit
from argand.dynamics.schemes import SCHEMES
from argand.job import checks, examinations
from argand.job.levels import Level
from argand.models import FlatModel
from argand.models.observables import OF_SOLVER, image

_FEWEST_ROWS, _ASTRAY = 8, 3
_REAL = 1e-20  # a mean norm that is only rounding


class Trial:
    def __init__(self, levels: Sequence[Level]) -> None:
        """A level counts once it has half as many measurements as the one before."""
        self.settings, self.begun = levels[0].settings, levels
        self.order, self.model = SCHEMES[self.settings.process.scheme].order, self.settings.model
        count = next(
            (k for k in range(1, len(levels)) if 2 * levels[k].survey.kept <= levels[k - 1].survey.kept), len(levels)
        )
        self.levels, self.finest = levels[:count], levels[count - 1]
        self.observables = {
            name: self.at_zero_step([level.observables[name] for level in self.levels]) for name in self.model.observed
        }
        overflowed = {name for level in self.levels for name, found in level.observables.items() if found.overflowed}
        self.observables |= dict.fromkeys(overflowed, Estimate(overflowed=True))
        self.finite = {name: found for name, found in self.observables.items() if name not in overflowed}
        self.judged = {name: found for name, found in self.finite.items() if name not in self.model.extras}
        self.examination = examinations.load(levels)

    def examined(self, examination: Examination) -> None:
        self.examination = examination
        vars(self).pop("checks", None)

    def at_zero_step(self, estimates: Sequence[Estimate]) -> Estimate:
        return extrapolated(estimates, self.order, self.settings.process.coupled)

    @property
    def rows(self) -> int:
        """Of the first level."""
        return self.begun[0].history.shape[0]

    @property
    def measured(self) -> bool:
        """Whether each level has all the rows that are planned."""
        return all(level.finished for level in self.begun)

    @property
    def ended(self) -> bool:
        """Whether its replicas ran away."""
        return any(level.survey.failed for level in self.begun)

    @property
    def time_each(self) -> float:
        """The Langevin time that counts, of each replica of the finest level."""
        process = self.settings.process
        return self.finest.survey.kept * process.measure_every / process.replicas

    @property
    def longest_tau(self) -> float:
        return max((found.tau_int or 0 for found in self.judged.values()), default=0)

    @property
    def has_evidence(self) -> bool:
        """Whether enough counts to test the process."""
        return not self.ended and self.levels[0].survey.kept >= _FEWEST_ROWS * self.settings.process.replicas

    @property
    def astray(self) -> bool:
        """Whether stabilisation holds it only at a norm where a plain process is retired, and far there or in vain."""
        excess = (self.levels[0].survey.mean_norm or 0) / lowest_limit(self.model)
        held = bool(self.settings.process.stabilisation) and excess > 1
        return held and (excess > _ASTRAY or verdict(self.checks) == "failed")

    @property
    def gives_errors(self) -> bool:
        return not self.ended and all(estimate.error for estimate in self.judged.values())

    @property
    def folder(self) -> Path:
        return self.begun[0].history.folder.parent

    @property
    def awaits_examination(self) -> bool:
        return (self.has_evidence or self.ended) and not self.examination

    @property
    def is_real(self) -> bool:
        """Whether the process has stayed on the real manifold."""
        return self.settings.process.unitary or all((level.survey.mean_norm or 0) < _REAL for level in self.levels)

    def release(self) -> None:
        """The evidence is gathered again if it is needed."""
        for name in "evidence", "tail":
            vars(self).pop(name, None)

    @cached_property
    def evidence(self) -> list[Evidence]:
        """Of the finest two levels, with the same cut-offs."""
        names, columns = list(self.finite), set(self.settings.process.row.names or ())
        probed = [*names, *self.model.witnesses]
        images = [column for name in probed for power in (1, 2) if (column := image(name, power)) in columns]
        watched = [image(name, 1) for name in probed if image(name, 1) in columns and self.can_hide]
        watched += OF_SOLVER * self.model.noisy
        memory = 2 * self.longest_tau / self.settings.process.measure_every
        found: list[Evidence] = []
        for level in self.levels[:-3:-1]:
            means = {name: level.observables[name].value or 0j for name in names}
            found.insert(
                0,
                Evidence.of(
                    level.sample, means, images, [] if found else watched, memory, found[0].cutoffs if found else None
                ),
            )
        return found

    @cached_property
    def tail(self) -> tail.Tail:
        counts, edges = self.evidence[-1].census, EDGES * self.settings.process.drift_scale
        census = tail.Census(edges[1:], counts[1:] / counts[0]) if counts[0] else None
        return tail.Tail(self.evidence[-1].drifts, self.samples_per_block, census, self.evidence[-1].row_drifts)

    @property
    def can_hide(self) -> bool:
        """Whether its variables may be of very different stiffness."""
        return isinstance(self.model, FlatModel) and self.model.size > 1 and self.model.rotations is not None

    @property
    def samples_per_block(self) -> int:
        """Independent ones, in a block of the evidence: the sites, and the times that an averaged row spans."""
        process = self.settings.process
        times = process.averaged // max(1, math.ceil(2 * self.longest_tau / process.unaveraged.measure_every))
        return max(1, times) * (math.prod(self.model.shape) if len(self.model.shape) > 1 else 1)

    @property
    def samples(self) -> int:
        return max(1, len(self.evidence[-1].drifts) * self.samples_per_block)

    def curves(self, power: int = 1, names: Iterable[str] | None = None) -> dict[str, boundary.Curve]:
        """A run that is older than the witnesses has none."""
        cells = self.evidence[-1].cells
        witnesses = (k for k in self.model.witnesses if self.settings.process.probes and cells.of(image(k, 1)).any())
        columns = {name: image(name, power) for name in ([*self.judged, *witnesses] if names is None else names)}
        known = set(cells.names)
        curve = partial(boundary.Curve.of, self.evidence, order=self.order, averaged=self.settings.process.averaged)
        return {k: curve(column) for k, column in columns.items() if column in known}

    @cached_property
    def corrected(self) -> dict[str, Estimate]:
        if not self.finest.survey.kept or len(self.levels) < 2:
            return {}
        second = self.curves(2, self.judged)
        first = self.curves(1, second)
        found = {name: boundary.corrected(self.observables[name], first[name], b2) for name, b2 in second.items()}
        return {name: estimate for name, estimate in found.items() if estimate}

    @cached_property
    def unsettled(self) -> list[str]:
        """The observables that need a finer step."""
        return self.needing_finer_step(self.judged)

    def needing_finer_step(self, names: Iterable[str]) -> list[str]:
        found = {
            name: Extrapolation.of(
                [level.observables[name] for level in self.levels], self.order, self.settings.process.coupled
            )
            for name in names
        }
        return [name for name, extrapolation in found.items() if extrapolation and not extrapolation.settled]

    @property
    def eigenvalues(self) -> np.ndarray | None:
        """Of the quarks, from all levels that have ended."""
        found = [level.spectra["eigenvalues"] for level in self.begun if "eigenvalues" in level.spectra]
        return np.concatenate(found) if found else None

    @cached_property
    def checks(self) -> list[Check]:
        return checks.of(self)
