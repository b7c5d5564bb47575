"""What the scan of gains keeps of each tile. A sieve holds no rows, so it can travel to another machine."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from interplay._arrays import Floats, Integers
from interplay._engine.plan import Plan
from interplay._engine.scores import GainScorer
from interplay._engine.shortlist import Shortlist
from interplay._engine.tile import Tile


class PairGains(NamedTuple):
    """What a scan of triples knows already, by place and less chance."""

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

    def __init__(self, plan: Plan, scorer: GainScorer, top: int, lower: PairGains | None) -> None:
        sizes = 5 * top + 100, 5 * top + 100, top // 2 + 20
        self.shortlists: Sequence[Shortlist] = [Shortlist(size, plan.order) for size in sizes]
        self._shapes_differ = plan.usable_levels.min() < plan.usable_levels.max()
        self._scorer, self._lower = scorer, lower

    def take(self, tile: Tile) -> None:
        highest, lowest, surest = self.shortlists
        scores = self._scorer(tile)
        if self._lower is not None:
            ab, ac, bc = self._lower.of(tile)
            scores += (np.minimum(ab, 0) - np.maximum(ac, 0) - np.maximum(bc, 0)).ravel()
        _offer(highest, tile, np.flatnonzero(scores >= highest.bar), scores, 1)
        _offer(lowest, tile, np.flatnonzero(scores <= -lowest.bar), scores, -1)
        if self._shapes_differ:
            # Roughly in proportion to the excess at which a chi-square is five deviations out.
            scores /= np.sqrt(_freedom(tile)).ravel() + 2.3
            _offer(surest, tile, np.flatnonzero(scores >= surest.bar), scores, 1)


def _offer(shortlist: Shortlist, tile: Tile, slots: Integers, scores: Floats, sign: int) -> None:
    if len(slots):
        shortlist.offer(sign * scores[slots], tile.places(slots))


def _freedom(tile: Tile) -> Floats:
    """Of each tuple's own term, as anchors x partners."""
    return np.outer((tile.strip.levels - 1).prod(axis=1) * (tile.classes - 1.0), tile.panel.levels - 1)
