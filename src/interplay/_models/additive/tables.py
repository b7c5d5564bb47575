"""Turn a posterior's blocks into tables that can be read one by one, as functions of the coefficients.

A table is centred on the training rows, or taken against a base row. Either way what a joint term says of one
column alone moves to that column's main effect, and a constant moves from there to the intercept, so that no
prediction changes. The moves are linear, so the standard errors follow them exactly.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from interplay._arrays import Flags, Floats, Integers
from interplay._models.additive.axes import Axis
from interplay._models.additive.grids import Grid, Reading, along, corners, hats
from interplay._models.additive.posterior import Posterior
from interplay._models.additive.priors import Block, Columns

_WAVES = 4
_RIDGE = 0.02  # It keeps two columns that nearly agree from trading huge effects of opposite signs.


class Linear(NamedTuple):
    grids: tuple[Grid, ...]
    places: Integers  # of the coefficients that it depends on
    matrix: Floats  # (*the grids' places, places)

    def values(self, coefficients: Floats) -> Floats:
        return np.asarray(self.matrix @ coefficients[self.places])

    def errors(self, covariances: Floats) -> Floats:
        flat, own = self.matrix.reshape(-1, len(self.places)), np.ix_(self.places, self.places)
        variances = [np.einsum("ij,ij->i", flat @ covariance[own], flat) for covariance in covariances]
        return np.asarray(np.sqrt(np.column_stack(variances).clip(0)).reshape(*self.matrix.shape[:-1], -1))

    def refined(self, grids: Sequence[Grid]) -> "Linear":
        return Linear(tuple(grids), self.places, self.on(grids))

    def on(self, grids: Sequence[Grid]) -> Floats:
        return along(self.matrix, [own.onto(finer) for own, finer in zip(self.grids, grids, strict=True)])


Tables: TypeAlias = dict[Columns, Linear]  # The intercept is the term of no columns.
# Given a joint term, what to take from it for each of its columns: a table on that axis, or else its mean.
_Margins: TypeAlias = Callable[[Columns, Linear], list[Floats]]


def centred(posterior: Posterior, axes: Mapping[int, Axis]) -> Tables:
    """Every term has a mean of zero over the training rows, and a joint term in each level of a column."""
    tables: Tables = {(): Linear((), np.zeros(1, np.int64), np.ones(1))}
    informed = {}
    for columns, blocks in posterior.terms().items():
        tables[columns] = table = _added([_of_block(block, posterior.places([block])) for block in blocks])
        informed[columns] = _occupied(blocks[0], table.grids)
    for column in {column for columns in tables for column in columns if (column,) not in tables}:
        grid = axes[column].grid(1)  # A column that missed the cap on main effects gets what is moved to it.
        tables[column,] = Linear((grid,), np.zeros(1, np.int64), np.zeros((grid.size, 1)))
    return _moved(tables, lambda columns, table: _mean_effects([axes[at] for at in columns], table), informed)


def rebased(tables: Tables, base: Mapping[int, Reading]) -> Tables:
    """Every term is zero in the `base` row, and a joint term wherever just one column is off its base."""

    def effects(columns: Columns, table: Linear) -> list[Floats]:
        at_base = [
            hats(grid.locate(base[at]), grid.size) for at, grid in zip(columns, table.grids, strict=True)
        ]
        corner = along(table.matrix, at_base).ravel()
        if len(columns) == 1:
            return [corner]
        lines = [along(table.matrix, [*at_base[:at], None, *at_base[at + 1 :]]) for at in range(len(columns))]
        return [line.reshape(-1, len(corner)) - corner * (at > 0) for at, line in enumerate(lines)]

    return _moved(tables, effects, {})


def rows_in_cells(axes: Sequence[Axis], grids: Sequence[Grid]) -> csr_array:
    """Each training row's share of each cell."""
    shape = [grid.size for grid in grids]
    cells, shares = corners(
        [grid.locate(axis.reading) for axis, grid in zip(axes, grids, strict=True)], shape
    )
    starts = np.arange(len(cells) + 1) * cells.shape[1]
    return csr_array((shares.ravel(), cells.ravel(), starts), (len(cells), np.prod(shape)))


