"""The history: every measurement, in files of a fixed number of rows. Only the last is ever replaced."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import h5py
import numpy as np

from argand.analysis.rows import Rows
from argand.errors import DamagedFile
from argand.models.observables import CENSUS, WITNESS, crowding
from argand.storage.files import names_in, put, reading, run_file_of, safe, writing

COUNTS = "age", "steps", "sweeps"  # columns that are nearly the same in all replicas, and are stored packed
_SEGMENT_BYTES, _SEGMENTS_AT_HAND = 2**22, 16


def _path(folder: Path, segment: int) -> Path:
    return folder / f"{segment:06}.h5"


def _segments(folder: Path) -> list[int]:
    return sorted(int(name[:-3]) for name in names_in(folder) if name.endswith(".h5") and name[:-3].isdecimal())


def has_rows(folder: Path) -> bool:
    if not _segments(folder):
        return False
    with reading(_path(folder, 0)) as level:
        return len(level["age"]) > 0


def started_with(folder: Path) -> str | None:
    """The run file that made the history."""
    if not _segments(folder):
        return None
    with reading(_path(folder, 0)) as level:
        return run_file_of(level)


@dataclass
class StoredHistory:
    """The first so many rows. Those that do not fill a file yet are its `tail`."""

    folder: Path
    row: np.dtype
    shape: tuple[int, int]
    segment_rows: int
    full_segments: int
    held: Rows | None  # the tail, unless it has been released
    seconds: float = 0.0  # that all jobs have spent on it
    at_hand: dict[int, Rows] = field(default_factory=dict)  # the first full segments, which are read often

    @classmethod
    def empty(cls, folder: Path, row: np.dtype, replicas: int) -> StoredHistory:
        rows = max(1, _SEGMENT_BYTES * crowding(row) // (replicas * row.itemsize))
        return cls(folder, row, (0, replicas), rows, 0, Rows.joined(row.names or (), np.zeros((0, replicas), row)))

    @classmethod
    def open(cls, folder: Path, row: np.dtype, replicas: int) -> StoredHistory:
        history = cls.empty(folder, row, replicas)
        if not (segments := _segments(folder)):
            return history
        with reading(_path(folder, segments[-1])) as level:
            history = replace(
                history, segment_rows=int(level.attrs["segment_rows"]), seconds=float(level.attrs["seconds"])
            )
        return history._ending(segments[-1], history._read(segments[-1]))

    @property
    def tail(self) -> Rows:
        if self.held is not None:
            return self.held
        return self._read(self.full_segments, at_least := self.shape[0] % self.segment_rows)[:at_least]

    def release(self) -> None:
        """Once all is saved, the tail can be read again when it is needed."""
        self.at_hand.clear()
        if self.shape[0] % self.segment_rows:
            self.held = None

    def _ending(self, full_segments: int, tail: Rows) -> StoredHistory:
        shape = full_segments * self.segment_rows + len(tail), self.shape[1]
        return replace(self, shape=shape, full_segments=full_segments, held=tail)

    @property
    def _names(self) -> tuple[str, ...]:
        return self.row.names or ()

    def _read(self, segment: int, at_least: int = 0) -> Rows:
        if segment in self.at_hand:
            return self.at_hand[segment]
        with reading(_path(self.folder, segment)) as level:
            rows = Rows.of({name: self._column(level, name) for name in self._names})
        if len(rows) < (expected := self.segment_rows if segment < self.full_segments else at_least):
            raise DamagedFile(f"{_path(self.folder, segment)} has {len(rows)} of its {expected} rows")
        if segment < min(self.full_segments, _SEGMENTS_AT_HAND):
            self.at_hand[segment] = rows
        return rows

    def _column(self, level: h5py.Group, name: str) -> np.ndarray:
        """One that is younger than the file is zero."""
        if (name == CENSUS or name.startswith(f"L({WITNESS}")) and name not in level:
            return np.zeros(level["age"].shape, self.row[name])
        return level[safe(name)][:]

    def blocks(self) -> Iterator[Rows]:
        yield from map(self._read, range(self.full_segments))
        if len(tail := self.tail):
            yield tail

    @property
    def last(self) -> Rows:
        """The last row, or none."""
        return (self.tail if len(self.tail) or not self.full_segments else self._read(self.full_segments - 1))[-1:]

    def first(self, rows: int) -> StoredHistory:
        full, rest = divmod(rows, self.segment_rows)
        if rows >= self.shape[0]:
            return self
        return self._ending(full, (self.tail if full == self.full_segments else self._read(full))[:rest])

    def extended(self, rows: np.ndarray) -> StoredHistory:
        """With more rows, in memory until they are saved."""
        return self._ending(self.full_segments, Rows.joined(self._names, self.tail, rows))

    @property
    def overflowing(self) -> bool:
        return len(self.tail) >= self.segment_rows

    def saved(self, run_file: str, whole: bool = True) -> StoredHistory:
        """Makes the folder hold these rows and no others, or unless `whole` those that fill their files.

        At every moment it holds the start of the history.
        """
        self.folder.mkdir(exist_ok=True)
        segment, tail = self.full_segments, self.tail
        for later in reversed(_segments(self.folder)):
            if later > segment:
                _path(self.folder, later).unlink()
        while len(tail) >= self.segment_rows:
            self._write(segment, full := Rows.joined(self._names, tail[: self.segment_rows]), run_file)
            if segment < _SEGMENTS_AT_HAND:
                self.at_hand[segment] = full
            segment, tail = segment + 1, tail[self.segment_rows :]
        self._write(segment, tail if whole else tail[:0], run_file)
        return self._ending(segment, Rows.joined(self._names, tail))

    def _write(self, segment: int, rows: Rows, run_file: str) -> None:
        self.at_hand.pop(segment, None)
        with writing(_path(self.folder, segment), "history", run_file) as level:
            level.attrs.update(segment_rows=self.segment_rows, seconds=self.seconds)
            for name in self._names:
                put(level, safe(name), rows[name], packed=name in COUNTS)
