"""Rows of a history, held by column: a pass over a few columns does not touch the others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from argand.models.observables import summarised


class Rows:
    """Indexed by a column's name, or by rows. Rows are selected only in a column that is used."""

    def __init__(self, names: Sequence[str], column: Callable[[str], np.ndarray]) -> None:
        self.names, self._column = names, column

    @classmethod
    def of(cls, columns: dict[str, np.ndarray]) -> Rows:
        return cls(list(columns), columns.__getitem__)

    @classmethod
    def joined(cls, names: Sequence[str], *parts: Rows | np.ndarray) -> Rows:
        """A copy."""
        return cls.of({name: np.concatenate([part[name] for part in parts]) for name in names})

    def summaries(self) -> Rows:
        """Where a row sums up several measurements, a name then stands for all of them and not for the last."""
        if summarised("norm") not in (names := set(self.names)):
            return self
        return Rows(self.names, lambda name: self[summarised(name) if summarised(name) in names else name])

    def __getitem__(self, key: Any) -> Any:
        return self._column(key) if isinstance(key, str) else Rows(self.names, lambda name: self[name][key])

    def __len__(self) -> int:
        return len(self["age"])
