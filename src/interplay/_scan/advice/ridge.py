"""A regression on all blocks with ridge penalties, and the backward elimination of blocks from it.

Without the penalties a model of many columns overfits, and then any drop seems to cost nothing.
"""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from interplay._arrays import Floats
from interplay._engine.matrix import Matrix
from interplay._scan.adjusted.regression import Regression
from interplay._scan.adjusted.terms import PRIOR_VARIANCE, Block
from interplay._stats.families import Local
from interplay._stats.glm import Model, Observations
from interplay._stats.tails import log_chi_square_tail

_ROUNDS, _STEPS, _TOLERANCE = 8, 4, 0.02
_SETTLED = 0.2  # the change of a penalty's logarithm
# As shares of a coefficient's information. A heavier penalty would lose one weak column among much noise.
_LIGHTEST, _FIRST, _HEAVIEST = 1e-6, 0.02, 0.25


@dataclass(frozen=True)
class Ridge:
    """The first block is the intercept. Precisions and covariances are for a dispersion of one."""

    regression: Regression
    blocks: Sequence[Block]
    coefficients: Floats  # (parameters, outputs)
    covariance: Floats  # (outputs, parameters, parameters); between classes it is taken as zero
    precision: Floats
    dispersion: float

    @classmethod
    def fit(
        cls, regression: Regression, blocks: Sequence[Block], rows: Observations, least: float
    ) -> "Ridge":
        """Main effects share one penalty and terms another, which MacKay's (1992) rule estimates."""
        orders = np.repeat([min(len(block.columns), 2) for block in blocks], [block.size for block in blocks])
        shapes = np.concatenate([np.broadcast_to(PRIOR_VARIANCE / one.variances, one.size) for one in blocks])
        by_order = partial(np.bincount, orders, minlength=3)
        coefficients = np.zeros((len(orders), regression.outputs))
        local = rows.local(regression.family, coefficients)
        gram, dispersion = _gram(regression, rows, local), _dispersion(regression, rows, local, 1, least)
        typical = by_order(np.einsum("kii->i", gram) / shapes) / np.maximum(by_order() * len(gram), 1)
        typical = np.maximum(typical, 1e-9 * typical[0])  # A block may have no rows here.
        lightest, heaviest = _LIGHTEST * typical, np.array([_LIGHTEST, _HEAVIEST, _HEAVIEST]) * typical
        if regression.family.scale != "identity":  # A class may be missing from these rows.
            lightest[0] = heaviest[0] = max(dispersion / PRIOR_VARIANCE, lightest[0])
        penalties = (_FIRST * typical).clip(lightest, heaviest)
        for _ in range(_ROUNDS):
            precision = penalties[orders] * shapes
            covariance = _inverse(gram, precision)
            coefficients, local = _mode(regression, rows, precision, dispersion, coefficients, covariance)
            gram = gram if regression.has_fixed_curvature else _gram(regression, rows, local)
            used = (1 - np.einsum("kii->ki", covariance) * precision).sum(axis=0)
            dispersion = _dispersion(regression, rows, local, used.sum(), least)
            squares = np.maximum(by_order(shapes * (coefficients**2).sum(axis=1)), 1e-200)
            before, penalties = penalties, (dispersion * by_order(used) / squares).clip(lightest, heaviest)
            if np.abs(np.log(penalties / before))[orders].max() < _SETTLED:
                break
        covariance = covariance if regression.has_fixed_curvature else _inverse(gram, precision)
        return cls(regression, blocks, coefficients, covariance, precision, dispersion)

    def without(self, rows: Observations) -> "Ridge":
        """The same model, fitted to other rows."""
        regression, precision = self.regression, self.precision
        coefficients, local = _mode(
            regression, rows, precision, self.dispersion, self.coefficients, self.covariance, tight=True
        )
        covariance = _inverse(_gram(regression, rows, local), precision)
        return Ridge(regression, self.blocks, coefficients, covariance, precision, self.dispersion)


class _Removal(NamedTuple):
    evidence: float  # minus the log p-value of the deviance that the block removes
    change: Floats  # of the coefficients
    root: Floats  # R, where the covariance loses R R'


