"""Count the contingency tables of a table's columns by the classes of its response."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from interplay._arrays import Codes, Flags, Floats, Integers
from interplay._data.evidence.clusters import Likeness
from interplay._data.fine import grouped
from interplay._data.response import Response
from interplay._data.table import ByRows, Table
from interplay._engine.batch import Rows
from interplay._engine.cluster import Cluster
from interplay._engine.cluster_counter import ClusterCounter
from interplay._engine.counter import Counter
from interplay._engine.plan import Plan
from interplay._scan.crosstabs import Crosstab
from interplay._stats.information import Counted
from interplay._stats.tables import Tables

FINER = 6
_CELLS_AT_ONCE = 1 << 21


class Labels(NamedTuple):
    """What rows are counted by: a class each, or else a weight for each class."""

    count: int  # type: ignore[assignment]
    classes: ByRows | None
    weights: ByRows | None

    def beside(self, codes: Codes, span: slice) -> Rows:
        classes = np.zeros(codes.shape[1], np.uint16) if self.classes is None else self.classes[span]
        return codes, classes, None if self.weights is None else self.weights[span]


def plan_of(table: Table, classes: int, order: int, involving: Iterable[str] | None) -> Plan:
    schema, involved = table.schema, None
    if involving is not None:
        involved = np.isin(np.arange(len(schema.names)), [table.position(name) for name in involving])
    return Plan(
        schema.levels, classes, order=order, rank=schema.name_rank, dropped=table.dropped, involved=involved
    )


def counter_of(
    table: Table, labels: Labels, threads: int, cluster: Cluster | None = None, role: str = "classes"
) -> Counter:
    batches, sizes = _Batches(table, labels), [span.stop - span.start for span in table.spans]
    counting = (
        list(batches) if len(batches) == 1 else batches,
        table.schema.levels,
        labels.count,
        threads,
        sizes,
    )
    if cluster is None:
        return Counter(*counting)
    return ClusterCounter(*counting, cluster, plan_of(table, labels.count, 2, None).columns, role)


@dataclass(frozen=True)
class _Batches(Sequence[Rows]):
    """Loads each batch of rows when it is asked for."""

    table: Table
    labels: Labels

    def __len__(self) -> int:
        return len(self.table.spans)

    def __getitem__(self, index: Any) -> Any:
        span = self.table.spans[index]
        return self.labels.beside(self.table.codes(span), span)


class Tabulator:
    def __init__(
        self, table: Table, response: Response, threads: int = 1, cluster: Cluster | None = None
    ) -> None:
        self.table, self.response, self.threads, self.cluster = table, response, threads, cluster
        self.names = np.array(table.schema.names, object)
        self.levels, self.name_rank, self.dropped = table.schema.levels, table.schema.name_rank, table.dropped
        self.classes = len(response.labels)
        self.rows = response.count
        self.weighted = response.weighting == "weight"
        self._labels = Labels(self.classes, response.classes, response.weights)
        self._likeness = None if response.clusters is None else Likeness(table, response)
        self.counter = counter_of(table, self._labels, threads, cluster)
        totals = self._class_totals(1)
        if self.weighted:  # Make the weights sum to Kish's effective size, for the scan's table of chance.
            self.counter = self.counter.weighing(float(totals.sum() / self._class_totals(2).sum()), 1)
        self.class_totals: Floats = totals * self.counter.scale

    def _class_totals(self, power: int) -> Floats:
        """Of the weights to a power. It reads no column."""
        _, classes, weights = self._labels
        assert classes is not None
        totals = np.zeros(self.classes)
        for span in self.table.spans:
            totals += np.bincount(
                classes[span], None if weights is None else weights[span] ** power, self.classes
            )
        return totals

    def _counter(self, power: int) -> Counter:
        return self.counter.weighing(self.counter.scale, power)

    def position(self, name: object) -> int:
        return self.table.position(name)

    def plan(self, order: int, involving: Iterable[str] | None) -> Plan:
        return plan_of(self.table, self.classes, order, involving)

    def counted(self, tuples: Integers, tables: Tables | None = None) -> Counted:
        """The tables of tuples of columns, counted now unless the scan has them."""
        tables = self.counter.tables(tuples) if tables is None else tables
        squares = self._counter(2).tables(tuples) if self.weighted else None
        return _without_gaps(tables, self._clustered(tuples, tables, squares), self.dropped[tuples])

    def _clustered(self, tuples: Integers, tables: Tables, squares: Tables | None) -> Tables | None:
        """Clusters raise the variance of the cells as uneven weights do, and are allowed for as those are."""
        if self._likeness is None:
            return squares
        return (tables if squares is None else squares).scaled(self._likeness.design_effects(tuples))

    def rows_counted(self, tuples: Integers, counted: Counted) -> Floats:
        """The rows behind tables, which under sampling weights or clusters are not their totals."""
        if counted.squares is None:
            return counted.totals
        if not self.dropped[tuples].any():
            return np.full(len(tuples), float(self.rows))
        return _without_gaps(
            self._counter(int(not self.weighted)).tables(tuples), None, self.dropped[tuples]
        ).totals

    def finely_counted(self, tuples: Integers) -> Counted:
        """Tables with two axes for each column: its level, and which of up to `FINER` parts of that level."""
        columns, inverse = np.unique(tuples, return_inverse=True)
        parts, nested = np.ones(len(columns), np.int64), {}
        for index, column in enumerate(columns.tolist()):
            if self.table.binned[column] and (fine := self.table.fine(column)) is not None:
                part = grouped(fine, FINER)
                parts[index] = part.max() + 1
                nested[column] = fine.codes, (fine.parents * parts[index] + part).astype(np.uint16)
        members = inverse.reshape(tuples.shape)
        shapes = np.stack([self.levels[tuples], parts[members]], axis=2).reshape(len(tuples), -1)
        shapes = np.column_stack([shapes, np.full(len(tuples), self.classes)])
        totals = [Tables.zeros(shapes) for _ in range(1 + self.weighted)]
        for span in self.table.spans:
            codes = np.empty((len(columns), span.stop - span.start), np.uint16)
            for line, column in zip(codes, columns.tolist(), strict=True):
                own = nested.get(column)
                line[:] = self.table.column(column, span) if own is None else own[1][own[0][span]]
            batch = self._labels.beside(codes, span)
            counter = Counter([batch], self.levels[columns] * parts, self.classes, self.threads)
            for power, total in enumerate(totals, 1):
                np.add(total.cells, counter.weighing(1, power).tables(members).cells, out=total.cells)

        dropped = np.stack([self.dropped[tuples], np.zeros(tuples.shape, np.bool_)], axis=2)
        squares = self._clustered(tuples, totals[0], totals[1] if self.weighted else None)
        return _without_gaps(totals[0], squares, dropped.reshape(len(tuples), -1))

    def crosstabs(self, tuples: Sequence[Sequence[str]]) -> list[Crosstab]:
        """Count named tuples of one length, all in a single pass over the rows."""
        if not tuples:
            return []
        positions = np.array([[self.position(name) for name in names] for names in tuples])
        kept = self.levels - self.dropped
        labels = {at: self.table.schema.labels(at)[: kept[at]] for at in np.unique(positions).tolist()}
        tables = self.counter.tables(positions)
        return [
            Crosstab(
                tuple(self.names[columns]),
                tuple(labels[column] for column in columns),
                tables.table(index)[tuple(slice(kept[column]) for column in columns)],
            )
            for index, columns in enumerate(positions.tolist())
        ]

    def in_chunks(self, tuples: Integers, cost: int = 1) -> list[Integers]:
        return chunks_of(self.counter, tuples, cost)


def chunks_of(counter: Counter, tuples: Integers, cost: int = 1) -> list[Integers]:
    """Split the tuples' indices so that `cost` times the tables of each part fit in memory."""
    cells = np.cumsum(counter.levels[tuples].prod(axis=1) * counter.classes * cost)
    return np.split(np.arange(len(tuples)), np.flatnonzero(np.diff(cells // _CELLS_AT_ONCE)) + 1)


def _without_gaps(tables: Tables, squares: Tables | None, dropped: Flags) -> Counted:
    tables.empty_last_levels(dropped)
    if squares is not None:
        squares.empty_last_levels(dropped)
    return Counted(tables, squares)
