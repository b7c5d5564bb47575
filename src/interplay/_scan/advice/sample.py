"""The rows that judge the advice: the distinct ones, at most so many, dealt into folds.

Rows are known by what they hold, so neither their order nor the way that repeats are written decides a fold.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from interplay._arrays import Codes, Floats, Integers
from interplay._data.table import Table
from interplay._engine.matrix import Matrix
from interplay._folds import Deal, deal
from interplay._scan.adjusted.regression import Regression
from interplay._scan.adjusted.terms import Block
from interplay._stats.glm import Observations

Hashes: TypeAlias = NDArray[np.uint64]

FOLDS = 5
_BUCKETS = 1 << 22


class _Distinct(NamedTuple):
    keys: Floats  # (rows, keys): a hash of the columns, then the cluster, the target, the offset, the weight
    rows: Integers  # for each, one of the table's rows that are like it
    cases: Floats
    weights: Floats  # of one case

    def merged(self) -> "_Distinct":
        order = np.lexsort(self.keys.T[::-1])
        keys = self.keys[order]
        starts = np.flatnonzero(np.append(True, (keys[1:] != keys[:-1]).any(axis=1)))
        first = order[starts]
        cases = np.add.reduceat(self.cases[order], starts)
        return _Distinct(keys[starts], self.rows[first], cases, self.weights[first])


@dataclass(frozen=True, eq=False)
class Sample:
    regression: Regression
    intercept: Floats  # of a model with no columns
    rows: Integers  # of the table
    cases: Floats
    raw_weights: Floats  # of one case
    _codes: dict[Block, list[Codes]] = field(default_factory=dict)

    @classmethod
    def draw(cls, tables: Sequence[Table], regression: Regression, intercept: Floats, most: int) -> "Sample":
        """`tables` have all that the blocks read: the columns, and any covariates."""
        chances = _chances(tables, regression, most) if regression.rows > most else None
        drawn = None if chances is None else np.random.default_rng(0).random(_BUCKETS) < chances
        parts = []
        for span, keys in zip(regression.spans, _keys(tables, regression), strict=True):
            given, ones = regression.observed(span)[1], np.ones(len(keys))
            cases, weights = (ones, given) if regression.is_sampled else (given, ones)
            rows = np.arange(len(keys)) if drawn is None else np.flatnonzero(drawn[_buckets(keys)])
            if len(rows):
                parts.append(_Distinct(keys[rows], span.start + rows, cases[rows], weights[rows]).merged())
            if sum(len(own.rows) for own in parts[1:]) > most:
                parts = [_joined(parts)]
        keys, rows, cases, weights = _joined(parts)
        if chances is not None:  # Rows that were drawn together are one case.
            own = chances[_buckets(keys)]
            cases, weights = np.where(own < 1, 1, cases), np.where(own < 1, weights * cases / own, weights)
        return cls(regression, intercept, rows, cases, weights)

    @cached_property
    def case_weights(self) -> Floats:
        """Scaled by their design effect, so that the likelihood claims no more than the sample tells."""
        squares = (self.regression.family.local(self.target, self.offset).gradient ** 2).sum(axis=1)
        squares = self.cases * (squares if squares.any() else 1)
        return np.asarray(self.raw_weights * (squares @ self.raw_weights) / (squares @ self.raw_weights**2))

    @property
    def weights(self) -> Floats:
        return self.cases * self.case_weights

    @cached_property
    def clusters(self) -> Integers | None:
        """Numbered from 0, without gaps."""
        clusters = self.regression.response.clusters
        return (
            None if clusters is None else np.unique(self.take(clusters.__getitem__), return_inverse=True)[1]
        )

    @cached_property
    def parts(self) -> Deal:
        """The part of each row in each fold. A cluster stays whole, and the classes are spread evenly."""
        response = self.regression.response
        if self.clusters is not None:
            folds = deal(np.ones(self.clusters.max() + 1), FOLDS, 0).fold
            return Deal(np.arange(len(self.rows)), folds[self.clusters], self.cases)
        classes = response.classes if response.family.has_classes else None
        return deal(self.cases, FOLDS, 0, None if classes is None else self.take(classes.__getitem__))

    @cached_property
    def part_weights(self) -> Floats:
        return np.asarray(self.parts.frequency * self.case_weights[self.parts.row])

    @cached_property
    def target(self) -> Floats:
        return self.take(lambda span: self.regression.observed(span)[0])

    @cached_property
    def offset(self) -> Floats:
        return np.asarray(self.take(lambda span: self.regression.observed(span)[2]) + self.intercept)

    @cached_property
    def null_deviance(self) -> float:
        return 2 * float(self.weights @ self.regression.family.local(self.target, self.offset).loss)

    def weights_without(self, fold: int) -> Floats:
        """Of each row, as far as it lies in the other folds."""
        others = self.part_weights * (self.parts.fold != fold)
        return np.bincount(self.parts.row, others, len(self.rows)).astype(np.float64)

    def take(self, read: Callable[[slice], NDArray[Any]]) -> NDArray[Any]:
        """These rows of something that is read by slices."""
        spans, places = self._lookup
        return np.concatenate([read(span)[rows] for span, rows in spans])[places]

    def observations(self, blocks: Sequence[Block], rows: Integers, weights: Floats) -> Observations:
        for block in blocks:
            if block not in self._codes:
                self._codes[block] = [self.take(factor.codes) for factor in block.factors]
        pieces = [block.piece_at([own[rows] for own in self._codes[block]], len(rows)) for block in blocks]
        return Observations(Matrix(pieces), self.target[rows], weights, self.offset[rows])

    def total(self, by_part: Floats) -> tuple[float, float]:
        """The weighted sum of a value for each part, and its standard error."""
        weights, clusters = self.part_weights, self.clusters
        total = float(weights @ by_part)
        pulls = weights * (by_part - total / weights.sum())
        if clusters is None:
            return total, float(np.sqrt((pulls**2 / self.parts.frequency).sum()))
        sums = np.bincount(clusters, pulls)
        return total, float(np.sqrt(sums @ sums * len(sums) / max(len(sums) - 1, 1)))

    @cached_property
    def units(self) -> float:
        """The effective number of clusters, or else of cases: it is small if a few have all the residuals."""
        gradient = self.regression.family.local(self.target, self.offset).gradient
        pulls = self.weights * np.abs(gradient).sum(axis=1)
        squares = pulls**2 / self.cases if self.clusters is None else np.bincount(self.clusters, pulls) ** 2
        return float(pulls.sum() ** 2 / squares.sum()) if squares.any() else 0.0

    @cached_property
    def _lookup(self) -> tuple[list[tuple[slice, Integers]], Integers]:
        order = np.argsort(self.rows)
        spans, rows = self.regression.spans, self.rows[order]
        by_span = np.split(rows, np.searchsorted(rows, [span.stop for span in spans[:-1]]))
        lookups = [(span, own - span.start) for span, own in zip(spans, by_span, strict=True) if len(own)]
        return lookups, np.argsort(order)


def _joined(parts: Sequence[_Distinct]) -> _Distinct:
    return _Distinct(*map(np.concatenate, zip(*parts, strict=True))).merged()


def _chances(tables: Sequence[Table], regression: Regression, most: int) -> Floats:
    """Each bucket's chance: half by its weight, and half by its residuals, so that rare events are drawn."""
    weights, residuals = np.zeros((2, _BUCKETS))
    for span, keys in zip(regression.spans, _keys(tables, regression), strict=True):
        (target, own, offset), buckets = regression.observed(span), _buckets(keys)
        np.add.at(weights, buckets, own)
        np.add.at(
            residuals, buckets, own * np.abs(regression.family.local(target, offset).gradient).sum(axis=1)
        )
    wanted = most / (1 + regression.rows / _BUCKETS)  # A bucket may hold several distinct rows.
    if np.count_nonzero(weights) <= wanted:
        return np.ones(_BUCKETS)
    sizes = weights / weights.sum() + residuals / (residuals.sum() or 1)
    chances = sizes
    for _ in range(8):  # What the certain ones cannot use goes to the others.
        certain = chances >= 1
        chances = np.minimum(sizes * (wanted - certain.sum()) / sizes[~certain].sum(), 1)
    return np.asarray(chances)