class Elimination:
    """Takes the weakest block out, again and again. Each refit is one Newton step, which needs no rows."""

    def __init__(self, ridge: Ridge, candidates: Sequence[int]) -> None:
        """`candidates` are places among the blocks. Of two equal ones, the later goes first."""
        self._ridge, self.coefficients = ridge, ridge.coefficients
        self._spans = list(pairwise(accumulate((block.size for block in ridge.blocks), initial=0)))
        self._lost, self._rank = np.empty_like(ridge.covariance), 0
        self._queue = sorted((self._removal(place).evidence, -place) for place in candidates)

    def below(self, bar: float) -> Iterator[int]:
        """Remove blocks until each that is left has this much evidence. `coefficients` follow."""
        # Evidence grows as stand-ins leave, so it need be renewed only for the block that is next.
        while self._queue and self._queue[0][0] < bar:
            place = -heapq.heappop(self._queue)[1]
            evidence, change, root = self._removal(place)
            if evidence >= bar or (self._queue and (evidence, -place) > self._queue[0]):
                heapq.heappush(self._queue, (evidence, -place))
                continue
            self.coefficients = self.coefficients + change
            self._lost[:, self._rank : self._rank + root.shape[1]] = root
            self._rank += root.shape[1]
            yield place

    def left(self) -> list[int]:
        """The most needed first."""
        return [-place for _, place in sorted((self._removal(-at).evidence, at) for _, at in self._queue)][
            ::-1
        ]

    def _removal(self, place: int) -> _Removal:
        ridge, span, lost = self._ridge, slice(*self._spans[place]), self._lost[:, : self._rank]
        border = ridge.covariance[:, span] - lost[:, :, span].mT @ lost
        whiten = np.linalg.inv(np.linalg.cholesky(border[:, :, span]))
        root, scores = whiten @ border, whiten @ self.coefficients[span].T[:, :, None]
        change = -(root * scores).sum(axis=1).T
        # Only the likelihood counts. The penalty would have a copy stay, to carry half of the effect.
        penalty = ridge.precision @ (change * (2 * self.coefficients + change)).sum(axis=1)
        deviance = ((scores**2).sum() - penalty) / ridge.dispersion
        df = scores.size - ((root**2) @ ridge.precision).sum()
        log_p = log_chi_square_tail(np.array([deviance]), np.array([max(df, 1.0)]))[0]
        return _Removal(float(np.float32(round(-log_p, 4))), change, root)  # Rounding lets copies tie.


def _mode(
    regression: Regression,
    rows: Observations,
    precision: Floats,
    dispersion: float,
    start: Floats,
    covariance: Floats,
    *,
    tight: bool = False,
) -> tuple[Floats, Local]:
    def solve(gradient: Floats) -> Floats:
        return np.asarray(dispersion * (covariance @ gradient.T[:, :, None])[:, :, 0].T)

    scaled = rows._replace(weights=rows.weights / dispersion)
    model = Model(regression.family, [scaled], precision[:, None] / dispersion)
    point = model.mode(start, solve, _TOLERANCE / (20 if tight else 1), _STEPS * (5 if tight else 1))
    return point.coefficients, point.locals[0]


def _gram(regression: Regression, rows: Observations, local: Local) -> Floats:
    assert isinstance(rows.design, Matrix)
    return rows.design.cross(rows.design, local.curvature * rows.weights[:, None], regression.threads)


def _inverse(gram: Floats, precision: Floats) -> Floats:
    inverses = gram + np.diag(precision)
    for matrix in inverses:
        lower = np.tril(lapack.dpotri(lapack.dpotrf(matrix, lower=True)[0], lower=True)[0])
        matrix[:] = lower + np.tril(lower, -1).T
    return inverses


def _dispersion(regression: Regression, rows: Observations, local: Local, used: float, least: float) -> float:
    if regression.family.has_classes:
        return 1.0
    size = rows.weights.sum()
    estimate = (rows.weights @ local.gradient[:, 0] ** 2) / (rows.weights @ local.curvature[:, 0])
    return max(float(estimate * size / max(size - used, 1)), 1.0 if regression.is_count else least)
