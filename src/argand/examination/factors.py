"""The parts of a formula that can make it singular, at their zeros or their cuts, or very large."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from argand.formulas.graph import Node, node, walk


@dataclass(frozen=True)
class Factor:
    """The formula may be singular where `base` is zero, and where the imaginary part of `angle` passes ±π."""

    base: Node | None
    angle: Node | None

    @property
    def nodes(self) -> list[Node]:
        return [part for part in (self.base, self.angle) if part]


def factors(formulas: Iterable[Node], constant: Callable[[Node], np.ndarray | None]) -> list[Factor]:
    """constant(node) is its value, or None if it depends on the configuration."""

    def is_entire(exponent: Node) -> bool:
        value = constant(exponent)
        return value is not None and bool(np.all(value == abs(np.round(value.real))))

    found = []
    for part in walk(formulas):
        match part.operation, part.operands:
            case "principal", _:
                found.append(Factor(None, part))
            case "power", [base] if part.detail < 0:
                found.append(Factor(base, None))
            case "raised", [_, exponent] if is_entire(exponent):
                pass
            case "log" | "sqrt" | "raised", [base, *_]:
                found.append(Factor(base, node("log", base)))
    cut = {factor.base for factor in found if factor.angle}
    kept = (factor for factor in dict.fromkeys(found) if factor.angle or factor.base not in cut)
    return [factor for factor in kept if constant(factor.nodes[0]) is None]


def exponentials(formula: Node) -> list[Node]:
    return [part for part in walk([formula]) if part.operation in ("exp", "sinh", "cosh", "raised")]


def exponents(formula: Node) -> list[Node]:
    """Of the variables. Where one of them is large, the formula may be larger than anywhere nearby."""
    return list(dict.fromkeys(part.operands[-1] for part in exponentials(formula) if part.operands[-1].varies))
