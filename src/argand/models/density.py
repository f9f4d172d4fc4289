"""Actions that are a formula on each site, summed over the lattice. A plain formula is one of these on one site."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import batched, chain, islice
from typing import Any

import numpy as np

from argand.compute.complex import Complex
from argand.compute.flow import Variable, each, loop
from argand.compute.lanes import Value, blend, uniform
from argand.compute.plan import Plan
from argand.errors import InputError
from argand.formulas.calculus import generated, gradient
from argand.formulas.graph import ZERO, Node, flattened, node, shifted, symbols, total, variable, walk
from argand.formulas.values import evaluate
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Tally
from argand.models import zeros
from argand.models.code import Code, SiteFormulas
from argand.models.flat import FlatModel
from argand.models.protocol import Drift, State

_SUMS = ("mean", "slices")
_FEW_OPERATIONS, _FEW_OBSERVABLES = 400, 8  # beyond which L_c² O takes too long to compile
_SHORT, _LONGEST_CODE, _LOT = 2000, 100_000, 24


@dataclass(frozen=True, kw_only=True)
class Density(FlatModel):
    @property
    @abstractmethod
    def density(self) -> Node:
        """S is its sum over the sites, up to 2πi."""

    @property
    @abstractmethod
    def values(self) -> Mapping[str, Any]:
        """Of the parameters: numbers, or arrays that broadcast to the lattice."""

    @property
    def forces(self) -> list[Node]:
        """The drift of each component."""
        return self._drift_code.outputs

    def parameters_in(self, *formulas: Node) -> dict[Node, Any]:
        def value(name: str, shift: tuple[int, ...]) -> Any:
            return np.roll(self.values[name], np.negative(shift), range(len(shift))) if shift else self.values[name]

        return {symbol: value(*symbol.detail) for symbol in symbols(formulas, "parameter")}

    def _on_sites(self, formulas: list[Node], values: np.ndarray) -> list[np.ndarray]:
        on_sites, known = values.reshape(*values.shape[:-2], *self.shape, -1), self.parameters_in(*formulas)
        for symbol in symbols(formulas, "variable"):
            component, shift = symbol.detail
            known[symbol] = np.roll(on_sites[..., component], np.negative(shift), range(-len(shift), 0))
        return [np.broadcast_to(value, on_sites.shape[:-1]) for value in evaluate(formulas, known)]

    def value_of(self, formula: Node, values: np.ndarray) -> np.ndarray:
        return self._on_sites([formula], values)[0]

    def forces_of(self, values: np.ndarray) -> np.ndarray:
        return np.stack(self._on_sites(self.forces, values), axis=-1).reshape(values.shape)

    def action_of(self, values: np.ndarray) -> np.ndarray:
        return self.value_of(self.density, values).reshape(len(values), -1).sum(axis=1)

    def sums_of(self, values: np.ndarray) -> np.ndarray:
        """What `measure` finds for the observables, in NumPy."""
        terms = ((ZERO if s.operands[0].operation == "sight" else s.operands[0], n) for s, n in self.sums.items())
        return np.concatenate(
            [np.zeros(0), *(self.value_of(term, values).reshape(-1, n).mean(axis=0) for term, n in terms)]
        )

    @cached_property
    def zeros(self) -> list[list[Node]]:
        parts = (part for part in walk([self.density]) if part.operands and part.operands[0].varies)
        singular = (
            p for p in parts if p.operation in ("log", "sqrt", "raised") or (p.operation == "power" and p.detail < 0)
        )
        factors = list(dict.fromkeys(part.operands[0] for part in singular))[: zeros.MOST]
        return [[node("mean", node("sight", factor, detail=name)) for name in zeros.SIGHTS] for factor in factors]

    @cached_property
    def second_images(self) -> dict[str, Node]:
        if (
            self.shape != (1,)
            or self.size * self.instructions > _FEW_OPERATIONS
            or len(self.formulas) > _FEW_OBSERVABLES
        ):
            return {}
        if any(symbol.detail[1] != (0,) for symbol in symbols([self.density, *self.formulas.values()], "variable")):
            return {}  # a field on one site, which is its own neighbour
        forces = {variable(k, (0,)): force for k, force in enumerate(self.forces)}
        terms = {
            name: f.operands[0]
            for name, f in self.formulas.items()
            if f.operation == "mean" and len(walk([f])) < _FEW_OPERATIONS / 10
        }
        return {name: node("mean", generated(generated(term, forces), forces)) for name, term in terms.items()}

    def users_own(self, values: np.ndarray) -> dict[str, Any]:
        return self.observe(self.sums_of(values)) | self.called(values)

    @cached_property
    def sums(self) -> dict[Node, int]:
        found = (
            s
            for s in walk(
                chain(self.formulas.values(), self.witnesses.values(), self.second_images.values(), *self.zeros)
            )
            if s.operation in _SUMS
        )
        return {s: self.shape[-1] if s.operation == "slices" else 1 for s in found}

    @cached_property
    def constants(self) -> dict[Node, Any]:
        return self.parameters_in(*self.formulas.values(), *self.witnesses.values())

    def observable(self, name: str, formula: Node) -> Node:
        """A formula of the variables means its mean over the lattice."""
        if not any(part.operation in _SUMS for part in walk([formula])):
            return node("mean", formula)
        found = {part for part in walk([formula]) if part.operation in _SUMS}
        local = [
            part for part in walk([formula], found) if part.operation in ("variable", "parameter") and part.detail[1]
        ]
        if local or any(part.operation in _SUMS for part in walk(s.operands[0] for s in found)):
            raise InputError(f"observables.{name}: each field must stand inside one mean, slices or correlator")
        return formula

    # In kernels

    @cached_property
    def _drift_code(self) -> Code:
        return _drift_of(self.density, len(self.periodic))

    @cached_property
    def _measuring_code(self) -> list[Code]:
        """Many sums go in lots, since long code is slow to compile. Lots of one form share a kernel."""
        terms = [s.operands[0] for s in self.sums]
        many = len(terms) > 2 * _LOT
        lots = [Code(lot, literal=False) for lot in batched(terms, _LOT)] if many else [Code(terms)]
        _refuse_long(sum(code.length for code in lots), "the observables")
        return lots

    @property
    def instructions(self) -> float:
        return self._drift_code.length

    @property
    def reach(self) -> int:
        variables = (variable for code in (self._drift_code, *self._measuring_code) for variable in code.variables)
        return max((abs(distance) for _, shift in variables for distance in shift[:-1]), default=0)

    def compiled(self, lattice: Lattice, code: Code) -> SiteFormulas:
        return SiteFormulas.on(lattice, code, self.parameters_in(*code.fixed))

    def drift(self, lattice: Lattice, state: State, drift: Drift) -> Plan:
        forces = self.compiled(lattice, self._drift_code)
        return lattice.with_halo(state.field, forces.reads, lattice.launch(_drift, state, drift, forces))

    def measure(self, lattice: Lattice, state: State, tally: Tally) -> Plan:
        plan: Plan = []
        lengths, first = iter(self.sums.values()), 0
        for code in self._measuring_code:
            terms, own = self.compiled(lattice, code), tuple(islice(lengths, len(code.outputs)))
            kernel = lattice.launch(_measure, state, tally, terms, own, np.int64(first))
            plan, first = [*plan, *lattice.with_halo(state.field, terms.reads, kernel)], first + sum(own)
        return plan


@lru_cache(8)
def _drift_of(density: Node, components: int) -> Code:
    """A site's variables also appear in the terms of the sites that read them."""
    terms: list[list[Node]] = [[] for _ in range(components)]
    for symbol, slope in gradient(density).items():
        component, shift = symbol.detail
        terms[component].append(-shifted(slope, tuple(-distance for distance in shift)))
    _refuse_long((code := Code(list(map(total, terms)))).length, "the drift")
    return code if code.length > _SHORT else min(code, Code(flattened(code.outputs)), key=lambda code: code.length)


