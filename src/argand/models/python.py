"""Python objects among the settings. A run file only describes them: nothing is ever imported or run from one."""

from __future__ import annotations

from typing import Any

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


def present(name: str, keyword: str) -> Any:
    if not isinstance(name, Described):
        raise InputError(f"the run needs {name} from Python: call argand.resume or argand.run there, with {keyword}")
    return name.object


class Function(Named):
    """An observable: `python` is a function of a configuration, and `shape` that of its value."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the first rank calls it, so the others get its name alone."""
        return Function, (self | {"python": self["python"][:]},)
