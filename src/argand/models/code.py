"""Formulas in kernels. Parameters reach them as numbers, so changing one compiles nothing."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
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


class Code:
    """Straight-line code for some formulas. Its repr is the same for all that compile to the same kernel."""

    def __init__(self, outputs: Sequence[Node]) -> None:
        self.outputs, nodes = list(outputs), walk(outputs, _Fixed())
        self.constants = [node for node in nodes if not node.varies and not node.is_number]
        self._steps = [node for node in nodes if node.varies]
        self._costly = sum(node.operation in _COSTLY for node in self._steps)
        self.length = sum(1 + len(node.operands) for node in self._steps) + self._costly * _LENGTH_OF_A_FUNCTION
        place = {node: k for k, node in enumerate(nodes)}
        lines = [
            (node.operation, node.detail, [place[x] for x in node.operands]) if node.varies or node.is_number else ()
            for node in nodes
        ]
        self._digest = hashlib.sha256(repr((lines, [place[node] for node in outputs])).encode()).hexdigest()

    def __repr__(self) -> str:
        return self._digest

    @property
    def variables(self) -> list[tuple[int, Shift]]:
        return [node.detail for node in self._steps if node.operation == "variable"]

    def emit(self, variable: Callable[[int, Shift], Complex], constant: Callable[[int], Complex]) -> list[Complex]:
        known: dict[Node, Complex] = {}
        place = {node: k for k, node in enumerate(self.constants)}

        def value(node: Node) -> Complex:
            """Constants are loaded where they are used, which keeps registers free."""
            return known[node] if node.varies else Complex.of(node.detail) if node.is_number else constant(place[node])

        @cache
        def power(base: Node, exponent: int) -> Complex:
            if abs(exponent) == 1:
                return known[base] if exponent > 0 else elementary.reciprocal(known[base])
            if exponent % 2:
                return power(base, exponent - (one := 1 if exponent > 0 else -1)) * power(base, one)
            x, y = power(base, exponent // 2).parts()
            return Complex(x * x - y * y, (x + x) * y)

        @cache
        def function(name: str, *operands: Node) -> list[Complex]:
            given = list(map(value, operands))
            return _FUNCTIONS[name](*given) if self._costly <= _MOST_INLINED else _called(name, given)

        def result(node: Node) -> Complex:
            match node.operation, node.operands:
                case "variable", _:
                    return variable(*node.detail)
                case "sum", terms:
                    factors, rests = zip(*map(split, sorted(terms, key=lambda term: term.varies)), strict=True)
                    return dot(map(value, factors), map(value, rests))
                case "product", [a, b]:
                    return value(a) * value(b)
                case "power", [base]:
                    return power(base, node.detail)
                case "cos" | "sin" as name, [z]:
                    return function("circular", z)[name == "sin"]
                case "cosh" | "sinh" as name, [z]:
                    known[turned := z * 1j] = value(z) * 1j
                    return function("circular", turned)[name == "sinh"] * (-1j if name == "sinh" else 1)
                case "larger", [a, b]:
                    return Complex(maximum(in_lanes(value(a).re), value(b).re))
                case "principal", [z]:
                    x, y = value(z).parts()
                    return Complex(x, y - 2 * np.pi * ceil(in_lanes(y) * (0.5 / np.pi) - 0.5))
            return function(node.operation, *node.operands)[0]

        shared = {x for node in self._steps if node.operation != "sum" for x in node.operands} | set(self.outputs)
        shared |= {split(x)[1] for node in self._steps if node.operation == "sum" for x in node.operands}
        for node in self._steps:
            if node in shared:  # a term of a sum is made by a multiply-add there
                known[node] = result(node)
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

    @classmethod
    def on(cls, lattice: Lattice, code: Code, parameters: Mapping[Node, Any]) -> SiteFormulas:
        """A parameter's value is a number, or an array that broadcasts to the lattice."""
        values = evaluate(code.constants, parameters)
        varying = [k for k, value in enumerate(values) if value.ndim]
        local = lattice.field(Scope.SHARED, len(varying)) if varying else None
        for place, k in enumerate(varying):
            assert local
            on_sites = np.broadcast_to(values[k], lattice.layout.shape).ravel().take(lattice.cells.sites(), mode="clip")
            local.array.data[0, :, place] = np.stack([on_sites.real, on_sites.imag], axis=1)
        uniform = Table.of([value.flat[0] for value in values], complex)
        return cls(code, uniform, local, tuple(varying.index(k) if k in varying else -1 for k in range(len(values))))

    @property
    def reads(self) -> list[Read]:
        return [Read(component, shift=shift) for component, shift in self.code.variables if any(shift[:-1])]

    def at(self, x: Site, field: Field) -> list[Complex]:
        site = cache(x.shifted)

        def constant(k: int) -> Complex:
            return self.local[x, self.places[k]] if self.local and self.places[k] >= 0 else self.uniform.complex(k)

        return self.code.emit(lambda component, shift: field[site(shift), component], constant)
