"""Run files as text, and the changes that the command line and Python make to them."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from itertools import chain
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
    tables = parse(text, str(path))
    start = tables.get("langevin", {}).get("start", "cold")
    if isinstance(start, str) and start not in ("cold", "hot") and os.path.isfile(beside := path.parent / start):
        tables["langevin"]["start"] = str(beside)
    return tables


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


def full_name(key: str) -> str:
    """table.key, from that or from the key alone."""
    table, _, name = key.rpartition(".")
    return f"{table or _home(name)}.{SPELLINGS.get(name, name)}"


def from_keywords(keywords: Mapping[str, Any]) -> Tables:
    """From time=200, from langevin={"time": 200}, or from the key "langevin.time"."""
    tables = checked({name: value for name, value in keywords.items() if name in TABLES})
    for key, value in keywords.items():
        if key not in TABLES:
            table, _, name = full_name(key).rpartition(".")
            tables = changed(tables, checked({table: {name: value}}))
    return tables


def _assigned(option: str, assignment: str, example: str) -> tuple[str, str]:
    if not (found := re.fullmatch(r"\s*([\w-]+\.[\w-]+)\s*=(.*)", assignment)):
        raise InputError(f"{option} {assignment}: write it as table.key=value, such as {example}")
    return found[1], found[2].strip()


def from_assignments(assignments: Iterable[str]) -> Tables:
    """From table.key=value. The shell eats quotes, so text needs none, and a list needs no brackets."""
    pairs = (_assigned("--set", assignment, "langevin.time=200") for assignment in assignments)
    return from_keywords({key: value_of(text) for key, text in pairs})


def from_ranges(assignments: Iterable[str]) -> dict[str, Iterable[Any]]:
    """From table.key=a,b,c, where each may also be first:last:step."""
    over: dict[str, Iterable[Any]] = {}
    for assignment in assignments:
        key, text = _assigned("--over", assignment, "model.mu=0.8,0.9,1.0")
        if key in over:
            raise InputError(f"--over names {key} twice")
        items = [item.strip() for item in re.findall(r"(?:\[[^\]]*\]|[^,])+", text)]
        over[key] = chain(*(_steps(item) if ":" in item else [value_of(item)] for item in items if item))
    return over


def _steps(text: str) -> Iterable[float]:
    """In decimals, so that 0.1:0.3:0.1 ends on 0.3."""
    with suppress(ValueError, ArithmeticError):
        first, last, step = map(Decimal, text.split(":"))
        if (count := (last - first) / step) >= 0:
            return (float(first + k * step) for k in range(int(count.min(2**31)) + 1))
    raise InputError(f"--over {text}: a range is first:last:step, with a step that leads from the first to the last")


def value_of(text: str) -> Any:
    for literal in text, f"[{text}]":
        with suppress(ValueError, RecursionError):
            return tomllib.loads(f"value = {literal}")["value"]
    with suppress(ValueError):
        return float(text)
    return text
