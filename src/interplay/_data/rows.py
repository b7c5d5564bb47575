"""Which rows count, for how much, and in which class: for a table in memory, and for a streamed one."""

from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import numpy as np

from interplay._arrays import Flags, Floats
from interplay._data import streamed_fitting
from interplay._data.amounts import AMOUNTS, settled_amounts
from interplay._data.columns import Rows
from interplay._data.encoded import Notice
from interplay._data.fitting import Fitted
from interplay._data.reading import doubts, gap_word_notice, gap_words, settle
from interplay._data.rules import Rules
from interplay._data.streamed import StreamedRows
from interplay._data.streamed_cells import Batches, in_batches, settled
from interplay._data.summary import Weights, summarize
from interplay._data.target import fit_target
from interplay._errors import InputError
from interplay._io.columns import Column
from interplay._io.spill import Spill, SpilledList
from interplay._io.streamed import StreamedTable
from interplay._io.tables import RawTable


class Role(NamedTuple):
    """The target or the weights."""

    name: str
    position: int | None  # None for an array from outside the table
    given: Column | None  # None if it was given by name
    keep_spelling: bool = False

    def whole(self, table: RawTable, rules: Rules) -> Column:
        if self.given is not None:
            return settle(self.given, rules)
        return settle(table.column(table.positions[self.name], keep_spelling=self.keep_spelling), rules)

    def batches(self, table: RawTable, rules: Rules) -> Batches:
        if self.given is not None or not isinstance(table, StreamedTable):
            return in_batches(self.whole(table, rules))
        stored = table.stored[table.positions[self.name]]
        return settled(stored, rules, None, keep_spelling=self.keep_spelling)


@dataclass
class _Choice:
    """Keeps the rows that have a target and some weight, batch by batch."""

    weighting: str
    seen: int = 0
    labelled: int = 0
    kept: int = 0
    dropped: float = 0.0
    heaviest: float = 0.0

    def choose(self, target: Column, amounts: Column | None) -> tuple[Flags, Floats | None]:
        """Flag the rows that count, and give their weights."""
        kept = ~target.is_missing()
        self.labelled += int(np.count_nonzero(kept))
        weights = None
        if amounts is None:
            self.dropped += int(np.count_nonzero(~kept))
        else:
            weights = settled_amounts(amounts, self.weighting, range(self.seen, self.seen + len(kept)))
            self.dropped += float((weights if self.weighting == "frequency" else weights > 0)[~kept].sum())
            kept &= weights > 0
            weights = weights[kept]
            self.heaviest = max(self.heaviest, float(weights.max(initial=0)))
        self.seen += len(kept)
        self.kept += int(np.count_nonzero(kept))
        return kept, weights

    def scaled(self, weights: Floats) -> Weights:
        """Sampling weights get squared, which must not overflow."""
        sampling = self.weighting == "weight"
        return Weights(weights / self.heaviest if sampling else weights, sampling)

    def close(self, target: Column, amounts: Column | None) -> list[Notice]:
        """Refuse a table with no row left, or else say what happened to the rows."""
        name = target.name
        if not self.labelled:
            raise InputError(f"The target {name!r} is missing in every row. Choose another target.")
        if not self.kept:
            raise InputError(
                f"Every row with a target has a {self.weighting} of zero. Give some rows a positive one."
            )
        notices = []
        if self.dropped:
            count = "1 row was" if self.dropped == 1 else f"{self.dropped:,.15g} rows were"
            notices.append(Notice("dropped", (name,), f"{count} dropped for lack of a value of {name!r}."))
        notices += [] if amounts is None else doubts(amounts)
        return notices + doubts(target) + gap_word_notice({name: gap_words(target)})


def held_rows(
    table: RawTable, label: Role, weigher: Role | None, weighting: str, rules: Rules, *, all_nominal: bool
) -> tuple[Rows | StreamedRows, Fitted, list[Notice]]:
    labels, amounts = label.whole(table, rules), None if weigher is None else weigher.whole(table, AMOUNTS)
    choice = _Choice(weighting)
    kept, row_weights = choice.choose(labels, amounts)
    notices = choice.close(labels, amounts)
    labels = labels if kept.all() else labels.take(kept)
    weights = None if row_weights is None else choice.scaled(row_weights)
    classes = fit_target(label.name, summarize(labels, weights), rules, all_nominal=all_nominal)
    rows = Rows(None if kept.all() else kept, weights, classes.coder.encode(labels), classes.coder.levels)
    return rows, classes, notices


def streamed_rows(
    table: RawTable, label: Role, weigher: Role | None, weighting: str, rules: Rules, *, all_nominal: bool
) -> tuple[Rows | StreamedRows, Fitted, list[Notice]]:
    labels = label.batches(table, rules)
    amounts = None if weigher is None else weigher.batches(table, AMOUNTS)
    choice, spill = _Choice(weighting), Spill()
    kept: SpilledList[Flags] = SpilledList(spill)
    unscaled: SpilledList[Floats] = SpilledList(Spill())
    for batch in zip(labels.each(), repeat(None) if amounts is None else amounts.each(), strict=False):
        flags, row_weights = choice.choose(*batch)
        kept.append(flags)
        if row_weights is not None:
            unscaled.append(row_weights)
    notices = choice.close(labels.sample, None if amounts is None else amounts.sample)
    weights = None if amounts is None else SpilledList(spill, map(choice.scaled, unscaled))
    rows = StreamedRows(None if choice.kept == choice.seen else kept, weights)
    counting = Batches(
        labels.sample, lambda: (own.take(flags) for own, flags in zip(labels.each(), kept, strict=True))
    )
    classes = streamed_fitting.fit_target(
        label.name, rows.summaries(counting), rules, all_nominal=all_nominal
    )
    codes = SpilledList(spill, map(classes.coder.encode, counting.each()))
    return rows._replace(classes=codes, class_count=classes.coder.levels), classes, notices
