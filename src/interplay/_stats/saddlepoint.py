"""How rare a weighted sum of residuals is, by their own law in place of the normal one.

Far out in the tail, a few skewed residuals or rare events reach sums that a normal law all but excludes.
Twice the sum's large-deviation rate is its likelihood ratio, which a chi-square does describe there.

A law is given as K(u) and K'(u), where K is the cumulant generating function of a residual of variance one.
"""

import numpy as np
from scipy.special import expit

from interplay._arrays import Floats, Integers

_GRID = np.sinh(np.linspace(-4.6, 4.6, 120))  # to 50, and finest near zero, which it leaves out
_STEP = 0.02  # in deviations
_HALVINGS, _LEAST_TILT = 11, 1e-3
_FLAT = 0.03  # With a smaller slope, the best share is at most its square higher.


class Empirical:
    """The cumulants of some residuals as they are. K(u) / u² and K'(u) / u are smooth enough for a table."""

    def __init__(self, residuals: Floats) -> None:
        steps, counts = np.unique((residuals / (_STEP * residuals.std() or 1)).round(), return_counts=True)
        shares = counts / counts.sum()
        values = steps - shares @ steps
        values /= np.sqrt(shares @ values**2) or 1
        exponents = _GRID[:, None] * values
        largest = exponents.max(axis=1)
        tilted = np.exp(exponents - largest[:, None]) * shares
        self._levels = (largest + np.log(tilted.sum(axis=1))) / _GRID**2
        self._slopes = tilted @ values / tilted.sum(axis=1) / _GRID

    def __call__(self, u: Floats) -> tuple[Floats, Floats]:
        return np.interp(u, _GRID, self._levels) * u**2, np.interp(u, _GRID, self._slopes) * u


def bernoulli(u: Floats, chances: Floats) -> tuple[Floats, Floats]:
    deviations = np.sqrt(chances * (1 - chances))
    tilt = u / deviations
    odds = np.log(chances / (1 - chances)) + tilt
    return np.logaddexp(0, odds) + np.log1p(-chances) - chances * tilt, (expit(odds) - chances) / deviations


def share_of_statistic(z: Floats, weights: Floats, counts: Floats, law: Empirical | Floats) -> Floats:
    """The share of z² that twice the rate is, and at most all of it.

    Each row is one sum, of `counts` residuals with each of the `weights`. Its variance must be one. The
    residuals follow one `law`, or are those of events with these chances.
    """
    weights = weights * z[:, None]  # The normal law's best tilt is then one, and a heavier tail's is less.

    def at(log_tilts: Floats, rows: Integers) -> tuple[Floats, Floats]:
        """The share that these tilts give, and its slope."""
        tilts, own = np.exp(log_tilts), weights[rows]
        u = tilts[:, None] * own
        levels, slopes = law(u) if isinstance(law, Empirical) else bernoulli(u, law[rows])
        level, slope = ((counts[rows] * one).sum(axis=1) / z[rows] ** 2 for one in (levels, own * slopes))
        return 2 * (tilts - level), 1 - slope

    shares, slopes = at(np.zeros(len(z)), np.arange(len(z)))
    if len(rows := np.flatnonzero(slopes < -_FLAT)):
        low, high = np.full(len(rows), np.log(_LEAST_TILT)), np.zeros(len(rows))
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            shares[rows], slopes = at(middle, rows)
            low, high = np.where(slopes > 0, middle, low), np.where(slopes > 0, high, middle)
    return shares.clip(0, 1)
