"""Fit and encode the columns of a table that is in memory."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from interplay._arrays import Codes, Flags, Integers
from interplay._data.binning import refine
from interplay._data.block import Block, encode_block
from interplay._data.coders import Coder, NumericCoder, code_type, narrow_codes
from interplay._data.encoded import CodesByRows, Notice
from interplay._data.fitting import (
    CONSTANT,
    SetAside,
    fit_column,
)
from interplay._data.lookup import Lookup, Single
from interplay._data.measurements import bin_together
from interplay._data.reading import (
    describe,
    describe_fitted,
    doubts,
    gap_word_notice,
    gap_words,
    settle,
)
from interplay._data.rules import Rules, TableRules
from interplay._data.summary import Weights, summarize
from interplay._io.columns import Column, Numbers, UnsupportedColumnError
from interplay._io.tables import RawTable
from interplay._progress import listener
from interplay._threads import run_in_order

# Short columns are read in groups of about this many cells, and binned together if there are enough.
_GROUP_CELLS, _LEAST_TOGETHER = 100_000, 8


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


class _Outcome(NamedTuple):
    encoded: Single | SetAside
    notices: Sequence[Notice] = ()
    gap_words: Sequence[str] = ()


def encode_columns(
    table: RawTable, positions: Integers, rules: TableRules, rows: Rows, threads: int
) -> EncodedColumns:
    """Encode the columns at `positions`, which ascend."""
    names = np.array(table.names, object)[positions]
    levels = np.zeros(len(positions), np.int64)
    types = np.full(len(positions), rules.default.type or "numeric", object)
    has_missing = np.zeros(len(positions), bool)
    reasons = np.full(len(positions), CONSTANT, object)
    block = encode_block(table, positions, rules, rows.kept, rows.count, threads)
    if block is not None:
        levels[block.places >= 0] = block.ranked.distinct[block.places[block.places >= 0]]

    singles: dict[int, Single] = {}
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
    lookup = Lookup(names[kept].tolist(), own, block, rules.default)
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
    done = 0
    for outcomes in run_in_order(encode, groups, threads):
        done += len(outcomes)
        listener().advance("Encoding", done, len(positions))
        yield from outcomes


def _encode_group(
    table: RawTable, table_rules: TableRules, rows: Rows, positions: list[int]
) -> list[_Outcome]:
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
            encoded = Single(None, count + has_missing, has_missing, own, reading, column)
            outcomes[position] = _Outcome(encoded, doubts(column))
    return outcomes


def _encode_column(column: Column, rules: Rules, rows: Rows) -> _Outcome:
    classes = rows.classes if rules.bins == "mdl" and rules.type != "nominal" else None
    summary = summarize(column, rows.weights, classes, rows.class_count)
    fitted = fit_column(column.name, summary, rules)
    if isinstance(fitted, SetAside):
        return _Outcome(fitted, doubts(column, set_aside=True))
    coder = fitted.coder
    is_nominal = not isinstance(coder, NumericCoder)
    reading = describe_fitted(column, rules, coder)
    refined = (
        refine(column.name, summary, coder) if isinstance(coder, NumericCoder) and coder.binned else None
    )
    source = None if refined is None else column
    return _Outcome(
        Single(coder, coder.levels, coder.has_missing, narrow_codes(coder, column), reading, source, refined),
        doubts(column) + fitted.notices,
        gap_words(column) if is_nominal else (),
    )


def _gather(block: Block | None, own: dict[int, Single], levels: Integers, rows: int) -> Codes:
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
