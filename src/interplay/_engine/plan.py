"""Cut a scan into tiles: a strip of anchors against a panel of partners.

Columns are put in *scan order*, and a *place* is a position in that order. An *anchor* is a tuple less its
last column; its *partners* are the columns at later places.

A tile's counts are a matrix. It has a row for each level of each anchor and each class, and a column for
each level of each partner: first level 0 of all partners, then level 1 of those that have one, and so on.
Partners are sorted by levels, most first, so every level is a run of neighbours and loops over it vectorise.
"""

from collections.abc import Iterator
from copy import copy
from functools import cached_property, reduce
from itertools import combinations, islice
from math import comb
from typing import NamedTuple

import numpy as np

from interplay._arrays import Flags, Integers
from interplay._engine.bit_planes import LINE_BITS

MOST_PARTNERS = 512  # in a panel, on any machine
# By order: enough work to hide Python's share of a tile, yet few enough rows to stay in cache.
_STRIP_ROWS = {2: 1024, 3: 2048}


class Panel(NamedTuple):
    first: int  # the place of the first partner
    columns: Integers  # the partners, as rows of the codes
    levels: Integers
    level_starts: Integers  # (most levels + 1,): where each level's run starts in a tile
    usable_widths: Integers  # per level, the partners for which it is not a dropped missing value

    @property
    def stop(self) -> int:
        return self.first + len(self.columns)

    @property
    def width(self) -> int:
        return int(self.level_starts[-1])


class Strip(NamedTuple):
    """The anchors of a strip of triples share their second column."""

    places: Integers  # (anchors, order - 1)
    columns: Integers  # the same, as rows of the codes
    levels: Integers  # the same shape
    starts: Integers  # (anchors + 1,): each anchor's first joint level in a tile
    usable: Flags  # per joint level: it holds no dropped missing value
    first_partners: Integers  # per anchor, a place
    most_levels: int  # joint levels, of any anchor


class Plan:
    """The tuples of a scan and their tiles.

    `rank` breaks ties in the scan order, so that the input's order of columns cannot change a result.
    `dropped` marks columns whose last level is left out. With `involved`, a tuple needs one such column.
    """

    def __init__(
        self,
        levels: Integers,
        classes: int,
        *,
        order: int = 2,
        rank: Integers | None = None,
        dropped: Flags | None = None,
        involved: Flags | None = None,
    ) -> None:
        count = len(levels)
        rank = np.arange(count) if rank is None else rank
        dropped = np.zeros(count, np.bool_) if dropped is None else dropped
        involved = np.ones(count, np.bool_) if involved is None else involved
        self.classes = classes
        self.order = order
        self.columns: Integers = np.lexsort((rank, dropped, -levels, ~involved))
        self.levels: Integers = levels[self.columns].astype(np.int64)
        self.usable_levels: Integers = self.levels - dropped[self.columns]
        self.drops = bool(dropped.any())
        self.leaders = int(involved.sum())
        self.tuples = comb(count, order) - comb(count - self.leaders, order)

    @property
    def noun(self) -> str:
        return "pairs" if self.order == 2 else "triples"

    def with_classes(self, classes: int) -> "Plan":
        if classes == self.classes:
            return self
        twin = copy(self)
        twin.classes = classes
        return twin

    def every_pair(self) -> "Plan":
        """The plan of all pairs, with the columns at the same places."""
        pairs = copy(self)
        pairs.panels = self.panels
        pairs.order, pairs.leaders, pairs.tuples = 2, len(self.columns), comb(len(self.columns), 2)
        return pairs

    @property
    def cells(self) -> float:
        """The number of cells in the tables of all tuples."""

        def over_tuples(levels: Integers) -> float:
            sums = levels.astype(np.float64)
            for _ in range(self.order - 1):
                sums = (np.cumsum(sums) - sums) * levels
            return float(sums.sum())

        return self.classes * (over_tuples(self.levels) - over_tuples(self.levels[self.leaders :]))

    @cached_property
    def panels(self) -> list[Panel]:
        return [*self._panels(0, self.leaders), *self._panels(self.leaders, len(self.columns))]

    def _panels(self, first: int, stop: int) -> list[Panel]:
        # Cut from the end: the part-filled panel is then the one that the fewest anchors visit.
        bits_before = np.concatenate([[0], np.cumsum(self.levels - 1)])
        panels = []
        while stop > first:
            start = int(np.searchsorted(bits_before, bits_before[stop] - LINE_BITS))
            start = max(first, stop - MOST_PARTNERS, min(start, stop - 1))
            levels = self.levels[start:stop]
            level = np.arange(levels[0])[:, None]
            level_starts = np.concatenate([[0], np.cumsum((levels > level).sum(axis=1))])
            usable_widths = (self.usable_levels[start:stop] > level).sum(axis=1)
            panels.append(Panel(start, self.columns[start:stop], levels, level_starts, usable_widths))
            stop = start
        return panels[::-1]

    def strips(self, times: int = 1) -> Iterator[Strip]:
        """Of up to so many `times` the usual length."""
        last = len(self.columns) - 1
        if self.order == 2:
            yield from self._strips(np.arange(min(self.leaders, last))[:, None], times)
            return
        for second in range(1, last):
            places = np.full((min(self.leaders, second), 2), second)
            places[:, 0] = np.arange(len(places))
            yield from self._strips(places, times)

    def _strips(self, places: Integers, times: int) -> Iterator[Strip]:
        columns, levels, first_partners = self.columns[places], self.levels[places], places[:, -1] + 1
        joint_levels, starts = reduce(np.multiply, levels.T), np.zeros(len(places) + 1, np.int64)
        joint_levels.cumsum(out=starts[1:])
        usable = self._usable(places, starts)
        most_levels = times * _STRIP_ROWS[self.order] // self.classes
        first = 0
        while first < len(places):
            stop = max(first + 1, int(starts.searchsorted(starts[first] + most_levels, side="right")) - 1)
            yield Strip(
                places[first:stop],
                columns[first:stop],
                levels[first:stop],
                starts[first : stop + 1] - starts[first],
                usable[starts[first] : starts[stop]],
                first_partners[first:stop],
                int(joint_levels[first:stop].max()),
            )
            first = stop

    def _usable(self, places: Integers, starts: Integers) -> Flags:
        usable = np.ones(starts[-1], np.bool_)
        if self.drops:
            anchor = np.repeat(np.arange(len(places)), np.diff(starts))
            rest = np.arange(starts[-1]) - starts[anchor]
            for member in places.T[::-1]:
                rest, level = np.divmod(rest, self.levels[member[anchor]])
                usable &= level < self.usable_levels[member[anchor]]
        return usable

    def every_tuple(self) -> Integers:
        """The columns of each, in the order of their places."""
        places = list(islice(combinations(range(len(self.columns)), self.order), self.tuples))
        return self.columns[np.array(places, np.int64).reshape(-1, self.order)]

    def panels_of(self, strip: Strip) -> list[Panel]:
        first_partner = int(strip.first_partners[0])
        return [panel for panel in self.panels if panel.stop > first_partner]

    def tuples_in(self, strip: Strip) -> int:
        return int((len(self.columns) - strip.first_partners).sum())
