"""The tables of a run file."""

from __future__ import annotations

import math
import os
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar

import tomli_w

from argand.compute.noise import MOST_REPLICAS
from argand.dynamics import defaults
from argand.dynamics.process import Process
from argand.dynamics.schemes import SCHEMES
from argand.errors import InputError
from argand.keys.readers import choice, not_negative, positive, real, truth, whole
from argand.keys.tables import Keys, key, nearest
from argand.models import KINDS, LinkModel
from argand.storage import configurations

_MOST_STEPS, _MOST_STEPS_PER_ROW = 1e12, 1e8
# These say how long to run and what to keep. All others decide the trajectory.
FREE_KEYS = (
    "langevin.time",
    "langevin.minutes",
    "langevin.thermalise",
    "langevin.step_check",
    "output.checkpoint_seconds",
    "output.save_every",
    "output.save_format",
)


def _start(value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not str(value).isprintable():
        raise ValueError('must be "cold", "hot", or the path of a configuration')
    return str(value) if value in ("cold", "hot") else os.path.abspath(os.path.expanduser(value))


@dataclass(frozen=True)
class Langevin(Keys):
    table: ClassVar[str] = "langevin"
    time: float = key(positive, 100.0)
    minutes: float | None = key(real(0, strictly=True, infinite=True), None)
    thermalise: float | None = key(not_negative, None)
    replicas: int | None = key(whole(1, MOST_REPLICAS), None)
    seed: int | None = key(whole(0, 2**63 - 1), None)
    step: float | None = key(real(1e-12), None)
    scheme: str = key(choice(*SCHEMES), "second-order")
    adaptive: bool = key(truth, True)
    step_check: bool = key(truth, False)
    measure_every: float | None = key(real(1e-12), None)
    imaginary_noise: float = key(not_negative, 0.0)
    start: str = key(_start, "cold")


@dataclass(frozen=True)
class Cooling(Keys):
    table: ClassVar[str] = "cooling"
    sweeps: int | None = key(whole(0, 10_000), None)
    norm: str = key(choice("unitarity"), "unitarity")
    limit: float | None = key(real(0, strictly=True, infinite=True), None)
    stabilisation: float = key(not_negative, 0.0)


@dataclass(frozen=True)
class Output(Keys):
    table: ClassVar[str] = "output"
    checkpoint_seconds: float = key(not_negative, 60.0)
    save_every: float | None = key(positive, None)
    save_format: str = key(choice(*configurations.FORMATS), "h5")


OPTIONAL_TABLES: dict[str, type[Keys]] = {table.table: table for table in (Langevin, Cooling, Output)}
TABLES = ("model", *OPTIONAL_TABLES)


@dataclass(frozen=True)
class Settings:
    model: LinkModel
    langevin: Langevin
    cooling: Cooling
    output: Output

    @classmethod
    def read(cls, tables: Mapping[str, Mapping[str, Any]]) -> Settings:
        for name, table in OPTIONAL_TABLES.items():
            for other in set(tables) - {name}:
                for stray in set(tables[other]) & set(table.names()):
                    raise InputError(f"unknown key {other}.{stray}: it belongs under [{name}]")
        model = dict(tables.get("model", {}))
        if (kind := model.pop("kind", None)) is None:
            raise InputError(f"model.kind is missing: [model] must name one of {', '.join(KINDS)}")
        if not isinstance(kind, str) or kind not in KINDS:
            raise InputError(f"model.kind = {kind!r} is not known: {nearest(str(kind), KINDS)}")
        others: list[Any] = [table.read(tables.get(name, {})) for name, table in OPTIONAL_TABLES.items()]
        return cls(KINDS[kind].read(model), *others)

    def tables(self) -> dict[str, dict[str, Any]]:
        return {field.name: getattr(self, field.name).written() for field in fields(self)}

    def flat(self) -> dict[str, Any]:
        """By table.key."""
        return {f"{name}.{key}": value for name, table in self.tables().items() for key, value in table.items()}

    def text(self) -> str:
        return tomli_w.dumps(self.tables())

    def resolved(self) -> Settings:
        """With the program's choices filled in, but for the limit, which takes a pilot run."""
        given = self.langevin
        step = given.step or defaults.step(self.model, given.scheme)
        interval = given.measure_every or defaults.interval(step)
        why = "" if given.step or given.measure_every else ", the step that the couplings in [model] need"
        for name, time in ("time", given.time), ("thermalise", given.thermalise or 0):
            if time / (size := min(step, interval)) > _MOST_STEPS:
                raise InputError(f"langevin.{name} = {time:g} takes more than {_MOST_STEPS:g} steps of {size:g}{why}")
        if interval / step > _MOST_STEPS_PER_ROW:
            raise InputError(
                f"langevin.measure_every = {interval:g} is more than {_MOST_STEPS_PER_ROW:g} steps of {step:g}"
            )
        if self.output.save_every:
            try:
                configurations.check_writable(self.output.save_format, self.model.shape)
            except InputError as error:
                raise InputError(f"output.save_format: {error}") from None
        seed = secrets.randbits(48) if given.seed is None else given.seed
        replicas = given.replicas or defaults.replicas(self.model)
        return replace(self, langevin=replace(given, step=step, measure_every=interval, seed=seed, replicas=replicas))

    def limited(self) -> Settings:
        return replace(self, cooling=replace(self.cooling, limit=self.cooling.limit or defaults.limit(self.process)))

    @property
    def process(self) -> Process:
        """Of resolved settings."""
        values = self.langevin.written() | self.cooling.written()
        return Process(
            model=self.model, **{field.name: values[field.name] for field in fields(Process) if field.name in values}
        )

    def rows(self, time: float) -> int:
        """How many measurements cover this Langevin time."""
        return math.ceil(time / self.process.measure_every * (1 - 1e-12))

    def refuse_changes_from(self, original: Settings, allowed: tuple[str, ...] = FREE_KEYS) -> None:
        old, new = original.flat(), self.flat()
        for name in old | new:
            if name not in allowed and old.get(name) != new.get(name):
                was, now = (values.get(name, "unset") for values in (old, new))
                raise InputError(f"{name} was {was} and cannot become {now}: here only {', '.join(allowed)} can change")
