"""Probes from constructive induction: how far can a pair's combinations be merged (section 5.2)?"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from interplay._arrays import Floats, Integers
from interplay._data.evidence.weigh import for_learning
from interplay._errors import InputError
from interplay._models.naive_bayes import checked_m
from interplay._models.reduction import Cells, context_counts, min_complexity_groups, min_error_groups
from interplay._scan.tabulator import Tabulator
from interplay.probes._arguments import held_codes, pair_frame, read_pairs

_MOST_VALUES = 65 * 65  # A reduction holds a number for every two values.


def minimal_error(
    data: Any, target: Any, *, pairs: Any = None, myopic: bool = False, m: float = 3.0, **options: Any
) -> pd.DataFrame:
    """Score pairs by the m-error, per row, that merging their combinations removes (section 5.2).

    Combinations are compared among rows that agree in all other columns, or with `myopic` among all rows.
    A table with many columns has few such rows: ignore some columns, or be myopic.

    Returns
    -------
    DataFrame
        ``a``, ``b``, ``score``, and the ``levels`` that are left.

    Examples
    --------
    >>> either = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 1], "n": 25})
    >>> minimal_error(either, "y", frequency="n")["levels"].tolist()
    [2]
    """
    tabulator, pairs = read_pairs(data, target, pairs, options)
    m = checked_m(m)
    found = [min_error_groups(cells, m) for cells in _in_context(tabulator, pairs, myopic)]
    shares = np.array([reduction.score for reduction in found]) / tabulator.class_totals.sum()
    return pair_frame(tabulator, pairs, score=shares, levels=[one.groups.max() + 1 for one in found])


def minimal_complexity(
    data: Any, target: Any, *, pairs: Any = None, myopic: bool = False, **options: Any
) -> pd.DataFrame:
    """Score pairs by how few levels can replace their combinations without loss (section 5.2).

    It suits tables whose columns determine the target. `myopic` is as in `minimal_error`.

    Returns
    -------
    DataFrame
        ``a``, ``b``, ``score`` (the levels, negated) and ``levels``.

    Examples
    --------
    >>> either = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 1], "n": 25})
    >>> minimal_complexity(either, "y", frequency="n")["levels"].tolist()
    [2]
    """
    tabulator, pairs = read_pairs(data, target, pairs, options)
    scores = np.array([min_complexity_groups(cells).score for cells in _in_context(tabulator, pairs, myopic)])
    return pair_frame(tabulator, pairs, score=scores, levels=-scores.astype(np.int64))


def merged_by_error(counts: Floats) -> Integers:
    _check_values(len(counts))
    return min_error_groups(counts[:, None]).groups


def merged_by_complexity(counts: Floats) -> Integers:
    _check_values(len(counts))
    return min_complexity_groups(counts[:, None]).groups


def _in_context(tabulator: Tabulator, pairs: Integers, myopic: bool) -> Iterator[Cells]:
    codes, response = held_codes(tabulator.table), for_learning(tabulator.table, tabulator.response)
    assert response.classes is not None
    labels, weights = response.classes[:], None if response.weights is None else response.weights[:]
    for a, b in pairs.tolist():
        combinations, values = np.unique(codes[a] * tabulator.levels[b] + codes[b], return_inverse=True)
        _check_values(len(combinations))
        context = () if myopic else (own for at, own in enumerate(codes) if at not in (a, b))
        yield context_counts(values, context, labels, weights, class_count=tabulator.classes)


def _check_values(values: int) -> None:
    if values > _MOST_VALUES:
        raise InputError(
            f"Some columns have {values:,} combinations of levels, and a reduction takes at most "
            f"{_MOST_VALUES:,}. Lower bins or max_levels."
        )
