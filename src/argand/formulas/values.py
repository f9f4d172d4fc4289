"""The values of formulas, in NumPy."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from argand.formulas.graph import Node, walk

# Adding zero turns a negative zero positive, so that the negative real axis is always above the cut.
OPERATIONS: dict[str, Callable[..., Any]] = {
    "sum": lambda *terms: reduce(operator.add, terms),
    "product": operator.mul,
    "raised": lambda base, exponent: np.power(base + 0, exponent),
    "log": lambda z: np.log(z + 0),
    "sqrt": lambda z: np.sqrt(z + 0),
    "principal": lambda z: z - 2j * np.pi * np.ceil(z.imag / (2 * np.pi) - 0.5),
    "larger": lambda a, b: np.maximum(a.real, b.real) + 0j,
    "correlator": lambda a, b: np.fft.ifft(np.fft.ifft(a) * np.fft.fft(b)),  # the mean over t of a(t) b(t + τ)
    "entry": lambda array, index: array[..., int(index.real), None],
    **{name: getattr(np, name) for name in ("exp", "sin", "cos", "sinh", "cosh")},
}


@np.errstate(all="ignore")
def evaluate(outputs: Sequence[Node], known: Mapping[Node, Any]) -> list[Any]:
    """`known` has a number or an array for each symbol, or for nodes above them. What overflows is not finite."""
    order, values = walk(outputs, known), {}
    last_use = {operand: current for current in order for operand in current.operands} | dict.fromkeys(outputs)
    for current in order:
        if current in known or current.is_number:
            values[current] = np.asarray(known.get(current, current.detail), complex)
            continue
        operands = [values[operand] for operand in current.operands]
        if current.operation == "power":
            values[current] = operands[0] ** current.detail
        else:
            values[current] = OPERATIONS[current.operation](*operands)
        for operand in set(current.operands):
            if last_use[operand] is current:
                del values[operand]
    return [values[output] for output in outputs]
