"""How many observations of the noise a table holds, which can be far fewer than its weights say."""

import numpy as np
import pandas as pd

from interplay._arrays import Codes, Floats

_FEWEST_CELLS = 100  # A smaller table whose copies all agree is more likely an exact rule.
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def observations(codes: Codes, values: Floats, weights: Floats) -> float:
    """The sum of the weights, unless rows that are alike hardly ever differ in their `values`.

    Such rows are copies, or means of groups. Counted one by one they would show a noise of zero, and the
    model would learn each by heart.
    """
    keys = np.zeros(len(weights), np.uint64)
    for column in codes:
        keys = (keys ^ (keys >> np.uint64(29))) * _MULTIPLIER + column
    cells, distinct = len(pd.unique(keys)), len(weights) - _copies(keys, values)
    return float(distinct if cells >= max(_FEWEST_CELLS, 0.9 * distinct) else weights.sum())


def _copies(keys: Codes, values: Floats) -> int:
    return int(pd.DataFrame(values).assign(key=keys).duplicated().sum())
