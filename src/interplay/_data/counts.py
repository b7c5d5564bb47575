"""Refuse a column that weights the rows, where it would be analyzed as one more fact about them."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from interplay._arrays import Codes, Integers
from interplay._data.response import KeptRows
from interplay._data.rules import TableRules
from interplay._data.summary import is_whole
from interplay._data.table import Table
from interplay._errors import InputError
from interplay._io.columns import Numbers
from interplay._io.header import fold
from interplay._io.tables import RawTable

_COUNT_NAME = re.compile(r"freq(uency|uencies)?|counts?(\(\*\))?|cnt|n|size|len|n_?obs|cases|weights?")
_MOST_CELLS, _MOST_COLUMNS = 200_000, 20


def refuse_unused_counts(
    raw: RawTable, positions: Integers, rules: TableRules, rows: KeptRows, table: Table
) -> None:
    """`table` was encoded from the columns at `positions`. One that an option names is meant as a column."""
    if rows.weights is not None:
        return
    free = set(positions.tolist()) - rules.named.keys()
    if flagged := free & raw.weights:
        raise InputError(
            f"The file marks {raw.names[min(flagged)]!r} as the weight of its rows. Give it as the weight or "
            "the frequency, or ignore it.",
            option="frequency",
        )
    if rows.classes is None or rows.rows > _MOST_CELLS or len(positions) > _MOST_COLUMNS:
        return
    columns = dict(_exact_codes(table))
    for position in sorted(free):
        name = raw.names[position]
        others = [codes for other, codes in columns.items() if other != name]
        if _lists_cells(others, rows.classes[:], name) and _holds_counts(raw, position):
            raise InputError(
                f"Each combination of the other columns stands once, so {name!r} seems to count the rows. "
                "Give it as the frequency (for fit, sample_weight), or name it as numeric to keep it.",
                option="frequency",
            )


def _exact_codes(table: Table) -> Iterator[tuple[str, Codes]]:
    """Bins would make rows alike that are not. Row names would make them all differ, and are left out."""
    for at, name in enumerate(table.schema.names):
        fine = table.fine(at) if table.binned[at] else None
        codes = table.column(at) if fine is None else fine.codes[:]
        if int(codes.max()) + 1 < len(codes):
            yield name, codes


def _lists_cells(columns: Sequence[Codes], classes: Codes, name: str) -> bool:
    """Tell if no row is repeated, though rows of single cases would be."""
    cells, rows = [*columns, classes], len(classes)
    shares = [np.bincount(codes) / rows for codes in cells]
    if _COUNT_NAME.fullmatch(fold(name)):
        repeats_by_chance = math.comb(rows, 2) * math.prod(own @ own for own in shares)
        is_likely = bool(columns and repeats_by_chance >= 1)
    else:  # Under any other name it takes a full crossing, in which no column can tell anything.
        is_likely = len(columns) > 1 and math.prod(map(len, shares)) == rows
    return is_likely and len(np.unique(np.column_stack(cells), axis=0)) == rows


def _holds_counts(raw: RawTable, position: int) -> bool:
    column = raw.column(position)
    if not isinstance(column, Numbers) or column.reading.notation.kind != "number":
        return False
    counts = column.values[~column.is_missing()]
    if np.array_equal(counts, np.arange(len(counts)) + counts[:1].clip(max=1)):  # row numbers
        return False
    return bool(len(counts) and counts.min() >= 0 and counts.max() > 1 and is_whole(counts))
