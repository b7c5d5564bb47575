"""Probes that need only a pair's own table (sections 4.4.3, 5.3 and 5.4)."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.linalg import lapack, solve_triangular

from interplay._arrays import Floats, Integers
from interplay._probes.frames import pair_frame
from interplay._scan.sample import Sample
from interplay._stats.information import A, B, Counted, Y
from interplay._stats.tables import Tables
from interplay._stats.tails import log_chi_square_tail, p_values


def interaction_gain(sample: Sample, pairs: Integers) -> pd.DataFrame:
    gains = [counted.gain(A, B) for counted in _chunks(sample, pairs)]
    return pair_frame(sample, pairs, score=np.concatenate(gains))


def conditional_information(sample: Sample, pairs: Integers) -> pd.DataFrame:
    bits = [counted.information(A, B, Y) for counted in _chunks(sample, pairs)]
    return pair_frame(sample, pairs, score=np.concatenate(bits))


def cochran_mantel_haenszel(sample: Sample, pairs: Integers) -> pd.DataFrame:
    statistic, df = np.array([_general_association(table) for table in _tables(sample, pairs)]).T
    log_p = log_chi_square_tail(statistic, df)
    score = np.abs(log_p) / math.log(10)
    return pair_frame(sample, pairs, score=score, statistic=statistic, df=df.astype(int), p=p_values(log_p))


def semi_naive_bayes(sample: Sample, pairs: Integers, m: float) -> pd.DataFrame:
    return pair_frame(sample, pairs, score=[_merging_chance(table, m) for table in _tables(sample, pairs)])


def gain_by_trigger(sample: Sample, a: int, b: int, trigger: int) -> pd.DataFrame:
    strata = Counted(Tables.of(*sample.counted(np.array([[trigger, a, b]])).tables.table(0)))
    return pd.DataFrame({"level": sample.encoded.labels(trigger), "rows": strata.totals, **_parts(strata)})


def gain_by_value(sample: Sample, a: int, b: int) -> pd.DataFrame:
    both = sample.counted(np.array([[a, b]])).tables.table(0)
    only_a, only_b = both.sum(axis=1, keepdims=True) - both, both.sum(axis=0, keepdims=True) - both
    neither = (both.sum(axis=(0, 1)) - both - only_a - only_b).clip(min=0)
    dummies = np.stack([both, only_a, only_b, neither], axis=2).reshape(-1, 2, 2, sample.classes)
    levels = pd.MultiIndex.from_product([sample.encoded.labels(a), sample.encoded.labels(b)])
    frame = levels.to_frame(index=False, name=["a_level", "b_level"])
    return frame.assign(rows=both.sum(axis=2).ravel(), **_parts(Counted(Tables.of(*dummies))))


def _parts(counted: Counted) -> dict[str, Floats]:
    return {
        "gain": counted.gain(A, B),
        "dependence": counted.information(A, B),
        "conditional_dependence": counted.information(A, B, Y),
    }


def _chunks(sample: Sample, pairs: Integers) -> Iterator[Counted]:
    return (sample.counted(pairs[chunk]) for chunk in sample.in_chunks(pairs))


def _tables(sample: Sample, pairs: Integers) -> Iterator[Floats]:
    return (counted.tables.table(at) for counted in _chunks(sample, pairs) for at in range(len(counted)))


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
