"""One run in its directory: beginning it, going on with it, and reading it."""

import time
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from argand.errors import DamagedFile, InputError
from argand.job import configurations, runfile
from argand.job.driver import Driver
from argand.job.resources import Hardware
from argand.job.result import Result
from argand.job.schedule import Schedule
from argand.job.settings import FREE_KEYS, Settings
from argand.job.spread import Spread
from argand.job.stopping import Stop
from argand.job.world import World
from argand.report.progress import watching
from argand.storage import checkpoint, directory
from argand.storage.history import StoredHistory, started_with
from argand.version import __version__

_REPORT_KEYS = ("langevin.thermalise", "cooling.limit")


@dataclass(frozen=True)
class Job:
    """Where runs are carried out, and until when."""

    world: World
    hardware: Hardware
    stop: Stop
    progress: bool

    def admit(self, *runs: Settings) -> None:
        """Refuses what cannot be run, before anything is written."""
        processes = [settings.process for settings in runs]
        for settings in runs:
            settings.model.check_runnable(settings.process.cooled)
            Spread(settings.process, self.hardware, self.world)
        for name in dict.fromkeys(name for settings in runs for name in settings.unused_parameters()):
            warnings.warn(f"model.parameters.{name} is never used", stacklevel=1)
        for process in {
            (p.start, p.model.shape, p.model.site_shape, p.unitary, p.replicas): p
            for p in processes
            if p.starts_from_file
        }.values():
            configurations.verify_start(self.world, process)

    def begin(self, path: Path | None, settings: Settings) -> Result:
        self.admit(settings)
        with directory.claimed(path, settings.model.kind) as path:
            _write_run_file(path, settings)
            return self._go_on(path, settings)

    def resume(self, path: Path, keys: Mapping[str, Any]) -> Result:
        stored_settings(path)
        with directory.locked(path):
            settings = _changed(stored_settings(path), keys, FREE_KEYS)
            return self._go_on(path, settings)

    def _go_on(self, path: Path, settings: Settings) -> Result:
        began, history = time.monotonic(), history_of(path, settings)
        at_its_end = checkpoint.reached(path) in (None, history.shape[0]) and Schedule(settings).finished(history)
        if at_its_end or (history.last["age"] < 0).any():
            return Result(path, settings, history)
        settings.model.check_runnable(cooled=False)
        self.stop.minutes = settings.langevin.minutes
        with watching(path, settings.process.measure_every, settings.model.observed, self.progress) as watch:
            settings = settings.limited()
            ensemble = Spread(settings.process, self.hardware, self.world)
            rows = _restore(path, settings, ensemble, history.shape[0])
            if rows is None:
                ensemble.start()
                if settings.process.starts_from_file:
                    configurations.load_start(ensemble)
            if settings != stored_settings(path):
                _write_run_file(path, settings)
            return Driver(path, settings, ensemble, history.first(rows or 0), self.stop, began).run(
                watch, new=rows is None
            )


def report(path: Path, keys: Mapping[str, Any]) -> Result:
    stored = stored_settings(path)
    settings = _changed(stored, keys, _REPORT_KEYS)
    if settings.process.limit > stored.process.limit:
        raise InputError(f"cooling.limit can only be lowered: replicas were retired at {stored.process.limit:g}")
    return Result(path, settings, history_of(path, settings), planned=stored)


def _restore(path: Path, settings: Settings, ensemble: Spread, rows_stored: int) -> int | None:
    """Puts the ensemble where the newest sound checkpoint is, and says at which row. None if the run has not begun."""
    damage = []
    for file in checkpoint.newest_first(path):
        try:
            run_file, clocks, rows = checkpoint.load(file, ensemble.configurations())
        except DamagedFile as error:
            damage.append((file, error))
            continue
        settings.refuse_changes_from(Settings.read(runfile.parse(run_file, str(file))))
        if rows > rows_stored:
            raise DamagedFile(
                f"{path / directory.HISTORY} has lost rows: it has {rows_stored}, and {file} is at {rows}"
            )
        for damaged, reason in damage:
            warnings.warn(f"{reason}. Going on from {file.name}, to the same result.", stacklevel=1)
            damaged.replace(damaged.with_suffix(".damaged"))
        ensemble.restore(clocks)
        return rows
    if damage or rows_stored:
        cause = damage[0][1] if damage else f"{path} has no checkpoint"
        raise DamagedFile(f"{cause}. `report` still reads the run, and running {path / directory.RUN_FILE} repeats it.")
    return None


def stored_settings(path: Path) -> Settings:
    if not (path / directory.RUN_FILE).is_file():
        raise InputError(f"{path} is not a run directory: it has no {directory.RUN_FILE}")
    original = started_with(path / directory.HISTORY)  # first: a starting job writes the run file before this
    settings = Settings.read(runfile.load(path / directory.RUN_FILE))
    if original:
        settings.refuse_changes_from(Settings.read(runfile.parse(original, str(path))))
    return settings.resolved()


def _changed(stored: Settings, keys: Mapping[str, Any], allowed: tuple[str, ...]) -> Settings:
    settings = Settings.read(runfile.with_keywords(stored.tables(), keys)).resolved()
    settings.refuse_changes_from(stored, allowed)
    return settings


def history_of(path: Path, settings: Settings) -> StoredHistory:
    return StoredHistory.open(path.absolute() / directory.HISTORY, settings.process.row, settings.process.replicas)


def _write_run_file(path: Path, settings: Settings) -> None:
    directory.write_text(path / directory.RUN_FILE, f"# Resolved by argand {__version__}\n{settings.text()}")