def _moved(tables: Tables, margins: _Margins, informed: Mapping[Columns, Flags]) -> Tables:
    pieces = {columns: [table] for columns, table in tables.items() if len(columns) < 2}
    joint = {}
    for columns, table in tables.items():
        if len(columns) < 2:
            continue
        left = table.matrix.copy()
        for at, effect in enumerate(margins(columns, table)):
            pieces.setdefault(columns[at : at + 1], []).append(
                Linear(table.grids[at : at + 1], table.places, effect)
            )
            left -= np.expand_dims(effect, [other for other in range(len(columns)) if other != at])
        joint[columns] = table._replace(matrix=left * informed[columns][..., None] if informed else left)
    mains = {}
    for columns in sorted(pieces.keys() - {()}):
        table = _added(pieces[columns])
        (constant,) = margins(columns, table)
        mains[columns] = table._replace(matrix=table.matrix - constant)
        pieces[()].append(Linear((), table.places, constant))
    return {(): _added(pieces[()])} | mains | joint


def _mean_effects(axes: Sequence[Axis], table: Linear) -> list[Floats]:
    """The sum of one-column tables that is nearest to a term in the training rows; or its mean."""
    rows, weights = rows_in_cells(axes, table.grids), axes[0].weights
    flat, shape = table.matrix.reshape(-1, len(table.places)), table.matrix.shape[:-1]
    if len(axes) == 1:
        return [rows.T @ weights @ flat / weights.sum()]
    bases = [_margin_basis(axis, grid) for axis, grid in zip(axes, table.grids, strict=True)]
    places = np.indices(shape).reshape(len(shape), -1)
    margins = np.hstack([basis[own] for basis, own in zip(bases, places, strict=True)])
    crossed = (rows.T @ rows.multiply(weights[:, None]) @ margins).T
    normal = crossed @ margins
    is_wave = ~np.isin(margins, (0, 1)).all(axis=0)
    normal += np.diag(_RIDGE * normal.diagonal() * is_wave)
    effects = np.linalg.lstsq(normal, crossed @ flat, rcond=1e-12)[0]
    parts = np.split(effects, np.cumsum([basis.shape[1] for basis in bases[:-1]]))
    return [basis @ own for basis, own in zip(bases, parts, strict=True)]


def _margin_basis(axis: Axis, grid: Grid) -> Floats:
    """Each level, but along knots only a few slow waves: a mean at each knot would be chance, and jagged."""
    count = len(grid.knots)
    if axis.scale is None or count <= _WAVES:
        return np.eye(grid.size)
    waves = np.cos(np.pi * np.outer(axis.scale.positions(grid.knots), np.arange(_WAVES)))
    return np.hstack([np.pad(waves, ((0, grid.size - count), (0, 0))), np.eye(grid.size)[:, count:]])


def _of_block(block: Block, places: Integers) -> Linear:
    return Linear(block.grids, places, block.table(np.eye(block.size)))


def _occupied(block: Block, grids: Sequence[Grid]) -> Flags:
    flags = np.isin(np.arange(np.prod(block.shape)), block.occupied).reshape(block.shape).astype(np.float64)
    return along(flags, [own.onto(finer) for own, finer in zip(block.grids, grids, strict=True)]) > 0


def _added(pieces: Sequence[Linear]) -> Linear:
    grids = tuple(reduce(Grid.joined, own) for own in zip(*(piece.grids for piece in pieces), strict=True))
    places = np.unique(np.concatenate([piece.places for piece in pieces]))
    matrix = np.zeros((*(grid.size for grid in grids), len(places)))
    for piece in pieces:
        matrix[..., np.searchsorted(places, piece.places)] += piece.on(grids)
    return Linear(grids, places, matrix)
