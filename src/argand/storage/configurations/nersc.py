"""The NERSC archive format: a text header, then the links."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from argand.errors import DamagedFile, InputError
from argand.storage.configurations.binary import Binary
from argand.storage.configurations.common import Configuration, Stored, unsupported
from argand.storage.files import replacing

MAGIC = b"BEGIN_HEADER"
TOLERANCE = 1e-5  # of the header's plaquette and link trace, which other codes find in single precision
_LONGEST_HEADER = 2**16


def _checksum(raw: bytes, order: str) -> int:
    return int(np.frombuffer(raw, f"{order}u4").sum(dtype=np.uint64))


def _link_trace(links: np.ndarray, lattice: tuple[int, ...]) -> float:
    """A slab's share of the mean."""
    with np.errstate(all="ignore"):
        return float(np.trace(links, axis1=-2, axis2=-1).real.sum()) / (
            math.prod(lattice) * math.prod(links.shape[1:3])
        )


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
            return reader(header[name])
        except KeyError:
            raise DamagedFile(f"{path} has no {name} in its header") from None
        except ValueError:
            raise DamagedFile(f"{path} has {name} = {header[name][:80]!r} in its header, and not a number") from None

    if not (kind := re.fullmatch(r"([2-4])D_SU(\d{1,3})_GAUGE(_\2x\2)?", datatype := entry("DATATYPE", str), re.I)):
        raise unsupported(path, f"NERSC data of the DATATYPE {datatype[:80]!r}")
    floating_point = header.get("FLOATING_POINT", "IEEE32BIG")  # the format's first version had no other
    if not (number := re.fullmatch(r"IEEE(32|64)(BIG|LITTLE)?", floating_point)):
        raise unsupported(path, f"numbers of the FLOATING_POINT {floating_point[:80]!r}")
    shape = tuple(entry(f"DIMENSION_{k + 1}", int) for k in range(int(kind[1])))
    colours, length = int(kind[2]), path.stat().st_size - end.end()
    binary = Binary(path, end.end(), shape, colours, colours, np.dtype(f">c{int(number[1]) // 4}"))
    if not kind[3] and length != binary.length:  # two rows of SU(2) go by this name too
        binary = replace(binary, rows=colours - 1)
    binary.check(length)
    little = replace(binary, number=binary.number.newbyteorder())
    # Without a suffix, Grid means little-endian and GLU big-endian.
    if number[2] == "LITTLE" or (not number[2] and little.misfit(length) < binary.misfit(length)):
        binary = little
    order = binary.number.str[0]
    checksum, link_trace = entry("CHECKSUM", lambda text: int(text, 16), False), entry("LINK_TRACE", float, False)

    def slabs(replica: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        total, trace = 0, 0.0
        for sites, links, raw in binary.slabs():
            total, trace = (total + _checksum(raw, order)) % 2**32, trace + _link_trace(links, shape)
            yield sites, links
        if checksum not in (None, total):
            raise DamagedFile(f"{path} is damaged: its checksum is {total:08x}, and its header says {checksum:08x}")
        if link_trace is not None and not abs(trace - link_trace) < TOLERANCE:
            raise InputError(f"{path} is not as its header says: its link trace is {trace:.10f}, not {link_trace}")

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
            "SEQUENCE_NUMBER": 1,  # Grid needs one, and GLU one above 0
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
