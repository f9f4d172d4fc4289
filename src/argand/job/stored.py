"""A run as its directory has it: its settings, its levels and its weaker repeats."""

from collections.abc import Callable, Mapping
from contextlib import suppress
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
    found = result(path, read(last := attempts.in_run(path)[-1], settings_in(last)))
    settings = changed(stored := found.settings, keys, _REPORT_KEYS)
    if settings.process.limit > stored.process.limit:
        raise InputError(f"cooling.limit can only be lowered: replicas were retired at {stored.process.limit:g}")
    if settings == stored:
        return found
    return Result(path, read(found.strengths.begun[0].folder, settings), finished=found.finished)  # by its own cut


def result(path: Path, last: Strengths, trouble: Check | None = None) -> Result:
    """Of the last attempt, unless the one before knows more."""
    earlier = ahead_of(path, last)
    return Result(path, earlier or last, trouble, False if earlier else None)


def ahead_of(path: Path, last: Strengths) -> Strengths | None:
    if len(folders := attempts.in_run(path)) < 2 or last.weakest.measured:
        return None
    earlier = read(folders[-2], settings_in(folders[-2]))
    return earlier if attempts.knows_more(earlier.weakest, last.weakest) else None


def resumed(path: Path, keys: Mapping[str, Any]) -> tuple[Path, Settings]:
    """The attempt to go on with. A time that is given is not lengthened, unless a bound is given with it."""
    before = settings_in(folder := attempts.in_run(path)[-1])
    settings = changed(before, keys, FREE_KEYS)
    if before.goal and not settings.goal:
        folder, before = _without_goal(path, read(folder, before))
        settings = changed(before, keys, FREE_KEYS)
    given = runfile.with_keywords(before.model.tables(), keys).get("langevin", {})
    if given.get("time") and "longest" not in given:
        settings = settings.having(longest=None)
    return folder, settings


def _without_goal(path: Path, found: Strengths) -> tuple[Path, Settings]:
    """The time that a precision had planned is not run, nor is an attempt that has only repeated the one before."""
    earlier = ahead_of(path, found)
    if earlier and earlier.weakest.settings.process.averaged < found.weakest.settings.process.averaged:
        attempts.discard(found.begun[0].folder)
        found = earlier
    planned = found.begun[0].settings
    counting = [level for trial in found.begun if trial.gives_errors for level in trial.levels]
    rows = (level.survey.kept // planned.process.replicas for level in counting)
    time = float(f"{min([planned.time, *(count * planned.process.measure_every for count in rows)]):.12g}")
    for trial in reversed(found.begun):
        write_settings(trial.folder, settings := trial.settings.having(time=time, longest=None, precision=None))
    return attempts.in_run(path)[-1], settings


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
    return settings.having(time=max(run.time, settings_in(folder).time))
