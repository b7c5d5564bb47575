"""From deviances to p-values, and from p-values to false-discovery rates.

P-values travel as logarithms, so that the strongest findings keep their order.
"""

import numpy as np
from scipy.special import gammaincc, gammaln

from interplay._arrays import Floats
from interplay._stats.information import ratio

SMALLEST_P = 1e-300


def log_chi_square_tail(statistic: Floats, df: Floats) -> Floats:
    """No degrees of freedom means p = 1."""
    shape, x = np.maximum(df, 1e-9) / 2, np.where(df > 1e-9, np.maximum(statistic, 0), 0) / 2
    tail = gammaincc(shape, x)
    log_tail: Floats = np.log(np.maximum(tail, SMALLEST_P))
    far = tail < SMALLEST_P
    shape, x = shape[far], x[far]
    log_tail[far] = (shape - 1) * np.log(x) - x - gammaln(shape) - np.log1p((1 - shape) / x)
    return log_tail


def log_deviance_tail(deviance: Floats, mean: Floats, df: Floats) -> Floats:
    """The tail of a deviance whose null mean is not its degrees of freedom.

    Cells with a few rows raise the mean and the spread alike, so the chi-square is stretched. Nearly empty
    cells carry less than a degree of freedom, so it gets fewer. Either way the variance errs high.
    """
    stretch = np.maximum(ratio(mean, df), 1)
    return log_chi_square_tail(deviance / stretch, np.where(df > 0, np.maximum(mean / stretch, 1), 0))


def log_sidak(log_p: Floats, shares: Floats) -> Floats:
    """The p-value of a test that has only a share of the error rate. A share of zero means p = 1."""
    with np.errstate(divide="ignore", invalid="ignore"):
        exact = np.log(-np.expm1(np.log1p(-np.exp(log_p)) / shares))
        return np.where(shares > 0, np.where(log_p < -30, log_p - np.log(shares), exact), 0)


def p_values(log_p: Floats) -> Floats:
    return np.clip(np.exp(log_p), SMALLEST_P, 1)


def q_values(p: Floats, tests: int) -> Floats:
    """Benjamini-Hochberg over `tests` tests, of which those not given have p = 1."""
    falling = np.argsort(-p, kind="stable")
    q = np.empty_like(p)
    q[falling] = np.minimum.accumulate(p[falling] * float(tests) / np.arange(len(p), 0, -1))
    return np.minimum(q, 1)
