"""A regression on all blocks with ridge penalties, and the backward elimination of blocks from it.

Without the penalties a model of many columns overfits, and then any drop seems to cost nothing.
"""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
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

_ROUNDS, _STEPS, _TOLERANCE = 5, 4, 0.02
_PRIOR_DF = 2.0  # how many coefficients the usual penalty counts for in a block's own
# As shares of a coefficient's information. A heavier penalty would lose one weak column among much noise.
_LIGHTEST, _FIRST, _HEAVIEST = 1e-6, 0.02, 2.0
_MANY_BLOCKS = 100  # More than these overfit together, unless heavier penalties are allowed.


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
        """`least` bounds the dispersion."""
        assert isinstance(rows.design, Matrix)
        coefficients = np.zeros((rows.design.size, regression.outputs))
        local = rows.local(regression.family, coefficients)
        gram, dispersion = _gram(regression, rows, local), _dispersion(regression, rows, local, 1, least)
        penalties = _Penalties(blocks, gram, dispersion, is_linear=regression.family.scale == "identity")
        for _ in range(_ROUNDS):
            precision = penalties.precision
            covariance = _inverse(gram, precision)
            coefficients, local = _mode(regression, rows, precision, dispersion, coefficients, covariance)
            gram = gram if regression.has_fixed_curvature else _gram(regression, rows, local)
            used = (1 - np.einsum("kii->ki", covariance) * precision).sum(axis=0)
            dispersion = _dispersion(regression, rows, local, used.sum(), least)
            penalties.update(coefficients, used, dispersion)
        covariance = covariance if regression.has_fixed_curvature else _inverse(gram, precision)
        return cls(regression, blocks, coefficients, covariance, precision, dispersion)


class _Penalties:
    """One for each block, by MacKay's (1992) rule, drawn towards the other main effects' or terms'."""

    def __init__(self, blocks: Sequence[Block], gram: Floats, dispersion: float, *, is_linear: bool) -> None:
        sizes = np.array([block.size for block in blocks], np.float64)
        self._owners = np.repeat(np.arange(len(blocks)), [block.size for block in blocks])
        self._kinds = np.array([min(len(block.columns), 2) for block in blocks])
        self._shapes = np.concatenate(
            [np.broadcast_to(PRIOR_VARIANCE / block.variances, block.size) for block in blocks]
        )
        information = self._by_block(np.einsum("kii->i", gram) / self._shapes) / len(gram)
        typical = np.maximum(self._by_kind(information) / self._by_kind(sizes), 1e-9 * information[0])
        crowding = max(len(blocks) / _MANY_BLOCKS, 1) ** 2
        self._lightest, self._heaviest = _LIGHTEST * typical, _HEAVIEST * crowding * typical
        # On a log scale even the intercept needs a prior, since these rows may lack a class.
        of_intercept = 0 if is_linear else dispersion / PRIOR_VARIANCE
        self._lightest[0] = self._heaviest[0] = max(of_intercept, self._lightest[0])
        # The rule raises penalties slowly, so many blocks start by sharing a variance of one.
        first = np.maximum(_FIRST * typical, (crowding > 1) * len(blocks) * dispersion)
        self._values = first.clip(self._lightest, self._heaviest)

    @property
    def precision(self) -> Floats:
        return np.asarray(self._values[self._owners] * self._shapes)

    def update(self, coefficients: Floats, used: Floats, dispersion: float) -> None:
        """`used` is each coefficient's effective number of parameters."""
        squares = self._by_block(self._shapes * (coefficients**2).sum(axis=1)) / dispersion
        usual_variance = self._by_kind(np.ones(len(squares))) / self._by_kind(self._values)
        values = (self._by_block(used) + _PRIOR_DF) / (squares + _PRIOR_DF * usual_variance)
        self._values = values.clip(self._lightest, self._heaviest)

    def _by_block(self, values: Floats) -> Floats:
        return np.bincount(self._owners, values).astype(np.float64)

    def _by_kind(self, values: Floats) -> Floats:
        """For each block, the sum over the blocks of its kind."""
        return np.asarray(np.bincount(self._kinds, values)[self._kinds], np.float64)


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

    def below(self, bar: float) -> Iterator[tuple[int, float]]:
        """Remove the blocks with less evidence, and give the place and evidence of each."""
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
            yield place, evidence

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
) -> tuple[Floats, Local]:
    def solve(gradient: Floats) -> Floats:
        return np.asarray(dispersion * (covariance @ gradient.T[:, :, None])[:, :, 0].T)

    scaled = rows._replace(weights=rows.weights / dispersion)
    model = Model(regression.family, [scaled], precision[:, None] / dispersion)
    point = model.mode(start, solve, _TOLERANCE, _STEPS)
    return point.coefficients, point.locals[0]


def _gram(regression: Regression, rows: Observations, local: Local) -> Floats:
    assert isinstance(rows.design, Matrix)
    return rows.design.cross(rows.design, local.curvature * rows.weights[:, None], regression.threads)


def _inverse(gram: Floats, precision: Floats) -> Floats:
    inverses, is_lower = gram.copy(), np.tri(len(precision), dtype=bool)
    for matrix in inverses:
        matrix.flat[:: len(matrix) + 1] += precision
        # LAPACK works in place on the transpose, whose upper triangle is our lower one.
        lower = lapack.dpotri(lapack.dpotrf(matrix.T, clean=False, overwrite_a=True)[0], overwrite_c=True)[
            0
        ].T
        matrix[:] = np.where(is_lower, lower, lower.T)
    return inverses


def _dispersion(regression: Regression, rows: Observations, local: Local, used: float, least: float) -> float:
    if regression.family.has_classes:
        return 1.0
    size = rows.weights.sum()
    estimate = (rows.weights @ local.gradient[:, 0] ** 2) / (rows.weights @ local.curvature[:, 0])
    return max(float(estimate * size / max(size - used, 1)), 1.0 if regression.is_count else least)
