"""Keeps Numba's cache sound and small. Numba has no checksums, so it would run code with a flipped bit, and it removes
nothing. It takes a missing file for a miss, so any job may remove any file at any time."""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

_UNUSED = 30 * 86400  # seconds


@contextmanager
def sealed(folder: Path, name: str) -> Iterator[None]:
    """Around Numba's loading or compiling of a function. Its files are removed first, unless they match their seal."""
    seal, files = folder / f"{name}.nbs", _files(folder, name)
    if not (intact := _matches(seal, files)):
        _remove_unused(folder)
        for path in files:
            path.unlink(missing_ok=True)
    yield
    with suppress(OSError):
        if intact:
            for path in seal, *files:
                os.utime(path)
        elif files := _files(folder, name):
            seal.write_bytes(_digest(files))


def _matches(seal: Path, files: list[Path]) -> bool:
    with suppress(OSError):
        return seal.read_bytes() == _digest(files)
    return False


def _files(folder: Path, name: str) -> list[Path]:
    """The index and the code."""
    return sorted(folder / file for file in os.listdir(folder) if name in file and file.endswith((".nbi", ".nbc")))


def _digest(files: list[Path]) -> bytes:
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).digest()


@cache
def _remove_unused(folder: Path) -> None:
    """Such as the kernels of earlier versions. Numba gives each folder of sources a cache folder of its own."""
    for path in folder.glob("*.nb[ics]*"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _UNUSED:
                path.unlink()
