"""LIME, the container of ILDG and SciDAC files: a row of records, each with a type."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from argand.errors import DamagedFile

MAGIC = bytes.fromhex("456789ab")
BEGINS, ENDS = 0x8000, 0x4000  # a message
_HEADER = struct.Struct(">4sHHQ128s")  # magic, version, flags, length, type
_LONGEST_XML = 2**20


@dataclass(frozen=True)
class Record:
    path: Path
    kind: str
    offset: int
    length: int

    def element(self, name: str) -> str:
        """Its text, or none. Like QIO this looks only for the tags, since other codes write ill-formed XML."""
        with self.path.open("rb") as file:
            file.seek(self.offset)
            text = file.read(min(self.length, _LONGEST_XML)).decode("latin-1")
        inside = re.split(rf"</?(?:\w+:)?{name}(?:\s[^<>]*)?>", text, maxsplit=2)[1:-1]
        return re.sub("<[^<>]*>", " ", "".join(inside)).strip()


def records(path: Path) -> Iterator[Record]:
    size, offset = path.stat().st_size, 0
    with path.open("rb") as file:
        while offset < size:
            file.seek(offset)
            if len(raw := file.read(_HEADER.size)) < _HEADER.size:
                raise DamagedFile(f"{path} is cut short within a record's header, at byte {offset}")
            magic, _, _, length, kind = _HEADER.unpack(raw)
            if magic != MAGIC:
                raise DamagedFile(f"{path} is damaged: no LIME record starts at byte {offset}")
            name, offset = kind.split(b"\0")[0].decode("latin-1"), offset + _HEADER.size
            if offset + length > size:
                raise DamagedFile(
                    f"{path} is cut short: its record {name!r} promises {length} bytes, and {size - offset} are left"
                )
            yield Record(path, name, offset, length)
            offset += length + -length % 8


def header(kind: str, length: int, flags: int = 0) -> bytes:
    return _HEADER.pack(MAGIC, 1, flags, length, kind.encode())


def packed(kind: str, text: str, flags: int = 0) -> bytes:
    raw = text.encode()
    return header(kind, len(raw), flags) + raw + bytes(-len(raw) % 8)
