"""Our own format: a checkpoint's links, without the rest. So a checkpoint is a configuration of each replica."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from argand.errors import DamagedFile
from argand.storage import links
from argand.storage.configurations.common import Configuration, Stored
from argand.storage.files import reading, writing

MAGIC = b"\x89HDF"


def read(path: Path, lattice: tuple[int, ...] | None) -> Stored:
    with reading(path) as level:
        shape, extents = level["links"].shape, tuple(map(int, level["links"].attrs["lattice"]))
    if shape[1:] != (math.prod(extents), len(extents), shape[-1], shape[-1]) or not 2 <= shape[-1] <= 6:
        raise DamagedFile(f"{path} is damaged: links of the shape {shape} do not fit the lattice {list(extents)}")

    def slabs(replica: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        with reading(path) as level:
            for _, sites in links.slabs((1, *shape[1:])):
                yield np.arange(*sites.indices(shape[1])), level["links"][replica, sites]

    return Stored(path, extents, shape[-1], slabs, replicas=shape[0])


def write(path: Path, configuration: Configuration) -> None:
    with writing(path, "configuration", configuration.run_file) as level:
        one = range(configuration.replica, configuration.replica + 1)
        links.store(level, configuration.links, one, configuration.lattice)
