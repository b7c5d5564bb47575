"""The tables of a whole small scan, kept so that they and their margins need not be counted again."""

import numpy as np

from interplay._arrays import Integers
from interplay._engine.plan import Plan
from interplay._engine.tile import Tile
from interplay._stats.tables import Tables


class HeldTables:
    def __init__(self, plan: Plan, tiles: list[Tile]) -> None:
        self.plan, self.tiles = plan, tiles
        self._places = np.argsort(plan.columns)
        self._homes = {
            tuple(anchor): (index, row)
            for index, tile in reversed(list(enumerate(tiles)))
            for row, anchor in enumerate(tile.strip.places.tolist())
        }

    def tables(self, tuples: Integers) -> Tables | None:
        """None if some tuple is no part of one that was scanned."""
        plan, found = self.plan, []
        for places in self._places[tuples].tolist():
            # The first places lead the most tuples, so they make the best padding.
            padding = [place for place in range(plan.order) if place not in places]
            whole = sorted(places + padding[: max(0, plan.order - len(places))])
            if tuple(whole[:-1]) not in self._homes:
                return None
            index, row = self._homes[tuple(whole[:-1])]
            while self.tiles[index].panel.stop <= whole[-1]:  # A strip's tiles follow one another.
                index += 1
            tile = self.tiles[index]
            axes = "".join("abc"[whole.index(place)] for place in places)
            table = tile.table(row, whole[-1] - tile.panel.first)
            found.append(np.einsum(f"{'abc'[: plan.order]}y->{axes}y", table))
        return Tables.of(*found)
