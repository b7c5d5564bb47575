"""The coefficient of a x b, in the regression on the covariates and both SNPs' copies that PLINK fits too."""

from typing import NamedTuple

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._scan.adjusted.fit import Fit
from interplay._scan.epistasis.calls import Calls, orthonormal
from interplay._scan.epistasis.null import Null, design_of
from interplay._scan.epistasis.structure import Kinship
from interplay._scan.epistasis.testing import MAIN_EFFECTS, PRODUCTS, solved
from interplay._stats.glm import Model, Observations
from interplay._stats.information import ratio
from interplay._threads import checkpoint

# For each cell: whether a call is missing, an intercept, both SNPs' copies, and their product.
_DESIGN = np.column_stack(
    [np.arange(10) == 9, np.pad(np.hstack([MAIN_EFFECTS[:, :3], PRODUCTS[:, :1]]), ((0, 1), (0, 0)))]
)
_VALUES_AT_ONCE = 1 << 22
_RIDGE, _NO_ESTIMATE = 1e-8, 50.0  # Where a cell has no case or no control, the error exceeds the second.


def estimates(fit: Fit | None, calls: Calls, kinship: Kinship | None, pairs: Integers) -> Floats:
    """Each pair's beta and its standard error, or NaN. `fit` has the covariates alone."""
    if fit is None or not len(pairs):
        return np.full((len(pairs), 2), np.nan)
    regression, response = fit.regression, fit.regression.response
    is_plain = (
        regression.family.scale == "identity" and response.weights is None and response.clusters is None
    )
    if is_plain or kinship is not None:
        null = Null(fit, calls, kinship)
        step = max(_VALUES_AT_ONCE // (16 * len(null.basis.T) if kinship is None else 5 * calls.people), 1)
        parts = np.split(pairs, range(step, len(pairs), step))
        return np.vstack([_by_least_squares(null, part) for part in parts]) * regression.unit
    refits = _Refits(fit)
    return np.asarray(
        np.array([refits.estimate(calls.cells(*pair)) for pair in pairs.tolist()]) * regression.unit
    )


def _by_least_squares(null: Null, pairs: Integers) -> Floats:
    """People who lack a call have a mean of their own, and no say in the error."""
    if null.kinship is None:
        sums = null.sums(pairs)
        information, score, own = sums.information(_DESIGN), sums.score @ _DESIGN, sums.weight @ _DESIGN**2
        lacking = sums.people[:, 9]
        squares = null.squares - sums.squares[:, 9] + ratio(sums.residuals[:, 9] ** 2, lacking)
        free = null.free - np.maximum(lacking, 1) + 1
    else:
        cells = np.array([null.calls.cells(a, b) for a, b in pairs.tolist()])
        flat = null.whitened(_DESIGN[cells.T].reshape(null.calls.people, -1))
        shared, columns = ((one.T.reshape(len(pairs), 5, -1)) for one in (null.white_basis.T @ flat, flat))
        gram, score = columns @ columns.mT, columns @ null.white_residuals
        information, own = gram - shared @ shared.mT, 100 * gram.diagonal(axis1=1, axis2=2)
        squares, free = np.full(len(pairs), null.squares), np.full(len(pairs), null.free)
    right = np.stack([score, np.broadcast_to(np.eye(5)[4], score.shape)], axis=2)
    solution, is_free = solved(information, right, own)
    left = np.maximum(squares - (solution[..., 0] * score).sum(axis=1), 0)
    error = np.sqrt(solution[:, 4, 1].clip(0) * left / np.maximum(free - is_free.sum(axis=1), 1))
    return np.where(is_free[:, 4:], np.column_stack([solution[:, 4, 0], error]), np.nan)


class _Dense(NamedTuple):
    columns: Floats

    def scores(self, coefficients: Floats) -> Floats:
        return self.columns @ coefficients

    def pull_back(self, values: Floats) -> Floats:
        return self.columns.T @ values


class _Refits:
    """The whole regression for one pair after another. People who are alike in it count as one row."""

    def __init__(self, fit: Fit) -> None:
        regression, design = fit.regression, design_of(fit)
        self._regression, self._clusters = regression, regression.response.clusters
        target, self._weights, offset = regression.observed(slice(0, regression.rows))
        rows = np.hstack([target, offset + design @ fit.coefficients, design])
        self._kinds: Integers | None = None
        distinct, kinds = np.unique(rows, axis=0, return_inverse=True)
        self._is_robust = regression.is_sampled or self._clusters is not None
        if 10 * len(distinct) < len(rows) and not self._is_robust:
            rows, self._kinds = distinct, 10 * kinds.ravel()
        self._rows = np.hstack([rows[:, :2], orthonormal(rows[:, 2:])])

    def estimate(self, cells: Integers) -> tuple[float, float]:
        checkpoint()
        if self._kinds is None:
            kinds = np.flatnonzero(cells < 9)
            cells, weights = cells[kinds], self._weights[kinds]
        else:
            totals = np.bincount(self._kinds + cells, self._weights, 10 * len(self._rows)).astype(np.float64)
            totals = totals.reshape(-1, 10)
            kinds, cells = np.nonzero(totals[:, :9])
            weights = totals[kinds, cells]
        rows, family = self._rows[kinds], self._regression.family
        design = np.hstack([rows[:, 2:], _DESIGN[cells, 2:]])
        observations = Observations(_Dense(design), rows[:, :1], weights, rows[:, 1:2])
        ridge, start = np.full((design.shape[1], 1), _RIDGE), np.zeros((design.shape[1], 1))

        def inverse(curvature: Floats) -> Floats:
            return np.linalg.inv(design.T @ (design * (curvature * weights[:, None])) + np.diagflat(ridge))

        rough = inverse(observations.local(family, start).curvature)
        point = Model(family, [observations], ridge).mode(start, rough.__matmul__, 1e-4, 25)
        _, gradient, curvature, _ = point.locals[0]
        last = inverse(curvature)[-1]
        variance, pulls = last[-1], (design @ last) * gradient[:, 0] * weights
        if variance > _NO_ESTIMATE**2:
            return np.nan, np.nan
        if self._clusters is not None:
            variance = (np.bincount(self._clusters[:][kinds], pulls) ** 2).sum()
        elif self._is_robust:
            variance = pulls @ pulls
        elif not family.has_classes:
            variance *= weights @ (gradient**2 / curvature)[:, 0] / max(weights.sum() - len(last), 1)
        return float(point.coefficients[-1, 0]), float(np.sqrt(variance))
