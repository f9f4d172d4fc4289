"""Links on their way to and from HDF5, in slabs."""

from collections.abc import Iterator
from typing import Protocol

import h5py
import numpy as np

from argand.lattice.fields import Slab

_SLAB_BYTES = 2**20


class Links(Protocol):
    """Of the shape [replica, site, direction, row, column], and indexed by the first two."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, at: Slab, /) -> np.ndarray: ...
    def __setitem__(self, at: Slab, matrices: np.ndarray, /) -> None: ...


def slab_sites(dimensions: int, colours: int) -> int:
    return _SLAB_BYTES // (16 * dimensions * colours**2)


def _slab_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    replicas, volume, sites = *shape[:2], slab_sites(*shape[2:4])
    return min(replicas, max(1, sites // volume)), -(-volume // -(-volume // sites))


def slabs(shape: tuple[int, ...]) -> Iterator[tuple[slice, slice]]:
    replicas, sites = _slab_shape(shape)
    for replica in range(0, shape[0], replicas):
        for site in range(0, shape[1], sites):
            yield slice(replica, replica + replicas), slice(site, site + sites)


def store(level: h5py.Group, links: Links, replicas: range, lattice: tuple[int, ...]) -> None:
    shape = (len(replicas), *links.shape[1:])
    stored = level.create_dataset("links", shape, complex, chunks=(*_slab_shape(shape), *shape[2:]), fletcher32=True)
    stored.attrs["lattice"] = lattice
    for some, sites in slabs(shape):
        stored[some, sites] = links[slice(replicas[some].start, replicas[some].stop), sites]
