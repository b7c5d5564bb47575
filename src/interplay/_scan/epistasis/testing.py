"""The two score tests of a pair of SNPs, additive x additive and genotypic, with tails that hold far out.

docs/genetics.md gives the method. Many pairs are tested at once from the sums in their cells. The few that
could be findings are tested again person by person, on top of more.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri_exp

from interplay._arrays import Flags, Floats, Integers
from interplay._scan.epistasis.null import CellSums, Null
from interplay._stats.information import ratio
from interplay._stats.saddlepoint import share_of_statistic
from interplay._stats.score import directions, least_information, log_score_tail
from interplay._stats.tails import log_chi_square_tail, log_sidak

_A, _B = np.divmod(np.arange(9.0), 3)
# Functions of the nine cells: both SNPs' main effects, and their products, the additive one first.
MAIN_EFFECTS = np.column_stack([np.ones(9), _A, _B, _A == 1, _B == 1])
PRODUCTS = np.column_stack([_A * _B, _A * (_B == 1), (_A == 1) * _B, (_A == 1) & (_B == 1)])
_BOTH = np.hstack([MAIN_EFFECTS, PRODUCTS])
_SHARES = np.array([0.75, 0.25])  # of the error rate
_CENTRAL = 3.0  # Below this statistic every law is nearly normal.
_OVERFIT = 1.3  # A logistic fit's tests are inflated by about this power of a linear fit's leverage.
_VALUES_AT_ONCE = 1 << 21


class Scores(NamedTuple):
    """The additive and the genotypic test of some pairs, before any guard."""

    steps: Floats  # (pairs, 4, 2): one Newton step in the `PRODUCTS`
    deviance: Floats  # (pairs, 2): what that promises
    df: Floats
    explained: Floats  # (pairs,): the deviance of what is allowed for beside the fit


class Tests(NamedTuple):
    log_p: Floats  # of both tests together
    each_log_p: Floats  # (pairs, 2)
    deviance: Floats  # with `df`, of the surer test
    df: Integers
    strength: Floats  # minus the log of p without the guards, which can tell strong from very strong


def tests_by_cells(null: Null, pairs: Integers, inflation: float) -> Tests:
    step, found = max(_VALUES_AT_ONCE // 16 // (null.basis.shape[1] + 20), 1), []
    for part in np.split(pairs, range(step, len(pairs), step)):
        sums = null.sums(part).called()
        found.append(_guarded(null, sums, _scores(sums), inflation))
    return Tests(*map(np.concatenate, zip(*found, strict=True)))


def tests_in_full(null: Null, pair: tuple[int, ...], beside: Floats, inflation: float) -> Tests:
    """`beside` has more columns to allow for, (people, any)."""
    own = np.vstack([_BOTH, np.zeros(9)])[null.calls.cells(*pair)]
    columns = null.whitened(np.hstack([beside, own]))
    gram, shared = columns.T @ columns, null.white_basis.T @ columns
    score, places = null.white_residuals @ columns, np.arange(-len(gram), 0)
    least = least_information(gram.diagonal(), 0) * (1 if null.kinship is None else 100)  # single precision
    tested = np.array([places == -4, places >= -4])
    steps, df, explained = directions(score, gram - shared.T @ shared, least, places < -4, tested)
    scores = Scores(
        steps[None, -4:], (score @ steps)[None], df[None].astype(np.float64), np.array([explained])
    )
    return _guarded(null, null.sums(np.array([pair])).called(), scores, inflation)


def chi_squares(log_p: Floats) -> Floats:
    """Of one degree of freedom, for the pairs that could be tested."""
    return np.asarray(ndtri_exp(log_p[log_p < 0] - np.log(2)) ** 2)


def solved(matrices: Floats, right: Floats, own: Floats) -> tuple[Floats, Flags]:
    """Solve many small positive semi-definite systems, on the columns that the earlier ones leave free.

    `own` is each column's information before anything was projected out.
    """
    size, least = matrices.shape[1], least_information(own, 0)
    both, is_free = np.concatenate([matrices, right], axis=2), np.empty(own.shape, np.bool_)
    for at in range(size):
        is_free[:, at] = both[:, at, at] > least[:, at]
        row = both[:, at] / np.where(is_free[:, at], both[:, at, at], np.inf)[:, None]
        both -= both[:, :, at, None] * row[:, None]
        both[:, at] = row
    return both[:, :, size:], is_free


def departures(weights: Floats, values: Floats) -> Floats:
    """What the main effects leave of some `values` (pairs, 9, any) of the cells."""
    weighted = MAIN_EFFECTS.T * weights[:, None]
    fitted, _ = solved(weighted @ MAIN_EFFECTS, weighted @ values, weights @ MAIN_EFFECTS**2)
    return np.asarray(values - MAIN_EFFECTS @ fitted)


def _scores(sums: CellSums) -> Scores:
    information, score, own = sums.information(_BOTH), (sums.score @ _BOTH)[..., None], sums.weight @ _BOTH**2
    right = np.concatenate([information[:, :, 5:], score], axis=2)
    taken, _ = solved(information[:, :5, :5], right[:, :5], own[:, :5])
    left = right[:, 5:] - information[:, 5:, :5] @ taken
    steps, df = np.zeros((len(own), 4, 2)), np.empty((len(own), 2))
    for test, size in enumerate((1, 4)):
        step, is_free = solved(left[:, :size, :size], left[:, :size, 4:], own[:, 5 : 5 + size])
        steps[:, :size, test], df[:, test] = step[..., 0], is_free.sum(axis=1)
    return Scores(
        steps, (steps * left[..., 4:]).sum(axis=1), df, (taken[..., 4] * score[:, :5, 0]).sum(axis=1)
    )


def _guarded(null: Null, sums: CellSums, scores: Scores, inflation: float) -> Tests:
    """Uneven noise and a heavy tail can weaken a test, and never strengthen it."""
    df, deviance = scores.df, np.maximum(scores.deviance, 0)
    free = max(null.free - 4.0, 1.0) if null.has_dispersion else np.inf
    if null.has_dispersion:
        trusting = deviance * free / np.maximum(null.squares - scores.explained, 1e-9 * null.squares)[:, None]
    else:
        trusting = deviance * (null.free / null.calls.people) ** _OVERFIT
    along = departures(sums.weight, PRODUCTS @ scores.steps).mT  # (pairs, 2, 9)
    variances = along**2 * sums.weight[:, None]
    total = variances.sum(axis=2, keepdims=True)
    statistic = trusting / inflation
    if not null.is_binary:
        statistic /= _excess_variance(null, sums, ratio(variances, total))
    far = np.nonzero((statistic > _CENTRAL) & (total[..., 0] > 0))
    along = along[far] / np.sqrt(total[far])
    statistic[far] *= _share_in_the_tail(
        null, CellSums(*(own[far[0]] for own in sums)), along, statistic[far]
    )

    each = log_score_tail(statistic.ravel(), df.ravel(), np.full(df.size, free)).reshape(df.shape)
    # A test that has nothing to test, or no more than the other, hands its share on.
    shares = _SHARES * (np.diff(df, prepend=0) > 0)
    shares = ratio(shares, shares.sum(axis=1, keepdims=True))
    log_p, strengths = log_sidak(each, shares), -log_sidak(log_chi_square_tail(trusting, df), shares)
    surer = np.arange(len(df)), log_p.argmin(axis=1)
    return Tests(log_p[surer], each, deviance[surer], df[surer].astype(np.int64), strengths.max(axis=1))


def _share_in_the_tail(null: Null, sums: CellSums, along: Floats, statistic: Floats) -> Floats:
    """A cell of cases and controls counts as so many alike people, with its score's variance and skew."""
    z = np.sqrt(statistic)
    if not null.is_binary:
        weights = along * np.sqrt(ratio(sums.weight, sums.people))
        return share_of_statistic(z, weights, sums.people, null.cumulants)
    chances = ratio(sums.fitted, sums.weight).clip(1e-9, 1 - 1e-9)
    each = chances * (1 - chances)
    return share_of_statistic(z, along * np.sqrt(each), sums.weight / each, chances)


