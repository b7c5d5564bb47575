"""Screen every tuple on a fit's residuals with the counting core, on threads, a stream or a cluster."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._data.table import ByRows, Table
from interplay._engine.cluster import Cluster
from interplay._engine.counter import Counter
from interplay._engine.departures import Departures, Screen
from interplay._engine.plan import Plan
from interplay._engine.sieves import DepartureSieve
from interplay._io.spill import Spill, SpilledArray
from interplay._scan.adjusted.fit import Fit
from interplay._scan.adjusted.regression import Batch
from interplay._scan.tabulator import Labels, chunks_of, counter_of
from interplay._stats.information import ratio

# Exact sums cost a histogram's step for each tuple and row. Past both bounds, rows are put in classes.
_EXACT_TUPLES, _EXACT_STEPS = 5000, 1.5e9
_CUTS = np.array([-4, -1.45, -0.66, 0, 0.66, 1.45, 4])  # in deviations: nearly the best for a normal law
_MOST_OUTPUTS = 20


class Residuals:
    """A fit's residuals as rows to count: their exact sums, or else classes of like ones, which is faster."""

    def __init__(
        self, fit: Fit, table: Table, tuples: int, cluster: Cluster | None, of_classes: Counter | None
    ) -> None:
        """`of_classes` counts by the response's classes. Without main effects, those are like residuals."""
        self._fit, self._table = fit, table
        self._filled: dict[Plan, DepartureSieve] = {}
        regression, response = fit.regression, fit.regression.response
        self._outputs = np.sort(np.argsort(-regression.mean.round(12), kind="stable")[:_MOST_OUTPUTS])
        steps, parts = tuples * len(self._outputs), 2 * len(self._outputs)
        is_affordable = steps <= _EXACT_TUPLES or steps * table.rows <= _EXACT_STEPS
        is_plain = response.offset is None and response.prediction is None and len(fit.blocks) == 1
        by_class = regression.family.has_classes and not regression.is_sampled
        if by_class and (is_plain or (regression.outputs > 1 and not is_affordable)):
            labels = Labels(len(response.labels), response.classes, response.weights)
        elif is_affordable or regression.outputs > 1:
            labels = Labels(parts, None, _stored(table, map(self._parts, fit.batches()), np.float64, parts))
        else:
            labels = self._like_residuals()
        self._are_sums = labels.classes is None
        self._means = np.eye(parts)
        if labels.classes is not None:
            self._means = self._class_means(labels.classes, labels.count, are_alike=by_class and is_plain)
        if of_classes is not None and labels.classes is response.classes:
            self.counter = of_classes
        else:
            self.counter = counter_of(table, labels, regression.threads, cluster, "residuals")

    def of_columns(self) -> Departures:
        return self.screen.of_tables(self._singles, np.arange(len(self.counter.levels))[:, None])

    def of_listed(self, tuples: Integers) -> Departures:
        parts = (tuples[chunk] for chunk in chunks_of(self.counter, tuples))
        found = [self.screen.of_tables(self.counter.tables(part), part) for part in parts]
        return Departures(*map(np.concatenate, zip(*found, strict=True)))

    def rider(self, plan: Plan, count: int) -> DepartureSieve:
        """A sieve for another scan of this counter to fill, which spares `best` its own."""
        self._filled[plan] = DepartureSieve(self.screen, count, plan.order)
        return self._filled[plan]

    def best(self, plan: Plan, count: int) -> tuple[Integers, Departures]:
        if self.counter.is_brief(plan):
            tuples = plan.every_tuple()
            found = self.of_listed(tuples)
            kept = np.argsort(-found.significance, kind="stable")[:count]
            return tuples[kept], Departures(*(own[kept] for own in found))
        if plan not in self._filled:
            self.counter.sift(plan.with_classes(self.counter.classes), self.rider(plan, count))
        return self._filled[plan].best(plan)

    @cached_property
    def _singles(self) -> Any:
        return self.counter.tables(np.arange(len(self.counter.levels))[:, None])

    @cached_property
    def screen(self) -> Screen:
        schema = self._table.schema
        by_level = self._singles.cells.reshape(-1, len(self._means)) @ self._means
        variances = by_level[:, len(self._outputs) :].sum(axis=1)
        starts = np.append(0, np.cumsum(schema.levels))
        column = np.repeat(np.arange(len(schema.levels)), schema.levels)
        on_scale = np.arange(starts[-1]) < (starts[1:] - schema.has_missing)[column]
        on_scale &= (np.array(schema.types) == "numeric")[column]
        totals = np.add.reduceat(variances * on_scale, starts[:-1])
        shares = ratio(variances * on_scale, totals[column])
        below = np.cumsum(shares) - shares
        ranks = below - below[starts[:-1]][column] + shares / 2
        is_ordered = (np.add.reduceat(on_scale, starts[:-1]) > 2)[column]
        # A nominal column has no trend, and a gap lies in the middle of one.
        trends = np.where(on_scale, ranks, 0.5) * is_ordered
        means = self._means.copy()
        unit = (
            variances[: starts[1]].sum() / self._table.rows / len(self._outputs)
        )  # A row has a variance of one.
        means[:, : len(self._outputs)] /= np.sqrt(unit)
        means[:, len(self._outputs) :] /= unit
        return Screen(means, trends, starts, schema.levels - self._table.dropped, self._are_sums)

    def _parts(self, batch: Batch) -> Floats:
        """In a unit near their own, since the screen's single precision has a narrower range."""
        unit = self._fit.dispersion * self._fit.sums.curvature / self._fit.regression.total
        residuals, variances = batch.gradient[:, self._outputs], self._fit.variances(batch)[:, self._outputs]
        return np.hstack([residuals / np.sqrt(unit), variances / unit])

    def _class_means(self, classes: ByRows, count: int, *, are_alike: bool) -> Floats:
        """If the rows of a class `are_alike`, any of them will do."""
        sums, sizes = np.zeros((count, 2 * len(self._outputs))), np.zeros((count, 1))
        for batch in self._fit.batches():
            own = classes[batch.rows]
            sums += np.column_stack([np.bincount(own, part, count) for part in self._parts(batch).T])
            sizes[:, 0] += np.bincount(own, None if self._fit.regression.is_sampled else batch.weights, count)
            if are_alike and sizes.all():
                break
        return ratio(sums, sizes)

    def _like_residuals(self) -> Labels:
        """Number the classes that occur."""
        fit, regression = self._fit, self._fit.regression
        cuts = _CUTS * np.sqrt(fit.sums.squares / regression.total)
        occurs = np.zeros(len(cuts) + 1, bool)

        def classes_of(batch: Batch) -> Integers:
            classes = np.searchsorted(
                cuts, (batch.gradient if regression.is_sampled else batch.local.gradient)[:, 0]
            )
            occurs[classes] = True
            return classes

        classes = _stored(self._table, map(classes_of, fit.batches()), np.uint8)
        numbers = np.cumsum(occurs) - 1
        renumbered = (numbers[classes[span]] for span in self._table.spans)
        frequencies = None if regression.is_sampled else regression.response.weights
        return Labels(max(int(occurs.sum()), 2), _stored(self._table, renumbered, np.uint16), frequencies)


def _stored(table: Table, parts: Iterator[Any], kind: type[np.generic], width: int | None = None) -> ByRows:
    if isinstance(table.stored, np.ndarray):
        return np.concatenate(list(parts)).astype(kind, copy=False)
    return SpilledArray(Spill(), parts, kind, width)
