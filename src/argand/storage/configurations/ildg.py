"""ILDG and SciDAC: LIME records, with the links big-endian in one of them and XML in the others."""

import math
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from argand.errors import DamagedFile, InputError
from argand.storage.configurations import lime, scidac
from argand.storage.configurations.binary import Binary
from argand.storage.configurations.common import Configuration, Stored, unsupported
from argand.storage.files import replacing

MAGIC = lime.MAGIC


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


def _gauge_fields(path: Path, lattice: tuple[int, ...] | None) -> Iterator[tuple[Binary, tuple[int, ...]]]:
    """Their links and checksums. Other fields are refused only if there is nothing else."""
    refusals, fields = [], scidac.fields(path)
    for field in fields:
        try:
            yield field.links(lattice), field.checksum
        except DamagedFile:
            raise
        except InputError as error:
            refusals.append(error)
    if len(refusals) == len(fields):
        raise refusals[0]


def read(path: Path, lattice: tuple[int, ...] | None) -> Stored:
    fields = list(_gauge_fields(path, lattice))
    if len(sizes := {(binary.lattice, binary.colours) for binary, _ in fields}) > 1:
        raise unsupported(path, "gauge fields of different sizes")

    def slabs(replica: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        binary, sums = fields[replica]
        checksum = _Checksum(binary.site_bytes)
        for sites, links, raw in binary.slabs():
            checksum.add(raw)
            yield sites, links
        if sums and list(sums) != checksum.sums:
            found, stated = ("{:08x} {:08x}".format(*pair) for pair in (checksum.sums, sums))
            raise DamagedFile(f"{path} is damaged: its checksum is {found}, and its record says {stated}")

    return Stored(path, *sizes.pop(), slabs, replicas=len(fields))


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
        file.write(lime.packed("scidac-private-file-xml", volume, lime.BEGINS))
        file.write(lime.packed("scidac-file-xml", _xml("info", creator="argand"), lime.ENDS))
        file.write(lime.packed("scidac-private-record-xml", content, lime.BEGINS))
        file.write(lime.packed("scidac-record-xml", _xml("info", plaquette=configuration.plaquette)))
        file.write(lime.packed("ildg-format", form))
        file.write(lime.packed("ildg-data-lfn", f"lfn://{ascii(path.name)[1:-1]}"))
        file.write(lime.header("ildg-binary-data", math.prod(lattice) * site_bytes))
        for links in configuration.big_endian_slabs():
            file.write(raw := links.tobytes())
            checksum.add(raw)
        sums = _xml("scidacChecksum", version="1.0", suma=f"{checksum.sums[0]:x}", sumb=f"{checksum.sums[1]:x}")
        file.write(lime.packed("scidac-checksum", sums, lime.ENDS))
