"""Fit and encode the columns of a table too large for memory, one at a time, into a temporary file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from interplay._arrays import Flags, Integers
from interplay._data.coders import Coder, NumericCoder, code_type
from interplay._data.fitting import SetAside
from interplay._data.reading import describe_fitted, gap_word_notice, gap_words
from interplay._data.response import KeptRows
from interplay._data.roles import with_spans
from interplay._data.rules import TableRules
from interplay._data.streamed_cells import settled
from interplay._data.streamed_fitting import fit_column
from interplay._data.table import ByRows, FineBins, Notice, Schema, Table, spans_of
from interplay._data.unordered import with_codes_nominal
from interplay._io import streamed
from interplay._io.columns import UnsupportedColumnError
from interplay._io.spill import Spill, SpilledArray
from interplay._progress import listener

BATCH_CELLS = 1 << 24
_MOST_BATCH_ROWS, _LEAST_BATCH_ROWS = 1 << 18, 1 << 10


@dataclass(frozen=True)
class _InBatches:
    kept: ByRows

    def __iter__(self) -> Iterator[Flags]:
        return (self.kept[span] for span in spans_of(len(self.kept), streamed.BATCH_ROWS))


def encode_streamed(
    raw: streamed.StreamedTable, positions: Integers, table_rules: TableRules, rows: KeptRows
) -> Table:
    spill = Spill()
    kept = None if rows.kept is None else _InBatches(rows.kept)
    coders: dict[str, Coder] = {}
    readings, skipped = [], []
    stored: list[ByRows] = []
    fine_bins: list[FineBins | None] = []
    notices: list[Notice] = []
    words: dict[str, Sequence[str]] = {}
    for done, position in enumerate(positions.tolist()):
        listener().advance("Encoding", done, len(positions))
        name, rules = raw.names[position], table_rules.of(position)
        try:
            cells = settled(raw.stored[position], rules, kept, keep_spelling=rules.keeps_spelling())
        except UnsupportedColumnError as error:
            skipped.append((name, error.reason))
            continue
        rules = rules.for_column(cells.sample)
        summaries = rows.summaries(cells, by_class=rules.needs_classes())
        retyped = partial(with_codes_nominal, name, rules, batches=cells.each(), rows=rows)
        fitted, fine = fit_column(name, summaries, rules, retyped)
        if isinstance(fitted, SetAside):
            skipped.append((name, fitted.reason))
            continue
        notices += fitted.notices
        coders[name] = coder = fitted.coder
        codes = SpilledArray(spill, map(coder.encode, filter(len, cells.each())), code_type(coder.levels))
        stored.append(codes)
        if fine is not None and len(fine.parents) > coder.levels:
            finer = (fine.encode(own, stored[-1][span]) for own, span in with_spans(cells.each()))
            codes = SpilledArray(spill, finer, fine.code_type)
        fine_bins.append(None if fine is None else fine.bins(codes, rows.weights))
        readings.append(describe_fitted(cells.sample, rules, coder))
        words[name] = () if isinstance(coder, NumericCoder) else gap_words(cells.sample)
    listener().advance("Encoding", len(positions), len(positions))

    batch_rows = min(max(BATCH_CELLS // max(len(coders), 1), _LEAST_BATCH_ROWS), _MOST_BATCH_ROWS)
    return Table(
        Schema.of(list(coders), list(coders.values())),
        stored,
        spans_of(rows.rows, 1 << (batch_rows.bit_length() - 1)),
        fine_bins,
        np.array([isinstance(coder, NumericCoder) and coder.binned for coder in coders.values()], np.bool_),
        readings,
        table_rules.default.drop_missing,
        skipped,
        notices + gap_word_notice(words),
    )
