"""Excel and OpenDocument workbooks."""

import io
from collections.abc import Collection
from itertools import islice
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from interplay._errors import InputError
from interplay._io.columns import spell
from interplay._io.header import HEAD_ROWS, Row, find_header, fold, name_columns, without_blank_rows
from interplay._io.margins import count_footnotes, footnote_message, trim_margins
from interplay._io.tables import Table, TextTable, default_names


def read_workbook(
    content: bytes, where: str, *, sheet: str | int | None, header: bool, expect: Collection[str]
) -> Table:
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            names = _candidates(book, sheet, where)
            chosen = _choose(book, names, expect if header else ())
    except CalamineError as error:
        raise InputError(
            f"{where} is not a workbook that can be read ({error}). "
            "Save it again without a password, or unpack it if it is a zip archive."
        ) from None
    if chosen is None:
        what = where if sheet is None else f"Sheet {names[0]!r} of {where}"
        raise InputError(f"{what} is empty. Give one with rows of data.")
    table = _read_sheet(chosen, where, header, expect)
    if len(names) > 1:
        table.notes.append(
            f"{where} has {len(names)} sheets, and {chosen.name!r} was read. To read another, name it as the "
            "sheet (--sheet)."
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


def _choose(book: CalamineWorkbook, names: list[str], expect: Collection[str]) -> CalamineSheet | None:
    """Take the first sheet whose header has an expected name, else the first with any cells."""
    first = None
    for name in names:
        sheet = book.get_sheet_by_name(name)
        if head := _rows(sheet.to_python(nrows=HEAD_ROWS)):
            if not expect or find_header(head, expect)[1]:
                return sheet
            first = first or sheet
    return first


def _rows(grid: list[list[Any]]) -> list[Row]:
    rows = (Row(line, line, list(map(spell, cells))) for line, cells in enumerate(grid, 1))
    return [row for row in rows if any(map(str.strip, row.cells))]


def _read_sheet(sheet: CalamineSheet, where: str, header: bool, expect: Collection[str]) -> Table:
    grid = sheet.to_python()
    head = _rows(grid[:HEAD_ROWS])
    names = head[find_header(head, expect)[0]] if header else None
    start, end = names.line if names else 0, len(grid)
    tail_start = max(start, end - HEAD_ROWS)
    tail = _rows(grid[tail_start:])
    notes = []
    if count := count_footnotes(tail, sheet.width):
        end = tail_start + tail[-count].line - 1
        notes.append(footnote_message(tail[-count], where))
    _fill_merged(grid, sheet, start)
    cells = [[row[at] for row in islice(grid, start, end)] for at in range(sheet.width)]
    text = without_blank_rows(pa.table(list(map(_as_text, cells)), default_names(sheet.width)))
    text, trimmed = trim_margins(name_columns(text, names.cells if names else None), where)
    # A sheet's own numbers are spelled with a decimal point, as those of a file separated by commas are.
    table = TextTable(text, ",")
    table.notes += trimmed + notes
    return table


def _fill_merged(grid: list[list[Any]], sheet: CalamineSheet, start: int) -> None:
    """Give each row of the data the value that a cell merged across rows shows beside it."""
    top, left = sheet.start or (0, 0)
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        if start <= first - top < len(grid) and 0 <= column - left < sheet.width:
            for row in grid[first - top + 1 : last - top + 1]:
                row[column - left] = grid[first - top][column - left]


def _as_text(cells: list[Any]) -> pa.Array:
    return pa.array([spell(cell).strip() or None for cell in cells], pa.string())
