"""Split a text file into a header and cells. The cells stay text."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import reduce
from itertools import islice
from typing import NamedTuple

import charset_normalizer
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from interplay._errors import InputError
from interplay._io.tables import default_names

_SEPARATORS = ",;\t|"
_HEAD_ROWS = 30  # the header is looked for among these
_BLOCK_BYTES = 4 << 20
_LARGEST_BLOCK = 1 << 30
_WIDE = 1000  # columns; many small blocks of such a file are slow to join


class _Row(NamedTuple):
    line: int  # where it starts, from 1
    last_line: int
    cells: list[str]


class _Layout(NamedTuple):
    separator: str
    first: _Row  # the header, or the first row of data if there is none


def split_text(
    content: bytes,
    where: str,
    *,
    separator: str | None,
    encoding: str | None,
    header: bool,
    expect: Collection[str],
) -> pa.Table:
    """Split a file's bytes. `where` names it in errors, and `expect` has names that its header holds."""
    content = _to_utf8(content, where, encoding)
    layout = _find_layout(content, where, separator or _SEPARATORS, set(expect) if header else set())
    skipped_lines = layout.first.last_line if header else layout.first.line - 1
    start = sum(len(line.encode()) for line in islice(_lines(content), skipped_lines))
    table = _split_quickly(content, start, layout)
    if table is None:
        table = _split_strictly(content, where, layout, skipped_lines)
    if header:
        names = [cell.strip() or f"column {place}" for place, cell in enumerate(layout.first.cells, 1)]
        table = table.rename_columns(names)
    if all(cells.null_count for cells in table.columns):  # A spreadsheet saves a blank row as separators.
        table = table.filter(reduce(pc.or_, (cells.is_valid() for cells in table.columns)))
    return table


def _to_utf8(content: bytes, where: str, encoding: str | None) -> bytes:
    if encoding is None:
        match = charset_normalizer.from_bytes(
            content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0
        )
        text = None if (best := match.best()) is None else str(best)
    else:
        try:
            text = content.decode(encoding)
        except LookupError:
            raise InputError(
                f"There is no encoding {encoding!r}. Use a name such as 'utf-8' or 'cp1252'."
            ) from None
        except UnicodeError as error:
            raise InputError(f"{where} is not {encoding} text ({error}). Give another encoding.") from None
    if text is None or "\0" in text:
        raise InputError(f"{where} is not readable text. Save it as CSV or Parquet, or give its encoding.")
    return text.removeprefix("\ufeff").encode()


def _lines(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")


def _rows(lines: Iterator[str], separator: str, *, strict: bool, offset: int = 0) -> Iterator[_Row]:
    """Yield the rows that are not blank. A `csv.Error` has the row's line as its last argument."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = offset + 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield _Row(line, offset + reader.line_num, cells)
            line = offset + reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(str(error), line) from None


def _find_layout(content: bytes, where: str, separators: str, expect: set[str]) -> _Layout:
    """Take the separator that gives an expected name, else the one that splits the most rows alike."""
    candidates = []
    for separator in separators:
        head: list[_Row] = []
        with suppress(csv.Error):  # If this separator wins, the fault is reported with the rest of the rows.
            head.extend(islice(_rows(_lines(content), separator, strict=False), _HEAD_ROWS))
        if not head:
            continue
        widths = Counter(len(row.cells) for row in head)
        width = max(widths, key=lambda width: (width > 1, widths[width]))
        # A lone cell above wider rows is a title. Any other misfit is a ragged row, and must be reported.
        full = [row for row in head if len(row.cells) > 1 or width == 1]
        named = _row_naming(expect, full, width)
        first = named or full[0]
        merit = (bool(named), width > 1, widths[len(first.cells)], len(first.cells))
        candidates.append((merit, _Layout(separator, first)))
    if not candidates:
        raise InputError(f"{where} is empty. Give a file with rows of data.")
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _row_naming(expect: set[str], rows: list[_Row], width: int) -> _Row | None:
    """Look for a name down to the first row with no gaps. Below it, the same word would be data."""
    for row in rows:
        cells = [cell.strip() for cell in row.cells]
        if not expect.isdisjoint(cells):
            return row
        if len(cells) >= width and all(cells[1:]):  # A saved index has no name.
            break
    return None


def _split_quickly(content: bytes, start: int, layout: _Layout) -> pa.Table | None:
    """Split with Arrow. None means a bad row, or quotes that Arrow may have misread without a word."""
    quoted = content.find(b'"', start) >= 0
    if quoted and content.find(f'{layout.separator} "'.encode(), start) >= 0:
        return None
    names = default_names(len(layout.first.cells))
    block = min(len(content) + 1, _LARGEST_BLOCK) if len(names) >= _WIDE else _BLOCK_BYTES
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(content)[start:]),
            # Arrow's own pool would ignore the limit that the caller set on threads.
            pyarrow.csv.ReadOptions(column_names=names, block_size=block, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=True,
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
    lines = content.count(b"\n", start) or content.count(b"\r", start) if quoted else 0
    may_have_swallowed = lines + (not content.endswith((b"\n", b"\r"))) > table.num_rows
    if quoted and may_have_swallowed and any(map(_has_line_break, table.columns)):
        return None
    return table


def _has_line_break(cells: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, r"[\r\n]")).as_py())


def _split_strictly(content: bytes, where: str, layout: _Layout, skipped_lines: int) -> pa.Table:
    """Split with the standard library, which is slower, but checks quotes and knows each row's line."""
    width = len(layout.first.cells)
    schema = pa.schema((name, pa.string()) for name in default_names(width))
    rows = _rows(
        islice(_lines(content), skipped_lines, None), layout.separator, strict=True, offset=skipped_lines
    )
    batches = []
    try:
        while batch := list(islice(rows, 10_000)):
            if ragged := next((row for row in batch if len(row.cells) != width), None):
                raise InputError(
                    f"Line {ragged.line} of {where} has {len(ragged.cells)} cells, but line "
                    f"{layout.first.line} has {width}. Add the missing cells, or put quotes around those "
                    f"that hold {layout.separator!r}."
                )
            columns = zip(*(row.cells for row in batch), strict=True)
            batches.append(
                pa.record_batch([[cell or None for cell in cells] for cells in columns], schema=schema)
            )
    except csv.Error as error:
        cause, line = error.args
        raise InputError(
            f"Line {line} of {where} has a quote that is not closed properly, or an overlong cell ({cause}). "
            "Close the quote, and double any quote inside a quoted cell."
        ) from None
    return pa.Table.from_batches(batches, schema)
