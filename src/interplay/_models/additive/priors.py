"""Terms to be fitted. A term's table is its basis times coefficients with independent Gaussian priors.

Each *part* of a basis has a prior variance of its own, which is learned. A term may have several blocks: it
starts plain, and gains a finer surface, a step or a trend where there is evidence for one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TypeAlias

import numpy as np

from interplay._arrays import Flags, Floats, Integers
from interplay._models.additive.axes import Axis
from interplay._models.additive.grids import Grid, Located, corners

Columns: TypeAlias = tuple[int, ...]

FLAT = "flat"  # the kind of a part that is not shrunk
_CURVE_DECAY = 1.4  # of the cosines' amplitudes: 1 is a random walk, and 2 a spline
_LEVEL_AMPLITUDE = 0.5  # of what stays level along a column of a surface, where its first cosine has 1
_FURTHEST = 3.0  # in standard deviations, so that a rare level cannot rule a product


@dataclass(eq=False)
class Block:
    columns: Columns
    grids: tuple[Grid, ...]
    located: tuple[Located, ...]  # the rows, on each grid
    occupied: Integers  # the flat indices of the cells that get a value
    basis: Floats | None  # (occupied cells, coefficients); None gives each cell a coefficient
    kinds: list[str]  # of each part; parts of one kind borrow strength from each other
    sizes: list[int]

    @property
    def size(self) -> int:
        return sum(self.sizes)

    @property
    def is_trend(self) -> bool:
        return self.kinds[0].startswith("trend")

    @property
    def shape(self) -> list[int]:
        return [grid.size for grid in self.grids] or [1]

    def corners(self) -> tuple[Integers, Floats]:
        """Each row's places among the occupied cells, and its share of each."""
        cells, shares = corners(self.located, self.shape)
        places = np.zeros(np.prod(self.shape), np.int64)
        places[self.occupied] = np.arange(len(self.occupied))
        return places[cells], shares

    def project(self, by_cell: Floats) -> Floats:
        return by_cell if self.basis is None else self.basis.T @ by_cell

    def expand(self, coefficients: Floats) -> Floats:
        return coefficients if self.basis is None else self.basis @ coefficients

    def table(self, coefficients: Floats) -> Floats:
        """(*places, the coefficients' columns)"""
        table = np.zeros((np.prod(self.shape), coefficients.shape[1]))
        table[self.occupied] = self.expand(coefficients)
        return table.reshape(*self.shape, -1)


def intercept_block(rows: int) -> Block:
    everywhere = Located(np.zeros(rows, np.int64), None)
    return Block((), (), (everywhere,), np.zeros(1, np.int64), None, [FLAT], [1])


def main_block(column: int, axis: Axis, most_cosines: int) -> Block:
    """Categories are independent. Numbers get a straight line, and a curve between smooth and rough."""
    grid = axis.grid(1)
    block = _plain((column,), [axis], [grid], "levels")
    if axis.scale is None:
        return block
    points = axis.points(grid)
    counts, positions = axis.rows_at(grid)[: len(points)], axis.scale.positions(points)
    lines = positions, points.clip(*axis.scale.bulk) / axis.scale.unit
    parts = {
        "line": np.column_stack([_standardized(line, counts) for line in lines]),
        "curve": _cosines(positions, 1, most_cosines),
    }
    others = grid.size - len(points)
    columns = [np.pad(part - counts @ part / counts.sum(), ((0, others), (0, 0))) for part in parts.values()]
    if others:
        columns.append(np.eye(grid.size)[:, len(points) :])
    block.basis, block.sizes = np.hstack(columns), [part.shape[1] for part in columns]
    block.kinds = [*parts, "levels"][: len(columns)]
    return block


def wiggle_block(column: int, axis: Axis, first: int, last: int) -> Block:
    """The curve's next frequencies."""
    assert axis.scale is not None
    grid = axis.grid(1)
    waves = _cosines(axis.scale.positions(axis.points(grid)), first, last)
    return _with_basis(
        _plain((column,), [axis], [grid], "wiggle"), np.pad(waves, ((0, grid.size - len(waves)), (0, 0)))
    )


def detail_block(column: int, axis: Axis) -> Block:
    """A value for each bin, for a column in which single values stand out."""
    grid = axis.steps
    if axis.scale and axis.is_smooth:
        grid = axis.on_knots(axis.scale.nearest(axis.points(axis.steps)))
    return _plain((column,), [axis], [grid], "detail")


