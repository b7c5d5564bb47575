"""Learn how a text table is laid out from its first and last lines. The rows between are not read here.

These lines are split by the csv module, since Arrow takes only rows of one known length.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice, takewhile

from interplay._errors import InputError
from interplay._io.header import (
    HEAD_ROWS,
    Hints,
    Row,
    count_footnotes,
    find_header,
    footnote_message,
    usual_width,
)
from interplay._io.plaintext import orange
from interplay._io.plaintext.declared import Declaration
from interplay._io.tables import LONGEST_CELL, MOST_COLUMNS, check_width, overlong_cell

_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(rb'"?sep=([^\w"\r\n\x80-\xff])"?[,;\t ]*(?=[\r\n])', re.IGNORECASE)
_HEAD_CELLS = 100_000  # A few rows of a wide file are enough.
_FEWEST_ROWS = 4
_TAIL_BYTES = 8192


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    first_line: int  # of the header, or of the first row of data if there is none
    skipped_lines: int  # above the data
    header: list[str] | None
    declarations: list[Declaration] | None = None
    notes: tuple[str, ...] = ()
    every_row: bool = False

    def data_start(self, content: bytes) -> int:
        return sum(len(line.encode()) for line in islice(lines(content), self.skipped_lines))


def lines(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")


def _rows(text: Iterable[str], separator: str, *, strict: bool, offset: int = 0) -> Iterator[Row]:
    """Yield the rows that are not blank. A `csv.Error` has the row's line as its last argument."""
    padding = re.compile(rf'" +(?={re.escape(separator)}|[\r\n]|$)')  # The csv module takes it for a fault.
    if separator != " ":
        text = (padding.sub('"', line) if '" ' in line else line for line in text)
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=strict)
    line = offset + 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Row(line, offset + reader.line_num, cells)
            line = offset + reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(str(error), line) from None


@contextmanager
def allowing_long_cells() -> Iterator[None]:
    """Set the csv module's limit, which the whole process shares, to ours."""
    before = csv.field_size_limit(LONGEST_CELL)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def find_layout(content: bytes, where: str, hints: Hints) -> Layout:
    with allowing_long_cells():
        layout = _layout(content, where, hints)
    if hints.every_row and not hints.header:  # Rows of empty cells may open the data.
        above = [line.strip() for line in islice(lines(content), layout.skipped_lines)]
        empty = takewhile(lambda line: not line.strip(layout.separator + '"'), reversed(above))
        layout = replace(layout, skipped_lines=layout.skipped_lines - len(list(empty)))
    return replace(layout, every_row=hints.every_row)


def _layout(content: bytes, where: str, hints: Hints) -> Layout:
    """Take the separator that gives an expected name, else the one that splits the most rows alike."""
    stated = _SEPARATOR_LINE.match(content)
    separators = hints.dialect.separator or (stated[1].decode() if stated else _SEPARATORS)
    candidates, overlong_line = [], None
    for mark in separators:
        head, failed_line = _head(content, mark, 1 if stated else 0, where)
        overlong_line = overlong_line or failed_line
        if not head:
            continue
        width = usual_width(head)
        if hints.header:
            place, named = find_header(head, hints.expect)
        else:  # A lone cell above wider rows is a title. Any other misfit is ragged, and must be reported.
            place, named = next(at for at, row in enumerate(head) if len(row.cells) >= min(2, width)), False
        head = head[place:]
        alike = sum(len(row.cells) == len(head[0].cells) for row in head)
        # Commas occur within cells, as in 1,5;2,5, far more often than tabs and semicolons do.
        merit = (named, len(head[0].cells) > 1, alike > 1, alike / len(head), mark in "\t;", width)
        candidates.append((merit, mark, head))
    if not candidates:
        if overlong_line:
            raise overlong_cell(f"Line {overlong_line} of {where}")
        raise InputError(f"{where} is empty. Give a file with rows of data.")
    merit, mark, head = max(candidates, key=lambda candidate: candidate[0])
    first = head[0]
    if not merit[1] and len(separators) > 1:
        mark = ","
    if not hints.header:
        return Layout(mark, len(first.cells), first.line, first.line - 1, None)
    if mark == "\t" and (found := orange.read_header(head, named_tab=hints.suffix == ".tab")):
        return Layout(mark, len(first.cells), first.line, found.last_line, found.names, found.declarations)
    if mark in "\t " and _has_row_names(first.cells, head[1:]):
        note = f"The header of {where} is one name short, so each row's first cell was taken for its name."
        return Layout(
            mark, len(first.cells) + 1, first.line, first.last_line, ["", *first.cells], notes=(note,)
        )
    names = _fit_to_rows(first.cells, head[1:])
    return Layout(mark, len(names), first.line, first.last_line, names)


def find_footnotes(content: bytes, where: str, layout: Layout) -> tuple[bytes, list[str]]:
    """Give the text without the notes that follow the data, and a message if there were any."""
    last = content[-_TAIL_BYTES:].splitlines(keepends=True)[1:]  # The first may be cut short.
    with suppress(csv.Error):
        tail = list(_rows((line.decode() for line in last), layout.separator, strict=True))
        if count := count_footnotes(tail, layout.width):
            notes = last[tail[-count - 1].last_line :]
            if b"".join(notes).count(b'"') % 2 == 0:  # Otherwise they end a quoted cell.
                return content[: -sum(map(len, notes))], [footnote_message(tail[-count], where)]
    return content, []


def _head(content: bytes, separator: str, skipped: int, where: str) -> tuple[list[Row], int | None]:
    """Split the first rows. Also give the line of a cell that was too long to go on."""

    def checked(line: str) -> str:
        if len(line) >= MOST_COLUMNS:
            check_width(line.count(separator) + 1, where)
        return line

    head: list[Row] = []
    cells = 0
    text = map(checked, islice(lines(content), skipped, None))
    try:
        for row in islice(_rows(text, separator, strict=False, offset=skipped), HEAD_ROWS):
            head.append(row)
            cells += len(row.cells)
            if cells > _HEAD_CELLS and len(head) >= _FEWEST_ROWS:
                break
    except csv.Error as error:
        return head, error.args[-1]
    return head, None


def _has_row_names(names: list[str], body: list[Row]) -> bool:
    """R writes no name above its row names. Among commas, a cell too many is more often a decimal comma."""
    if len(body) < 2 or any(len(row.cells) != len(names) + 1 for row in body):
        return False
    return len({row.cells[0] for row in body}) == len(body) and any(row.cells[-1].strip() for row in body)


def _fit_to_rows(names: list[str], body: list[Row]) -> list[str]:
    """Allow for a separator that ends the header alone, or every row but the header."""
    if len({len(row.cells) for row in body}) != 1:
        return names
    width = len(body[0].cells)
    beyond = [*names[width:], *(cell for row in body for cell in row.cells[len(names) :])]
    return names if any(map(str.strip, beyond)) else (names + [""] * width)[:width]
