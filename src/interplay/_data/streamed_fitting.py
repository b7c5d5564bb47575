"""Fit a column from its batches, to the coder that its whole summary would give."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from interplay._data import binning, fitting
from interplay._data.coders import NumericCoder, is_among
from interplay._data.fine import FineCoder, fit_fine
from interplay._data.fitting import Fitted, SetAside
from interplay._data.long_summary import LongSummary
from interplay._data.rules import Rules
from interplay._data.summary import Summary, is_whole, joined
from interplay._errors import InputError
from interplay._io.cells.text import read_numbers

MOST_VALUES_HELD = 1 << 16
MOST_NOMINAL_VALUES = 2_000_000  # A coder lists the values that it pools.

Summaries = Callable[[], Iterator[Summary]]


class Binned(NamedTuple):
    coder: NumericCoder
    ordinary: LongSummary
    distinct: int
    is_serial: bool


def fit_column(
    name: str, summaries: Summaries, rules: Rules, retyped: Callable[[Summary], Rules]
) -> tuple[Fitted | SetAside, FineCoder | None]:
    """`retyped` gives the rules for a column whose values are few enough to hold."""
    if (summary := merged(summaries())) is not None:
        rules = retyped(summary)
    if summary is None and _is_numeric(summaries, rules):
        binned = bin_long(name, summaries, rules)
        if binned.is_serial and rules.may_be_serial():
            return SetAside(fitting.SERIAL), None
        fitted = Fitted(binned.coder, fitting.absence_notices(name, rules, summaries))
        return fitting.unless_constant(fitted, rules), fit_fine(binned.ordinary.parts.__iter__, binned.coder)
    if summary is None:
        long = LongSummary(summaries())
        if fitting.is_mostly_lone(long.lone, long.present):
            return SetAside(fitting.identifier_reason(long.every(max(1, long.distinct // 100)))), None
        if long.distinct > MOST_NOMINAL_VALUES:
            raise InputError(
                f"Column {name!r} has {long.distinct:,} levels. In a table too large for memory the limit "
                f"is {MOST_NOMINAL_VALUES:,}. Ignore the column, or group its values."
            )
        summary = long.whole()
    outcome = fitting.fit_column(name, summary, rules)
    if isinstance(outcome, Fitted) and isinstance(outcome.coder, NumericCoder):
        ordinary, _ = binning.ordinary_numbers(name, summary, outcome.coder.special)
        return outcome, fit_fine(lambda: [ordinary], outcome.coder)
    return outcome, None


def merged(summaries: Iterator[Summary]) -> Summary | None:
    """Add the summaries up, unless there are too many values."""
    total = next(summaries)
    for summary in summaries:
        total = joined([total, summary])
        if len(total.values) > MOST_VALUES_HELD:
            return None
    return total


def _is_numeric(summaries: Summaries, rules: Rules) -> bool:
    if rules.type is not None:
        return rules.type == "numeric"
    if not next(summaries()).is_text:
        return True
    words = ((own.values[read_numbers(own.values, own.notation)[1]], own.notation) for own in summaries())
    return rules.has_special_word() and all(is_among(own, rules.special, way).all() for own, way in words)


def bin_long(name: str, summaries: Summaries, rules: Rules) -> Binned:
    """Fit on buckets of values, and open those beside each cut, until every cut lies between true values."""
    found: set[str] = set()
    rows, low, high, whole = 0.0, np.inf, -np.inf, True

    def ordinary() -> Iterator[Summary]:
        nonlocal rows, low, high, whole
        for summary in summaries():
            numbers, special = binning.ordinary_numbers(name, summary, rules.special)
            found.update(special)
            rows += summary.rows
            whole = whole and numbers.notation.kind == "number" and is_whole(numbers.values)
            if len(numbers.values):
                low, high = min(low, float(numbers.values[0])), max(high, float(numbers.values[-1]))
            yield numbers

    long = LongSummary(ordinary())
    special = tuple(value for value in binning.in_numeric_order(rules.special) if value in found)
    distinct = long.distinct + len(special)
    is_serial = whole and long.all_once and fitting.numbers_the_rows(name, low, high, long.distinct)
    firsts = long.mdl_firsts(rules.max_levels) if rules.bins == "mdl" else None
    starts = long.bucket_starts()
    opened = np.zeros(len(starts), bool)
    wanted = [starts[0], starts[-1], *(firsts or ()), *(rules.bins if isinstance(rules.bins, tuple) else ())]
    while True:
        holders = np.searchsorted(starts, wanted, side="right") - 1
        beside = (holders[:, None] + [-1, 0, 1]).clip(0, len(starts) - 1)
        if opened[beside].all():
            break
        opened[beside] = True
        summary = replace(long.condensed(opened), mdl_firsts=firsts)
        coder = binning.bin_numbers(summary, special, rules, rows)
        wanted = [starts[0], *coder.cuts]
    return Binned(coder, long, distinct, is_serial)