def _keys(tables: Sequence[Table], regression: Regression) -> Iterator[Floats]:
    """For each span. Whatever has a unit stays out of the hash, so that the unit cannot change the order."""
    response = regression.response
    readers = [_reader(table, at) for table in tables for at in np.argsort(table.schema.name_rank).tolist()]
    target = response.classes if response.values is None else response.values
    others = [response.clusters, target, response.offset, response.prediction]
    others += [response.weights] if regression.is_sampled else []
    for span in regression.spans:
        hashes = np.zeros(span.stop - span.start, np.uint64)
        for read in readers:
            hashes = _mixed(hashes + read(span).astype(np.uint64))
        exact = (hashes >> np.uint64(11)).astype(np.float64)
        yield np.column_stack([exact, *(own[span] for own in others if own is not None)])


def _reader(table: Table, at: int) -> Callable[[slice], Codes]:
    fine = table.fine(at) if table.binned[at] else None
    return partial(table.column, at) if fine is None else fine.codes.__getitem__


def _buckets(keys: Floats) -> Integers:
    hashes = np.zeros(len(keys), np.uint64)
    for key in keys.T:
        hashes = _mixed(_mixed(hashes + (key + 0.0).view(np.uint64)))  # Adding zero makes -0.0 positive.
    return (hashes % np.uint64(_BUCKETS)).astype(np.int64)


def _mixed(values: Hashes) -> Hashes:
    """One round of multiplying and shifting, by the golden ratio's 64 bits."""
    values = (values + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return values ^ (values >> np.uint64(29))
