"""Bin many short columns of numbers at once, to the codes that fitting each would give."""

import numpy as np

from interplay._arrays import Codes, Floats, Integers
from interplay._data.rules import Rules

_MOST_BINS = 32


def bin_together(matrix: Floats, rules: Rules) -> tuple[Codes, Integers]:
    """Cut each line of an unweighted (columns, rows) matrix at its quantiles. Give the codes and bin counts.

    A count of 0 marks a column that needs a fit of its own: few values, a heavy tie, or perhaps row numbers.
    """
    rows = matrix.shape[1]
    bins = rules.bin_count(rows)
    codes = np.zeros(matrix.shape, np.uint8)
    if bins > _MOST_BINS or rules.bins == "mdl" or rules.type == "nominal":
        return codes, np.zeros(len(matrix), np.int64)
    ordered, missing = np.sort(matrix, axis=1), np.isnan(matrix)
    present = rows - np.count_nonzero(missing, axis=1)
    lines, places = np.arange(len(matrix)), np.arange(1, rows)
    repeats = ordered[:, 1:] == ordered[:, :-1]
    distinct = present - np.count_nonzero(repeats, axis=1)
    longest = (places - np.maximum.accumulate(np.where(repeats, 0, places), axis=1)).max(
        axis=1, initial=0
    ) + 1
    is_serial = (distinct == present) & ((matrix == np.floor(matrix)) | missing).all(axis=1)
    plain = (distinct > max(rules.values_kept_whole(), bins)) & (longest * bins < present) & ~is_serial

    for part in range(1, bins):
        # The value that straddles the quantile goes to the side that holds more of it, or else up.
        value = ordered[lines, (part * present - 1) // bins][:, None]
        above, from_here = matrix > value, matrix >= value
        ends = 2 * present - np.count_nonzero(above, axis=1) - np.count_nonzero(from_here, axis=1)
        codes += np.where((2 * part * present <= ends * bins)[:, None], from_here, above)
    codes[missing] = bins
    return codes, np.where(plain, bins, 0)
