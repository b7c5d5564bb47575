"""Tell the columns that name or number the rows, and so would explain any target."""

import numpy as np

from interplay._arrays import Flags, Integers
from interplay._data.summary import Summary, is_whole

SERIAL = "identifier: it numbers the rows (name it as numeric to keep it)"
# A nominal column is an identifier if this share of its rows, and this many, have a value of their own.
_LONE_SHARE, _LONE_ROWS = 0.9, 8
# Fewer unique whole numbers than this can lie close together by chance.
_SERIAL_ROWS = 30


def is_identifier(summary: Summary) -> bool:
    counts = summary.counts
    return is_mostly_lone(float(counts[counts <= 1].sum()), float(counts.sum()))


def is_mostly_lone(lone: float, rows: float) -> bool:
    return lone >= _LONE_ROWS and lone >= _LONE_SHARE * rows


def cannot_be_identifier(distinct: Integers, rows: float) -> Flags:
    """Clear gapless columns by their numbers of distinct values alone."""
    return distinct < max(_LONE_ROWS, _LONE_SHARE * rows)


def is_serial(summary: Summary) -> bool:
    """Unique measurements are spread out; row numbers leave few gaps."""
    values = summary.values
    if summary.is_text or summary.notation.kind != "number":
        return False
    if len(values) < _SERIAL_ROWS or not (summary.counts == 1).all():
        return False
    return leaves_few_gaps(float(values[-1]) - float(values[0]), len(values)) and is_whole(values)


def leaves_few_gaps(span: float, distinct: int) -> bool:
    return span < 1.5 * distinct


def identifier_reason(summary: Summary) -> str:
    sample = summary.values[:: max(1, len(summary.values) // 100)]
    is_prose = summary.is_text and np.mean([len(text.split()) for text in sample]) >= 4
    return f"{'free text' if is_prose else 'identifier'}: nearly every row has a value of its own"
