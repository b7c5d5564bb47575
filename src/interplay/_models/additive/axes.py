"""A column as the model's terms see it: finely alone, and on fewer places the more partners it has."""

from functools import cached_property

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._data.coders import Coder, NumericCoder
from interplay._data.cuts import quantile_splits
from interplay._models.additive.grids import Grid, Located, Reading

_MAIN_KNOTS = 64
_JOINT_KNOTS = {
    2: (2, 32),
    3: (2.7, 12),
    4: (3.5, 7),
}  # by a term's order: which root of the rows, and the most
_JOINT_BINS = {2: (2, 24), 3: (5, 8), 4: (6, 5)}
_BY_VALUE, _BY_EFFECT = 0.25, 0.25  # how far a position follows these, and not the rank
_TAIL_VALUES = 10
_GROSS = 10.0  # A value so many times further from the middle than the last percentile is taken as a slip.


class Axis:
    """The first `ordered` levels are bins of numbers. The rest are categories, special values or missing."""

    def __init__(
        self, coder: Coder, reading: Reading, weights: Floats, *, smooth: bool, extend: bool
    ) -> None:
        """With `extend`, a trend may go on past the rows."""
        self.reading, self.weights = reading, weights
        self.counts: Floats = np.bincount(reading.codes, weights).astype(np.float64)
        self.ordered = len(coder.bins) if isinstance(coder, NumericCoder) and len(coder.bins) > 2 else 0
        self.scale = Scale.of(reading.numbers, weights, extend) if self.ordered else None
        if self.scale is None:
            self.ordered = 0
        self.is_smooth = smooth and self.scale is not None
        self.steps = Grid(np.arange(len(self.counts)))
        self.effect: tuple[Grid, Floats] | None = None  # the main effect, before any joint term
        self._grids: dict[int, Grid] = {}
        self._located: dict[Grid, Located] = {}

    def grid(self, order: int) -> Grid:
        """The axis of a term of `order` columns. A smooth one is fixed once the `effect` is known."""
        if order not in self._grids:
            if not self.is_smooth:
                self._grids[order] = self.steps if order == 1 else Grid(self.groups(order))
            else:
                self._grids[order] = self.on_knots(self._main_knots() if order == 1 else self._knots(order))
        return self._grids[order]

    def on_knots(self, knots: Floats) -> Grid:
        others = len(knots) + np.arange(len(self.counts) - self.ordered)
        return Grid(np.concatenate([np.zeros(self.ordered, np.int64), others]), knots)

    def located(self, grid: Grid) -> Located:
        if grid not in self._located:
            places, shares = grid.locate(self.reading)
            narrow = None if shares is None else shares.astype(np.float32)
            self._located[grid] = Located(places.astype(np.int32), narrow)
        return self._located[grid]

    def rows_at(self, grid: Grid) -> Floats:
        places, shares = self.located(grid)
        moved = np.zeros(len(places)) if shares is None else self.weights * shares
        stay, go = (np.bincount(places, own, grid.size) for own in (self.weights - moved, moved))
        return np.asarray(stay + np.roll(go, 1))

    def points(self, grid: Grid) -> Floats:
        """The numbers that the ordered places of a grid stand for: knots, or the middles of bins."""
        if len(grid.knots) or self.scale is None:
            return grid.knots
        numbers, scale = self.reading.numbers, self.scale
        assert numbers is not None
        count, inside = (
            grid.groups[self.ordered - 1] + 1,
            np.nan_to_num(numbers.clip(*scale.ends)) / scale.unit,
        )
        sums = np.bincount(self.located(grid).places, self.weights * inside)
        return np.asarray(sums[:count] / self.rows_at(grid)[:count] * scale.unit)

    def warped(self, points: Floats) -> Floats:
        """Positions on (0, 1) that give more room to where the main effect changes."""
        assert self.scale is not None
        plain = self.scale.positions(points)
        if self.effect is None:
            return plain
        grid, values = self.effect
        own = self.points(grid)
        moves = np.linalg.norm(np.diff(values[: len(own)], axis=0), axis=1)
        moves = np.append(
            0, (moves * ((own[1:] > self.scale.core[0]) & (own[:-1] < self.scale.core[1]))).cumsum()
        )
        if moves[-1] < 1e-6:
            return plain
        changed = np.interp(points / self.scale.unit, own / self.scale.unit, moves / moves[-1])
        return np.asarray((1 - _BY_EFFECT) * plain + _BY_EFFECT * changed)

    def groups(self, order: int) -> Integers:
        """Each level's group, among as many as a term of `order` columns has room for."""
        rows, levels = self.counts.sum(), len(self.counts)
        if self.ordered:
            # A pair's prior is smooth, so its grid can be finer than its rows could fill.
            root, most = _JOINT_BINS[order]
            most = int(np.clip(rows ** (1 / root), 3, most))
            kept_whole = self.ordered <= max(most, 5)
            splits = (
                range(1, self.ordered) if kept_whole else quantile_splits(self.counts[: self.ordered], most)
            )
            bins = np.searchsorted(splits, np.arange(self.ordered), side="right")
            return np.concatenate([bins, len(splits) + 1 + np.arange(levels - self.ordered)])
        most = int(np.clip(np.sqrt(rows) / 4, 10, 24)) if order == 2 else 8
        rare = np.zeros(levels, np.bool_)
        if levels > most:
            rare[np.argsort(-self.counts, kind="stable")[most - 1 :]] = True
        return np.where(rare, most - 1, np.cumsum(~rare) - 1)

    def _main_knots(self) -> Floats:
        scale = self.scale
        assert scale is not None
        values, most = scale.values, min(_MAIN_KNOTS, max(self.ordered, 16))
        if len(values) > most:
            # Knots are closer in the tails, where values lie far apart.
            even = np.linspace(0, 1, most)
            wanted = (even + (1 - np.cos(np.pi * even)) / 2) / 2
            heavy = np.flatnonzero(scale.weights > 2 * scale.weights.sum() / most)
            beside = np.concatenate([heavy - 1, heavy, heavy + 1]).clip(0, len(values) - 1)
            values = values[np.union1d(_nearest(scale.positions(values), wanted), beside)]
        return np.union1d(values, [*scale.bulk, *scale.reach])

    def _knots(self, order: int) -> Floats:
        scale = self.scale
        assert scale is not None
        root, most = _JOINT_KNOTS[order]
        most = int(np.clip(self.counts.sum() ** (1 / root), 4, most))
        knots = scale.values
        if len(knots) > most:
            knots = self.grid(1).knots if self.effect is None else self.effect[0].knots
            knots = knots[(knots >= scale.core[0]) & (knots <= scale.core[1])]
            positions = self.warped(knots)
            knots = knots[np.unique(_nearest(positions, np.linspace(positions[0], positions[-1], most)))]
        return np.union1d(knots, scale.bulk) if order == 2 else knots


