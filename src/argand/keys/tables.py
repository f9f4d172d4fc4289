"""A table of a run file as a frozen dataclass: each field is a key, with the reader that checks its value."""

import dataclasses
import difflib
import reprlib
from collections.abc import Callable, Collection, Mapping
from typing import Any, ClassVar, Self

from argand.errors import InputError

SPELLINGS = {"colors": "colours", "flavors": "flavours", "thermalize": "thermalise", "stabilization": "stabilisation"}


def key(reader: Callable[[Any], Any], default: Any = dataclasses.MISSING) -> Any:
    """The reader returns the value, or raises ValueError with what it must be. A default of None leaves it open."""
    return dataclasses.field(default=default, metadata={"reader": reader})


def nearest(name: str, known: Collection[str]) -> str:
    """What to say after naming something unknown."""
    close = difflib.get_close_matches(str(name).lower(), known, 1)
    return f"did you mean {close[0]}?" if close else f"the choices are {', '.join(known)}"


@dataclasses.dataclass(frozen=True)
class Keys:
    table: ClassVar[str]

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is None and field.default is None:
                continue
            try:
                object.__setattr__(self, field.name, field.metadata["reader"](value))
            except (ValueError, OverflowError) as error:
                raise InputError(f"{self.table}.{field.name} = {reprlib.repr(value)}: {error}") from None

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> Self:
        values = {}
        for spelt, value in given.items():
            name = SPELLINGS.get(spelt, spelt)
            if name not in cls.names():
                raise InputError(f"unknown key {cls.table}.{spelt}: {nearest(spelt, cls.names())}")
            if name in values:
                raise InputError(f"{cls.table}.{name} is given twice, in two spellings")
            values[name] = value
        for field in dataclasses.fields(cls):
            if field.default is dataclasses.MISSING and field.name not in values:
                raise InputError(f"{cls.table}.{field.name} is missing")
        return cls(**values)

    def written(self) -> dict[str, Any]:
        """The keys that have a value, in TOML's types. Reading them gives the same table back."""
        values = {name: getattr(self, name) for name in self.names()}
        return {name: _plain(value) for name, value in values.items() if value is not None}


def _plain(value: Any) -> Any:
    if isinstance(value, complex):
        return f"{value.real!r}{value.imag:+}i" if value.imag else value.real
    return list(value) if isinstance(value, tuple) else value
