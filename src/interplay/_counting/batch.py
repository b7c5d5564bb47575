"""Count tiles over one batch of rows, each with the kernel that costs less."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from interplay._arrays import Codes, Counts, Floats, Integers
from interplay._counting import bit_planes, histograms
from interplay._counting.plan import PANEL_BITS, Panel, Strip
from interplay._counting.workers import checkpoint

Rows: TypeAlias = tuple[Codes, Codes, Floats | None]  # codes (columns, rows), classes, weights

BATCH_ROWS = 16 * bit_planes.BLOCK_ROWS  # Bounds a kernel call, and so the wait after Ctrl-C.

# Rough processor cycles. Only their ratios matter, and only near the point where the kernels cross.
_CYCLES_PER_PLANE_ROW = 6
_CYCLES_PER_GROUP = 300
_CYCLES_PER_HISTOGRAM_ROW = 2
_CYCLES_PER_HISTOGRAM_CELL = 3


class _Groups(NamedTuple):
    members: Codes
    bounds: Integers
    sizes: Integers
    skipped: Integers
    scratch: Codes


def _group(keys: Codes, key_starts: Integers, classes: int, *, skip_largest: bool) -> _Groups:
    shape = (-(-keys.shape[1] // bit_planes.BLOCK_ROWS), int(key_starts[-1]) * classes)
    padding = min(shape[0] * shape[1], keys.size) * bit_planes.STEP
    members = np.empty(keys.size + padding, np.uint16)
    bounds, sizes = np.empty(shape, np.int64), np.empty(shape, np.int64)
    skipped = np.zeros(shape[1], np.int64)
    bit_planes.group(keys, key_starts, classes, np.empty(shape[1], np.uint32), members, bounds, sizes)
    if skip_largest:
        bit_planes.largest_groups(sizes, key_starts, classes, skipped)
    return _Groups(members, bounds, sizes, skipped, np.empty(PANEL_BITS, np.uint16))


class Batch:
    """A range of rows, with each panel's packed form once it has been asked for.

    Threads may share a batch. Two of them may then pack the same panel, which wastes a little and harms
    nothing.
    """

    def __init__(self, rows: Rows, start: int, stop: int, classes: int) -> None:
        self.codes, all_labels, all_weights = rows
        self.start, self.stop, self.size = start, stop, stop - start
        self.labels = all_labels[start:stop]
        self.weights = None if all_weights is None else all_weights[start:stop]
        self.classes = classes
        self._planes: dict[int, tuple[Codes, Counts]] = {}
        self._fused: dict[int, tuple[Codes, Integers]] = {}

    @classmethod
    def split(cls, rows: Rows, classes: int) -> list["Batch"]:
        size = len(rows[1])
        return [
            cls(rows, start, min(start + BATCH_ROWS, size), classes) for start in range(0, size, BATCH_ROWS)
        ]

    def count(self, strip: Strip, panels: list[Panel]) -> Iterator[Counts]:
        """Yield the tile of each panel. Cells of partners before an anchor's first have no meaning."""
        keys = self._keys(strip)
        groups = None
        for panel in panels:
            checkpoint()
            if self.prefers_planes(strip, panel):
                groups = groups or _group(keys, strip.starts, self.classes, skip_largest=True)
                planes, margins = self._packed(panel)
                counts = np.empty((len(groups.skipped), panel.width), np.uint32)
                bit_planes.count_groups(planes, panel.level_starts, *groups, counts)
                bit_planes.complete(margins, strip.starts, groups.skipped, counts)
                yield counts
            else:
                yield self._count_by_histograms(keys, strip, panel)

    def prefers_planes(self, strip: Strip, panel: Panel) -> bool:
        partners = len(panel.columns)
        if self.weights is not None or panel.width - partners > PANEL_BITS:
            return False
        keys = int(strip.starts[-1]) * self.classes / len(strip.places)
        groups = min(self.size, keys * -(-self.size // bit_planes.BLOCK_ROWS))
        planes = _CYCLES_PER_PLANE_ROW * self.size + _CYCLES_PER_GROUP * groups
        wanted = min(partners, panel.stop - int(strip.first_partners[0]))
        per_partner = _CYCLES_PER_HISTOGRAM_CELL * keys * panel.width / partners
        return planes < wanted * (_CYCLES_PER_HISTOGRAM_ROW * self.size + per_partner)

    def _keys(self, strip: Strip) -> Codes:
        """For each anchor and row, the row of the tile that it falls in, counted from the anchor's first."""
        anchors, members = strip.columns.shape
        keys = np.zeros((anchors, self.size), np.uint32)
        run_starts = np.arange(0, anchors * members + 1, members)
        histograms.fuse(self.codes, self.start, strip.columns.ravel(), strip.levels.ravel(), run_starts, keys)
        histograms.append_classes(keys, self.labels, self.classes)
        return keys

    def _packed(self, panel: Panel) -> tuple[Codes, Counts]:
        if panel.first not in self._planes:
            planes = bit_planes.allocate_planes(self.size)
            bit_planes.pack(self.codes, self.start, self.stop, panel.columns, panel.level_starts, planes)
            margins = np.empty((self.classes, panel.width), np.uint32)
            by_class = _group(
                self.labels.astype(np.uint32)[None], np.arange(2), self.classes, skip_largest=False
            )
            bit_planes.count_groups(planes, panel.level_starts, *by_class, margins)
            self._planes[panel.first] = planes, margins
        return self._planes[panel.first]

    def _count_by_histograms(self, keys: Codes, strip: Strip, panel: Panel) -> Counts:
        if panel.first not in self._fused:
            # A histogram far larger than the rows would cost more to clear and read than to fill.
            most_cells = min(256, self.size // (8 * self.classes * int(panel.levels[0])))
            run_starts = histograms.fusion_starts(panel.levels, most_cells)
            fused = np.zeros((len(run_starts) - 1, self.size), self.codes.dtype)
            histograms.fuse(self.codes, self.start, panel.columns, panel.levels, run_starts, fused)
            self._fused[panel.first] = fused, run_starts
        shape = (int(strip.starts[-1]) * self.classes, panel.width)
        counts = np.zeros(shape, np.uint32 if self.weights is None else np.float64)
        histograms.count_fused(
            keys,
            strip.starts,
            strip.first_partners - panel.first,
            self.classes,
            *self._fused[panel.first],
            panel.levels,
            panel.level_starts,
            self.weights,
            counts,
        )
        return counts
