"""Split the rows of a text table into cells, once its layout is known. The cells stay text."""

import csv
import re
from collections.abc import Collection
from dataclasses import replace
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from interplay._errors import InputError
from interplay._io import orange
from interplay._io.columns import Dialect
from interplay._io.declared import declared_table
from interplay._io.header import name_columns, without_blank_rows
from interplay._io.layout import Layout, allowing_long_cells, find_footnotes, find_layout, lines, rows
from interplay._io.limits import check_cell_lengths, overlong_cell
from interplay._io.margins import footnote_message, trim_margins
from interplay._io.tables import RawTable, TextTable, default_names

_BLOCK_BYTES = 4 << 20
_LARGEST_BLOCK = 1 << 30
_WIDE = 1000  # columns; many small blocks of such a file are slow to join


def read_delimited(
    content: bytes, where: str, *, dialect: Dialect, header: bool, expect: Collection[str], suffix: str
) -> RawTable:
    """Read UTF-8 text. `where` names it in errors, and `expect` has names that its header holds."""
    with allowing_long_cells():
        layout = find_layout(
            content, where, separator=dialect.separator, header=header, expect=expect, suffix=suffix
        )
        end, footnote = find_footnotes(content, layout)
        text = split_rows(content[:end], where, layout)
    table: RawTable
    if layout.declarations is None:
        text, notes = trim_margins(name_columns(text, layout.header), where)
        table = TextTable(text, replace(dialect, separator=layout.separator))
        table.notes += [*layout.notes, *notes]
    else:
        text = orange.blank_missing(text)
        names = [name.strip() or f"column {at}" for at, name in enumerate(layout.header or (), 1)]
        table = declared_table(
            text.rename_columns(names), layout.declarations, where, replace(dialect, separator=",")
        )
    if footnote:
        table.notes.append(footnote_message(footnote, where))
    return table


def split_rows(
    content: bytes, where: str, layout: Layout, lines_before: int = 0, rows_before: int = 0
) -> pa.Table:
    """Where `content` is a part of a file, errors count the lines and rows before it too."""
    table = _split_quickly(content, layout.data_start(content), layout)
    if table is None:
        return _split_strictly(content, where, layout, lines_before)
    for name, cells in zip(layout.header or table.column_names, table.columns, strict=True):
        check_cell_lengths(name, cells, where, rows_before)
    return without_blank_rows(table)


def _split_quickly(content: bytes, start: int, layout: Layout) -> pa.Table | None:
    """Split with Arrow. None means a bad row, or quotes that Arrow may have misread without a word."""
    quoted = content.find(b'"', start) >= 0
    padded_quote = re.compile(f'[{re.escape(layout.separator)}\r\n] +"'.encode())
    if quoted and content.find(b' "', start) >= 0 and padded_quote.search(content, max(start - 1, 0)):
        return None
    names = default_names(layout.width)
    block = min(len(content) + 1, _LARGEST_BLOCK) if len(names) >= _WIDE else _BLOCK_BYTES
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(content)[start:]),
            # Arrow's own pool would ignore the limit that the caller set on threads.
            pyarrow.csv.ReadOptions(column_names=names, block_size=block, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=quoted,
                invalid_row_handler=lambda row: (
                    "error" if row.text.strip(layout.separator + " \t") else "skip"
                ),
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    # An unclosed quote swallows the rows after it, and so leaves a cell with a line break.
    breaks = content.count(b"\n", start) or content.count(b"\r", start) if quoted else 0
    may_have_swallowed = breaks + (not content.endswith((b"\n", b"\r"))) > table.num_rows
    if quoted and may_have_swallowed and any(map(_has_line_break, table.columns)):
        return None
    return table


def _has_line_break(cells: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, r"[\r\n]")).as_py())


def _split_strictly(content: bytes, where: str, layout: Layout, lines_before: int) -> pa.Table:
    """Split with the standard library, which is slower, but checks quotes and knows each row's line."""
    width, skipped = layout.width, layout.skipped_lines
    schema = pa.schema((name, pa.string()) for name in default_names(width))
    body = rows(
        islice(lines(content), skipped, None), layout.separator, strict=True, offset=lines_before + skipped
    )
    batches = []
    try:
        while batch := list(islice(body, max(100, 500_000 // width))):
            if ragged := next((row for row in batch if len(row.cells) != width), None):
                raise InputError(
                    f"Line {ragged.line} of {where} has {len(ragged.cells)} cells, but line "
                    f"{layout.first_line} has {width}. Add the missing cells, or put quotes around those "
                    f"that hold {layout.separator!r}."
                )
            columns = zip(*(row.cells for row in batch), strict=True)
            batches.append(
                pa.record_batch([[cell or None for cell in cells] for cells in columns], schema=schema)
            )
    except csv.Error as error:
        cause, line = error.args
        if "field limit" in cause:
            raise overlong_cell(f"Line {line} of {where}") from None
        raise InputError(
            f"Line {line} of {where} has a quote that is not closed properly. "
            "Close the quote, and double any quote inside a quoted cell."
        ) from None
    return pa.Table.from_batches(batches, schema)
