"""What a cluster's workers run: the counting core's tasks, on the few columns that they were sent."""

import pickle
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from interplay._arrays import Codes, Counts, Floats, Integers
from interplay._engine.batch import Batch
from interplay._engine.plan import Panel, Strip
from interplay._engine.shortlist import Shortlist
from interplay._engine.sieves import Sieve, show
from interplay._engine.tasks import count_listed
from interplay._engine.tile import Tile


class Patch(NamedTuple):
    """The tiles of some strips with a run of panels."""

    strips: list[Strip]
    panels: list[Panel]

    def panels_of(self, strip: Strip) -> list[Panel]:
        return [panel for panel in self.panels if panel.stop > strip.first_partners[0]]

    def tiles(self, counts: Iterator[Counts]) -> Iterator[Tile]:
        return (Tile(strip, panel, next(counts)) for strip in self.strips for panel in self.panels_of(strip))

    @property
    def columns(self) -> Integers:
        return np.concatenate(
            [strip.columns.ravel() for strip in self.strips] + [panel.columns for panel in self.panels]
        )

    @property
    def tuples(self) -> int:
        first, stop = self.panels[0].first, self.panels[-1].stop
        return sum(int((stop - strip.first_partners.clip(first, stop)).sum()) for strip in self.strips)


class Selection(NamedTuple):
    """How a task makes its batch from blocks of columns."""

    picks: list[Integers]  # per block, the columns to take
    columns: Integers  # what those are in the whole table
    classes: int
    scale: float
    power: int

    def batch(self, target: tuple[Codes, Floats | None], blocks: list[Codes]) -> Batch:
        codes = np.concatenate([block[pick] for block, pick in zip(blocks, self.picks, strict=True)])
        labels, weights = target
        (batch,) = Batch.split((codes, labels, weights), self.classes, self.scale, self.power)
        return batch

    def rows_of(self, columns: Integers) -> Integers:
        """Where columns of the whole table are in the batch's codes."""
        order = np.argsort(self.columns)
        return np.ascontiguousarray(order[np.searchsorted(self.columns, columns, sorter=order)])


def sealed(*arguments: object) -> bytes:
    """Dask would search the tuples for tasks, and read-only arrays would have the kernels compiled anew."""
    return pickle.dumps(arguments, protocol=4)


def count_tuples(work: bytes, target: Any, blocks: list[Codes]) -> Floats:
    selection, tuples, shapes = pickle.loads(work)
    return count_listed(selection.rows_of(tuples), shapes, selection.batch(target, blocks)).cells


def count_patch(work: bytes, target: Any, blocks: list[Codes], before: list[Counts] | None) -> list[Counts]:
    """The counts of each tile, added to those of the batches `before`."""
    return [tile.counts for tile in _tiles(work, target, blocks, before)]


def sift_patch(
    work: bytes, target: Any, blocks: list[Codes], before: list[Counts] | None, sieves: bytes, empty: bytes
) -> list[Shortlist]:
    """Count a patch's last batch, and give back only the shortlists."""
    own: Sequence[Sieve] = pickle.loads(sieves)
    for sieve, lists in zip(own, pickle.loads(empty), strict=True):
        sieve.shortlists = lists
    show(own, _tiles(work, target, blocks, before))
    return [kept for sieve in own for kept in sieve.shortlists]


def _tiles(work: bytes, target: Any, blocks: list[Codes], before: list[Counts] | None) -> Iterator[Tile]:
    selection, patch = pickle.loads(work)
    batch, earlier = selection.batch(target, blocks), iter(before or ())
    for strip in patch.strips:
        panels = patch.panels_of(strip)
        moved = [panel._replace(columns=selection.rows_of(panel.columns)) for panel in panels]
        tiles = batch.count(strip._replace(columns=selection.rows_of(strip.columns)), moved)
        for panel, tile in zip(panels, tiles, strict=True):
            if before is None:
                yield Tile(strip, panel, tile.pending or tile.counts)
            else:  # Not in place: Dask may run this task again on the same input.
                yield Tile(strip, panel, np.add(next(earlier), tile.counts, dtype=np.float64))
