"""A run as its directory has it: its settings, its levels and its weaker repeats."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from argand.errors import CannotRead, DamagedFile, InputError
from argand.job import criteria, levels, planning, runfile, strengths
from argand.job.levels import Level
from argand.job.planning import Need
from argand.job.result import Result
from argand.job.settings import Settings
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
    stored = settings_in(path)
    settings = changed(stored, keys, _REPORT_KEYS)
    if settings.process.limit > stored.process.limit:
        raise InputError(f"cooling.limit can only be lowered: replicas were retired at {stored.process.limit:g}")
    if settings == stored:
        return Result(path, read(path, stored))
    finished = need_of(path, read(path, stored)) is Need.NOTHING  # a run is planned by its own cut
    return Result(path, read(path, settings), finished=finished)


def need_of(path: Path, found: Strengths) -> Need:
    return planning.in_all(found, criteria.load(path, found.begun[0].rows))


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
    """Under `precision` it may have found a longer time of its own."""
    settings = strengths.settings_of(run, number)
    if not (settings.langevin.precision and (folder / directory.RUN_FILE).exists()):
        return settings
    return settings.lasting(max(run.time, settings_in(folder).time))
