"""Find the row that names the columns, and tidy the cells under it. Text files and sheets share this."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from interplay._io.columns import NO_DIALECT, Dialect

HEAD_ROWS = 100  # the header is looked for among these


class Hints(NamedTuple):
    """What is known of a file before it is read."""

    dialect: Dialect = NO_DIALECT
    header: bool = True
    expect: Collection[str] = ()  # names that the header holds
    suffix: str = ""


class Row(NamedTuple):
    """A row that is not blank."""

    line: int  # where it starts, from 1
    last_line: int
    cells: list[str]

    def filled(self) -> int:
        return sum(map(bool, map(str.strip, self.cells)))


def fold(name: str) -> str:
    """Reduce a name to what a reader sees in it, whatever its letter case and spacing."""
    if not name.isascii():
        seen = (letter for letter in name if unicodedata.category(letter) != "Cf")
        name = unicodedata.normalize("NFKC", "".join(seen))
    return " ".join(name.casefold().split())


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
