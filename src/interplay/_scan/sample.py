"""An encoded table as the scan and the tests see it."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import cached_property
from typing import NamedTuple

import numpy as np

from interplay._arrays import Codes, Flags, Floats, Integers
from interplay._data.encoded import CodesByRows, EncodedTable
from interplay._engine.cluster import Cluster
from interplay._engine.cluster_counter import ClusterCounter
from interplay._engine.counter import Counter
from interplay._engine.plan import Plan
from interplay._errors import InputError
from interplay._stats.information import Counted
from interplay._stats.tables import Tables

_CELLS_AT_ONCE = 1 << 21
_NO_COLUMNS = np.empty((1, 0), np.int64)


class _Fine(NamedTuple):
    codes: CodesByRows
    nested: Codes  # for each code, its level x `parts` + its part
    parts: int


class Sample:
    def __init__(
        self, encoded: EncodedTable, *, drop_missing: bool, threads: int, cluster: Cluster | None = None
    ) -> None:
        self.encoded = encoded
        self.names = np.array(encoded.names, object)
        self.levels = np.asarray(encoded.levels, np.int64)
        self.classes = len(encoded.class_labels)
        self.dropped: Flags = np.asarray(encoded.has_missing, np.bool_) & drop_missing
        self.name_rank: Integers = np.argsort(np.argsort(self.names))
        self.threads = threads
        self.weighted = encoded.weighting == "weight"
        self._fine: dict[int, _Fine] = {}
        counting = encoded.batches, self.levels, self.classes, threads
        self.counter = (
            ClusterCounter(*counting, cluster, self.plan(2, None).columns) if cluster else Counter(*counting)
        )
        if self.weighted:  # Make the weights sum to Kish's effective size, for the scan's table of chance.
            sums = [self._counter(power).tables(_NO_COLUMNS).cells.sum() for power in (1, 2)]
            self.counter = self.counter.weighing(float(sums[0] / sums[1]), 1)
        self.class_totals: Floats = self.counter.tables(_NO_COLUMNS).cells

    def _counter(self, power: int) -> Counter:
        return self.counter.weighing(self.counter.scale, power)

    @property
    def rows(self) -> int | float:
        rows = float(self.counter.size if self.weighted else self.class_totals.sum())
        return int(rows) if rows.is_integer() else rows

    def plan(self, order: int, involving: Iterable[str] | None) -> Plan:
        involved = None
        if involving is not None:
            involved = np.isin(np.arange(len(self.names)), [self.position(name) for name in involving])
        return Plan(
            self.levels,
            self.classes,
            order=order,
            rank=self.name_rank,
            dropped=self.dropped,
            involved=involved,
        )

    def counted(self, tuples: Integers, tables: Tables | None = None) -> Counted:
        """The tables of tuples of columns, counted now unless the scan has them."""
        tables = self.counter.tables(tuples) if tables is None else tables
        squares = self._counter(2).tables(tuples) if self.weighted else None
        return _without_gaps(tables, squares, self.dropped[tuples])

    def rows_counted(self, tuples: Integers, counted: Counted) -> Floats:
        """The rows behind tables, which under sampling weights are not their totals."""
        if not self.weighted:
            return counted.totals
        if not self.dropped[tuples].any():
            return np.full(len(tuples), float(self.counter.size))
        return _without_gaps(self._counter(0).tables(tuples), None, self.dropped[tuples]).totals

    def is_binned(self, columns: Integers) -> Flags:
        return np.isin(columns, list(self.encoded.binned))

    def finely_counted(self, tuples: Integers) -> Counted:
        """Tables with two axes for each column: its level, and the finer bin inside that level."""
        columns, inverse = np.unique(tuples, return_inverse=True)
        fine = {column: self._fine_codes(column) for column in columns.tolist()}
        parts = np.array([1 if own is None else own.parts for own in fine.values()])
        members = inverse.reshape(tuples.shape)
        shapes = np.stack([self.levels[tuples], parts[members]], axis=2).reshape(len(tuples), -1)
        shapes = np.column_stack([shapes, np.full(len(tuples), self.classes)])
        totals = [Tables.zeros(shapes) for _ in range(1 + self.weighted)]
        start = 0
        for batch in self.encoded.batches:
            rows = slice(start, start := start + len(batch.classes))
            codes = np.empty((len(columns), len(batch.classes)), np.uint16)
            for line, (column, own) in zip(codes, fine.items(), strict=True):
                line[:] = batch.codes[column] if own is None else own.nested[own.codes[rows]]
            levels = self.levels[columns] * parts
            counter = Counter([batch._replace(codes=codes)], levels, self.classes, self.threads)
            for power, total in enumerate(totals, 1):
                np.add(total.cells, counter.weighing(1, power).tables(members).cells, out=total.cells)

        dropped = np.stack([self.dropped[tuples], np.zeros(tuples.shape, np.bool_)], axis=2)
        return _without_gaps(
            totals[0], totals[1] if self.weighted else None, dropped.reshape(len(tuples), -1)
        )

    def _fine_codes(self, column: int) -> _Fine | None:
        if column not in self._fine and (found := self.encoded.fine(column)) is not None:
            codes, parents = found
            by_parent = np.argsort(parents, kind="stable")
            part = np.empty_like(parents)
            part[by_parent] = np.arange(len(parents)) - np.searchsorted(
                parents[by_parent], parents[by_parent]
            )
            parts = int(part.max()) + 1
            self._fine[column] = _Fine(codes, (parents * parts + part).astype(np.uint16), parts)
        return self._fine.get(column)

    def in_chunks(self, tuples: Integers, cost: int = 1) -> list[Integers]:
        """Split the tuples' indices so that `cost` times the tables of each part fit in memory."""
        cells = np.cumsum(self.levels[tuples].prod(axis=1) * self.classes * cost)
        return np.split(np.arange(len(tuples)), np.flatnonzero(np.diff(cells // _CELLS_AT_ONCE)) + 1)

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


def _without_gaps(tables: Tables, squares: Tables | None, dropped: Flags) -> Counted:
    tables.empty_last_levels(dropped)
    if squares is not None:
        squares.empty_last_levels(dropped)
    return Counted(tables, squares)
