"""Count tiles over one batch of rows, each with the kernel that costs less."""

import threading
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from interplay._arrays import Codes, Counts, Floats, Integers
from interplay._engine import bit_planes, histograms
from interplay._engine.plan import PANEL_BITS, Panel, Strip
from interplay._threads import checkpoint

# Codes (columns, rows), classes and weights. A row with several weights adds one to each class from its own.
Rows: TypeAlias = tuple[Codes, Codes, Floats | None]

BATCH_ROWS = 16 * bit_planes.BLOCK_ROWS  # Bounds a kernel call, and so the wait after Ctrl-C.
_MOST_BUCKETS = 2048

# Rough processor cycles. Only their ratios matter, and only near the point where the kernels cross.
_CYCLES_PER_PLANE_ROW = 4
_CYCLES_PER_GROUP = 150
_CYCLES_PER_HISTOGRAM_ROW = 2
_CYCLES_PER_HISTOGRAM_CELL = 3


class _Groups(NamedTuple):
    members: Codes
    bounds: Integers
    sizes: Integers
    skipped: Integers


class _Keys(NamedTuple):
    """How rows fall into a tile's rows: by the level of an anchor's first column, and by the *stratum*.

    That is the class for pairs. For triples it is the level of the strip's second column and the class.
    """

    columns: Integers
    starts: Integers  # (anchors + 1,): each anchor's first row in a tile
    strata: Codes
    stratum_count: int
    most: int  # keys of one anchor


