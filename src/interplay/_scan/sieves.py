"""What a scan keeps of each tile. A sieve holds no rows, so it can travel to another machine."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from interplay._arrays import Flags, Floats, Integers
from interplay._engine.kirkwood import significance_bounds
from interplay._engine.plan import Plan
from interplay._engine.scores import GainScorer
from interplay._engine.shortlist import Shortlist
from interplay._engine.tile import Tile
from interplay._stats.additivity import additivity_test
from interplay._stats.information import Counted
from interplay._stats.tables import Tables


class LowerOrders(NamedTuple):
    """What a scan of triples knows already, by place and less chance."""

    information: Floats
    gains: NDArray[np.float32]  # (places, places), above the diagonal

    def of(self, tile: Tile) -> tuple[NDArray[np.float32], ...]:
        """The gains of AB, AC and BC, shaped to broadcast over anchors x partners."""
        firsts, second = tile.strip.places[:, 0], tile.strip.places[0, 1]
        anchors, partners = slice(firsts[0], firsts[-1] + 1), slice(tile.panel.first, tile.panel.stop)
        return self.gains[anchors, second, None], self.gains[anchors, partners], self.gains[second, partners]


class GainSieve:
    """The highest gains, the lowest, and the ones that stand furthest above their table's noise.

    Corrected noise has no bias, but a large table's still varies more than a small one's real gain.
    """

    def __init__(self, plan: Plan, scorer: GainScorer, top: int, lower: LowerOrders | None) -> None:
        self.highest, self.lowest = (Shortlist(5 * top + 100, plan.order) for _ in range(2))
        self.surest = Shortlist(top // 2 + 20, plan.order)
        self._shapes_differ = plan.usable_levels.min() < plan.usable_levels.max()
        self._scorer, self._lower = scorer, lower

    def take(self, tiles: Iterable[Tile]) -> None:
        for tile in tiles:
            self._take(tile)

    def _take(self, tile: Tile) -> None:
        scores = self._scorer(tile)
        if self._lower is not None:
            ab, ac, bc = self._lower.of(tile)
            scores += (np.minimum(ab, 0) - np.maximum(ac, 0) - np.maximum(bc, 0)).ravel()
        _offer(self.highest, tile, np.flatnonzero(scores >= self.highest.bar), scores, 1)
        _offer(self.lowest, tile, np.flatnonzero(scores <= -self.lowest.bar), scores, -1)
        if self._shapes_differ:
            # Roughly in proportion to the excess at which a chi-square is five deviations out.
            scores /= np.sqrt(_freedom(tile)).ravel() + 2.3
            _offer(self.surest, tile, np.flatnonzero(scores >= self.surest.bar), scores, 1)

    def merge(self, other: Self) -> None:
        for name in ("highest", "lowest", "surest"):
            getattr(self, name).offer(*getattr(other, name).best())


class _Candidates(NamedTuple):
    bounds: Floats
    places: Integers
    tables: Tables


class AdditivitySieve:
    """The smallest p-values of non-additivity. A cheap bound picks the few tuples that are fitted."""

    def __init__(
        self, plan: Plan, scorer: GainScorer, top: int, lower: LowerOrders | None, rows: float
    ) -> None:
        # Longer than `top`, since finer bins and sampling weights may yet take some out.
        self.kept = Shortlist(2 * top + 50, plan.order)
        self._dropped: Flags = plan.usable_levels < plan.levels
        self._scorer, self._lower, self._rows, self._drops = scorer, lower, rows, plan.drops

    def take(self, tiles: Iterable[Tile]) -> None:
        """Most tiles have a few candidates. A fit for each would cost mostly Python, which holds the GIL."""
        waiting: list[_Candidates] = []
        for tile in tiles:
            for candidates in self._candidates(tile):
                waiting.append(candidates)
                if sum(len(part.bounds) for part in waiting) >= self.kept.size:
                    self._fit(waiting)
                    waiting = []
        if waiting:
            self._fit(waiting)

    def merge(self, other: Self) -> None:
        self.kept.offer(*other.kept.best())

    def _candidates(self, tile: Tile) -> Iterator[_Candidates]:
        kept, scores = self.kept, self._scorer(tile)
        if self._lower is None:
            slots, bounds = significance_bounds(tile, scores, kept.bar, self._drops)
        else:
            slots, bounds = self._bound_triples(tile, scores, self._lower)
        order = np.argsort(-bounds)
        for first in range(0, len(order), kept.size):
            part = order[first : first + kept.size]
            part = part[bounds[part] >= kept.bar]
            if len(part):
                yield _Candidates(bounds[part], tile.places(slots[part]), tile.tables(slots[part]))

    def _fit(self, parts: list[_Candidates]) -> None:
        bounds, places, tables = zip(*parts, strict=True)
        all_places, all_tables = np.concatenate(places), Tables.joined(tables)
        all_tables.empty_last_levels(self._dropped[all_places])
        significance = -additivity_test(Counted(all_tables)).log_p
        # Capped by the bound, so that it cannot matter which tuples the moving bar let through.
        self.kept.offer(np.minimum(significance, np.concatenate(bounds)), all_places)

    def _bound_triples(self, tile: Tile, scores: Floats, lower: LowerOrders) -> tuple[Integers, Floats]:
        """The model with all three pair terms fits at least as well as the one with the best of them."""
        ab, ac, bc = lower.of(tile)
        a, b = (lower.information[tile.strip.places[:, member], None] for member in range(2))
        c = lower.information[tile.panel.first : tile.panel.stop]
        beyond = scores.reshape(ac.shape) + np.minimum(c, ab + np.minimum(b - ac, a - bc))
        df = _freedom(tile)
        # The other terms' noise is in the bound too, and may fall short of its mean.
        others = np.outer(tile.strip.levels.prod(axis=1), tile.panel.levels) * (tile.classes - 1) - df
        excess = np.maximum(2 * math.log(2) * self._rows * beyond + 2 * np.sqrt(2 * others), 0).ravel()
        slots = np.flatnonzero(excess / 2 + 3 >= self.kept.bar)
        return slots, (
            excess[slots] - df.ravel()[slots] * np.log1p(excess[slots] / df.ravel()[slots])
        ) / 2 + 3


def _offer(shortlist: Shortlist, tile: Tile, slots: Integers, scores: Floats, sign: int) -> None:
    if len(slots):
        shortlist.offer(sign * scores[slots], tile.places(slots))


def _freedom(tile: Tile) -> Floats:
    """Of each tuple's own term, as anchors x partners."""
    return np.outer((tile.strip.levels - 1).prod(axis=1) * (tile.classes - 1.0), tile.panel.levels - 1)
