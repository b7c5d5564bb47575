"""Excel and OpenDocument workbooks."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import islice
from typing import Any

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from interplay._errors import InputError
from interplay._io.cells.evidence import with_usage
from interplay._io.columns import spell
from interplay._io.header import (
    HEAD_ROWS,
    Hints,
    Row,
    count_footnotes,
    find_header,
    fold,
    footnote_message,
    name_columns,
    trim_margins,
)
from interplay._io.tables import RawTable, TextTable, default_names

_SMALL_SHEET, _MOST_CELLS_A_BYTE = 10_000_000, 20  # Only empty cells take so little room in a file.
_USAGE_CELLS = 100_000
_EITHER_MARK = re.compile(r"\W*[1-9]\d{0,2}[.,]\d{3}(?!\d)")
_DECIMAL_COMMA = re.compile(r"\W*[\d.]+,\d")


def read_workbook(content: bytes, where: str, hints: Hints, sheet: str | int | None) -> RawTable:
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            names = _candidates(book, sheet, where)
            sheets = (_loaded(book, name, len(content), where) for name in names)
            chosen = _choose(sheets, hints, where)
    except CalamineError as error:
        remedy = "Save it again without a password, or unpack it if it is a zip archive of several files"
        if "Cell limit" in str(error):
            remedy = "Delete the cells that lie far from the table, or save the table as CSV"
        raise InputError(f"{where} is not a workbook that can be read ({error}). {remedy}.") from None
    if chosen is None:
        what = where if sheet is None else f"Sheet {names[0]!r} of {where}"
        raise InputError(f"{what} is empty. Give one with rows of data.")
    table = _read_sheet(chosen, where, hints)
    if len(names) > 1:
        table.notes.append(
            f"{where} has {len(names)} sheets, and {chosen.name!r} was read. To read another, name it."
        )
    return table


def _candidates(book: CalamineWorkbook, sheet: str | int | None, where: str) -> list[str]:
    sheets = [one for one in book.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet]
    if sheet is None:
        return [one.name for one in sheets if one.visible == SheetVisibleEnum.Visible]
    names = [one.name for one in sheets]
    if isinstance(sheet, str) and (same := [name for name in names if fold(name) == fold(sheet)]):
        return [sheet if sheet in same else same[0]]
    if str(sheet).isdecimal() and int(sheet) < len(names):
        return [names[int(sheet)]]
    raise InputError(f"{where} has no sheet {sheet!r}. Choose among {', '.join(map(repr, names)):.300}.")


def _loaded(book: CalamineWorkbook, name: str, file_bytes: int, where: str) -> CalamineSheet:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # in ODS
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    if sheet.end and sheet.height * sheet.width > max(_SMALL_SHEET, _MOST_CELLS_A_BYTE * file_bytes):
        raise InputError(
            f"Sheet {name!r} of {where} is nearly empty, but reaches row {sheet.end[0] + 1:,} and column "
            f"{sheet.end[1] + 1:,}. Delete the cells that lie far from the table, or name another sheet."
        )
    return sheet


def _choose(sheets: Iterable[CalamineSheet], hints: Hints, where: str) -> CalamineSheet | None:
    """Take the first sheet whose header has an expected name, else the first with any cells.

    Refuse one that has a twin, which would hold the rest of its rows or a later version of them.
    """
    found = []
    for sheet in sheets:
        if head := _spelled(islice(_filled_rows(sheet), HEAD_ROWS)):
            place, is_named = find_header(head, hints.expect if hints.header else ())
            cells = head[place].cells
            header = {fold(cell) for cell in cells} - {""} if hints.header else {len(cells)}
            found.append((is_named, header, sheet))
    if not found:
        return None
    was_named, own, chosen = max(found, key=lambda one: one[0])
    for is_named, header, sheet in found:
        if sheet is not chosen and is_named == was_named and 2 * len(header & own) > len(header | own):
            raise InputError(
                f"The sheets {chosen.name!r} and {sheet.name!r} of {where} have the same columns. "
                "Name the one to read, as sheet in read_table, or put all rows on one.",
                option="sheet",
            )
    return chosen


def _filled_rows(sheet: CalamineSheet) -> Iterator[tuple[int, list[Any]]]:
    """Give each row with its number from 1. One stray cell may lie a million empty rows below the table."""
    for line, cells in enumerate(sheet.iter_rows(), 1):
        if cells.count("") < len(cells) and any(spell(cell).strip() for cell in cells):
            yield line, cells


def _spelled(rows: Iterable[tuple[int, list[Any]]]) -> list[Row]:
    return [Row(line, line, list(map(spell, cells))) for line, cells in rows]


def _read_sheet(sheet: CalamineSheet, where: str, hints: Hints) -> RawTable:
    rows = list(_filled_rows(sheet))
    names, first_line = None, rows[0][0]
    if hints.header:
        head = _spelled(rows[:HEAD_ROWS])
        place = find_header(head, hints.expect)[0]
        names, first_line, rows = head[place].cells, head[place].line + 1, rows[place + 1 :]
    tail, notes = _spelled(rows[-HEAD_ROWS:]), []
    if count := count_footnotes(tail, sheet.width):
        del rows[-count:]
        notes.append(footnote_message(tail[-count], where))
    if hints.every_row and rows:
        filled = dict(rows)
        rows = [(line, filled.get(line) or [""] * sheet.width) for line in range(first_line, rows[-1][0] + 1)]
    _fill_merged(dict(rows), sheet)
    typed_in = (cell for _, cells in rows for cell in cells if isinstance(cell, str))
    shown = pa.table({"": pa.array(list(islice(typed_in, _USAGE_CELLS)), pa.string())})
    # Only its text cells show a sheet's notation.
    dialect = replace(with_usage(hints.dialect, shown), separator=",")
    has_commas = (dialect.decimal or dialect.usual_decimal) == ","
    columns = [_as_text([cells[at] for _, cells in rows], has_commas) for at in range(sheet.width)]
    text, trimmed = trim_margins(name_columns(pa.table(columns, default_names(sheet.width)), names), where)
    table = TextTable(text, dialect)
    table.notes += trimmed + notes
    return table


def _fill_merged(rows: dict[int, list[Any]], sheet: CalamineSheet) -> None:
    """Give each row of the data the value that a cell merged across rows shows beside it."""
    _, left = sheet.start or (0, 0)
    try:
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        return
    for (first, column), (last, _) in merged:
        if first + 1 in rows and 0 <= column - left < sheet.width:
            for line in filter(rows.__contains__, range(first + 2, last + 2)):
                rows[line][column - left] = rows[first + 1][column - left]


def _as_text(cells: list[Any], has_commas: bool) -> pa.Array:
    """The sheet's own 1.234 must not be taken for thousands, nor say how to read the text 1,234."""
    if cells.count("") == len(cells):
        return pa.nulls(len(cells), pa.string())
    texts = {cell for cell in cells if isinstance(cell, str)}
    is_unclear = any(map(_EITHER_MARK.match, texts))
    if is_unclear or has_commas or any(map(_DECIMAL_COMMA.match, texts)):
        cells = [
            _without_mark(cell)
            if isinstance(cell, float) and (is_unclear or _EITHER_MARK.match(repr(cell)))
            else cell
            for cell in cells
        ]
    return pa.array([spell(cell).strip() or None for cell in cells], pa.string())


def _without_mark(number: float) -> str:
    """Write 1.234 as 1234e-3."""
    if "." not in (text := spell(number)):
        return text
    is_negative, digits, exponent = Decimal(text).as_tuple()
    return f"{'-' * is_negative}{''.join(map(str, digits))}e{exponent}"
