"""Probes from constructive induction: how far can a pair's combinations be merged (section 5.2)?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from interplay._arrays import Floats, Integers
from interplay._errors import InputError
from interplay._models.reduction import Cells, context_counts, min_complexity_groups, min_error_groups
from interplay._probes.frames import pair_frame
from interplay._probes.rows import Rows
from interplay._scan.sample import Sample

_MOST_VALUES = 65 * 65  # A reduction holds a number for every two values.


def minimal_error(sample: Sample, pairs: Integers, m: float, *, myopic: bool) -> pd.DataFrame:
    found = [min_error_groups(cells, m) for cells in _in_context(sample, pairs, myopic)]
    shares = np.array([reduction.score for reduction in found]) / sample.class_totals.sum()
    return pair_frame(sample, pairs, score=shares, levels=[one.groups.max() + 1 for one in found])


def minimal_complexity(sample: Sample, pairs: Integers, *, myopic: bool) -> pd.DataFrame:
    scores = np.array([min_complexity_groups(cells).score for cells in _in_context(sample, pairs, myopic)])
    return pair_frame(sample, pairs, score=scores, levels=-scores.astype(np.int64))


def merged_by_error(counts: Floats) -> Integers:
    _check_values(len(counts))
    return min_error_groups(counts[:, None]).groups


def merged_by_complexity(counts: Floats) -> Integers:
    _check_values(len(counts))
    return min_complexity_groups(counts[:, None]).groups


def _in_context(sample: Sample, pairs: Integers, myopic: bool) -> Iterator[Cells]:
    rows = Rows.of(sample)
    for pair in pairs.tolist():
        values = rows.joined(pair)
        _check_values(int(values.max()) + 1)
        context = () if myopic else (codes for at, codes in enumerate(rows.codes) if at not in pair)
        yield context_counts(values, context, rows.labels, rows.weights, class_count=rows.classes)


def _check_values(values: int) -> None:
    if values > _MOST_VALUES:
        raise InputError(
            f"Some columns have {values:,} combinations of levels, and a reduction takes at most "
            f"{_MOST_VALUES:,}. Lower bins or max_levels."
        )
