"""ILDG: LIME records, with the links big-endian in one of them and XML in the others."""

import math
import struct
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO
from xml.etree import ElementTree

import numpy as np

from argand.errors import DamagedFile, InputError
from argand.storage.configurations.common import Binary, Configuration, Stored
from argand.storage.files import replacing

MAGIC = bytes.fromhex("456789ab")
_HEADER = struct.Struct(">4sHHQ128s")  # magic, version, flags, length, type
_BEGINS, _ENDS = 0x8000, 0x4000  # a message
_LONGEST_XML = 2**20


class _Checksum:
    """SciDAC's: each site's CRC32, rotated left by the site's index modulo 29 and 31, and all of them XORed."""

    def __init__(self, site_bytes: int) -> None:
        self._site_bytes, self._sites, self.sums = site_bytes, 0, [0, 0]

    def add(self, raw: bytes) -> None:
        crc = np.array(
            [zlib.crc32(site.data) for site in np.frombuffer(raw, np.uint8).reshape(-1, self._site_bytes)], np.uint64
        )
        index = np.arange(self._sites, self._sites + len(crc), dtype=np.uint64)
        self._sites += len(crc)
        for k, period in enumerate((29, 31)):
            shifted = crc << index % period
            self.sums[k] ^= int(np.bitwise_xor.reduce(shifted | shifted >> 32)) & 0xFFFFFFFF


def _records(path: Path) -> dict[str, tuple[int, int]]:
    """The offset and the length of the first record of each type."""
    records: dict[str, tuple[int, int]] = {}
    size, offset = path.stat().st_size, 0
    with path.open("rb") as file:
        while offset < size:
            file.seek(offset)
            if len(header := file.read(_HEADER.size)) < _HEADER.size:
                raise DamagedFile(f"{path} is cut short within a record's header, at byte {offset}")
            magic, _, _, length, kind = _HEADER.unpack(header)
            if magic != MAGIC:
                raise DamagedFile(f"{path} is damaged: no LIME record starts at byte {offset}")
            name, offset = kind.split(b"\0")[0].decode("latin-1"), offset + _HEADER.size
            if offset + length > size:
                raise DamagedFile(
                    f"{path} is cut short: its record {name!r} promises {length} bytes, and {size - offset} are left"
                )
            records.setdefault(name, (offset, length))
            offset += length + -length % 8
    return records


def _entries(path: Path, record: tuple[int, int], **readers: Callable[[str], int]) -> list[int]:
    """The named elements of an XML record. A missing one reads as empty."""
    with path.open("rb") as file:
        file.seek(record[0])
        text = file.read(min(record[1], _LONGEST_XML)).strip(b"\0 \n")
    try:
        root = ElementTree.fromstring(text)
        return [reader(root.findtext(f"{{*}}{name}", "").strip()) for name, reader in readers.items()]
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise DamagedFile(f"{path} is damaged: its XML does not give {', '.join(readers)} ({error})") from None


def _binary(path: Path, records: dict[str, tuple[int, int]], lattice: tuple[int, ...] | None) -> Binary:
    if "ildg-binary-data" not in records:
        raise DamagedFile(f"{path} is cut short, or holds no links: it has no record ildg-binary-data")
    offset, length = records["ildg-binary-data"]
    if "ildg-format" in records:
        colours, rows, bits, *shape = _entries(
            path,
            records["ildg-format"],
            field=lambda text: int(text.removeprefix("su").removesuffix("gauge")),
            rows=lambda text: int(text or 0),
            precision={"32": 32, "64": 64}.__getitem__,
            **dict.fromkeys(("lx", "ly", "lz", "lt"), int),
        )
        binary = Binary(path, offset, tuple(shape), colours, rows or colours, np.dtype(f">c{bits // 4}"))
        binary.check(length)
        return binary
    if not lattice or len(lattice) != 4:
        raise InputError(f"{path} does not say its lattice: give its four extents, as in --lattice 4,4,4,4")
    for colours in range(2, 7):  # no two of these have the same size
        for number in ">c8", ">c16":
            binary = Binary(path, offset, lattice, colours, colours, np.dtype(number))
            if math.prod(lattice) * binary.site_bytes == length:
                return binary
    raise InputError(f"{path} has {length} bytes of links, which do not fit the lattice {list(lattice)}")


def read(path: Path, lattice: tuple[int, ...] | None) -> Stored:
    records = _records(path)
    binary, hexadecimal = _binary(path, records, lattice), dict.fromkeys(("suma", "sumb"), lambda text: int(text, 16))
    sums = _entries(path, records["scidac-checksum"], **hexadecimal) if "scidac-checksum" in records else None

    def slabs(replica: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        checksum = _Checksum(binary.site_bytes)
        for sites, links, raw in binary.slabs():
            checksum.add(raw)
            yield sites, links
        if sums and sums != checksum.sums:
            found, stated = ("{:08x} {:08x}".format(*pair) for pair in (checksum.sums, sums))
            raise DamagedFile(f"{path} is damaged: its checksum is {found}, and its record says {stated}")

    return Stored(path, binary.lattice, binary.colours, slabs)


def _record(file: BinaryIO, kind: str, content: str, flags: int = 0) -> None:
    raw = content.encode()
    file.write(_HEADER.pack(MAGIC, 1, flags, len(raw), kind.encode()) + raw + bytes(-len(raw) % 8))


def _xml(root: str, attributes: dict[str, str] | None = None, **elements: object) -> str:
    tree = ElementTree.Element(root, attributes or {})
    for name, value in elements.items():
        ElementTree.SubElement(tree, name).text = str(value)
    return '<?xml version="1.0" encoding="UTF-8"?>' + ElementTree.tostring(tree, encoding="unicode")


def write(path: Path, configuration: Configuration) -> None:
    """With the SciDAC records that readers built on QIO expect."""
    n, lattice = configuration.colours, configuration.lattice
    volume = _xml("scidacFile", version="1.1", spacetime=4, dims="".join(f"{extent} " for extent in lattice), volfmt=0)
    kind = {"datatype": f"QDP_D{n}_ColorMatrix", "precision": "D", "colors": n, "spins": 1, "typesize": 16 * n * n}
    date = f"{time.asctime(time.gmtime())} UTC"
    content = _xml("scidacRecord", None, version="1.1", date=date, recordtype=0, **kind, datacount=4)
    extents = dict(zip(("lx", "ly", "lz", "lt"), lattice, strict=True))
    form = _xml(
        "ildgFormat", {"xmlns": "http://www.lqcd.org/ildg"}, version="1.0", field=f"su{n}gauge", precision=64, **extents
    )
    checksum = _Checksum(site_bytes := 64 * n * n)
    with replacing(path) as file:
        _record(file, "scidac-private-file-xml", volume, _BEGINS)
        _record(file, "scidac-file-xml", _xml("info", creator="argand"), _ENDS)
        _record(file, "scidac-private-record-xml", content, _BEGINS)
        _record(file, "scidac-record-xml", _xml("info", plaquette=configuration.plaquette))
        _record(file, "ildg-format", form)
        _record(file, "ildg-data-lfn", f"lfn://{ascii(path.name)[1:-1]}")
        file.write(_HEADER.pack(MAGIC, 1, 0, math.prod(lattice) * site_bytes, b"ildg-binary-data"))
        for links in configuration.big_endian_slabs():
            file.write(raw := links.tobytes())
            checksum.add(raw)
        suma, sumb = (f"{word:x}" for word in checksum.sums)
        _record(file, "scidac-checksum", _xml("scidacChecksum", version="1.0", suma=suma, sumb=sumb), _ENDS)
