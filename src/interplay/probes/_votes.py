"""Naive Bayes under cross-validation, from counts: a fold's model is all the rows less that fold's."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import TypeAlias

import numpy as np

from interplay._arrays import Flags, Floats, Integers
from interplay._checks import whole_number
from interplay._data.evidence.weigh import for_learning
from interplay._data.response import Response
from interplay._data.table import Table
from interplay._errors import InputError
from interplay._folds import deal, require_cases
from interplay._models.naive_bayes import NEVER, checked_m, evidence
from interplay._stats.information import kl_losses
from interplay.probes._arguments import held_codes

Reduce: TypeAlias = Callable[[Floats], Integers]  # counts (values, classes) -> each value's group

_MOST_FOLDS = 100
_MOST_VOTES = 1 << 26
_MOST_TABLE_CELLS = 1 << 24


class Votes:
    """Each row's log evidence for each class, from the rows outside its fold. Arrays are (classes, rows).

    With `folds` None, every row is scored by the model of all rows.
    """

    def __init__(self, table: Table, response: Response, m: float, folds: int | None, seed: int) -> None:
        self._names, self._levels, self._classes = (
            table.schema.names,
            table.schema.levels,
            len(response.labels),
        )
        if table.rows * self._classes > _MOST_VOTES:
            raise InputError(
                f"{table.rows:,} rows of {self._classes:,} classes pass this probe's limit of "
                f"{_MOST_VOTES:,} for their product. Give a sample of the rows."
            )
        response = for_learning(table, response)
        assert response.classes is not None
        self.m, self._held_out = checked_m(m), folds is not None
        self._codes, self.labels = held_codes(table), response.classes[:]
        self.weights = np.ones(table.rows) if response.weights is None else response.weights[:]
        self.fold = np.zeros(table.rows, np.int64)
        if folds is not None:
            require_cases(
                "folds", whole_number("folds", folds, 2, _MOST_FOLDS), self.weights, response.fold_groups
            )
            rows, self.fold, self.weights = deal(
                self.weights, folds, whole_number("seed", seed, 0), self.labels, response.fold_groups
            )
            self._codes, self.labels = self._codes.take(rows, axis=1), self.labels[rows]
        totals = self._training(np.zeros_like(self.fold), ())[:, 0]
        # A class that lies wholly in one fold has no chance there.
        self._priors = np.maximum(totals / totals.sum(axis=1, keepdims=True), NEVER**0.5)
        self._truth = self.labels.astype(np.int64) * len(self.fold) + np.arange(len(self.fold))
        self.prior: Floats = np.log(self._priors).T.take(self.fold, axis=1)
        self._singles: dict[int, Floats] = {}

    @cached_property
    def naive(self) -> Floats:
        """The scores of plain naive Bayes on all columns."""
        return sum(map(self.single, range(len(self._codes))), self.prior)

    def single(self, column: int) -> Floats:
        cells = self._codes[column].astype(np.int64)
        if column not in self._singles:
            self._singles[column] = self._evidence(self._training(cells, (column,)))
        return self._looked_up(self._singles[column], cells)

    def joint(self, group: tuple[int, ...], reduce: Reduce | None = None) -> tuple[Floats, Flags]:
        """The vote of a group's combination of levels, and whether training saw it. If not, it is zero."""
        cells = self._combinations(group)
        counts = self._training(cells, group)
        seen = np.asarray(counts.any(axis=2))
        if reduce is not None:
            for table, known in zip(counts, seen, strict=True):
                merged = reduce(table[known])
                pooled = np.zeros((merged.max() + 1, self._classes))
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
        return float(np.average(values, weights=self.weights))

    def mean_and_error(self, values: Floats) -> tuple[float, float]:
        mean = self.mean(values)
        return mean, (self.mean((values - mean) ** 2) / max(self.weights.sum() - 1, 1)) ** 0.5

    def _combinations(self, group: tuple[int, ...]) -> Integers:
        """Number the combinations of levels that occur."""
        cells: Integers = self._codes[group[0]].astype(np.int64)
        for column in group[1:]:
            cells = np.unique(cells * self._levels[column] + self._codes[column], return_inverse=True)[1]
        return cells

    def _training(self, cells: Integers, about: tuple[int, ...]) -> Floats:
        """Counts (folds, cells, classes) of the rows that each fold's model learns from."""
        shape = int(self.fold.max()) + 1, int(cells.max()) + 1, self._classes
        if math.prod(shape) > _MOST_TABLE_CELLS:
            raise InputError(
                f"The columns {[self._names[column] for column in about]} need a table of "
                f"{math.prod(shape):,} cells, which is too large. Use fewer columns or rows, or lower bins "
                "and max_levels."
            )
        places = (self.fold * shape[1] + cells) * self._classes + self.labels
        counts = np.bincount(places, self.weights, math.prod(shape)).reshape(shape)
        return np.asarray(counts.sum(axis=0) - counts if self._held_out else counts, np.float64)

    def _evidence(self, counts: Floats) -> Floats:
        return evidence(counts, self._priors[:, None], self.m)

    def _looked_up(self, votes: Floats, cells: Integers) -> Floats:
        places = self.fold * votes.shape[1] + cells
        return np.asarray(votes.reshape(-1, self._classes).T.take(places, axis=1))
