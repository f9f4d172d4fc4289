"""What was found on the configurations at one row of a history, such as their eigenvalues."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from argand.errors import DamagedFile
from argand.storage.files import arrays_in, put, reading, writing


def save(path: Path, run_file: str, rows: int, arrays: Mapping[str, np.ndarray], kind: str = "eigenvalues") -> None:
    with writing(path, kind, run_file) as level:
        level.attrs["rows"] = rows
        for name, array in arrays.items():
            put(level, name, array)


def load(path: Path, rows: int) -> dict[str, np.ndarray]:
    """None of them if they are of another row, or damaged: they can be found again."""
    with suppress(DamagedFile), reading(path) as level:
        if level.attrs["rows"] == rows:
            return arrays_in(level)
    return {}