class Batch:
    """A range of rows, with each panel's packed form once it has been asked for. Threads may share it."""

    def __init__(self, rows: Rows, start: int, stop: int, classes: int) -> None:
        self.codes, all_labels, all_weights = rows
        self.start, self.stop, self.size = start, stop, stop - start
        self.labels = all_labels[start:stop]
        self.weights = None if all_weights is None else all_weights[start:stop].reshape(self.size, -1)
        self.classes = classes
        self._strata = self.labels.astype(np.uint32)
        self._packing: dict[int, threading.Lock] = {}
        self._planes: dict[int, tuple[Codes, Counts]] = {}
        self._fused: dict[int, tuple[Codes, Integers]] = {}

    @classmethod
    def split(cls, rows: Rows, classes: int, scale: float = 1, power: int = 1) -> list["Batch"]:
        """A row counts for (weight x `scale`) to the `power`."""
        codes, labels, weights = rows
        if weights is not None and (scale, power) != (1, 1):
            rows = codes, labels, (weights * scale) ** power if power else None
        size = len(labels)
        return [
            cls(rows, start, min(start + BATCH_ROWS, size), classes) for start in range(0, size, BATCH_ROWS)
        ]

    def count(self, strip: Strip, panels: list[Panel]) -> Iterator[Counts]:
        """Yield the tile of each panel. Cells of partners before an anchor's first have no meaning."""
        by_stratum = self._by_stratum(strip.columns[0, 1:], strip.levels[0, 1:])
        keys = by_stratum._replace(
            columns=np.ascontiguousarray(strip.columns[:, 0]),
            starts=strip.starts * self.classes,
            most=strip.most_levels * self.classes,
        )
        groups = strata = written = None
        for panel in panels:
            checkpoint()
            if self.prefers_planes(strip, panel):
                planes, margins = self._packed(panel)
                if strip.columns.shape[1] > 1:
                    strata = strata or self._grouped(
                        self._alone(strip.columns[0, 1:], int(strip.levels[0, 1]))
                    )
                    margins = _count_by_planes(planes, panel, strata, margins)
                groups = groups or self._grouped(keys)
                yield _count_by_planes(planes, panel, groups, margins)
            else:
                written = self._written(keys) if written is None else written
                yield self._count_by_histograms(written, keys.starts, strip, panel)

    def prepare(self, strip: Strip, panel: Panel) -> None:
        """Pack a panel ahead of its first use, so that threads can share that work."""
        if self.prefers_planes(strip, panel):
            self._packed(panel)

    def prefers_planes(self, strip: Strip, panel: Panel) -> bool:
        partners = len(panel.columns)
        if self.weights is not None or panel.width - partners > PANEL_BITS:
            return False
        keys = int(strip.starts[-1]) * self.classes / len(strip.places)
        if strip.most_levels * self.classes > _MOST_BUCKETS:
            return False
        groups = min(self.size, keys * -(-self.size // bit_planes.BLOCK_ROWS))
        planes = _CYCLES_PER_PLANE_ROW * self.size + _CYCLES_PER_GROUP * groups
        wanted = min(partners, panel.stop - int(strip.first_partners[0]))
        per_partner = _CYCLES_PER_HISTOGRAM_CELL * keys * panel.width / partners
        return planes < wanted * (_CYCLES_PER_HISTOGRAM_ROW * self.size + per_partner)

    def _alone(self, column: Integers, levels: int) -> _Keys:
        count = levels * self.classes
        return _Keys(column, np.array([0, count]), self._strata, self.classes, count)

    def _by_stratum(self, second: Integers, levels: Integers) -> _Keys:
        alone = self._alone(second, int(levels.prod()))
        if not len(second):
            return alone
        return alone._replace(strata=self._written(alone)[0], stratum_count=alone.most)

    def _written(self, keys: _Keys) -> Codes:
        written = np.empty((len(keys.columns), self.size), np.uint32)
        histograms.write_keys(self.codes, self.start, keys.columns, keys.strata, keys.stratum_count, written)
        return written

    def _grouped(self, keys: _Keys) -> tuple[_Groups, Integers]:
        return _group(self.codes, self.start, keys), keys.starts

    def _packed(self, panel: Panel) -> tuple[Codes, Counts]:
        """A panel's planes, and its partners' counts in each class."""
        with self._packing.setdefault(panel.first, threading.Lock()):
            if panel.first not in self._planes:
                planes = bit_planes.allocate_planes(self.size)
                addresses = bit_planes.bit_addresses(panel.level_starts)
                bit_planes.pack(self.codes, self.start, self.stop, panel.columns, *addresses, planes)
                margins = np.empty((self.classes, panel.width), np.uint32)
                bit_planes.count_groups(planes, panel.level_starts, *self._class_groups, _scratch(), margins)
                self._planes[panel.first] = planes, margins
            return self._planes[panel.first]

    @cached_property
    def _class_groups(self) -> _Groups:
        no_column = np.zeros((1, self.size), self.codes.dtype)
        groups = _group(no_column, 0, self._alone(np.zeros(1, np.int64), 1))
        groups.skipped.fill(0)
        return groups

    def _count_by_histograms(self, keys: Codes, key_starts: Integers, strip: Strip, panel: Panel) -> Counts:
        if panel.first not in self._fused:
            # A histogram far larger than the rows would cost more to clear and read than to fill.
            most_cells = min(256, self.size // (8 * self.classes * int(panel.levels[0])))
            run_starts = histograms.fusion_starts(panel.levels, most_cells)
            fused = np.zeros((len(run_starts) - 1, self.size), self.codes.dtype)
            histograms.fuse(self.codes, self.start, panel.columns, panel.levels, run_starts, fused)
            self._fused[panel.first] = fused, run_starts
        counts = np.zeros((key_starts[-1], panel.width), np.uint32 if self.weights is None else np.float64)
        histograms.count_fused(
            keys,
            key_starts,
            strip.first_partners - panel.first,
            *self._fused[panel.first],
            panel.levels,
            panel.level_starts,
            self.weights,
            counts,
        )
        return counts


def _scratch() -> Codes:
    return np.empty(PANEL_BITS, np.uint16)


def _group(codes: Codes, start: int, keys: _Keys) -> _Groups:
    rows, most_keys = len(keys.strata), keys.most
    shape = (-(-rows // bit_planes.BLOCK_ROWS), int(keys.starts[-1]))
    members = np.empty(len(keys.columns) * rows + shape[0] * shape[1] * bit_planes.STEP, np.uint16)
    bounds, sizes = np.empty(shape, np.int64), np.empty(shape, np.int64)
    cursors, buckets = np.empty(most_keys, np.uint32), np.empty(most_keys * bit_planes.BUCKET, np.uint16)
    block_keys = np.empty(bit_planes.BLOCK_ROWS, np.uint32)
    bit_planes.group(codes, start, *keys[:4], block_keys, cursors, buckets, members, bounds, sizes)
    skipped = np.zeros(shape[1], np.int64)
    bit_planes.largest_groups(sizes, keys.starts, keys.stratum_count, skipped)
    return _Groups(members, bounds, sizes, skipped)


def _count_by_planes(
    planes: Codes, panel: Panel, grouped: tuple[_Groups, Integers], margins: Counts
) -> Counts:
    groups, key_starts = grouped
    counts = np.empty((len(groups.skipped), panel.width), np.uint32)
    bit_planes.count_groups(planes, panel.level_starts, *groups, _scratch(), counts)
    bit_planes.complete(margins, key_starts, groups.skipped, counts)
    return counts
