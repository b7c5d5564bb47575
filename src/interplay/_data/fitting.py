"""Fit a column's coder from its summary, or set the column aside."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from interplay._arrays import Flags, Floats, Integers
from interplay._data.binning import bin_numbers, ordinary_numbers
from interplay._data.coders import UNSEEN, Coder, NominalCoder, NumericCoder, is_among
from interplay._data.lookalikes import joined_spellings
from interplay._data.naming import spell_value
from interplay._data.rules import LEAST_NAMED_ROWS, MANY_LEVELS, Rules
from interplay._data.summary import Summary, is_whole
from interplay._data.table import Notice
from interplay._io.cells.text import read_numbers
from interplay._io.columns import Labels

CONSTANT = "constant: every row has the same value"
ONLY_RARE_LEVELS = f"identifier: none of its values has {LEAST_NAMED_ROWS} rows"
ALL_DIFFERENT = "nearly every row has a value of its own"
SERIAL = "identifier: it numbers the rows (name it as numeric to keep it)"
# A nominal column is an identifier if this share of its rows, and this many, have a value of their own.
_LONE_SHARE, _LONE_ROWS = 0.9, 8
# Fewer unique whole numbers than this can lie close together by chance.
_SERIAL_ROWS = 30
_YEARS = 1500, 2100
_ID_WORDS = {"id", "index", "key", "row", "rownames", "serial", "unnamed"}
_SCALE_WORDS = {"age", "day", "dose", "hour", "minute", "month", "period", "quarter", "time", "week", "year"}


class Fitted(NamedTuple):
    coder: Coder
    notices: list[Notice]


class SetAside(NamedTuple):
    reason: str


def fit_column(name: str, summary: Summary, rules: Rules) -> Fitted | SetAside:
    if not len(summary.values):
        return SetAside("constant: every cell is missing")
    notices = absence_notices(name, rules, lambda: [summary])
    coder: Coder
    if _is_numeric(summary, rules):
        ordinary, special = ordinary_numbers(name, summary, rules.special)
        if rules.may_be_serial() and is_serial(name, ordinary):
            return SetAside(SERIAL)
        coder = bin_numbers(ordinary, special, rules, summary.rows)
    else:
        if is_identifier(summary):
            return SetAside(identifier_reason(summary))
        coder = fit_nominal(name, summary, rules)
        if not coder.values:
            return SetAside(ONLY_RARE_LEVELS)
        if coder.others > 1:
            notices.append(_pooling_notice(name, coder))
    return unless_constant(Fitted(coder, notices), rules)


def absence_notices(name: str, rules: Rules, summaries: Callable[[], Iterable[Summary]]) -> list[Notice]:
    return [
        Notice("special", (name,), f"The special value {value} does not occur in {name!r}.")
        for value in rules.special
        if value not in rules.strays
        and not any(is_among(own.values, [value], own.notation).any() for own in summaries())
    ]


def unless_constant(fitted: Fitted, rules: Rules) -> Fitted | SetAside:
    coder = fitted.coder
    if coder.levels - (coder.has_missing and rules.drop_missing) >= 2:
        return fitted
    if isinstance(coder, NumericCoder) and coder.binned:
        return SetAside("constant: all its values fall in one bin")
    return SetAside("constant: it has one value, apart from missing cells" if coder.has_missing else CONSTANT)


def fit_nominal(name: str, summary: Summary, rules: Rules) -> NominalCoder:
    variants = {}
    if summary.is_text:
        rows = dict(zip(summary.values.tolist(), summary.counts.tolist(), strict=True))
        if variants := joined_spellings(name, rows, rules.special):
            summary = summary.renamed(np.array([variants.get(text, text) for text in rows], object))
    order = _natural_order(summary)
    values, counts = summary.values[order], summary.counts[order]
    special = is_among(values, rules.special, summary.notation)
    rare = too_rare_to_name(counts) & ~special & rules.hides_rare_levels
    kept = commonest(counts, special, rules.max_levels - bool(summary.missing))
    hidden = set(values[rare].tolist())
    coder = NominalCoder(
        tuple(spell_value(value, summary.notation) for value in values[kept & ~rare]),
        tuple(spell_value(value, summary.notation) for value in values[~kept & ~rare]),
        bool(summary.missing),
        not summary.is_text,
        summary.notation,
        tuple(sorted(pair for pair in variants.items() if pair[1] not in hidden)),
    )
    if hidden and summary.is_text:  # A rare spelling that passes for a named level goes with that level.
        spellings = Labels(name, values[rare], np.arange(len(hidden), dtype=np.int32))
        return replace(coder, unnamed=int((coder.recognize(spellings) == UNSEEN).sum()))
    return replace(coder, unnamed=len(hidden))


def fit_numeric(name: str, summary: Summary, rules: Rules) -> NumericCoder:
    ordinary, special = ordinary_numbers(name, summary, rules.special)
    return bin_numbers(ordinary, special, rules, summary.rows)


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


def _natural_order(summary: Summary) -> Integers:
    """Put spellings of numbers first, by value, so that 2 comes before 10."""
    if not summary.is_text:
        return np.arange(len(summary.values))
    return np.argsort(read_numbers(summary.values, summary.notation)[0], kind="stable")


def too_rare_to_name(counts: Floats) -> Flags:
    """Whatever a coder names goes into saved models, exports and reports, beside its rows' outcomes."""
    return (counts < LEAST_NAMED_ROWS) & (len(counts) > MANY_LEVELS)


