"""A run file's tables together: checked against each other, and with the program's choices filled in."""

from __future__ import annotations

import math
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import tomli_w

from argand.dynamics import defaults, kernels
from argand.dynamics.process import ONE_DRIFT, Process
from argand.errors import InputError, nearest
from argand.job import norms
from argand.job.migration import settled_tables
from argand.job.tables import OPTIONAL_TABLES, Cooling, Evolve, Langevin, Output
from argand.keys.tables import Named
from argand.models import KINDS, FlatModel, Ikkt, LinkModel, MatrixModel, Model, RandomMatrix
from argand.models.observables import summarised
from argand.models.typed import Typed
from argand.storage import configurations, history

MOST_STEPS, _MOST_STEPS_PER_ROW = 1e12, 1e8
_SMALL_LEVEL, _FEWEST_ROWS = 5e6, 32  # bytes
LONGEST = 8  # times the default time
# These say how long to run and what to keep. All others decide the trajectory.
FREE_KEYS = (
    "langevin.time",
    "langevin.longest",
    "langevin.retry",
    "langevin.precision",
    "langevin.minutes",
    "langevin.thermalise",
    "langevin.step_check",
    "output.checkpoint_seconds",
    "output.save_every",
    "output.save_format",
)


@dataclass(frozen=True)
class Settings:
    model: Model
    langevin: Langevin
    cooling: Cooling
    output: Output
    share: float = field(default=1.0, compare=False)  # of the time, for a level that need not run it all

    @classmethod
    def read(cls, tables: Mapping[str, Mapping[str, Any]]) -> Settings:
        for name, table in OPTIONAL_TABLES.items():
            for other in set(tables) - {name, "observables", Evolve.table}:
                for stray in set(tables[other]) & set(table.names()):
                    raise InputError(f"unknown key {other}.{stray}: it belongs under [{name}]")
        Evolve.read(tables.get(Evolve.table, {}))
        model = dict(tables.get("model", {}))
        if (kind := model.pop("kind", None)) is None:
            raise InputError(f"model.kind is missing: [model] must name one of {', '.join(KINDS)}")
        if not isinstance(kind, str) or kind not in KINDS:
            raise InputError(f"model.kind = {kind!r} is not known: {nearest(str(kind), KINDS)}")
        if "observables" in tables:
            if not isinstance(inside := model.get("observables", {}), Mapping):
                raise InputError("model.observables: they belong in a table of their own, [observables]")
            model["observables"] = {**inside, **tables["observables"]}
        others: list[Any] = [table.read(tables.get(name, {})) for name, table in OPTIONAL_TABLES.items()]
        settings = cls(KINDS[kind].read(model), *others)
        norm = norms.fitted(settings.cooling.norm, settings.model)
        settings = replace(settings, cooling=replace(settings.cooling, norm=norm))
        return settings._filled(start=defaults.start(settings.model))

    @classmethod
    def stored(cls, tables: Mapping[str, Mapping[str, Any]]) -> Settings:
        """Of a run that exists. What its run file does not name, it does not have."""
        model = dict(tables.get("model", {}))
        if model.get("kind") == "yang-mills" and len(model.get("lattice", ())) == 4:
            model.setdefault("topology", False)
        settings = cls.read(settled_tables({**tables, "model": model}))
        return settings._filled(probes=False, coupled=False, averaged=1, adaptive=True, retry=())

    def having(self, **keys: Any) -> Settings:
        """With those keys of [langevin]."""
        return replace(self, langevin=replace(self.langevin, **keys))

    def _filled(self, **keys: Any) -> Settings:
        """With those keys of [langevin] that are still open."""
        open_ = {name: value for name, value in keys.items() if getattr(self.langevin, name) is None}
        return self.having(**open_)

    def tables(self) -> dict[str, dict[str, Any]]:
        return self.model.tables() | {name: getattr(self, name).written() for name in OPTIONAL_TABLES}

    def flat(self) -> dict[str, Any]:
        """By table.key."""
        tables = self.tables()
        tables["model.parameters"] = tables["model"].pop("parameters", {})
        return {f"{name}.{key}": value for name, table in tables.items() for key, value in table.items()}

    def text(self) -> str:
        return tomli_w.dumps(self.tables())

    def resolved(self, pilot: Callable[..., dict[str, float]] = defaults.in_flat_space) -> Settings:
        """With the program's choices filled in, but for the limit."""
        self.refuse_misfits()
        model, given = self.model, self.langevin
        settings = self._filled(seed=secrets.randbits(48), replicas=defaults.replicas(model), probes=True)
        if defaults.is_lattice(model):
            settings = settings._filled(time=defaults.LATTICE_TIME / (5 if self.goal else 1))
        disturbed = bool(self.cooling.stabilisation or given.imaginary_noise or (given.averaged or 1) > 1)
        scheme = given.scheme or defaults.scheme(model, disturbed)
        settings = settings._filled(
            scheme=scheme,
            adaptive=scheme != ONE_DRIFT or bool(given.drift_threshold),
            coupled=isinstance(model, FlatModel),
        )
        if isinstance(model, MatrixModel) and isinstance(name := self.cooling.norm, str):
            settings = replace(settings, cooling=replace(self.cooling, norm=Named(model.mixture(name))))
        if isinstance(model, LinkModel):
            step = given.step or defaults.step(model, scheme, given.step_check)
            settings._refuse_too_many(min(step, given.measure_every or step))
            settings = settings._filled(step=step, measure_every=defaults.interval_for(model, scheme, step))
            if given.start == "favoured" and not any(model.favoured_sector):
                settings = settings.having(start="apart")
        elif None in (given.step, given.measure_every, settings.langevin.time, given.drift_threshold, given.spread):
            trial = settings._filled(step=1.0, measure_every=1.0).process.unaveraged
            settings = settings._filled(**pilot(trial, given.step, given.step_check))

        step, interval = settings.process.step, settings.process.measure_every
        if given.measure_every:
            settings, interval = settings._filled(averaged=1), interval / (given.averaged or 1)
        else:
            plain = given.time or self.output.save_every or defaults.is_lattice(model)
            settings = settings.spaced(
                interval, given.averaged or (1 if plain else settings.averaging_within(_SMALL_LEVEL))
            )
        settings = settings._filled(
            retry=self._retries(settings), longest=None if given.time else LONGEST * settings.time
        )
        if isinstance(model, RandomMatrix):
            kernel = model.decoupled_kernel(min(step, interval)) if settings.process.cooled else 1.0
            settings = settings._filled(decoupled_kernel=kernel)
        settings._refuse_too_many(min(step, interval))
        if interval / step > _MOST_STEPS_PER_ROW:
            raise InputError(
                f"langevin.measure_every = {interval:g} is more than {_MOST_STEPS_PER_ROW:g} steps of {step:g}"
            )
        if settings.process.averaged > 1 and scheme == ONE_DRIFT:
            raise InputError(f"langevin.averaged is not for {ONE_DRIFT!r}, whose check needs single measurements")
        return settings

    def _retries(self, resolved: Settings) -> tuple[str, ...]:
        """Only the program's own choices are changed."""
        given, quickest = self.langevin, resolved.process.scheme == ONE_DRIFT
        chosen = {
            "spread": resolved.process.spread and given.spread is None,
            "scheme": quickest and not (given.scheme or given.step or given.measure_every or given.drift_threshold),
            "limit": isinstance(self.model, LinkModel) and not self.cooling.limit,
            "averaged": not (quickest or given.averaged or given.measure_every),
        }
        return tuple(name for name in chosen if chosen[name])

    def may_retry(self, name: str) -> bool:
        """A run that saves configurations, or has weaker repeats, does not begin again."""
        settled = self.output.save_every or self.cooling.stabilisation
        possible = name != "averaged" or self.langevin.scheme != ONE_DRIFT
        return name in (self.langevin.retry or ()) and possible and not settled

    def spaced(self, interval: float, averaged: int) -> Settings:
        return self.having(measure_every=float(f"{interval * averaged:.15g}"), averaged=averaged)

    @property
    def level_bytes(self) -> int:
        """Of the history of one level. Its counts take almost none."""
        process = self.process
        return self.rows(self.time) * process.replicas * (process.row.itemsize - 8 * len(history.COUNTS))

    @property
    def _taken_names(self) -> set[str]:
        """Of observables, which an averaged row would need for its means."""
        return set(self.model.observed) & set(map(summarised, self.model.observed))

    def averaging_within(self, most_bytes: float) -> int:
        """How many measurements each row must sum up for that."""
        process = self.process
        if self.level_bytes <= most_bytes or self._taken_names:
            return process.averaged
        pairs = self.spaced(process.unaveraged.measure_every, 2)
        fitting, most = math.ceil(2 * pairs.level_bytes / most_bytes), 2 * pairs.rows(self.time) // _FEWEST_ROWS
        return averaged if (averaged := min(fitting, most)) > 2 else 1

    def _refuse_too_many(self, step: float) -> None:
        for name, time in ("time", self.time), ("thermalise", self.langevin.thermalise or 0):
            if time / step > MOST_STEPS:
                why = "" if self.langevin.step else ", the step that the couplings in [model] need"
                raise InputError(f"langevin.{name} = {time:g} takes more than {MOST_STEPS:g} steps of {step:g}{why}")

    def refuse_misfits(self) -> None:
        """Keys that do not go with the model."""
        model, given, flat = self.model, self.langevin, isinstance(self.model, FlatModel)
        only_for_links = {
            "langevin.scheme": given.scheme == ONE_DRIFT,
            "cooling.stabilisation": self.cooling.stabilisation,
            "output.save_format": self.output.save_format != "h5",
        }
        only_if_flat = {
            "langevin.kernel": given.kernel not in (None, 1),
            "langevin.scheme": given.scheme == "implicit",
            "langevin.coupled": given.coupled,
            "langevin.halvings": given.halvings and not model.noisy,
            "langevin.spread": given.spread,
            "langevin.start": isinstance(given.start, tuple),
        }
        for name in (name for name, used in (only_for_links if flat else only_if_flat).items() if used):
            users = "gauge theories" if flat else "formulas, fields and vectors"
            raise InputError(f"{name} = {self.flat()[name]!r:.60} is only for {users}")
        for name in ("langevin.kernel", "langevin.start") if isinstance(model, MatrixModel) else ():
            if only_if_flat[name]:
                raise InputError(f"{name} = {self.flat()[name]!r:.60} is not for matrix models")
        if given.scheme == ONE_DRIFT and model.noisy:
            raise InputError(f"langevin.scheme = {ONE_DRIFT!r} is not for quarks, whose noise would spoil its order")
        if (given.averaged or 1) > 1 and (taken := self._taken_names):
            raise InputError(f"observables.{min(taken)}: langevin.averaged needs that name, so choose another")
        if given.decoupled_kernel and not isinstance(model, RandomMatrix):
            raise InputError("langevin.decoupled_kernel is only for random-matrix")
        if isinstance(model, Ikkt) and model.fermions and not model.fermion_mass and given.start == "cold":
            raise InputError('langevin.start = "cold" is a zero of the massless fermions\' determinant: use "hot"')
        if isinstance(given.start, tuple) and len(given.start) not in (1, model.site_shape[0]):
            raise InputError(f"langevin.start has {len(given.start)} values for {model.site_shape[0]} variables")
        if isinstance(model, FlatModel) and given.kernel is not None:
            kernels.check(model, given.kernel, cooled=model.has_symmetry and self.cooling.sweeps != 0)
        if self.output.save_every:
            try:
                configurations.check_writable(self.output.save_format, model.shape)
            except InputError as error:
                raise InputError(f"output.save_format: {error}") from None

    def unused_parameters(self) -> list[str]:
        if not isinstance(self.model, Typed):
            return []
        return self.model.unused(*kernels.formulas_in(self.model, self.langevin.kernel or 1))

    def limited(self) -> Settings:
        limit = self.cooling.limit or defaults.limit(self.process.unaveraged)
        return replace(self, cooling=replace(self.cooling, limit=limit))

    @cached_property
    def process(self) -> Process:
        """Of resolved settings."""
        values = self.langevin.__getstate__() | self.cooling.__getstate__()
        known = {key.name: values[key.name] for key in fields(Process) if values.get(key.name) is not None}
        return Process(model=self.model, **known)

    @property
    def time(self) -> float:
        """Of resolved settings."""
        assert self.langevin.time
        return self.langevin.time

    @property
    def size(self) -> tuple[Any, ...]:
        """Of resolved settings: what decides the memory that they need."""
        process, model = self.process, self.model
        return model.shape, model.site_shape, process.replicas, process.scheme, model.fields, process.row.itemsize

    @property
    def goal(self) -> float | None:
        """The precision, unless there is none."""
        return self.langevin.precision if self.langevin.precision != math.inf else None

    def rows(self, time: float) -> int:
        """How many measurements cover this Langevin time."""
        return math.ceil(time / self.process.measure_every * (1 - 1e-12))

    def refuse_changes_from(self, original: Settings, allowed: tuple[str, ...] = FREE_KEYS) -> None:
        old, new = original.flat(), self.flat()
        for name in old | new:
            if name not in allowed and old.get(name) != new.get(name):
                was, now = (values.get(name, "unset") for values in (old, new))
                raise InputError(f"{name} was {was} and cannot become {now}: here only {', '.join(allowed)} can change")
