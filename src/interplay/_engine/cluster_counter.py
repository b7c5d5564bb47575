"""Count on a cluster. Batches are added in the same order as on threads, so weighted sums are the same too.

Rows travel once, as *blocks*: a batch by a run of columns. A task names only the blocks that it reads.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import cache, partial
from itertools import groupby
from typing import Any
from uuid import uuid4

import numpy as np

from interplay._arrays import Codes, Floats, Integers
from interplay._engine import cost, remote_tasks
from interplay._engine.batch import BATCH_ROWS, Rows
from interplay._engine.cluster import Cluster
from interplay._engine.counter import Counter, Outcome
from interplay._engine.plan import Plan
from interplay._engine.remote_tasks import Patch, Selection, sealed
from interplay._engine.sieves import Sieve
from interplay._engine.tasks import add_tiles
from interplay._engine.tile import Tile
from interplay._progress import listener
from interplay._stats.tables import Tables
from interplay._threads import run_in_order

_BLOCK_CODES = 1 << 25
_BLOCK_COLUMNS = (256, 4096)  # Each run of panels groups its anchors' rows anew, so runs must not be short.
_TRAVELLING_CELLS = 1 << 22
_TASK_SECONDS = 0.5  # Long beside Dask's cost for a task, and short for a worker to finish after Ctrl-C.


class ClusterCounter(Counter):
    """Counts on threads once the cluster is closed. `layout` has the columns roughly in scan order.

    Counters of one table share its blocks. Each takes the place of the last one with its `role`.
    """

    def __init__(
        self,
        rows: Sequence[Rows],
        levels: Integers,
        classes: int,
        threads: int,
        sizes: Sequence[int],
        cluster: Cluster,
        layout: Integers,
        role: str,
    ) -> None:
        super().__init__(rows, levels, classes, threads, sizes)
        self._cluster, self._layout, self._positions = cluster, layout, np.argsort(layout)
        self._role = role
        self._spans = [
            (index, slice(start, min(start + BATCH_ROWS, size)))
            for index, size in enumerate(self.sizes)
            for start in range(0, size, BATCH_ROWS)
        ]
        cluster.release([(role, batch) for batch in range(len(self._spans))])
        self._batch_rows = min(max(self.sizes), BATCH_ROWS)
        self._width = int(np.clip(_BLOCK_CODES // self._batch_rows, *_BLOCK_COLUMNS))

    def sift(self, plan: Plan, *sieves: Sieve) -> None:
        if not self._cluster.is_open or self.would_hold(plan):
            return super().sift(plan, *sieves)
        name = uuid4()

        def finish(*inputs: object) -> Any:
            empty = [[kept.emptied() for kept in sieve.shortlists] for sieve in sieves]
            shipped = self._cluster.shipped(name, lambda: sealed(*sieves))
            return self._cluster.submit(remote_tasks.sift_patch, *inputs, shipped, sealed(*empty))

        with closing(self._scan(plan, finish, counts_travel=len(self._spans) > 1)) as results:
            for _, found in results:
                for kept, more in zip(
                    (kept for sieve in sieves for kept in sieve.shortlists), found, strict=True
                ):
                    kept.offer(*more.best())
        return None

    def visit(self, plan: Plan, visitor: Callable[[Tile], Outcome]) -> list[Outcome]:
        if not self._cluster.is_open or self.would_hold(plan):
            return super().visit(plan, visitor)

        def visit_tile(tile: Tile) -> tuple[tuple[int, ...], Outcome]:
            return (*tile.strip.places[0, ::-1].tolist(), tile.panel.first), visitor(tile)

        finish = partial(self._cluster.submit, remote_tasks.count_patch)
        with closing(self._scan(plan, finish, counts_travel=True)) as results:
            tiles = (tile for patch, counts in results for tile in patch.tiles(iter(counts)))
            outcomes = dict(run_in_order(visit_tile, tiles, self.threads))
        return [outcomes[place_in_plan] for place_in_plan in sorted(outcomes)]

    def _count_by_batches(self, plan: Plan) -> list[Tile]:
        if self._stays_here(
            cost.expected_seconds(plan, self.size, weighted=self.is_weighted, threads=self.threads)
        ):
            return super()._count_by_batches(plan)
        patch = Patch(list(plan.strips()), plan.panels)
        selection, blocks = self._select(patch.columns)
        work = sealed(selection, patch)

        def start(batch: int) -> Any:
            return self._cluster.submit(remote_tasks.count_patch, work, *self._inputs(batch, blocks), None)

        totals: list[Tile] = []
        with closing(self._cluster.in_order(start, range(len(self._spans)))) as results:
            for batch, counts in results:
                totals = add_tiles(totals, list(patch.tiles(iter(counts))))
                listener().advance("Scanning", batch + 1, len(self._spans))
        return totals

    def _count_listed(self, tuples: Integers, shapes: Integers) -> Tables:
        # The classes alone, or a list over one batch, are counted sooner than they are sent.
        seconds = cost.listing_seconds(len(tuples), self.size, threads=self.threads)
        if not tuples.size or self.size <= BATCH_ROWS or self._stays_here(seconds):
            return super()._count_listed(tuples, shapes)
        selection, blocks = self._select(tuples)
        work = sealed(selection, tuples, shapes)

        def start(batch: int) -> Any:
            return self._cluster.submit(remote_tasks.count_tuples, work, *self._inputs(batch, blocks))

        total = Tables.zeros(shapes)
        with closing(self._cluster.in_order(start, range(len(self._spans)))) as results:
            for _, cells in results:
                np.add(total.cells, cells, out=total.cells)
        return total

    def _stays_here(self, seconds: float) -> bool:
        """A pass over few columns takes less time than sending them would."""
        return not self._cluster.is_open or seconds < cost.sending_seconds(len(self.levels), self.size)

    def _scan(
        self, plan: Plan, finish: Callable[..., Any], *, counts_travel: bool
    ) -> Generator[tuple[Patch, Any], None, None]:
        """Each patch is a chain of tasks, one for each batch, of which `finish` submits the last."""

        def start(patch: Patch) -> Any:
            selection, blocks = self._select(patch.columns)
            work, before = sealed(selection, patch), None
            *earlier, last = range(len(self._spans))
            for batch in earlier:
                inputs = self._inputs(batch, blocks)
                before = self._cluster.submit(remote_tasks.count_patch, work, *inputs, before)
            return finish(work, *self._inputs(last, blocks), before)

        done = 0
        with closing(self._cluster.in_order(start, self._patches(plan, counts_travel))) as results:
            for patch, outcome in results:
                yield patch, outcome
                done += patch.tuples
                listener().advance("Scanning", done, plan.tuples)

    def _patches(self, plan: Plan, counts_travel: bool) -> Iterator[Patch]:
        seconds = cost.expected_seconds(plan, self._batch_rows, weighted=self.is_weighted, threads=1)
        most_cells = plan.cells / max(4 * self._cluster.threads(), seconds / _TASK_SECONDS)
        if counts_travel:
            most_cells = min(most_cells, _TRAVELLING_CELLS)
        for _, run in groupby(plan.panels, lambda panel: panel.first // self._width):
            patch, cells = Patch([], list(run)), 0
            for strip in plan.strips():
                width = sum(panel.width for panel in patch.panels_of(strip))
                if not width:  # Later strips start later still.
                    break
                patch.strips.append(strip)
                cells += int(strip.starts[-1]) * plan.classes * width
                if cells >= most_cells:
                    yield patch
                    patch, cells = patch._replace(strips=[]), 0
            if patch.strips:
                yield patch

    def _select(self, columns: Integers) -> tuple[Selection, list[int]]:
        """How to take `columns` from their blocks, and which blocks those are."""
        positions = np.unique(self._positions[columns])
        homes, within = np.divmod(positions, self._width)
        blocks, firsts = np.unique(homes, return_index=True)
        picks = np.split(within, firsts[1:])
        return Selection(
            picks, self._layout[positions], self.classes, self.scale, self.power
        ), blocks.tolist()

    def _inputs(self, batch: int, blocks: list[int]) -> tuple[Any, list[Any]]:
        """The futures of a batch's classes and weights, and of some of its blocks."""
        index, span = self._spans[batch]
        rows = cache(lambda: self.rows[index])

        def load_target() -> tuple[Codes, Floats | None]:
            _, labels, weights = rows()
            return np.array(labels[span]), None if weights is None else np.array(weights[span])

        def load_block(block: int) -> Codes:
            columns = self._layout[block * self._width : (block + 1) * self._width]
            return np.ascontiguousarray(rows()[0][columns, span])

        target = self._cluster.shipped((self._role, batch), load_target)
        return target, [self._cluster.shipped((batch, block), partial(load_block, block)) for block in blocks]
