"""A check, with its evidence and advice, and the verdict that checks add up to."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

type Outcome = Literal["passed", "failed", "inconclusive"]
OUTCOMES = ("failed", "inconclusive", "passed")  # the worst first
_MOST_NAMED = 6


@dataclass(frozen=True)
class Check:
    name: str
    outcome: Outcome
    detail: str
    advice: str = ""
    observables: tuple[str, ...] = ()  # those that it concerns, unless it concerns all
    remedy: str = ""  # what would mend it, if that is mechanical: "time", "spread", "scheme", "limit" or "step"

    def concerns(self, observable: str) -> bool:
        """An array's name stands for its entries."""
        return not self.observables or bool({observable, observable.rpartition("[")[0]} & set(self.observables))

    def as_dict(self) -> dict[str, str]:
        return {"name": self.name, "outcome": self.outcome, "detail": self.detail, "advice": self.advice}


def too_short(name: str, detail: str, observables: Iterable[str] = ()) -> Check:
    return Check(name, "inconclusive", detail, "Resume with a longer langevin.time.", tuple(observables), "time")


def verdict(checks: Iterable[Check]) -> Outcome:
    return worst(check.outcome for check in checks)


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    """With no evidence there is no pass."""
    return min(outcomes, key=OUTCOMES.index, default="inconclusive")


def named(names: Iterable[str]) -> str:
    listed = list(dict.fromkeys(names))
    return ", ".join(listed[:_MOST_NAMED]) + f" and {len(listed) - _MOST_NAMED} more" * (len(listed) > _MOST_NAMED)
