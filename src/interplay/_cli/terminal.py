"""Text for people to read. Names and values come from users' files, and must never act on the terminal."""

import io
import os
import sys
from collections.abc import Mapping, Sequence
from typing import TextIO, TypeAlias

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from interplay._text import printable as printable

Block: TypeAlias = Sequence[str | Text | Padding | Table]

_WIDTH_OF_A_FILE = 200
_WIDTH_OF_PROSE = 100


def prepare_streams() -> None:
    r"""Let a closed stream swallow its text, and one that lacks a character print ``\u20ac`` for it."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


class _Console(Console):
    def show_cursor(self, show: bool = True) -> bool:
        # Ctrl-C ends the process at once, and would leave a hidden cursor hidden.
        return False

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


def console(stream: TextIO, width: int | None = None) -> Console:
    return _Console(file=stream, width=width, markup=False, emoji=False, highlight=False)


def note(message: str) -> None:
    """Print one line on standard error, after any results that are waiting to be written."""
    sys.stdout.flush()
    try:
        print(printable(message), file=sys.stderr, flush=True)
    except OSError:  # A note that cannot be written must not cost the results.
        discard(sys.stderr)


def discard(*streams: TextIO) -> None:
    """Keep later writes, and the flush at exit, from failing again on a stream that takes no more."""
    for stream in streams:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def table(texts: Mapping[str, Sequence[str]], figures: Mapping[str, Sequence[str]]) -> Table:
    """Lay out columns of text, then of formatted numbers. Long text wraps; nothing is cut off."""
    laid_out = Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="", border_style="dim"
    )
    for heading in texts:
        laid_out.add_column(printable(heading), overflow="fold")
    for heading in figures:
        laid_out.add_column(printable(heading), justify="right", no_wrap=True)
    for row in zip(*texts.values(), *figures.values(), strict=True):
        laid_out.add_row(*map(printable, row))
    return laid_out


def heading(title: str, explanation: str) -> Text:
    return Text.assemble((printable(title), "bold"), f": {printable(explanation)}")


def indented(text: str) -> Padding:
    return Padding.indent(Text(printable(text)), 2)


def show(blocks: Sequence[Block]) -> None:
    """Print on standard output, with an empty line between blocks."""
    out = console(sys.stdout, None if sys.stdout.isatty() else _WIDTH_OF_A_FILE)
    for place, block in enumerate(blocks):
        if place:
            out.print()
        for part in block:
            if isinstance(part, str):
                out.print(printable(part), width=_WIDTH_OF_PROSE)
            else:
                out.print(part, width=_WIDTH_OF_PROSE if isinstance(part, Padding) else None)
