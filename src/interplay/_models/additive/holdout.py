"""What each term is worth on rows that were held out, and its test.

Nothing is fitted again. To Laplace's approximation, dropping a term and leaving out a row or a cluster are
both one linear solve, which for a Gaussian target is exact.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.sparse import csr_array
from scipy.special import chdtrc

from interplay._arrays import Floats, Integers, Shares
from interplay._data.table import spans_of
from interplay._models.additive import sandwich
from interplay._models.additive.posterior import Posterior

_MOST_VALUES = 1 << 26  # rows times coefficients times outputs
# In nats, where the noise is estimated: the rows that chose a term flatter it, even when left out in turn.
_LEAST_GAIN = 2.0
_MOST_LEVERAGE = 0.999
_AT_ONCE = 64


class Verdict(NamedTuple):
    gain: float  # the held-out deviance that the term removes, as a share of that of the intercept alone
    holds: bool  # whether a gain is left without the two cases or clusters that give most of it
    p: float  # of Wald's test


def verdicts(posterior: Posterior, terms: Sequence[Integers]) -> list[Verdict]:
    """Each term is given by the places of its coefficients."""
    scores, local, weights = posterior.scores(), posterior.local, posterior.weights
    factors = posterior.inverse_factors
    is_exact = len(scores) * factors[..., 0].size <= _MOST_VALUES
    whitened = [_in_rows(posterior, own.T) for own in factors] if is_exact else []
    cases = posterior.cases
    pulls = (posterior.row_weights / cases)[:, None]
    leave_out = _leaving_out(posterior.clusters, whitened)

    def losses(shift: Floats, absent: Sequence[Shares]) -> Floats:
        gradient = local.gradient - local.hessian_times(shift)
        left_out = leave_out(gradient * pulls, local.curvature * pulls, absent) if is_exact else 0
        return posterior.family.local(posterior.target, scores + shift - left_out).loss

    with_all = losses(np.zeros_like(scores), [own[:, :0] for own in whitened])
    at_first = posterior.family.local(posterior.target, posterior.offset + 0 * scores).loss
    total, found = float(weights @ at_first) + 1e-300, []
    for places in terms:
        change, absent, statistic, shares = np.zeros_like(posterior.coefficients), [], 0.0, []
        for output, factor in enumerate(factors):
            basis, root = np.linalg.qr(factor[:, places])
            size = solve_triangular(root, posterior.coefficients[places, output], trans="T")
            change[:, output], statistic = -factor.T @ (basis @ size), statistic + size @ size
            shares.append(
                1 - np.linalg.svd(root * np.sqrt(posterior.precision[places]), compute_uv=False) ** 2
            )
            absent += [_in_rows(posterior, factor.T @ basis)] if is_exact else []
        used = np.concatenate(shares).clip(
            1e-12
        )  # how far the rows, and not the prior, decide each direction
        shift = posterior.design.scores(change)
        gains = (losses(shift, absent) - with_all) * weights
        # With so many rows, none has much leverage, and each parameter flatters the fit by one nat.
        flattery = 0.0 if is_exact else used.sum() * posterior.dispersion
        trusted = _without_best_two(gains * posterior.trust, cases, posterior.clusters)
        # The statistic is a weighted sum of chi-squares, taken by Satterthwaite's approximation.
        spread = used @ used / used.sum()
        if sandwich.is_needed(posterior):  # Without the term, since it has taken up its own residuals.
            statistic /= max(
                sandwich.inflation(posterior, local.gradient - local.hessian_times(shift), shift), 1
            )
        p = float(chdtrc(used.sum() / spread, statistic / spread))
        least = _LEAST_GAIN * posterior.dispersion * sandwich.is_needed(posterior)
        holds = gains.sum() > flattery and trusted > flattery + least
        found.append(Verdict(min((gains.sum() - flattery) / total, 1.0), bool(holds), p))
    return found


def _in_rows(posterior: Posterior, directions: Floats) -> Shares:
    """The scores of a few directions at a time, whose tables then stay in the cache."""
    found = np.empty((len(posterior.weights), directions.shape[1]), np.float32)
    for own in spans_of(directions.shape[1], _AT_ONCE):
        found[:, own] = posterior.design.scores(np.ascontiguousarray(directions[:, own]))
    return found


def _leaving_out(
    clusters: Integers | None, whitened: Sequence[Shares]
) -> Callable[[Floats, Floats, Sequence[Shares]], Floats]:
    """How far each row's score moves when it is left out, given its pull, curvature and absent term."""
    if clusters is None:
        leverages = [np.einsum("ij,ij->i", own, own) for own in whitened]

        def of_rows(pulls: Floats, curvatures: Floats, absent: Sequence[Shares]) -> Floats:
            left = np.column_stack(
                [own - np.einsum("ij,ij->i", less, less) for own, less in zip(leverages, absent, strict=True)]
            )
            return np.asarray(left * pulls / (1 - np.minimum(left * curvatures, _MOST_LEVERAGE)))

        return of_rows

    def of_clusters(pulls: Floats, curvatures: Floats, absent: Sequence[Shares]) -> Floats:
        """A cluster's leverage is taken along its own pull, which is exact if its rows are alike."""
        moves = np.empty_like(pulls)
        for output, (pull, curvature) in enumerate(zip(pulls.T, curvatures.T, strict=True)):
            summing = csr_array((pull, (clusters, np.arange(len(pull)))))
            whole, less = (
                np.einsum("ij,ij->i", own, (summing @ own)[clusters])
                for own in (whitened[output], absent[output])
            )
            move = whole - less
            leverage = np.bincount(clusters, curvature * move**2) / (
                np.bincount(clusters, pull * move) + 1e-300
            )
            moves[:, output] = move / (1 - leverage.clip(0, _MOST_LEVERAGE))[clusters]
        return moves

    return of_clusters


def _without_best_two(gains: Floats, cases: Floats, clusters: Integers | None) -> float:
    if clusters is not None:
        gains = np.bincount(clusters, gains).astype(np.float64)
        cases = np.ones(len(gains))
    best = np.argsort(-gains / cases)[:2]
    taken = np.diff(np.minimum(np.cumsum([0, *cases[best]]), 2))
    return float(gains.sum() - taken @ (gains / cases)[best])
