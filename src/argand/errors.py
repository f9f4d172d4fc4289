"""The errors that users see."""


class InputError(ValueError):
    """What was asked cannot be done as written. The message names the cause; the command exits with status 2."""
