"""A formula as a graph. Equal subexpressions are one node, so derivatives of derivatives stay small.

What does not vary with the variables is gathered into one factor or one term, which the host can work out.
"""

from __future__ import annotations

import cmath
import threading
import zlib
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any
from weakref import WeakValueDictionary

type Shift = tuple[int, ...]  # from a site to where a field is read
HIGHEST_POWER = 1000
_SHORT_SUM = 32
_SMALL_POWER = 8  # of a factor, which cannot overflow


class Node:
    """`detail` is a number's value, a whole power, or a symbol's (name, shift). Nodes are equal if identical."""

    __slots__ = ("__weakref__", "detail", "operands", "operation", "rank", "varies")

    def __init__(self, operation: str, operands: tuple[Node, ...], detail: Any) -> None:
        self.operation, self.operands, self.detail = operation, operands, detail
        self.varies: bool = operation == "variable" or any(operand.varies for operand in operands)
        # Orders factors in the same way in every process, and so fixes the rounding.
        self.rank: int = zlib.crc32(repr((operation, detail, [operand.rank for operand in operands])).encode())

    def __add__(self, other: Operand) -> Node:
        return total([self, other])

    def __sub__(self, other: Operand) -> Node:
        return self + -number(other)

    def __rsub__(self, other: Operand) -> Node:
        return other + -self

    def __neg__(self) -> Node:
        return self * -1

    def __mul__(self, other: Operand) -> Node:
        return _times(self, number(other))

    def __truediv__(self, other: Operand) -> Node:
        other = number(other)
        return number(self.detail / other.detail) if self.is_number and other.is_number else self * other**-1

    def __pow__(self, exponent: int) -> Node:
        return _whole_power(self, exponent)

    __radd__, __rmul__ = __add__, __mul__

    @property
    def is_number(self) -> bool:
        return self.operation == "number"


type Operand = Node | complex
_nodes: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()
_lock = threading.Lock()


def node(operation: str, *operands: Node, detail: Any = None) -> Node:
    with _lock:
        if (found := _nodes.get(key := (operation, operands, detail))) is None:
            found = _nodes[key] = Node(*key)
        return found


def number(value: Operand) -> Node:
    if isinstance(value, Node):
        return value
    if not cmath.isfinite(value):
        raise OverflowError("the number is too large")
    return node("number", detail=complex(value) + 0)  # without a negative zero, which lies below the cut of log


ZERO, ONE = number(0), number(1)


def variable(component: int, shift: Shift = ()) -> Node:
    return node("variable", detail=(component, shift))


def parameter(name: str, shift: Shift = ()) -> Node:
    """With a shift, it differs from site to site."""
    return node("parameter", detail=(name, shift))


def split(term: Node) -> tuple[Node, Node]:
    """The factor that does not vary, and the rest."""
    if not term.varies:
        return term, ONE
    return (
        (term.operands[0], term.operands[1])
        if term.operation == "product" and not term.operands[0].varies
        else (ONE, term)
    )


def total(terms: Iterable[Operand]) -> Node:
    alike: dict[Node, list[Node]] = {}
    for factor, rest in map(split, map(number, terms)):
        alike.setdefault(rest, []).append(factor)
    return _sum([_fixed_total(factors) * rest for rest, factors in alike.items()])


def _fixed_total(terms: list[Node]) -> Node:
    return _sum([number(sum(term.detail for term in terms if term.is_number)), *(t for t in terms if not t.is_number)])


def _sum(terms: list[Node]) -> Node:
    terms = [term for term in terms if term is not ZERO]
    return node("sum", *terms) if len(terms) > 1 else terms[0] if terms else ZERO


def product(factors: Sequence[Node]) -> Node:
    """As a balanced tree, which keeps the graph shallow."""
    half = len(factors) // 2
    return product(factors[:half]) * product(factors[half:]) if half else factors[0]


def _times(a: Node, b: Node) -> Node:
    if ZERO in (a, b) or ONE in (a, b):
        return a if a is ZERO or b is ONE else b
    if not (a.varies or b.varies):
        return number(a.detail * b.detail) if a.is_number and b.is_number else node("product", a, b)
    (factor, x), (other_factor, y) = split(a), split(b)
    (base, m), (other_base, n) = _as_power(x), _as_power(y)
    if ONE in (x, y):
        rest = x if y is ONE else y
    else:
        rest = base ** (m + n) if base is other_base else node("product", *sorted((x, y), key=lambda z: z.rank))
    factor *= other_factor
    return factor * rest if factor in (ZERO, ONE) or rest is ONE else node("product", factor, rest)


def _as_power(x: Node) -> tuple[Node, int]:
    return (x.operands[0], x.detail) if x.operation == "power" else (x, 1)


def _whole_power(x: Node, exponent: int) -> Node:
    if x.is_number:
        return number(x.detail**exponent)
    factor, rest = split(x)
    if ONE not in (factor, rest) and abs(exponent) <= _SMALL_POWER:
        return factor**exponent * rest**exponent
    base, inner = _as_power(x)
    return ONE if not exponent else base if inner * exponent == 1 else node("power", base, detail=inner * exponent)


def walk(outputs: Iterable[Node], known: Container[Node] = ()) -> list[Node]:
    """All that the outputs depend on, each after its operands. It does not look inside those that are known."""
    order: dict[Node, None] = {}
    pending = [(output, False) for output in outputs][::-1]
    while pending:
        current, ready = pending.pop()
        if ready or current in known:
            order[current] = None
        elif current not in order:
            pending += [(current, True), *((operand, False) for operand in reversed(current.operands))]
    return list(order)


def symbols(outputs: Iterable[Node], operation: str) -> list[Node]:
    return [found for found in walk(outputs) if found.operation == operation]


def substituted(output: Node, change: Callable[[Node], Node]) -> Node:
    """With each symbol changed for another."""
    new: dict[Node, Node] = {}
    for old in walk([output]):
        operands = [new[operand] for operand in old.operands]
        if old.operation == "product":
            new[old] = product(operands)
        else:
            new[old] = node(old.operation, *operands, detail=old.detail) if operands or old.is_number else change(old)
    return new[output]


def shifted(output: Node, by: Shift) -> Node:
    """The same formula, at another site."""

    def moved(symbol: Node) -> Node:
        name, shift = symbol.detail
        return node(symbol.operation, detail=(name, tuple(map(sum, zip(shift, by, strict=False)))))

    return substituted(output, moved) if any(by) else output


def flattened(outputs: Sequence[Node]) -> list[Node]:
    """With sums within sums multiplied out where they are short, so that terms can cancel or join."""
    new: dict[Node, Node] = {}
    for old in walk(outputs):
        operands = [new[operand] for operand in old.operands]
        if old.operation == "sum" and old.varies:
            inner = (
                (f, x.operands if x.operation == "sum" and len(x.operands) <= _SHORT_SUM else [x])
                for f, x in map(split, operands)
            )
            new[old] = total(factor * term for factor, terms in inner for term in terms)
        else:
            new[old] = (
                product(operands) if old.operation == "product" else node(old.operation, *operands, detail=old.detail)
            )
    return [new[output] for output in outputs]
