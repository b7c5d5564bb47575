"""Measure and test tuples of columns."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from interplay._arrays import Integers
from interplay._scan.tabulator import FINER, Tabulator
from interplay._stats.additivity import additivity_test, fine_additivity_log_p
from interplay._stats.chance import target_information
from interplay._stats.gain import gain_test, triple_gain
from interplay._stats.information import A, B, Counted, Y

# Arrays with an entry for each tuple. "columns" has the tuples' columns, in the order of their tables' axes.
Evidence: TypeAlias = dict[str, NDArray[Any]]

_WORTH_A_FINER_TEST = math.log(0.1)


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


def of_additivity(counted: Counted) -> Evidence:
    test = additivity_test(counted)
    return {"nonadditive": test.divergence, "df": test.df.astype(np.int64), "nonadditive_log_p": test.log_p}


def retest_binned(tabulator: Tabulator, evidence: Evidence) -> None:
    """Where bins may have made a tuple look non-additive, test again on finer ones and keep the larger p."""
    tuples, log_p = evidence["columns"], evidence["nonadditive_log_p"]
    doubtful = np.flatnonzero(log_p < _WORTH_A_FINER_TEST)
    doubtful = doubtful[tabulator.table.binned[tuples[doubtful]].any(axis=1)]
    if len(doubtful):
        for part in tabulator.in_chunks(tuples[doubtful], cost=FINER ** tuples.shape[1]):
            at = doubtful[part]
            fine = fine_additivity_log_p(
                tabulator.finely_counted(tuples[at]), evidence["df"][at].astype(float)
            )
            log_p[at] = np.maximum(log_p[at], fine)