def step_block(column: int, axis: Axis, knots: Floats) -> Block:
    """A jump between two neighbouring values."""
    grid = axis.on_knots(knots)
    block, counts = _plain((column,), [axis], [grid], "step"), axis.rows_at(grid)[:2]
    return _with_basis(block, np.pad(np.arange(2) - counts[1] / counts.sum(), (0, grid.size - 2))[:, None])


def trend_block(columns: Columns, axes: Sequence[Axis]) -> Block:
    """The product of the columns' straight lines, out through their long tails."""
    if len(axes) == 1 and (scale := axes[0].scale):  # Alone, a column may also follow its logarithm.
        grid = axes[0].grid(1)
        logs = _standardized(scale.logarithms(grid.knots), axes[0].rows_at(grid)[: len(grid.knots)])
        both = np.column_stack([_linear(axes[0], grid, whole=True), np.pad(logs, (0, grid.size - len(logs)))])
        return _with_basis(_plain(columns, axes, [grid], "trend 1"), both)
    grids = [
        axis.on_knots(axis.scale.reach) if axis.scale and axis.is_smooth else axis.grid(len(columns))
        for axis in axes
    ]
    lines = [_linear(axis, grid, whole=True) for axis, grid in zip(axes, grids, strict=True)]
    block = _plain(columns, axes, grids, f"trend {len(columns)}")
    return _with_basis(block, _product(lines)[block.occupied])


def forced_block(columns: Columns, axes: Sequence[Axis]) -> Block:
    """What a regression would have for the term: contrasts of levels, and straight lines. None is shrunk."""
    grids = [axis.grid(len(columns)) for axis in axes]
    block, factors = _plain(columns, axes, grids, FLAT), []
    for axis, grid in zip(axes, grids, strict=True):
        counts = axis.rows_at(grid)
        levels = np.eye(grid.size)[:, len(grid.knots) :] - counts[len(grid.knots) :] / counts.sum()
        if not axis.is_smooth:
            levels = np.delete(levels, counts.argmax(), axis=1)
        factors.append(np.hstack([_linear(axis, grid), levels]) if axis.is_smooth else levels)
    # The products of two or more columns' functions, as in a * b * c less the main effects.
    varying = reduce(np.add.outer, [np.arange(own.shape[1] + 1).clip(max=1) for own in factors]).ravel()
    cells = np.unravel_index(block.occupied, block.shape)
    basis = np.ones((len(block.occupied), 1))
    for own, places in zip(factors, cells, strict=True):
        basis = (basis[:, :, None] * np.insert(own, 0, 1, axis=1)[places, None]).reshape(len(basis), -1)
    basis = basis[:, varying >= min(len(columns), 2)]
    if basis.shape[1] > len(basis):  # With empty cells, fewer coefficients will do.
        basis = np.linalg.qr(basis.T).R.T
    return _with_basis(block, basis)


def product_block(columns: Columns, axes: Sequence[Axis]) -> Block:
    """The product of the columns' main effects, and of their lines: the cheapest interactions, and common."""
    grids = [axis.grid(len(columns)) for axis in axes]
    block = _plain(columns, axes, grids, f"product {len(columns)}")
    effects = [effect_on(axis, grid) for axis, grid in zip(axes, grids, strict=True)]
    lines = [
        effect if axis.scale is None else _linear(axis, grid)[:, 0]
        for axis, grid, effect in zip(axes, grids, effects, strict=True)
    ]
    basis = np.column_stack([_product(own) for own in (effects, lines)])
    return _with_basis(block, basis[block.occupied])


def surface_block(columns: Columns, axes: Sequence[Axis], size: int, band: int) -> Block:
    """A band of the product of the columns' bases.

    Band 0 has about `size` of its smoothest directions. Each later band has twice as many of those that come
    next, and the size 0 if none is left.
    """
    order = len(columns)
    grids = [axis.grid(order) for axis in axes]
    block = _plain(columns, axes, grids, f"surface {order}, band {band}")
    if not any(axis.ordered for axis in axes):
        return block if band == 0 else _with_basis(block, np.zeros((len(block.occupied), 0)))
    bases, amplitudes = zip(*map(_surface_basis, axes, grids), strict=True)
    amplitude = reduce(np.multiply.outer, amplitudes).ravel()
    size = max(
        size, 3 * int(np.prod([len(own) for own, axis in zip(bases, axes, strict=True) if not axis.ordered]))
    )
    # Equally smooth directions stay together, or the order of the columns would choose among them.
    smoothness = amplitude.round(12)
    ranked = np.append(np.inf, -np.sort(-smoothness))
    above, least = ranked[np.minimum(size * (2 ** np.array([band, band + 1]) - 1), len(smoothness))]
    kept = np.flatnonzero((smoothness < above) & (smoothness >= least))
    # What varies along one column alone is the main effect's.
    frequencies = np.unravel_index(kept, block.shape)
    kept = kept[sum((own > 0) | (not axis.ordered) for axis, own in zip(axes, frequencies, strict=True)) > 1]
    table = amplitude[kept]
    for basis, own in zip(bases, np.unravel_index(kept, block.shape), strict=True):
        table = table[..., None, :] * basis[:, own]
    return _with_basis(block, table.reshape(np.prod(block.shape), len(kept))[block.occupied])


