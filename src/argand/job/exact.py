"""Exact values of a model's observables, from quadrature or a closed form."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from argand.errors import InputError
from argand.job.functions import action_of, observables_of
from argand.models import BoseGas, Chain, Formula, Model, RandomMatrix, Vector, YangMills
from argand.report.text import table
from argand.theory.solution import Expectation, Solution

_PLACES = 60


@dataclass(frozen=True)
class Exact:
    model: Model
    method: str
    observables: dict[str, Expectation]

    def __getitem__(self, name: str) -> Expectation:
        return self.observables[name]

    def as_dict(self) -> dict[str, Any]:
        observables = {name: _written(found) for name, found in self.observables.items()}
        return {"model": self.model.written(), "method": self.method, "observables": observables}

    def __repr__(self) -> str:
        rows = [(name, *_cells(found)) for name, found in self.observables.items()]
        reasons = [f"{name}: {found.reason}" for name, found in self.observables.items() if found.reason]
        lines = table([("observable", " real", " imaginary", "error"), *rows])
        return "\n".join([f"{self.model.kind}: {self.method}", "", *lines, *[""] * bool(reasons), *reasons])


def _written(found: Expectation) -> dict[str, Any]:
    if found.value is None:
        return {"value": None, "error": None, "reason": found.reason}
    return {"value": [found.value.real, found.value.imag], "error": [found.error, found.error]}


def _cells(found: Expectation) -> tuple[str, str, str]:
    """With no digits beyond the error."""
    if found.value is None or found.error is None:
        return " -", " -", "-"
    decimals = -math.floor(math.log10(found.error)) if found.error else 0
    real, imaginary = (f"{round(part, decimals): z.15g}" for part in (found.value.real, found.value.imag))
    return real, imaginary, f"{found.error:.1e}" if found.error else "0"


def solve(model: Model) -> Exact:
    solution = _solution(model)
    missing = Expectation.missing(
        "only formulas can be integrated, not Python functions"
        if isinstance(model, Formula)
        else f"the closed form gives only {', '.join(solution.observables)}"
    )
    return Exact(model, solution.method, {name: solution.observables.get(name, missing) for name in model.observed})


def curves(models: Sequence[Model], key: str, name: str) -> list[tuple[np.ndarray, np.ndarray]]:
    """For a scan's plot, where a closed form is quick: an observable over the range that the models have in a key."""
    if key not in ("model.mass", "model.mu") or any(type(model) is not RandomMatrix for model in models):
        return []
    key = key.removeprefix("model.")
    given = np.array([getattr(model, key) for model in models])
    if name not in RandomMatrix.measured or given.imag.any():
        return []
    places = np.linspace(given.real.min(), given.real.max(), _PLACES)

    def at(model: Any, place: float) -> Model:
        return replace(model, **{key: place})

    families = dict.fromkeys(at(model, places[0]) for model in models)
    return [(places, np.array([solve(at(one, x))[name].value for x in places])) for one in families]


def _solution(model: Model) -> Solution:
    """A subclass has another action, so the class itself decides."""
    from argand.theory import bose, characters, chiral, quadrature, vector  # other commands start without them

    if type(model) is Formula:
        return quadrature.solve(action_of(model), observables_of(model), model.variables)
    if type(model) is Vector:
        return vector.solve(model.n, model.sigma, model.kappa)
    if type(model) is RandomMatrix:
        return chiral.solve(model.n, model.mass, model.flavours)
    if type(model) is Chain:
        return characters.chain(model.colours, model.beta, model.kappa, model.mu)
    if type(model) is YangMills:
        if len(model.lattice) != 2:
            raise InputError(
                f"yang-mills has a closed form in 2 dimensions, and model.lattice has {len(model.lattice)}"
            )
        if model.gauge_action != "wilson":
            raise InputError('yang-mills has a closed form only for model.gauge_action = "wilson"')
        return characters.yang_mills(model.colours, math.prod(model.lattice), model.beta)
    if type(model) is BoseGas:
        if model.lambda_:
            raise InputError("bose-gas has a closed form only for model.lambda = 0")
        return bose.solve(model.lattice, model.mass, model.mu)
    raise InputError(
        f"there are no exact values for {model.kind}: there are for a formula of up to three variables, vector, chain, "
        "random-matrix, yang-mills in 2 dimensions, and bose-gas with lambda = 0"
    )
