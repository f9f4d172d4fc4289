"""Keeps a second job out of a directory, by nothing that a kill can leave in the way. Readers need no lock."""

import errno
import os
import time
import warnings
from contextlib import ExitStack, suppress
from pathlib import Path

import filelock

from argand.errors import InputError
from argand.storage.files import UNSUPPORTED

LOCK, LEASE = "lock", "lock.lease"
_BEAT, _TERM = 1.0, 30.0  # seconds between the renewals of a lease, and until it lapses
_leases: dict[Path, "filelock.SoftFileLease"] = {}  # that this process has taken


def owns(name: str) -> bool:
    return name == LOCK or name.startswith(LEASE)


def take(path: Path, until: ExitStack) -> None:
    """The system's lock, which ends with the process. Where this node or another has none, a lease."""
    try:
        until.enter_context(filelock.FileLock(path / LOCK, blocking=False, fallback_to_soft=False))
        if not (path / LEASE).exists():
            return
    except filelock.Timeout:
        raise _busy(path) from None
    except OSError as error:
        if error.errno not in (*UNSUPPORTED, errno.ENOLCK):
            raise
    lease = filelock.SoftFileLease(path / LEASE, lease_duration=_TERM, heartbeat_interval=_BEAT, thread_local=False)
    _wait_for(lease, path)
    until.callback(lease.release)
    _leases[path.absolute()] = lease
    until.callback(_leases.pop, path.absolute())


def _wait_for(lease: "filelock.SoftFileLease", path: Path) -> None:
    """The library takes it at once from a dead process of this node, and from another node when it has lapsed."""
    began, first, said = time.monotonic(), _renewed(path), False
    while True:
        with suppress(filelock.Timeout):
            lease.acquire(timeout=2 * _BEAT)
            return
        if _renewed(path) not in (first, None):
            raise _busy(path)
        if not said:
            warnings.warn(
                f"waiting {_TERM:g} s for the lock on {path} to lapse: its job seems to be gone", stacklevel=1
            )
            said = True
        if time.monotonic() - began > 2 * _TERM:  # an empty one, as a power cut leaves, never lapses by itself
            (path / LEASE).unlink(missing_ok=True)


def _renewed(path: Path) -> int | None:
    """Opening it makes NFS ask its server."""
    with suppress(FileNotFoundError), (path / LEASE).open("rb") as file:
        return os.fstat(file.fileno()).st_mtime_ns
    return None


def _busy(path: Path) -> InputError:
    return InputError(f"another job is running in {path}")


def refuse_if_lost(place: Path) -> None:
    """Before each write. A job that was suspended for longer than its lease may wake to find another in its place."""
    for path, lease in list(_leases.items()):
        if place.absolute().is_relative_to(path) and lease.token != getattr(lease.owner, "token", None):
            raise InputError(f"this job has lost its lock on {path}, and writes no more: another may be running there")
