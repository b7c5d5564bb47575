"""Read a text table too large for memory, a block of whole rows at a time."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from interplay._errors import InputError
from interplay._io.columns import Dialect
from interplay._io.decoding import not_text, unknown_encoding, without_marks
from interplay._io.delimited import split_rows
from interplay._io.header import filled_names, without_repeats
from interplay._io.layout import Layout, allowing_long_cells, find_footnotes, find_layout
from interplay._io.limits import overlong_cell
from interplay._io.margins import footnote_message, trim_margins
from interplay._io.streamed import StreamedTable, store
from interplay._io.weka import is_arff
from interplay._progress import listener

BLOCK_CHARACTERS = 1 << 24
_LONGEST_ROW = 1 << 26  # bytes; past this, a quote was left open or the lines have no ends


def read_long_text(
    path: Path,
    where: str,
    *,
    zipped: bool,
    dialect: Dialect,
    encoding: str | None,
    header: bool,
    expect: Collection[str],
    suffix: str,
) -> StreamedTable | None:
    """None stands for an ARFF or Orange file, which is read whole."""
    notes: list[str] = []
    with allowing_long_cells():
        blocks = _blocks(path, where, zipped, encoding)
        first = next(blocks)
        if is_arff(first[0]):
            return None
        layout = find_layout(
            first[0], where, separator=dialect.separator, header=header, expect=expect, suffix=suffix
        )
        if layout.declarations is not None:
            return None
        stored, rows = store(
            _parts(first, blocks, where, layout, notes), replace(dialect, separator=layout.separator)
        )
    if layout.header is not None:
        names = filled_names(layout.header, [column.filled > 0 for column in stored])
        for at, name in names.items():
            stored[at].name = name
        stored = [stored[at] for at in names]
    table = StreamedTable(stored, rows)
    table.notes += [*layout.notes, *notes]
    return table


def _blocks(path: Path, where: str, zipped: bool, encoding: str | None) -> Iterator[tuple[bytes, bool]]:
    """Give blocks of UTF-8, and whether each is the last. That is never a short one, so it has the notes."""
    size = path.stat().st_size
    try:
        with path.open("rb") as raw:
            binary = gzip.GzipFile(fileobj=raw) if zipped else raw
            is_wide = binary.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            name = encoding or ("utf-16" if is_wide else "utf-8")
            with io.TextIOWrapper(binary, name, newline="") as text:
                block, is_last = text.read(BLOCK_CHARACTERS), False
                while not is_last:
                    following = text.read(BLOCK_CHARACTERS)
                    if is_last := len(following) < BLOCK_CHARACTERS:
                        block += following
                    if "\0" in block:
                        raise not_text(where)
                    yield without_marks(block.encode()), is_last
                    block = following
                    listener().advance("Reading", raw.tell(), size)
    except LookupError:
        raise unknown_encoding(name) from None
    except UnicodeError:
        raise InputError(
            f"{where} is not {name} text, and is too large to search for its encoding. "
            "Name it (--encoding), such as 'cp1252'."
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {where} ({error}). Copy or compress it again.") from None


def _parts(
    first: tuple[bytes, bool],
    blocks: Iterator[tuple[bytes, bool]],
    where: str,
    layout: Layout,
    notes: list[str],
) -> Iterator[pa.Table]:
    content, is_last = first
    content = content[layout.data_start(content) :]
    body, lines_before, rows_before = replace(layout, skipped_lines=0), layout.skipped_lines, 0
    while True:
        end, footnote = find_footnotes(content, layout) if is_last else (_rows_end(content, layout), None)
        whole, content = content[:end], content[end:]
        part = split_rows(whole, where, body, lines_before, rows_before)
        part = part if layout.header is None else without_repeats(part, layout.header)
        part, trimmed = trim_margins(part, where, top=not rows_before, bottom=is_last)
        notes += trimmed + ([footnote_message(footnote, where)] if footnote else [])
        yield part
        if is_last:
            return
        rows_before += len(part)
        lines_before += whole.count(b"\n") or whole.count(b"\r")
        if len(content) > _LONGEST_ROW:
            raise overlong_cell(f"Line {lines_before + 1} of {where}")
        block, is_last = next(blocks)
        content += block


def _rows_end(content: bytes, layout: Layout) -> int:
    """Find where the last whole row ends. A carriage return at the very end may be half of a line break."""
    if b'"' not in content:
        return max(content.rfind(b"\n"), content.rfind(b"\r", 0, -1)) + 1
    mark = re.escape(layout.separator)
    cell = rf'(?: *+"[^"]*+(?:""[^"]*+)*+"|(?! *"))[^{mark}\r\n]*+'
    found = re.match(rf"(?:{cell}(?:{mark}{cell})*+(?:\r?\n|\r(?!\Z)))*+".encode(), content)
    end = found.end() if found else 0
    return end if len(content) - end < _LONGEST_ROW else content.rfind(b"\n") + 1
