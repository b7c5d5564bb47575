"""Naive Bayes under cross-validation, from counts: a fold's model is all the rows less that fold's."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeAlias

import numpy as np

from interplay._arrays import Flags, Floats, Integers
from interplay._checks import whole_number
from interplay._errors import InputError
from interplay._folds import deal, require_cases
from interplay._models.naive_bayes import NEVER, checked_m, evidence
from interplay._stats.information import kl_losses
from interplay.probes._rows import Rows

Reduce: TypeAlias = Callable[[Floats], Integers]  # counts (values, classes) -> each value's group

_MOST_FOLDS = 100
_MOST_VOTES = 1 << 26


class Votes:
    """Each row's log evidence for each class, from the rows outside its fold. Arrays are (classes, rows).

    With `folds` None, every row is scored by the model of all rows.
    """

    def __init__(self, rows: Rows, m: float, folds: int | None, seed: int) -> None:
        if len(rows.labels) * rows.classes > _MOST_VOTES:
            raise InputError(
                f"{len(rows.labels):,} rows of {rows.classes:,} classes pass this probe's limit of "
                f"{_MOST_VOTES:,} for their product. Give a sample of the rows."
            )
        self.m, self._held_out = checked_m(m), folds is not None
        self.rows, self.fold = (rows, rows.joined(())) if folds is None else _dealt(rows, folds, seed)
        totals = self._training(self.rows.joined(()), ())[:, 0]
        # A class that lies wholly in one fold has no chance there.
        self._priors = np.maximum(totals / totals.sum(axis=1, keepdims=True), NEVER**0.5)
        self._truth = self.rows.labels.astype(np.int64) * len(self.fold) + np.arange(len(self.fold))
        self.prior: Floats = np.log(self._priors).T.take(self.fold, axis=1)
        self._singles: dict[int, Floats] = {}

    @cached_property
    def naive(self) -> Floats:
        """The scores of plain naive Bayes on all columns."""
        return sum(map(self.single, range(len(self.rows.codes))), self.prior)

    def single(self, column: int) -> Floats:
        cells = self.rows.codes[column].astype(np.int64)
        if column not in self._singles:
            self._singles[column] = self._evidence(self._training(cells, (column,)))
        return self._looked_up(self._singles[column], cells)

    def joint(self, group: tuple[int, ...], reduce: Reduce | None = None) -> tuple[Floats, Flags]:
        """The vote of a group's combination of levels, and whether training saw it. If not, it is zero."""
        cells = self.rows.joined(group)
        counts = self._training(cells, group)
        seen = np.asarray(counts.any(axis=2))
        if reduce is not None:
            for table, known in zip(counts, seen, strict=True):
                merged = reduce(table[known])
                pooled = np.zeros((merged.max() + 1, self.rows.classes))
                np.add.at(pooled, merged, table[known])
                table[known] = pooled[merged]
        return self._looked_up(self._evidence(counts), cells), seen[self.fold, cells]

    def replacing(self, group: tuple[int, ...], reduce: Reduce | None = None) -> Floats:
        """As in `NaiveBayesClassifier`, the columns vote alone where their combination was never seen."""
        votes, seen = self.joint(group, reduce)
        return votes if seen.all() else np.where(seen, votes, sum(map(self.single, group)))

    def losses(self, scores: Floats) -> Floats:
        """Each row's term of the KL score, in nats."""
        odds = np.exp(scores - scores.max(axis=0))
        return kl_losses(odds.take(self._truth) / odds.sum(axis=0))

    def mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self.rows.weights))

    def mean_and_error(self, values: Floats) -> tuple[float, float]:
        mean = self.mean(values)
        return mean, (self.mean((values - mean) ** 2) / max(self.rows.weights.sum() - 1, 1)) ** 0.5

    def _training(self, cells: Integers, about: tuple[int, ...]) -> Floats:
        """Counts (folds, cells, classes) of the rows that each fold's model learns from."""
        counts = self.rows.table(self.fold, cells, about)
        return counts.sum(axis=0) - counts if self._held_out else counts

    def _evidence(self, counts: Floats) -> Floats:
        return evidence(counts, self._priors[:, None], self.m)

    def _looked_up(self, votes: Floats, cells: Integers) -> Floats:
        places = self.fold * votes.shape[1] + cells
        return np.asarray(votes.reshape(-1, self.rows.classes).T.take(places, axis=1))


def _dealt(rows: Rows, folds: int, seed: int) -> tuple[Rows, Integers]:
    require_cases("folds", whole_number("folds", folds, 2, _MOST_FOLDS), rows.weights)
    taken, fold, weights = deal(rows.weights, folds, whole_number("seed", seed, 0), rows.labels)
    return rows._replace(
        codes=rows.codes.take(taken, axis=1), labels=rows.labels[taken], weights=weights
    ), fold
