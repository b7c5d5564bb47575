"""How long work tells a listener, such as the command's progress bar, where it stands."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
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


def printing() -> AbstractContextManager[None]:
    """Write each new stage to standard error."""
    return listening(_Lines())


class _Lines(Listener):
    _stage = ""

    def advance(self, stage: str, done: float, total: float) -> None:
        if stage != self._stage:
            self._stage = stage
            print(stage, file=sys.stderr, flush=True)


@contextmanager
def unmeasured() -> Iterator[None]:
    """Keep the stages of a fit off the bar. It stops when it finds no more, so they cannot tell its end."""
    with listening(_OnlyNotes(listener())):
        yield


class _OnlyNotes(Listener):
    def __init__(self, outer: Listener) -> None:
        self._outer = outer

    def note(self, message: str) -> None:
        self._outer.note(message)
