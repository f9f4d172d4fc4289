"""A run on trial: the evidence from its levels, and every check that applies to it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from argand.analysis.checks import boundary, hidden, lives, mixing, moments, poles, quarks, tail
from argand.analysis.estimates import Estimate
from argand.analysis.evidence import Evidence
from argand.analysis.extrapolation import Extrapolation, extrapolated
from argand.analysis.verdict import Check, named
from argand.dynamics import cycles
from argand.dynamics.census import EDGES
from argand.dynamics.defaults import is_lattice
from argand.dynamics.schemes import SCHEMES
from argand.job import eigenvalues
from argand.job.levels import MOST_LEVELS, Level
from argand.models import FlatModel, Staggered
from argand.models.observables import OF_SOLVER, image

_MOST_EXAMINED, _FEWEST_ROWS = 48, 8
_LOWER_LIMIT, _HEADROOM = 3, 4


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
        self.judged = {name: found for name, found in self.observables.items() if name not in self.model.centre_charged}

    def at_zero_step(self, estimates: Sequence[Estimate]) -> Estimate:
        return extrapolated(estimates, self.order, self.settings.process.coupled)

    @property
    def ended(self) -> bool:
        """Whether its replicas ran away."""
        return any(level.survey.failed for level in self.begun)

    def release(self) -> None:
        """The evidence is gathered again if it is needed."""
        for name in "evidence", "tail":
            vars(self).pop(name, None)

    # The evidence

    @cached_property
    def evidence(self) -> list[Evidence]:
        """Of the finest two levels, with the same cut-offs. Of a long array, only some entries are examined."""
        names = list(self.judged)[:: -(-len(self.judged) // _MOST_EXAMINED)]
        columns = self.settings.process.row.names or ()
        images = [column for name in names for power in (1, 2) if (column := image(name, power)) in columns]
        watched = [image(name, 1) for name in names if image(name, 1) in columns and self._can_hide]
        watched += OF_SOLVER * self.model.noisy
        memory = 2 * max(found.tau_int or 0 for found in self.judged.values()) / self.settings.process.measure_every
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
        return tail.Tail(self.evidence[-1].drifts, self._sites, census)

    @property
    def _started_apart(self) -> bool | None:
        """None for a lattice whose phase the user has chosen by its start, or that has one replica."""
        process = self.settings.process
        apart = not process.starts_from_file and (process.spread > 0 or process.scatters)
        if is_lattice(self.model):
            return (apart and process.replicas > 1) or None
        return apart and (process.replicas >= mixing.FEWEST_STARTS or self.model.size > 1024)

    @property
    def _can_hide(self) -> bool:
        """Whether its variables may be of very different stiffness."""
        return isinstance(self.model, FlatModel) and self.model.size > 1 and self.model.rotations is not None

    @property
    def _sites(self) -> int:
        return math.prod(self.model.shape) if len(self.model.shape) > 1 else 1

    def curves(self, power: int = 1) -> dict[str, boundary.Curve]:
        columns = {
            name: image(name, power) for name in self.judged if image(name, power) in self.evidence[-1].cells.names
        }
        return {name: boundary.Curve.of(self.evidence, column, self.order) for name, column in columns.items()}

    @cached_property
    def corrected(self) -> dict[str, Estimate]:
        if not self.finest.survey.kept or len(self.levels) < 2:
            return {}
        first = self.curves()
        found = {
            name: boundary.corrected(self.observables[name], first[name], b2) for name, b2 in self.curves(2).items()
        }
        return {name: estimate for name, estimate in found.items() if estimate}

    @cached_property
    def unsettled(self) -> list[str]:
        """The observables that need a finer step."""
        found = {
            name: Extrapolation.of(
                [level.observables[name] for level in self.levels], self.order, self.settings.process.coupled
            )
            for name in self.judged
        }
        return [name for name, extrapolation in found.items() if extrapolation and not extrapolation.settled]

    # The checks

    @cached_property
    def checks(self) -> list[Check]:
        return list(self._checks())

    def _checks(self) -> Iterator[Check]:
        process = self.settings.process
        survey = next((level.survey for level in self.begun if level.survey.failed), self.levels[0].survey)
        stuck = (
            one for one in self.begun if one.survey.lost and eigenvalues.unsolved(self.model, one.history.last).any()
        )
        if isinstance(self.model, Staggered) and (level := next(stuck, None)):
            time = level.history.shape[0] * process.measure_every
            yield quarks.unsolved(self.model.most_iterations, self.model.tolerance, time)
            return
        yield lives.runaway(survey, [level.survey for level in self.begun], process.measure_every)
        yield lives.retirement(survey, self.judged, process.measure_every)
        if survey.failed:
            return
        if survey.kept:
            yield lives.thermalisation([level.survey for level in self.levels[-2:]], self.judged, process.measure_every)
        yield lives.length(survey, self.judged)
        yield self._step_bias()
        if survey.kept >= _FEWEST_ROWS * process.replicas:
            yield from self._correctness()
        else:
            yield _TOO_SHORT
        if self.model.moments < math.inf:
            yield moments.check(self.model.moments)
        if process.kernel != 1:
            yield _CYCLES[cycles.kept(process)]

    def _correctness(self) -> Iterator[Check]:
        process, survey, evidence, names = (
            self.settings.process,
            self.finest.survey,
            self.evidence[-1],
            list(self.judged),
        )
        time = survey.kept * process.measure_every / process.replicas
        yield mixing.replicas(evidence, self.judged, time, self._started_apart)
        yield mixing.halves(evidence, names)
        yield mixing.variance(evidence, names)
        if survey.retirements and (lower := process.limit / _LOWER_LIMIT) > _HEADROOM * (survey.mean_norm or math.inf):
            full = {name: self.finest.observables[name] for name in names}
            yield mixing.limit(full, self.finest.means(replace(survey.sample, limit=lower)), lower)
        if self.model.centre_charged:
            yield _centre(self.model.centre_charged)
        yield tail.check(self.tail)
        yield from tail.small_parts(self.tail, self.judged)
        if isinstance(self.model, Staggered):
            yield from self._singular_drift(self.model)
        if not process.probes:
            yield _NOT_PROBED
            return
        yield from boundary.checks(self.curves(), self.corrected, len(self.levels) > 1 and not self.unsettled)
        if not self.model.noisy:
            yield poles.check(evidence, self._sites)
        if self._can_hide:
            yield hidden.check(evidence)

    @property
    def eigenvalues(self) -> np.ndarray | None:
        """Of the quarks, from all levels that have ended."""
        found = [level.eigenvalues for level in self.begun if level.eigenvalues is not None]
        return np.concatenate(found) if found else None

    def _singular_drift(self, model: Staggered) -> Iterator[Check]:
        largest = self.evidence[-1].largest
        yield quarks.drift(tail.Tail(largest["quark_drift"]))
        yield quarks.solver(largest["iterations"])
        if eigenvalues.wanted(model):
            masses, rooted = [one.mass for one in model.species], [one.flavours % 4 != 0 for one in model.species]
            yield quarks.eigenvalues(self.eigenvalues, masses, rooted, self.settings.process.unitary)

    def _step_bias(self) -> Check:
        name, steps = "step bias", ", ".join(f"{level.settings.process.step:g}" for level in self.levels)
        if len(self.levels) == 1:
            advice = (
                "Resume the run." if self.settings.langevin.step_check else "Resume with langevin.step_check = true."
            )
            return Check(
                name, "inconclusive", "The errors are statistical only: the step's bias is not measured.", advice
            )
        detail = f"Extrapolated at order {self.order} from the steps {steps}. The errors include what may remain."
        if self.unsettled:
            advice = (
                "Run again with a smaller langevin.step."
                if len(self.levels) == MOST_LEVELS
                else "A finer step must follow."
            )
            return Check(name, "inconclusive", f"{detail} It has not settled for {named(self.unsettled)}.", advice)
        return Check(name, "passed", detail)


def _centre(names: Sequence[str]) -> Check:
    detail = (
        f"The verdict leaves out {named(names)}. The centre symmetry makes their mean zero, and in a deconfined phase "
        "the run gives their value in the sectors that it has visited."
    )
    return Check("centre sectors", "passed", detail)


_CYCLES = {
    "same": Check(
        "kernel", "passed", "The kernel is positive, or turns the contour only through regions where the weight decays."
    ),
    "another": Check(
        "kernel",
        "failed",
        "The kernel turns the contour across a region where the weight grows, onto another integration cycle.",
        "Use a kernel with a smaller phase.",
    ),
    "unknown": Check(
        "kernel",
        "inconclusive",
        "Nothing shows that the kernel keeps the integration cycle, and no boundary term would show that it does not.",
        "Scan from kernel = 1 to this one, and see that the results do not jump.",
    ),
}
_TOO_SHORT = Check(
    "drift tail", "inconclusive", "Too little counts yet to test the process.", "Resume with a longer langevin.time."
)
_NOT_PROBED = Check(
    "boundary terms",
    "inconclusive",
    "The run has measured neither boundary terms nor the zeros of the weight.",
    "Run again with langevin.probes = true.",
)
