"""What the records of an ILDG or a SciDAC file say of the fields in it."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from argand.errors import DamagedFile, InputError
from argand.storage.configurations import lime
from argand.storage.configurations.binary import COLOURS, Binary
from argand.storage.configurations.common import NOT_UNIMODULAR, unsupported
from argand.storage.configurations.extents import unstated

_DATA = "ildg-binary-data", "scidac-binary-data"
_FILE, _RECORD, _ILDG = "scidac-private-file-xml", "scidac-private-record-xml", "ildg-format"
_CHECKSUM = "scidac-checksum"
_NUMBERS = {"32": [">c8"], "F": [">c8"], "64": [">c16"], "D": [">c16"], "": [">c8", ">c16"]}


@dataclass(frozen=True)
class Field:
    """A record of data, and by their types those that describe it."""

    data: lime.Record
    about: dict[str, lime.Record]

    def _text(self, kind: str, *names: str) -> str:
        return " ".join(map(self.about[kind].element, names)) if kind in self.about else ""

    def _numbers(self, kind: str, *names: str, base: int = 10) -> tuple[int, ...]:
        try:
            return tuple(int(word, base) for word in self._text(kind, *names).split())
        except ValueError:
            raise DamagedFile(f"{self.data.path} is damaged: its {kind} does not give {', '.join(names)}") from None

    @property
    def checksum(self) -> tuple[int, ...]:
        """Empty if it has none."""
        sums = self._numbers(_CHECKSUM, "suma", "sumb", base=16)
        if _CHECKSUM in self.about and len(sums) != 2:
            raise DamagedFile(f"{self.data.path} is damaged: its {_CHECKSUM} does not give suma, sumb")
        return sums

    def _lattice(self) -> tuple[int, ...]:
        """Empty if no record has it."""
        ildg, scidac = self._numbers(_ILDG, "lx", "ly", "lz", "lt"), self._numbers(_FILE, "dims")
        grid = self._numbers("grid-format", "dimension")
        said = {shape for shape in (ildg if len(ildg) == 4 else (), scidac, grid) if shape}
        if len(said) > 1:
            raise DamagedFile(f"{self.data.path} is damaged: its records give the lattices {sorted(map(list, said))}")
        return said.pop() if said else ()

    def _forms(self, lattice: tuple[int, ...]) -> list[Binary]:
        """All that the records leave open."""
        path, field = self.data.path, self._text(_ILDG, "field")
        if not (group := re.fullmatch(r"(?:su(\d{1,3})gauge)?", field, re.IGNORECASE)):
            raise unsupported(path, f"the ILDG field {field[:80]!r}")
        if (precision := self._text(_ILDG, "precision") or self._text(_RECORD, "precision")) not in _NUMBERS:
            raise unsupported(path, f"numbers of the precision {precision[:80]!r}")
        colours = sum(self._numbers(_RECORD, "colors")) or int(group[1] or 0)  # some write su3gauge for any group
        rows = sum(self._numbers(_ILDG, "rows"))
        return [
            Binary(path, self.data.offset, lattice, n, rows or n, np.dtype(number))
            for n in ([colours] if colours else COLOURS)
            for number in _NUMBERS[precision]
        ]

    def links(self, given: tuple[int, ...] | None) -> Binary:
        length, lattice = self.data.length, self._lattice()
        forms = self._forms(lattice or (1, 1, 1, 1))
        if lattice and _ILDG not in self.about:  # a SciDAC file may hold any field
            forms = [form for form in forms if form.length == length]
        for form in forms:
            form.check_kind()
        if len(forms) > 1:
            forms = [form for form in forms if form.misfit(length) < NOT_UNIMODULAR]
        if not forms:
            content = self._text(_RECORD, "datatype") or ", ".join([*self.about, self.data.kind])
            raise unsupported(self.data.path, f"a field other than whole SU(N) links on all sites ({content[:200]!r})")
        if not lattice:
            return unstated(forms[0], length, given)
        forms[0].check(length)
        return forms[0]


def fields(path: Path) -> list[Field]:
    """What describes a field comes before it, but for its checksum."""
    found: list[Field] = []
    about: dict[str, lime.Record] = {}
    for record in lime.records(path):
        if record.kind == "scidac-sitelist":
            raise unsupported(path, "one volume of a SciDAC partfile or multifile")
        if record.kind in _DATA:
            found.append(Field(record, about))
            about = {kind: about[kind] for kind in about.keys() & {_FILE}}
        elif record.kind == _CHECKSUM and found:
            found[-1].about.setdefault(_CHECKSUM, record)
        else:
            about[record.kind] = record
    if not found:
        raise InputError(f"{path} holds no links: its LIME records are only {', '.join(about)[:200]!r}")
    return found
