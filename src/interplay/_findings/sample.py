"""An encoded table as the scan and the tests see it."""

from collections.abc import Sequence
from difflib import get_close_matches
from functools import cached_property

import numpy as np

from interplay._arrays import Flags, Floats, Integers
from interplay._counting.counter import Counter
from interplay._counting.plan import Plan
from interplay._encoding.encoded import EncodedRows, EncodedTable
from interplay._errors import InputError
from interplay._stats.tables import Tables

_CELLS_AT_ONCE = 1 << 23


class Sample:
    def __init__(self, encoded: EncodedTable, *, drop_missing: bool, threads: int) -> None:
        self.encoded = encoded
        self.names = np.array(encoded.names, object)
        self.levels = np.asarray(encoded.levels, np.int64)
        self.classes = len(encoded.class_labels)
        self.dropped: Flags = np.asarray(encoded.has_missing, np.bool_) & drop_missing
        self.name_rank: Integers = np.argsort(np.argsort(self.names))
        self.threads = threads
        self.counter = self._counter(encoded.batches)

    def _counter(self, batches: Sequence[EncodedRows]) -> Counter:
        return Counter(batches, self.levels, self.classes, self.threads)

    @cached_property
    def class_totals(self) -> Floats:
        return self.counter.tables(np.empty((1, 0), np.int64)).cells

    @property
    def rows(self) -> int | float:
        rows = float(self.class_totals.sum() if self.encoded.weighting == "frequency" else self.counter.size)
        return int(rows) if rows.is_integer() else rows

    def plan(self) -> Plan:
        return Plan(self.levels, self.classes, rank=self.name_rank, dropped=self.dropped)

    def tables(self, tuples: Integers) -> Tables:
        return self.without_gaps(self.counter.tables(tuples), tuples)

    def without_gaps(self, tables: Tables, tuples: Integers) -> Tables:
        tables.empty_last_levels(self.dropped[tuples])
        return tables

    def rows_counted(self, tuples: Integers, totals: Floats) -> Floats:
        """The rows behind tables with these totals, which under sampling weights are not the same."""
        if self.encoded.weighting != "weight":
            return totals
        if not self.dropped[tuples].any():
            return np.full(len(tuples), float(self.counter.size))
        plain = self._counter([batch._replace(weights=None) for batch in self.encoded.batches])
        tables = self.without_gaps(plain.tables(tuples), tuples)
        return np.add.reduceat(tables.cells, tables.starts[:-1])

    def in_chunks(self, tuples: Integers) -> list[Integers]:
        """Split tuples so that the tables of each part fit in memory."""
        cells = np.cumsum(self.levels[tuples].prod(axis=1) * self.classes)
        return np.split(tuples, np.flatnonzero(np.diff(cells // _CELLS_AT_ONCE)) + 1)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def position(self, name: object) -> int:
        name = str(name)
        if name in self._positions:
            return self._positions[name]
        reason = dict(self.encoded.skipped).get(name)
        if reason:
            raise InputError(f"Column {name!r} was set aside ({reason}). Choose one that was analyzed.")
        close = get_close_matches(name, self._positions, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else "Choose one from the result's columns."
        raise InputError(f"No analyzed column is named {name!r}. {hint}")
