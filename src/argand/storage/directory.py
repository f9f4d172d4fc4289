"""A run's directory: choosing it, and keeping a second job out of it."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from argand.errors import InputError
from argand.storage.files import UNFINISHED

RUN_FILE, HISTORY, LOCK = "run.toml", "history", "lock"


def _refuse_if_used(path: Path) -> None:
    """What a job leaves when it is killed before it has written anything does not count."""
    if (path / RUN_FILE).exists():
        raise InputError(f"{path} already holds a run: resume it, or choose another directory")
    if path.exists() and not (path.is_dir() and {p.name for p in path.iterdir()} <= {LOCK, RUN_FILE + UNFINISHED}):
        raise InputError(f"{path} exists and is not an empty directory: choose another")


def fresh(kind: str) -> Path:
    """A new directory under runs/, named for the model and the time."""
    stem = f"{kind}-{time.strftime('%Y%m%d-%H%M%S')}"
    Path("runs").mkdir(exist_ok=True)
    for number in count(1):
        with suppress(FileExistsError):
            (path := Path("runs", stem if number == 1 else f"{stem}-{number}")).mkdir()
            break
    return path


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The system holds the lock for the process, so a kill never leaves a stale one. Readers need none."""
    with (path / LOCK).open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another job is running in {path}") from None
        yield


@contextmanager
def claimed(path: Path) -> Iterator[Path]:
    """A directory for a new run, made and locked."""
    _refuse_if_used(path)
    path.mkdir(parents=True, exist_ok=True)
    with locked(path):
        _refuse_if_used(path)
        yield path
