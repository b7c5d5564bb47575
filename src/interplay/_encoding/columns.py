"""Fit and encode the columns of a table that is in memory."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from interplay._arrays import Codes, Flags, Integers
from interplay._encoding.coders import Coder, NumericCoder
from interplay._encoding.encoded import Notice
from interplay._encoding.fitting import (
    CONSTANT,
    Fitted,
    SetAside,
    cannot_be_identifier,
    fit_column,
    fit_nominal,
    fit_numeric,
    refine,
)
from interplay._encoding.integers import RankedIntegers, rank_integers
from interplay._encoding.rules import Rules, TableRules
from interplay._encoding.summary import Summary, Weights, summarize
from interplay._io.columns import EXACT_INTEGERS, Column, UnsupportedColumnError
from interplay._io.tables import Table
from interplay._progress import listener

# Under this many cells, loading a kernel takes longer than it saves. A column costs as much as its rows and
# `_COLUMN_COST` more.
_BLOCK_CELLS, _COLUMN_COST = 1_000_000, 5_000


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
    codes: Codes
    coder: Callable[[int], Coder]
    fine: Callable[[int], tuple[Codes, Integers] | None]
    skipped: list[tuple[str, str]]
    notices: list[Notice]


class _Encoded(NamedTuple):
    fitted: Fitted
    codes: Codes
    source: Column | None  # held for the finer coding of a binned column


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
    encode = partial(_encode_column, table, rules, rows)
    for index, outcome in zip(others, _run(encode, positions[others].tolist(), threads), strict=True):
        if isinstance(outcome, SetAside):
            reasons[index] = outcome.reason
        else:
            singles[index] = outcome
            coder = outcome.fitted.coder
            levels[index], types[index], has_missing[index] = coder.levels, coder.type, coder.has_missing

    kept = np.flatnonzero(levels >= 2)
    own = {int(np.searchsorted(kept, index)): single for index, single in singles.items()}
    block = None if block is None else block._replace(places=block.places[kept])
    codes = _gather(block, own, levels[kept], len(rows.classes))
    lookup = _Lookup(names[kept].tolist(), own, block, rules.default, rows.weights)
    return EncodedColumns(
        lookup.names,
        types[kept].tolist(),
        levels[kept],
        has_missing[kept].tolist(),
        codes,
        lookup.coder,
        lookup.fine,
        list(zip(names[levels < 2].tolist(), reasons[levels < 2].tolist(), strict=True)),
        [notice for single in singles.values() for notice in single.fitted.notices],
    )


def _run(
    encode: Callable[[int], _Encoded | SetAside], positions: Sequence[int], threads: int
) -> Iterator[_Encoded | SetAside]:
    pool = ThreadPoolExecutor(threads)
    try:
        for done, outcome in enumerate(
            pool.map(encode, positions) if threads > 1 else map(encode, positions), 1
        ):
            listener().advance("Encoding", done, len(positions))
            yield outcome
    finally:
        pool.shutdown(cancel_futures=True)


def _encode_column(table: Table, table_rules: TableRules, rows: Rows, position: int) -> _Encoded | SetAside:
    rules = table_rules.of(position)
    try:
        # A special "NA" or "?" must not be read as a missing number first.
        column = table.column(position, keep_spelling=rules.type == "nominal" or rules.has_special_word())
    except UnsupportedColumnError as error:
        return SetAside(error.reason)
    if rows.kept is not None:
        column = column.take(rows.kept)
    classes = rows.classes if rules.bins == "mdl" and rules.type != "nominal" else None
    fitted = fit_column(column.name, summarize(column, rows.weights, classes, rows.class_count), rules)
    if isinstance(fitted, SetAside):
        return fitted
    is_binned = isinstance(fitted.coder, NumericCoder) and fitted.coder.binned
    return _Encoded(fitted, _narrowed(fitted.coder, column), column if is_binned else None)


def _narrowed(coder: Coder, column: Column) -> Codes:
    return coder.encode(column).astype(_code_type(coder.levels), copy=False)


def _code_type(levels: int) -> type[np.uint8 | np.uint16]:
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
    code_type = _code_type(levels.max(initial=0))
    codes: Codes
    if block is None:
        codes = np.empty((len(levels), rows), code_type)
    else:
        from_block = np.flatnonzero(block.places >= 0)
        sources = block.places[from_block]
        ranks = block.ranked.codes
        if code_type is np.uint8 and len(levels) <= len(ranks) and (sources == from_block).all():
            codes = ranks[: len(levels)]
        else:
            codes = ranks[block.places.clip(0)].astype(code_type, copy=False)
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
        weights: Weights | None,
    ) -> None:
        self.names = names
        self._coders = {index: single.fitted.coder for index, single in own.items()}
        self._sources = {index: single.source for index, single in own.items() if single.source is not None}
        # The codes are left out: they may have been copied, and would double the memory held.
        self._block = block and block._replace(ranked=replace(block.ranked, codes=np.empty((0, 0), np.uint8)))
        self._rules = rules
        self._weights = weights

    def coder(self, index: int) -> Coder:
        if index not in self._coders:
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
        column, coarse = self._sources[index], self._coders[index]
        assert isinstance(coarse, NumericCoder)
        fine, parents = refine(column.name, summarize(column, self._weights), coarse)
        return _narrowed(fine, column), parents
