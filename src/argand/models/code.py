"""Formulas in kernels. Parameters reach them as numbers, so changing one compiles nothing."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Container, Mapping, Sequence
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
    """All the nodes that do not vary."""

    def __contains__(self, node: Any) -> bool:
        return not node.varies


def _inputs(node: Node) -> Sequence[Node]:
    """Of a sum, the two factors of each term."""
    if node.operation != "sum":
        return node.operands
    return [x for term in sorted(node.operands, key=lambda term: term.varies) for x in split(term)]


def _depths(nodes: Sequence[Node], long: Container[Node]) -> dict[Node, int]:
    """How many long sums, one inside another, each node waits for."""
    depths: dict[Node, int] = {}
    for node in nodes:
        depths[node] = (node in long) + max((depths[x] for x in node.operands if x.varies), default=0)
    return depths


def _needed(nodes: Sequence[Node], outputs: Sequence[Node]) -> set[Node]:
    """A term of a sum is no step of its own, but a multiply-add there."""
    return {*outputs, *(split(x)[1] if node.operation == "sum" else x for node in nodes for x in node.operands)}


class Code:
    """Straight-line code for some formulas. Its repr is the same for all that compile to the same kernel.

    It goes in levels of steps, with a table of long sums between each two.
    """

    def __init__(self, outputs: Sequence[Node], literal: bool = True) -> None:
        """Unless it is `literal`, numbers reach it as parameters do."""
        self.outputs, self._literal = list(outputs), literal
        nodes = [node for node in walk(outputs, _Fixed()) if node.varies]
        long, needed = set(long_sums.among(nodes)), _needed(nodes, outputs)
        depths = _depths(nodes, long)
        by_depth = [[node for node in nodes if depths[node] == k] for k in range(max(depths.values(), default=0) + 1)]
        self._steps = [node for node in nodes if node in needed and node not in long]
        self._levels = [[node for node in level if node in needed and node not in long] for level in by_depth]
        self._tabled: list[LongSums] = []
        for level in by_depth[1:]:
            sums = [node for node in level if node in long]
            self._tabled.append(LongSums(sums, (len(self.factors), len(self.indices))))

    @property
    def factors(self) -> list[Node]:
        return [factor for table in self._tabled for factor in table.factors]

    @property
    def indices(self) -> list[int]:
        return [index for table in self._tabled for index in table.indices]

    @cached_property
    def _read(self) -> list[Node]:
        """Each use of a value, in order."""
        of_steps = (x for node in self._steps for x in _inputs(node))
        return [*of_steps, *self.outputs, *(x for table in self._tabled for x in table.operands)]

    @cached_property
    def constants(self) -> list[Node]:
        return list(dict.fromkeys(x for x in self._read if not x.varies and not (x.is_number and self._literal)))

    @cached_property
    def _costly(self) -> int:
        return sum(node.operation in _COSTLY for node in self._steps)

    @cached_property
    def length(self) -> int:
        return len(self._steps) + len(self._read) + self._costly * _LENGTH_OF_A_FUNCTION + len(self.factors) // 2

    @cached_property
    def _digest(self) -> str:
        named = [*self.constants, *self._steps, *(x for table in self._tabled for x in table.sums)]
        place = {node: k for k, node in enumerate(named)}
        lines = [[(node.operation, node.detail, len(node.operands)) for node in level] for level in self._levels]
        wiring, widths = [place.get(x, x.detail) for x in self._read], [len(table.operands) for table in self._tabled]
        return hashlib.sha256(repr((lines, wiring, self._tabled, widths)).encode()).hexdigest()

    def __repr__(self) -> str:
        return self._digest

    @cached_property
    def fixed(self) -> list[Node]:
        """All that the host works out."""
        return list(dict.fromkeys([*self.constants, *(x for x in self.factors if not x.is_number)]))

    @property
    def variables(self) -> list[tuple[int, Shift]]:
        return [node.detail for node in self._steps if node.operation == "variable"]

    def emit(
        self, variable: Callable[[int, Shift], Complex], constant: Callable[[int], Complex], *tables: Table
    ) -> list[Complex]:
        place = {node: k for k, node in enumerate(self.constants)}

        def fixed(node: Node) -> Complex:
            return constant(place[node]) if node in place else Complex.of(node.detail)

        values = _Values(variable, fixed, inline=self._costly <= _MOST_INLINED)
        for level, table in zip(self._levels, [*self._tabled, None], strict=True):
            for node in level:
                values.known[node] = values.worked_out(node)
            if table:
                results = table.emit(values, *tables)
                values.known.update((node, results[k]) for k, node in enumerate(table.sums))
        return list(map(values, self.outputs))


class _Values:
    """Of the nodes, while their code is emitted. A power or a function is emitted once for all that share it."""

    def __init__(
        self, variable: Callable[[int, Shift], Complex], constant: Callable[[Node], Complex], inline: bool
    ) -> None:
        self._variable, self._constant, self._inline = variable, constant, inline
        self._power, self._function = cache(self._new_power), cache(self._new_function)
        self.known: dict[Node, Complex] = {}

    def __call__(self, node: Node) -> Complex:
        """Constants are loaded where they are used, which keeps registers free."""
        return self.known[node] if node.varies else self._constant(node)

    def worked_out(self, node: Node) -> Complex:
        match node.operation, node.operands:
            case "variable", _:
                return self._variable(*node.detail)
            case "sum", _:
                terms = list(map(self, _inputs(node)))
                return dot(terms[::2], terms[1::2])
            case "product", [a, b]:
                return self(a) * self(b)
            case "power", [base]:
                return self._power(base, node.detail)
            case "cos" | "sin" as name, [z]:
                return self._function("circular", z)[name == "sin"]
            case "cosh" | "sinh" as name, [z]:
                return self._function("circular", z, turned=True)[name == "sinh"] * (-1j if name == "sinh" else 1)
            case "sight", [z]:
                return sight(node.detail, self(z))
            case "larger", [a, b]:
                return Complex(maximum(in_lanes(self(a).re), self(b).re))
            case "principal", [z]:
                x, y = self(z).parts()
                return Complex(x, y - 2 * np.pi * ceil(in_lanes(y) * (0.5 / np.pi) - 0.5))
        return self._function(node.operation, *node.operands)[0]

    def _new_power(self, base: Node, exponent: int) -> Complex:
        if exponent == 1:
            return self(base)
        if exponent == -1:
            return self(base).reciprocal() if _cannot_overflow(base) else elementary.reciprocal(self(base))
        if exponent % 2:
            one = 1 if exponent > 0 else -1
            return self._power(base, exponent - one) * self._power(base, one)
        x, y = self._power(base, exponent // 2).parts()
        return Complex(x * x - y * y, (x + x) * y)

    def _new_function(self, name: str, *operands: Node, turned: bool = False) -> list[Complex]:
        given = [self(z) * 1j if turned else self(z) for z in operands]
        return _FUNCTIONS[name](*given) if self._inline else _called(name, given)


def _cannot_overflow(node: Node) -> bool:
    """Whether it is linear in the variables."""
    terms = _inputs(node)
    return node.operation in ("sum", "variable") and all(x.operation == "variable" or not x.varies for x in terms)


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
