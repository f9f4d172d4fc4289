"""A user's own lattice action, as a formula for its density."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from argand.errors import InputError
from argand.formulas.graph import Node, node, parameter, symbols, variable
from argand.formulas.parser import Vocabulary
from argand.formulas.tokens import text_of
from argand.keys.readers import extents
from argand.keys.tables import Named, key
from argand.models import typed
from argand.models.observables import formula

_SMALL_EXTENT, _LARGEST_TRIED = 4, 2**17


@dataclass(frozen=True, kw_only=True)
class Field(typed.Typed):
    """S is the sum of `action` over the sites. A complex field phi is (φ₁ + iφ₂)/√2, and phibar is (φ₁ − iφ₂)/√2."""

    kind: ClassVar[str] = "field"
    size_key: ClassVar[str] = "lattice"

    lattice: tuple[int, ...] = key(partial(extents, fewest=1))
    action: str = key(text_of)
    real: tuple[str, ...] | None = key(typed.names, None)
    complex: tuple[str, ...] | None = key(typed.names, None)
    angles: tuple[str, ...] | None = key(typed.names, None)

    def check(self) -> None:
        pairs = [name + bar for name in self.complex or () for bar in ("", "bar")]
        self.check_names([*(self.real or ()), *pairs, *(self.angles or ())])
        if not self.components:
            raise InputError('model: name the fields under real, complex or angles, as in real = ["phi"]')
        for name, value in self.parameters.items():
            if isinstance(value, tuple) and len(value) != self.lattice[-1]:
                raise InputError(
                    f"model.parameters.{name}: a list has a value for each of the {self.lattice[-1]} times"
                )
        self.check_action()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.lattice

    @property
    def directions(self) -> tuple[str, ...]:
        return *"xyz"[: len(self.lattice) - 1], "t"

    @property
    def components(self) -> tuple[str, ...]:
        return *(self.real or ()), *(name for name in self.complex or () for _ in range(2)), *(self.angles or ())

    @property
    def periodic(self) -> tuple[bool, ...]:
        return tuple(name in (self.angles or ()) for name in self.components)

    @cached_property
    def _meanings(self) -> dict[str, Node]:
        here, found = (0,) * len(self.lattice), {}
        for name in dict.fromkeys(self.components):
            found[name] = first = variable(k := self.components.index(name), here)
            if name in (self.complex or ()):
                second = 1j * variable(k + 1, here)
                found[name], found[name + "bar"] = (first + second) * math.sqrt(0.5), (first - second) * math.sqrt(0.5)
        return found

    @cached_property
    def values(self) -> Mapping[str, Any]:
        """The coordinates too."""
        coordinates = dict(zip(self.directions, np.indices(self.lattice, sparse=True), strict=True))
        times = coordinates["t"].shape
        return coordinates | {
            name: np.reshape(v, times) if isinstance(v, tuple) else v for name, v in self.parameters.items()
        }

    @cached_property
    def vocabulary(self) -> Vocabulary:
        named = {name: parameter(name, (0,) * np.ndim(value)) for name, value in self.values.items()}
        return Vocabulary(named | self._meanings, self.directions)

    @property
    def observables_vocabulary(self) -> Vocabulary:
        def slices(term: Node, time: Node | None = None) -> Node:
            if time and not (time.is_number and time.detail in range(self.lattice[-1])):
                raise ValueError(f"the time must be a whole number below {self.lattice[-1]}")
            return node("entry", node("slices", term), time) if time else node("slices", term)

        def correlator(source: Node, sink: Node) -> Node:
            return node("correlator", slices(source), slices(sink))

        def mean(term: Node) -> Node:
            return node("mean", term)

        return replace(self.vocabulary, functions={"mean": mean, "slices": slices, "correlator": correlator})

    @cached_property
    def density(self) -> Node:
        return formula("model.action", self.action, self.vocabulary)

    def default_observables(self) -> Named:
        if self.generators:
            return Named(action=self.action)
        texts = [text for name in self.real or () for text in (name, f"{name}^2")]
        texts += [f"{name}bar*{name}" for name in self.complex or ()]
        return Named({text: text for text in [*texts, *(f"cos({a} - {a}[t+1])" for a in self.angles or ())]})

    def configuration(self, values: np.ndarray) -> dict[str, np.ndarray]:
        return {name: self.value_of(field, values) for name, field in self._meanings.items()}

    def miniature(self) -> Field:
        """Unless the couplings depend on the place, and the lattice is small enough to try."""
        space = (*(min(extent, _SMALL_EXTENT) for extent in self.lattice[:-1]), self.lattice[-1])
        placed = {s.detail[0] for s in symbols([self.density], "parameter")} & set(self.directions[:-1])
        if (placed and self.size <= _LARGEST_TRIED) or space == self.lattice:
            return self
        return replace(
            self,
            lattice=space,
            observables=Named({k: v for k, v in self.observables.items() if k not in self.functions}),
        )
