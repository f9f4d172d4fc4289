"""The links of ILDG, SciDAC and NERSC files: numbers in the order [t][z][y][x][mu][row][column]."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from argand.errors import DamagedFile
from argand.keys.readers import extents
from argand.storage.configurations.common import unsupported, with_x_fastest

COLOURS = range(2, 7)
_TRIED_SITES = 16


@dataclass(frozen=True)
class Binary:
    """From `offset` in a file. The last row of an SU(N) link may be left out."""

    path: Path
    offset: int
    lattice: tuple[int, ...]
    colours: int
    rows: int
    number: np.dtype

    @property
    def site_bytes(self) -> int:
        return len(self.lattice) * self.rows * self.colours * self.number.itemsize

    @property
    def length(self) -> int:
        return math.prod(self.lattice) * self.site_bytes

    def check_kind(self) -> None:
        if not 2 <= len(self.lattice) <= 4:
            raise unsupported(self.path, f"a field in {len(self.lattice)} dimensions")
        if self.colours not in COLOURS:
            raise unsupported(self.path, f"links of {self.colours} colours")
        if self.rows not in (self.colours - 1, self.colours):
            raise unsupported(self.path, f"{self.rows} rows of each SU({self.colours}) link")

    def check(self, available: int) -> None:
        self.check_kind()
        try:
            extents(self.lattice)
        except ValueError as error:
            raise DamagedFile(f"{self.path} promises the lattice {list(self.lattice)}: {error}") from None
        if self.length != available:
            cause = (
                "is cut short, or its header is wrong" if available < self.length else "has more than its header says"
            )
            raise DamagedFile(
                f"{self.path} {cause}: the lattice {list(self.lattice)} takes {self.length} bytes, "
                f"and it has {available}"
            )

    @np.errstate(all="ignore")
    def _links(self, raw: bytes) -> np.ndarray:
        """A missing row is the conjugate of its cofactors."""
        n = self.colours
        links = np.frombuffer(raw, self.number).reshape(-1, len(self.lattice), self.rows, n).astype(complex)
        if self.rows == n:
            return links
        cofactors = [(-1) ** (n - 1 + k) * np.linalg.det(np.delete(links, k, axis=-1)) for k in range(n)]
        return np.concatenate([links, np.stack(cofactors, axis=-1).conj()[:, :, None]], axis=2)

    def at(self, places: np.ndarray) -> np.ndarray:
        """The links of sites that are counted as in the file."""
        sites = np.memmap(self.path, f"V{self.site_bytes}", "r", self.offset, int(places.max()) + 1)
        return self._links(sites[places].tobytes())

    @np.errstate(all="ignore")
    def misfit(self, available: int) -> float:
        """How far |det| of the first links is from 1. It tells whether the numbers are read rightly."""
        if not (sites := min(_TRIED_SITES, available // self.site_bytes)):
            return math.inf
        distances = abs(abs(np.linalg.det(self.at(np.arange(sites)))) - 1)
        return float(np.median(np.nan_to_num(distances, nan=np.inf)))

    def slabs(self) -> Iterator[tuple[np.ndarray, np.ndarray, bytes]]:
        """Sites, their links, and the bytes that those came from."""
        with self.path.open("rb") as file:
            file.seek(self.offset)
            for sites in with_x_fastest(self.lattice, self.colours):
                yield sites, self._links(raw := file.read(len(sites) * self.site_bytes)), raw
