"""The header of Orange's tab files: a row of names, one of types and one of flags, or all three in one."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from interplay._io.header import Row
from interplay._io.plaintext.declared import Declaration

_TYPES: dict[str, Literal["nominal", "numeric"] | None] = {
    **dict.fromkeys(["c", "continuous"], "numeric"),
    **dict.fromkeys(["d", "discrete", "s", "string", "text", "basket"], "nominal"),
    **dict.fromkeys(["t", "time"]),
}
_UNUSED = {
    "m": "the file marks it as a meta attribute",
    "i": "the file marks it to be ignored",
}
_FLAG = re.compile(r"class|meta|ignore|weight|[cmiw]|.+=.*")
_PREFIXED = re.compile(r"([cimCDTS]{1,3})#(.+)")
_MISSING = ["?", "~"]


class Header(NamedTuple):
    names: list[str]
    declarations: list[Declaration]
    last_line: int


def read_header(head: Sequence[Row], *, named_tab: bool) -> Header | None:
    """Read the rows from the names down. None means a plain table, which may be named ``.tab`` too."""
    return _three_rows(head, named_tab) or (_one_row(head[0]) if named_tab else None)


def blank_missing(table: pa.Table) -> pa.Table:
    marks = pa.array(_MISSING)
    columns = [pc.if_else(pc.is_in(pc.utf8_trim_whitespace(cells), marks), None, cells) for cells in table]
    return pa.table(columns, table.column_names)


def _three_rows(head: Sequence[Row], named_tab: bool) -> Header | None:
    if len(head) < 3 or max(len(head[1].cells), len(head[2].cells)) > len(head[0].cells):
        return None
    types = [cell.strip() for cell in head[1].cells]
    if not all(not kind or kind in _TYPES or " " in kind for kind in types):
        return None
    flags = [re.findall(r"(?:\\ |\S)+", cell) for cell in head[2].cells]
    words = {word for cell in flags for word in cell}
    no_flags = head[2].line > head[1].last_line + 1
    if no_flags or not all(map(_FLAG.fullmatch, words)):
        # The flags are optional, so the types alone must show that this is no row of data.
        sure = no_flags or all(kind in _TYPES for kind in types)
        below = {cell for row in head[2:] for cell in row.cells}
        if not (named_tab and sure and _TYPES.keys() & set(types) - below):
            return None
        flags, last = [], head[1]
    elif named_tab or words & {"class", "meta"}:
        last = head[2]
    else:
        return None
    declarations = [
        _declare(kind or "", "".join(word[0] for word in marks or () if "=" not in word))
        for _, kind, marks in zip_longest(head[0].cells, types, flags)
    ]
    return Header(head[0].cells, declarations, last.last_line)


def _one_row(row: Row) -> Header | None:
    matches = [_PREFIXED.fullmatch(cell.strip()) for cell in row.cells]
    if not any(matches):
        return None
    prefixes = [match[1] if match else "" for match in matches]
    return Header(
        [match[2] if match else cell for match, cell in zip(matches, row.cells, strict=True)],
        [_declare("".join(filter(str.isupper, prefix))[:1].lower(), prefix) for prefix in prefixes],
        row.last_line,
    )


def _declare(kind: str, flags: str) -> Declaration:
    unused = next((_UNUSED[flag] for flag in flags if flag in _UNUSED), None)
    return Declaration(_TYPES.get(kind, "nominal" if kind else None), unused, "w" in flags)
