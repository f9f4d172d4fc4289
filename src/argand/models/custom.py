"""A user's own model in Python, which supplies its drift."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Complex
from typing import Any, ClassVar, Protocol

import numpy as np

from argand.compute.arrays import Scope
from argand.compute.flow import each
from argand.compute.lanes import Value
from argand.compute.plan import Plan
from argand.errors import InputError
from argand.keys.readers import listed, whole
from argand.keys.tables import Named, key
from argand.lattice.fields import Field
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Tally
from argand.models import observables as own
from argand.models import typed
from argand.models.flat import FlatModel
from argand.models.protocol import Drift, State
from argand.models.python import Described, fingerprinted, name_of, present

_MOST_VARIABLES = 2**20


class OwnModel(Protocol):
    """What `argand.run` asks of a user's own class. z is complex, and z[replica, k] is variable k of a replica."""

    size: int

    def drift(self, z: np.ndarray) -> np.ndarray:
        """−∂S/∂z, of the shape of z."""

    def observe(self, z: np.ndarray) -> Mapping[str, np.ndarray]:
        """Each observable as [replica] or, for an array, [replica, …]."""


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("must be text")
    return value


@dataclass(frozen=True, kw_only=True)
class Custom(FlatModel):
    """An `OwnModel` among the settings. The numbers among a dataclass's fields are its parameters."""

    kind: ClassVar[str] = "python"
    size_key: ClassVar[str] = "variables"
    hosted: ClassVar[bool] = True

    object: str = key(_text)
    variables: int = key(whole(1, _MOST_VARIABLES))
    gives: tuple[str, ...] = key(listed(_text, own.MOST))
    parameters: Named = key(typed.parameters, Named())

    @classmethod
    def of(cls, model: Any) -> Custom:
        if isinstance(model, type):
            raise InputError(f"{name_of(model)} is a class: run an instance of it")
        for needed in "size", "drift", "observe":
            if not hasattr(model, needed):
                raise InputError(
                    f"{name_of(model)} is neither a run file, its tables, nor a model: it has no {needed}. "
                    "A model of your own has size, drift(z) and observe(z)."
                )
        fields = {
            f.name: getattr(model, f.name)
            for f in (dataclasses.fields(model) if dataclasses.is_dataclass(model) else ())
            if f.init
        }
        values = Named(
            {k: v for k, v in fields.items() if isinstance(v, Complex) and k != "size" and not isinstance(v, bool)}
        )
        bare = cls(object=Described.of(model, name_of(model)), variables=model.size, gives=(), parameters=values)
        z = np.stack([bare.example(np.random.default_rng(k))[0] for k in range(3)])
        forces, names = bare._forces(z), tuple(bare.observed_at(z))
        if not names:
            raise InputError(f"{bare.object}.observe must return at least one observable")
        name = fingerprinted(name_of(model), forces)
        return dataclasses.replace(bare, object=Described.of(model, name), gives=names)

    @cached_property
    def _own(self) -> OwnModel:
        model = present(self.object, "model=")
        changes = {name: value for name, value in self.parameters.items() if getattr(model, name) != value}
        for name, value in changes.items():
            whole_number = isinstance(getattr(model, name), int) and value.real.is_integer()
            changes[name] = value if value.imag else int(value.real) if whole_number else value.real
        if (model := dataclasses.replace(model, **changes) if changes else model).size != self.variables:
            raise InputError(f"model.parameters change the size of {name_of(model)}: make a new one for that")
        return model

    @property
    def measured(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.gives

    @property
    def shape(self) -> tuple[int, ...]:
        return (1,)

    @property
    def periodic(self) -> tuple[bool, ...]:
        return (False,) * self.variables

    def check_runnable(self, cooled: bool) -> None:
        _ = self._own
        super().check_runnable(cooled)

    def _forces(self, z: np.ndarray) -> np.ndarray:
        if (forces := np.asarray(self._own.drift(z))).shape != z.shape:
            raise InputError(f"{name_of(self._own)}.drift must return the shape {z.shape} of z, not {forces.shape}")
        return forces

    def forces_of(self, values: np.ndarray) -> np.ndarray:
        """NaN where the user's function has no value, as it need not far from the process."""
        found, finite = np.full(values.shape, np.nan + 0j), np.isfinite(values).all(axis=(1, 2))
        try:
            with warnings.catch_warnings(action="ignore"):
                found[finite, 0] = self._forces(values[finite, 0]) if finite.any() else 0
        except (ArithmeticError, ValueError):
            if len(values) > 1:
                return np.concatenate([self.forces_of(half) for half in np.array_split(values, 2)])
        return found

    def observed_at(self, z: np.ndarray) -> dict[str, np.ndarray]:
        found: dict[str, np.ndarray] = {}
        if not isinstance(observed := self._own.observe(z), Mapping):
            raise InputError(f"{name_of(self._own)}.observe must return a dictionary of observables by name")
        for name, value in observed.items():
            if np.shape(value)[:1] != z.shape[:1]:
                raise InputError(
                    f"{name_of(self._own)}.observe must return {name} for each replica, along its first axis"
                )
            found |= zip(own.entries(name, np.shape(value)[1:]), np.reshape(value, (len(z), -1)).T, strict=True)
        return found

    def drift(self, lattice: Lattice, state: State, drift: Drift) -> Plan:
        forces = lattice.field(Scope.BATCH, self.variables)
        call = partial(_call, lattice, self._forces, state.field, forces.array)
        return [call, lattice.launch(_add, State(state.grid, forces), drift)]

    def measure(self, lattice: Lattice, state: State, tally: Tally) -> Plan:
        def observe(z: np.ndarray) -> np.ndarray:
            found = self.observed_at(z)
            return np.stack([found[name] for name in self.gives], axis=1)

        return [partial(_call, lattice, observe, state.field, tally.parts)]


def _call(lattice: Lattice, function: Callable[[np.ndarray], np.ndarray], source: Field, destination: Any) -> None:
    """Both arrays are [batch, 1, component, part, lane]. The function sees the replicas of all batches at once."""
    layout, data = lattice.layout, lattice.machine.fetch(source.array)
    z = np.ascontiguousarray(np.moveaxis(data, -1, 1)).view(complex).reshape(-1, source.components)
    values = np.zeros((len(z), destination.data.shape[2]), complex)
    with np.errstate(all="ignore"):
        values[: layout.replicas] = function(z[: layout.replicas])
    lattice.machine.fill(
        destination, np.moveaxis(values.view(float).reshape(layout.batches, layout.width, 1, -1, 2), 1, -1)
    )


def _add(tile: Value, forces: State, into: Drift) -> None:
    with into.adding(tile) as add:
        for x in forces.grid.sites(tile):
            for k in each(forces.field.components):
                add(x, k, forces[x, k])
