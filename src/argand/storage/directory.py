"""The directory of a run or a scan: choosing it, and keeping a second job out of it."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from argand.errors import CannotWrite, InputError
from argand.storage import lock
from argand.storage.files import UNFINISHED, names_in, replacing

RUN_FILE, SCAN_FILE, HISTORY, CONFIGURATIONS = "run.toml", "scan.toml", "history", "configurations"
CRITERIA, REPORT, EIGENVALUES = "criteria.json", "report.html", "eigenvalues.h5"
DIRAC, EXAMINATION, REMEDIES = "dirac.h5", "examination.h5", "remedies.json"


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    lock.refuse_if_lost(path)
    try:
        yield
    except OSError as error:
        raise CannotWrite(f"cannot write to {path}: {error.strerror or error}") from None


def write_text(path: Path, text: str) -> None:
    with writing_to(path), replacing(path) as file:
        file.write(text.encode())


def refuse_unless_begun(path: Path, file: str) -> None:
    """A user's own file may have the name of ours. A job leaves its lock first, and a copy may have only the rest."""
    kind, traces = ("run", f"{HISTORY}/*.h5") if file == RUN_FILE else ("scan", f"*=*/{RUN_FILE}")
    if not path.is_dir() or file not in (names := names_in(path)):
        raise InputError(f"{path} is not a {kind} directory: it has no {file}")
    if lock.LOCK not in names and not any(path.glob(traces)):
        raise InputError(
            f"{path} is not a {kind} directory: it has a {file}, but no job has begun there. "
            f"`argand {kind} {path / file}` starts one elsewhere"
        )


def _refuse_if_used(path: Path) -> None:
    """What a job leaves when it is killed before it has written anything does not count."""
    if (path / lock.LOCK).exists() and ((path / RUN_FILE).exists() or (path / SCAN_FILE).exists()):
        raise InputError(f"{path} already holds a run: resume it, or choose another directory")
    harmless = {RUN_FILE + UNFINISHED, SCAN_FILE + UNFINISHED}
    if path.exists() and not (path.is_dir() and all(name in harmless or lock.owns(name) for name in names_in(path))):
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
    with ExitStack() as stack:
        with writing_to(path):
            lock.take(path, stack)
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
