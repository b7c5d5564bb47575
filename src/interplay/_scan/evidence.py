"""Measure and test tuples of columns."""

from collections.abc import Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from interplay._arrays import Integers
from interplay._scan.tabulator import Tabulator
from interplay._stats.additivity import nonadditivity
from interplay._stats.chance import target_information
from interplay._stats.gain import gain_test, triple_gain
from interplay._stats.information import A, B, Counted, Y

# Arrays with an entry for each tuple. "columns" has the tuples' columns, in the order of their tables' axes.
Evidence: TypeAlias = dict[str, NDArray[Any]]

_SMALL_TABLE, _ROWS_A_CELL = 1000, 10  # A larger table needs so many rows.


def joined(parts: Sequence[Evidence]) -> Evidence:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def taken(evidence: Evidence, indices: Integers) -> Evidence:
    return {name: values[indices] for name, values in evidence.items()}


def of_gain(tabulator: Tabulator, tuples: Integers, counted: Counted) -> Evidence:
    evidence: Evidence = {
        "columns": tuples,
        "rows": tabulator.rows_counted(tuples, counted),
        "joint_information": counted.information(counted.target - 1, counted.target),
    }
    if tuples.shape[1] == 3:
        return evidence | {
            "gain": triple_gain(lambda axes: counted.information(axes, counted.target)),
            "adjusted_gain": triple_gain(partial(target_information, counted)),
        }
    test = gain_test(counted)
    return evidence | {
        "gain": counted.gain(A, B),
        "dependence": counted.information(A, B),
        "conditional_dependence": counted.information(A, B, Y),
        "adjusted_gain": test.adjusted,
        "gain_low": test.low,
        "gain_high": test.high,
        "gain_log_p": test.log_p,
        "adjusted_joint": test.joint,
        "uncertainty_left": counted.entropy(A | B | Y) - counted.entropy(A | B),
        "confounder_log_p": test.confounder_log_p,
    }


def of_table(counted: Counted) -> Evidence:
    """A triple's table that is too sparse has no such figures: its fit would crawl towards infinite odds."""
    cells = counted.tables.shapes[:, :-1].prod(axis=1)
    is_triple = counted.tables.shapes.shape[1] > 3
    is_sparse = is_triple & (cells > np.maximum(_SMALL_TABLE, counted.totals / _ROWS_A_CELL))
    if is_sparse.any():
        counted = Counted(counted.tables.scaled(1.0 - is_sparse))
    divergence, df = nonadditivity(counted)
    return {"nonadditive": np.where(is_sparse, np.nan, divergence), "df": df.astype(np.int64)}
