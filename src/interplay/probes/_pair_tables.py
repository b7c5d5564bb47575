"""Probes that need only a pair's own table (sections 4.4.3, 5.3 and 5.4)."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import lapack, solve_triangular

from interplay._arrays import Floats, Integers
from interplay._models.naive_bayes import checked_m
from interplay._scan.tabulator import Tabulator
from interplay._stats.information import A, B, Counted, Y
from interplay._stats.tables import Tables
from interplay._stats.tails import log_chi_square_tail, p_values
from interplay.probes._arguments import different_columns, pair_frame, read_pairs, tabulated


def interaction_gain(data: Any, target: Any, *, pairs: Any = None, **options: Any) -> pd.DataFrame:
    """Score pairs by I(AB;Y) - I(A;Y) - I(B;Y) as counted, in bits (eq. 5.3). Redundancy is negative.

    Examples
    --------
    >>> lamp = pd.DataFrame({"up": [0, 0, 1, 1], "down": [0, 1, 0, 1], "lit": [0, 1, 1, 0], "n": 25})
    >>> interaction_gain(lamp, "lit", frequency="n")
        a     b  score
    0  up  down    1.0
    """
    tabulator, pairs = read_pairs(data, target, pairs, options)
    gains = [counted.gain(A, B) for counted in _chunks(tabulator, pairs)]
    return pair_frame(tabulator, pairs, score=np.concatenate(gains))


def conditional_information(data: Any, target: Any, *, pairs: Any = None, **options: Any) -> pd.DataFrame:
    """Score pairs by I(A;B|Y) in bits: eq. 5.2, with its terms weighted by P(a,b,y).

    Examples
    --------
    >>> lamp = pd.DataFrame({"up": [0, 0, 1, 1], "down": [0, 1, 0, 1], "lit": [0, 1, 1, 0], "n": 25})
    >>> conditional_information(lamp, "lit", frequency="n")["score"].tolist()
    [1.0]
    """
    tabulator, pairs = read_pairs(data, target, pairs, options)
    bits = [counted.information(A, B, Y) for counted in _chunks(tabulator, pairs)]
    return pair_frame(tabulator, pairs, score=np.concatenate(bits))


def cochran_mantel_haenszel(data: Any, target: Any, *, pairs: Any = None, **options: Any) -> pd.DataFrame:
    """Test whether two columns are independent within each class (section 5.3.1).

    This is the generalized test for nominal columns, without a continuity correction. Associations of
    opposite direction in two classes cancel, so it cannot see XOR. Where the thesis pads a singular table,
    the degrees of freedom here are the covariance's rank.

    Returns
    -------
    DataFrame
        ``a``, ``b``, ``score`` (-log10 p), ``statistic``, ``df`` and ``p``.

    Examples
    --------
    >>> twins = pd.DataFrame({"a": [0, 1, 0, 1], "b": [0, 1, 0, 1], "y": [0, 0, 1, 1], "n": 5})
    >>> cochran_mantel_haenszel(twins, "y", frequency="n")["statistic"].round(6).tolist()
    [18.0]
    """
    tabulator, pairs = read_pairs(data, target, pairs, options)
    statistic, df = np.array([_general_association(table) for table in _tables(tabulator, pairs)]).T
    log_p = log_chi_square_tail(statistic, df)
    score = np.abs(log_p) / math.log(10)
    return pair_frame(
        tabulator, pairs, score=score, statistic=statistic, df=df.astype(int), p=p_values(log_p)
    )


def semi_naive_bayes(
    data: Any, target: Any, *, pairs: Any = None, m: float = 2.0, **options: Any
) -> pd.DataFrame:
    """Score pairs by Kononenko's probability that two levels should be merged (section 5.3.2).

    The score is the mean of max(0, 1 - 1 / (4 n e^2)) over the pairs of levels that occur, where n is
    their rows and e = sum of P(y) |P(y|a,b) - P(y|a) P(y|b) / P(y)|, by the m-estimate. This follows the
    thesis's prose and not its last formula, and restores the factor 4 of Chebyshev's bound.

    Examples
    --------
    >>> lamp = pd.DataFrame({"up": [0, 0, 1, 1], "down": [0, 1, 0, 1], "lit": [0, 1, 1, 0], "n": 25})
    >>> semi_naive_bayes(lamp, "lit", frequency="n", m=0)["score"].round(6).tolist()
    [0.96]
    """
    tabulator, pairs = read_pairs(data, target, pairs, options)
    m = checked_m(m)
    return pair_frame(
        tabulator, pairs, score=[_merging_chance(table, m) for table in _tables(tabulator, pairs)]
    )


def gain_by_trigger(data: Any, target: Any, a: str, b: str, *, trigger: str, **options: Any) -> pd.DataFrame:
    """Give a pair's gain among the rows at each level of a third column (section 4.4.3).

    Returns
    -------
    DataFrame
        ``level``, ``rows``, and in bits as counted: ``gain``, ``dependence``, ``conditional_dependence``.

    Examples
    --------
    >>> from interplay.datasets import parity
    >>> bits = parity(4000, 3)
    >>> a, b, c = bits.X.columns
    >>> gain_by_trigger(bits.data, bits.target, a, b, trigger=c)["gain"].round(1).tolist()
    [1.0, 1.0]
    """
    tabulator = tabulated(data, target, options)
    columns = different_columns(tabulator, trigger, a, b)
    strata = Counted(Tables.of(*tabulator.counted(np.array([columns])).tables.table(0)))
    return pd.DataFrame(
        {"level": tabulator.table.schema.labels(columns[0]), "rows": strata.totals, **_parts(strata)}
    )


def gain_by_value(data: Any, target: Any, a: str, b: str, **options: Any) -> pd.DataFrame:
    """Give the gain of each level of one column with each of another, both as yes or no (section 5.4.1).

    It shows a pair that is synergistic at some levels and redundant at others.

    Returns
    -------
    DataFrame
        ``a_level``, ``b_level``, the ``rows`` that have both, and the measures of `gain_by_trigger`.

    Examples
    --------
    >>> lamp = pd.DataFrame({"up": [0, 0, 1, 1], "down": [0, 1, 0, 1], "lit": [0, 1, 1, 0], "n": 25})
    >>> gain_by_value(lamp, "lit", "up", "down", frequency="n")["gain"].tolist()
    [1.0, 1.0, 1.0, 1.0]
    """
    tabulator = tabulated(data, target, options)
    columns = different_columns(tabulator, a, b)
    both = tabulator.counted(np.array([columns])).tables.table(0)
    only_a, only_b = both.sum(axis=1, keepdims=True) - both, both.sum(axis=0, keepdims=True) - both
    neither = (both.sum(axis=(0, 1)) - both - only_a - only_b).clip(min=0)
    dummies = np.stack([both, only_a, only_b, neither], axis=2).reshape(-1, 2, 2, tabulator.classes)
    levels = pd.MultiIndex.from_product([tabulator.table.schema.labels(column) for column in columns])
    frame = levels.to_frame(index=False, name=["a_level", "b_level"])
    return frame.assign(rows=both.sum(axis=2).ravel(), **_parts(Counted(Tables.of(*dummies))))


def _parts(counted: Counted) -> dict[str, Floats]:
    return {
        "gain": counted.gain(A, B),
        "dependence": counted.information(A, B),
        "conditional_dependence": counted.information(A, B, Y),
    }


def _chunks(tabulator: Tabulator, pairs: Integers) -> Iterator[Counted]:
    return (tabulator.counted(pairs[chunk]) for chunk in tabulator.in_chunks(pairs))


def _tables(tabulator: Tabulator, pairs: Integers) -> Iterator[Floats]:
    return (counted.tables.table(at) for counted in _chunks(tabulator, pairs) for at in range(len(counted)))


def _general_association(table: Floats) -> tuple[float, int]:
    """The statistic and its degrees of freedom, with the classes as strata."""
    free = (table.shape[0] - 1) * (table.shape[1] - 1)
    excess, covariance = np.zeros(free), np.zeros((free, free))
    for stratum in np.moveaxis(table, 2, 0):
        if (rows := stratum.sum()) > 1:
            first, second = stratum.sum(axis=1)[:-1] / rows, stratum.sum(axis=0)[:-1] / rows
            excess += (stratum[:-1, :-1] - rows * np.outer(first, second)).ravel()
            one, other = (np.diag(shares) - np.outer(shares, shares) for shares in (first, second))
            covariance += np.kron(one * rows**2 / (rows - 1), other)
    # Levels that a class lacks make the covariance singular. Pivoting finds the cells that can vary.
    if not covariance.any():
        return 0.0, 0
    factor, pivots, rank, _ = lapack.dpstrf(covariance, lower=True, tol=1e-13 * covariance.max())
    whitened = solve_triangular(factor[:rank, :rank], excess[pivots[:rank] - 1], lower=True)
    return float(whitened @ whitened), int(rank)


def _merging_chance(table: Floats, m: float) -> float:
    prior = table.sum(axis=(0, 1)) / table.sum()

    def estimate(counts: Floats) -> Floats:
        shares: Floats = (counts + m * prior) / (counts.sum(axis=-1, keepdims=True) + m)
        return shares

    first, second = np.nonzero(table.any(axis=2))
    cells = table[first, second]
    naive = estimate(table.sum(axis=1))[first] * estimate(table.sum(axis=0))[second] / prior
    difference = np.abs(estimate(cells) - naive) @ prior
    return float(np.mean(1 - 1 / np.maximum(4 * cells.sum(axis=1) * difference**2, 1)))
