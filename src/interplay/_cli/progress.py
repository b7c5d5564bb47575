"""Notes about a run on standard error, and a progress bar where that is a terminal."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from math import ceil
from typing import TYPE_CHECKING

from interplay._cli import terminal
from interplay._progress import Listener, listening

if TYPE_CHECKING:
    from rich.progress import Progress

_SECONDS_TO_JUDGE = 2


@contextmanager
def showing_progress() -> Iterator[Listener]:
    """Report the library's work inside the block. The bar is erased when the block ends."""
    from interplay._cli.compiling import noting_compilation

    with _display() as shown, noting_compilation(shown):
        yield shown


@contextmanager
def _display() -> Iterator[Listener]:
    shown: Listener
    if not sys.stderr.isatty():
        with listening(shown := _Notes()):
            yield shown
        return

    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[remaining]}", style="progress.remaining"),
    )
    display = Progress(*columns, console=terminal.console(sys.stderr), transient=True, redirect_stdout=False)
    with display, listening(shown := _Bar(display)):
        yield shown


class _Notes(Listener):
    def note(self, message: str) -> None:
        terminal.note(message)


class _Bar(Listener):
    """One bar, for the latest stage. A stage with a total of zero has no known length, and pulses."""

    def __init__(self, display: "Progress") -> None:
        self._display = display
        self._stage = ""
        self._task = display.add_task("", visible=False, remaining="")
        self._began = (0.0, 0.0)  # when the stage was first heard of, and how far it was then

    def note(self, message: str) -> None:
        self._display.console.print(terminal.printable(message))

    def advance(self, stage: str, done: float, total: float) -> None:
        if 0 < total <= done:  # A full bar would look stuck during the work that follows, such as compiling.
            stage, done, total = "Working", 0, 0
        if stage != self._stage:
            self._stage = stage
            self._display.remove_task(self._task)
            self._task = self._display.add_task(terminal.printable(stage), total=total or None, remaining="")
            self._began = (time.monotonic(), done)
        remaining = _remaining(time.monotonic() - self._began[0], done - self._began[1], total - done)
        self._display.update(self._task, completed=done, total=total or None, remaining=remaining)


def _remaining(seconds: float, advanced: float, left: float) -> str:
    """Threads deliver their work in bursts, so the pace of the first moments means nothing.

    rich's own estimate goes by that pace, and shows a second where a minute is left.
    """
    if seconds < _SECONDS_TO_JUDGE or advanced <= 0 or left <= 0:
        return ""
    return str(timedelta(seconds=ceil(seconds * left / advanced)))
