"""A run as its directory has it: its settings, its levels and its weaker repeats."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from argand.analysis.verdict import Check
from argand.errors import CannotRead, DamagedFile, InputError
from argand.job import attempts, criteria, levels, planning, runfile, strengths
from argand.job.levels import Level
from argand.job.planning import Need
from argand.job.remedies import Remedy
from argand.job.result import Result
from argand.job.settings import FREE_KEYS, Settings
from argand.job.strengths import Strengths
from argand.job.trial import Trial
from argand.storage import directory
from argand.storage.history import started_with
from argand.version import __version__

_REPORT_KEYS = ("langevin.thermalise", "cooling.limit")


def settings_in(path: Path) -> Settings:
    original = started_with(path / directory.HISTORY)  # first: a starting job writes the run file before this
    settings = Settings.stored(runfile.load(path / directory.RUN_FILE))
    if original:
        settings.refuse_changes_from(Settings.stored(runfile.parse(original, str(path))))
    return settings.resolved()


def write_settings(path: Path, settings: Settings) -> None:
    directory.write_text(path / directory.RUN_FILE, f"# Resolved by argand {__version__}\n{settings.text()}")


def changed(stored: Settings, keys: Mapping[str, Any], allowed: tuple[str, ...]) -> Settings:
    settings = Settings.read(runfile.with_keywords(stored.tables(), keys)).resolved()
    settings.refuse_changes_from(stored, allowed)
    return settings


def report(path: Path, keys: Mapping[str, Any]) -> Result:
    """A job that resumes takes back the rows beyond its checkpoint, so damage counts only when it is seen twice."""
    directory.refuse_unless_begun(path, directory.RUN_FILE)
    with suppress(DamagedFile, CannotRead):
        return _report(path, keys)
    return _report(path, keys)


def _report(path: Path, keys: Mapping[str, Any]) -> Result:
    stored = settings_in(folder := attempts.in_run(path)[-1])
    settings = changed(stored, keys, _REPORT_KEYS)
    if settings.process.limit > stored.process.limit:
        raise InputError(f"cooling.limit can only be lowered: replicas were retired at {stored.process.limit:g}")
    if settings == stored:
        return result(path, read(folder, stored))
    finished = need_of(read(folder, stored)) is Need.NOTHING  # a run is planned by its own cut
    return Result(path, read(folder, settings), finished=finished)


def result(path: Path, last: Strengths, trouble: Check | None = None) -> Result:
    """Of the last attempt, unless the one before knows more."""
    earlier = ahead_of(path, last)
    return Result(path, earlier or last, trouble, False if earlier else None)


def ahead_of(path: Path, last: Strengths) -> Strengths | None:
    if len(folders := attempts.in_run(path)) < 2 or all(level.finished for level in last.weakest.begun):
        return None
    earlier = read(folders[-2], settings_in(folders[-2]))
    return earlier if attempts.knows_more(earlier.weakest, last.weakest) else None


def resumed(path: Path, keys: Mapping[str, Any]) -> tuple[Path, Settings]:
    """The attempt to go on with. Once a precision is taken off, the time that it had planned is not run."""
    before = settings_in(folder := attempts.in_run(path)[-1])
    settings = changed(before, keys, FREE_KEYS)
    if settings.time != before.time and settings.langevin.longest == before.langevin.longest:
        return folder, replace(settings, langevin=replace(settings.langevin, longest=None))
    if not before.goal or settings.goal:
        return folder, settings
    earlier = ahead_of(path, found := read(folder, before))
    if earlier and earlier.weakest.settings.process.averaged < before.process.averaged:
        attempts.discard(folder)  # it has only repeated a part of the earlier one
        folder, found = attempts.in_run(path)[-1], earlier
        settings = changed(earlier.begun[0].settings, keys, FREE_KEYS)
    if found.begun[0].gives_errors:
        rows = min(level.survey.kept // settings.process.replicas for level in found.begun[0].begun)
        settings = settings.lasting(min(settings.time, float(f"{max(rows, 1) * settings.process.measure_every:.12g}")))
    write_settings(folder, settings)
    return folder, settings


def need_of(found: Strengths) -> Need | Remedy:
    return planning.in_all(found, criteria.load(found.begun[0].folder, found.begun[0].rows))


def read(path: Path, run: Settings) -> Strengths:
    return with_weaker(path, _trial_in(path, run))


def _trial_in(path: Path, run: Settings) -> Trial:
    count = levels.count_in(path, run)
    each = [levels.settings_of(run, level, count) for level in range(count)]
    return Trial([Level(one, levels.history_of(levels.folder_of(path, k), one)) for k, one in enumerate(each)])


def with_weaker(
    path: Path, first: Trial, advance: Callable[[Strengths, Path, Settings], Trial | None] = lambda *_: None
) -> Strengths:
    """The repeats that the run calls for. Each is read, unless advance(those before, folder, settings) runs it."""
    found = Strengths([first])
    while found.need_another:
        folder = strengths.folder_of(path, number := len(found.begun))
        settings = _weakened(folder, first.settings, number)
        if not (trial := advance(found, folder, settings)) and not folder.exists():
            break
        found = Strengths([*found.begun, trial or _trial_in(folder, settings)])
    return found


def _weakened(folder: Path, run: Settings, number: int) -> Settings:
    """It may have found a longer time of its own."""
    settings = strengths.settings_of(run, number)
    if not ((settings.goal or settings.langevin.longest) and (folder / directory.RUN_FILE).exists()):
        return settings
    return settings.lasting(max(run.time, settings_in(folder).time))
