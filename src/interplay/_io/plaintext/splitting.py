"""Split the rows of a text table into cells, once its layout is known. The cells stay text.

Arrow is the parser: pandas' takes eight times as long, and the csv module thirty. It accepts any quote, and
would let an unclosed one swallow the rows after it, so the text is first matched against the grammar of CSV.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from interplay._errors import InputError
from interplay._io.header import without_blank_rows
from interplay._io.plaintext.layout import Layout
from interplay._io.tables import check_cell_lengths, default_names, overlong_cell

_BLOCK_BYTES = 4 << 20
_LARGEST_BLOCK = 1 << 30
_WIDE = 1000  # columns; many small blocks of such a file are slow to join
_QUOTED = '"(?:[^"]|"")*"'


class _RaggedRowError(Exception):
    """Its argument is Arrow's account of the row."""


def split_rows(
    content: bytes, where: str, layout: Layout, start: int = 0, lines_before: int = 0, rows_before: int = 0
) -> pa.Table:
    """Split from the offset `start`. Where `content` is a part of a file, errors count what came before."""
    mark = re.escape(layout.separator)
    if content.find(b'"', start) >= 0:
        text = _as_cell(content, start)
        if not pc.match_substring_regex(text, rf"\A(?:{_row(mark)}(?:[\r\n]|\z))*\z")[0].as_py():
            fault = start + whole_rows_end(content[start:], layout.separator)
            raise bad_quote(lines_before + count_lines(content[:fault]) + 1, where)
        if pc.match_substring_regex(text, rf'(?:\A|[{mark}\r\n]) +"')[0].as_py():
            content = _without_padding(content, start, mark)
    try:
        table = _parse(content, start, layout, in_blocks=layout.width < _WIDE)
    except (_RaggedRowError, pa.ArrowInvalid):
        # Runs of spaces may separate the cells, or a row may be longer than a block.
        content = _without_padding(content, start, mark)
        try:
            table = _parse(content, start, layout, in_blocks=False)
        except _RaggedRowError as error:
            raise _ragged(error.args[0], content, where, layout, lines_before) from None
        except pa.ArrowInvalid:
            raise overlong_cell(f"A line of {where}") from None
    for name, cells in zip(layout.header or table.column_names, table.columns, strict=True):
        check_cell_lengths(name, cells, where, rows_before)
    return table if layout.every_row else without_blank_rows(table)


def whole_rows_end(content: bytes, separator: str) -> int:
    """Find where the rows end that have a line break and no faulty quote."""
    if b'"' not in content:
        return max(content.rfind(b"\n"), content.rfind(b"\r")) + 1
    rest = pc.replace_substring_regex(_as_cell(content), rf"\A(?:{_row(re.escape(separator))}[\r\n])+", "")
    return len(content) - len(rest[0].as_py())


def count_lines(content: bytes) -> int:
    return content.count(b"\n") + content.count(b"\r") - content.count(b"\r\n")


def bad_quote(line: int, where: str) -> InputError:
    return InputError(
        f"Line {line} of {where} has a quote that is not closed properly. "
        "Close the quote at the end of its cell, and double any quote inside a quoted cell."
    )


def _row(mark: str) -> str:
    """A cell is quoted, with spaces around it at most, or does not start with a quote."""
    spaces = "" if mark == re.escape(" ") else " *"
    cell = rf'{spaces}(?:{_QUOTED}{spaces}|[^ "{mark}\r\n][^{mark}\r\n]*)?'
    return f"{cell}(?:{mark}{cell})*"


def _as_cell(content: bytes, start: int = 0) -> pa.Array:
    """Show the text to Arrow's regular expressions, which are six times as fast here as Python's."""
    bounds = pa.py_buffer(np.array([start, len(content)], np.int64))
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, bounds, pa.py_buffer(content)])


def _without_padding(content: bytes, start: int, mark: str) -> bytes:
    """Drop the spaces before cells, after which Arrow would take a quote for a letter."""
    text = _as_cell(b"\n" + content[start:])
    unpadded: bytes = pc.replace_substring_regex(text, rf"([{mark}\r\n]) *({_QUOTED})?", r"\1\2")[0].as_py()
    return content[:start] + unpadded[1:]


def _parse(content: bytes, start: int, layout: Layout, *, in_blocks: bool) -> pa.Table:
    ragged = []

    def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(layout.separator + ' \t"'):
            return "skip"
        ragged.append(row)
        return "error"

    names = default_names(layout.width)
    block_size = _BLOCK_BYTES if in_blocks else min(len(content) + 1, _LARGEST_BLOCK)
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(content)[start:] or b"\n"),
            # Arrow's own pool would ignore the limit that the caller set on threads.
            pyarrow.csv.ReadOptions(column_names=names, block_size=block_size, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=b'"' in content,
                # In a file of one column, a blank line is an empty cell.
                ignore_empty_lines=not (layout.every_row and layout.width == 1 and len(content) > start),
                invalid_row_handler=skip_if_blank,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        if ragged:
            raise _RaggedRowError(ragged[0]) from None
        raise


def _ragged(
    row: pyarrow.csv.InvalidRow, content: bytes, where: str, layout: Layout, lines_before: int
) -> InputError:
    # Arrow numbers rows, not lines, so the row is looked up by its text.
    found = re.search(rb"(?<![^\r\n])%b(?![^\r\n])" % re.escape(row.text.encode()), content)
    line = lines_before + count_lines(content[: found.start() if found else None]) + 1
    return InputError(
        f"Line {line} of {where} has {row.actual_columns} cells, but line {layout.first_line} has "
        f"{layout.width}. Add the missing cells, or put quotes around those that hold {layout.separator!r}."
    )
