"""Scans: a run for each combination of some keys' values, in a directory of run directories."""

from __future__ import annotations

import hashlib
import itertools
import math
import re
import secrets
import sys
import tomllib
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tomli_w

from argand.errors import InputError
from argand.job import runfile, runs
from argand.job.resources import Hardware
from argand.job.result import Result
from argand.job.runs import Job
from argand.job.scan_result import Scan
from argand.job.settings import FREE_KEYS, Settings
from argand.job.spread import Spread
from argand.job.stopping import stoppable
from argand.job.world import World
from argand.storage import checkpoint, directory

MOST_POINTS = 10_000


@dataclass(frozen=True)
class Point:
    values: dict[str, Any]
    settings: Settings

    @property
    def name(self) -> str:
        """Of its directory. Where that would not be safe or short, a hash stands in."""
        name = ",".join(f"{key.partition('.')[2]}={_plain(value)}" for key, value in self.values.items())
        return name if re.fullmatch(r"[\w.+=,-]{1,200}", name) else hashlib.sha256(name.encode()).hexdigest()[:16]


def _plain(value: Any) -> str:
    return "x".join(map(str, value)) if isinstance(value, list) else str(value)


@dataclass(frozen=True)
class ScanFile:
    """What scan.toml holds: the tables that the points share, and what varies."""

    tables: runfile.Tables
    over: dict[str, list[Any]]
    from_neighbour: bool

    @classmethod
    def of(cls, tables: runfile.Tables, over: Mapping[str, Iterable[Any]], from_neighbour: bool) -> ScanFile:
        """Checks every value, and spells it as a resolved run file does."""
        given = {runfile.full_name(key): _listed(key, values) for key, values in over.items()}
        if not given or len(given) < len(over):
            raise InputError("a scan needs one or more keys to go over, each named once")
        if (count := math.prod(map(len, given.values()))) > MOST_POINTS:
            raise InputError(f"the scan has {count} points, and at most {MOST_POINTS} are allowed")
        first = {key: values[0] for key, values in given.items()}
        spelt = {
            key: [_settings(tables, first | {key: value}).flat()[key] for value in values]
            for key, values in given.items()
        }
        for key, values in spelt.items():
            if len(set(map(str, values))) < len(values):
                raise InputError(f"the scan has a value of {key} twice")
        if from_neighbour and next(iter(given)) in ("model.lattice", "model.links", "model.colours", "langevin.start"):
            raise InputError(f"a point cannot start from its neighbour in {next(iter(given))}: put another key first")
        return cls(_settings(tables, first).tables(), spelt, from_neighbour)

    @classmethod
    def load(cls, path: Path) -> ScanFile:
        try:
            tables = tomllib.loads((path / directory.SCAN_FILE).read_text(encoding="utf-8-sig"))
            scan = tables.pop("scan")
            return cls.of(runfile.checked(tables), scan["over"], scan["from_neighbour"])
        except (OSError, ValueError, KeyError) as error:
            raise InputError(f"{path / directory.SCAN_FILE} is damaged: {error}") from None

    def text(self) -> str:
        return tomli_w.dumps({"scan": {"from_neighbour": self.from_neighbour, "over": self.over}, **self.tables})

    def with_seed(self, seed: int) -> ScanFile:
        """Unless it has one."""
        return replace(self, tables=runfile.changed({"langevin": {"seed": seed}}, self.tables))

    def chains(self) -> list[list[Point]]:
        """The points, with the first key changing fastest. Those of a chain must be run in turn."""
        keys = list(self.over)
        combinations = (
            dict(zip(keys, values[::-1], strict=True)) for values in itertools.product(*reversed(self.over.values()))
        )
        points = [self._point(values) for values in combinations]
        length = len(self.over[keys[0]]) if self.from_neighbour else 1
        return [points[k : k + length] for k in range(0, len(points), length)]

    def _point(self, values: dict[str, Any]) -> Point:
        """Its seed comes from the scan's and from its own values, so no other point changes its noise."""
        settings = _settings(self.tables, values)
        if list(values) != ["langevin.seed"]:
            digest = hashlib.sha256(f"{settings.langevin.seed} {sorted(values.items())}".encode()).digest()
            settings = replace(settings, langevin=replace(settings.langevin, seed=int.from_bytes(digest[:6])))
        return Point(values, settings.resolved())

    def refuse_changes_from(self, stored: ScanFile) -> None:
        if (list(self.over), self.from_neighbour) != (list(stored.over), stored.from_neighbour):
            how = f"over {', '.join(stored.over)}" + ", from neighbours" * stored.from_neighbour
            raise InputError(f"the directory holds a scan {how}: choose another for this one")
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


def _settings(tables: runfile.Tables, values: Mapping[str, Any]) -> Settings:
    return Settings.read(runfile.changed(tables, runfile.from_keywords(values)))


