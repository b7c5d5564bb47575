"""Refuse a column that weights the rows, where it would be analyzed as one more fact about them."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from interplay._arrays import Codes, Floats, Integers
from interplay._data.response import KeptRows, Response
from interplay._data.rules import TableRules
from interplay._data.summary import is_whole
from interplay._data.table import Table
from interplay._errors import InputError
from interplay._io.columns import Numbers
from interplay._io.header import fold
from interplay._io.tables import RawTable

_MAY_MEASURE = re.compile(r"n|size|len|cases|weights?")
_COUNT_NAME = re.compile(rf"freq(uency|uencies)?|counts?(\(\*\))?|cnt|n_?obs|{_MAY_MEASURE.pattern}")
_FEWEST_SUBJECTS = 10
_MOST_CELLS, _MOST_COLUMNS = 200_000, 20


class _Levels(NamedTuple):
    codes: Codes
    shares: Floats

    @classmethod
    def of(cls, codes: Codes) -> "_Levels":
        return cls(codes, np.bincount(codes) / len(codes))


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
    # Only numbers can count. Under a name that does not say so, the other columns must have few values.
    named = {at for at in free if _COUNT_NAME.fullmatch(fold(raw.names[at]))}
    if not named and (table.binned.sum() > 2 or "numeric" not in table.schema.types):
        return
    columns = {name: _Levels.of(codes) for name, codes in _exact_codes(table)}
    classes = _Levels.of(rows.classes[:])
    for position in sorted(free):
        name = raw.names[position]
        others = [own for other, own in columns.items() if other != name]
        is_crossed = _is_crossed([*others, classes], least=2 if position in named else 3)
        could_count = is_crossed or (position in named and others and _would_repeat([*others, classes]))
        if not could_count or not _never_repeat([*others, classes]) or _is_panel(fold(name), others, classes):
            continue
        if _holds_counts(raw, position, is_crossed):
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


def _is_crossed(columns: Sequence[_Levels], least: int) -> bool:
    """Where every combination stands once with every class, no column can tell anything."""
    return len(columns) >= least and math.prod(len(own.shares) for own in columns) == len(columns[0].codes)


def _is_panel(name: str, others: Sequence[_Levels], classes: _Levels) -> bool:
    """A table of counts lists a cell once for each class. A panel has one row for a subject and a time."""
    if not _MAY_MEASURE.fullmatch(name):
        return False
    # The target may be the subject or the time. Then only the name tells a panel from a two-way table.
    return _never_repeat(others) or (
        name == "weight"
        and any(
            max(len(own.shares), len(classes.shares)) >= _FEWEST_SUBJECTS and _never_repeat([own, classes])
            for own in others
        )
    )


def _would_repeat(columns: Sequence[_Levels]) -> bool:
    """Tell if single cases with these levels would be expected to have some twins."""
    pairs = math.comb(len(columns[0].codes), 2)
    return bool(pairs * math.prod(own.shares @ own.shares for own in columns) >= 1)


def _never_repeat(columns: Sequence[_Levels]) -> bool:
    return not pd.DataFrame(np.column_stack([own.codes for own in columns])).duplicated().any()


def _holds_counts(raw: RawTable, position: int, may_be_empty: bool) -> bool:
    column = raw.column(position)
    if not isinstance(column, Numbers) or column.reading.notation.kind != "number":
        return False
    counts = column.values[~column.is_missing()]
    if not len(counts) or counts.min() < 0 or counts.max() <= 1 or not is_whole(counts):
        return False
    numbers_rows = counts[0] <= 1 and (np.diff(counts) == 1).all()
    # Only a full crossing lists empty cells. Elsewhere zeros are events that did not happen, such as claims.
    return not numbers_rows and bool(may_be_empty or np.median(counts) > 0)
