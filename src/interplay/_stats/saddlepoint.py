"""How rare a weighted sum of residuals is, by their own law in place of the normal one.

Far out in the tail, a few skewed residuals or rare events reach sums that a normal law all but excludes.
Twice the sum's large-deviation rate is its likelihood ratio, which a chi-square does describe there.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.special import expit

from interplay._arrays import Floats

# From u to K(u) and K'(u), where K is the cumulant generating function of a residual of variance one.
Cumulants: TypeAlias = Callable[[Floats], tuple[Floats, Floats]]

_GRID = np.sinh(np.linspace(-4.6, 4.6, 120))  # to 50, and finest near zero, which it leaves out
_STEP = 0.02  # in deviations
_HALVINGS, _LEAST_TILT = 11, 1e-3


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


def bernoulli(chances: Floats) -> Cumulants:
    deviations, odds = np.sqrt(chances * (1 - chances)), np.log(chances / (1 - chances))

    def cumulants(u: Floats) -> tuple[Floats, Floats]:
        tilt = u / deviations
        level = np.logaddexp(0, odds + tilt) + np.log1p(-chances) - chances * tilt
        return level, (expit(odds + tilt) - chances) / deviations

    return cumulants


def share_of_statistic(z: Floats, weights: Floats, counts: Floats, cumulants: Cumulants) -> Floats:
    """The share of z² that twice the rate is, and at most all of it.

    Each row is one sum, of `counts` residuals with each of the `weights`. Its variance must be one.
    """
    weights = weights * z[:, None]  # The normal law's best tilt is then one, and a heavier tail's is less.
    low, high = np.full(len(z), np.log(_LEAST_TILT)), np.zeros(len(z))
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        is_short = (counts * weights * cumulants(np.exp(middle)[:, None] * weights)[1]).sum(axis=1) < z**2
        low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
    tilt = np.exp(high)
    level = (counts * cumulants(tilt[:, None] * weights)[0]).sum(axis=1)
    return np.asarray(np.clip(2 * (tilt - level / z**2), 0, 1))
