"""Validation folds that depend on neither the order of the rows nor how repeats are written."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from interplay._arrays import Codes, Floats, Integers
from interplay._engine.counter import Counter
from interplay._models.distinct import distinct_rows
from interplay._models.features import Training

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


def deal(training: Training, columns: Sequence[int], seed: int) -> Folds:
    """Shuffle the distinct rows of each class, and deal their copies to the folds in turn."""
    rows, frequency = distinct_rows(training, columns)
    shuffled = np.lexsort((np.random.default_rng(seed).random(len(frequency)), rows[-1]))
    rows, frequency = np.ascontiguousarray(rows[:, shuffled]), frequency[shuffled]

    copies = np.maximum(frequency.round(6).round(), 1)
    turn = (np.arange(FOLDS)[:, None] - np.cumsum(copies % FOLDS) + copies % FOLDS) % FOLDS
    dealt = copies // FOLDS + (turn < copies % FOLDS)
    each = frequency / copies
    fold, row = np.nonzero(dealt)
    return Folds(
        codes=dict(zip(columns, rows[:-1] + np.uint16(1), strict=True)),
        labels=rows[-1],
        class_count=training.class_count,
        learning=np.vstack([(copies - dealt) * each, frequency]),
        held_fold=fold,
        held_row=row,
        held_weight=dealt[fold, row] * each[row],
    )
