"""Turn a summary of numbers into named bins."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from interplay._arrays import Floats
from interplay._data.coders import NumericCoder, is_among
from interplay._data.cuts import cut_between, mdl_splits, quantile_splits
from interplay._data.naming import bin_names, interval_names, spell_value
from interplay._data.rules import Rules
from interplay._data.summary import Summary, is_whole
from interplay._errors import InputError
from interplay._io.text import read_numbers


def ordinary_numbers(name: str, summary: Summary, special: Sequence[str]) -> tuple[Summary, tuple[str, ...]]:
    """Take out the special values and give the rest as float64, with the special values that occur."""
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
    values = summary.values.astype(np.float64, copy=False)
    merged = (values[1:] == values[:-1]).any()  # Long integers can round to the same float.
    return summary.renamed(values) if merged else replace(summary, values=values), tuple(found)


def in_numeric_order(special: Sequence[str]) -> list[str]:
    return [special[place] for place in np.argsort(read_numbers(special)[0], kind="stable")]


def bin_numbers(summary: Summary, special: tuple[str, ...], rules: Rules, rows: float) -> NumericCoder:
    """Fit what `ordinary_numbers` gives. `rows` counts the special and the missing ones too."""
    values = summary.values
    if not len(values):
        return NumericCoder((), (), special, bool(summary.missing), False, summary.notation)
    if isinstance(rules.bins, tuple):
        cuts = _occupied_cuts(values, rules.bins)
        names = interval_names([spell_value(cut, summary.notation) for cut in cuts])
    else:
        splits = _choose_splits(summary, rules, rows)
        cuts = _cuts_at(values, splits)
        ranges = [
            (float(values[start]), float(values[stop - 1])) for start, stop in _stretches(splits, values)
        ]
        names = bin_names(cuts, ranges, whole=is_whole(values), notation=summary.notation)
    return NumericCoder(
        tuple(cuts), tuple(names), special, bool(summary.missing), len(names) < len(values), summary.notation
    )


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


def _stretches(splits: list[int], values: Floats) -> list[tuple[int, int]]:
    return list(pairwise([0, *splits, len(values)]))


def _cuts_at(values: Floats, splits: list[int]) -> list[float]:
    return [cut_between(float(values[split - 1]), float(values[split])) for split in splits]


def _occupied_cuts(values: Floats, cuts: tuple[float, ...]) -> list[float]:
    """Drop the cuts that would leave a bin with no rows."""
    by_split = dict(zip(np.searchsorted(values, cuts).tolist(), cuts, strict=True))
    return [cut for split, cut in by_split.items() if 0 < split < len(values)]
