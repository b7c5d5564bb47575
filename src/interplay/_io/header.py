"""Tell a table's data from the rows around it: titles, the header, units, totals and notes.

Text files and sheets share this. The user hears of each row that is left out below the header.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from interplay._io.cells.text import read_numbers
from interplay._io.columns import NO_DIALECT, Dialect

HEAD_ROWS = 100  # the header is looked for among these
_AMOUNT = re.compile(r"\W{0,3}\d[\d\W]*")
_TOTAL = re.compile(r"(grand )?totals?:?|sum(me)?:?|gesamt:?", re.IGNORECASE)
_RULE = re.compile(r"(:?-+:?)?")
_ROWS_COMPARED = 5


class Hints(NamedTuple):
    """What is known of a file before it is read."""

    dialect: Dialect = NO_DIALECT
    header: bool = True
    expect: Collection[str] = ()  # names that the header holds
    suffix: str = ""
    every_row: bool = False  # whether a row of empty cells counts, as it does where each gets a prediction


class Row(NamedTuple):
    """A row that is not blank."""

    line: int  # where it starts, from 1
    last_line: int
    cells: list[str]

    def filled(self) -> int:
        return sum(map(bool, map(str.strip, self.cells)))


def as_seen(text: str) -> str:
    """Reduce text to what a reader sees in it, whatever its spacing and Unicode form."""
    if not text.isascii():
        seen = (letter for letter in text if unicodedata.category(letter) != "Cf")
        text = unicodedata.normalize("NFKC", "".join(seen))
    return " ".join(text.split())


def fold(name: str) -> str:
    return as_seen(name).casefold()


def usual_width(head: Sequence[Row]) -> int:
    """Give the length of the rows that hold most cells, so that many short notes do not outvote the table."""
    cells: Counter[int] = Counter()
    for row in head:
        cells[len(row.cells)] += len(row.cells)
    return max(cells, key=lambda width: (width > 1, cells[width]))


def find_header(head: Sequence[Row], expect: Collection[str]) -> tuple[int, bool]:
    """Give the header's place among the first rows, and whether it holds one of the expected names."""
    filled = [row.filled() for row in head]
    most, width = max(filled), usual_width(head)
    wanted = set(map(fold, expect))
    # Titles and notes fill few cells. A header may leave some empty, as above a saved index.
    first = next(place for place, count in enumerate(filled) if 2 * count > most)
    in_table, doubtful = False, None
    for place, row in enumerate(head if wanted else ()):
        after_gap = place > 0 and row.line > head[place - 1].last_line + 1
        if (after_gap or not in_table) and filled[place] >= min(2, most):
            named = [at for at, cell in enumerate(row.cells) if fold(cell) in wanted]
            if place > first:  # This may be data, where the word is a value that other rows have too.
                named = [at for at in named if not _recurs(row, at, head[place + 1 :])]
            if named and (filled[place] == most or row.cells[width - 1 : width] not in ([], [""])):
                return place, True
            if named and doubtful is None:  # It stops short of the last column, as a title would.
                doubtful = place
        in_table = in_table or (filled[place] == most and len(row.cells) >= width)
    return (first, False) if doubtful is None else (doubtful, True)


def _recurs(row: Row, at: int, others: Sequence[Row]) -> bool:
    return any(other.cells[at : at + 1] == [row.cells[at]] and other.cells != row.cells for other in others)


def without_blank_rows(table: pa.Table) -> pa.Table:
    """Drop the rows of empty cells, which is how a spreadsheet saves a blank row."""
    blank = None
    for cells in table.columns:
        empty = pc.utf8_is_space(cells).fill_null(True)
        blank = empty if blank is None else pc.and_(blank, empty)
        if not pc.any(blank).as_py():
            return table
    return table.filter(pc.invert(blank))


def name_columns(table: pa.Table, header: Sequence[str] | None) -> pa.Table:
    """Put the header on a table of text, less its own repeats and the columns that only pad it."""
    if header is None:
        return table
    table = without_repeats(table, header)
    names = filled_names(header, [cells.null_count < len(cells) for cells in table.itercolumns()])
    return table.select(list(names)).rename_columns(list(names.values()))


