"""Contrasts of a plain maximum-likelihood fit, with the intervals that statistics packages give them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from interplay._arrays import Flags, Floats
from interplay._scan.adjusted.directions import ARRAY_VALUES
from interplay._scan.adjusted.fit import RIDGE, Fit
from interplay._scan.adjusted.information import Information
from interplay._scan.adjusted.regression import Design, Estimate, Regression
from interplay._scan.adjusted.terms import Block
from interplay._scan.adjusted.testing import along_steps, are_totals, leverage_of
from interplay._stats.families import FAMILIES

# An estimate that the rows cannot tell owes its variance to the ridge: all of it, or a twentieth where the
# likelihood only runs off to infinity. Any other owes it next to nothing.
_RIDGE_SHARE = 1e-3
_VAGUE = 100  # a variance of a logarithm. Where all rows are separated, the ridge vanishes with them.
_FEW_UNITS, _VERY_FEW_UNITS = 50, 10
_MUCH_LEVERAGE = 1.1


class Estimates(NamedTuple):
    """Differences, or ratios. They are NaN where the rows cannot tell them."""

    estimate: Floats
    low: Floats
    high: Floats


def estimated(fit: Fit, contrasts: Floats, scale: float = 1) -> Estimates:
    """`contrasts` is (contrasts, first coefficients). `scale` multiplies them, on the link's scale."""
    regression = fit.regression
    contrasts = np.pad(contrasts, ((0, 0), (0, len(fit.precision) - contrasts.shape[1])))
    steps = _steps(fit, contrasts)
    is_told = _is_told(contrasts, steps, fit.precision)
    if regression.family.scale != "identity":
        is_told &= (contrasts * steps).sum(axis=1) * fit.dispersion < _VAGUE
    centre, reach = np.where(is_told, contrasts @ fit.coefficients[:, 0], np.nan), np.zeros(len(contrasts))
    reach[is_told] = _reach(fit, steps[is_told])
    centre, reach = centre * scale * regression.unit, reach * abs(scale) * regression.unit
    ends = np.array([centre, centre - reach, centre + reach])
    return Estimates(*(ends if regression.family.scale == "identity" else FAMILIES["poisson"].mean(ends)))


def in_the_way(
    regression: Regression, own: Sequence[Block], others: Sequence[Block], contrasts: Floats
) -> Block | None:
    """The block among `others` that cannot stay the same while most of the contrasts move, if there is one.

    The contrasts are of the `own` blocks.
    """
    design = Design(regression, [*own, *others])
    gram, size = Information.of(Estimate(design, np.zeros((design.size, 1)))).gram[0], contrasts.shape[1]
    ridge = np.full(len(gram), RIDGE * gram[0, 0])
    alone = np.linalg.solve(gram[:size, :size] + np.diag(ridge[:size]), contrasts.T).T
    told = np.pad(contrasts[_is_told(contrasts, alone, ridge[:size])], ((0, 0), (0, len(gram) - size)))
    steps = np.linalg.solve(gram + np.diag(ridge), told.T).T
    lost = steps[~_is_told(told, steps, ridge)]
    if 2 * len(lost) < max(len(told), 1):
        return None

    def variance(block: Block) -> float:
        span = design.spans[block]
        squares = (lost[:, span] @ gram[span, span] * lost[:, span]).sum()
        return float(np.float32(squares - ((lost[:, span] @ gram[span, 0]) ** 2).sum() / gram[0, 0]))

    return max(others, key=variance)


def _is_told(contrasts: Floats, steps: Floats, ridge: Floats) -> Flags:
    return np.asarray(steps**2 @ ridge < _RIDGE_SHARE * (contrasts * steps).sum(axis=1))


def _steps(fit: Fit, contrasts: Floats) -> Floats:
    """The inverse of the information times each contrast."""
    if fit.regression.response.times is None:
        return np.asarray(contrasts @ fit.roots[0].T @ fit.roots[0])
    # The fit's own matrix takes the baseline hazard as known.
    (batch,), identity = fit.batches(), np.eye(len(fit.precision))
    parts = np.array_split(
        identity, min(1 + len(identity) * fit.regression.rows // ARRAY_VALUES, len(identity)), 1
    )
    bent = (batch.local.hessian_times(batch.design.scores(part)) * batch.weights[:, None] for part in parts)
    information = np.hstack([batch.design.pull_back(own) for own in bent])
    return np.asarray(np.linalg.solve(information + np.diag(fit.precision), contrasts.T).T)


def _reach(fit: Fit, steps: Floats) -> Floats:
    """Half the width of each 95% interval. docs/effects.md gives the rules, with statsmodels' names."""
    regression, along, leverage = fit.regression, along_steps(fit, steps), leverage_of(fit)
    response, family = regression.response, regression.family
    rows, clusters = response.count, response.cluster_count
    residual_df = max(rows - round(fit.parameters), 1)
    is_plain = not clusters and not regression.is_sampled
    if is_plain and (family.has_classes or response.times is not None):
        return np.asarray(stdtrit(np.inf, 0.975) * np.sqrt(along.by_family))
    if clusters:
        factor, freedom = clusters / (clusters - 1) * (rows - 1) / residual_df, clusters - 1.0
    else:
        factor, freedom = (rows / residual_df, residual_df) if family.scale == "identity" else (1.0, np.inf)
    reach = stdtrit(freedom, 0.975) * np.sqrt(along.by_residuals / leverage * factor)
    # Those rules hold for many rows or clusters. Few have residuals that are too small, and that vary much.
    units = np.maximum(along.units, 2)
    variance = np.maximum(
        along.by_residuals * units / (units - 1), along.by_model * (units < _VERY_FEW_UNITS)
    )
    of_few = stdtrit(np.minimum(units - 1, residual_df), 0.975) * np.sqrt(variance)
    reach = np.where(
        (units < _FEW_UNITS) | (leverage > _MUCH_LEVERAGE * factor), np.maximum(of_few, reach), reach
    )
    if are_totals(fit):  # A few rows of many events each have quasi-likelihood's variance, as in the scan.
        quantile = stdtrit(residual_df if fit.dispersion > 1 else np.inf, 0.975)
        reach = np.where(units < _VERY_FEW_UNITS, quantile * np.sqrt(along.by_model), reach)
    if is_plain and regression.is_count:
        reach = np.maximum(reach, stdtrit(np.inf, 0.975) * np.sqrt(along.by_family))
    return np.asarray(reach)
