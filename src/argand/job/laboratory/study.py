"""A run file as the laboratory reads it."""

from __future__ import annotations

import math
import secrets
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import tomli_w

from argand.dynamics.process import ONE_DRIFT, STARTS, Process
from argand.errors import InputError
from argand.job.functions import action_of, observables_of
from argand.job.runfile import Tables
from argand.job.settings import Settings
from argand.job.tables import Evolve
from argand.models import Formula, LinkModel, Model
from argand.theory.evolution.flow import Flow, Pole, Start, Unsolved
from argand.theory.evolution.poles import earliest, found_near
from argand.theory.function import Function

_TRAJECTORIES, _FEWEST, _COST_OF_A_LINK = 10**6, 100, 32
_POINT = 2e-6  # a spread that the solvers cannot tell from none
_SHORTEST, _LONGEST, _LARGEST_MODEL = 1e-9, 1e9, 2**14


def listed(times: np.ndarray) -> str:
    return ", ".join(f"{t:g}" for t in times[:6]) + ", …" * (len(times) > 6)


def _check(asked: Evolve, model: Model) -> None:
    links, start = isinstance(model, LinkModel), asked.start or ()
    if len(start) not in (1, model.size):
        raise InputError(f"evolve.start has {len(start)} values for {model.size} {'links' if links else 'variables'}")
    if max(map(abs, [*start, *asked.points, asked.spread])) > _LONGEST:
        raise InputError(f"evolve: start, spread and points must be under {_LONGEST:g}")
    if model.size > _LARGEST_MODEL:
        raise InputError(f"the laboratory takes at most {_LARGEST_MODEL} variables or links, not {model.size}")
    if links and asked.spread:
        raise InputError("evolve.spread is not for links")
    times = [*asked.times, *(asked.interpolate or ()), *(asked.density or ())]
    if not asked.times[-1] or any(0 < t < _SHORTEST or _LONGEST < t < math.inf for t in times):
        raise InputError(f"evolve: times must lie between {_SHORTEST:g} and {_LONGEST:g}; the first may be 0")
    if not asked.radii:
        raise InputError("evolve.radii is empty")


@dataclass(frozen=True)
class Study:
    settings: Settings
    asked: Evolve
    threads: int

    @classmethod
    def read(cls, tables: Tables, threads: int) -> Study:
        settings, asked = Settings.read(tables), Evolve.read(tables.get(Evolve.table, {}))
        model, given = settings.model, settings.langevin
        links = isinstance(model, LinkModel)
        start = asked.start or (given.start if isinstance(given.start, tuple) else (0j,))
        if not asked.start and given.start not in (*STARTS, start):
            raise InputError("evolve.start is missing, and the laboratory cannot start from the file in langevin.start")
        _check(asked := replace(asked, start=start), model)
        count = asked.trajectories or max(_FEWEST, _TRAJECTORIES // (model.size * (_COST_OF_A_LINK if links else 1)))
        settings.refuse_misfits()
        if given.scheme == ONE_DRIFT:
            raise InputError(f"langevin.scheme = {ONE_DRIFT!r} is of second order only in equilibrium: choose another")
        seed = secrets.randbits(48) if given.seed is None else given.seed
        return cls(settings.having(seed=seed), replace(asked, trajectories=count), threads)

    @property
    def model(self) -> Model:
        return self.settings.model

    @property
    def times(self) -> np.ndarray:
        return np.array(self.asked.times)

    @property
    def trajectories(self) -> int:
        assert self.asked.trajectories
        return self.asked.trajectories

    def text(self) -> str:
        """The run file that repeats it."""
        return tomli_w.dumps(self.settings.tables() | {Evolve.table: self.asked.written()})

    @cached_property
    def process(self) -> Process:
        """But for its step. No trajectory is retired, since that would change P."""
        langevin = replace(self.settings.langevin, replicas=1, step=1.0, measure_every=1.0, start="cold", spread=0.0)
        langevin = replace(langevin, averaged=1)
        process = replace(self.settings, langevin=langevin).process
        return replace(process, limit=math.inf, probes=False, coupled=False, halvings=0)

    @cached_property
    def origin(self) -> np.ndarray:
        """values[site, component, …]. A link starts as diag(e^ia, e^−ia, 1, …)."""
        model = self.model
        values = np.broadcast_to(np.array(self.asked.start), model.size).reshape(-1, model.site_shape[0])
        if not isinstance(model, LinkModel):
            return values
        if self.process.unitary and values.imag.any():
            raise InputError("evolve.start must be real: the action is, so the links are held on SU(N)")
        if np.mean(4 * np.sinh(values.imag.clip(-100, 100)) ** 2) / model.colours > self.process.runaway / 2:
            raise InputError("evolve.start puts the links so far from SU(N) that they would count as a runaway")
        return np.exp(1j * values[..., None, None] * np.pad([1, -1], (0, model.colours - 2))) * np.eye(model.colours)

    # For the solvers

    @property
    def of_one_variable(self) -> bool:
        return type(self.model) is Formula and self.model.size == 1

    @property
    def start(self) -> Start:
        return Start(complex(self.origin.flat[0]), self.asked.spread * (self.asked.spread > _POINT))

    @cached_property
    def functions(self) -> dict[str, Function]:
        """The observables that are formulas."""
        assert isinstance(self.model, Formula)
        return observables_of(self.model)

    @cached_property
    def flow(self) -> Flow:
        if not self.of_one_variable:
            raise Unsolved("the solvers treat only a formula of one variable")
        if self.process.kernel != 1:
            raise Unsolved("the solvers treat no langevin.kernel")
        assert isinstance(self.model, Formula)
        return found_near(action_of(self.model), self.start.point)

    def arrival(self, pole: Pole, radius: float = 0.0) -> float:
        """The earliest time within a radius of the pole."""
        begin, height = self.start.point.imag, pole.position.imag
        end = float(np.clip(begin, height - radius, height + radius))
        return 0.0 if self.process.imaginary_noise else earliest(self.flow, begin, end)