def _excess_variance(null: Null, sums: CellSums, shares: Floats) -> Floats:
    """By what factor the noise is larger in the cells that carry each test, by its `shares` (pairs, 2, 9).

    Each estimate counts only as far as it stands out from its own error, or it would cost power.
    """
    of_sizes, of_squares = null.unevenness
    people, sizes = (own.reshape(-1, 3, 3) for own in (sums.people, sums.sizes))
    first, second = (_spreads(people.sum(axis), sizes.sum(axis), of_sizes) for axis in (2, 1))
    cells = (first[..., None] * second[..., None, :]).reshape(-1, 2, 9) ** 2
    overall = ratio(cells @ sums.people[..., None], sums.people.sum(axis=1)[:, None, None])
    by_margins = np.maximum((shares @ ratio(cells, overall).mT).max(axis=2), 1)

    free = np.maximum(sums.people - 1, 0)
    within = ratio(sums.squares - ratio(sums.residuals**2, sums.people), free) / np.mean(null.residuals**2)
    known = shares * (free > 0)[:, None]
    excess = np.maximum((known * (within[:, None] - by_margins[..., None])).sum(axis=2), 0)
    error = of_squares * by_margins**2 * ratio(known**2, free[:, None]).sum(axis=2)
    return np.asarray(by_margins + excess * _belief(ratio(excess**2, error), 4))


def _spreads(people: Floats, sizes: Floats, unevenness: float) -> Floats:
    """The noise's size at one SNP's genotypes, by Levene's means and by their trend: (pairs, 2, 3)."""
    total = people.sum(axis=1, keepdims=True)
    excess = (ratio(ratio(sizes, people), ratio(sizes.sum(axis=1, keepdims=True), total)) - 1) * (people > 0)
    copies = np.arange(3) - ratio((people * np.arange(3)).sum(axis=1, keepdims=True), total)
    spread, pull, whole = (
        (people * own).sum(axis=1, keepdims=True) for own in (copies**2, copies * excess, excess**2)
    )
    slope = ratio(pull, spread)
    by_means = 1 + excess * _belief(whole / unevenness, 6)
    by_trend = np.maximum(1 + slope * _belief(slope * pull / unevenness, 4) * copies, 0)
    return np.stack([by_means, by_trend], axis=1)


def _belief(statistic: Floats, bar: float) -> Floats:
    """Zero up to the bar, and soon one beyond it."""
    return np.asarray(1 - (bar / np.maximum(statistic, bar)) ** 2)
