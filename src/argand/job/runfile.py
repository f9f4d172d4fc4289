"""Run files as text, and the changes that the command line and Python make to them."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from argand.errors import InputError
from argand.job.settings import OPTIONAL_TABLES, TABLES
from argand.keys.tables import SPELLINGS, nearest
from argand.models import KINDS

Tables: TypeAlias = dict[str, dict[str, Any]]
_LONGEST = 2**20  # characters


def load(path: Path) -> Tables:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_LONGEST + 1)
    except OSError as error:
        raise InputError(f"cannot read the run file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as a run file must be: save it as UTF-8") from None
    if len(text) > _LONGEST:
        raise InputError(f"{path} is too long for a run file, which has at most {_LONGEST} characters")
    return parse(text, str(path))


def parse(text: str, source: str) -> Tables:
    try:
        return checked(tomllib.loads(text + "\n"))
    except tomllib.TOMLDecodeError as error:
        lines = text.rstrip().split("\n")
        number = min(int(found[1]) if (found := re.search(r"at line (\d+)", str(error))) else len(lines), len(lines))
        raise InputError(f"{source}, line {number}: {error}\n    {lines[number - 1][:200]}") from None
    except RecursionError:
        raise InputError(f"{source} nests its lists too deeply") from None


def checked(tables: Mapping[str, Any]) -> Tables:
    for name, table in tables.items():
        if not isinstance(table, Mapping):
            home = f"[{name}]" if name in TABLES else f"[{_home(name)}]"
            raise InputError(f"{name} is set outside a table: keys go on the lines after a heading such as {home}")
        if name not in TABLES:
            raise InputError(f"unknown table [{name}]: {nearest(name, TABLES)}")
    return {name: dict(table) for name, table in tables.items()}


def _home(name: str) -> str:
    """The table that has this key, or the one most like it."""
    homes = {key: table.table for table in (*KINDS.values(), *OPTIONAL_TABLES.values()) for key in table.names()}
    homes["kind"] = "model"
    close = difflib.get_close_matches(SPELLINGS.get(name, name), homes, 1)
    return homes[close[0]] if close else "langevin"


def changed(tables: Tables, changes: Tables) -> Tables:
    result = checked(tables)
    for name, table in changes.items():
        replaced = {SPELLINGS.get(key, key) for key in table}
        kept = {key: value for key, value in result.get(name, {}).items() if SPELLINGS.get(key, key) not in replaced}
        result[name] = kept | table
    return result


def from_keywords(keywords: Mapping[str, Any]) -> Tables:
    """From time=200, or from langevin={"time": 200}."""
    tables = checked({name: value for name, value in keywords.items() if name in TABLES})
    for name, value in keywords.items():
        if name not in TABLES:
            tables.setdefault(_home(name), {})[name] = value
    return tables


def from_assignments(assignments: Iterable[str]) -> Tables:
    """From table.key=value. The shell eats quotes, so text needs none, and a list needs no brackets."""
    tables: Tables = {}
    for assignment in assignments:
        if not (found := re.fullmatch(r"\s*([\w-]+)\.([\w-]+)\s*=(.*)", assignment)):
            raise InputError(f"--set {assignment}: write it as table.key=value, such as langevin.time=200")
        tables = changed(tables, checked({found[1]: {found[2]: _value(found[3].strip())}}))
    return tables


def _value(text: str) -> Any:
    for literal in text, f"[{text}]":
        with suppress(ValueError, RecursionError):
            return tomllib.loads(f"value = {literal}")["value"]
    with suppress(ValueError):
        return float(text)
    return text
