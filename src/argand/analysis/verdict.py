"""A check, with its evidence and advice, and the verdict that checks add up to."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

Outcome: TypeAlias = Literal["passed", "failed", "inconclusive"]
OUTCOMES = ("failed", "inconclusive", "passed")  # the worst first
_MOST_NAMED = 6


@dataclass(frozen=True)
class Check:
    name: str
    outcome: Outcome
    detail: str
    advice: str = ""
    observables: tuple[str, ...] = ()  # those that it concerns, unless it concerns all

    def concerns(self, observable: str) -> bool:
        return not self.observables or observable in self.observables

    def as_dict(self) -> dict[str, Any]:
        return vars(self) | {"observables": list(self.observables)}


def verdict(checks: Iterable[Check]) -> Outcome:
    return worst(check.outcome for check in checks)


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    """With no evidence there is no pass."""
    return min(outcomes, key=OUTCOMES.index, default="inconclusive")


def named(names: Iterable[str]) -> str:
    listed = list(dict.fromkeys(names))
    return ", ".join(listed[:_MOST_NAMED]) + f" and {len(listed) - _MOST_NAMED} more" * (len(listed) > _MOST_NAMED)
