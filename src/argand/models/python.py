"""Python objects among the settings. A run file only describes them: nothing is ever imported or run from one."""

from __future__ import annotations

from typing import Any

import numpy as np

from argand.errors import InputError
from argand.keys.tables import Named


class Described(str):
    """The name of an object, which has the object with it."""

    object: Any

    @classmethod
    def of(cls, thing: Any, name: str) -> Described:
        (described := cls(name)).object = thing
        return described


def name_of(thing: Any) -> str:
    return getattr(thing, "__qualname__", type(thing).__qualname__)


def fingerprinted(name: str, values: np.ndarray) -> str:
    """With a number from its values at a test point, so that a run is not resumed with another in its place."""
    return f"{name} ({abs(np.sum(values * np.sqrt(1j + np.arange(values.size)).reshape(values.shape))):.6g})"


def present(name: str, keyword: str) -> Any:
    if not isinstance(name, Described):
        raise InputError(f"the run needs {name} from Python: call argand.resume or argand.run there, with {keyword}")
    return name.object


class Function(Named):
    """An observable: `python` is a function of a configuration, and `shape` that of its value."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the first rank calls it, so the others get its name alone."""
        return Function, (self | {"python": self["python"][:]},)
