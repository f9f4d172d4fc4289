"""A run that begins again, with other keys, does so in a directory within its own. The last attempt is the run."""

import shutil
from itertools import count, takewhile
from pathlib import Path

from argand.job.trial import Trial
from argand.storage import directory


def _folder(path: Path, number: int) -> Path:
    return path / f"attempt{number}" if number > 1 else path


def in_run(path: Path) -> list[Path]:
    later = (_folder(path, number) for number in count(2))
    return [path, *takewhile(lambda folder: (folder / directory.RUN_FILE).exists(), later)]


def another(path: Path) -> Path:
    """It counts once it has a run file. What a kill has left there before that is cleared."""
    with directory.writing_to(folder := _folder(path, len(in_run(path)) + 1)):
        if folder.exists():
            shutil.rmtree(folder)
        folder.mkdir()
    return folder


def discard(folder: Path) -> None:
    with directory.writing_to(folder):
        (folder / directory.RUN_FILE).unlink()
        shutil.rmtree(folder)


def knows_more(earlier: Trial, later: Trial) -> bool:
    """Whether the later attempt has yet to overtake it. One that only repeats it, with longer rows, must be longer."""
    if later.ended or not earlier.gives_errors:
        return False
    shorter = (
        later.settings.process.averaged > earlier.settings.process.averaged and later.time_each < earlier.time_each
    )
    return shorter or not later.gives_errors or len(later.levels) < min(2, len(earlier.levels))
