"""How long work tells a listener, such as the command's progress bar, where it stands."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Listener:
    """Hears about a run, on the thread that started it. This base class ignores everything."""

    def note(self, message: str) -> None:
        """Take a sentence about the run, such as the size of a scan."""

    def advance(self, stage: str, done: float, total: float) -> None:
        """Take the progress of a stage."""


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def listener() -> Listener:
    return _listener.get() or Listener()


@contextmanager
def listening(new: Listener) -> Iterator[None]:
    token = _listener.set(new)
    try:
        yield
    finally:
        _listener.reset(token)
