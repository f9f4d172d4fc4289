"""What the actions that users type have in common: names, parameters, angles and symmetries, and their checks."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from argand.errors import InputError
from argand.formulas.graph import Node, symbols
from argand.formulas.parser import RESERVED
from argand.formulas.tokens import Settled, name_of, spelt_out
from argand.formulas.values import evaluate
from argand.keys.readers import complex_number, is_list, listed, square
from argand.keys.tables import Named, key
from argand.models import observables as own
from argand.models.density import Density
from argand.models.flat import MOST_VARIABLES
from argand.models.observables import differ

_MOST_PARAMETERS, _MOST_GENERATORS, _LONGEST_LIST = 10_000, 1000, 2**16
_TRIALS, _SAME = 3, 1e-7
names = listed(name_of, MOST_VARIABLES)


def parameters(table: Any) -> Named:
    if not isinstance(table, Mapping) or len(table) > _MOST_PARAMETERS:
        raise ValueError(f"must be a table such as {{ beta = 1 }}, of at most {_MOST_PARAMETERS} entries")
    found = Named()
    for name, value in table.items():
        try:
            if name_of(name) in found:
                raise ValueError("is given twice, in two spellings")
            found[name_of(name)] = (listed(complex_number, _LONGEST_LIST) if is_list(value) else complex_number)(value)
        except (ValueError, OverflowError) as error:
            raise InputError(f"model.parameters.{name}: {error}") from None
    return found


@dataclass(frozen=True, kw_only=True)
class Typed(Density):
    parameters: Named = key(parameters, Named())
    generators: tuple[Any, ...] | None = key(listed(square(complex_number, MOST_VARIABLES), _MOST_GENERATORS), None)

    @property
    @abstractmethod
    def components(self) -> tuple[str, ...]:
        """The name of the variable or the field that each belongs to."""

    @abstractmethod
    def default_observables(self) -> Named: ...

    @property
    def values(self) -> Mapping[str, Any]:
        return self.parameters

    @cached_property
    def formulas(self) -> dict[str, Node]:
        parsed = own.parsed(self.observables or self.default_observables(), self.observables_vocabulary)
        return {name: self.observable(name, formula) for name, formula in parsed.items()}

    @cached_property
    def witnesses(self) -> dict[str, Node]:
        parsed = own.parsed(self.default_observables(), self.observables_vocabulary) if self.functions else {}
        return {f"{own.WITNESS}{k}": self.observable(name, parsed[name]) for k, name in enumerate(parsed)}

    @property
    def observables_vocabulary(self) -> Any:
        return self.vocabulary

    @cached_property
    def rotations(self) -> np.ndarray:
        """Hermitian generators, as physicists write them, are made real."""
        n, matrices = len(self.components), [np.array(matrix) for matrix in self.generators or ()]
        for k, matrix in enumerate(matrices):
            if matrix.shape != (n, n):
                raise InputError(f"model.generators: each must be {n} by {n}, and the list of them in brackets too")
            if (matrix.real.any() and matrix.imag.any()) or differ(matrix, -matrix.T) or not matrix.any():
                raise InputError(
                    f"model.generators: number {k + 1} must be antisymmetric, real or imaginary, and not zero. "
                    "Only rotations leave the noise as it is, which cooling relies on."
                )
        return np.array([(m.real + m.imag) / abs(m).max() for m in matrices]).reshape(-1, n, n)

    def unused(self, *others: Node) -> list[str]:
        """The parameters on which neither the action, an observable nor the other formulas depend."""
        used = {s.detail[0] for s in symbols([self.density, *self.formulas.values(), *others], "parameter")}
        return [name for name in self.parameters if name not in used]

    def check_names(self, variables: Iterable[str]) -> None:
        """β is beta, except in a stored run that has both."""
        settled, seen = any(isinstance(value, Settled) for value in self.__getstate__().values()), dict[str, str]()
        for name in *variables, *self.parameters:
            if spelt_out(name) in RESERVED:
                raise InputError(
                    f"model: {name} always means {'π' if name in ('pi', 'π') else '√−1'}: use another name"
                )
            if (same := name if settled else spelt_out(name)) in seen:
                also = f", also as {seen[same]}: rename one of them" * (seen[same] != name)
                raise InputError(f"model: the name {name} is given twice{also}")
            seen[same] = name

    def check_action(self) -> None:
        if not 0 < len(self.components) <= MOST_VARIABLES:
            raise InputError(f"model: there must be 1 to {MOST_VARIABLES} variables")
        try:
            present = {symbol.detail[0] for symbol in symbols([self.density], "variable")}
            constants = [x for code in (self._drift_code, *self._measuring_code) for x in code.fixed]
        except ArithmeticError as error:
            raise InputError(f"model: the action has no value: {error}") from None
        for k, name in enumerate(self.components):
            if k not in present and not self.periodic[k]:
                raise InputError(f"model: the action does not depend on {name}, so its integral does not converge")
        if not all(np.isfinite(value).all() for value in evaluate(constants, self.parameters_in(*constants))):
            raise InputError("model.parameters: with these values a formula divides by zero or overflows")
        if any(self.periodic) or self.has_symmetry:
            self.miniature()._check_invariances()

    def miniature(self) -> Typed:
        return self

    def _check_invariances(self) -> None:
        random = np.random.default_rng(0)
        for z in (self.example(random) for _ in range(_TRIALS)):
            turns = 2 * np.pi * np.multiply(self.periodic, random.integers(1, 4, z.shape))
            if any(self.periodic) and not self._same_weight(z, z + turns):
                raise InputError("model.angles: the weight must have the period 2π in each of them, and does not")
            if any(self.periodic):
                here, there = (self.observe(self.sums_of(values)) for values in (z, z + turns))
                for name in (name for name in here if differ(here[name], there[name])):
                    raise InputError(f"observables.{name} must have the period 2π in the angles, as exp(i*angle) has")
            if self.has_symmetry and not self._same_weight(z, self.transformed(z, random)):
                raise InputError("model.generators: the action is not invariant under them")

    @np.errstate(all="ignore")
    def _same_weight(self, z: np.ndarray, other: np.ndarray) -> bool:
        action, moved = (self.value_of(self.density, values).sum() for values in (z, other))
        return not abs(np.expm1(action - moved)) > _SAME * (1 + 1e-4 * abs(action))
