"""Count tiles over one batch of rows, each with the kernel that costs less."""

import math
import threading
from collections.abc import Iterator
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from interplay._arrays import Codes, Counts, Floats, Integers
from interplay._engine import bit_planes, histograms
from interplay._engine.bit_planes import Packed, Pending
from interplay._engine.groups import BLOCK_ROWS, MOST_KEYS, Groups, Keys, grouped
from interplay._engine.plan import Panel, Plan, Strip
from interplay._engine.tile import Tile
from interplay._engine.vectors import Singles
from interplay._threads import checkpoint

# Codes (columns, rows), classes and weights. A row with several weights adds one to each class from its own.
Rows: TypeAlias = tuple[Codes, Codes, Floats | None]

BATCH_ROWS = 16 * BLOCK_ROWS  # Bounds a kernel call, and so the wait after Ctrl-C.
_MOST_LEVELS = 513
_NOTHING = np.empty((0, 0), np.float32)

# Rough processor cycles. Only their ratios matter, and only near the point where the kernels cross.
_CYCLES_PER_PLANE_ROW, _CYCLES_TO_PACK_A_ROW = 2, 25
_CYCLES_PER_GROUP = 150
_CYCLES_PER_HISTOGRAM_ROW = 3
_CYCLES_PER_HISTOGRAM_CELL = 3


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
        self._pairs: dict[int, Singles] = {}  # for each panel, the tile of all the columns before its last
        self._pair_starts = np.empty(0, np.int64)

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
        is_triple, kind = len(second.columns) > 0, np.uint16 if second.most < 2**16 else np.uint32
        has_pairs = is_triple and bool(self._pairs)
        keys = Keys(
            np.ascontiguousarray(strip.columns[:, 0]),
            strip.starts * self.classes,
            self._strata(second.columns[0], kind) if is_triple else self.labels,
            second.most,
            strip.most_levels * self.classes,
            self.classes,
            self._commonest(second.columns[0]) if has_pairs else -1,
        )
        groups = strata = written = None
        for panel in panels:
            checkpoint()
            if self.prefers_planes(strip, panel):
                packed = self._packed(panel)
                if has_pairs:
                    pairs, (one, other) = self._pairs[panel.first], self._pair_starts[strip.places[0]]
                    packed = Packed(packed.planes, packed.level_starts, pairs[other:], pairs[one:])
                elif is_triple:
                    strata = strata or grouped(self.codes, self.start, second, len(panels))
                    packed = packed._replace(margins=Pending(packed, strata).counts())
                groups = groups or grouped(self.codes, self.start, keys, len(panels))
                yield Tile(strip, panel, Pending(packed, groups))
            else:
                written = self._joined(keys) if written is None else written
                yield Tile(strip, panel, self._count_by_histograms(written, keys.starts, strip, panel))

    def prepare(self, strip: Strip, panel: Panel) -> None:
        """Pack a panel ahead of its first use, so that threads can share that work."""
        if self.prefers_planes(strip, panel):
            self._packed(panel)

    def keep_pairs(self, plan: Plan) -> None:
        """Count all pairs, from which a scan of triples then has a level of each second column."""
        pairs, starts = plan.every_pair(), np.append(0, plan.levels.cumsum()) * self.classes
        kept = {}
        for panel in plan.panels:
            shape = int(starts[panel.stop]), panel.width
            kept[panel.first] = bit_planes.room_for(*shape)[: math.prod(shape)].reshape(shape)
        for strip in pairs.strips():
            for tile in self.count(strip, pairs.panels_of(strip)):
                rows = kept[tile.panel.first][starts[strip.places[0, 0]] :][: len(tile.counts)]
                rows[:] = tile.counts[: len(rows)]
        self._pairs, self._pair_starts = kept, starts

    def prefers_planes(self, strip: Strip, panel: Panel) -> bool:
        partners = len(panel.columns)
        if self.is_weighted or panel.levels[0] > _MOST_LEVELS:
            return False
        keys = int(strip.starts[-1]) * self.classes / len(strip.places)
        if strip.most_levels * self.classes > MOST_KEYS:
            return False
        groups = min(self.size, keys * -(-self.size // BLOCK_ROWS))
        per_row = _CYCLES_PER_PLANE_ROW + _CYCLES_TO_PACK_A_ROW / len(strip.places) * (
            strip.places.shape[1] == 1
        )
        planes = per_row * self.size + _CYCLES_PER_GROUP * groups
        wanted = min(partners, panel.stop - int(strip.first_partners[0]))
        per_partner = _CYCLES_PER_HISTOGRAM_CELL * keys * panel.width / partners
        return bool(planes < wanted * (_CYCLES_PER_HISTOGRAM_ROW * self.size + per_partner))

    def _alone(self, column: Integers, levels: int) -> Keys:
        count = levels * self.classes
        return Keys(column, np.array([0, count]), self.labels, self.classes, count, self.classes)

    def _commonest(self, column: int) -> int:
        return int(np.bincount(self.codes[column, self.start : self.stop : self.size // 256 | 1]).argmax())

    def _strata(self, column: int, kind: type[np.unsignedinteger[Any]]) -> Codes:
        return np.asarray(self.codes[column, self.start : self.stop] * kind(self.classes) + self.labels)

    def _joined(self, keys: Keys) -> Codes:
        """Each row's key for each of the columns."""
        joined = self.codes[keys.columns, self.start : self.stop].astype(np.uint32)
        joined *= np.uint32(keys.stratum_count)
        joined += keys.strata
        return joined

    def _packed(self, panel: Panel) -> Packed:
        with self._packing.setdefault(panel.first, threading.Lock()):
            if panel.first not in self._planes:
                planes = bit_planes.packed(
                    self.codes, self.start, self.stop, panel.columns, panel.level_starts
                )
                packed = Packed(planes, panel.level_starts, _NOTHING, _NOTHING)
                self._planes[panel.first] = packed._replace(margins=Pending(packed, self._by_class).counts())
            return self._planes[panel.first]

    @cached_property
    def _by_class(self) -> Groups:
        no_column = np.zeros((1, self.size), self.codes.dtype)
        return grouped(no_column, 0, self._alone(np.zeros(1, np.int64), 1), 1, skips=False)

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
