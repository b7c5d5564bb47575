"""Fit and encode the columns of a table that is in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from interplay._arrays import Codes, Floats, Integers
from interplay._data.binning import bin_together, ordinary_numbers
from interplay._data.coders import Coder, NumericCoder, code_type, narrow_codes
from interplay._data.fine import each_value, fit_fine
from interplay._data.fitting import CONSTANT, SetAside, fit_column, fit_nominal, fit_numeric
from interplay._data.integers import Block, encode_block
from interplay._data.reading import (
    EACH_A_LEVEL,
    describe,
    describe_fitted,
    gap_word_notice,
    gap_words,
    settle,
)
from interplay._data.response import KeptRows
from interplay._data.rules import LEAST_NAMED_ROWS, Rules, TableRules
from interplay._data.summary import Summary, summarize
from interplay._data.table import ALL_ROWS, FineBins, Lazy, Notice, Schema, Table
from interplay._data.unordered import holds_codes, with_codes_nominal
from interplay._io.columns import Column, Numbers, UnsupportedColumnError
from interplay._io.tables import RawTable
from interplay._progress import listener
from interplay._threads import run_in_order

# Short columns are read in groups of about this many cells, and binned together if there are enough.
_GROUP_CELLS, _LEAST_TOGETHER = 100_000, 8


class _Single(NamedTuple):
    """A column that was encoded outside the block."""

    coder: Coder | None  # None for a column binned with others: it is fitted if it is asked for
    levels: int
    has_missing: bool
    reading: str
    # For the fine bins: the cells of a binned column, or else the value of each level of a numeric one.
    source: Column | None = None
    values: Floats | None = None


class _Outcome(NamedTuple):
    encoded: tuple[_Single, Codes] | SetAside
    notices: Sequence[Notice] = ()
    gap_words: Sequence[str] = ()


def encode_columns(
    raw: RawTable, positions: Integers, rules: TableRules, rows: KeptRows, threads: int
) -> Table:
    names = np.array(raw.names, object)[positions]
    levels = np.zeros(len(positions), np.int64)
    types = np.full(len(positions), rules.default.type or "numeric", object)
    has_missing, binned = np.zeros((2, len(positions)), bool)
    reasons = np.full(len(positions), CONSTANT, object)
    of_block = describe(Numbers("", np.empty(0)), rules.default, nominal=False, levels=EACH_A_LEVEL)
    readings = np.full(len(positions), of_block, object)
    rows = rows if rows.kept is None else replace(rows, kept=rows.kept[ALL_ROWS])
    block = encode_block(raw, positions, rules, rows, threads)
    if block is not None:
        levels[block.places >= 0] = block.ranked.distinct[block.places[block.places >= 0]]

    singles: dict[int, tuple[_Single, Codes]] = {}
    others = np.flatnonzero(levels == 0).tolist()
    notices: list[Notice] = []
    words: dict[str, Sequence[str]] = {}
    outcomes = _run(partial(_encode_group, raw, rules, rows), positions[others].tolist(), raw.rows, threads)
    for at, (encoded, own_notices, own_words) in zip(others, outcomes, strict=True):
        notices += own_notices
        if isinstance(encoded, SetAside):
            reasons[at] = encoded.reason
        else:
            single, singles[at], words[names[at]] = encoded[0], encoded, own_words
            levels[at], has_missing[at], readings[at] = single.levels, single.has_missing, single.reading
            types[at] = "numeric" if single.coder is None else single.coder.type
            binned[at] = single.source is not None

    kept = np.flatnonzero(levels >= 2)
    own = dict(zip(np.searchsorted(kept, list(singles)).tolist(), singles.values(), strict=True))
    block = None if block is None else block._replace(places=block.places[kept])
    codes = _gather(block, {at: codes for at, (_, codes) in own.items()}, levels[kept], rows.rows)
    if block is not None:  # Its codes may have been copied, and would double the memory held.
        block = block._replace(ranked=replace(block.ranked, codes=np.empty((0, 0), np.uint8)))
    later = _Later({at: single for at, (single, _) in own.items()}, block, codes, rules.default, rows)
    coders = Lazy(later.coder, len(kept))
    return Table(
        Schema(names[kept].tolist(), coders, levels[kept], has_missing[kept], types[kept].tolist()),
        codes,
        [slice(0, rows.rows)],
        Lazy(partial(later.fine, coders), len(kept)),
        binned[kept],
        readings[kept].tolist(),
        rules.default.drop_missing,
        list(zip(names[levels < 2].tolist(), reasons[levels < 2].tolist(), strict=True)),
        notices + gap_word_notice(words),
    )


@dataclass(frozen=True, eq=False)
class _Later:
    """Makes a column's coder and its fine bins when they are asked for."""

    singles: dict[int, _Single]
    block: Block | None
    codes: Codes
    rules: Rules
    rows: KeptRows

    def coder(self, at: int) -> Coder:
        if (single := self.singles.get(at)) is not None:
            if single.coder is not None:
                return single.coder
            assert single.source is not None
            return fit_numeric(single.source.name, summarize(single.source), self.rules)
        values = self._block_values(at)
        counts = np.full((len(values), 1), float(LEAST_NAMED_ROWS))  # Each is a level, and is named.
        summary = Summary(values, counts, 0.0)
        if self.rules.type == "nominal":
            return fit_nominal("", summary, self.rules)
        return fit_numeric("", summary, self.rules)

    def _block_values(self, at: int) -> Floats:
        assert self.block is not None
        return self.block.ranked.values(self.block.places[at])

    def fine(self, coders: Sequence[Coder], at: int) -> FineBins | None:
        coder, single, weights = coders[at], self.singles.get(at), self.rows.weights
        if not isinstance(coder, NumericCoder):
            return None
        if single is None or single.source is None:
            values = self._block_values(at) if single is None else single.values
            return each_value(np.asarray(values), coder).bins(self.codes[at], weights)
        ordinary, _ = ordinary_numbers(single.source.name, self.rows.summary(single.source), coder.special)
        fine = fit_fine(lambda: [ordinary], coder)
        return fine.bins(fine.encode(single.source, self.codes[at]), weights)


