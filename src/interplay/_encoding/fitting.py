"""Fit a column's coder from its summary, or set the column aside."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from interplay._arrays import Flags, Floats, Integers
from interplay._encoding.coders import Coder, NominalCoder, NumericCoder, is_among
from interplay._encoding.cuts import cut_between, mdl_splits, quantile_splits
from interplay._encoding.encoded import Notice
from interplay._encoding.naming import bin_names, interval_names, spell_value
from interplay._encoding.rules import Rules
from interplay._encoding.summary import Summary
from interplay._errors import InputError
from interplay._io.columns import spell
from interplay._io.text import read_numbers

CONSTANT = "constant: every row has the same value"
SERIAL = "identifier: it numbers the rows (name it as numeric to keep it)"
FINER = 6
# A nominal column is an identifier if this share of its rows, and this many, have a value of their own.
_LONE_SHARE, _LONE_ROWS = 0.9, 8
# Fewer unique whole numbers than this can lie close together by chance.
_SERIAL_ROWS = 30


class Fitted(NamedTuple):
    coder: Coder
    notices: list[Notice]


class SetAside(NamedTuple):
    reason: str


class Refined(NamedTuple):
    coder: NumericCoder
    parents: Integers  # each level's coarse level


def fit_column(name: str, summary: Summary, rules: Rules) -> Fitted | SetAside:
    if not len(summary.values):
        return SetAside("constant: every cell is missing")
    absent = [
        value for value in rules.special if not is_among(summary.values, [value], summary.notation).any()
    ]
    notices = absence_notices(name, absent)
    coder: Coder
    if _is_numeric(summary, rules):
        if rules.type is None and _is_serial(summary):
            return SetAside(SERIAL)
        coder = fit_numeric(name, summary, rules)
    else:
        if is_identifier(summary):
            return SetAside(identifier_reason(summary))
        coder = fit_nominal(summary, rules)
        if coder.pooled:
            notices.append(_pooling_notice(name, coder))
    return unless_constant(Fitted(coder, notices), rules)


def absence_notices(name: str, special: Sequence[str]) -> list[Notice]:
    return [
        Notice("special", (name,), f"The special value {value} does not occur in {name!r}.")
        for value in special
    ]


def unless_constant(fitted: Fitted, rules: Rules) -> Fitted | SetAside:
    coder = fitted.coder
    if coder.levels - (coder.has_missing and rules.drop_missing) >= 2:
        return fitted
    if isinstance(coder, NumericCoder) and coder.binned:
        return SetAside("constant: all its values fall in one bin")
    return SetAside("constant: it has one value, apart from missing cells" if coder.has_missing else CONSTANT)


def fit_nominal(summary: Summary, rules: Rules) -> NominalCoder:
    order = _natural_order(summary)
    values = summary.values[order]
    kept = _commonest(
        summary.counts[order],
        is_among(values, rules.special, summary.notation),
        rules.max_levels - bool(summary.missing),
    )
    return NominalCoder(
        tuple(spell_value(value, summary.notation) for value in values[kept]),
        tuple(spell_value(value, summary.notation) for value in values[~kept]),
        bool(summary.missing),
        not summary.is_text,
        summary.notation,
    )


def fit_numeric(name: str, summary: Summary, rules: Rules) -> NumericCoder:
    ordinary, special = ordinary_numbers(name, summary, rules.special)
    return bin_numbers(ordinary, special, rules, summary.rows)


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


def refine(name: str, summary: Summary, coarse: NumericCoder) -> Refined:
    """Cut each bin into up to `FINER` quantile bins."""
    ordinary, _ = ordinary_numbers(name, summary, coarse.special)
    values = ordinary.values
    cuts = list(coarse.cuts)
    parents: list[int] = []
    for level, (start, stop) in enumerate(_stretches(np.searchsorted(values, coarse.cuts).tolist(), values)):
        splits = quantile_splits(ordinary.weights[start:stop], FINER)
        cuts += _cuts_at(values[start:stop], splits)
        parents += [level] * (len(splits) + 1)
    cuts.sort()
    fine = replace(coarse, cuts=tuple(cuts), bins=tuple(interval_names([spell(cut) for cut in cuts])))
    return Refined(fine, np.array([*parents, *range(len(coarse.bins), coarse.levels)], np.int64))


def is_whole(values: NDArray[Any]) -> bool:
    return values.dtype.kind in "iu" or bool((values == np.floor(values)).all())


def is_identifier(summary: Summary) -> bool:
    counts = summary.counts
    return is_mostly_lone(float(counts[counts <= 1].sum()), float(counts.sum()))


def is_mostly_lone(lone: float, rows: float) -> bool:
    return lone >= _LONE_ROWS and lone >= _LONE_SHARE * rows


def cannot_be_identifier(distinct: Integers, rows: float) -> Flags:
    """Clear gapless columns by their numbers of distinct values alone."""
    return distinct < max(_LONE_ROWS, _LONE_SHARE * rows)


def _is_serial(summary: Summary) -> bool:
    """Unique measurements are spread out; row numbers leave few gaps."""
    values = summary.values
    if summary.is_text or summary.notation.kind != "number":
        return False
    if len(values) < _SERIAL_ROWS or not (summary.counts == 1).all():
        return False
    return leaves_few_gaps(float(values[-1]) - float(values[0]), len(values)) and is_whole(values)


def leaves_few_gaps(span: float, distinct: int) -> bool:
    return span < 1.5 * distinct


def identifier_reason(summary: Summary) -> str:
    sample = summary.values[:: max(1, len(summary.values) // 100)]
    is_prose = summary.is_text and np.mean([len(text.split()) for text in sample]) >= 4
    return f"{'free text' if is_prose else 'identifier'}: nearly every row has a value of its own"


def _is_numeric(summary: Summary, rules: Rules) -> bool:
    if rules.type is not None:
        return rules.type == "numeric"
    if not summary.is_text:
        return True
    # Numbers are read as text when a special word, such as "refused", stands among them.
    if not rules.has_special_word():
        return False
    special = is_among(summary.values, rules.special, summary.notation)
    is_word = read_numbers(summary.values, summary.notation)[1]
    return bool(special[is_word].all() and not special.all())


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
    bins = rules.bin_count(rows)
    return quantile_splits(summary.weights, min(bins, rules.max_levels) if rules.bins == "auto" else bins)


def _stretches(splits: list[int], values: Floats) -> list[tuple[int, int]]:
    return list(pairwise([0, *splits, len(values)]))


def _cuts_at(values: Floats, splits: list[int]) -> list[float]:
    return [cut_between(float(values[split - 1]), float(values[split])) for split in splits]


def _occupied_cuts(values: Floats, cuts: tuple[float, ...]) -> list[float]:
    """Drop the cuts that would leave a bin with no rows."""
    by_split = dict(zip(np.searchsorted(values, cuts).tolist(), cuts, strict=True))
    return [cut for split, cut in by_split.items() if 0 < split < len(values)]


def _natural_order(summary: Summary) -> Integers:
    """Put spellings of numbers first, by value, so that 2 comes before 10."""
    if not summary.is_text:
        return np.arange(len(summary.values))
    return np.argsort(read_numbers(summary.values, summary.notation)[0], kind="stable")


def _commonest(counts: Floats, special: Flags, room: int) -> Flags:
    """Choose the levels to keep, so that with the pooled one there are at most `room`.

    Equally common levels are kept or pooled together, so that their names do not matter. Only if that would
    pool them all are the first in order kept.
    """
    if len(counts) <= max(room, 2):
        return np.ones(len(counts), bool)
    places = max(room - 1 - int(special.sum()), 1)
    counts = np.where(special, -1.0, counts)
    ranked = np.argsort(-counts, kind="stable")
    kept = counts > max(counts[ranked[places]], 0) * (1 + 1e-12)
    if not kept.any():
        kept[ranked[:places]] = True
    return np.asarray(kept | special)


def _pooling_notice(name: str, coder: NominalCoder) -> Notice:
    total = len(coder.values) + len(coder.pooled)
    return Notice(
        "pooled",
        (name,),
        f"{name!r} has {total:,} levels, so its {len(coder.pooled):,} rarest were pooled into one. "
        "Raise max_levels to keep them apart.",
    )
