"""What the formats share. Configurations pass through in slabs, so that none has to fit in one process."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from argand.errors import DamagedFile
from argand.keys.readers import extents
from argand.storage.slabs import Configurations, slab_sites

_NOT_UNITARY, _NOT_UNIMODULAR = 1e-5, 1e-3  # single precision stays well under both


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
                strays += int(np.sum(~(abs(np.linalg.det(links) - 1) < _NOT_UNIMODULAR)))
                unitary = unitary and abs(links @ links.conj().mT - np.eye(self.colours)).max() < _NOT_UNITARY
        if strays:
            raise DamagedFile(
                f"{self.path} is damaged, or not what it says: the determinant of {strays} links is not 1"
            )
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
        for sites in _with_x_fastest(self.lattice, self.colours):
            yield self.links[slice(self.replica, self.replica + 1), sites][0].astype(">c16")


def _with_x_fastest(lattice: tuple[int, ...], colours: int) -> Iterator[np.ndarray]:
    """Our numbers of the sites, in the order of ILDG and NERSC."""
    volume, size = math.prod(lattice), slab_sites(len(lattice), colours, colours)
    for first in range(0, volume, size):
        yield np.ravel_multi_index(
            np.unravel_index(np.arange(first, min(first + size, volume)), lattice, order="F"), lattice
        )


@dataclass(frozen=True)
class Binary:
    """Links as [t][z][y][x][mu][row][column], from `offset` in a file."""

    path: Path
    offset: int
    lattice: tuple[int, ...]
    colours: int
    rows: int
    number: np.dtype

    def check(self, available: int) -> None:
        try:
            extents(self.lattice)
        except ValueError as error:
            raise DamagedFile(f"{self.path} promises the lattice {list(self.lattice)}: {error}") from None
        if not 2 <= self.colours <= 6 or (self.rows != self.colours and (self.rows, self.colours) != (2, 3)):
            raise DamagedFile(f"{self.path} has {self.rows} rows of {self.colours} colours, which argand cannot read")
        if (promised := math.prod(self.lattice) * self.site_bytes) != available:
            cause = "is cut short, or its header is wrong" if available < promised else "has more than its header says"
            raise DamagedFile(
                f"{self.path} {cause}: the lattice {list(self.lattice)} takes {promised} bytes, and it has {available}"
            )

    @property
    def site_bytes(self) -> int:
        return 4 * self.rows * self.colours * self.number.itemsize

    def slabs(self) -> Iterator[tuple[np.ndarray, np.ndarray, bytes]]:
        """Sites, their links, and the bytes that those came from."""
        with self.path.open("rb") as file:
            file.seek(self.offset)
            for sites in _with_x_fastest(self.lattice, self.colours):
                raw = file.read(len(sites) * self.site_bytes)
                with np.errstate(all="ignore"):
                    links = np.frombuffer(raw, self.number).reshape(-1, 4, self.rows, self.colours).astype(complex)
                    if self.rows < self.colours:
                        links = np.concatenate([links, np.cross(links[:, :, :1], links[:, :, 1:]).conj()], axis=2)
                yield sites, links, raw