class Scale:
    """The distinct finite numbers of a column, and how far a term may follow them."""

    def __init__(self, numbers: Floats, weights: Floats, extend: bool) -> None:
        self._extend = extend
        self.is_finite = np.isfinite(numbers)
        self.values, self.inverse = np.unique(numbers[self.is_finite], return_inverse=True)
        self.weights = np.bincount(self.inverse, weights[self.is_finite]).astype(np.float64)
        self.ends = self.values[[0, -1]]
        self.unit = float(np.abs(self.ends).max()) or 1.0
        # Half by rows and half by values, so that one heavy value cannot squeeze the rest.
        shares = (self.weights / self.weights.sum() + 1 / len(self.values)) / 2
        self._ranks = np.cumsum(shares) - shares / 2
        self.core = self._at(0.01)

    @classmethod
    def of(cls, numbers: Floats | None, weights: Floats, extend: bool) -> "Scale | None":
        """Two numbers make no curve."""
        finite = np.zeros(0) if numbers is None else numbers[np.isfinite(numbers)]
        has_three = len(finite) and ((finite > finite.min()) & (finite < finite.max())).any()
        return cls(numbers, weights, extend) if numbers is not None and has_three else None

    def positions(self, points: Floats) -> Floats:
        """On (0, 1), mostly by rank."""
        ranks = np.interp(points / self.unit, self.values / self.unit, self._ranks)
        ranks = (ranks - self._ranks[0]) / (self._ranks[-1] - self._ranks[0])
        low, high = self.bulk / self.unit
        return np.asarray(
            (1 - _BY_VALUE) * ranks + _BY_VALUE * ((points / self.unit - low) / (high - low)).clip(0, 1)
        )

    def logarithms(self, points: Floats) -> Floats:
        """The logarithm of the distance from the middle, but straight near it."""
        low, middle, high = np.interp([0.25, 0.5, 0.75], self._ranks, self.values / self.unit)
        return np.asarray(
            np.arcsinh((points.clip(*self.reach) / self.unit - middle) / ((high - low) / 2 + 1e-300))
        )

    def nearest(self, points: Floats) -> Floats:
        """The distinct values that are nearest to some points."""
        return self.values[np.unique(np.searchsorted(self.values[1:] / 2 + self.values[:-1] / 2, points))]

    @cached_property
    def bulk(self) -> Floats:
        """The ends of the range in which a straight line is taken for granted: all but a long tail."""
        return self._within(self._at(0.025), 1.0)

    @cached_property
    def reach(self) -> Floats:
        """How far a trend may go: past the last value, by twice the span of the last few."""
        ends = self._within(self.core, _GROSS)
        inside = self.values[(self.values >= ends[0]) & (self.values <= ends[1])]
        if not self._extend or len(inside) < 3 * _TAIL_VALUES:
            return ends
        spans = ends / self.unit - inside[[_TAIL_VALUES - 1, -_TAIL_VALUES]] / self.unit
        with np.errstate(over="ignore"):
            further = np.nan_to_num(ends + 2 * spans * self.unit)
        return np.where(ends == self.bulk, ends, further)

    def _at(self, tail: float) -> Floats:
        first, last = np.searchsorted(self._ranks, [tail, 1 - tail])
        return self.values[[max(first - 1, 0), min(last, len(self.values) - 1)]]

    def _within(self, quantiles: Floats, times: float) -> Floats:
        """The outermost values that pass `quantiles` by at most so many `times` their distance."""
        scaled, middle = self.values / self.unit, np.interp(0.5, self._ranks, self.values / self.unit)
        low, high = quantiles / self.unit + times * (quantiles / self.unit - middle)
        return np.asarray(self.values[(scaled >= low) & (scaled <= high)][[0, -1]])


def _nearest(positions: Floats, wanted: Floats) -> Integers:
    return np.searchsorted(((positions[1:] + positions[:-1]) / 2).round(9), wanted.round(9))
