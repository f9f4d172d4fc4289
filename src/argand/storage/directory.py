"""The directory of a run or a scan: choosing it, and keeping a second job out of it."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from argand.errors import CannotWrite, InputError
from argand.storage.files import UNFINISHED, replacing

RUN_FILE, SCAN_FILE, HISTORY, CONFIGURATIONS, LOCK = "run.toml", "scan.toml", "history", "configurations", "lock"
CRITERIA, REPORT, EIGENVALUES = "criteria.json", "report.html", "eigenvalues.h5"
DIRAC, EXAMINATION = "dirac.h5", "examination.h5"


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CannotWrite(f"cannot write to {path}: {error.strerror or error}") from None


def write_text(path: Path, text: str) -> None:
    with writing_to(path), replacing(path) as file:
        file.write(text.encode())


def _refuse_if_used(path: Path) -> None:
    """What a job leaves when it is killed before it has written anything does not count."""
    if (path / RUN_FILE).exists() or (path / SCAN_FILE).exists():
        raise InputError(f"{path} already holds a run: resume it, or choose another directory")
    harmless = {LOCK, RUN_FILE + UNFINISHED, SCAN_FILE + UNFINISHED}
    if path.exists() and not (path.is_dir() and {entry.name for entry in path.iterdir()} <= harmless):
        raise InputError(f"{path} exists and is not an empty directory: choose another")


def _fresh(name: str) -> Path:
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    Path("runs").mkdir(exist_ok=True)
    for number in count(1):
        with suppress(FileExistsError):
            (path := Path("runs", stem if number == 1 else f"{stem}-{number}")).mkdir()
            break
    return path


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The system holds the lock for the process, so a kill never leaves a stale one. Readers need none."""
    with writing_to(path):
        file = (path / LOCK).open("a")
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another job is running in {path}") from None
        except OSError as error:
            raise InputError(f"cannot lock {path}, so a second job could not be kept out: {error.strerror}") from None
        yield


@contextmanager
def claimed(path: Path | None, name: str) -> Iterator[Path]:
    """A directory for something new, made and locked. With no path it is under runs/, by the name and the time."""
    with writing_to(path or Path("runs")):
        path = path or _fresh(name)
        _refuse_if_used(path)
        path.mkdir(parents=True, exist_ok=True)
    with locked(path):
        _refuse_if_used(path)
        yield path
