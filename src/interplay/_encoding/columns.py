"""Fit and encode the columns of a table that is in memory."""

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from interplay._arrays import Codes, Flags, Integers
from interplay._encoding.coders import Coder, NumericCoder
from interplay._encoding.encoded import CodesByRows, Notice
from interplay._encoding.fitting import (
    CONSTANT,
    Refined,
    SetAside,
    cannot_be_identifier,
    fit_column,
    fit_nominal,
    fit_numeric,
    refine,
)
from interplay._encoding.integers import RankedIntegers, rank_integers
from interplay._encoding.measurements import bin_together
from interplay._encoding.reading import describe, doubts, gap_word_notice, gap_words, settle
from interplay._encoding.rules import Rules, TableRules
from interplay._encoding.summary import Summary, Weights, summarize
from interplay._io.columns import EXACT_INTEGERS, Column, Numbers, UnsupportedColumnError
from interplay._io.tables import Table
from interplay._progress import listener

# Under this many cells, loading a kernel takes longer than it saves. A column costs as much as its rows and
# `_COLUMN_COST` more.
_BLOCK_CELLS, _COLUMN_COST = 1_000_000, 5_000
# Short columns are read in groups of about this many cells, and binned together if there are enough.
_GROUP_CELLS, _LEAST_TOGETHER = 100_000, 8
_EACH_A_LEVEL = "each value is a level"


@dataclass(frozen=True)
class Rows:
    """The rows of a table that count, and what is known of them."""

    kept: Flags | None  # None: all
    weights: Weights | None
    classes: Codes
    class_count: int

    @property
    def count(self) -> float:
        if self.weights is None or self.weights.sampling:
            return len(self.classes)
        return float(self.weights.values.sum())


class EncodedColumns(NamedTuple):
    """The columns that were kept; the fields are as in `EncodedTable`."""

    names: list[str]
    types: list[str]
    levels: Integers
    has_missing: list[bool]
    codes: Codes  # no rows, if they are streamed
    coder: Callable[[int], Coder]
    fine: Callable[[int], tuple[CodesByRows, Integers] | None]
    reading: Callable[[int], str]
    skipped: list[tuple[str, str]]
    notices: list[Notice]
    binned: Collection[int] = ()


class _Encoded(NamedTuple):
    coder: Coder | None  # None for a column binned with others: it is fitted if it is asked for
    levels: int
    has_missing: bool
    codes: Codes
    reading: str
    source: Column | None  # held for the finer coding of a binned column
    refined: Refined | None = None


class _Outcome(NamedTuple):
    encoded: _Encoded | SetAside
    notices: Sequence[Notice] = ()
    gap_words: Sequence[str] = ()


class _Block(NamedTuple):
    """Integer columns that were encoded together."""

    places: Integers  # of each in `ranked`, or -1, for every column asked for
    ranked: RankedIntegers


def encode_columns(
    table: Table, positions: Integers, rules: TableRules, rows: Rows, threads: int
) -> EncodedColumns:
    """Encode the columns at `positions`, which ascend."""
    names = np.array(table.names, object)[positions]
    levels = np.zeros(len(positions), np.int64)
    types = np.full(len(positions), rules.default.type or "numeric", object)
    has_missing = np.zeros(len(positions), bool)
    reasons = np.full(len(positions), CONSTANT, object)
    block = _encode_block(table, positions, rules, rows, threads)
    if block is not None:
        levels[block.places >= 0] = block.ranked.distinct[block.places[block.places >= 0]]

    singles: dict[int, _Encoded] = {}
    others = np.flatnonzero(levels == 0).tolist()
    notices: list[Notice] = []
    words: dict[str, Sequence[str]] = {}
    outcomes = _run(
        partial(_encode_group, table, rules, rows), positions[others].tolist(), table.rows, threads
    )
    for index, (single, own_notices, own_words) in zip(others, outcomes, strict=True):
        notices += own_notices
        if isinstance(single, SetAside):
            reasons[index] = single.reason
        else:
            singles[index], words[names[index]] = single, own_words
            levels[index], has_missing[index] = single.levels, single.has_missing
            types[index] = "numeric" if single.coder is None else single.coder.type

    kept = np.flatnonzero(levels >= 2)
    own = {int(np.searchsorted(kept, index)): single for index, single in singles.items()}
    block = None if block is None else block._replace(places=block.places[kept])
    codes = _gather(block, own, levels[kept], len(rows.classes))
    lookup = _Lookup(names[kept].tolist(), own, block, rules.default)
    return EncodedColumns(
        lookup.names,
        types[kept].tolist(),
        levels[kept],
        has_missing[kept].tolist(),
        codes,
        lookup.coder,
        lookup.fine,
        lookup.reading,
        list(zip(names[levels < 2].tolist(), reasons[levels < 2].tolist(), strict=True)),
        notices + gap_word_notice(words),
        {index for index, single in own.items() if single.source is not None},
    )


