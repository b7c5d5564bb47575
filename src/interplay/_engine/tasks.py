"""The units of counting. Counts add over batches and tiles are independent, so they can run anywhere."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from interplay._arrays import Integers, in_runs
from interplay._engine import histograms
from interplay._engine.batch import Batch
from interplay._engine.groups import BLOCK_ROWS
from interplay._engine.plan import Plan, Strip
from interplay._engine.tile import Tile
from interplay._engine.vectors import MATCHED, aligned
from interplay._stats.tables import Tables
from interplay._threads import checkpoint

_WORTH_A_KERNEL = 1 << 22  # tuples x rows. Fewer are counted sooner than another kernel is loaded.


def strip_tiles(plan: Plan, strip: Strip, batches: Sequence[Batch]) -> Iterator[Tile]:
    """With one batch, each tile is counted only when it is asked for, and so is still in the cache."""
    panels = plan.panels_of(strip)
    if len(batches) == 1:
        return batches[0].count(strip, panels)
    totals: list[Tile] = []
    for batch in batches:
        totals = add_tiles(totals, batch.count(strip, panels))
    return iter(totals)


def count_strips(plan: Plan, strips: Sequence[Strip], batch: Batch) -> list[Tile]:
    tiles = (tile for strip in strips for tile in batch.count(strip, plan.panels_of(strip)))
    return [Tile(tile.strip, tile.panel, tile.counts) for tile in tiles]


def add_tiles(totals: list[Tile], tiles: Iterable[Tile]) -> list[Tile]:
    """Add to `totals` in place, or start them if they are empty. Floats hold any stream's counts exactly."""
    if not totals:
        return [Tile(tile.strip, tile.panel, tile.counts.astype(np.float64)) for tile in tiles]
    for total, tile in zip(totals, tiles, strict=True):
        np.add(total.counts, tile.counts, out=total.counts)
    return totals


def in_groups(plan: Plan, most_cells: int) -> Iterator[list[Strip]]:
    """The plan's strips, in runs whose tiles have at most `most_cells` between them, or of one strip."""

    def cells(strip: Strip) -> int:
        return int(strip.starts[-1]) * plan.classes * sum(panel.width for panel in plan.panels_of(strip))

    return in_runs(plan.strips(), cells, most_cells)


def count_listed(tuples: Integers, shapes: Integers, batch: Batch) -> Tables:
    tables = Tables.zeros(shapes)
    is_small = tables.sizes <= histograms.MOST_MATCHED_CELLS * (not batch.is_weighted)
    is_small &= is_small.sum() * batch.size >= _WORTH_A_KERNEL
    step = max(1, (1 << 26) // batch.size)
    for first in range(0, len(tuples), step):
        checkpoint()
        part = np.arange(first, min(first + step, len(tuples)))
        small, large, rows = (
            part[is_small[part]],
            part[~is_small[part]],
            (batch.codes, batch.start, batch.labels),
        )
        if len(small):
            keys = aligned(BLOCK_ROWS + MATCHED, np.uint8)
            histograms.count_matching(
                *rows, tuples[small], shapes[small], tables.starts[small], keys, tables.cells
            )
        if len(large):
            histograms.count_listed(
                *rows, batch.weights, tuples[large], shapes[large], tables.starts[large], tables.cells
            )
    return tables
