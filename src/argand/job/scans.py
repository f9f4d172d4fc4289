"""Carrying out a scan, in a directory of run directories."""

import secrets
import shutil
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from argand.analysis.verdict import Check
from argand.errors import CannotRead, CannotWrite, DamagedFile, InputError
from argand.job import attempts, runfile, stored
from argand.job.driver import storage_failure
from argand.job.levels import Level
from argand.job.resources import Hardware
from argand.job.result import Result
from argand.job.runs import Job
from argand.job.scan_file import Point, ScanFile
from argand.job.scan_result import Scan, standing
from argand.job.settings import FREE_KEYS, Settings
from argand.job.spread import Spread
from argand.job.stopping import stoppable
from argand.job.strengths import Strengths
from argand.job.trial import Trial
from argand.job.world import World
from argand.report.progress import Points, preparing
from argand.report.streams import log
from argand.storage import checkpoint, directory
from argand.storage.files import UNFINISHED
from argand.storage.history import StoredHistory, has_rows

type Outcomes = dict[str, Result | InputError]  # by the point's name
_SET_BY_THE_POINT = "langevin.start", "cooling.norm", "model.topology"  # in its own run file, as it is resolved


def begin(job: Job, path: Path | None, scan: ScanFile) -> Scan:
    if path and (path / directory.SCAN_FILE).exists():
        directory.refuse_unless_begun(path, directory.SCAN_FILE)
        with directory.locked(path):
            earlier = ScanFile.load(path)
            scan = scan.continuing(earlier)
            scan.refuse_changes_from(earlier)
            _admit(job, scan, path)
            return _carry_out(job, path, scan)
    scan = scan.with_defaults({"seed": secrets.randbits(48)})
    _admit(job, scan)
    with directory.claimed(path, f"{scan.tables['model']['kind']}-scan") as path:
        return _carry_out(job, path, scan)


def _admit(job: Job, scan: ScanFile, path: Path | None = None) -> None:
    """A point's pilot run waits for its turn. The first one's shows most faults before anything is written."""
    with preparing("checking the input of each point", job.progress):
        points = [point for point in scan.points() if not (path and _has_begun(path / point.name))]
        job.admit(*(point.provisional for point in points))
    for point in points[:1]:
        job.resolved(point.given)


def resume(job: Job, path: Path, keys: Mapping[str, Any]) -> Scan:
    earlier = ScanFile.load(path)
    tables = runfile.with_keywords(earlier.tables, keys)
    allowed = tuple(key for key in FREE_KEYS if key not in earlier.over)
    Settings.read(tables).refuse_changes_from(Settings.read(earlier.tables), allowed)
    return begin(job, path, ScanFile.of(tables, earlier.over, earlier.from_neighbour))


def report(path: Path, keys: Mapping[str, Any]) -> Scan:
    return _reported(path, ScanFile.load(path), keys, {})


def _reported(path: Path, scan: ScanFile, keys: Mapping[str, Any], known: Outcomes) -> Scan:
    """A point that cannot be read has no numbers, and a check that says why."""

    def result(point: Point) -> Result:
        folder, trouble = path / point.name, None
        if isinstance(found := known.get(point.name), Result):
            return found
        if (folder / directory.RUN_FILE).exists():
            try:
                _refuse_another(folder, point)
                return stored.report(folder, keys).released()
            except CannotRead as error:
                trouble = Check("storage", "failed", f"The job {error}.", "Make it readable, and try again.")
            except DamagedFile as error:
                trouble = Check(
                    "storage", "failed", f"{error}.", f"Remove {folder} and resume, to run the point again."
                )
        process = point.provisional.process
        empty = Level(point.provisional, StoredHistory.empty(folder / directory.HISTORY, process.row, process.replicas))
        return Result(folder, Strengths([Trial([empty])]), trouble)

    points = scan.points()
    return Scan(path, [point.values for point in points], [result(point) for point in points])


def _carry_out(job: Job, path: Path, scan: ScanFile) -> Scan:
    """Each rank takes chains of its own if there are enough and they fit. If not, all work on each point."""
    chains, world = scan.chains, job.world
    job.stop.signals.hold(path)
    directory.write_text(path / directory.SCAN_FILE, scan.text())
    portable = not chains[0][0].given.model.functions
    if portable and 1 < world.size <= len(chains) and room(replace(job, world=world.alone()), chains):
        outcomes = _joined(world.everywhere(_take_chains, path, chains, job.hardware, job.progress))
    else:
        outcomes = _side_by_side(job, path, chains)
    done = _reported(path, scan, {}, outcomes)
    unwritten = [outcome for outcome in outcomes.values() if isinstance(outcome, CannotWrite)]
    try:
        done.save()
    except CannotWrite as error:
        unwritten.append(error)
    if unwritten:
        return replace(done, trouble=storage_failure(unwritten[0]))
    if refusals := [f"{name}: {outcome}" for name, outcome in outcomes.items() if isinstance(outcome, InputError)]:
        raise InputError(f"{len(refusals)} of the points could not be run, and {path} has the others. {refusals[0]}")
    return done


