"""Turn a summary of numbers into named bins, or bin many short columns at once."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, pairwise

import numpy as np

from interplay._arrays import Codes, Floats, Integers
from interplay._data.coders import NumericCoder, is_among
from interplay._data.cuts import as_written, cut_between, is_narrow, mdl_splits, quantile_splits, thresholds
from interplay._data.naming import bin_names, interval_names, spell_value
from interplay._data.rules import Rules
from interplay._data.summary import Summary, is_whole
from interplay._errors import InputError
from interplay._io.cells.text import read_numbers

_MOST_BINS_TOGETHER = 32


def ordinary_numbers(name: str, summary: Summary, special: Sequence[str]) -> tuple[Summary, tuple[str, ...]]:
    """Take out the special values and give the rest as floats, with the special values that occur."""
    found = []
    for value in in_numeric_order(special):
        if (matches := is_among(summary.values, [value], summary.notation)).any():
            found.append(value)
            summary = summary.take(~matches)
    if summary.is_text:
        values, is_word = read_numbers(summary.values, summary.notation)
        if is_word.any():
            raise InputError(
                f"Column {name!r} is named as numeric, but holds {summary.values[is_word][0]!r:.60}. "
                "Correct that cell, list it as special, or let the column be nominal."
            )
        return summary.renamed(values), tuple(found)
    if is_narrow(summary.values.dtype):
        return summary, tuple(found)
    values = summary.values.astype(np.float64, copy=False)
    merged = (values[1:] == values[:-1]).any()  # Long integers can round to the same float.
    return summary.renamed(values) if merged else replace(summary, values=values), tuple(found)


def in_numeric_order(special: Sequence[str]) -> list[str]:
    return [special[place] for place in np.argsort(read_numbers(special)[0], kind="stable")]


def bin_numbers(summary: Summary, special: tuple[str, ...], rules: Rules, rows: float) -> NumericCoder:
    """Fit what `ordinary_numbers` gives. `rows` counts the special and the missing ones too."""
    values = summary.values
    has_missing, notation = bool(summary.missing), summary.notation
    absent = [value for value in rules.special if value not in special]
    gaps = tuple(compress(absent, read_numbers(absent, notation)[1])) if absent else ()
    any_word = not set(rules.strays) <= set(rules.special)
    if not len(values):
        return NumericCoder((), (), special, has_missing, False, notation, gaps, any_word)
    if isinstance(rules.bins, tuple):
        cuts = _occupied_cuts(values, rules.bins)
        names = interval_names([spell_value(cut, notation) for cut in cuts])
    else:
        splits = _choose_splits(summary, rules, rows)
        ends = as_written(values[np.array(list(pairwise([0, *splits, len(values)]))) - [0, 1]])
        ranges = [(low, high) for low, high in ends.tolist()]
        cuts = [cut_between(below, above) for (_, below), (above, _) in pairwise(ranges)]
        names = bin_names(cuts, ranges, whole=is_whole(values), notation=notation)
    is_binned = len(names) < len(values)
    return NumericCoder(tuple(cuts), tuple(names), special, has_missing, is_binned, notation, gaps, any_word)


def _choose_splits(summary: Summary, rules: Rules, rows: float) -> list[int]:
    if len(summary.values) <= rules.values_kept_whole():
        return list(range(1, len(summary.values)))
    if rules.bins == "mdl":
        if summary.mdl_firsts is None:
            splits = mdl_splits(summary.class_counts(), rules.max_levels)
        else:
            splits = np.searchsorted(summary.values, summary.mdl_firsts).tolist()
        # Where MDL would leave one bin, the thesis cuts at the median (section 7.1).
        return splits or quantile_splits(summary.weights, 2)
    return quantile_splits(summary.weights, rules.bin_count(rows))


def _occupied_cuts(values: Floats, cuts: tuple[float, ...]) -> list[float]:
    """Drop the cuts that would leave a bin with no rows."""
    by_split = dict(zip(np.searchsorted(values, thresholds(cuts, values.dtype)).tolist(), cuts, strict=True))
    return [cut for split, cut in by_split.items() if 0 < split < len(values)]


def bin_together(matrix: Floats, rules: Rules) -> tuple[Codes, Integers]:
    """Cut each line of an unweighted (columns, rows) matrix at its quantiles, as fitting it would.

    Give the codes and the numbers of bins. Zero marks a column that needs a fit of its own: few values, a
    heavy tie, or perhaps row numbers.
    """
    rows = matrix.shape[1]
    bins = rules.bin_count(rows)
    codes = np.zeros(matrix.shape, np.uint8)
    if bins > _MOST_BINS_TOGETHER or rules.bins == "mdl" or rules.type == "nominal":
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
