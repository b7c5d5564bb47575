"""Make the whole prediction rise, or fall, with some columns.

The model is fitted again with their main effects held in order. A main effect's rise over each stretch is
then shared out among the column's joint terms, and none may fall by more than its share, in any cell. Tables
interpolate linearly, so that holds for every row there can be.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.optimize import isotonic_regression, nnls

from interplay._arrays import Floats
from interplay._models.additive.design import Design
from interplay._models.additive.grids import Grid
from interplay._models.additive.posterior import Posterior
from interplay._models.additive.priors import Columns
from interplay._models.additive.tables import Tables
from interplay._stats.glm import Model, Observations

_NEWTON_STEPS, _SWEEPS = 5, 4
_LEAST_ROWS = (
    3.0  # at each end of a stretch. A curve is stiff where there are none, and must not bend for it.
)


class Direction(NamedTuple):
    sign: int
    bins: int  # how many of the column's levels are in order

    def places(self, grid: Grid) -> int:
        return len(grid.knots) or int(grid.groups[self.bins - 1]) + 1


def monotone_values(
    posterior: Posterior, tables: Tables, rows: Mapping[Columns, Floats], directions: Mapping[int, Direction]
) -> dict[Columns, Floats]:
    """Each table's values. `rows` has the weight in each of its cells."""
    directions = {column: own for column, own in directions.items() if (column,) in tables}
    if directions:
        _refit(posterior, np.vstack([_rises(posterior, tables, rows, *own) for own in directions.items()]))
    values = {columns: table.values(posterior.coefficients) for columns, table in tables.items()}
    allowed: dict[Columns, dict[int, Floats]] = {}
    for column, direction in directions.items():
        line = values[column,][: direction.places(*tables[column,].grids), 0]
        line[:] = _in_order(line, rows[column,], direction.sign)
        for columns, own in _allowances(tables, values, rows, column, direction).items():
            allowed.setdefault(columns, {})[columns.index(column)] = own
    for columns, axes in allowed.items():
        _mend(values[columns][..., 0], rows[columns], axes, {at: directions[columns[at]].sign for at in axes})
    return values


def made_up(posterior: Posterior, scores: Floats, wanted: Floats, held: Collection[int]) -> Floats:
    """A change of the intercept and the other columns' main effects that brings `scores` near `wanted`.

    `wanted` is the fit without constraints. It has no noise to learn, so the change needs little shrinking.
    """
    blocks = [
        own for own in posterior.design.blocks if len(own.columns) < 2 and {*own.columns}.isdisjoint(held)
    ]
    design, family = Design(blocks), posterior.family
    rows = Observations(design, family.mean(wanted), posterior.row_weights, scores)
    start = np.zeros((design.size, 1))
    curvature = rows.local(family, start).curvature[:, 0] * posterior.row_weights
    factor = cho_factor(design.gram(curvature) * (1 + 1e-10 * np.eye(design.size)) + np.eye(design.size))
    found = Model(family, [rows], start + 1).mode(start, lambda own: cho_solve(factor, own), 1e-3, 12)
    change = np.zeros_like(posterior.coefficients)
    change[posterior.places(blocks)] = found.coefficients
    return change


def _rises(
    posterior: Posterior, tables: Tables, rows: Mapping[Columns, Floats], column: int, direction: Direction
) -> Floats:
    """A main effect's rise over each stretch that has rows, as a function of the coefficients."""
    table = tables[column,]
    count = direction.places(*table.grids)
    has_rows = rows[column,][:count] >= _LEAST_ROWS
    rises = np.zeros((posterior.design.size, max(has_rows.sum() - 1, 0)))
    np.add.at(rises, table.places, direction.sign * np.diff(table.matrix[:count][has_rows], axis=0).T)
    return rises.T[rises.any(axis=0)]


def _refit(posterior: Posterior, rises: Floats) -> None:
    """Newton's steps, each taken to the nearest coefficients that obey, in the posterior's own metric."""
    model, point = posterior.model(), None
    for _ in range(_NEWTON_STEPS if (rises @ posterior.coefficients < 0).any() else 0):
        free = posterior.coefficients + (0 if point is None else posterior.solve(point.gradient))
        factor = posterior.inverse_factors[0]
        planes = factor @ rises.T
        planes /= np.linalg.norm(planes, axis=0)
        start = solve_triangular(factor, free[:, 0], lower=True, trans="T")
        trial = model.at(
            free + (factor.T @ (planes @ nnls(planes, -start, maxiter=50 * len(rises))[0]))[:, None]
        )
        if point is not None and trial.loss > point.loss:  # Halfway between two that obey obeys too.
            trial = model.at((trial.coefficients + point.coefficients) / 2)
        if point is not None and trial.loss > point.loss - 0.01:
            return
        point = trial
        posterior.coefficients, (posterior.local,) = point.coefficients, point.locals
        posterior.factorize(unless_fresh=True)


def _allowances(
    tables: Tables,
    values: Mapping[Columns, Floats],
    rows: Mapping[Columns, Floats],
    column: int,
    direction: Direction,
) -> dict[Columns, Floats]:
    """For each joint term, its share of the main effect, on its own axis. Shares go by how far each falls."""
    (main,) = tables[column,].grids
    count = direction.places(main)
    parts, needs = {}, {}
    for columns, table in tables.items():
        if column in columns and len(columns) > 1:
            at = columns.index(column)
            own = direction.places(table.grids[at])
            # How much of each of the term's stretches lies in each of the main effect's.
            parts[columns] = -np.diff(table.grids[at].onto(main)[:count, :own], axis=0).cumsum(axis=1)[:, :-1]
            lines, weights = (
                np.moveaxis(one, at, 0)[:own].reshape(own, -1) for one in (values[columns], rows[columns])
            )
            falls = np.maximum(-direction.sign * np.diff(lines, axis=0), 0)
            needs[columns] = (
                np.abs(parts[columns]) @ np.sqrt(np.average(falls**2, 1, weights[1:] + weights[:-1] + 1e-3))
                + 1e-12
            )
    rises = np.abs(np.diff(values[column,][:count, 0])) / sum(needs.values(), np.full(count - 1, 1e-300))
    allowances = {}
    for columns, part in parts.items():
        room = np.where(part > 0, (rises * needs[columns])[:, None] / np.maximum(part, 1e-300), np.inf).min(
            axis=0
        )
        allowances[columns] = direction.sign * np.append(0, np.where(np.isfinite(room), room, 0).cumsum())
    return allowances


def _mend(table: Floats, rows: Floats, allowances: Mapping[int, Floats], signs: Mapping[int, int]) -> None:
    """Change a table, least where its rows are, until with its allowances it is in order along some axes."""
    # With several axes, each sweep may spoil the others' order. A running maximum, the last, cannot.
    for sweep in range(1 + _SWEEPS if len(allowances) > 1 else 1):
        for axis, allowance in allowances.items():
            lines, weights = (np.moveaxis(own, axis, -1)[..., : len(allowance)] for own in (table, rows))
            summed, sign = lines + allowance, signs[axis]
            for cell in map(tuple, np.argwhere((sign * np.diff(summed) < 0).any(axis=-1))):
                if sweep < _SWEEPS:
                    lines[cell] = _in_order(summed[cell], weights[cell], sign) - allowance
                else:
                    lines[cell] = sign * np.maximum.accumulate(sign * summed[cell]) - allowance


def _in_order(values: Floats, rows: Floats, sign: int) -> Floats:
    weights = rows[: len(values)] + 1e-3
    return np.asarray(isotonic_regression(values, weights=weights, increasing=sign > 0).x)
