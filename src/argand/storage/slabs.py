"""Configurations on their way to and from HDF5, in slabs."""

import math
from collections.abc import Iterator
from typing import Protocol

import h5py
import numpy as np

from argand.lattice.fields import Slab

_SLAB_BYTES = 2**20


class Configurations(Protocol):
    """Of the shape [replica, site, component] or [replica, site, direction, row, column]; indexed by the first two."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, at: Slab, /) -> np.ndarray: ...
    def __setitem__(self, at: Slab, values: np.ndarray, /) -> None: ...


def slab_sites(*site_shape: int) -> int:
    return max(1, _SLAB_BYTES // (16 * math.prod(site_shape)))


def _slab_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    replicas, volume, sites = *shape[:2], slab_sites(*shape[2:])
    return min(replicas, max(1, sites // volume)), -(-volume // -(-volume // sites))


def slabs(shape: tuple[int, ...]) -> Iterator[tuple[slice, slice]]:
    replicas, sites = _slab_shape(shape)
    for replica in range(0, shape[0], replicas):
        for site in range(0, shape[1], sites):
            yield slice(replica, replica + replicas), slice(site, site + sites)


def stored_in(level: h5py.Group) -> h5py.Dataset:
    return level["variables" if "variables" in level else "links"]


def store(level: h5py.Group, values: Configurations, replicas: range, lattice: tuple[int, ...]) -> None:
    shape, name = (len(replicas), *values.shape[1:]), "variables" if len(values.shape) == 3 else "links"
    stored = level.create_dataset(name, shape, complex, chunks=(*_slab_shape(shape), *shape[2:]), fletcher32=True)
    stored.attrs["lattice"] = lattice
    for some, sites in slabs(shape):
        stored[some, sites] = values[slice(replicas[some].start, replicas[some].stop), sites]
