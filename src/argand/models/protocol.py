"""What the dynamics know of any model. `gauge.py` and `flat.py` add what they know of its two kinds."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from argand.compute.flow import either
from argand.compute.lanes import Index, Value, minimum, uniform
from argand.compute.plan import Plan
from argand.errors import InputError
from argand.formulas.graph import Node, parameter
from argand.formulas.parser import Vocabulary
from argand.formulas.values import evaluate
from argand.keys.tables import Keys, Named, key
from argand.lattice.fields import Field
from argand.lattice.grid import Grid, Site
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Largest, Tally
from argand.models import observables as own
from argand.models.python import Function, present
from argand.models.symmetries import Symmetry
from argand.models.zeros import summary

_NOWHERE = np.int64(0)


@dataclass(frozen=True)
class State:
    """The variables of a model on its lattice: state[x, component]."""

    grid: Grid
    field: Field

    def __getitem__(self, at: tuple[Site, Index]) -> Any:
        return self.field[at]


@dataclass(frozen=True)
class Drift:
    """Where the terms of an action leave K, or for links i Σ_a t_a K_a.

    The last term covers every component, and so finds the largest.
    """

    field: Field
    largest: Largest  # of |K|²
    begun: np.int64 = _NOWHERE  # a bit for each component that holds an earlier term; the last stands for the rest

    def after(self, *components: int) -> Drift:
        """The drift once a term has covered these components, or all if none is named."""
        return replace(self, begun=self.begun | (sum(1 << k for k in components) or -1))

    @contextmanager
    def adding(self, tile: Value) -> Iterator[Callable[[Site, Index, Any], None]]:
        with self.largest.collecting(tile) as collect:

            def add(x: Site, component: Index, term: Any) -> None:
                begun = (uniform(self.begun) >> minimum(uniform(component), 63) & 1) > 0
                self.field[x, component] = total = either(begun, lambda: term + self.field[x, component], lambda: term)
                collect(x, total.abs2())

            yield add


@dataclass(frozen=True, kw_only=True)
class Model(Keys, ABC):
    """An action of variables on a periodic lattice, which may have one site. `observables` are the user's own."""

    table: ClassVar[str] = "model"
    kind: ClassVar[str]
    size_key: ClassVar[str]  # the key that decides how much memory it takes
    measured: ClassVar[tuple[str, ...]] = ()  # the observables that it has in any case
    noisy: ClassVar[bool] = False  # whether it solves for random sources
    grain: ClassVar[int] = 1  # 2 if it tells even sites from odd ones
    hosted: ClassVar[bool] = False  # whether its plans call Python

    observables: Named = key(own.read, Named())

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check()
        object.__setattr__(self, "observables", own.shaped(self.observables, self._example))
        own.check_names([*own.OF_SOLVER * self.noisy, *self.observed])

    def check(self) -> None:
        """Refuses keys that do not go together."""

    # Its variables

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """The extents, time last."""

    @property
    @abstractmethod
    def site_shape(self) -> tuple[int, ...]:
        """Of the numbers on one site: their components, and the shape of each."""

    @property
    def size(self) -> int:
        """How many links or numbers it has."""
        return math.prod(self.shape) * self.site_shape[0]

    @property
    def reach(self) -> int:
        """How many sites away along a direction of space its kernels read."""
        return 1

    @property
    def fields(self) -> float:
        """How many times its variables its own workspace takes."""
        return 0

    def miniature(self) -> Model:
        """The same physics in a volume that is quick to try."""
        return self

    def configuration(self, values: np.ndarray) -> Any:
        """What a user's function is given, of values[site, component, …]."""
        return values.reshape(*self.shape, *self.site_shape)

    def values_of(self, configuration: np.ndarray) -> np.ndarray:
        """The inverse, where that is an array."""
        return configuration.reshape(-1, *self.site_shape)

    @abstractmethod
    def example(self, random: np.random.Generator) -> np.ndarray:
        """Complexified values[site, component, …] with no symmetry."""

    @abstractmethod
    def on_the_way(self, values: np.ndarray, s: np.ndarray | float) -> np.ndarray:
        """Holomorphic in s: on the real manifold if that is imaginary, and the values at s = 1. Its axes come first."""

    @abstractmethod
    def heights(self, values: np.ndarray) -> np.ndarray:
        """The length of that way, for each of values[configuration, …]."""

    def _example(self) -> Any:
        return self.configuration(self.example(np.random.default_rng(0)))

    # Its physics

    @property
    def has_symmetry(self) -> bool:
        """One that can be cooled."""
        return False

    @property
    @abstractmethod
    def symmetry(self) -> Symmetry:
        """That one, for cooling on a user's own norm."""

    def transformed(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """By an element of that symmetry, complexified."""
        return values

    def action_of(self, values: np.ndarray) -> np.ndarray | None:
        """Of each of values[configuration, site, component, …], if the model knows it."""
        return None

    @abstractmethod
    def drift(self, lattice: Lattice, state: Any, drift: Drift) -> Plan:
        """Adds the drift at the state."""

    @abstractmethod
    def measure(self, lattice: Lattice, state: Any, tally: Tally) -> Plan:
        """Leaves the `sums` in the entries of the tally, one after another."""

    # Its observables: formulas of sums over the lattice, and Python functions of a configuration

    @property
    def sums(self) -> dict[Node, int]:
        """What stands for each in a formula, and how many numbers it is."""
        return dict.fromkeys([*map(parameter, self.measured), *(sight for factor in self.zeros for sight in factor)], 1)

    @property
    def constants(self) -> dict[Node, Any]:
        return {}

    @property
    def built_in(self) -> dict[str, Node]:
        return {name: parameter(name) for name in self.measured}

    @cached_property
    def formulas(self) -> dict[str, Node]:
        return own.joined(self.built_in, own.parsed(self.observables, Vocabulary(self.built_in)))

    @property
    def functions(self) -> dict[str, Function]:
        return {name: given for name, given in self.observables.items() if isinstance(given, Function)}

    def evaluated(self, formulas: Iterable[Node], sums: np.ndarray, given: Mapping[Node, Any] = {}) -> list[np.ndarray]:
        """With some of their parts `given` other values."""
        known = dict(zip(self.sums, np.split(sums, np.cumsum(list(self.sums.values())), axis=-1), strict=False))
        return [np.atleast_1d(value) for value in evaluate(list(formulas), {**self.constants, **known, **given})]

    def observe(self, sums: np.ndarray, witnesses: bool = False) -> dict[str, np.ndarray]:
        """The formulas, of sums[…, entry]. An array's entries have names such as g[3]."""
        found: dict[str, np.ndarray] = {}
        formulas = self.formulas | self.witnesses if witnesses else self.formulas
        for name, value in zip(formulas, self.evaluated(formulas.values(), sums), strict=True):
            names = own.entries(name, value.shape[-1:] if value.shape[-1] > 1 else ())
            found |= dict(zip(names, np.moveaxis(value, -1, 0), strict=True))
        return found

    # What the verdict needs besides

    @property
    def zeros(self) -> list[list[Node]]:
        """For each factor of the weight that can vanish, the sums of its `zeros.SIGHTS`."""
        return []

    @property
    def second_images(self) -> dict[str, Node]:
        """L_c² O, for the observables of which it is known."""
        return {}

    @property
    def moments(self) -> float:
        """The power of the variables from which on the weight leaves no mean, where flat directions set one."""
        return math.inf

    @property
    def witnesses(self) -> dict[str, Node]:
        """Formulas whose L_c O is measured for the sake of the Python functions, which have none."""
        return {}

    @property
    def extras(self) -> tuple[str, ...]:
        """The observables that it measures unasked, and on which no other depends. The run's verdict omits them."""
        return ()

    def examine(self, sums: np.ndarray, plain: bool) -> dict[str, np.ndarray]:
        """The zeros and the second images, as columns of the history. A `plain` process has no kernel."""
        known = self.second_images if plain else {}
        images = zip(known, self.evaluated(known.values(), sums), strict=True)
        sights = [[value[..., 0] for value in self.evaluated(factor, sums)] for factor in self.zeros]
        return {own.image(name, 2): value[..., 0] for name, value in images} | (summary(sights) if sights else {})

    @cached_property
    def observed(self) -> tuple[str, ...]:
        """The names of all observables."""
        of_functions = (entry for name, f in self.functions.items() for entry in own.entries(name, f["shape"]))
        return *self.of_formulas, *of_functions

    @cached_property
    def of_formulas(self) -> tuple[str, ...]:
        return tuple(self.observe(np.ones(sum(self.sums.values()), complex)))

    def called(self, values: np.ndarray) -> dict[str, complex]:
        """The functions, of values[site, component, …]."""
        found: dict[str, complex] = {}
        for name, function in self.functions.items():
            value = np.asarray(present(function["python"], "observables=")(self.configuration(values.copy())))
            if value.shape != function["shape"]:
                raise InputError(f"observables.{name} had the shape {function['shape']}, and now has {value.shape}")
            found |= zip(own.entries(name, value.shape), value.ravel(), strict=True)
        return found

    def users_own(self, values: np.ndarray) -> dict[str, Any]:
        """Those observables that may break the symmetry, in NumPy."""
        return self.called(values)

    def check_runnable(self, cooled: bool) -> None:
        """Refuses it if its Python objects are missing, or if cooling would change an observable."""
        for function in self.functions.values():
            present(function["python"], "observables=")
        if cooled and (self.observables or not self.measured):
            values = self.example(random := np.random.default_rng(0))
            before, after = self.users_own(values), self.users_own(self.transformed(values, random))
            for name in (name for name in before if own.differ(before[name], after[name])):
                raise InputError(
                    f"observables.{name} is not invariant under the symmetry that is cooled, so its mean would be "
                    "wrong. Use an invariant one, or set cooling.sweeps = 0."
                )

    def volume(self, observable: str) -> int:
        """Of how many terms it is the mean."""
        return math.prod(self.shape)

    def written(self) -> dict[str, Any]:
        return {"kind": self.kind, **{name: value for name, value in super().written().items() if value != {}}}

    def tables(self) -> dict[str, dict[str, Any]]:
        """As a run file has them, with the observables in a table of their own."""
        keys = self.written()
        observables = keys.pop("observables", None)
        return {"model": keys} | ({"observables": observables} if observables else {})
