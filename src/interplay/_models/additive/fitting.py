"""From a table and its response to the intercept and the terms."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from interplay._arrays import Floats
from interplay._data.coders import NumericCoder
from interplay._data.response import Response
from interplay._data.table import Table
from interplay._models.additive import monotone, sandwich, tables
from interplay._models.additive.axes import Axis
from interplay._models.additive.bands import band_splits
from interplay._models.additive.candidates import Constraints
from interplay._models.additive.grids import Reading
from interplay._models.additive.holdout import Verdict
from interplay._models.additive.posterior import Posterior
from interplay._models.additive.priors import Columns
from interplay._models.additive.search import Search
from interplay._models.additive.terms import Estimate, Term
from interplay._models.counting import weights_of
from interplay._threads import one_blas_thread

_TOY_ROWS, _TOY_COLUMNS = 200, 3


class Rows(NamedTuple):
    table: Table
    response: Response
    numbers: Mapping[int, Floats]  # of the numeric columns; NaN where the level is no bin
    smooth: Collection[int]  # those that the user has not cut into bins
    exposure: Floats  # of each row, with its weight


class Fitted(NamedTuple):
    intercept: Floats
    terms: list[Term]  # the main effects in the table's order, then the joint terms as they were found
    base_row: Estimate | None  # its score; None with over two classes


class Fit:
    """The search numbers the columns by name, so that their order in the table breaks no tie."""

    def __init__(
        self,
        rows: Rows,
        constraints: Constraints,
        directions: Mapping[int, monotone.Direction],
        base: Mapping[int, Reading],
        threads: int,
    ) -> None:
        """`base` has the levels that the user chose. Any other column's is where the exposure is."""
        self._directions, self._base = directions, base
        self.rows, schema = rows, rows.table.schema
        self._ranks, self._by_name = schema.name_rank.tolist(), np.argsort(schema.name_rank).tolist()
        weights = weights_of(rows.response)
        # Under a log link a trend that went on would grow exponentially, where the truth seldom does.
        extend = rows.response.family.scale != "log"
        self._axes = {
            rank: Axis(coder, self._reading(column), weights, smooth=column in rows.smooth, extend=extend)
            for rank, column in enumerate(self._by_name)
            if (coder := schema.coders[column]) and (column,) not in constraints.forbidden
        }
        groups = np.zeros((len(schema.names), len(weights)), np.uint16)
        for rank, axis in self._axes.items():
            groups[rank] = axis.groups(3).astype(np.uint16)[axis.reading.codes]
        self._posterior = posterior = Posterior(rows.response, groups, threads)
        # The matrices are small: more threads of BLAS would spend more time waiting than working.
        with one_blas_thread():
            search = Search(posterior, self._axes, constraints.renumbered(self._ranks))
            self._verdicts = search.run()
            self._tables = tables.centred(posterior, self._axes)

    def bands(self, most: int) -> dict[int, tuple[float, ...]]:
        """Cut points for each smooth column."""
        posterior, cuts = self._posterior, {}
        information = posterior.local.curvature.mean(axis=1) * posterior.row_weights
        for rank, axis in self._axes.items():
            coder = self.rows.table.schema.coders[self._by_name[rank]]
            if not (axis.is_smooth and isinstance(coder, NumericCoder)):
                continue
            effects = np.zeros((axis.ordered, 1))
            if table := self._tables.get((rank,)):
                effects = table.grids[0].at(axis.points(axis.steps)) @ table.values(posterior.coefficients)
            by_bin = np.bincount(axis.reading.codes, information)[: axis.ordered].astype(np.float64) + 1e-12
            cuts[self._by_name[rank]] = tuple(coder.cuts[at - 1] for at in band_splits(effects, by_bin, most))
        return cuts

    def suspects(self) -> list[int]:
        """The columns among which a leak may be: none if the model explains little, or the table is a toy."""
        posterior = self._posterior
        at_first = posterior.family.local(posterior.target, posterior.offset + 0 * posterior.target).loss
        is_toy = self.rows.table.rows < _TOY_ROWS or len(self._axes) < _TOY_COLUMNS
        if is_toy or posterior.weights @ (posterior.local.loss - at_first / 2) > 0:
            return []
        return sorted(self._by_name[rank] for rank in self._axes)

    def fitted(self, shift: Floats) -> Fitted:
        """`shift` is added to the intercept."""
        posterior, ranks = self._posterior, self._ranks
        with one_blas_thread():
            for column, (_, number) in self._base.items():  # The base has a knot of its own.
                table = self._tables.get((ranks[column],))
                if table and len(table.grids[0].knots) and number is not None and np.isfinite(number).all():
                    grid = table.grids[0].joined(self._axes[ranks[column]].on_knots(number))
                    self._tables[ranks[column],] = table.refined([grid])
            covariances = [posterior.inverse_factors.mT @ posterior.inverse_factors]
            if sandwich.is_needed(posterior):
                covariances.append(sandwich.around(posterior, covariances[0]))
            values = self._values(
                dict(sorted((ranks[column], own) for column, own in self._directions.items()))
            )
            values[()] += shift
            centred = self._estimates(self._tables, values, covariances)
            relative: dict[Columns, Estimate] = {}
            if posterior.outputs == 1:
                row = {rank: self._usual(axis) for rank, axis in self._axes.items()}
                row |= {ranks[column]: own for column, own in self._base.items()}
                plain = {
                    own: tables.Linear(table.grids, np.zeros(1, np.int64), values[own])
                    for own, table in self._tables.items()
                }
                moved = {
                    own: table.values(np.ones((1, 1))) for own, table in tables.rebased(plain, row).items()
                }
                relative = self._estimates(tables.rebased(self._tables, row), moved, covariances)
            terms = [self._term(own, centred[own], relative.get(own)) for own in self._tables if own]
        mains = sorted((term for term in terms if len(term.columns) == 1), key=lambda term: term.columns)
        return Fitted(centred[()].values, mains + terms[len(mains) :], relative.get(()))

    def _values(self, directions: Mapping[int, monotone.Direction]) -> dict[Columns, Floats]:
        posterior, family = self._posterior, self._posterior.family
        rows = {
            own: (self._in_rows(own).T @ posterior.weights).reshape(table.matrix.shape[:-1])
            for own, table in self._tables.items()
            if own and directions.keys() & own
        }
        wanted = posterior.scores()
        values = monotone.monotone_values(posterior, self._tables, rows, directions)
        if directions:
            scores = posterior.offset + values[()] + self._sum(values)
            change = monotone.made_up(posterior, scores, wanted, directions.keys())
            values = {own: table + self._tables[own].values(change) for own, table in values.items()}
        if not family.has_classes:  # Shrinkage and outliers must not move the total.
            values[()] = family.start(
                posterior.target, posterior.offset + self._sum(values), posterior.weights
            )
        values[()] = values[()] + posterior.start
        return values

    def _sum(self, values: Mapping[Columns, Floats]) -> Floats:
        """Of the terms in each row, for a single output."""
        return np.asarray(
            sum(self._in_rows(own) @ table.reshape(-1, 1) for own, table in values.items() if own)
        )

    def _estimates(
        self, linear: tables.Tables, values: Mapping[Columns, Floats], covariances: Sequence[Floats]
    ) -> dict[Columns, Estimate]:
        """An error is the largest that any of the `covariances` gives."""
        scale = self._posterior.scale
        return {
            own: Estimate(
                values[own] * scale, np.max([table.errors(one) for one in covariances], axis=0) * scale
            )
            for own, table in linear.items()
        }

    def _term(self, columns: Columns, centred: Estimate, relative: Estimate | None) -> Term:
        rows, weights, shape = self._in_rows(columns), self._posterior.weights, centred.values.shape
        sizes = np.abs(rows @ centred.values.reshape(-1, shape[-1])).mean(axis=1)
        verdict = self._verdicts.get(columns, Verdict(np.nan, False, np.nan))
        return Term(
            columns,
            self._tables[columns].grids,
            *centred,
            rows=(rows.T @ weights).reshape(shape[:-1]) / self.rows.response.discount,
            exposure=(rows.T @ self.rows.exposure).reshape(shape[:-1]),
            relative=relative,
            importance=float(np.average(sizes, weights=weights)),
            p=verdict.p,
            gain=verdict.gain,
        ).renumbered(self._by_name)

    def _in_rows(self, columns: Columns) -> csr_array:
        return tables.rows_in_cells([self._axes[rank] for rank in columns], self._tables[columns].grids)

    def _usual(self, axis: Axis) -> Reading:
        """The level with the most exposure, or of a smooth column the knot that halves it."""
        grid = axis.grid(1)
        exposure = (
            tables.rows_in_cells([axis], [grid]).T @ (self.rows.exposure / self.rows.exposure.max())
        ).round(6)
        if not axis.is_smooth:
            return Reading(np.array([exposure.argmax()], np.uint16))
        reached = exposure[: len(grid.knots)].cumsum()
        return Reading(np.zeros(1, np.uint16), grid.knots[np.searchsorted(reached, reached[-1:] / 2)])

    def _reading(self, column: int) -> Reading:
        return Reading(self.rows.table.column(column).astype(np.uint16), self.rows.numbers.get(column))
