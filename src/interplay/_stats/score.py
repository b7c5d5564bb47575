"""The one test of non-additivity: Rao's score test, with a variance that the residuals can only raise.

docs/statistics.md gives the method and its reasons. The information matrix gives the *direction* in which a
term improves the fit most. The statistic is then taken along that direction, row by row.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import betaincc

from interplay._arrays import Flags, Floats, Integers
from interplay._stats.tails import SMALLEST_P, log_chi_square_tail

_ROUNDING = 1e-7  # the share of a column's information that may be left of a dependent one


class Directions(NamedTuple):
    """One Newton step for each resolution of a term, with the nuisance columns moved to make up for it."""

    steps: Floats  # (columns, resolutions)
    df: Integers
    nuisance_statistic: float  # what the nuisance columns alone explain


def directions(
    score: Floats, information: Floats, least: Floats, nuisance: Flags, resolutions: Flags
) -> Directions:
    """`information` is what the baseline leaves, and `resolutions` (resolutions, columns) are those tested.

    A tested column is dependent on the others if they leave it no more than `least`.
    """
    given = np.flatnonzero(nuisance)
    right = np.column_stack([score[given], information[given]])
    solved, _ = _solve(information[np.ix_(given, given)], right, least[given])
    free_score, makes_up = score - information[:, given] @ solved[:, 0], solved[:, 1:]
    steps, df = np.zeros((len(score), len(resolutions))), np.zeros(len(resolutions), np.int64)
    for index, flags in enumerate(resolutions):
        tested = np.flatnonzero(flags)
        left = information[np.ix_(tested, tested)] - information[np.ix_(tested, given)] @ makes_up[:, tested]
        step, df[index] = _solve(left, free_score[tested, None], least[tested])
        steps[tested, index], steps[given, index] = step[:, 0], -makes_up[:, tested] @ step[:, 0]
    return Directions(steps, df, float(score[given] @ solved[:, 0]))


def least_information(own: Floats, prior: float) -> Floats:
    """What a dependent column has left of its `own` information: rounding error, and the baseline's prior."""
    return np.asarray(_ROUNDING * own + 4 * prior + 1e-300)


def log_score_tail(statistic: Floats, df: Floats, residual_df: Floats) -> Floats:
    """With a dispersion from `residual_df` degrees of freedom, the F test's. Infinity gives chi-square's."""
    log_p = log_chi_square_tail(statistic, df)
    finite = np.flatnonzero(np.isfinite(residual_df) & (df > 0))
    df, total = df[finite], residual_df[finite]
    share = np.clip(statistic[finite] / np.maximum(total, 1), 0, 1 - 1e-12)
    tail = np.where(total - df >= 0.5, betaincc(df / 2, np.maximum(total - df, 0.5) / 2, share), 1)
    far = np.minimum(log_chi_square_tail(-(total - df) * np.log1p(-share), df), np.log(SMALLEST_P))
    log_p[finite] = np.where(tail > SMALLEST_P, np.log(np.maximum(tail, SMALLEST_P)), far)
    return log_p


def bennett(excess: Floats) -> Floats:
    """The share of a score statistic that its likelihood ratio has, for events that are rare.

    `excess` is the share by which the squared residuals exceed their variance.
    """
    excess = np.maximum(excess, 1e-6)
    return np.asarray(2 * ((1 + excess) * np.log1p(excess) - excess) / excess**2)


def student(squared_t: Floats, units: Floats) -> Floats:
    """The chi-square that is as rare as this t, by Wallace's formula. Its variance is a sum over `units`."""
    return np.asarray(np.maximum(units - 1.5, 0) * np.log1p(squared_t / np.maximum(units, 1)))


def _solve(matrix: Floats, right: Floats, least: Floats) -> tuple[Floats, int]:
    """Solve a positive semi-definite system on its independent columns, and count those."""
    scale, solution = least**-0.5, np.zeros_like(right)
    scaled = matrix * scale * scale[:, None]
    if scaled.diagonal().max(initial=0) <= 1:
        return solution, 0
    factor, pivots, rank, _ = lapack.dpstrf(scaled, tol=1.0)
    kept = pivots[:rank] - 1
    solution[kept] = (
        lapack.dpotrs(factor[:rank, :rank], right[kept] * scale[kept, None])[0] * scale[kept, None]
    )
    return solution, int(rank)
