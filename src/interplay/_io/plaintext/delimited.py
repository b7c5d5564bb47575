"""Read a text table: whole, or, if it is too large for memory, a block of whole rows at a time."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from interplay._io.cells.evidence import with_usage
from interplay._io.header import Hints, filled_names, name_columns, trim_margins, without_repeats
from interplay._io.plaintext import orange
from interplay._io.plaintext.declared import declared_table
from interplay._io.plaintext.layout import Layout, find_footnotes, find_layout
from interplay._io.plaintext.splitting import bad_quote, count_lines, split_rows, whole_rows_end
from interplay._io.plaintext.weka import is_arff, read_arff
from interplay._io.streamed import StreamedTable, store
from interplay._io.tables import RawTable, TextTable, overlong_cell

BLOCK_BYTES = 1 << 24
_LONGEST_ROW = 1 << 26  # bytes; past this, a quote was left open or the lines have no ends


def read_text(content: bytes, where: str, hints: Hints) -> RawTable:
    """Read UTF-8 text. `where` names it in errors."""
    if is_arff(content):
        return read_arff(content, where)
    layout = find_layout(content, where, hints)
    content, footnotes = find_footnotes(content, where, layout)
    text = split_rows(content, where, layout, layout.data_start(content))
    if layout.declarations is None:
        text, trimmed = trim_margins(name_columns(text, layout.header), where)
        table = TextTable(text, with_usage(replace(hints.dialect, separator=layout.separator), text))
        table.notes += [*layout.notes, *trimmed]
    else:
        names = [name.strip() or f"column {at}" for at, name in enumerate(layout.header or (), 1)]
        text = orange.blank_missing(text).rename_columns(names)
        table = declared_table(text, layout.declarations, where, replace(hints.dialect, separator=","))
    table.notes += footnotes
    return table


def stream_text(blocks: Iterator[bytes], where: str, hints: Hints) -> StreamedTable | None:
    """Read blocks of UTF-8. None stands for an ARFF or Orange file, which must be read whole."""
    first = next(blocks)
    if is_arff(first) or (layout := find_layout(first, where, hints)).declarations is not None:
        return None
    notes = list(layout.notes)
    parts = _parts(first[layout.data_start(first) :], blocks, where, layout, notes)
    stored, rows = store(parts, replace(hints.dialect, separator=layout.separator))
    if layout.header is not None:
        names = filled_names(layout.header, [column.filled > 0 for column in stored])
        for at, name in names.items():
            stored[at].name = name
        stored = [stored[at] for at in names]
    table = StreamedTable(stored, rows)
    table.notes += notes
    return table


def _parts(
    waiting: bytes, blocks: Iterator[bytes], where: str, layout: Layout, notes: list[str]
) -> Iterator[pa.Table]:
    """Split the text under the header, which starts with `waiting`. Add what is left out to `notes`."""
    lines_before, rows_before = layout.skipped_lines, 0

    def split(content: bytes, *, is_last: bool) -> pa.Table:
        part = split_rows(content, where, layout, 0, lines_before, rows_before)
        part = without_repeats(part, layout.header or ())
        part, trimmed = trim_margins(part, where, top=not rows_before, bottom=is_last)
        notes.extend(trimmed)
        return part

    for block in blocks:
        # A short block is the last. It joins the one before, so that totals and notes have rows above them.
        if 8 * len(block) > BLOCK_BYTES and (end := whole_rows_end(waiting, layout.separator)):
            whole, waiting = waiting[:end], waiting[end:]
            yield (part := split(whole, is_last=False))
            lines_before, rows_before = lines_before + count_lines(whole), rows_before + len(part)
        elif len(waiting) > _LONGEST_ROW:
            line = lines_before + 1
            raise bad_quote(line, where) if b'"' in waiting else overlong_cell(f"Line {line} of {where}")
        waiting += block
    waiting, footnotes = find_footnotes(waiting, where, layout)
    yield split(waiting, is_last=True)
    notes += footnotes
