"""Fit and encode the columns of a table too large for memory, one at a time, into a temporary file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from interplay._arrays import Codes, Flags, Integers
from interplay._data.coders import Coder, NumericCoder, code_type
from interplay._data.columns import EncodedColumns
from interplay._data.encoded import EncodedRows, Notice
from interplay._data.fitting import SetAside
from interplay._data.reading import describe_fitted, doubts, gap_word_notice, gap_words
from interplay._data.rules import TableRules
from interplay._data.streamed_cells import Batches, settled
from interplay._data.streamed_fitting import Summaries, fit_column
from interplay._data.summary import Summary, Weights, summarize
from interplay._io.columns import UnsupportedColumnError
from interplay._io.spill import Spill, SpilledArray, SpilledList
from interplay._io.streamed import StreamedTable
from interplay._progress import listener

BATCH_CELLS = 1 << 24
_MOST_BATCH_ROWS, _LEAST_BATCH_ROWS = 1 << 18, 1 << 10


class StreamedRows(NamedTuple):
    """The rows of a table that count. The lists have an entry for each batch of the table."""

    kept: SpilledList[Flags] | None  # None: all
    weights: SpilledList[Weights] | None
    classes: SpilledList[Codes] | None = None
    class_count: int = 0

    def summaries(self, column: Batches, *, by_class: bool = False) -> Summaries:
        def each() -> Iterator[Summary]:
            classes = self.classes if by_class else None
            for own, weights, labels in zip(
                column.each(), self.weights or repeat(None), classes or repeat(None), strict=False
            ):
                if len(own):
                    yield summarize(own, weights, labels, self.class_count)

        return each


@dataclass(frozen=True)
class SpilledBatches(Sequence[EncodedRows]):
    """Loads each batch of rows when it is asked for."""

    codes: list[SpilledArray]
    classes: SpilledArray
    weights: SpilledArray | None

    @property
    def _starts(self) -> range:
        rows = min(max(BATCH_CELLS // len(self.codes), _LEAST_BATCH_ROWS), _MOST_BATCH_ROWS)
        return range(0, len(self.classes), 1 << (rows.bit_length() - 1))

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: Any) -> Any:
        start = self._starts[index]
        rows = slice(start, start + self._starts.step)
        classes = self.classes[rows]
        codes = np.empty((len(self.codes), len(classes)), max(column.dtype for column in self.codes))
        for line, column in zip(codes, self.codes, strict=True):
            line[:] = column[rows]
        return EncodedRows(codes, classes, None if self.weights is None else self.weights[rows])


def encode_streamed(
    table: StreamedTable, positions: Integers, table_rules: TableRules, rows: StreamedRows
) -> tuple[EncodedColumns, SpilledBatches]:
    spill = Spill()
    names: list[str] = []
    readings, skipped, codes = [], [], []
    coders: list[Coder] = []
    fine: dict[int, tuple[SpilledArray, Integers]] = {}
    notices: list[Notice] = []
    words: dict[str, Sequence[str]] = {}

    def spilled(coder: Coder, column: Batches) -> SpilledArray:
        return SpilledArray(spill, map(coder.encode, filter(len, column.each())), code_type(coder.levels))

    for done, position in enumerate(positions.tolist()):
        listener().advance("Encoding", done, len(positions))
        name, rules = table.names[position], table_rules.of(position)
        try:
            column = settled(table.stored[position], rules, rows.kept, keep_spelling=rules.keeps_spelling())
        except UnsupportedColumnError as error:
            skipped.append((name, error.reason))
            continue
        by_class = rules.bins == "mdl" and rules.type != "nominal"
        fitted, refined = fit_column(name, rows.summaries(column, by_class=by_class), rules)
        notices += doubts(column.sample, set_aside=isinstance(fitted, SetAside))
        if isinstance(fitted, SetAside):
            skipped.append((name, fitted.reason))
            continue
        notices += fitted.notices
        coder = fitted.coder
        if refined is not None:
            fine[len(names)] = spilled(refined.coder, column), refined.parents
        names.append(name)
        coders.append(coder)
        codes.append(spilled(coder, column))
        readings.append(describe_fitted(column.sample, rules, coder))
        words[name] = () if isinstance(coder, NumericCoder) else gap_words(column.sample)
    listener().advance("Encoding", len(positions), len(positions))

    weights = None
    if rows.weights is not None:
        weights = SpilledArray(spill, (own.values for own in rows.weights), np.float64)
    columns = EncodedColumns(
        names,
        [coder.type for coder in coders],
        np.array([coder.levels for coder in coders], np.int64),
        [coder.has_missing for coder in coders],
        np.empty((len(names), 0), np.uint8),
        coders.__getitem__,
        fine.get,
        readings.__getitem__,
        skipped,
        notices + gap_word_notice(words),
        set(fine),
    )
    return columns, SpilledBatches(codes, SpilledArray(spill, rows.classes or (), np.uint16), weights)
