"""What an examination of the configurations has found, held against the precision of the run."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from argand.analysis.estimates import Estimate
from argand.analysis.verdict import Check, Outcome, named, worst

_HARMLESS_SHARE = 0.3  # over √n, for n independent samples
_HARMLESS_SHIFT = 0.7  # errors
_MOST_TOLD = 3


@dataclass(frozen=True)
class Doubt:
    """Something that may move the results: by a share of the weight, or by these shifts of their two parts."""

    check: str
    detail: str
    advice: str
    outcome: Outcome = "inconclusive"  # if it matters
    observables: Sequence[str] = ()  # unless it concerns all
    share: float = 1.0
    shifts: Mapping[str, Sequence[float]] | None = None

    def moves(self, name: str, estimate: Estimate, samples: float) -> bool:
        if self.shifts is None:
            named = not self.observables or name in self.observables
            return named and self.share > _HARMLESS_SHARE / math.sqrt(max(samples, 1))
        rounding, shift = 1e-10 * abs(estimate.value or 0), self.shifts.get(name, (0, 0))
        return any(s > _HARMLESS_SHIFT * e + rounding for s, e in zip(shift, estimate.error or (0, 0), strict=True))


@dataclass(frozen=True)
class Examination:
    """`examined` says, for each check that was made, what has been shown if no doubt matters."""

    examined: Mapping[str, str] = field(default_factory=dict)
    doubts: Sequence[Doubt] = ()
    plain: bool = False  # whether the weight is real, smooth and not negative
    reweighted: Mapping[str, Sequence[float]] = field(default_factory=dict)  # those that a short reweighting passes
    sign: float | None = None  # the average, if it is mild enough for reweighting

    def checks(self, estimates: Mapping[str, Estimate], samples: float) -> Iterator[Check]:
        for check, shown in self.examined.items():
            moved = [
                (doubt, names)
                for doubt in self.doubts
                if doubt.check == check and (names := [k for k, e in estimates.items() if doubt.moves(k, e, samples)])
            ]
            if not moved:
                yield Check(check, "passed", shown)
                continue
            names = list(dict.fromkeys(name for _, names in moved for name in names))
            detail = " ".join(list(dict.fromkeys(doubt.detail for doubt, _ in moved))[:_MOST_TOLD])
            advice = " ".join(dict.fromkeys(doubt.advice for doubt, _ in moved))
            outcome = worst(doubt.outcome for doubt, _ in moved)
            yield Check(check, outcome, f"{detail} That can move {named(names)}.", advice, tuple(names))


NOT_EXAMINED = Check(
    "examination",
    "inconclusive",
    "Its configurations have not been examined for singularities, other sectors and slow variables.",
    "Resume the run. If it has all its measurements, that only examines it.",
)