def _run(
    encode: Callable[[list[int]], list[_Outcome]], positions: list[int], rows: int, threads: int
) -> Iterator[_Outcome]:
    size = max(1, _GROUP_CELLS // rows)
    groups = [positions[start : start + size] for start in range(0, len(positions), size)]
    pool = ThreadPoolExecutor(threads)
    done = 0
    try:
        for outcomes in pool.map(encode, groups) if threads > 1 else map(encode, groups):
            done += len(outcomes)
            listener().advance("Encoding", done, len(positions))
            yield from outcomes
    finally:
        pool.shutdown(cancel_futures=True)


def _encode_group(table: Table, table_rules: TableRules, rows: Rows, positions: list[int]) -> list[_Outcome]:
    outcomes: dict[int, _Outcome] = {}
    columns: dict[int, Column] = {}
    for position in positions:
        rules = table_rules.of(position)
        try:
            column = table.column(position, keep_spelling=rules.keeps_spelling())
            columns[position] = settle(column, rules, rows.kept)
        except UnsupportedColumnError as error:
            outcomes[position] = _Outcome(SetAside(error.reason))
    plain = {
        at: own for at, own in columns.items() if isinstance(own, Numbers) and at not in table_rules.named
    }
    if rows.weights is None and len(plain) >= _LEAST_TOGETHER:
        outcomes |= _encode_together(plain, table_rules.default)
    return [outcomes.get(at) or _encode_column(columns[at], table_rules.of(at), rows) for at in positions]


def _encode_together(columns: dict[int, Numbers], rules: Rules) -> dict[int, _Outcome]:
    codes, bins = bin_together(np.array([column.values for column in columns.values()], np.float64), rules)
    gaps = (codes.max(axis=1) == bins).tolist()
    outcomes = {}
    for (position, column), own, count, has_missing in zip(
        columns.items(), codes, bins.tolist(), gaps, strict=True
    ):
        if count:
            reading = describe(column, rules, nominal=False, levels=f"{count} quantile bins")
            encoded = _Encoded(None, count + has_missing, has_missing, own, reading, column)
            outcomes[position] = _Outcome(encoded, doubts(column))
    return outcomes


def _encode_column(column: Column, rules: Rules, rows: Rows) -> _Outcome:
    classes = rows.classes if rules.bins == "mdl" and rules.type != "nominal" else None
    summary = summarize(column, rows.weights, classes, rows.class_count)
    fitted = fit_column(column.name, summary, rules)
    if isinstance(fitted, SetAside):
        return _Outcome(fitted, doubts(column))
    coder = fitted.coder
    is_nominal = not isinstance(coder, NumericCoder)
    reading = describe(column, rules, nominal=is_nominal, levels=describe_levels(coder, rules))
    refined = (
        refine(column.name, summary, coder) if isinstance(coder, NumericCoder) and coder.binned else None
    )
    source = None if refined is None else column
    return _Outcome(
        _Encoded(coder, coder.levels, coder.has_missing, _narrowed(coder, column), reading, source, refined),
        doubts(column) + fitted.notices,
        gap_words(column) if is_nominal else (),
    )


def describe_levels(coder: Coder, rules: Rules) -> str:
    if not isinstance(coder, NumericCoder):
        return f"the {len(coder.pooled):,} rarest values are pooled" if coder.pooled else _EACH_A_LEVEL
    if not coder.binned:
        return _EACH_A_LEVEL
    way = (
        "bins at the given cuts"
        if isinstance(rules.bins, tuple)
        else "MDL bins"
        if rules.bins == "mdl"
        else "quantile bins"
    )
    return f"{len(coder.bins)} {way}" + (f" and {len(coder.special)} special" if coder.special else "")


def _narrowed(coder: Coder, column: Column) -> Codes:
    return coder.encode(column).astype(code_type(coder.levels), copy=False)


def code_type(levels: int) -> type[np.uint8 | np.uint16]:
    return np.uint8 if levels <= 256 else np.uint16


def _encode_block(
    table: Table, positions: Integers, rules: TableRules, rows: Rows, threads: int
) -> _Block | None:
    """Encode at once the integer columns for which a fit would surely keep each value as a level."""
    if len(positions) * (table.rows + _COLUMN_COST) < _BLOCK_CELLS:
        return None
    found = table.integer_block(positions)
    if found is None:
        return None
    chosen, matrix = found
    ranked = rank_integers(matrix if rows.kept is None else matrix[rows.kept], threads)
    plain = (ranked.distinct > 0) & (ranked.distinct <= rules.default.values_kept_whole())
    plain &= np.abs(ranked.lowest.astype(float)) < EXACT_INTEGERS / 2
    plain &= cannot_be_identifier(ranked.distinct, rows.count) & ~np.isin(chosen, list(rules.named))
    plain &= np.isin(chosen, positions)
    if not plain.any():
        return None
    places = np.full(len(positions), -1)
    places[np.searchsorted(positions, chosen[plain])] = np.flatnonzero(plain)
    return _Block(places, ranked)


def _gather(block: _Block | None, own: dict[int, _Encoded], levels: Integers, rows: int) -> Codes:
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
    for index, single in own.items():
        codes[index] = single.codes
    return codes


class _Lookup:
    """Makes a kept column's coder, or its finer codes, when they are asked for."""

    def __init__(
        self,
        names: list[str],
        own: dict[int, _Encoded],
        block: _Block | None,
        rules: Rules,
    ) -> None:
        self.names = names
        self._coders = {index: single.coder for index, single in own.items() if single.coder is not None}
        self._readings = {index: single.reading for index, single in own.items()}
        block_column = Numbers("", np.empty(0))
        self._block_reading = describe(block_column, rules, nominal=False, levels=_EACH_A_LEVEL)
        self._sources = {index: single.source for index, single in own.items() if single.source is not None}
        # The codes are left out: they may have been copied, and would double the memory held.
        self._block = block and block._replace(ranked=replace(block.ranked, codes=np.empty((0, 0), np.uint8)))
        self._rules = rules
        self._refined = {index: single.refined for index, single in own.items() if single.refined is not None}

    def reading(self, index: int) -> str:
        return self._readings.get(index, self._block_reading)

    def coder(self, index: int) -> Coder:
        if index not in self._coders and index in self._sources:
            summary = summarize(self._sources[index])
            self._coders[index] = coarse = fit_numeric(self.names[index], summary, self._rules)
            self._refined[index] = refine(self.names[index], summary, coarse)
        elif index not in self._coders:
            assert self._block is not None
            values = self._block.ranked.values(self._block.places[index])
            # Each value is a level, so their counts decide nothing.
            summary = Summary(values, np.ones((len(values), 1)), 0.0)
            if self._rules.type == "nominal":
                self._coders[index] = fit_nominal(summary, self._rules)
            else:
                self._coders[index] = fit_numeric(self.names[index], summary, self._rules)
        return self._coders[index]

    def fine(self, index: int) -> tuple[Codes, Integers] | None:
        if index not in self._sources:
            return None
        self.coder(index)  # This fits a column that was binned with others.
        fine, parents = self._refined[index]
        return _narrowed(fine, self._sources[index]), parents
