"""The counting core's front: visit every tile of a plan, or count a list of tuples."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from interplay._arrays import Counts, Integers
from interplay._counting import histograms
from interplay._counting.batch import BATCH_ROWS, Batch, Rows
from interplay._counting.plan import Plan, Strip
from interplay._counting.tile import Tile
from interplay._counting.workers import checkpoint, run_in_order
from interplay._progress import listener
from interplay._stats.tables import Tables

Outcome = TypeVar("Outcome")

_SMALL_SCAN_CELLS = 1 << 21  # Up to this, each thread can hold all the counts of a scan.


class Counter:
    """Rows count for (weight x `scale`) to the `power`, which with a power of zero is plain rows."""

    def __init__(
        self,
        rows: Sequence[Rows],
        levels: Integers,
        classes: int,
        threads: int,
        *,
        scale: float = 1,
        power: int = 1,
    ) -> None:
        self.rows = rows
        self.scale, self.power = scale, power
        self.levels = levels
        self.classes = classes
        self.threads = threads
        self.size = sum(len(labels) for _, labels, _ in rows)

    def holds_all_tiles(self, plan: Plan) -> bool:
        """Whether the counts are so few beside the rows that `all_tiles` is the way to get them."""
        return self.size > BATCH_ROWS and plan.cells <= _SMALL_SCAN_CELLS

    def visit(self, plan: Plan, visitor: Callable[[Tile], Outcome]) -> list[Outcome]:
        """Call `visitor` on every tile, on the pool's threads. Its results come in the order of the plan."""
        if self.holds_all_tiles(plan):
            return list(run_in_order(visitor, self.all_tiles(plan), self.threads))
        batches = list(self._batches())

        def visit_strip(strip: Strip) -> tuple[int, list[Outcome]]:
            return plan.tuples_in(strip), [visitor(tile) for tile in _tiles(plan, strip, batches)]

        outcomes, done = [], 0
        for tuples, strip_outcomes in run_in_order(visit_strip, plan.strips(), self.threads):
            outcomes += strip_outcomes
            done += tuples
            listener().advance("Scanning", done, plan.tuples)
        return outcomes

    def all_tiles(self, plan: Plan) -> list[Tile]:
        """Count every tile in one pass over the rows, a batch to a task."""
        strips = list(plan.strips())

        def count_batch(batch: Batch) -> tuple[int, list[Tile]]:
            return batch.size, [tile for strip in strips for tile in _tiles(plan, strip, [batch])]

        totals: list[Tile] = []
        done = 0
        for size, tiles in run_in_order(count_batch, self._batches(), self.threads):
            if done:
                for total, tile in zip(totals, tiles, strict=True):
                    np.add(total.counts, tile.counts, out=total.counts)
            else:
                totals = [tile._replace(counts=tile.counts.astype(np.float64)) for tile in tiles]
            done += size
            listener().advance("Scanning", done, self.size)
        return totals

    def tables(self, tuples: Integers) -> Tables:
        """Count the listed tuples of columns, an array (tuples, columns in each)."""
        tuples = np.ascontiguousarray(tuples, np.int64)
        shapes = np.column_stack([self.levels[tuples], np.full(len(tuples), self.classes)])

        def count_batch(batch: Batch) -> Tables:
            tables = Tables.zeros(shapes)
            step = max(1, (1 << 26) // batch.size)
            for first in range(0, len(tuples), step):
                checkpoint()
                histograms.count_listed(
                    batch.codes,
                    batch.start,
                    batch.labels,
                    batch.weights,
                    tuples[first : first + step],
                    tables.shapes[first:],
                    tables.starts[first:],
                    tables.cells,
                )
            return tables

        counted = run_in_order(count_batch, self._batches(), self.threads if self.size > BATCH_ROWS else 1)
        total = next(counted)
        for tables in counted:
            np.add(total.cells, tables.cells, out=total.cells)
        return total

    def _batches(self) -> Iterator[Batch]:
        for codes, labels, weights in self.rows:
            if weights is not None and (self.scale, self.power) != (1, 1):
                weights = (weights * self.scale) ** self.power if self.power else None
            yield from Batch.split((codes, labels, weights), self.classes)


def _tiles(plan: Plan, strip: Strip, batches: list[Batch]) -> Iterator[Tile]:
    panels = plan.panels_of(strip)
    counts: Iterator[Counts] = batches[0].count(strip, panels)
    if len(batches) > 1:
        totals = list(counts)
        for batch in batches[1:]:
            for total, more in zip(totals, batch.count(strip, panels), strict=True):
                total += more
        counts = iter(totals)
    return (Tile(strip, panel, tile) for panel, tile in zip(panels, counts, strict=True))
