"""A column as the model's terms see it: finely alone, and in fewer groups the more partners it has."""

from functools import cached_property

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._data.coders import NumericCoder
from interplay._data.cuts import quantile_splits
from interplay._data.table import Table

_FEW_VALUES = 12


class Axis:
    """The first `ordered` levels are bins of numbers. The rest are categories, special values or missing."""

    def __init__(self, table: Table, column: int, weights: Floats) -> None:
        coder = table.schema.coders[column]
        self.codes = table.column(column).astype(np.uint16)
        self.counts: Floats = np.bincount(self.codes, weights).astype(np.float64)
        self.ordered = len(coder.bins) if isinstance(coder, NumericCoder) and len(coder.bins) > 2 else 0
        self._table, self._column = table, column
        self._groups: dict[int, Integers] = {}

    @property
    def is_measured(self) -> bool:
        """Whether its bins are pieces of a scale, and not a few values that each mean something."""
        return self.ordered > _FEW_VALUES

    @cached_property
    def bin_means(self) -> Floats:
        """Each ordered bin's mean value, on some linear scale."""
        fine = self._table.fine(self._column)
        assert fine is not None
        values, count = fine.values / np.abs(fine.values).max(), len(fine.values)
        sums = np.bincount(fine.parents[:count], values * fine.weights[:count])
        return np.asarray(sums / self.counts[: self.ordered])

    def groups(self, order: int) -> Integers:
        """Each level's group in a term of `order` columns."""
        if order not in self._groups:
            self._groups[order] = np.arange(len(self.counts)) if order == 1 else self._grouped(order)
        return self._groups[order]

    def ordered_groups(self, order: int) -> int:
        return int(self.groups(order)[self.ordered - 1]) + 1 if self.ordered else 0

    def _grouped(self, order: int) -> Integers:
        rows, levels = self.counts.sum(), len(self.counts)
        if self.ordered:
            # A pair's prior is smooth, so its grid can be finer than its rows could fill.
            most = int(np.clip(rows ** (1 / (2, 5, 6)[order - 2]), 3, (24, 8, 5)[order - 2]))
            kept_whole = self.ordered <= max(most, 5)
            splits = (
                range(1, self.ordered) if kept_whole else quantile_splits(self.counts[: self.ordered], most)
            )
            bins = np.searchsorted(splits, np.arange(self.ordered), side="right")
            return np.concatenate([bins, len(splits) + 1 + np.arange(levels - self.ordered)])
        most = int(np.clip(np.sqrt(rows) / 4, 10, 24)) if order == 2 else 8
        rare = np.zeros(levels, np.bool_)
        if levels > most:
            rare[np.argsort(-self.counts, kind="stable")[most - 1 :]] = True
        return np.where(rare, most - 1, np.cumsum(~rare) - 1)
