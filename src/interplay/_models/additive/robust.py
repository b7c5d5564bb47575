"""How far each row of a numeric target is to be trusted: its neighbours' noise, and whether it is an outlier.

Weights count as cases here, so that a table of counts gives what its expanded rows would.
"""

import numpy as np

from interplay._arrays import Codes, Floats, Integers
from interplay._models.additive.grids import between

_MOST_OUTLIERS = 3
_LEAST_LIMIT = 4.0  # in standard deviations
_POWER = 0.8
_ROWS_A_KNOT, _MOST_KNOTS = 150, 12
_MOST_COLUMNS, _SURELY = 3, 4.0  # The latter is in deviations of a chi-square.
_WIDEST_NOISE = 100.0  # by what factor a variance may differ from the typical one


def outlier_trust(residuals: Floats, weights: Floats) -> Floats:
    """Huber's weights, with a limit that at most three cases pass.

    More than that are no accident, but a skewed target or a rare effect, and reining them in would bias it.
    """
    sizes, cases = np.abs(residuals), weights.sum()
    limit = float(_quantiles(sizes, weights, 1 - min(_MOST_OUTLIERS / cases, 0.1)))
    typical = np.sqrt(weights @ np.minimum(sizes, limit) ** 2 / cases)
    limit = max(limit, _LEAST_LIMIT * typical, 1e-5)
    return limit / np.maximum(sizes, limit)


def relative_precisions(means: Floats, groups: Codes, residuals: Floats, weights: Floats) -> Floats:
    """Noise may follow the mean, as it does for prices, or a column. Noisy rows must not choose the terms.

    `groups` (columns, rows) has a few levels of each column. The weights stop a little short of the inverse
    variance, which would neglect the rows that hold most of the squared error.
    """
    squares = (residuals * outlier_trust(residuals, weights)) ** 2 + 1e-12
    variances = _by_mean(means, squares / np.average(squares, weights=weights), weights)
    for _ in range(_MOST_COLUMNS):
        left = squares / variances
        if (factors := _by_column(groups, left / np.average(left, weights=weights), weights)) is None:
            break
        variances = variances * factors
    return np.asarray(variances.clip(1 / _WIDEST_NOISE, _WIDEST_NOISE) ** -_POWER)


def intraclass(values: Floats, clusters: Integers) -> float:
    """The correlation of two rows of one cluster, for `values` around zero."""
    sizes, squares = np.bincount(clusters), float(values @ values)
    products = (np.bincount(clusters, values) ** 2).sum() - squares
    return float(np.clip(products / (squares * (sizes[clusters].mean() - 1) + 1e-300), 0, 1))


def _by_mean(means: Floats, squares: Floats, weights: Floats) -> Floats:
    count = min(int(weights.sum() / _ROWS_A_KNOT), _MOST_KNOTS)
    knots = np.unique(_quantiles(means, weights, (np.arange(count) + 0.5) / max(count, 1)).round(6))
    if len(knots) < 2:
        return np.ones(len(means))
    below, shares = between(knots, means)
    places, parts = (
        np.append(below, below + (shares > 0)),
        np.append(1 - shares, shares) * np.tile(weights, 2),
    )
    variances = (np.bincount(places, parts * np.tile(squares, 2)) + 2) / (np.bincount(places, parts) + 2)
    return np.exp(np.interp(means, knots, np.log(variances)))


def _by_column(groups: Codes, squares: Floats, weights: Floats) -> Floats | None:
    """The variance in each row's level of the column that tells most about it, if one surely does."""
    spread = np.average((squares - 1) ** 2, weights=weights) + 1e-12
    best, factors, excess = _SURELY, None, weights * (squares - 1)
    for own in groups:
        # Each level has some rows of the overall variance, so that none is judged by chance.
        sums, rows = np.bincount(own, excess), np.bincount(own, weights) + 5 * spread
        score = round(((sums**2 / rows).sum() / spread - len(rows)) / np.sqrt(2 * len(rows)), 6)
        if score > best:
            best, factors = score, (1 + sums / rows)[own]
    return factors


def _quantiles(values: Floats, weights: Floats, shares: Floats | float) -> Floats:
    order = np.argsort(values)
    reached = np.cumsum(weights[order])
    return np.asarray(values[order[np.searchsorted(reached, shares * reached[-1] * (1 - 1e-9))]])
