"""Checkpoints: all that a run needs to go on, in an order that no layout changes."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from argand.errors import DamagedFile
from argand.storage.files import arrays_in, put, reading, run_file_of, writing
from argand.storage.slabs import Configurations, slabs, store, stored_in

NEWEST, PREVIOUS = "checkpoint.h5", "checkpoint.previous.h5"


def save(
    folder: Path,
    run_file: str,
    values: Configurations,
    lattice: tuple[int, ...],
    clocks: Mapping[str, np.ndarray],
    rows: int,
) -> None:
    """The one before it is kept."""
    with writing(folder / NEWEST, "checkpoint", run_file, keep_as=folder / PREVIOUS) as level:
        level.attrs["rows"] = rows
        for name, clock in clocks.items():
            put(level, f"replicas/{name}", clock)
        store(level, values, range(values.shape[0]), lattice)


def load(path: Path, values: Configurations, replicas: int | None = None) -> tuple[str, dict[str, np.ndarray], int]:
    """Fills the configurations, and returns the run file, the clocks, and the length of the history.

    They may be only the first of so many `replicas`.
    """
    with reading(path) as level:
        if stored_in(level).shape != (replicas or values.shape[0], *values.shape[1:]):
            raise DamagedFile(f"{path} belongs to another run")
        found = run_file_of(level), arrays_in(level["replicas"]), int(level.attrs["rows"])
    for at, slab in _slabs_in(path, values.shape):  # what fails out here is no fault of the file
        values[at] = slab
    return found


def _slabs_in(path: Path, shape: tuple[int, ...]) -> Iterator[tuple[tuple[slice, slice], np.ndarray]]:
    with reading(path) as level:
        for some, sites in slabs(shape):
            yield (some, sites), stored_in(level)[some.start : min(some.stop, shape[0]), sites]


def verified(path: Path) -> int | None:
    """Its row, if all of it can be read."""
    with suppress(DamagedFile), reading(path) as level:
        arrays_in(level["replicas"])
        for slab in slabs(stored_in(level).shape):
            stored_in(level)[slab]
        return int(level.attrs["rows"])
    return None


def newest_first(folder: Path) -> list[Path]:
    return [path for path in (folder / NEWEST, folder / PREVIOUS) if path.exists()]


def reached(folder: Path) -> int | None:
    """The row of the newest that can say."""
    for path in newest_first(folder):
        with suppress(DamagedFile), reading(path) as level:
            return int(level.attrs["rows"])
    return None
