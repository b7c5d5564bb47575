"""Say how large a scan is before it starts, and refuse one that could never end."""

import math

from interplay._engine.plan import Plan
from interplay._errors import InputError
from interplay._progress import listener

MOST_TUPLES = 10**12
MOST_CELLS = 1 << 25  # in one tuple's table
MOST_COLUMNS_FOR_TRIPLES = 10_000  # Their scan holds the gain of every pair.
LONG_SECONDS = 3.0

# Nanoseconds on one core with AVX2.
_PER_PLANE_ROW, _PER_GROUPED_ROW, _PER_CELL, _PER_HISTOGRAM_ROW = 1.6, 1.3, 1.0, 0.5
_PER_SENT_CODE = 5.0  # to a cluster
_PER_LISTED_ROW, _PER_TESTED_CELL = 3.0, 200.0


def expected_seconds(plan: Plan, rows: int, *, weighted: bool, threads: int) -> float:
    anchors = plan.tuples * plan.order / len(plan.columns)
    planes = plan.tuples * float(plan.levels.mean() - 1) / 256 + anchors / 2
    per_row = plan.tuples * _PER_HISTOGRAM_ROW
    if not weighted:
        per_row = min(per_row * 2, planes * _PER_PLANE_ROW + anchors * _PER_GROUPED_ROW)
    return (per_row * rows + plan.cells * _PER_CELL) / 1e9 / threads


def listing_seconds(tuples: int, rows: int, *, threads: int) -> float:
    return tuples * rows * _PER_LISTED_ROW / 1e9 / threads


def sending_seconds(columns: int, rows: int) -> float:
    return columns * rows * _PER_SENT_CODE / 1e9


def refuse_if_too_large(plan: Plan) -> None:
    if plan.tuples > MOST_TUPLES:
        raise InputError(
            f"The scan would cover {plan.tuples:,} {plan.noun}, and the limit is {MOST_TUPLES:,}. "
            "Give fewer columns, or name some with `involving`."
        )
    if plan.order == 3 and len(plan.columns) > MOST_COLUMNS_FOR_TRIPLES:
        raise InputError(
            f"Triples are scanned among at most {MOST_COLUMNS_FOR_TRIPLES:,} columns, and there are "
            f"{len(plan.columns):,}. Give fewer columns, or scan pairs."
        )
    widest = sorted(plan.levels.tolist())[-plan.order :]
    if math.prod(widest) * plan.classes > MOST_CELLS:
        raise InputError(
            f"A table of {' x '.join(map(str, widest))} levels and {plan.classes} classes would have over "
            f"{MOST_CELLS:,} cells, which is the limit. Lower `max_levels`."
        )


def announce(plan: Plan, rows: int, *, weighted: bool, threads: int, tested: int = 0) -> None:
    """Up to `tested` tuples are counted again and tested, once the scan has chosen them."""
    seconds = expected_seconds(plan, rows, weighted=weighted, threads=threads)
    each = rows * _PER_LISTED_ROW + plan.cells / plan.tuples * _PER_TESTED_CELL if tested else 0
    seconds += min(tested, plan.tuples) * each / 1e9 / threads
    if seconds >= LONG_SECONDS:
        unit, size = next(one for one in (("h", 3600), ("min", 60), ("s", 1)) if seconds >= 2 * one[1])
        listener().note(
            f"Scanning {plan.tuples:,} {plan.noun} over {rows:,} rows: about {seconds / size:,.0f} {unit}."
        )
