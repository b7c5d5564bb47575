"""The one exception that a user's mistake raises."""


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause and the remedy."""

    __module__ = "interplay"
