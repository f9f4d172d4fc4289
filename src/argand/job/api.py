"""run, resume and report: the commands, and the same from Python."""

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from argand.dynamics.ensemble import Ensemble
from argand.errors import DamagedFile, InputError
from argand.job import resources, runfile
from argand.job.driver import Driver, Stop, stoppable
from argand.job.result import Result
from argand.job.settings import Settings
from argand.models import LinkModel
from argand.report.progress import watching
from argand.storage import checkpoint, directory
from argand.storage.files import replacing
from argand.storage.history import StoredHistory, started_with
from argand.version import __version__

Place: TypeAlias = str | os.PathLike[str]
_REPORT_KEYS = ("langevin.thermalise", "cooling.limit")


def run(
    source: Place | LinkModel | Mapping[str, Any],
    /,
    *,
    out: Place | None = None,
    threads: int | None = None,
    device: str = "cpu",
    progress: bool = True,
    **keys: Any,
) -> Result:
    """Runs a run file, a dictionary of its tables, or a model. `keys` are those of the run file, such as time=200.

    The run is stored in `out`, or else in a new directory under runs/.
    """
    if isinstance(source, LinkModel):
        source = {"model": source.written()}
    tables = runfile.checked(source) if isinstance(source, Mapping) else runfile.load(Path(source))
    settings = Settings.read(runfile.changed(tables, runfile.from_keywords(keys))).resolved()
    resources.ensemble(settings.process, threads, device)
    with stoppable(settings.langevin.minutes) as stop, ExitStack() as held:
        with _writing_to(out or "runs"):
            path = held.enter_context(directory.claimed(Path(out) if out else directory.fresh(settings.model.kind)))
            _write_run_file(path, settings)
        return _go_on(path, settings, threads, device, progress, stop)


def resume(
    path: Place, /, *, threads: int | None = None, device: str = "cpu", progress: bool = True, **keys: Any
) -> Result:
    """Goes on with a run that was stopped or killed, or extends it to a longer `time`."""
    path = Path(path)
    _stored_settings(path)
    with ExitStack() as held:
        with _writing_to(path):
            held.enter_context(directory.locked(path))
        stored = _stored_settings(path)
        settings = _changed(stored, keys)
        settings.refuse_changes_from(stored)
        with stoppable(settings.langevin.minutes) as stop:
            return _go_on(path, settings, threads, device, progress, stop)


def report(path: Place, /, **keys: Any) -> Result:
    """Analyses a run, also while it is running, and with another `thermalise` or a lower `limit`. Writes nothing."""
    stored = _stored_settings(Path(path))
    settings = _changed(stored, keys)
    settings.refuse_changes_from(stored, _REPORT_KEYS)
    if settings.process.limit > stored.process.limit:
        raise InputError(f"cooling.limit can only be lowered: replicas were retired at {stored.process.limit:g}")
    return Result(Path(path), settings, _history(Path(path), settings))


def _go_on(path: Path, settings: Settings, threads: int | None, device: str, progress: bool, stop: Stop) -> Result:
    history = _history(path, settings)
    if (history.last["age"] < 0).any():
        return Result(path, settings, history)
    with watching(path, settings.process.measure_every, settings.model.observables, progress) as watch:
        settings = settings.limited()
        ensemble = resources.ensemble(settings.process, threads, device)
        history = history.first(_restore(path, settings, ensemble, history.shape[0]))
        with _writing_to(path):
            _write_run_file(path, settings)
        ensemble.compile()
        return Driver(path, settings, ensemble, history, stop).run(watch)


def _restore(path: Path, settings: Settings, ensemble: Ensemble, rows_stored: int) -> int:
    """Puts the ensemble where the newest sound checkpoint is, or at the start, and says at which row that is."""
    damage = []
    for file in checkpoint.newest_first(path):
        try:
            run_file, clocks, rows = checkpoint.load(file, ensemble.links)
        except DamagedFile as error:
            damage.append((file, error))
            continue
        settings.refuse_changes_from(Settings.read(runfile.parse(run_file, str(file))))
        if rows > rows_stored:
            raise DamagedFile(
                f"{path / directory.HISTORY} has lost rows: it has {rows_stored}, and {file} is at {rows}"
            )
        for damaged, reason in damage:
            warnings.warn(f"{reason}. Going on from {file.name}, to the same result.", stacklevel=4)
            damaged.replace(damaged.with_suffix(".damaged"))
        ensemble.set_clocks(clocks)
        return rows
    if damage:
        raise DamagedFile(f"{damage[0][1]}. Remove it to repeat the run from its start; `report` works without it.")
    ensemble.start()
    return 0


def _stored_settings(path: Path) -> Settings:
    if not (path / directory.RUN_FILE).is_file():
        raise InputError(f"{path} is not a run directory: it has no {directory.RUN_FILE}")
    original = started_with(path / directory.HISTORY)  # first: a starting job writes the run file before this
    settings = Settings.read(runfile.load(path / directory.RUN_FILE)).resolved()
    if original:
        settings.refuse_changes_from(Settings.read(runfile.parse(original, str(path))))
    return settings


def _changed(settings: Settings, keys: Mapping[str, Any]) -> Settings:
    return Settings.read(runfile.changed(settings.tables(), runfile.from_keywords(keys))).resolved()


def _history(path: Path, settings: Settings) -> StoredHistory:
    return StoredHistory.open(path.absolute() / directory.HISTORY, settings.process.row, settings.process.replicas)


def _write_run_file(path: Path, settings: Settings) -> None:
    with replacing(path / directory.RUN_FILE) as file:
        file.write(f"# Resolved by argand {__version__}\n{settings.text()}".encode())


@contextmanager
def _writing_to(path: Place) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write to {path}: {error.strerror}") from None
