"""Checkpoints: all that a run needs to go on, in an order that no layout changes, streamed in slabs."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Protocol

import numpy as np

from argand.errors import DamagedFile
from argand.storage.files import reading, run_file_of, writing

NEWEST, PREVIOUS = "checkpoint.h5", "checkpoint.previous.h5"
_SLAB_BYTES = 2**20


class Links(Protocol):
    """Indexed by [replicas, sites]."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, at: tuple[slice, slice], /) -> np.ndarray: ...
    def __setitem__(self, at: tuple[slice, slice], matrices: np.ndarray, /) -> None: ...


def _slab_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    sites = _SLAB_BYTES // (16 * math.prod(shape[2:]))
    return min(shape[0], max(1, sites // shape[1])), -(-shape[1] // -(-shape[1] // sites))


def _slabs(shape: tuple[int, ...]) -> Iterator[tuple[slice, slice]]:
    replicas, sites = _slab_shape(shape)
    for replica in range(0, shape[0], replicas):
        for site in range(0, shape[1], sites):
            yield slice(replica, replica + replicas), slice(site, site + sites)


def save(folder: Path, run_file: str, links: Links, clocks: Mapping[str, np.ndarray], rows: int) -> None:
    """The one before it is kept."""
    with writing(folder / NEWEST, "checkpoint", run_file, keep_as=folder / PREVIOUS) as level:
        level.attrs["rows"] = rows
        for name, values in clocks.items():
            level.create_dataset(f"replicas/{name}", data=values, fletcher32=True)
        chunks = (*_slab_shape(links.shape), *links.shape[2:])
        stored = level.create_dataset("links", links.shape, complex, chunks=chunks, fletcher32=True)
        for slab in _slabs(links.shape):
            stored[slab] = links[slab]


def load(path: Path, links: Links) -> tuple[str, dict[str, np.ndarray], int]:
    """Fills the links, and returns the run file, the clocks, and the length of the history."""
    with reading(path) as level:
        if level["links"].shape != links.shape:
            raise DamagedFile(f"{path} belongs to another run")
        for slab in _slabs(links.shape):
            links[slab] = level["links"][slab]
        clocks = {name: values[:] for name, values in level["replicas"].items()}
        return run_file_of(level), clocks, int(level.attrs["rows"])


def newest_first(folder: Path) -> list[Path]:
    return [path for path in (folder / NEWEST, folder / PREVIOUS) if path.exists()]
