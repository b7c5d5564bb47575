"""The largest table that is read."""

import pyarrow as pa
import pyarrow.compute as pc

from interplay._errors import InputError

MOST_COLUMNS = 1_000_000
LONGEST_CELL = 1_000_000  # characters; a spreadsheet's cell holds 32,767


def check_width(columns: int, where: str) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"{where} has more than {MOST_COLUMNS:,} columns, which is the limit. "
            "Give fewer, with one row for each case."
        )


def check_cell_lengths(name: str, cells: pa.ChunkedArray, where: str, rows_before: int = 0) -> None:
    # Sizes in bytes cost next to nothing, and are never less than sizes in characters.
    if cells.nbytes <= LONGEST_CELL or (pc.max(pc.binary_length(cells)).as_py() or 0) <= LONGEST_CELL:
        return
    row = pc.index(pc.greater(pc.utf8_length(cells), LONGEST_CELL), True).as_py()
    if row >= 0:
        raise overlong_cell(f"Row {rows_before + row + 1:,} of column {name!r} in {where}")


def overlong_cell(place: str) -> InputError:
    return InputError(
        f"{place} has a cell of more than {LONGEST_CELL:,} characters, which is the limit. "
        "Shorten it, or close a quote that was left open."
    )
