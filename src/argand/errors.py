"""The errors that users see."""

import difflib
from collections.abc import Collection

_MOST_CHOICES = 24


class InputError(ValueError):
    """What was asked cannot be done as written. The message names the cause; the command exits with status 2."""


class DamagedFile(InputError):
    """A stored file fails its checksums, is cut short, or is missing."""


class CannotRead(InputError):
    """The system refuses a file that may well be sound."""


class CannotWrite(InputError):
    """The disk is full, or the place is not the user's to write to."""


def nearest(name: str, known: Collection[str]) -> str:
    """What to say after naming something unknown."""
    by_case = {choice.lower(): choice for choice in known}
    if close := difflib.get_close_matches(str(name).lower()[:100], by_case, 1):
        return f"did you mean {by_case[close[0]]}?"
    return f"the choices are {', '.join(list(known)[:_MOST_CHOICES])}" + ", …" * (len(known) > _MOST_CHOICES)
