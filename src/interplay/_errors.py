"""The one exception that a user's mistake raises."""


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause and the remedy.

    Attributes
    ----------
    option : str or None
        The argument that is wrong, or that would mend the fault, where there is one.
    """

    __module__ = "interplay"

    def __init__(self, message: str, *, option: str | None = None) -> None:
        super().__init__(message)
        self.option = option