def _joined(shares: Iterable[Outcomes]) -> Outcomes:
    return {name: outcome for share in shares for name, outcome in share.items()}


def room(job: Job, chains: list[list[Point]]) -> int:
    """How many chains one process should run at once: enough to keep its cores busy, and none if they do not fit."""
    hardware, neighbours = job.hardware, job.world.ranks_on_node
    threads = hardware.threads_for(neighbours) if hardware.device == "cpu" else 1
    processes = {point.provisional.size: point.provisional.process for chain in chains for point in chain}
    ensembles = (Spread(process.unaveraged, hardware, job.world) for process in processes.values())
    try:
        return min([len(chains), *(each.room_for_others(threads, hardware.memory // neighbours) for each in ensembles)])
    except InputError:
        return 0


def _take_chains(world: World, path: Path, chains: list[list[Point]], hardware: Hardware, progress: bool) -> Outcomes:
    with stoppable() as stop:
        return _side_by_side(Job(world.alone(), hardware, stop, progress), path, chains[world.rank :: world.size])


def _side_by_side(job: Job, path: Path, chains: list[list[Point]]) -> Outcomes:
    tally = Points({point.name: point.weight for chain in chains for point in chain}) if job.progress else None
    if job.world.size > 1 or (at_once := room(job, chains)) < 2:
        return _joined(_follow(job, path, chain, tally) for chain in chains)
    hardware = replace(job.hardware, threads=job.hardware.threads_for(job.world.ranks_on_node) // at_once)

    def follow(chain: list[Point]) -> Outcomes:
        return _follow(Job(job.world.alone(), hardware, job.stop, progress=False), path, chain, tally)

    with ThreadPoolExecutor(at_once) as pool:
        return _joined(pool.map(follow, chains))


def _follow(job: Job, path: Path, chain: list[Point], tally: Points | None) -> Outcomes:
    outcomes: Outcomes = {}
    neighbour: Result | None = None  # the last that did not run away
    for point in chain:
        if job.stop.due():
            break
        began, job = time.monotonic(), replace(job, later=tally.after(point.name) if tally else 0.0)
        try:
            outcomes[point.name] = result = _run(job, path / point.name, point, neighbour).released()
        except InputError as error:
            outcomes[point.name] = error
            break
        if tally:
            so_far = tally.ended(point.name, worked=time.monotonic() - began > result.seconds / 4)
            log(f"{point.name}: {standing(result)}, after {result.seconds:.1f} s; {so_far}")
        ran_away = result.stopped_by and result.stopped_by.name != "storage"
        if not ran_away:
            neighbour = result
            job.stop.signalled |= bool(result.stopped_by) or not result.finished  # what stopped it stops the scan
    return outcomes


def _has_begun(folder: Path) -> bool:
    """A job that was killed before its first checkpoint has left nothing of worth."""
    return bool(checkpoint.newest_first(folder)) or has_rows(folder / directory.HISTORY)


def _refuse_another(folder: Path, point: Point) -> None:
    """If scan.toml has been edited or damaged, points of two different scans must not share a table."""
    found = stored.settings_in(folder).flat()
    for key, value in point.given.flat().items():
        if key not in (*FREE_KEYS, *_SET_BY_THE_POINT) and found.get(key, value) != value:
            raise DamagedFile(
                f"{folder} was run with {key} = {found[key]}, and {directory.SCAN_FILE} now gives {value}"
            )


def _free_keys(folder: Path, scan: Settings) -> dict[str, Any]:
    """Those of the scan, but a point keeps the time that it has found for itself, and tries no remedy twice."""
    first = stored.settings_in(folder)
    own = first if (last := attempts.in_run(folder)[-1]) == folder else stored.settings_in(last)
    keys, given = dict(zip(FREE_KEYS, map(scan.flat().get, FREE_KEYS), strict=True)), scan.langevin
    retry = own.langevin.retry or ()
    keys["langevin.retry"] = [name for name in retry if given.retry is None or name in given.retry]
    if not given.time or ((own.goal or own.langevin.longest) and given.time <= max(first.time, own.time)):
        del keys["langevin.time"]
    if given.longest is None or (given.longest == first.langevin.longest and "langevin.time" not in keys):
        del keys["langevin.longest"]
    return keys


def _run(job: Job, folder: Path, point: Point, neighbour: Result | None) -> Result:
    if _has_begun(folder):
        _refuse_another(folder, point)
        return job.resume(folder, _free_keys(folder, point.given))
    if (folder / directory.RUN_FILE).exists():
        with directory.locked(folder):
            shutil.rmtree(folder / directory.HISTORY, ignore_errors=True)
            (folder / f"{checkpoint.NEWEST}{UNFINISHED}").unlink(missing_ok=True)
            (folder / directory.RUN_FILE).unlink()
    settings = job.resolved(point.given)
    if neighbour and (neighbour.settings.process.unitary or not settings.process.unitary):
        start = str(neighbour.strengths.begun[0].folder / checkpoint.NEWEST)
        settings = settings.having(start=start)
    return job.begin(folder, settings)
