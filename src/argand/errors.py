"""The errors that users see."""


class InputError(ValueError):
    """What was asked cannot be done as written. The message names the cause; the command exits with status 2."""


class DamagedFile(InputError):
    """A stored file fails its checksums, is cut short, or is missing."""