def filled_names(header: Sequence[str], has_cells: Sequence[bool]) -> dict[int, str]:
    """Name the columns that have a name or cells, by position."""
    names = {at: cell.strip() for at, cell in enumerate(header) if cell.strip() or has_cells[at]}
    taken = set(names.values())
    for at in names:
        if not names[at]:
            names[at] = f"column {at + 1}"
            while names[at] in taken:
                names[at] += "_"
    return names


def without_repeats(table: pa.Table, header: Sequence[str]) -> pa.Table:
    """Drop the copies of the header that joined files have, unless its words occur as values too."""
    named = [(at, name) for at, name in enumerate(header) if name.strip()]
    if len(named) < 2 or not any(letter.isalpha() for _, name in named for letter in name):
        return table
    repeats = None
    for at, name in named:
        same = pc.equal(table.column(at), name).fill_null(False)
        if not pc.any(same).as_py() or (repeats is not None and not same.equals(repeats)):
            return table
        repeats = same
    return table.filter(pc.invert(repeats))


def count_footnotes(tail: Sequence[Row], width: int) -> int:
    """Count the rows of one cell that end a table of three columns or more, set off by a blank row."""
    count = 0
    for place in range(len(tail) - 1, 0, -1):
        if width < 3 or tail[place].filled() > 1 or _AMOUNT.fullmatch("".join(tail[place].cells).strip()):
            break
        if tail[place].line > tail[place - 1].last_line + 1:
            count = len(tail) - place
    return count


def footnote_message(first: Row, where: str) -> str:
    text = "".join(first.cells).strip()
    return f"The lines from {text!r:.60} to the end of {where} were taken for notes, and left out."


def trim_margins(
    table: pa.Table, where: str, *, top: bool = True, bottom: bool = True
) -> tuple[pa.Table, list[str]]:
    """Drop a first row of dashes or units and a last row of totals, which would turn numbers into text."""
    notes = []
    if top and table.num_rows > 1 and _starts_with_rule(table):
        table = table.slice(1)
        notes.append(f"The first row of {where} holds only dashes, and was left out.")
    if top and table.num_rows > 2 and (unit := _unit(table)):
        table = table.slice(1)
        notes.append(f"The first row of {where} holds units, such as {unit!r:.40}, and was left out.")
    if bottom and table.num_rows > 2 and (label := _total_label(table)):
        table = table.slice(0, table.num_rows - 1)
        notes.append(f"The last row of {where} is labelled {label!r}, and was left out.")
    return table, notes


def _starts_with_rule(table: pa.Table) -> bool:
    """Markdown and database clients underline the header."""
    first = [(cells[0].as_py() or "").strip() for cells in table.itercolumns()]
    return any("--" in cell for cell in first) and all(map(_RULE.fullmatch, first))


def _unit(table: pa.Table) -> str | None:
    """Give a word of the first row, if that row has only words above amounts, and gaps."""
    unit = None
    for cells in table.itercolumns():
        first, *below = ((cell or "").strip() for cell in cells.slice(0, 1 + _ROWS_COMPARED).to_pylist())
        if not first:
            continue
        values, is_word = read_numbers([first])
        if _AMOUNT.fullmatch(first) or not np.isnan(values[0]):
            return None
        if is_word[0]:
            if not any(below) or not all(map(_AMOUNT.fullmatch, filter(None, below))):
                return None
            unit = unit or first
    return unit


def _total_label(table: pa.Table) -> str | None:
    """Give the label of the last row, if no other row has it, and only amounts follow it."""
    label = None
    for cells in table.itercolumns():
        if not (last := (cells[-1].as_py() or "").strip()):
            continue
        if label is None and _TOTAL.fullmatch(last) and pc.index(cells, cells[-1]).as_py() == len(cells) - 1:
            label = last
        elif label is None or not _AMOUNT.fullmatch(last):
            return None
    return label
