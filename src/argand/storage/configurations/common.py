"""What the formats share. Configurations pass through in slabs, so that none has to fit in one process."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from argand.errors import InputError
from argand.storage.slabs import Configurations, slab_sites

_NOT_UNITARY, NOT_UNIMODULAR = 1e-5, 1e-3  # single precision stays well under both


def unsupported(path: Path, content: str) -> InputError:
    """For a file that may well be sound."""
    return InputError(f"{path} holds {content}, which argand does not read")


@dataclass(frozen=True)
class Stored:
    """A file's header. slabs(replica) gives sites' numbers and their links, then verifies the checksum."""

    path: Path
    lattice: tuple[int, ...]
    colours: int  # 0 for the variables of a formula or a field
    slabs: Callable[[int], Iterator[tuple[np.ndarray, np.ndarray]]]
    replicas: int = 1
    plaquette: float | None = None
    components: int = 0

    def is_unitary(self, replica: int) -> bool:
        """Reads all of it, and refuses links that are not in SL(N,C)."""
        unitary, strays = True, 0
        for _, links in self.slabs(replica):
            with np.errstate(all="ignore"):
                strays += int(np.sum(~(abs(np.linalg.det(links) - 1) < NOT_UNIMODULAR)))
                unitary = unitary and abs(links @ links.conj().mT - np.eye(self.colours)).max() < _NOT_UNITARY
        if strays:
            raise unsupported(self.path, f"{strays} links whose determinant is not 1, as in U(N) or among fat links")
        return bool(unitary)


@dataclass(frozen=True)
class Configuration:
    """One to be written."""

    links: Configurations
    replica: int
    lattice: tuple[int, ...]
    plaquette: float | None
    run_file: str = ""

    @property
    def colours(self) -> int:
        return self.links.shape[-1]

    def big_endian_slabs(self) -> Iterator[np.ndarray]:
        for sites in with_x_fastest(self.lattice, self.colours):
            yield self.links[slice(self.replica, self.replica + 1), sites][0].astype(">c16")


def with_x_fastest(lattice: tuple[int, ...], colours: int) -> Iterator[np.ndarray]:
    """Our numbers of the sites, in the order of ILDG and NERSC."""
    volume, size = math.prod(lattice), slab_sites(len(lattice), colours, colours)
    for first in range(0, volume, size):
        yield np.ravel_multi_index(
            np.unravel_index(np.arange(first, min(first + size, volume)), lattice, order="F"), lattice
        )
