"""Refuse a column that weights the rows, where it would be analyzed as one more fact about them."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from interplay._arrays import Codes, Integers
from interplay._data.response import KeptRows, Response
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
    if not isinstance(rows, Response) or rows.classes is None or rows.values is not None:
        return
    if rows.rows > _MOST_CELLS or len(positions) > _MOST_COLUMNS:
        return
    columns = dict(_exact_codes(table))
    for position in sorted(free):
        name = raw.names[position]
        others = [codes for other, codes in columns.items() if other != name]
        if _counts_cells(raw, position, [*others, rows.classes[:]]):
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


def _counts_cells(raw: RawTable, position: int, cells: Sequence[Codes]) -> bool:
    """Tell if a column holds counts, beside `cells` that are never repeated, though single cases would be."""
    shares = [np.bincount(codes) / len(codes) for codes in cells]
    rows, is_named = len(cells[0]), _COUNT_NAME.fullmatch(fold(raw.names[position]))
    # In a full crossing with the target, no column can tell anything. That is known under any name.
    is_crossed = len(cells) > (1 if is_named else 2) and math.prod(map(len, shares)) == rows
    repeats_by_chance = math.comb(rows, 2) * math.prod(own @ own for own in shares)
    if not (is_crossed or (is_named and len(cells) > 1 and repeats_by_chance >= 1)):
        return False
    if len(np.unique(np.column_stack(cells), axis=0)) < rows:
        return False
    column = raw.column(position)
    if not isinstance(column, Numbers) or column.reading.notation.kind != "number":
        return False
    counts = column.values[~column.is_missing()]
    if not len(counts) or counts.min() < 0 or counts.max() <= 1 or not is_whole(counts):
        return False
    numbers_rows = counts[0] <= 1 and (np.diff(counts) == 1).all()
    # Only a full crossing lists empty cells. Elsewhere zeros are events that did not happen, such as claims.
    return not numbers_rows and bool(is_crossed or np.median(counts) > 0)
