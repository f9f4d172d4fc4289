"""Standard output and error. A closed pipe or terminal, or a full disk under the log, must not end a job."""

import io
import sys
from contextlib import suppress
from typing import Any, TextIO, cast

from rich.console import Console


def write(text: str, stream: TextIO | None) -> None:
    """What cannot be written is dropped. Left in the stream's buffer, it would make Python exit with 120."""
    if stream is None:
        return
    if any(stream is own for own in (sys.__stdout__, sys.__stderr__)):
        stream.flush()
        with open(stream.fileno(), "w", encoding=stream.encoding, errors=stream.errors, closefd=False) as file:
            file.write(text)
    else:
        stream.write(text)
        stream.flush()


class _Log(io.TextIOBase):
    """Standard error, for as much as it takes."""

    def __init__(self) -> None:
        self._stream = sys.stderr

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return getattr(self._stream, "encoding", "utf-8")

    def isatty(self) -> bool:
        return hasattr(self._stream, "isatty") and self._stream.isatty()

    def write(self, text: str) -> int:
        with suppress(OSError, ValueError):
            write(text, self._stream)
        return len(text)


def log(line: str) -> None:
    _Log().write(f"{line}\n")


def log_console(**options: Any) -> Console:
    return Console(file=cast(TextIO, _Log()), **options)