def _run(
    encode: Callable[[list[int]], list[_Outcome]], positions: list[int], rows: int, threads: int
) -> Iterator[_Outcome]:
    size = max(1, _GROUP_CELLS // rows)
    groups = [positions[start : start + size] for start in range(0, len(positions), size)]
    done = 0
    for outcomes in run_in_order(encode, groups, threads):
        done += len(outcomes)
        listener().advance("Encoding", done, len(positions))
        yield from outcomes


def _encode_group(
    raw: RawTable, table_rules: TableRules, rows: KeptRows, positions: list[int]
) -> list[_Outcome]:
    outcomes: dict[int, _Outcome] = {}
    columns: dict[int, Column] = {}
    for position in positions:
        rules = table_rules.of(position)
        try:
            column = raw.column(position, keep_spelling=rules.keeps_spelling())
            columns[position] = settle(column, rules, None if rows.kept is None else rows.kept[ALL_ROWS])
        except UnsupportedColumnError as error:
            outcomes[position] = _Outcome(SetAside(error.reason))
    plain = {
        at: own
        for at, own in columns.items()
        if isinstance(own, Numbers) and at not in table_rules.named and not own.reading.strays
    }
    if rows.weights is None and len(plain) >= _LEAST_TOGETHER:
        outcomes |= _encode_together(plain, table_rules.default, rows)
    return [outcomes.get(at) or _encode_column(columns[at], table_rules.of(at), rows) for at in positions]


def _encode_together(columns: dict[int, Numbers], rules: Rules, rows: KeptRows) -> dict[int, _Outcome]:
    codes, bins = bin_together(np.array([column.values for column in columns.values()], np.float64), rules)
    gaps = (codes.max(axis=1) == bins).tolist()
    outcomes = {}
    for (position, column), own, count, has_missing in zip(
        columns.items(), codes, bins.tolist(), gaps, strict=True
    ):
        if count and not holds_codes(column, rules, rows):
            reading = describe(column, rules, nominal=False, levels=f"{count} quantile bins")
            single = _Single(None, count + has_missing, has_missing, reading, column)
            outcomes[position] = _Outcome((single, own))
    return outcomes


def _encode_column(column: Column, rules: Rules, rows: KeptRows) -> _Outcome:
    rules = rules.for_column(column)
    summary = rows.summary(column, by_class=rules.needs_classes())
    retyped = with_codes_nominal(column.name, rules, summary, [column], rows)
    fitted = fit_column(column.name, summary, retyped)
    if isinstance(fitted, SetAside):
        return _Outcome(fitted)
    coder, words = fitted.coder, []
    single = _Single(coder, coder.levels, coder.has_missing, describe_fitted(column, rules, coder))
    if not isinstance(coder, NumericCoder):
        words = gap_words(column)
    elif coder.binned:
        single = single._replace(source=column)
    else:
        single = single._replace(values=ordinary_numbers(column.name, summary, coder.special)[0].values)
    return _Outcome((single, narrow_codes(coder, column)), fitted.notices, words)


def _gather(block: Block | None, own: dict[int, Codes], levels: Integers, rows: int) -> Codes:
    """Put all codes in one matrix: the block's own, where it has room."""
    kind = code_type(levels.max(initial=0))
    codes: Codes
    if block is None:
        codes = np.empty((len(levels), rows), kind)
    else:
        from_block = np.flatnonzero(block.places >= 0)
        sources = block.places[from_block]
        ranks = block.ranked.codes
        if kind is np.uint8 and len(levels) <= len(ranks) and (sources == from_block).all():
            codes = ranks[: len(levels)]
        else:
            codes = ranks[block.places.clip(0)].astype(kind, copy=False)
    for at, line in own.items():
        codes[at] = line
    return codes
