"""Fit and encode the columns of a table too large for memory, a run at a time, into a temporary file."""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from interplay._arrays import Flags, Integers
from interplay._data.coders import Coder, NumericCoder, code_type
from interplay._data.fitting import SetAside
from interplay._data.reading import describe_fitted, gap_word_notice, gap_words
from interplay._data.response import KeptRows
from interplay._data.roles import with_spans
from interplay._data.rules import Rules, TableRules
from interplay._data.streamed_cells import settled
from interplay._data.streamed_fitting import fit_column
from interplay._data.table import ByRows, FineBins, Notice, Schema, Table, spans_of
from interplay._data.unordered import with_codes_nominal
from interplay._io import streamed
from interplay._io.columnar.parquet import TallFolder
from interplay._io.columns import UnsupportedColumnError
from interplay._io.spill import Spill, SpilledArray
from interplay._progress import listener
from interplay._threads import run_in_order

BATCH_CELLS = 1 << 24
_MOST_BATCH_ROWS, _LEAST_BATCH_ROWS = 1 << 18, 1 << 10


@dataclass(frozen=True)
class _InBatches:
    kept: ByRows

    def __iter__(self) -> Iterator[Flags]:
        return (self.kept[span] for span in spans_of(len(self.kept), streamed.BATCH_ROWS))


class _Encoded(NamedTuple):
    coder: Coder
    codes: ByRows
    fine: FineBins | None
    reading: str
    notices: Sequence[Notice]
    gap_words: Sequence[str]

    def moved_to(self, spill: Spill) -> "_Encoded":
        """So that a result holds one open file, and not one for each run."""

        def moved(codes: ByRows) -> ByRows:
            return SpilledArray(spill, (codes[span] for span in spans_of(len(codes))), codes[:0].dtype)

        codes, fine = moved(self.codes), self.fine
        if fine is not None:
            fine = fine._replace(codes=codes if fine.codes is self.codes else moved(fine.codes))
        return self._replace(codes=codes, fine=fine)


def encode_streamed(
    raw: streamed.StreamedTable, positions: Integers, rules: TableRules, rows: KeptRows, threads: int
) -> Table:
    encoded: dict[str, _Encoded] = {}
    skipped, spill = [], Spill()
    for done, (position, outcome) in enumerate(
        zip(positions.tolist(), _outcomes(raw, positions, rules, rows, threads), strict=True), 1
    ):
        listener().advance("Encoding", done, len(positions))
        if isinstance(outcome, SetAside):
            skipped.append((raw.names[position], outcome.reason))
        else:
            encoded[raw.names[position]] = outcome.moved_to(spill)

    columns, words = encoded.values(), {name: own.gap_words for name, own in encoded.items()}
    batch_rows = min(max(BATCH_CELLS // max(len(columns), 1), _LEAST_BATCH_ROWS), _MOST_BATCH_ROWS)
    return Table(
        Schema.of(list(encoded), [own.coder for own in columns]),
        [own.codes for own in columns],
        spans_of(rows.rows, 1 << (batch_rows.bit_length() - 1)),
        [own.fine for own in columns],
        np.array([isinstance(own.coder, NumericCoder) and own.coder.binned for own in columns], np.bool_),
        [own.reading for own in columns],
        rules.default.drop_missing,
        skipped,
        [notice for own in columns for notice in own.notices] + gap_word_notice(words),
    )


def _outcomes(
    raw: streamed.StreamedTable, positions: Integers, rules: TableRules, rows: KeptRows, threads: int
) -> Iterator[_Encoded | SetAside]:
    runs = [list(run) for _, run in groupby(positions.tolist(), lambda position: position // raw.run_length)]
    here = partial(_encode_run, raw, rules, rows)
    listener().advance("Encoding", 0, len(positions))
    if isinstance(raw, TallFolder) and raw.workers is not None:
        bare = KeptRows(**{field.name: getattr(rows, field.name) for field in fields(KeptRows)})
        for run, found in zip(
            runs, raw.workers(_as_worker, pickle.dumps((raw, rules, bare)), runs), strict=True
        ):
            yield from here(run) if found is None else pickle.loads(found)
    else:
        for outcomes in run_in_order(here, runs, threads):
            yield from outcomes


def _as_worker(shared: bytes, run: list[int]) -> bytes | None:
    """None on a machine that lacks the folder."""
    raw, rules, rows = pickle.loads(shared)
    return pickle.dumps(_encode_run(raw, rules, rows, run)) if raw.files.are_here else None


def _encode_run(
    raw: streamed.StreamedTable, rules: TableRules, rows: KeptRows, run: list[int]
) -> list[_Encoded | SetAside]:
    spill = Spill()
    return [_encode_column(raw.stored[at], raw.names[at], rules.of(at), rows, spill) for at in run]


def _encode_column(
    stored: streamed.StoredColumn, name: str, rules: Rules, rows: KeptRows, spill: Spill
) -> _Encoded | SetAside:
    kept = None if rows.kept is None else _InBatches(rows.kept)
    try:
        cells = settled(stored, rules, kept, keep_spelling=rules.keeps_spelling())
    except UnsupportedColumnError as error:
        return SetAside(error.reason)
    rules = rules.for_column(cells.sample)
    summaries = rows.summaries(cells, by_class=rules.needs_classes())
    retyped = partial(with_codes_nominal, name, rules, batches=cells.each(), rows=rows)
    fitted, fine = fit_column(name, summaries, rules, retyped)
    if isinstance(fitted, SetAside):
        return fitted
    coder = fitted.coder
    codes = finest = SpilledArray(
        spill, map(coder.encode, filter(len, cells.each())), code_type(coder.levels)
    )
    if fine is not None and len(fine.parents) > coder.levels:
        finer = (fine.encode(own, codes[span]) for own, span in with_spans(cells.each()))
        finest = SpilledArray(spill, finer, fine.code_type)
    return _Encoded(
        coder,
        codes,
        None if fine is None else fine.bins(finest, rows.weights),
        describe_fitted(cells.sample, rules, coder),
        fitted.notices,
        () if isinstance(coder, NumericCoder) else gap_words(cells.sample),
    )
