"""Any action or weight of a few variables, as a formula."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from argand.errors import InputError
from argand.formulas.functions import logarithm
from argand.formulas.graph import Node, parameter, variable
from argand.formulas.parser import Vocabulary
from argand.formulas.tokens import text_of
from argand.keys.tables import Named, key
from argand.models import typed
from argand.models.observables import formula

_FEW = 4  # variables, each of which has default observables


@dataclass(frozen=True, kw_only=True)
class Formula(typed.Typed):
    """The weight is exp(−action). `angles` are those of the variables that have the period 2π."""

    kind: ClassVar[str] = "formula"
    size_key: ClassVar[str] = "variables"

    variables: tuple[str, ...] = key(typed.names)
    action: str | None = key(text_of, None)
    weight: str | None = key(text_of, None)
    angles: tuple[str, ...] | None = key(typed.names, None)

    def check(self) -> None:
        self.check_names(self.variables)
        if (self.action is None) == (self.weight is None):
            raise InputError("model: give either an action or a weight")
        for name in self.angles or ():
            if name not in self.variables:
                raise InputError(f"model.angles: {name} must also be one of model.variables")
        for name, value in self.parameters.items():
            if isinstance(value, tuple):
                raise InputError(f'model.parameters.{name} must be one number, such as 2 or "1+2i"')
        self.check_action()

    @property
    def shape(self) -> tuple[int, ...]:
        return (1,)

    @property
    def components(self) -> tuple[str, ...]:
        return self.variables

    @property
    def periodic(self) -> tuple[bool, ...]:
        return tuple(name in (self.angles or ()) for name in self.variables)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        variables = {name: variable(k, (0,)) for k, name in enumerate(self.variables)}
        return Vocabulary(variables | {name: parameter(name) for name in self.parameters})

    @cached_property
    def density(self) -> Node:
        if self.weight is None:
            return formula("model.action", self.action or "", self.vocabulary)
        return -logarithm(formula("model.weight", self.weight, self.vocabulary))

    def default_observables(self) -> Named:
        firsts = [f"exp(i*{z})" if angle else z for z, angle in zip(self.variables, self.periodic, strict=True)]
        if self.generators:
            return Named(square="^2+".join(firsts) + "^2")
        if len(firsts) > _FEW:
            return Named(mean=f"({'+'.join(firsts)})/{len(firsts)}", square=f"({'^2+'.join(firsts)}^2)/{len(firsts)}")
        return Named({text: text for first in firsts for text in (first, f"{first}^2")})