def _refuse_long(length: int, what: str) -> None:
    if length > _LONGEST_CODE:
        raise InputError(f"{what} takes {length} operations, and at most {_LONGEST_CODE} can be compiled")


def _drift(tile: Value, z: State, into: Drift, forces: SiteFormulas) -> None:
    with into.adding(tile) as add:
        for x in z.grid.sites(tile):
            found = Variable(Complex(0.0), z.field.components, blank=True)
            for component, force in enumerate(forces.at(x, z.field)):
                found[component] = force
            for k in each(z.field.components):
                add(x, k, found[k])


def _measure(
    tile: Value, z: State, tally: Tally, terms: SiteFormulas, lengths: tuple[int, ...], first: np.int64
) -> None:
    """A sum has one entry, or one for each time slice."""
    firsts = [uniform(first) + sum(lengths[:k]) for k in range(len(lengths) + 1)]
    with ExitStack() as stack:
        means = {k: stack.enter_context(tally.collecting(tile, firsts[k])) for k, n in enumerate(lengths) if n == 1}
        for entry in loop(firsts[0], firsts[-1]) if math.prod(lengths) > 1 else ():
            tally.leave(tile, entry, Complex(0.0))
        for x in z.grid.sites(tile):
            for k, term in enumerate(terms.at(x, z.field)):
                if k in means:
                    means[k](x, term * (1 / z.grid.volume))
                else:
                    entry = firsts[k] + x.number.first() % lengths[k]
                    share = blend(x.exists, term * (1 / z.grid.spatial_volume), Complex(0.0))
                    tally.leave(tile, entry, tally.part(tile, entry) + share)
