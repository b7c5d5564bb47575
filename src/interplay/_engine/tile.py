"""The counts of a tile, and the tables of its tuples."""

import numpy as np

from interplay._arrays import Counts, Floats, Integers
from interplay._engine.bit_planes import Pending
from interplay._engine.plan import Panel, Strip
from interplay._jit import kernel
from interplay._stats.tables import Tables


class Tile:
    """A tuple of a tile is known by its *slot*: anchor x partners + partner."""

    def __init__(self, strip: Strip, panel: Panel, counts: Counts | Pending) -> None:
        self.strip, self.panel, self._counts = strip, panel, counts
        self.pending = counts if isinstance(counts, Pending) else None
        keys = len(counts.groups.sizes) if isinstance(counts, Pending) else len(counts)
        self.classes = int(keys // strip.starts[-1])

    @property
    def counts(self) -> Counts:
        if isinstance(self._counts, Pending):
            self._counts, self.pending = self._counts.counts(), None
        return self._counts

    @property
    def first_partners(self) -> Integers:
        """Per anchor, counted from the panel's first."""
        return np.maximum(self.strip.first_partners - self.panel.first, 0)

    def slots(self) -> Integers:
        return np.flatnonzero(np.arange(len(self.panel.columns)) >= self.first_partners[:, None])

    def places(self, slots: Integers) -> Integers:
        anchors, partners = np.divmod(slots, len(self.panel.columns))
        return np.column_stack([self.strip.places[anchors], partners + self.panel.first])

    def table(self, anchor: int, partner: int) -> Counts:
        first, stop = self.strip.starts[anchor : anchor + 2] * self.classes
        counts = self.counts[first:stop, self.panel.level_starts[: self.panel.levels[partner]] + partner]
        return counts.reshape(*self.strip.levels[anchor], self.classes, -1).swapaxes(-1, -2)

    def tables(self, slots: Integers) -> Tables:
        anchors, partners = np.divmod(slots, len(self.panel.columns))
        shapes = [self.strip.levels[anchors], self.panel.levels[partners], np.full(len(slots), self.classes)]
        tables = Tables.zeros(np.column_stack(shapes))
        _gather(
            self.counts,
            self.strip.starts,
            self.panel.level_starts,
            anchors,
            partners,
            tables.shapes,
            tables.cells,
        )
        return tables


@kernel
def _gather(
    counts: Counts,
    anchor_starts: Integers,
    level_starts: Integers,
    anchors: Integers,
    partners: Integers,
    shapes: Integers,
    cells: Floats,
) -> None:
    cell = 0
    for index in range(len(anchors)):
        classes = shapes[index, -1]
        for anchor_level in range(anchor_starts[anchors[index]], anchor_starts[anchors[index] + 1]):
            for level in range(shapes[index, -2]):
                for label in range(classes):
                    cells[cell] = counts[
                        anchor_level * classes + label, level_starts[level] + partners[index]
                    ]
                    cell += 1