def effect_on(axis: Axis, grid: Grid) -> Floats:
    """The main effect at a grid's places, standardised. Of several classes', it is the chief direction."""
    assert axis.effect is not None
    (own, values), counts = axis.effect, axis.rows_at(grid)
    if len(grid.knots):
        effect = own.onto(grid) @ values[:, 0]
    else:
        effect = np.bincount(grid.groups, axis.counts * values[:, 0]) / counts
    return _standardized(effect, counts).clip(-_FURTHEST, _FURTHEST)


def _plain(columns: Columns, axes: Sequence[Axis], grids: Sequence[Grid], kind: str) -> Block:
    located = tuple(axis.located(grid) for axis, grid in zip(axes, grids, strict=True))
    has_rows = np.zeros([grid.size for grid in grids], np.bool_)
    has_rows[tuple(own.places for own in located)] = True
    occupied = np.flatnonzero(_informed(has_rows, axes, grids))
    return Block(columns, tuple(grids), located, occupied, None, [kind], [len(occupied)])


def _with_basis(block: Block, basis: Floats) -> Block:
    block.basis, block.sizes = np.ascontiguousarray(basis), [basis.shape[1]]
    return block


def _informed(has_rows: Flags, axes: Sequence[Axis], grids: Sequence[Grid]) -> Flags:
    """The cells that get a value. Along an ordered column, an empty place takes after its neighbours."""
    for place, (axis, grid) in enumerate(zip(axes, grids, strict=True)):
        if axis.ordered:
            ordered = np.moveaxis(has_rows, place, 0)[: len(grid.knots) or grid.groups[axis.ordered - 1] + 1]
            ordered |= ordered.any(axis=0)
    return has_rows


def _linear(axis: Axis, grid: Grid, *, whole: bool = False) -> Floats:
    """(places, functions): a number's standardised line, or each level of a category."""
    if axis.scale is None:
        return np.asarray(np.eye(grid.size) - axis.rows_at(grid) / axis.counts.sum())
    scale, points = axis.scale, axis.points(grid)
    values, line = (
        own.clip(*scale.reach if whole else scale.bulk) / scale.unit for own in (scale.values, points)
    )
    mean = np.average(values, weights=scale.weights)
    spread = np.sqrt(np.average((values - mean) ** 2, weights=scale.weights))
    return np.asarray(np.pad((line - mean) / max(spread, 1e-300), (0, grid.size - len(points)))[:, None])


def _product(factors: Sequence[Floats]) -> Floats:
    """Of a function on each axis, in each flat cell."""
    return np.asarray(reduce(lambda one, other: np.kron(one, other).astype(np.float64), factors))


def _cosines(positions: Floats, first: int, last: int) -> Floats:
    frequencies = np.arange(first, min(len(positions), last + 1), dtype=np.float64)
    return np.asarray(np.cos(np.pi * np.outer(positions, frequencies)) * frequencies**-_CURVE_DECAY)


def _surface_basis(axis: Axis, grid: Grid) -> tuple[Floats, Floats]:
    basis, amplitude = np.eye(grid.size), np.ones(grid.size)
    if ordered := len(points := axis.points(grid)):
        basis[:ordered, :ordered] = np.cos(np.pi * np.outer(axis.warped(points), np.arange(ordered)))
        amplitude[:ordered] = np.append(_LEVEL_AMPLITUDE, 1 / np.arange(1.0, ordered))
    return basis, amplitude


def _standardized(values: Floats, counts: Floats) -> Floats:
    centred = values - counts @ values / counts.sum()
    spread = np.sqrt(counts @ centred**2 / counts.sum())
    return np.asarray(centred / spread if spread > 1e-12 * np.abs(values).max() else 0 * centred)
