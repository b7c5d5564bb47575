"""Test terms on top of a fit, in two passes over the rows: one for each direction, and one along it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from interplay._arrays import Floats
from interplay._engine.matrix import Matrix
from interplay._engine.sums import add_up
from interplay._progress import listener
from interplay._scan.adjusted.fit import Fit
from interplay._scan.adjusted.regression import Batch, matrix_of
from interplay._scan.adjusted.terms import Block, Columns, Resolution, Trial
from interplay._stats.information import ratio
from interplay._stats.score import Directions, directions, least_information, log_score_tail
from interplay._stats.tails import log_chi_square_tail, log_sidak

_HELD_VALUES = 1 << 23  # in any one array
_LEAST_EVENTS, _LEAST_ROWS = 1.0, 2.5  # that a cell needs for a parameter of its own
_HELD_BACK = 1e-3  # of one event's information
_STRIKING_EVENTS = 5.0  # So many more than were due need no other support.
# Counts are totals of groups if a row holds many events, and a cell few rows.
_MANY_EVENTS, _FEW_ROWS, _PLAUSIBLE_DISPERSION = 5.0, 20, 4.0


class Direction(NamedTuple):
    """The change of the rows' scores that a term asks for: its own block's, less what the fit can do."""

    block: Block
    own: Floats  # (the block's size, outputs)
    absorbed: Floats  # (the fit's size, outputs)


class Verdict(NamedTuple):
    log_p: float
    statistic: float
    df: int
    deviance: float  # that one Newton step promises, in the fit's unit
    strength: float  # minus the log of p, had the family's variance been trusted
    degree: int
    direction: Direction


def score_terms(fit: Fit, terms: Mapping[Columns, Sequence[Trial]]) -> dict[Columns, Verdict]:
    verdicts: dict[Columns, Verdict] = {}
    for group in in_groups(fit, terms):
        listener().advance("Testing", len(verdicts), len(terms))
        trials = [trial for columns in group for trial in terms[columns]]
        found = iter(_directions(fit, trials))
        tests = [[test for _ in terms[columns] for test in next(found)] for columns in group]
        along = iter(sums_along(fit, [test.direction for own in tests for test in own]).T)
        for columns, own in zip(group, tests, strict=True):
            verdicts[columns] = _verdict(fit, own, np.array([next(along) for _ in own]).T)
    return verdicts


def score_blocks(fit: Fit, blocks: Sequence[Block]) -> list[Verdict]:
    """Test each as a whole."""
    return list(score_terms(fit, {(at,): [Trial.whole(block)] for at, block in enumerate(blocks)}).values())


def extent(fit: Fit, blocks: Sequence[Block]) -> tuple[int, float]:
    """The parameters that a term's blocks add, and the deviance that its lower terms would remove."""
    tests = [test for (test,) in _directions(fit, [Trial.whole(block) for block in blocks])]
    return sum(test.df for test in tests), max(test.lower_deviance for test in tests)


