"""The counting core's front: visit every tile of a plan, or count a list of tuples."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from functools import partial
from typing import Self, TypeAlias, TypeVar

import numpy as np

from interplay._arrays import Floats, Integers, in_runs
from interplay._engine.batch import BATCH_ROWS, Batch, Rows
from interplay._engine.bit_planes import CACHED_ROWS, LINE_BITS
from interplay._engine.held import HeldTables
from interplay._engine.plan import Plan, Strip
from interplay._engine.sieves import Sieve, show
from interplay._engine.tasks import add_tiles, count_listed, count_strips, in_groups, strip_tiles
from interplay._engine.tile import Tile
from interplay._progress import listener
from interplay._stats.tables import Tables
from interplay._threads import run_in_order

Outcome = TypeVar("Outcome")
_Task: TypeAlias = Callable[[Iterable[Tile]], Outcome]  # The tiles that one thread takes in turn.

_SMALL_SCAN_CELLS = 1 << 21  # Up to this, each thread can hold all the counts of a scan.
_BRIEF_STEPS, _ROWS_FOR_A_TUPLE = 1e7, 5000  # A listed tuple costs as much as so many more rows.
_PASS_CELLS = 1 << 25  # The counts that one pass over a stream adds up.
_RUNS_FOR_A_THREAD, _RUN_STEPS = 24, 10**9  # Runs of strips are short, for even work and for progress.
_STRIPS_FOR_A_THREAD = 12
_RESIDENT_BITS = 1 << 34  # of planes


class Counter:
    """`rows` is a list of batches in memory, or any other sequence that loads them as they are asked for."""

    def __init__(
        self, rows: Sequence[Rows], levels: Integers, classes: int, threads: int, sizes: Sequence[int] = ()
    ) -> None:
        """`sizes` spares a pass to find the rows of each batch."""
        self.rows = rows
        self.levels = levels
        self.classes = classes
        self.threads = threads
        self.sizes = list(sizes) or [len(labels) for _, labels, _ in rows]
        self.is_weighted = rows[0][2] is not None
        self.size = sum(self.sizes)
        self.scale, self.power = 1.0, 1
        self._held: HeldTables | None = None
        self._singles: Tables | None = None

    def weighing(self, scale: float, power: int) -> Self:
        """A counter whose rows count for (weight x `scale`) to the `power`. Zero counts plain rows."""
        twin = copy(self)
        twin.scale, twin.power, twin._held, twin._singles = scale, power, None, None
        return twin

    def sift(self, plan: Plan, *sieves: Sieve) -> None:
        """Show every tile to each of the sieves, while it is in the cache."""
        self._run(plan, partial(show, sieves))

    def visit(self, plan: Plan, visitor: Callable[[Tile], Outcome]) -> list[Outcome]:
        """Call `visitor` on every tile, on the pool's threads. Its results come in the order of the plan."""
        runs = self._run(plan, lambda tiles: [visitor(tile) for tile in tiles])
        return [outcome for run in runs for outcome in run]

    def would_hold(self, plan: Plan) -> bool:
        """Whether its scan keeps all its tables, so that no later one needs another pass over the rows."""
        return plan.cells <= _SMALL_SCAN_CELLS and (self.size > BATCH_ROWS or not isinstance(self.rows, list))

    def holds(self, plan: Plan) -> bool:
        return self._held is not None and self._held.plan is plan

    def hold(self, plan: Plan) -> HeldTables:
        if self._held is None or not self.holds(plan):
            self._held = HeldTables(plan, self._count_by_batches(plan))
        return self._held

    def is_brief(self, plan: Plan) -> bool:
        """Whether its tuples are counted as soon from a list, which spares a first run the tiles' kernels."""
        is_held = isinstance(self.rows, list) and self.size <= BATCH_ROWS and plan.cells <= _SMALL_SCAN_CELLS
        return is_held and plan.tuples * (self.size + _ROWS_FOR_A_TUPLE) <= _BRIEF_STEPS

    def tables(self, tuples: Integers) -> Tables:
        """Count the listed tuples of columns, an array (tuples, columns in each)."""
        tuples = np.ascontiguousarray(tuples, np.int64)
        shapes = np.column_stack([self.levels[tuples], np.full(len(tuples), self.classes)])
        if not len(tuples):
            return Tables.zeros(shapes)
        if tuples.shape[1] == 1 and np.array_equal(tuples[:, 0], np.arange(len(self.levels))):
            self._singles = self._singles or self._tables(tuples, shapes)  # Both statistics ask for these.
            return self._singles._replace(cells=self._singles.cells.copy())
        return self._tables(tuples, shapes)

    def _tables(self, tuples: Integers, shapes: Integers) -> Tables:
        held = self._held and self._held.tables(tuples)
        return held or self._count_listed(tuples, shapes)

    def _run(self, plan: Plan, task: _Task[Outcome]) -> list[Outcome]:
        if self.would_hold(plan):
            return list(run_in_order(task, ([tile] for tile in self.hold(plan).tiles), self.threads))
        return (self._run_by_strips if self._stays_packed(plan) else self._run_in_passes)(plan, task)

    def _stays_packed(self, plan: Plan) -> bool:
        return isinstance(self.rows, list) and len(plan.panels) * LINE_BITS * self.size <= _RESIDENT_BITS

    def _count_listed(self, tuples: Integers, shapes: Integers) -> Tables:
        if self.size > BATCH_ROWS:
            counted = run_in_order(partial(count_listed, tuples, shapes), self._batches(), self.threads)
            total = next(counted)
            for tables in counted:
                np.add(total.cells, tables.cells, out=total.cells)
            return total
        batches = list(self._batches())

        def count_part(part: Integers) -> Floats:
            counted = [count_listed(tuples[part], shapes[part], batch).cells for batch in batches]
            return np.asarray(np.sum(counted, axis=0))

        threads = min(self.threads, 1 + len(tuples) * self.size // (1 << 21))
        parts = run_in_order(count_part, np.array_split(np.arange(len(tuples)), threads), threads)
        return Tables.zeros(shapes)._replace(cells=np.concatenate(list(parts)))

    def _count_by_batches(self, plan: Plan) -> list[Tile]:
        """One pass over the rows, a batch to a task."""
        strips = list(plan.strips())
        totals: list[Tile] = []
        done = 0
        for size, tiles in run_in_order(
            lambda batch: (batch.size, count_strips(plan, strips, batch)), self._batches(), self.threads
        ):
            totals, done = add_tiles(totals, tiles), done + size
            listener().advance("Scanning", done, self.size)
        return totals

    def _run_by_strips(self, plan: Plan, task: _Task[Outcome]) -> list[Outcome]:
        """The rows stay packed in memory, and a run of strips is a task."""
        batches, widest = list(self._batches()), next(plan.strips())
        # Strips that are many can be longer, where their tiles are counted anchor by anchor and take no room.
        is_roomy = not self.is_weighted and self.size <= CACHED_ROWS
        are_many = len(plan.columns) >= _STRIPS_FOR_A_THREAD * self.threads * 2 * len(widest.places)
        times = 1 if not is_roomy else 4 if plan.order > 2 else min(max(plan.classes // 2, 1 + are_many), 4)
        jobs = ((batch, panel) for batch in batches for panel in plan.panels_of(widest))
        list(run_in_order(lambda job: job[0].prepare(widest, job[1]), jobs, self.threads))
        if plan.order == 3 and not self.is_weighted and plan.every_pair().cells * len(batches) <= _PASS_CELLS:
            list(run_in_order(lambda batch: batch.keep_pairs(plan), batches, self.threads))

        def run_strips(strips: list[Strip]) -> tuple[int, Outcome]:
            tiles = (tile for strip in strips for tile in strip_tiles(plan, strip, batches))
            return sum(map(plan.tuples_in, strips)), task(tiles)

        outcomes, done = [], 0
        most = min(plan.tuples // (_RUNS_FOR_A_THREAD * self.threads), _RUN_STEPS // self.size)
        for tuples, outcome in run_in_order(
            run_strips, in_runs(plan.strips(times), plan.tuples_in, most), self.threads
        ):
            outcomes.append(outcome)
            done += tuples
            listener().advance("Scanning", done, plan.tuples)
        return outcomes

    def _run_in_passes(self, plan: Plan, task: _Task[Outcome]) -> list[Outcome]:
        """Neither the rows nor the counts fit in memory, so each pass over the rows serves some strips."""
        outcomes: list[Outcome] = []
        done = 0.0
        for strips in in_groups(plan, _PASS_CELLS):
            totals: list[list[Tile]] = [[] for _ in strips]
            share = sum(map(plan.tuples_in, strips)) / self.size
            for batch in self._batches():
                count = partial(count_strips, plan, batch=batch)
                for index, tiles in enumerate(run_in_order(count, ([one] for one in strips), self.threads)):
                    totals[index] = add_tiles(totals[index], tiles)
                done += share * batch.size
                listener().advance("Scanning", min(done, plan.tuples), plan.tuples)
            outcomes += run_in_order(task, totals, self.threads)
        return outcomes

    def _batches(self) -> Iterator[Batch]:
        for rows in self.rows:
            yield from Batch.split(rows, self.classes, self.scale, self.power)
