"""Validation folds that depend on neither the order of the rows nor how repeats are written."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from interplay._arrays import Codes, Floats, Integers
from interplay._data.response import Response
from interplay._data.table import Table
from interplay._engine.counter import Counter
from interplay._folds import deal
from interplay._models.counting import classes_of, distinct_rows, weights_of

FOLDS = 5
WHOLE = FOLDS  # After the folds comes one more fit, on every row.


@dataclass(frozen=True)
class Folds:
    """The distinct rows. The copies of one may fall in several folds."""

    codes: dict[int, Codes]  # for each usable column, counted from 1, since 0 stands for an unknown level
    labels: Codes
    class_count: int
    learning: Floats  # (FOLDS + 1, rows): each row's frequency in each fit
    held_fold: Integers  # The three `held` arrays list the rows that each fold validates on.
    held_row: Integers
    held_weight: Floats

    def count(self, codes: Sequence[Codes], fit: int) -> Floats:
        """A table (levels..., classes) of the rows that one fit learns from."""
        stacked = np.stack(codes)
        levels = stacked.max(axis=1).astype(np.int64) + 1
        counter = Counter([(stacked, self.labels, self.learning[fit])], levels, self.class_count, 1)
        return counter.tables(np.arange(len(codes))[None]).table(0)


def inner_folds(table: Table, response: Response, columns: Sequence[int], seed: int) -> Folds:
    codes, rows = distinct_rows(table, response, columns)
    held = deal(weights_of(rows), FOLDS, seed, classes_of(rows), rows.fold_groups)
    fits = (held.frequency * (held.fold != fit) for fit in range(WHOLE + 1))
    return Folds(
        codes=dict(zip(columns, codes + np.uint16(1), strict=True)),
        labels=classes_of(rows),
        class_count=len(rows.labels),
        learning=np.array([np.bincount(held.row, learned) for learned in fits]),
        held_fold=held.fold,
        held_row=held.row,
        held_weight=held.frequency,
    )
