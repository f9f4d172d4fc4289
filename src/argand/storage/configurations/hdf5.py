"""Our own format: a checkpoint's links, without the rest. So a checkpoint is a configuration of each replica."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from argand.errors import DamagedFile, InputError
from argand.keys import readers
from argand.storage.configurations.common import Configuration, Stored
from argand.storage.files import reading, writing
from argand.storage.slabs import slabs, store, stored_in

MAGIC = b"\x89HDF"


def read(path: Path, lattice: tuple[int, ...] | None) -> Stored:
    with reading(path) as level:
        if "links" not in level and "variables" not in level:
            raise InputError(f"{path} holds no configuration: of a run's files, give checkpoint.h5")
        shape, number, given = stored_in(level).shape, stored_in(level).dtype, stored_in(level).attrs["lattice"]
    try:
        extents = readers.extents(given, fewest=1)
    except ValueError as error:
        raise DamagedFile(f"{path} is damaged: its attribute lattice {error}") from None
    if number.kind not in "cf":
        raise DamagedFile(f"{path} is damaged: it holds {number}, not complex numbers with the parts r and i")
    colours = shape[-1] if len(shape) > 3 else 0
    site = (len(extents), colours, colours) if colours else shape[-1:]
    if shape[1:] != (math.prod(extents), *site) or 0 in shape or colours not in (0, *range(2, 7)):
        raise DamagedFile(f"{path} is damaged: links of the shape {shape} do not fit the lattice {list(extents)}")

    def of_replica(replica: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        with reading(path) as level:
            for _, sites in slabs((1, *shape[1:])):
                yield np.arange(*sites.indices(shape[1])), stored_in(level)[replica, sites]

    return Stored(path, extents, colours, of_replica, replicas=shape[0], components=shape[2])


def write(path: Path, configuration: Configuration) -> None:
    with writing(path, "configuration", configuration.run_file) as level:
        one = range(configuration.replica, configuration.replica + 1)
        store(level, configuration.links, one, configuration.lattice)
