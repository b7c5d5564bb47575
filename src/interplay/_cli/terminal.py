"""Text for people to read. Names and values come from users' files, and must never act on the terminal."""

import io
import re
import sys
from collections.abc import Mapping, Sequence
from typing import TextIO, TypeAlias

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

Block: TypeAlias = Sequence[str | Text | Padding | Table]

# Control characters, line and paragraph separators, direction overrides, and undecodable bytes of a path.
_ACTIVE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_WIDTH_OF_A_FILE = 200
_WIDTH_OF_PROSE = 100


def printable(text: str) -> str:
    r"""Spell out the characters that a terminal would obey: the escape character becomes ``\x1b``."""
    return _ACTIVE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def escape_unencodable() -> None:
    r"""Let a standard output that lacks a character print ``\u20ac`` for it, as standard error does."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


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
    print(printable(message), file=sys.stderr, flush=True)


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
