"""Explain the wait of a run that has to compile its kernels."""

from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event

from interplay._progress import Listener

NOTE = "Compiling for this machine. Later runs reuse the result, and start faster."


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    """Numba calls this on whichever thread compiles, one thread at a time, and never for cached code."""

    said = False  # once in a process

    def __init__(self, listener: Listener) -> None:
        self._listener = listener

    def on_start(self, _event: object) -> None:
        if not _FirstCompilation.said:
            _FirstCompilation.said = True
            self._listener.note(NOTE)

    def on_end(self, _event: object) -> None:
        pass


@contextmanager
def noting_compilation(listener: Listener) -> Iterator[None]:
    with event.install_listener("numba:compile", _FirstCompilation(listener)):
        yield
