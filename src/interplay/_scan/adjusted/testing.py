"""Test terms on top of a fit: sum the residuals along each direction, and judge that sum by its variance."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from interplay._arrays import Floats, in_runs
from interplay._engine.sums import add_up
from interplay._progress import listener
from interplay._scan.adjusted.directions import ARRAY_VALUES, Direction, Test, row_changes, tests_of
from interplay._scan.adjusted.fit import Fit
from interplay._scan.adjusted.terms import INTERCEPT, Block, Columns, Trial
from interplay._stats.information import ratio
from interplay._stats.score import bennett, log_score_tail, student
from interplay._stats.tails import log_chi_square_tail, log_sidak
from interplay._threads import run_in_order

# Counts are totals of groups if a row holds many events, and a cell few rows.
_MANY_EVENTS, _FEW_ROWS, PLAUSIBLE_DISPERSION = 5.0, 20, 5.0
_STEPS_AT_ONCE = 64
_ROWS_WORTH_THREADS, _TERMS_A_PART, _MOST_PARTS = 5000, 6, 4
_OVERFIT = 1.3  # A logistic fit's tests are inflated by about this power of a linear fit's leverage.


class Verdict(NamedTuple):
    log_p: float
    statistic: float
    df: int
    deviance: float  # that one Newton step promises, in the fit's unit
    inflation: float  # of the noise along its direction, beside the family's
    strength: float  # minus the log of p, had the family's variance been trusted
    degree: int
    direction: Direction


class Along(NamedTuple):
    """Sums along some directions. A *unit* is a cluster, or else a row."""

    score: Floats
    curvature: Floats
    by_family: Floats  # the score's variance at a dispersion of one, were the rows independent
    by_model: Floats  # the same with the dispersion, and with equal correlation within clusters
    by_residuals: Floats  # the sandwich
    after_step: Floats  # the sandwich of the residuals that the term would leave
    units: Floats  # how many units carry the direction, in effect


def score_terms(fit: Fit, terms: Mapping[Columns, Sequence[Trial]]) -> dict[Columns, Verdict]:
    def scored(part: Sequence[Columns]) -> dict[Columns, Verdict]:
        found = iter(tests_of(fit, [trial for columns in part for trial in terms[columns]]))
        tests = [[test for _ in terms[columns] for test in next(found)] for columns in part]
        along = iter(np.transpose(sums_along(fit, [test.direction for own in tests for test in own])))
        return {
            columns: _verdict(fit, own, Along(*np.transpose([next(along) for _ in own])))
            for columns, own in zip(part, tests, strict=True)
        }

    verdicts: dict[Columns, Verdict] = {}
    for group in in_groups(fit, terms):
        listener().advance("Testing", len(verdicts), len(terms))
        # The parts do not depend on the threads, so neither does any rounding.
        is_shared = fit.estimate.design.is_held and fit.regression.rows >= _ROWS_WORTH_THREADS
        count = min(max(len(group) // _TERMS_A_PART // 2 * 2, 1), _MOST_PARTS) if is_shared else 1
        parts = [group[len(group) * at // count : len(group) * (at + 1) // count] for at in range(count)]
        for own in run_in_order(scored, parts, min(fit.regression.threads, count)):
            verdicts |= own
    return verdicts


def score_blocks(fit: Fit, blocks: Sequence[Block]) -> list[Verdict]:
    """Test each as a whole."""
    return list(score_terms(fit, {(at,): [Trial.whole(block)] for at, block in enumerate(blocks)}).values())


def in_groups(fit: Fit, terms: Mapping[Columns, Sequence[Trial]]) -> Iterator[list[Columns]]:
    """As many terms as share their passes over the rows within the memory allowed."""
    regression = fit.regression
    rows = max(regression.spans[0].stop, regression.response.cluster_count // regression.outputs)

    def values(columns: Columns) -> int:
        return sum(
            regression.outputs * block.size * (len(fit.precision) + block.size)
            + rows * (block.width + regression.outputs * len(resolutions)) // 2
            for block, resolutions in terms[columns]
        )

    return in_runs(terms, values, ARRAY_VALUES)


def sums_along(fit: Fit, among: Sequence[Direction]) -> Along:
    regression = fit.regression
    clusters = regression.response.clusters
    count = 0 if clusters is None else regression.response.cluster_count
    cluster_pulls, cluster_bends = np.zeros((2, count, len(among)))
    in_step = np.zeros((count, len(among) * regression.outputs))  # if a cluster's rows erred as one
    score, curvature, by_family = np.zeros((3, len(among)))
    products = np.zeros((3, len(among)))  # over the units: pull squared, pull times bend, and bend squared
    for batch, changes in row_changes(fit, among, regression.spans[0].stop):
        weights, (_, _, diagonal, shares) = batch.weights, batch.local
        pulls, bends = batch.local.along(changes)
        twice = weights**2 if regression.is_sampled else weights
        score += weights @ pulls
        curvature += weights @ bends
        by_family += twice @ bends
        if clusters is None:
            products += _products(pulls, bends, twice)
        else:
            own = clusters[batch.rows].astype(np.uint32)[:, None], np.ones((len(weights), 1), np.float32), 1
            add_up(*own, pulls * weights[:, None], cluster_pulls)
            add_up(*own, bends * weights[:, None], cluster_bends)
            deviations = np.sqrt(diagonal if shares is None else shares) * weights[:, None]
            add_up(*own, (changes * deviations[:, None]).reshape(len(weights), -1), in_step)
    squares, crossed, bent = products + _products(cluster_pulls, cluster_bends, np.ones(count))
    step, units = ratio(score, curvature), ratio(curvature**2, bent)
    after_step = np.maximum(squares - 2 * step * crossed + step**2 * bent, 0)
    by_model = by_family
    if clusters is not None:
        as_one = (in_step**2).sum(axis=0).reshape(len(among), -1).sum(axis=1)
        by_model = by_family + fit.cluster_correlation * (as_one - by_family)
    # The priors count as rows, so that what they hold back of a main effect does not pass for a term.
    absorbed = np.array([one.absorbed for one in among])
    prior = np.einsum("dpk,p->d", absorbed**2, fit.precision)
    score += np.einsum("dpk,pk->d", absorbed, fit.coefficients * fit.precision[:, None])
    sandwiches = (own * leverage_of(fit) + prior * fit.dispersion for own in (squares, after_step))
    return Along(
        score,
        curvature + prior,
        by_family + prior,
        (by_model + prior) * fit.dispersion,
        next(sandwiches),
        next(sandwiches),
        units,
    )


def along_steps(fit: Fit, steps: Floats) -> Along:
    """For a fit of one output: along some changes of its own coefficients, (steps, the fit's size)."""
    among = [Direction(INTERCEPT, np.zeros((1, 1)), step[:, None]) for step in steps]
    most = max(min(ARRAY_VALUES // fit.regression.spans[0].stop, _STEPS_AT_ONCE), 1)
    sums = [np.array(sums_along(fit, among[first : first + most])) for first in range(0, len(among), most)]
    return Along(*np.hstack([np.zeros((len(Along._fields), 0)), *sums]))


def _products(pulls: Floats, bends: Floats, weights: Floats) -> Floats:
    pairs = (pulls, pulls), (pulls, bends), (bends, bends)
    return np.array([weights @ (one * other) for one, other in pairs])


def leverage_of(fit: Fit) -> float:
    """A fit leaves less of the noise in its residuals than there is. This undoes that, on average."""
    regression = fit.regression
    of_rows = regression.size / max(fit.residual_df, 1)
    clusters, count = regression.response.clusters, regression.response.cluster_count
    if clusters is None:
        return of_rows
    return max(of_rows, count / (count - min(fit.between_clusters, count / 2)))


def _verdict(fit: Fit, tests: Sequence[Test], along: Along) -> Verdict:
    df, squared = np.array([float(test.df) for test in tests]), along.score**2
    trusting, deviance = ratio(squared, along.by_family * fit.dispersion), ratio(squared, along.curvature)
    statistic, log_p = _statistic(fit, along, df)
    for at, test in enumerate(tests):
        if (of_totals := _log_p_of_totals(fit, test, deviance[at])) is not None:
            statistic[at], log_p[at] = trusting[at], of_totals
    shares = _shares(tests)
    log_p, strength = log_sidak(log_p, shares), -log_sidak(log_chi_square_tail(trusting, df), shares)
    # A sandwich cannot tell strong from very strong, so the family's own statistic picks the resolution.
    best = int(np.where(log_p <= log_p.min() / 2, strength.round(9), -1).argmax())
    test = tests[best]
    return Verdict(
        float(log_p.min()),
        float(statistic[best]),
        test.df,
        float(deviance[best]) if test.df else 0.0,
        max(float(ratio(along.after_step, along.by_model)[best]), 1.0),
        float(strength[best]),
        test.resolution.degree,
        test.direction,
    )


def _statistic(fit: Fit, along: Along, df: Floats) -> tuple[Floats, Floats]:
    """With its log p-value. The residuals can weaken the family's own test, and never strengthen it."""
    regression, squared = fit.regression, along.score**2
    is_clustered = regression.response.clusters is not None
    by_model = ratio(squared, along.by_model)
    if regression.family.has_classes and not is_clustered:
        # A class's variance follows from its mean, so only skew is left to allow for.
        # But many parameters for the rows fit the probabilities too surely, which makes that variance small.
        leverage = leverage_of(fit)
        excess = ratio(along.by_residuals / leverage, along.by_model) - 1
        statistic = by_model * bennett(excess) / leverage**_OVERFIT
        return statistic, log_chi_square_tail(statistic, df)
    if regression.response.times is not None:  # Hazards are overfitted as probabilities are.
        by_model = by_model / leverage_of(fit) ** _OVERFIT
    residual_df = np.full(len(df), math.inf if is_clustered else fit.residual_df)
    # A strong term swells the very residuals that judge it, so those that it would leave get a say too.
    before = ratio(squared, along.by_residuals)
    after = student(ratio(squared, np.maximum(along.after_step, 1e-12 * squared)), along.units)
    by_residuals = np.minimum(log_score_tail(before, df, residual_df), log_chi_square_tail(after, df))
    log_p = np.maximum(log_score_tail(by_model, df, residual_df), by_residuals)
    return np.minimum(by_model, np.maximum(before, after)), log_p


def are_totals(fit: Fit) -> bool:
    """Whether the rows are counts of many events each."""
    regression = fit.regression
    is_plain = regression.is_count and not regression.is_sampled and regression.response.clusters is None
    return is_plain and fit.sums.curvature >= _MANY_EVENTS * regression.size


def _shares(tests: Sequence[Test]) -> Floats:
    """A resolution that tests nothing, or no more than the one before it, hands its share on."""
    shares, first = np.zeros(len(tests)), 0
    for at, test in enumerate(tests):
        if test.direction.block is not tests[first].direction.block or test.df > tests[first].df:
            first = at
        shares[first] += test.resolution.share * (test.df > 0)
    return ratio(shares, shares.sum(keepdims=True))


def _log_p_of_totals(fit: Fit, test: Test, deviance: float) -> float | None:
    """Quasi-likelihood's F test, for counts whose cells have too few rows for a variance of their own."""
    regression = fit.regression
    if not are_totals(fit) or regression.size >= _FEW_ROWS * test.direction.block.size:
        return None
    df, statistic = np.array([float(test.df)]), np.array([deviance])
    as_poisson = float(log_chi_square_tail(statistic, df)[0])
    lower_df = 0 if len(fit.blocks) > 1 else test.direction.block.size - test.df - 1
    left = round(fit.residual_df) - test.df - lower_df
    if left < 1:
        return as_poisson
    # Extra variance shows most in the large rows, which the ratio of sums heeds more than Pearson's mean.
    growth = max(fit.sums.squares / fit.sums.curvature * regression.size / max(fit.sums.pearson, 1e-300), 1)
    dispersion = max((fit.sums.pearson - deviance - test.lower_deviance) / left * growth, 1)
    if dispersion > PLAUSIBLE_DISPERSION:
        return None
    total = df + left
    return max(
        as_poisson, float(log_score_tail(total * statistic / (statistic + left * dispersion), df, total)[0])
    )
