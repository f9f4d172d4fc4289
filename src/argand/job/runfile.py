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
from typing import Any, NoReturn

from argand.dynamics.process import STARTS
from argand.errors import InputError, nearest
from argand.formulas.tokens import spelt_out
from argand.job.tables import OPTIONAL_TABLES, TABLES
from argand.keys.slips import advice
from argand.keys.tables import SPELLINGS
from argand.models import KINDS, Custom, Model

type Tables = dict[str, dict[str, Any]]
_LONGEST = 2**20  # characters
_ITEM = re.compile(r"[^\W\d]\w*|[-+−]?(?!0\d)[\d.][-+−\d.eEiIj]*")  # not 05, which follows a decimal comma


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
    if isinstance(start, str) and start not in STARTS and os.path.isfile(beside := path.parent / start):
        tables["langevin"]["start"] = str(beside)
    return tables


def parse(text: str, source: str) -> Tables:
    try:
        tables = tomllib.loads(text + "\n")
    except tomllib.TOMLDecodeError as error:
        lines = text.rstrip().split("\n")
        number = min(int(found[1]) if (found := re.search(r"at line (\d+)", str(error))) else len(lines), len(lines))
        shown = "".join(c if c.isprintable() else " " for c in lines[number - 1][:200])
        raise InputError(
            f"{source}, line {number}: {error}\n    {shown}\n{advice(lines[number - 1])}".strip()
        ) from None
    except (RecursionError, ValueError):
        raise InputError(f"{source} nests its lists too deeply, or has a number of thousands of digits") from None
    return checked(tables)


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
        if name == "model" and isinstance(known := result.get(name, {}).get("parameters"), Mapping):
            table = _with_parameters(known, table)
        replaced = {SPELLINGS.get(key, key) for key in table}
        kept = {key: value for key, value in result.get(name, {}).items() if SPELLINGS.get(key, key) not in replaced}
        result[name] = kept | table
    return result


def _with_parameters(known: Mapping[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """A parameter is changed by itself, and the others stay."""
    if "kind" in changes or not isinstance(new := changes.get("parameters", {}), Mapping):
        return changes
    spellings = _parameters({"parameters": known})
    replaced = {spellings.get(spelt_out(str(name))) for name in new if name not in known}
    return changes | {"parameters": {**{k: v for k, v in known.items() if str(k) not in replaced}, **new}}


def full_name(key: str, tables: Tables) -> str:
    """table.key or model.parameters.name, from that or from its last part."""
    model, short = tables.get("model", {}), key.removeprefix("model.")
    if short.startswith("parameters."):
        return _parameter(short.removeprefix("parameters."), model) or _refuse_parameter(key, model)
    table, name = key.split(".", 1) if "." in key else ("", key)
    if (parameter := _parameter(short, model)) and short not in KINDS.get(str(model.get("kind")), Model).names():
        for home in (home.table for home in OPTIONAL_TABLES.values() if key in home.names()):
            raise InputError(f"{key} can be read in two ways: write {parameter} or {home}.{key}")
        return parameter
    return f"{table or _home(name)}.{name if table == 'observables' else SPELLINGS.get(name, name)}"


def _parameters(model: Mapping[str, Any]) -> dict[str, str]:
    """Their names as the model has them, by each spelling: β is also beta."""
    names = list(map(str, model["parameters"])) if isinstance(model.get("parameters"), Mapping) else []
    return {spelt_out(name): name for name in names} | {name: name for name in names}


def _parameter(name: str, model: Mapping[str, Any]) -> str | None:
    """The full name, if the model has such a parameter."""
    known = _parameters(model)
    found = known.get(name) or known.get(spelt_out(SPELLINGS.get(name, name)))
    return found and f"model.parameters.{found}"


def _refuse_parameter(key: str, model: Mapping[str, Any]) -> NoReturn:
    name, known = key.rpartition(".")[2], _parameters(model)
    raise InputError(f"unknown key {key}: {nearest(name, known) if known else 'the model has no parameters'}")


def of_model(model: Any) -> Tables:
    """Of one of argand's, or of a user's own class."""
    return (model if isinstance(model, Model) else Custom.of(model)).tables()


def with_keywords(tables: Tables, keywords: Mapping[str, Any]) -> Tables:
    """Changed by time=200, by langevin={"time": 200}, by the key "langevin.time", or by model=an object."""
    spelt: dict[str, str] = {}
    for key, value in keywords.items():
        if key == "model" and not isinstance(value, Mapping):
            changes = of_model(value)
        elif key in TABLES:
            changes = {key: value}
        else:
            if (other := spelt.setdefault(full := full_name(key, tables), key)) != key:
                raise InputError(f"{full} is set twice, as {other} and as {key}")
            table, _, name = full.partition(".")
            inner, _, last = name.partition(".") if table == "model" else ("", "", "")
            changes = {table: {inner: {last: value}} if inner == "parameters" and last else {name: value}}
        tables = changed(tables, checked(changes))
    return tables


def _assigned(option: str, assignment: str, example: str) -> tuple[str, str]:
    if not (found := re.fullmatch(r"\s*([\w-]+\.[\w.-]+)\s*=(.*)", assignment)):
        raise InputError(f"{option} {assignment}: write it as table.key=value, such as {example}")
    return found[1], found[2].strip()


def from_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """From table.key=value. The shell eats quotes, so text needs none, and a list needs no brackets."""
    pairs = (_assigned("--set", assignment, "langevin.time=200") for assignment in assignments)
    return {key: value_of(text) for key, text in pairs}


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
    """In decimals, so that 0.1:0.3:0.1 ends on 0.3 and a large seed keeps its digits."""
    with suppress(ValueError, ArithmeticError):
        first, last, step = map(Decimal, text.replace("−", "-").split(":"))
        if step.is_finite() and (count := (last - first) / step).is_finite() and count >= 0:
            return (value_of(str(first + k * step)) for k in range(int(count.min(2**31)) + 1))
    raise InputError(f"--over {text}: a range is first:last:step, with a step that leads from the first to the last")


def value_of(text: str) -> Any:
    """As TOML reads it, or else a number, a list of numbers and names, or text."""
    for literal in text, f"[{text}]":
        with suppress(ValueError, RecursionError):
            return tomllib.loads(f"value = {literal}")["value"]
    with suppress(ValueError):
        return float(text.replace("−", "-"))
    items = [item.strip() for item in (text[1:-1] if text[:1] + text[-1:] == "[]" else text).split(",")]
    return list(map(value_of, items)) if items != [text.strip()] and all(map(_ITEM.fullmatch, items)) else text