def begin(job: Job, path: Path | None, scan: ScanFile) -> Scan:
    if path and (path / directory.SCAN_FILE).exists():
        with directory.locked(path):
            stored = ScanFile.load(path)
            scan = scan.with_seed(stored.tables["langevin"]["seed"])
            scan.refuse_changes_from(stored)
            return _carry_out(job, path, scan)
    scan = scan.with_seed(secrets.randbits(48))
    for point in itertools.chain(*scan.chains()):
        Spread(point.settings.process, job.hardware, job.world)
    job.admit(scan.chains()[0][0].settings)
    with directory.claimed(path, f"{scan.tables['model']['kind']}-scan") as path:
        return _carry_out(job, path, scan)


def resume(job: Job, path: Path, keys: Mapping[str, Any]) -> Scan:
    stored = ScanFile.load(path)
    tables = runfile.changed(stored.tables, runfile.from_keywords(keys))
    Settings.read(tables).refuse_changes_from(Settings.read(stored.tables))
    return begin(job, path, ScanFile.of(tables, stored.over, stored.from_neighbour))


def report(path: Path, keys: Mapping[str, Any], known: Mapping[str, Result] | None = None) -> Scan:
    def result(point: Point) -> Result:
        if known and point.name in known:
            return known[point.name]
        if (path / point.name / directory.RUN_FILE).exists():
            return runs.report(path / point.name, keys).released()
        return Result(path / point.name, point.settings, runs.history_of(path / point.name, point.settings))

    points = list(itertools.chain(*ScanFile.load(path).chains()))
    return Scan(path, [point.values for point in points], [result(point) for point in points])


def _carry_out(job: Job, path: Path, scan: ScanFile) -> Scan:
    """Each rank takes chains of its own if there are enough and they fit. If not, all work on each point."""
    chains, world = scan.chains(), job.world
    directory.write_text(path / directory.SCAN_FILE, scan.text())
    if world.size > 1 and len(chains) >= world.size and _fit_one_rank(job, chains):
        shares = world.everywhere(_take_chains, path, chains, job.hardware, job.progress)
    else:
        shares = [_side_by_side(job, path, chains)]
    outcomes = {name: outcome for share in shares for name, outcome in share.items()}
    done = report(path, {}, {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, Result)})
    done.save()
    if refusals := [f"{name}: {outcome}" for name, outcome in outcomes.items() if isinstance(outcome, InputError)]:
        raise InputError(f"{len(refusals)} of the points could not be run, and {path} has the others. {refusals[0]}")
    return done


def _fit_one_rank(job: Job, chains: list[list[Point]]) -> bool:
    with suppress(InputError):
        return all(
            Spread(point.settings.process, job.hardware, job.world.alone()) for chain in chains for point in chain
        )
    return False


def _take_chains(
    world: World, path: Path, chains: list[list[Point]], hardware: Hardware, progress: bool
) -> dict[str, Result | InputError]:
    with stoppable() as stop:
        return _side_by_side(Job(world.alone(), hardware, stop, progress), path, chains[world.rank :: world.size])


def _side_by_side(job: Job, path: Path, chains: list[list[Point]]) -> dict[str, Result | InputError]:
    """As many chains at once as it takes to keep the cores busy, and as the memory holds."""
    threads, at_once = job.hardware.threads_for(job.world.ranks_on_node), 1
    if job.world.size == 1 and job.hardware.device == "cpu":
        processes = (point.settings.process for chain in chains for point in chain)
        at_once = min(
            len(chains), *(Spread(process, job.hardware, job.world).room_for_others(threads) for process in processes)
        )
    if at_once == 1:
        return {name: outcome for chain in chains for name, outcome in _follow(job, path, chain).items()}

    def follow(chain: list[Point]) -> dict[str, Result | InputError]:
        return _follow(
            replace(job, world=job.world.alone(), hardware=Hardware(threads // at_once)), path, chain, at_once > 1
        )

    with ThreadPoolExecutor(at_once) as pool:
        return {name: outcome for outcomes in pool.map(follow, chains) for name, outcome in outcomes.items()}


def _follow(job: Job, path: Path, chain: list[Point], quietly: bool = False) -> dict[str, Result | InputError]:
    outcomes: dict[str, Result | InputError] = {}
    neighbour: Result | None = None  # the last that did not fail
    for point in chain:
        if job.stop.due():
            break
        try:
            outcomes[point.name] = result = _run(
                replace(job, progress=job.progress and not quietly), path, point, neighbour
            )
        except InputError as error:
            outcomes[point.name] = error
            break
        if job.progress:
            print(f"{point.name}: {result.verdict}, after {result.seconds:.1f} s", file=sys.stderr)
        if not result.finished and not result.stopped_by:
            break
        neighbour = neighbour if result.stopped_by else result
    return outcomes


def _run(job: Job, path: Path, point: Point, neighbour: Result | None) -> Result:
    settings = point.settings
    if (path / point.name / directory.RUN_FILE).exists():
        return job.resume(path / point.name, {key: settings.flat().get(key) for key in FREE_KEYS}).released()
    if neighbour and neighbour.settings.process.group.unitary >= settings.process.group.unitary:
        settings = replace(
            settings, langevin=replace(settings.langevin, start=str(neighbour.directory / checkpoint.NEWEST))
        )
    return job.begin(path / point.name, settings).released()
