"""Tell whole numbers that are codes, such as those of branches, from those that measure something.

Neighbours on a scale have like outcomes. Neighbouring codes differ as much as any two do.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from interplay._arrays import Floats
from interplay._data.fitting import names_a_scale
from interplay._data.response import KeptRows, Response
from interplay._data.roles import with_spans
from interplay._data.rules import FEW_VALUES, Rules
from interplay._data.summary import Summary, is_whole
from interplay._data.table import spans_of
from interplay._io.cells.text import as_numbers
from interplay._io.columns import Column, Numbers

_LEAST_ROWS_PER_CODE = 20
_SURE = 7  # standard deviations; at most one column of noise in 100,000 gets so far
_LARGEST_STEP = 10  # A chi-square is capped here, so that one odd value, such as 99, does not decide.


def with_codes_nominal(
    name: str, rules: Rules, summary: Summary, batches: Iterable[Column], rows: KeptRows
) -> Rules:
    """Give the rules under which a column of codes keeps a level for each, and other columns' as they are."""
    # Rows of one person share their outcome and their age, which would look like a code for that person.
    if not isinstance(rows, Response) or rows.clusters is not None or not _could_be_codes(summary, rules):
        return rules
    if names_a_scale(name):  # The days of a month may differ at random, and still have an order.
        return rules
    sizes, means = _outcomes_by_value(summary.values, batches, rows)
    overall = sizes @ means / sizes.sum()
    variance = overall * (1 - overall)
    if not (is_common := variance * np.median(sizes) >= 1).any():
        return rules
    means, overall, variance = means[:, is_common], overall[is_common], variance[is_common]
    spread = sizes @ ((means - overall) ** 2 / variance).mean(axis=1)
    steps = (np.diff(means, axis=0) ** 2 / variance).mean(axis=1) / (1 / sizes[1:] + 1 / sizes[:-1])
    # By chance each step is 1 on average, and adds a variance of 3, since it shares a value with the next.
    is_rough = (steps.clip(max=_LARGEST_STEP) - 1).sum() > _SURE * np.sqrt(3 * len(steps))
    is_unordered = 2 * (steps - 1).sum() > spread - len(steps)
    return replace(rules, type="nominal") if is_rough and is_unordered else rules


def holds_codes(column: Numbers, rules: Rules, rows: KeptRows) -> bool:
    if (column.values[:8] > np.floor(column.values[:8])).any():  # This spares most measurements a summary.
        return False
    return with_codes_nominal(column.name, rules, rows.summary(column), [column], rows) is not rules


def _could_be_codes(summary: Summary, rules: Rules) -> bool:
    if rules.type is not None or rules.special or rules.bins not in ("auto", "mdl"):
        return False
    if summary.is_text or summary.notation.kind != "number" or summary.notation.unit:
        return False
    return (
        FEW_VALUES < len(summary.values) < rules.max_levels
        and float(np.median(summary.counts)) >= _LEAST_ROWS_PER_CODE
        and is_whole(summary.values)
    )


def _outcomes_by_value(values: Floats, batches: Iterable[Column], rows: Response) -> tuple[Floats, Floats]:
    """Give each value's effective rows, and their shares in each class, or above the target's mean."""
    mean = 0.0 if rows.values is None else _mean(rows)
    kinds = len(rows.labels) if rows.values is None else 2
    totals, squares = np.zeros((len(values) + 1, kinds)), np.zeros(len(values) + 1)
    index = pd.Index(values.astype(np.float64))
    for column, span in with_spans(batches):
        places = index.get_indexer(pd.Index(as_numbers(column))) + 1  # Missing cells come first.
        weights = None if rows.weights is None else rows.weights[span]
        if rows.values is not None:
            outcomes = rows.values[span] > mean
        else:
            assert rows.classes is not None
            outcomes = rows.classes[span]
        totals += np.bincount(places * kinds + outcomes, weights, totals.size).reshape(totals.shape)
        if weights is not None:
            squares += np.bincount(places, weights**2, len(squares))
    sums = totals[1:].sum(axis=1)
    return sums**2 / squares[1:] if rows.weighting == "weight" else sums, totals[1:] / sums[:, None]


def _mean(rows: Response) -> float:
    total = weight = 0.0
    for span in spans_of(rows.rows):
        own = np.ones(span.stop - span.start) if rows.weights is None else rows.weights[span]
        total, weight = total + float(own @ rows.actual(span)[:, 0]), weight + float(own.sum())
    return total / weight