def overlaps(fit: Fit, among: Sequence[Direction]) -> Floats:
    """The correlations of the tests along some directions."""
    products = np.zeros((len(among), len(among)))
    for batch, changes in _changes(fit, among, _HELD_VALUES // (len(among) * fit.regression.outputs)):
        rooted = (changes * np.sqrt(batch.curvature)[:, None]).swapaxes(1, 2).reshape(-1, len(among))
        products += rooted.T @ rooted
    scale = np.sqrt(products.diagonal())
    return ratio(products, np.outer(scale, scale))


def explained(fit: Fit, among: Sequence[Direction]) -> Floats:
    """How much of the score along each direction each coefficient takes, after all those before it."""
    outputs = fit.regression.outputs
    bare = [one._replace(absorbed=np.zeros_like(fit.coefficients)) for one in among]
    crossed = np.zeros((len(fit.precision), len(among) * outputs))
    for batch, changes in _changes(fit, bare, _HELD_VALUES // (len(among) * outputs)):
        crossed += batch.design.pull_back((changes * batch.curvature[:, None]).reshape(len(changes), -1))
    whitened = fit.roots @ crossed.reshape(-1, len(among), outputs).transpose(2, 0, 1)
    fitted = fit.roots @ fit.information.gram @ fit.coefficients.T[:, :, None]
    return np.asarray((whitened * fitted).sum(axis=0).T)


class _Test(NamedTuple):
    resolution: Resolution
    df: int
    lower_deviance: float  # that the lower terms, which are not tested, would remove
    direction: Direction


def in_groups(fit: Fit, terms: Mapping[Columns, Sequence[Trial]]) -> Iterator[list[Columns]]:
    """As many terms as share their passes over the rows within the memory allowed."""
    regression, group, held = fit.regression, list[Columns](), 0
    rows = max(regression.spans[0].stop, regression.response.cluster_count // regression.outputs)
    for columns, trials in terms.items():
        need = 0
        for block, resolutions in trials:
            need += regression.outputs * block.size * (len(fit.precision) + block.size)
            need += rows * (block.width + regression.outputs * len(resolutions)) // 2
        if group and held + need > _HELD_VALUES:
            yield group
            group, held = [], 0
        group.append(columns)
        held += need
    if group:
        yield group


def _directions(fit: Fit, trials: Sequence[Trial]) -> Iterator[list[_Test]]:
    blocks = [trial.block for trial in trials]
    score: Any = 0.0
    shares: Any = 0.0
    for batch in fit.batches():
        matrix = matrix_of(blocks, batch.rows)
        score += matrix.pull_back(batch.gradient)
        shares += 0.0 if batch.local.shares is None else batch.weights @ batch.local.shares
    # With these lengths for the classes' steps, they add up to the joint step where the shares are constant.
    lengths = fit.information.gram[:, 0, 0] / shares if fit.regression.outputs > 1 else np.ones(1)
    slack = fit.roots @ fit.gradient.T[:, :, None]
    borders = fit.information.borders(blocks)
    whitened = fit.roots @ np.concatenate([border.across for border in borders], axis=2)
    score = score.T - (whitened.mT @ slack)[:, :, 0]
    found = [
        _steps(fit, trial, score[:, span], border.own, whitened[:, :, span], lengths)
        for trial, span, border in zip(trials, matrix.spans, borders, strict=True)
    ]
    taken = [whitened[:, :, span] @ own.steps for span, own in zip(matrix.spans, found, strict=True)]
    absorbed = iter((fit.roots.mT @ np.concatenate(taken, axis=2)).T)
    for (block, resolutions), (steps, df, lower_deviance) in zip(trials, found, strict=True):
        yield [
            _Test(
                resolution, int(df[at]), lower_deviance, Direction(block, steps[:, :, at].T, next(absorbed))
            )
            for at, resolution in enumerate(resolutions)
        ]


def _steps(
    fit: Fit, trial: Trial, score: Floats, gram: Floats, whitened: Floats, lengths: Floats
) -> Directions:
    """The arrays, and the steps found, have an entry for each output."""
    block, regression = trial.block, fit.regression
    lower, tested = trial.flags()
    row = regression.total / regression.size
    if regression.has_fixed_curvature:
        enough, striking = _LEAST_ROWS * row, math.inf
    else:
        enough, striking = _LEAST_EVENTS * row * fit.dispersion, _STRIKING_EVENTS * row * fit.dispersion
    # What the priors hold back of a main effect is left to the columns that depend on it.
    held_back = fit.precision[0] if regression.family.scale == "identity" else fit.dispersion * _HELD_BACK
    found = []
    for own_score, own_gram, shared in zip(score, gram, whitened, strict=True):
        own = own_gram.diagonal()
        is_solid = (own >= enough - 1e-9) | (np.abs(own_score) >= striking)
        left = _with_margins(block, _with_margins(block, own_gram - shared.T @ shared).T)
        least = least_information(_with_margins(block, own), held_back)
        found.append(directions(_with_margins(block, own_score), left, least, lower, tested & is_solid))
    steps = np.array([_from_margins(block, one.steps) for one in found]) * lengths[:, None, None]
    df = np.array([one.df for one in found])
    # The classes' scores add up to zero, so one class tells nothing new.
    total_df = df.sum(axis=0) - (df.min(axis=0) if len(df) > 1 else 0)
    return Directions(steps, total_df, float(lengths @ [one.nuisance_statistic for one in found]))


def _with_margins(block: Block, by_cell: Floats) -> Floats:
    """Put the sum over a factor's levels in place of its first, to give lower terms their own columns."""
    table = by_cell.reshape(*block.shape, -1).copy()
    for axis, factor in enumerate(block.factors):
        if factor.levels is not None:
            np.moveaxis(table, axis, 0)[0] = table.sum(axis=axis)
    return table.reshape(by_cell.shape)


def _from_margins(block: Block, coefficients: Floats) -> Floats:
    """The transpose of `_with_margins`."""
    table = coefficients.reshape(*block.shape, -1).copy()
    for axis, factor in enumerate(block.factors):
        if factor.levels is not None:
            levels = np.moveaxis(table, axis, 0)
            levels[1:] += levels[0]
    return table.reshape(coefficients.shape)


def _changes(fit: Fit, among: Sequence[Direction], most_rows: int) -> Iterator[tuple[Batch, Floats]]:
    """For some rows at a time, their scores' changes: an array (rows, directions, outputs)."""
    absorbed = -np.hstack([one.absorbed for one in among])
    outputs, by_block = fit.regression.outputs, dict[Block, list[int]]()
    for index, one in enumerate(among):
        by_block.setdefault(one.block, []).append(index)
    for whole in fit.batches():
        for batch in whole.parts(most_rows):
            changes = batch.design.scores(absorbed).reshape(-1, len(among), outputs)
            for block, places in by_block.items():
                own = Matrix([block.piece(batch.rows)]).scores(np.hstack([among[at].own for at in places]))
                changes[:, _as_slice(places)] += own.reshape(-1, len(places), outputs)
            yield batch, changes


def _as_slice(places: list[int]) -> slice | list[int]:
    return slice(places[0], places[-1] + 1) if places[-1] - places[0] < len(places) else places


def sums_along(fit: Fit, among: Sequence[Direction]) -> Floats:
    """The score along each direction; its curvature; and its variance by the family, and by the residuals."""
    regression = fit.regression
    clusters = regression.response.clusters
    by_cluster = np.zeros((0 if clusters is None else regression.response.cluster_count, len(among)))
    in_step = np.zeros((len(by_cluster), len(among) * regression.outputs))  # if a cluster's rows erred as one
    score, curvature, by_family, by_residuals = np.zeros((4, len(among)))
    for batch, changes in _changes(fit, among, regression.spans[0].stop):
        weights, (_, gradient, diagonal, shares) = batch.weights, batch.local
        if shares is None:
            changes = changes[:, :, 0]
            pulls, bends, bend_weights = changes * gradient, changes * changes, weights * diagonal[:, 0]
        else:
            changes -= changes @ shares[:, :, None]
            pulls, bends = (
                (changes @ gradient[:, :, None])[:, :, 0],
                (changes**2 @ shares[:, :, None])[:, :, 0],
            )
            bend_weights = weights
        again = weights if regression.is_sampled else 1.0
        score += weights @ pulls
        curvature += bend_weights @ bends
        by_family += (bend_weights * again) @ bends
        if clusters is None:
            by_residuals += (weights * again) @ (pulls * pulls)
        else:
            add_up(clusters[batch.rows][:, None], pulls * weights[:, None], by_cluster)
            deviations = np.sqrt(diagonal if shares is None else shares) * weights[:, None]
            moved = np.atleast_3d(changes) * deviations[:, None]
            add_up(clusters[batch.rows][:, None], moved.reshape(len(weights), -1), in_step)
    by_residuals = (by_residuals + (by_cluster**2).sum(axis=0)) * _leverage(fit)
    if clusters is not None:  # A few clusters' residuals can be small by chance, or from having been fitted.
        as_one = (in_step**2).sum(axis=0).reshape(len(among), -1).sum(axis=1)
        exchangeable = by_family + fit.cluster_correlation * (as_one - by_family)
        by_residuals = np.maximum(by_residuals, exchangeable * fit.dispersion)
    # The priors count as rows, so that what they hold back of a main effect does not pass for a term.
    absorbed = np.array([one.absorbed for one in among])
    prior = np.einsum("dpk,p->d", absorbed**2, fit.precision)
    score += np.einsum("dpk,pk->d", absorbed, fit.coefficients * fit.precision[:, None])
    return np.array([score, curvature + prior, by_family + prior, by_residuals + prior * fit.dispersion])


def _leverage(fit: Fit) -> float:
    """A fit leaves less of the noise in its residuals than there is. This undoes that, on average."""
    regression = fit.regression
    of_rows = regression.size / max(fit.residual_df, 1)
    clusters, count = regression.response.clusters, regression.response.cluster_count
    if clusters is None:
        return of_rows
    return max(of_rows, count / (count - min(fit.between_clusters, count / 2)))


def _verdict(fit: Fit, tests: Sequence[_Test], sums: Floats) -> Verdict:
    score, curvature, by_family, by_residuals = sums
    df = np.array([float(test.df) for test in tests])
    trusting = ratio(score**2, by_family * fit.dispersion)
    if fit.regression.family.has_classes and fit.regression.response.clusters is None:
        # A class's variance follows from its mean, so only skew is left to allow for. A third of the way to
        # the residuals' variance lies Bernstein's bound, just short of the likelihood ratio.
        by_residuals = by_family + (by_residuals - by_family) / 3
    statistic = ratio(score**2, np.maximum(by_family * fit.dispersion, by_residuals))
    is_estimated = not fit.regression.family.has_classes and fit.regression.response.clusters is None
    residual_df = np.full(len(df), fit.residual_df if is_estimated else math.inf)
    log_p = log_score_tail(statistic, df, residual_df)
    deviance = ratio(score**2, curvature)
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
        float(strength[best]),
        test.resolution.degree,
        test.direction,
    )


def _shares(tests: Sequence[_Test]) -> Floats:
    """A resolution that tests nothing, or no more than the one before it, hands its share on."""
    shares, first = np.zeros(len(tests)), 0
    for at, test in enumerate(tests):
        if test.direction.block is not tests[first].direction.block or test.df > tests[first].df:
            first = at
        shares[first] += test.resolution.share * (test.df > 0)
    return ratio(shares, shares.sum(keepdims=True))


def _log_p_of_totals(fit: Fit, test: _Test, deviance: float) -> float | None:
    """Quasi-likelihood's F test, for counts whose cells have too few rows for a variance of their own."""
    regression = fit.regression
    if not regression.is_count or regression.is_sampled or regression.response.clusters is not None:
        return None
    if (
        regression.size >= _FEW_ROWS * test.direction.block.size
        or fit.sums.curvature < _MANY_EVENTS * regression.size
    ):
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
    if dispersion > _PLAUSIBLE_DISPERSION:
        return None
    total = df + left
    return max(
        as_poisson, float(log_score_tail(total * statistic / (statistic + left * dispersion), df, total)[0])
    )
