"""When a run is long enough. That is decided at reviews, whose times depend on the settings and the history alone,
so a run that was interrupted ends where an undisturbed one does."""

import math

from argand.analysis.survey import Survey
from argand.analysis.thermalisation import FEWEST_AGES
from argand.dynamics.defaults import is_lattice
from argand.job.settings import Settings
from argand.storage.history import StoredHistory

_FIRST_REVIEW, _FEWEST_SHARED = 16, 150  # rows
_LONGEST_SEARCH = 20.0  # Langevin time that thermalisation may take, unless half the run is more


def survey(settings: Settings, history: StoredHistory) -> Survey:
    langevin = settings.langevin
    cut = None if langevin.thermalise is None else settings.rows(langevin.thermalise)
    search = _LONGEST_SEARCH if is_lattice(settings.model) else min(_LONGEST_SEARCH, settings.time)
    longest_cut = max(2 * FEWEST_AGES, settings.rows(max(search, settings.time / 2)))
    process = settings.process
    return Survey.of(history, settings.model.observed, cut, longest_cut, process.limit, process.starts)


def _rows_wanted(settings: Settings) -> int:
    return min(settings.rows(settings.time), max(_FEWEST_SHARED, settings.rows(settings.share * settings.time)))


def rows_missing(settings: Settings, found: Survey) -> int:
    """How many more it takes, if all of them count."""
    rows, replicas = found.sample.history.shape
    wanted = _rows_wanted(settings)
    return max(0, math.ceil(wanted - found.kept / replicas), found.sample.cut + wanted - rows)


class Schedule:
    def __init__(self, settings: Settings, fewest_rows: int = 0) -> None:
        self._settings, self.fewest_rows = settings, fewest_rows
        self.expected = _rows_wanted(settings) + settings.rows(settings.langevin.thermalise or 0)
        self.next_review = min(_FIRST_REVIEW, self.expected)
        self.last: Survey | None = None  # that of the last review

    def finished(self, history: StoredHistory) -> bool:
        """Holds the reviews that are due."""
        while self.next_review <= history.shape[0]:
            self.last = found = survey(self._settings, history.first(self.next_review))
            self.expected = self.next_review + rows_missing(self._settings, found)
            if not found.failed and self.expected > self.next_review:
                self.next_review = min(2 * self.next_review, self.expected)
            elif self.next_review < self.fewest_rows:
                self.next_review = self.expected = self.fewest_rows
            else:
                return True
        return False
