"""Choose a few bands for a number, where its smooth main effect changes most."""

import numpy as np

from interplay._arrays import Floats
from interplay._data.cuts import quantile_splits

_LEAST_BANDS = 3  # A column with no effect of its own may yet have one in a joint term.
_LEAST_SHARE = 0.02  # of the information, in each band
_PRICE = 2.0  # the deviance that one more band must save, as in Akaike's criterion


def band_splits(effects: Floats, information: Floats, most: int) -> list[int]:
    """The first bin of each band but the lowest. `effects` is (bins, outputs), and `information` (bins,).

    Fisher's dynamic programme finds the steps that are nearest to the curve.
    """
    weights, sums = (
        np.cumsum(np.insert(own, 0, 0, axis=0), axis=0)
        for own in (information, effects * information[:, None])
    )
    widths = weights - weights[:, None]
    is_wide = widths >= _LEAST_SHARE * weights[-1]
    explained = np.where(
        is_wide, ((sums - sums[:, None]) ** 2).sum(axis=2) / np.where(is_wide, widths, 1), -np.inf
    )
    best, starts = [explained[0]], []
    for _ in range(most - 1):
        totals = (best[-1][:, None] + explained).round(6)
        best.append(totals.max(axis=0))
        starts.append(totals.argmax(axis=0))
    cuts = int(np.argmax([own[-1] - _PRICE * count for count, own in enumerate(best)]))
    if not cuts:
        return quantile_splits(information, min(_LEAST_BANDS, most))
    splits = [len(information)]
    for own in reversed(starts[:cuts]):
        splits.insert(0, int(own[splits[0]]))
    return splits[:-1]
