"""A formula as a function of real variables, with its rounding error."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from argand.formulas.calculus import gradient
from argand.formulas.graph import ZERO, Node, symbols, variable, walk
from argand.formulas.values import evaluate
from argand.theory.solution import EPSILON

type Points = Sequence[np.ndarray] | np.ndarray  # an array for each variable; they broadcast together


@dataclass(frozen=True)
class Function:
    formula: Node
    parameters: Mapping[Node, Any]
    periodic: tuple[bool, ...]

    def of(self, formula: Node) -> Function:
        """Another formula of the same variables."""
        return replace(self, formula=formula)

    @cached_property
    def variables(self) -> list[Node]:
        return [variable(k, (0,)) for k in range(len(self.periodic))]

    @cached_property
    def axes(self) -> list[int]:
        """The variables that it depends on."""
        return sorted(symbol.detail[0] for symbol in symbols([self.formula], "variable"))

    def constant(self, formula: Node) -> complex:
        return complex(evaluate([formula], self.parameters)[0])

    def _evaluated(self, formulas: Sequence[Node], x: Points) -> list[np.ndarray]:
        return evaluate(formulas, {**self.parameters, **dict(zip(self.variables, x, strict=True))})

    def __call__(self, x: Points) -> np.ndarray:
        return np.broadcast_to(self._evaluated([self.formula], x)[0], np.broadcast(*x).shape)

    def height(self, x: Points) -> np.ndarray:
        """The real part, or −∞ where there is none."""
        return np.fmax(self(x).real, -np.inf)

    @cached_property
    def _derivatives(self) -> list[Node]:
        def slopes(formula: Node) -> list[Node]:
            found = gradient(formula)
            return [found.get(x, ZERO) for x in self.variables]

        return [*(first := slopes(self.formula)), *(second for slope in first for second in slopes(slope))]

    def derivatives(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient [point, k] and the Hessian [point, k, l] at x[k, point]."""
        n, values = len(x), np.stack(np.broadcast_arrays(x[0], *self._evaluated(self._derivatives, x))[1:], axis=-1)
        return values[:, :n], values[:, n:].reshape(-1, n, n)

    def rounding(self, x: Points, x_errors: Points) -> np.ndarray:
        """A bound, to first order, on the error of the value. Each operation adds its own to those of its operands."""
        order = walk([self.formula])
        values = dict(zip(order, self._evaluated(order, x), strict=True))
        errors: dict[Node, Any] = dict(zip(self.variables, x_errors, strict=True))
        for current in order:
            if current not in errors:
                slopes = _slopes(current, values[current], [values[operand] for operand in current.operands])
                carried = (slope * errors[operand] for slope, operand in zip(slopes, current.operands, strict=True))
                errors[current] = sum(carried, EPSILON * abs(values[current]))
        return np.broadcast_to(errors[self.formula], np.broadcast(*x).shape)


def _slopes(z: Node, value: np.ndarray, operands: list[np.ndarray]) -> list[Any]:
    """Bounds on the moduli of its derivatives by its operands."""
    match z.operation, operands:
        case "product", [a, b]:
            return [abs(b), abs(a)]
        case "power", [a]:
            return [abs(z.detail) * abs(a) ** (z.detail - 1)]
        case "raised", [a, b]:
            return [abs(value * b / a), abs(value * np.log(a))]
        case "log", [a]:
            return [1 / abs(a)]
        case "sqrt", _:
            return [0.5 / abs(value)]
        case "larger", _:  # any number would do in its place
            return [0, 0]
        case "exp", _:
            return [abs(value)]
        case "sin" | "cos", [a]:
            return [np.cosh(a.imag)]
        case "sinh" | "cosh", [a]:
            return [np.cosh(a.real)]
    return [1] * len(operands)
