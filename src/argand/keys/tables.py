"""A table of a run file as a frozen dataclass: each field is a key, with the reader that checks its value."""

import dataclasses
import reprlib
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

from argand.errors import InputError, nearest
from argand.formulas.tokens import spelt_out

SPELLINGS = {
    "colors": "colours",
    "flavors": "flavours",
    "thermalize": "thermalise",
    "stabilization": "stabilisation",
    "lambda_": "lambda",
}


def key(reader: Callable[[Any], Any], default: Any = dataclasses.MISSING) -> Any:
    """The reader returns the value, or raises ValueError with what it must be. A default of None leaves it open."""
    return dataclasses.field(default=default, metadata={"reader": reader})


class Named(dict[str, Any]):
    """The value of a key that is itself a table. It is not changed once it is made."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self))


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
            except InputError:  # it names its own place
                raise
            except (ValueError, OverflowError) as error:
                raise InputError(f"{self.table}.{field.name.rstrip('_')} = {reprlib.repr(value)}: {error}") from None

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @classmethod
    def _fields(cls) -> dict[str, dataclasses.Field[Any]]:
        """By their keys. Python spells `lambda` as `lambda_`."""
        return {field.name.rstrip("_"): field for field in dataclasses.fields(cls)}

    @classmethod
    def names(cls) -> list[str]:
        return list(cls._fields())

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> Self:
        values = {}
        for spelt, value in given.items():
            name = SPELLINGS.get(spelt, spelt)
            if name not in cls.names():
                raise InputError(f"unknown key {cls.table}.{spelt}: {nearest(spelt_out(str(spelt)), cls.names())}")
            if name in values:
                raise InputError(f"{cls.table}.{name} is given twice, in two spellings")
            values[name] = value
        for name, field in (fields := cls._fields()).items():
            if field.default is dataclasses.MISSING and name not in values:
                raise InputError(f"{cls.table}.{name} is missing")
        return cls(**{fields[name].name: value for name, value in values.items()})

    def written(self) -> dict[str, Any]:
        """The keys that have a value, in TOML's types. Reading them gives the same table back."""
        values = {name: getattr(self, field.name) for name, field in self._fields().items()}
        return {name: _plain(value) for name, value in values.items() if value is not None}


def _plain(value: Any) -> Any:
    if isinstance(value, complex):
        return f"{value.real!r}{value.imag:+}i" if value.imag else value.real
    if isinstance(value, Named):
        return {name: _plain(member) for name, member in value.items()}
    return [_plain(member) for member in value] if isinstance(value, tuple) else value
