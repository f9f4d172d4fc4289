"""Derivatives: those of each operation, which the chain rule carries through the graph."""

from collections.abc import Iterator, Mapping

from argand.formulas.graph import ONE, Node, total, walk
from argand.formulas.parser import Vocabulary, parse

_RULES = {  # by each of the operands a and b
    "exp": ["exp(a)"],
    "log": ["1/a"],
    "sqrt": ["1/(2*sqrt(a))"],
    "sin": ["cos(a)"],
    "cos": ["-sin(a)"],
    "sinh": ["cosh(a)"],
    "cosh": ["sinh(a)"],
    "raised": ["a^(b - 1)*b", "a^b*log(a)"],
}


def _partials(z: Node) -> Iterator[tuple[Node, Node]]:
    """Each operand that varies, and the derivative by it."""
    for k, operand in enumerate(z.operands):
        if not operand.varies or z.operation == "larger":  # any constant would do in the place of the larger
            continue
        if z.operation in ("sum", "principal"):
            yield operand, ONE
        elif z.operation == "product":
            yield operand, z.operands[1 - k]
        elif z.operation == "power":
            yield operand, z.detail * operand ** (z.detail - 1)
        else:
            named = Vocabulary(dict(zip("ab", z.operands, strict=False)))
            yield operand, parse.__wrapped__(_RULES[z.operation][k], named)


def gradient(output: Node) -> dict[Node, Node]:
    """The derivative by each variable that it depends on, all from one backward pass."""
    terms, found = {output: [ONE]}, {}
    for current in reversed(walk([output])):
        if current in terms:
            slope = total(terms.pop(current))
            if current.operation == "variable":
                found[current] = slope
            for operand, partial in _partials(current):
                terms.setdefault(operand, []).append(slope * partial)
    return found


def laplacian(output: Node) -> Node:
    """Σ ∂² over the variables, in one forward pass that carries only the derivatives that are not zero."""
    slopes: dict[Node, dict[Node, Node]] = {}

    def slopes_of(z: Node) -> dict[Node, Node]:
        for current in walk([z], slopes):
            if current not in slopes:
                terms = {current: [ONE]} if current.operation == "variable" else {}
                for operand, partial in _partials(current):
                    for x, slope in slopes[operand].items():
                        terms.setdefault(x, []).append(partial * slope)
                slopes[current] = {x: total(parts) for x, parts in terms.items()}
        return slopes[z]

    found: dict[Node, Node] = {}
    for current in walk([output]):
        terms = []
        for operand, partial in _partials(current):
            terms.append(partial * found[operand])
            if partial.varies:
                inner = slopes_of(operand)
                terms += [slope * inner[x] for x, slope in slopes_of(partial).items() if x in inner]
        found[current] = total(terms)
    return found[output]


def generated(observable: Node, drift: Mapping[Node, Node]) -> Node:
    """L_c O = (∂ + K)·∂O"""
    return total([laplacian(observable), *(drift[x] * slope for x, slope in gradient(observable).items())])
