"""The NERSC archive format: a text header, then the links."""

import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from argand.errors import DamagedFile
from argand.storage.configurations.common import Binary, Configuration, Stored
from argand.storage.files import replacing

MAGIC = b"BEGIN_HEADER"
TOLERANCE = 1e-5  # of the header's plaquette and link trace, which other codes find in single precision
_LONGEST_HEADER = 2**16


def _checksum(raw: bytes, order: str) -> int:
    return int(np.frombuffer(raw, f"{order}u4").sum(dtype=np.uint64))


def _link_trace(links: np.ndarray, lattice: tuple[int, ...]) -> float:
    """A slab's share of the mean."""
    with np.errstate(all="ignore"):
        return float(np.trace(links, axis1=-2, axis2=-1).real.sum()) / (4 * math.prod(lattice) * links.shape[-1])


def read(path: Path, lattice: tuple[int, ...] | None) -> Stored:
    with path.open("rb") as file:
        end = re.search(rb"END_HEADER[ \t]*\r?\n", file.read(_LONGEST_HEADER))
    if not end:
        raise DamagedFile(f"{path} is cut short or damaged: its header has no END_HEADER")
    lines = (line.partition("=") for line in end.string[: end.start()].decode("latin-1").split("\n"))
    header = {name.strip(): value.strip() for name, equals, value in lines if equals}

    def entry(name: str, reader: Callable[[str], Any], required: bool = True) -> Any:
        if name not in header and not required:
            return None
        try:
            if (value := reader(header[name])) is not None:
                return value
        except KeyError:
            raise DamagedFile(f"{path} has no {name} in its header") from None
        except ValueError:
            pass
        raise DamagedFile(f"{path} has {name} = {header[name][:80]!r} in its header, which argand cannot read")

    kind = entry("DATATYPE", re.compile(r"4D_SU(\d)_GAUGE(_\1x\1)?").fullmatch)
    header.setdefault("FLOATING_POINT", "IEEE32BIG")  # the format's first version had no other
    number = entry("FLOATING_POINT", re.compile(r"IEEE(32|64)(BIG|LITTLE)?").fullmatch)
    colours, order = int(kind[1]), ">" if number[2] == "BIG" else "<"
    shape = tuple(entry(f"DIMENSION_{k}", int) for k in range(1, 5))
    binary = Binary(
        path, end.end(), shape, colours, colours if kind[2] else 2, np.dtype(f"{order}c{int(number[1]) // 4}")
    )
    binary.check(path.stat().st_size - end.end())
    checksum, link_trace = entry("CHECKSUM", lambda text: int(text, 16), False), entry("LINK_TRACE", float, False)

    def slabs(replica: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        total, trace = 0, 0.0
        for sites, links, raw in binary.slabs():
            total, trace = (total + _checksum(raw, order)) % 2**32, trace + _link_trace(links, shape)
            yield sites, links
        if checksum not in (None, total):
            raise DamagedFile(f"{path} is damaged: its checksum is {total:08x}, and its header says {checksum:08x}")
        if link_trace is not None and not abs(trace - link_trace) < TOLERANCE:
            raise DamagedFile(f"{path} is damaged: its link trace is {trace:.10f}, and its header says {link_trace}")

    return Stored(path, shape, colours, slabs, plaquette=entry("PLAQUETTE", float, False))


def write(path: Path, configuration: Configuration) -> None:
    n, lattice = configuration.colours, configuration.lattice

    def header(checksum: int, link_trace: float) -> bytes:
        """Of one length, whatever the numbers."""
        entries = {
            "HDR_VERSION": "1.0",
            "DATATYPE": f"4D_SU{n}_GAUGE_{n}x{n}",
            "STORAGE_FORMAT": "1.0",
            **{f"DIMENSION_{k + 1}": extent for k, extent in enumerate(lattice)},
            **{f"BOUNDARY_{k + 1}": "PERIODIC" for k in range(4)},
            "LINK_TRACE": f"{link_trace:+020.15f}",
            "PLAQUETTE": f"{configuration.plaquette:.15f}",
            "CHECKSUM": f"{checksum % 2**32:08x}",
            "CREATOR": "argand",
            "FLOATING_POINT": "IEEE64BIG",
        }
        return "\n".join(
            ["BEGIN_HEADER", *(f"{name} = {value}" for name, value in entries.items()), "END_HEADER\n"]
        ).encode()

    with replacing(path) as file:
        file.write(header(checksum := 0, link_trace := 0.0))
        for links in configuration.big_endian_slabs():
            file.write(raw := links.tobytes())
            checksum, link_trace = checksum + _checksum(raw, ">"), link_trace + _link_trace(links, lattice)
        file.seek(0)
        file.write(header(checksum, link_trace))
