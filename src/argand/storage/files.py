"""Files that a kill or a full disk cannot leave half written, and the stamp that our HDF5 files carry."""

import errno
import fcntl
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, Self

import h5py
import numpy as np

from argand.errors import CannotRead, DamagedFile, InputError
from argand.version import __version__

FORMAT_VERSION = 1
LEVEL = "level0"  # the group that holds the process at the run file's step
UNFINISHED = ".part"
UNSUPPORTED = errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, 524  # by a file system; the last is the kernel's own ENOTSUPP


def safe(name: str) -> str:
    """A user's name, as that of a file or a dataset."""
    return re.sub(r"[%/]|^\.", lambda found: f"%{ord(found[0]):02X}", name)


@contextmanager
def replacing(path: Path, keep_as: Path | None = None) -> Iterator[BinaryIO]:
    """What is written takes the place of `path` only once it is all on the disk. The old file may be kept."""
    aside = path.with_name(path.name + UNFINISHED)
    try:
        with aside.open("w+b") as file:
            yield file
            file.flush()
            _sync(file.fileno())
        if keep_as and path.exists():
            path.replace(keep_as)
        aside.replace(path)
    finally:
        aside.unlink(missing_ok=True)
    with suppress(PermissionError):  # one may be allowed to write to a folder, and not to open it
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            _sync(folder)
        finally:
            os.close(folder)


def _sync(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (*UNSUPPORTED, errno.EBADF):  # which some give for a folder
            raise


class _Sheltered:
    """A file that keeps its first error for the end. If h5py meets one while it closes, it raises SystemError."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._error: OSError | None = None

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(self._call, getattr(self._file, name))

    def _call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return 0 if self._error else method(*arguments)
        except OSError as error:
            self._error = error
            return 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._error:
            raise self._error


@contextmanager
def writing(path: Path, kind: str, run_file: str, keep_as: Path | None = None) -> Iterator[h5py.Group]:
    with (
        replacing(path, keep_as) as file,
        _Sheltered(file) as sheltered,
        h5py.File(sheltered, "w", libver=("v110", "v110"), rdcc_nbytes=0) as root,
    ):
        stamp = {"format": f"argand-{kind}", "argand_version": __version__, "run_file": run_file}
        root.attrs.update({name: np.bytes_(text.encode()) for name, text in stamp.items()})  # fixed length: checksummed
        root.attrs["format_version"] = FORMAT_VERSION
        yield root.create_group(LEVEL)


def put(level: h5py.Group, name: str, array: np.ndarray, packed: bool = False) -> None:
    """In one chunk, with a checksum."""
    filters = {"chunks": array.shape, "fletcher32": True} | ({"compression": 1} if packed else {})
    level.create_dataset(name, data=array, **(filters if array.size else {}))


@contextmanager
def reading_from(path: Path) -> Iterator[None]:
    """What the system refuses is not damage."""
    try:
        yield
    except FileNotFoundError:
        raise DamagedFile(f"{path} is missing") from None
    except OSError as error:
        raise CannotRead(f"cannot read {path}: {error.strerror or error}") from None


def names_in(folder: Path) -> list[str]:
    """Unlike a glob, it does not take a folder that cannot be read for an empty one."""
    with reading_from(folder), suppress(FileNotFoundError):
        return os.listdir(folder)
    return []


@contextmanager
def reading(path: Path) -> Iterator[h5py.Group]:
    """Through Python's own file, so that HDF5 neither locks it nor minds who else has it open."""
    with reading_from(path), path.open("rb") as file:
        try:
            with h5py.File(file) as root:
                if "format_version" not in root.attrs:
                    raise DamagedFile(f"{path} is HDF5, but was not written by argand")
                if root.attrs["format_version"] > FORMAT_VERSION:
                    raise InputError(
                        f"{path} was written by argand {root.attrs['argand_version'].decode()}: upgrade to read it"
                    )
                yield root[LEVEL]
        except (OSError, KeyError, RuntimeError, OverflowError) as error:
            if getattr(error, "errno", None) not in (None, errno.EINVAL):  # which a seek to a wild address gives
                raise
            if "memory allocation failed" in str(error):
                raise CannotRead(f"cannot read {path}: there is too little memory") from None
            if _is_being_written(file):
                raise CannotRead(f"cannot read {path}: another program has it open for writing") from None
            raise DamagedFile(f"{path} is damaged: {error}") from None


def _is_being_written(file: BinaryIO) -> bool:
    """HDF5 holds an exclusive lock for that long."""
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def arrays_in(group: h5py.Group) -> dict[str, np.ndarray]:
    """By name, since h5py's items() gives None for one that is damaged."""
    return {name: group[name][:] for name in group}


def run_file_of(level: h5py.Group) -> str:
    return level.file.attrs["run_file"].decode()
