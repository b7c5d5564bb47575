"""All that a fit may know of a column. It does not depend on row order, and those of batches add up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from interplay._arrays import Codes, Flags, Floats, Integers
from interplay._io.columns import PLAIN, Column, Labels, Notation
from interplay._jit import tight_kernel

# The columns of `Summary.tallies`; the weight of each class follows them.
_COUNT, _WEIGHT, _SQUARE, _CLASSES = range(4)
_LONG, _FEW_STEPS = 100_000, 64  # rows and values, with which a kernel beats a sort or a hash table


@dataclass(frozen=True)
class Weights:
    """What each row counts for. All are above zero."""

    values: Floats
    sampling: bool  # if not, they are frequencies


@dataclass(frozen=True)
class Summary:
    values: NDArray[Any]  # distinct and sorted: numbers, or text as objects
    tallies: Floats  # a row for each value; without sampling weights or classes, only the counts
    missing: float  # rows
    notation: Notation = PLAIN
    # Where some values stand for many, MDL needs them all, so its bins' first values come ready.
    mdl_firsts: tuple[float, ...] | None = None

    @property
    def is_text(self) -> bool:
        return self.values.dtype == object

    @property
    def counts(self) -> Floats:
        """Rows per value: frequencies count, and sampling weights do not."""
        return self.tallies[:, _COUNT]

    @property
    def weights(self) -> Floats:
        return self.tallies[:, min(_WEIGHT, self.tallies.shape[1] - 1)]

    @property
    def rows(self) -> float:
        return float(self.counts.sum()) + self.missing

    @property
    def class_weights(self) -> Floats:
        return self.tallies[:, _CLASSES:]

    def weight_sums(self) -> tuple[float, float]:
        """Give the sums of the weights and of their squares."""
        return float(self.weights.sum()), float(self.tallies[:, _SQUARE].sum())

    def class_counts(self) -> Floats:
        """Give (values, classes) weights, scaled to sum to Kish's effective number of rows."""
        total, squares = self.weight_sums()
        return self.class_weights * (total / squares)

    def take(self, values: Flags | Integers | slice) -> Self:
        return replace(self, values=self.values[values], tallies=self.tallies[values])

    def renamed(self, values: NDArray[Any]) -> Self:
        """Give each value a new one. Those that become equal are joined, and NaN becomes missing."""
        known = values == values
        distinct, index = np.unique(values[known], return_inverse=True)
        tallies = [np.bincount(index, tally, len(distinct)) for tally in self.tallies[known].T]
        return type(self)(
            distinct,
            np.array(tallies, float).T,
            self.missing + float(self.counts[~known].sum()),
            self.notation,
        )


def joined(summaries: Sequence[Summary]) -> Summary:
    """Add up summaries that were made with the same options and are of the same type."""
    values = np.concatenate([summary.values for summary in summaries])
    order = np.argsort(values, kind="stable")  # This sort merges the runs that are in order already.
    values, tallies = values[order], np.concatenate([summary.tallies for summary in summaries])[order]
    if (repeats := values[1:] == values[:-1]).any():
        firsts = np.flatnonzero(np.append(True, ~repeats))
        values, tallies = values[firsts], np.add.reduceat(tallies, firsts)
    return Summary(values, tallies, sum(summary.missing for summary in summaries), summaries[0].notation)


def steps_of(values: NDArray[Any]) -> NDArray[Any] | None:
    """Every whole number from the least to the most, if a long column of integers spans few of them."""
    if values.dtype.kind not in "iu" or len(values) < _LONG:
        return None
    least, most = int(values.min()), int(values.max())
    return np.array(range(least, most + 1), values.dtype) if most - least < _FEW_STEPS else None


@tight_kernel
def _tally(values: NDArray[Any], least: Any, counts: Integers) -> None:
    for value in values:
        counts[np.uint64(value - least)] += 1


def summarize(
    column: Column, weights: Weights | None = None, classes: Codes | None = None, class_count: int = 0
) -> Summary:
    """Tally a column's values. Only MDL needs `classes`."""
    if not isinstance(column, Labels) and weights is None and classes is None:
        values: NDArray[Any]
        if (steps := steps_of(column.values)) is not None:
            counts, given = np.zeros(len(steps), np.int64), np.ascontiguousarray(column.values).view()
            given.flags.writeable = False  # Numba would compile again for a read-only array.
            _tally(given, steps[0], counts)
            return _observed(steps, counts[:, None].astype(float), column.reading.notation)
        if column.values.dtype == np.int8:  # NumPy sorts bytes slowly.
            counts = np.roll(np.bincount(column.values.view(np.uint8), minlength=256), 128)
            values = np.arange(-128, 128, dtype=np.int8)
            return _observed(values, counts[:, None].astype(float), column.reading.notation)
        # Sorting values is several times faster than finding each row's place among them.
        values, counts = np.unique(column.values, return_counts=True)
        return _observed(values, counts[:, None].astype(float), column.reading.notation)
    if isinstance(column, Labels):
        values = np.append(column.levels, np.nan)
        index = np.where(column.index < 0, len(column.levels), column.index)
    else:
        values, index = np.unique(column.values, return_inverse=True)

    size = len(values)
    row_weights = None if weights is None else weights.values
    sampled = row_weights if weights is not None and weights.sampling else None
    total = np.bincount(index, row_weights, size)
    if sampled is not None:
        tallies = [np.bincount(index, minlength=size), total, np.bincount(index, sampled**2, size)]
    else:
        tallies = [total] * (1 if classes is None else _CLASSES)
    if classes is not None:
        cells = np.bincount(index.astype(np.int64) * class_count + classes, row_weights, size * class_count)
        tallies.extend(cells.reshape(size, class_count).T)
    return _observed(values, np.array(tallies, float).T, column.reading.notation)


def _observed(values: NDArray[Any], tallies: Floats, notation: Notation) -> Summary:
    """Take out the NaN that may end `values`, and the values that no row has."""
    missing = 0.0
    if len(values) and values[-1] != values[-1]:
        values, tallies, missing = values[:-1], tallies[:-1], float(tallies[-1, _COUNT])
    summary = Summary(values, tallies, missing, notation)
    return summary if summary.counts.all() else summary.take(summary.counts > 0)


def is_whole(values: NDArray[Any]) -> bool:
    return values.dtype.kind in "iu" or bool((values == np.floor(values)).all())
