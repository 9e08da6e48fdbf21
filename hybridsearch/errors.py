"""The one exception that users are meant to see."""


class InputError(ValueError):
    """Input that cannot be used. The message is one line: the cause, then the remedy."""
