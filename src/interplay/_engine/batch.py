"""Count tiles over one batch of rows, each with the kernel that costs less."""

import math
import threading
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from interplay._arrays import Codes, Counts, Floats, Integers
from interplay._engine import bit_planes, histograms
from interplay._engine.bit_planes import Groups, Packed, Pending
from interplay._engine.plan import Panel, Strip
from interplay._engine.tile import Tile
from interplay._threads import checkpoint

# Codes (columns, rows), classes and weights. A row with several weights adds one to each class from its own.
Rows: TypeAlias = tuple[Codes, Codes, Floats | None]

BATCH_ROWS = 16 * bit_planes.BLOCK_ROWS  # Bounds a kernel call, and so the wait after Ctrl-C.
_MOST_BUCKETS, _MOST_LEVELS = 2048, 513

# Rough processor cycles. Only their ratios matter, and only near the point where the kernels cross.
_CYCLES_PER_PLANE_ROW = 4
_CYCLES_PER_GROUP = 150
_CYCLES_PER_HISTOGRAM_ROW = 2
_CYCLES_PER_HISTOGRAM_CELL = 3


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
        self.labels = np.array(all_labels[start:stop], np.uint16)
        self.is_weighted = all_weights is not None
        self.weights = (
            np.empty((0, 0)) if all_weights is None else all_weights[start:stop].reshape(self.size, -1)
        )
        self.classes = classes
        self._packing: dict[int, threading.Lock] = {}
        self._planes: dict[int, Packed] = {}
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

    def count(self, strip: Strip, panels: list[Panel]) -> Iterator[Tile]:
        """Yield the tile of each panel. Cells of partners before an anchor's first have no meaning."""
        second = self._alone(strip.columns[0, 1:], math.prod(strip.levels[0, 1:].tolist()))
        kind = np.uint16 if second.most < 2**16 else np.uint32
        keys = _Keys(
            np.ascontiguousarray(strip.columns[:, 0]),
            strip.starts * self.classes,
            self.labels if strip.columns.shape[1] == 1 else self._joined(second, kind)[0],
            second.most,
            strip.most_levels * self.classes,
        )
        groups = strata = written = None
        for panel in panels:
            checkpoint()
            if self.prefers_planes(strip, panel):
                packed = self._packed(panel)
                if len(second.columns):
                    strata = strata or bit_planes.grouped(self.codes, self.start, *second, skips=True)
                    packed = packed._replace(margins=Pending(packed, strata).counts())
                groups = groups or bit_planes.grouped(self.codes, self.start, *keys, skips=True)
                yield Tile(strip, panel, Pending(packed, groups))
            else:
                written = self._joined(keys, np.uint32) if written is None else written
                yield Tile(strip, panel, self._count_by_histograms(written, keys.starts, strip, panel))

    def prepare(self, strip: Strip, panel: Panel) -> None:
        """Pack a panel ahead of its first use, so that threads can share that work."""
        if self.prefers_planes(strip, panel):
            self._packed(panel)

    def prefers_planes(self, strip: Strip, panel: Panel) -> bool:
        partners = len(panel.columns)
        if self.is_weighted or panel.levels[0] > _MOST_LEVELS:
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
        return _Keys(column, np.array([0, count]), self.labels, self.classes, count)

    def _joined(self, keys: _Keys, kind: type[np.unsignedinteger[Any]]) -> Codes:
        """Each row's key for each of the columns."""
        joined = self.codes[keys.columns, self.start : self.stop].astype(kind)
        joined *= kind(keys.stratum_count)
        joined += keys.strata
        return joined

    def _packed(self, panel: Panel) -> Packed:
        with self._packing.setdefault(panel.first, threading.Lock()):
            if panel.first not in self._planes:
                planes = bit_planes.packed(
                    self.codes, self.start, self.stop, panel.columns, panel.level_starts
                )
                packed = Packed(planes, panel.level_starts, np.empty((0, 0), np.float32))
                self._planes[panel.first] = packed._replace(margins=Pending(packed, self._by_class).counts())
            return self._planes[panel.first]

    @cached_property
    def _by_class(self) -> Groups:
        no_column = np.zeros((1, self.size), self.codes.dtype)
        return bit_planes.grouped(no_column, 0, *self._alone(np.zeros(1, np.int64), 1), skips=False)

    def _count_by_histograms(self, keys: Codes, key_starts: Integers, strip: Strip, panel: Panel) -> Counts:
        if panel.first not in self._fused:
            # A histogram far larger than the rows would cost more to clear and read than to fill.
            most_cells = min(256, self.size // (8 * self.classes * int(panel.levels[0])))
            self._fused[panel.first] = histograms.fused(
                self.codes[:, self.start : self.stop], panel, most_cells
            )
        counts = np.zeros((key_starts[-1], panel.width), np.float64)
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
