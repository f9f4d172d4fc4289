"""The key cooling.norm: a name, a table of weights, or a Python function."""

import pickle
from collections.abc import Mapping
from typing import Any

from argand.dynamics.own_norm import OwnNorm
from argand.dynamics.process import Process
from argand.errors import InputError, nearest
from argand.keys.readers import not_negative, positive, whole
from argand.keys.tables import Named
from argand.models import MatrixModel, Model
from argand.models.python import Described, name_of, present

_OF_EIGENVALUES = {"xi": positive, "lowest": whole(1, 2**20)}


def read(given: Any) -> str | Named:
    if callable(given):
        return Named(python=Described.of(given, name_of(given)))
    if isinstance(given, str):
        return given
    if not isinstance(given, Mapping):
        raise ValueError("must be a name, a table of weights such as { hermiticity = 1 }, or a Python function")
    if isinstance(given.get("python"), str):
        return Named(given)
    found = Named()
    for name, value in given.items():
        try:
            found[str(name)] = _OF_EIGENVALUES.get(name, not_negative)(value)
        except ValueError as error:
            raise ValueError(f"{name} {error}") from None
    return found


def fitted(norm: str | Named | None, model: Model) -> str | Named:
    """Refuses a norm that the model does not have.

    A function is given its value at a test point, so that a run is not resumed with another in its place.
    """
    known = model.norms if isinstance(model, MatrixModel) else ("unitarity",)
    if not isinstance(norm, Named):
        _refuse_unless_among(known, name := known[0] if norm is None else norm, model)
        return name
    if isinstance(function := norm.get("python"), Described):
        return Named({"fingerprint": f"{OwnNorm(model, function.object).check():.6g}"} | norm)
    if isinstance(function, str):
        return norm
    if not isinstance(model, MatrixModel):
        raise InputError("cooling.norm: a table of weights is only for matrix models")
    for name in norm:
        _refuse_unless_among((*known, *(_OF_EIGENVALUES if "eigenvalue" in norm else ())), name, model)
    if not any(norm.get(name) for name in known):
        raise InputError("cooling.norm has no weight above 0. For no cooling, set cooling.sweeps = 0.")
    return norm


def _refuse_unless_among(known: tuple[str, ...], name: str, model: Model) -> None:
    if name not in known:
        raise InputError(f"cooling.norm = {name!r:.60} is not known for {model.kind}: {nearest(name, known)}")


def admit(process: Process, ranks: int) -> None:
    """Refuses a user's function that is not at hand, or that cannot reach the other ranks."""
    if process.own_norm:
        function = present(process.own_norm, "norm=")
        try:
            pickle.dumps(function if ranks > 1 else None)
        except (pickle.PicklingError, AttributeError, TypeError):
            raise InputError("under MPI, cooling.norm must be a function defined at the top of a module") from None
