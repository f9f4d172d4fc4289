"""What earlier versions stored, as it is read today."""

import re
from collections.abc import Mapping
from typing import Any

from argand.formulas.tokens import Settled

_FORMULAS = re.compile(r"model\.(action|weight)|langevin\.kernel|observables\..*")


def settled(key: str, value: Any) -> Any:
    """The value of table.key. Its formulas keep their text, on which a scan's directories and seeds depend."""
    if isinstance(value, list):
        return [settled(key, member) for member in value]
    return Settled(value) if isinstance(value, str) and _FORMULAS.fullmatch(key) else value


def settled_tables(tables: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    return {name: {key: settled(f"{name}.{key}", v) for key, v in table.items()} for name, table in tables.items()}
