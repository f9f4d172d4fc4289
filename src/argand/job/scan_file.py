"""What a scan goes over, and the points that this makes."""

from __future__ import annotations

import hashlib
import itertools
import math
import re
import tomllib
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import tomli_w

from argand.dynamics import defaults
from argand.errors import InputError
from argand.job import runfile
from argand.job.migration import settled, settled_tables
from argand.job.settings import FREE_KEYS, Settings
from argand.storage import directory
from argand.storage.files import reading_from

MOST_POINTS = 10_000


@dataclass(frozen=True)
class Point:
    values: dict[str, Any]
    given: Settings

    @cached_property
    def provisional(self) -> Settings:
        """Resolved, but with no pilot run."""
        return self.given.resolved(defaults.untried)

    @property
    def weight(self) -> float:
        """A guess of its cost, beside that of other points."""
        process = self.provisional.process
        return process.model.size * process.replicas * self.provisional.time / process.step

    @property
    def name(self) -> str:
        """Of its directory. Where that had to be made safe or short, a hash keeps it apart from others."""
        name = ",".join(f"{key.rpartition('.')[2]}={_plain(value)}" for key, value in self.values.items())
        safe = re.sub(r"[^A-Za-z0-9_.+=,-]", "_", name)[-100:]
        return name if safe == name else f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def _plain(value: Any) -> str:
    return "x".join(map(str, value)) if isinstance(value, list) else str(value)


@dataclass(frozen=True)
class ScanFile:
    """What scan.toml holds: the tables that the points share, and what varies."""

    tables: runfile.Tables
    over: dict[str, list[Any]]
    from_neighbour: bool
    names_start: bool = True

    @classmethod
    def of(cls, tables: runfile.Tables, over: Mapping[str, Iterable[Any]], from_neighbour: bool) -> ScanFile:
        """Checks every value, and spells it as a resolved run file does."""
        given = {runfile.full_name(key, tables): _listed(key, values) for key, values in over.items()}
        if not given or len(given) < len(over):
            raise InputError("a scan needs one or more keys to go over, each named once")
        if (count := math.prod(map(len, given.values()))) > MOST_POINTS:
            raise InputError(f"the scan has {count} points, and at most {MOST_POINTS} are allowed")
        first = {key: values[0] for key, values in given.items()}
        spelt = {
            key: [_spelt(key, _settings(tables, first | {key: value})) for value in values]
            for key, values in given.items()
        }
        for key, values in spelt.items():
            if len(set(map(str, values))) < len(values):
                raise InputError(f"the scan has a value of {key} twice")
        if from_neighbour and next(iter(given)) in (
            "model.lattice",
            "model.links",
            "model.n",
            "model.dimensions",
            "model.colours",
            "langevin.start",
        ):
            raise InputError(f"a point cannot start from its neighbour in {next(iter(given))}: put another key first")
        return cls(_settings(tables, first).tables(), spelt, from_neighbour, "start" in tables.get("langevin", {}))

    @classmethod
    def load(cls, path: Path) -> ScanFile:
        directory.refuse_unless_begun(path, directory.SCAN_FILE)
        with reading_from(path / directory.SCAN_FILE):
            data = (path / directory.SCAN_FILE).read_bytes()
        try:
            tables = tomllib.loads(data.decode("utf-8-sig"))
            scan = tables.pop("scan")
            over = {key: settled(key, values) for key, values in scan["over"].items()}
            return cls.of(settled_tables(runfile.checked(tables)), over, scan["from_neighbour"])
        except (ValueError, KeyError) as error:
            raise InputError(f"{path / directory.SCAN_FILE} is damaged: {error}") from None

    def text(self) -> str:
        return tomli_w.dumps({"scan": {"from_neighbour": self.from_neighbour, "over": self.over}, **self.tables})

    def with_defaults(self, langevin: dict[str, Any]) -> ScanFile:
        """For the keys that it does not have."""
        return replace(self, tables=runfile.changed({"langevin": langevin}, self.tables))

    def continuing(self, stored: ScanFile) -> ScanFile:
        """What it leaves to the program stays as the program chose it then."""
        chosen = stored.tables["langevin"]
        start = {} if self.names_start else {"start": chosen["start"]}
        started = replace(self, tables=runfile.changed(self.tables, {"langevin": start}))
        return started.with_defaults(
            {key: value for key, value in chosen.items() if key in ("seed", "scheme", "adaptive")}
        )

    @cached_property
    def chains(self) -> list[list[Point]]:
        """The points, with the first key changing fastest. Those of a chain must be run in turn."""
        keys = list(self.over)
        combinations = (
            dict(zip(keys, values[::-1], strict=True)) for values in itertools.product(*reversed(self.over.values()))
        )
        points = [self._point(values) for values in combinations]
        length = len(self.over[keys[0]]) if self.from_neighbour else 1
        return [points[k : k + length] for k in range(0, len(points), length)]

    def points(self) -> list[Point]:
        return [point for chain in self.chains for point in chain]

    def _point(self, values: dict[str, Any]) -> Point:
        """Its seed comes from the scan's and from its own values, so no other point changes its noise."""
        settings = _settings(self.tables, values)
        if list(values) != ["langevin.seed"]:
            digest = hashlib.sha256(f"{settings.langevin.seed} {sorted(values.items())}".encode()).digest()
            settings = settings.having(seed=int.from_bytes(digest[:6]))
        return Point(values, settings)

    def refuse_changes_from(self, stored: ScanFile) -> None:
        if (list(self.over), self.from_neighbour) != (list(stored.over), stored.from_neighbour):
            how = f"over {', '.join(stored.over)}" + ", from neighbours" * stored.from_neighbour
            raise InputError(f"the directory holds a scan {how}: choose another for this one")
        key, before = next(iter(stored.over.items()))
        if self.from_neighbour and self.over[key][: len(before)] != before:
            raise InputError(
                f"the points here started from their neighbours in {key} = {before}: values can only be appended"
            )
        Settings.read(self.tables).refuse_changes_from(Settings.read(stored.tables), (*FREE_KEYS, *self.over))


def _listed(key: str, values: Iterable[Any]) -> list[Any]:
    listed = (
        []
        if isinstance(values, str) or not isinstance(values, Iterable)
        else list(itertools.islice(values, MOST_POINTS + 1))
    )
    if not listed or any(value is None for value in listed):
        raise InputError(f"the scan needs a list of values for {key}")
    return listed


def _spelt(key: str, settings: Settings) -> Any:
    flat = settings.flat()
    return flat[key] if key in flat else flat[unicodedata.normalize("NFKC", key)]


def _settings(tables: runfile.Tables, values: Mapping[str, Any]) -> Settings:
    return Settings.read(runfile.with_keywords(tables, values))
