"""Rows at the edges of a table that are no cases: rules, units, totals and notes. The user hears of each."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from interplay._io.header import Row
from interplay._io.text import read_numbers

_AMOUNT = re.compile(r"\W{0,3}\d[\d\W]*")
_TOTAL = re.compile(r"(grand )?totals?:?|sum(me)?:?|gesamt:?", re.IGNORECASE)
_RULE = re.compile(r"(:?-+:?)?")
_ROWS_COMPARED = 5


def count_footnotes(tail: Sequence[Row], width: int) -> int:
    """Count the rows of one cell that end a table of three columns or more, set off by a blank row."""
    count = 0
    for place in range(len(tail) - 1, 0, -1):
        if width < 3 or tail[place].filled() > 1 or _AMOUNT.fullmatch("".join(tail[place].cells).strip()):
            break
        if tail[place].line > tail[place - 1].last_line + 1:
            count = len(tail) - place
    return count


def footnote_message(first: Row, where: str) -> str:
    text = "".join(first.cells).strip()
    return f"The lines from {text!r:.60} to the end of {where} were taken for notes, and left out."


def trim_margins(
    table: pa.Table, where: str, *, top: bool = True, bottom: bool = True
) -> tuple[pa.Table, list[str]]:
    """Drop a first row of dashes or units and a last row of totals, which would turn numbers into text."""
    notes = []
    if top and table.num_rows > 1 and _starts_with_rule(table):
        table = table.slice(1)
        notes.append(f"The first row of {where} holds only dashes, and was left out.")
    if top and table.num_rows > 2 and (unit := _unit(table)):
        table = table.slice(1)
        notes.append(f"The first row of {where} holds units, such as {unit!r:.40}, and was left out.")
    if bottom and table.num_rows > 2 and (label := _total_label(table)):
        table = table.slice(0, table.num_rows - 1)
        notes.append(f"The last row of {where} is labelled {label!r}, and was left out.")
    return table, notes


def _starts_with_rule(table: pa.Table) -> bool:
    """Markdown and database clients underline the header."""
    first = [(cells[0].as_py() or "").strip() for cells in table.itercolumns()]
    return any("--" in cell for cell in first) and all(map(_RULE.fullmatch, first))


def _unit(table: pa.Table) -> str | None:
    """Give a word of the first row, if that row has only words above amounts, and gaps."""
    unit = None
    for cells in table.itercolumns():
        first, *below = ((cell or "").strip() for cell in cells.slice(0, 1 + _ROWS_COMPARED).to_pylist())
        if not first:
            continue
        values, is_word = read_numbers([first])
        if _AMOUNT.fullmatch(first) or not np.isnan(values[0]):
            return None
        if is_word[0]:
            if not any(below) or not all(map(_AMOUNT.fullmatch, filter(None, below))):
                return None
            unit = unit or first
    return unit


def _total_label(table: pa.Table) -> str | None:
    """Give the label of the last row, if no other row has it, and only amounts follow it."""
    label = None
    for cells in table.itercolumns():
        if not (last := (cells[-1].as_py() or "").strip()):
            continue
        if label is None and _TOTAL.fullmatch(last) and pc.index(cells, cells[-1]).as_py() == len(cells) - 1:
            label = last
        elif label is None or not _AMOUNT.fullmatch(last):
            return None
    return label
