"""Formulas in kernels. Parameters reach them as numbers, so changing one compiles nothing."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from argand.compute import elementary
from argand.compute.arrays import Scope, Table
from argand.compute.complex import Complex, dot
from argand.compute.flow import Variable, subroutine
from argand.compute.lanes import ceil, in_lanes, maximum
from argand.formulas.graph import Node, Shift, split, walk
from argand.formulas.values import evaluate
from argand.lattice.cells import Read
from argand.lattice.fields import Field
from argand.lattice.grid import Site
from argand.lattice.lattice import Lattice
from argand.models import long_sums
from argand.models.long_sums import LongSums
from argand.models.zeros import sight

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "exp": lambda z: [elementary.complex_exp(z)],
    "log": lambda z: [elementary.complex_log(z)],
    "sqrt": lambda z: [elementary.complex_sqrt(z)],
    "raised": lambda z, exponent: [elementary.raised(z, exponent)],
    "circular": elementary.complex_cos_sin,
}
_COSTLY = ("exp", "log", "sqrt", "raised", "sin", "cos", "sinh", "cosh")
_LENGTH_OF_A_FUNCTION, _MOST_INLINED = 30, 6


class _Fixed:
    def __contains__(self, node: Any) -> bool:
        return not node.varies


def _inputs(node: Node) -> Sequence[Node]:
    """Of a sum, the two factors of each term."""
    if node.operation != "sum":
        return node.operands
    return [x for term in sorted(node.operands, key=lambda term: term.varies) for x in split(term)]


class Code:
    """Straight-line code for some formulas. Its repr is the same for all that compile to the same kernel."""

    def __init__(self, outputs: Sequence[Node]) -> None:
        self.outputs, nodes = list(outputs), walk(outputs, _Fixed())
        steps = [node for node in nodes if node.varies]
        long = set(long_sums.among(steps))
        depth: dict[Node, int] = {}  # in long sums, one inside another
        for node in nodes:
            depth[node] = (node in long) + max((depth[x] for x in node.operands if x.varies), default=0)
        self._tabled: list[LongSums] = []
        self.factors: list[Node] = []
        self.indices: list[int] = []
        for level in range(1, max(depth.values(), default=0) + 1):
            sums = [node for node in steps if node in long and depth[node] == level]
            self._tabled.append(table := LongSums(sums, (len(self.factors), len(self.indices))))
            self.factors, self.indices = self.factors + table.factors, self.indices + table.indices

        # A term of a sum is no step of its own, but a multiply-add there.
        used = {x for node in steps if node.operation != "sum" for x in node.operands} | set(outputs)
        used |= {split(x)[1] for node in steps if node.operation == "sum" for x in node.operands}
        self._steps = [node for node in steps if node in used and node not in long]
        self._levels = [[node for node in self._steps if depth[node] == k] for k in range(len(self._tabled) + 1)]
        inputs = [
            *(x for node in self._steps for x in _inputs(node)),
            *outputs,
            *(x for t in self._tabled for x in t.operands),
        ]
        self.constants = list(dict.fromkeys(x for x in inputs if not x.varies and not x.is_number))
        self._costly = sum(node.operation in _COSTLY for node in self._steps)
        self.length = len(self._steps) + len(inputs) + self._costly * _LENGTH_OF_A_FUNCTION + len(self.factors) // 2

        place = {
            node: k
            for k, node in enumerate([*self.constants, *self._steps, *(x for t in self._tabled for x in t.sums)])
        }
        lines = [[(node.operation, node.detail, len(node.operands)) for node in level] for level in self._levels]
        text = repr(
            (lines, [place.get(x, x.detail) for x in inputs], self._tabled, [len(t.operands) for t in self._tabled])
        )
        self._digest = hashlib.sha256(text.encode()).hexdigest()

    def __repr__(self) -> str:
        return self._digest

    @cached_property
    def fixed(self) -> list[Node]:
        """All that the host works out."""
        return list(dict.fromkeys(x for x in [*self.constants, *self.factors] if not x.is_number))

    @property
    def variables(self) -> list[tuple[int, Shift]]:
        return [node.detail for node in self._steps if node.operation == "variable"]

    def emit(
        self, variable: Callable[[int, Shift], Complex], constant: Callable[[int], Complex], *tables: Table
    ) -> list[Complex]:
        known: dict[Node, Complex] = {}
        place = {node: k for k, node in enumerate(self.constants)}

        def value(node: Node) -> Complex:
            """Constants are loaded where they are used, which keeps registers free."""
            return known[node] if node.varies else Complex.of(node.detail) if node.is_number else constant(place[node])

        @cache
        def power(base: Node, exponent: int) -> Complex:
            if abs(exponent) == 1:
                linear = all(x.operation == "variable" or not x.varies for x in _inputs(base))  # cannot overflow
                inverse = (
                    Complex.reciprocal if linear and base.operation in ("sum", "variable") else elementary.reciprocal
                )
                return known[base] if exponent > 0 else inverse(known[base])
            if exponent % 2:
                return power(base, exponent - (one := 1 if exponent > 0 else -1)) * power(base, one)
            x, y = power(base, exponent // 2).parts()
            return Complex(x * x - y * y, (x + x) * y)

        @cache
        def function(name: str, *operands: Node, turned: bool = False) -> list[Complex]:
            given = [value(z) * 1j if turned else value(z) for z in operands]
            return _FUNCTIONS[name](*given) if self._costly <= _MOST_INLINED else _called(name, given)

        def result(node: Node) -> Complex:
            match node.operation, node.operands:
                case "variable", _:
                    return variable(*node.detail)
                case "sum", _:
                    terms = list(map(value, _inputs(node)))
                    return dot(terms[::2], terms[1::2])
                case "product", [a, b]:
                    return value(a) * value(b)
                case "power", [base]:
                    return power(base, node.detail)
                case "cos" | "sin" as name, [z]:
                    return function("circular", z)[name == "sin"]
                case "cosh" | "sinh" as name, [z]:
                    return function("circular", z, turned=True)[name == "sinh"] * (-1j if name == "sinh" else 1)
                case "sight", [z]:
                    return sight(node.detail, value(z))
                case "larger", [a, b]:
                    return Complex(maximum(in_lanes(value(a).re), value(b).re))
                case "principal", [z]:
                    x, y = value(z).parts()
                    return Complex(x, y - 2 * np.pi * ceil(in_lanes(y) * (0.5 / np.pi) - 0.5))
            return function(node.operation, *node.operands)[0]

        for level, table in zip(self._levels, [*self._tabled, None], strict=True):
            for node in level:
                known[node] = result(node)
            if table:
                results = table.emit(value, *tables)
                known.update((node, results[k]) for k, node in enumerate(table.sums))
        return [value(node) for node in self.outputs]


def _called(name: str, operands: list[Complex]) -> list[Complex]:
    """As a subroutine, since each copy of a function takes time to compile."""

    def body(count: int, values: Variable[Complex]) -> None:
        for k, z in enumerate(_FUNCTIONS[name](*(values[k] for k in range(count)))):
            values[k] = z

    values = Variable(Complex(0.0), 2, blank=True)
    for k, z in enumerate(operands):
        values[k] = z
    subroutine(f"complex_{name}", partial(body, len(operands)), values)
    return [values[k] for k in range(1 + (name == "circular"))]


@dataclass(frozen=True)
class SiteFormulas:
    """Code with its constants. Those that differ from site to site are a field."""

    code: Code
    uniform: Table
    local: Field | None
    places: tuple[int, ...]  # of each constant in the field, or −1
    tables: tuple[Table, Table]  # of the long sums

    @classmethod
    def on(cls, lattice: Lattice, code: Code, parameters: Mapping[Node, Any]) -> SiteFormulas:
        """A parameter's value is a number, or an array that broadcasts to the lattice."""
        fixed = dict(zip(code.fixed, evaluate(code.fixed, parameters), strict=True))
        values = [fixed[x] for x in code.constants]
        varying = [k for k, value in enumerate(values) if value.ndim]
        local = lattice.field(Scope.SHARED, len(varying)) if varying else None
        for place, k in enumerate(varying):
            assert local
            on_sites = np.broadcast_to(values[k], lattice.layout.shape).ravel().take(lattice.cells.sites(), mode="clip")
            local.array.data[0, :, place] = np.stack([on_sites.real, on_sites.imag], axis=1)
        uniform = Table.of([value.flat[0] for value in values], complex)
        tables = (
            Table.of([x.detail if x.is_number else fixed[x] for x in code.factors], complex),
            Table.of(code.indices, np.uint32),
        )
        return cls(
            code, uniform, local, tuple(varying.index(k) if k in varying else -1 for k in range(len(values))), tables
        )

    @property
    def reads(self) -> list[Read]:
        return [Read(component, shift=shift) for component, shift in self.code.variables if any(shift[:-1])]

    def at(self, x: Site, field: Field) -> list[Complex]:
        site = cache(x.shifted)

        def constant(k: int) -> Complex:
            return self.local[x, self.places[k]] if self.local and self.places[k] >= 0 else self.uniform.complex(k)

        return self.code.emit(lambda component, shift: field[site(shift), component], constant, *self.tables)