def commonest(counts: Floats, special: Flags, room: int) -> Flags:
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
    total = len(coder.values) + coder.others
    message = f"{name!r} has {total:,} levels, so its {coder.others:,} rarest were pooled into one."
    if coder.unnamed:
        message += f" A level of under {LEAST_NAMED_ROWS} rows is never named, since it may be a person."
    if coder.pooled:
        message += f" Raise max_levels to keep {'the others' if coder.unnamed else 'them'} apart."
    return Notice("pooled", (name,), message)


def is_identifier(summary: Summary) -> bool:
    """A column that names the rows would explain any target."""
    counts = summary.counts
    return is_mostly_lone(float(counts[counts <= 1].sum()), float(counts.sum()))


def is_mostly_lone(lone: float, rows: float) -> bool:
    return lone >= _LONE_ROWS and lone >= _LONE_SHARE * rows


def cannot_be_identifier(distinct: Integers, rows: float) -> Flags:
    """Clear gapless columns by their numbers of distinct values alone."""
    return distinct < max(_LONE_ROWS, _LONE_SHARE * rows)


def is_serial(name: str, ordinary: Summary) -> bool:
    values = ordinary.values
    if ordinary.notation.kind != "number" or not len(values) or not (ordinary.counts == 1).all():
        return False
    return numbers_the_rows(name, float(values[0]), float(values[-1]), len(values)) and is_whole(values)


def numbers_the_rows(name: str, low: float, high: float, distinct: int) -> bool:
    """Judge whole numbers that occur once each. Measurements are spread out; row numbers leave few gaps.

    So do the years of a series and the ages of a life table, which are known by their name or their range.
    """
    if distinct < _SERIAL_ROWS or high - low >= 1.5 * distinct or low < 0:
        return False
    are_years = low >= _YEARS[0] and high <= _YEARS[1]
    return bool(_words_in(name) & _ID_WORDS) or not (are_years or names_a_scale(name))


def names_a_scale(name: str) -> bool:
    words = _words_in(name)
    return bool({word.removesuffix("s") for word in words} & _SCALE_WORDS) and not words & _ID_WORDS


def _words_in(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def identifier_reason(summary: Summary) -> str:
    sample = summary.values[:: max(1, len(summary.values) // 100)]
    is_prose = summary.is_text and np.mean([len(text.split()) for text in sample]) >= 4
    return f"{'free text' if is_prose else 'identifier'}: {ALL_DIFFERENT}"
