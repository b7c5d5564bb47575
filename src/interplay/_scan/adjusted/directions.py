"""The direction in which a term would improve a fit most, and what it does to each row."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from interplay._arrays import Floats
from interplay._engine.matrix import Matrix
from interplay._scan.adjusted.fit import Fit
from interplay._scan.adjusted.regression import Batch, matrix_of
from interplay._scan.adjusted.terms import Block, Resolution, Trial
from interplay._stats.information import ratio
from interplay._stats.score import Directions, directions, least_information

ARRAY_VALUES = 1 << 23  # in any one array
_LEAST_EVENTS, _LEAST_ROWS = 1.0, 1.5  # that a cell needs for a parameter of its own
_HELD_BACK = 1e-3  # of one event's information
_STRIKING_EVENTS = 5.0  # So many more than were due need no other support.


class Direction(NamedTuple):
    """The change of the rows' scores that a term asks for: its own block's, less what the fit can do."""

    block: Block
    own: Floats  # (the block's size, outputs)
    absorbed: Floats  # (the fit's size, outputs)


class Test(NamedTuple):
    """A trial at one resolution."""

    resolution: Resolution
    df: int
    lower_deviance: float  # that the lower terms, which are not tested, would remove
    direction: Direction


def tests_of(fit: Fit, trials: Sequence[Trial]) -> Iterator[list[Test]]:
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
            Test(resolution, int(df[at]), lower_deviance, Direction(block, steps[:, :, at].T, next(absorbed)))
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


def row_changes(fit: Fit, among: Sequence[Direction], most_rows: int) -> Iterator[tuple[Batch, Floats]]:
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


def extent(fit: Fit, blocks: Sequence[Block]) -> tuple[int, float]:
    """The parameters that a term's blocks add, and the deviance that its lower terms would remove."""
    tests = [test for (test,) in tests_of(fit, [Trial.whole(block) for block in blocks])]
    return sum(test.df for test in tests), max(test.lower_deviance for test in tests)


def overlaps(fit: Fit, among: Sequence[Direction]) -> Floats:
    """The correlations of the tests along some directions."""
    products = np.zeros((len(among), len(among)))
    for batch, changes in row_changes(fit, among, ARRAY_VALUES // (len(among) * fit.regression.outputs)):
        rooted = (changes * np.sqrt(batch.curvature)[:, None]).swapaxes(1, 2).reshape(-1, len(among))
        products += rooted.T @ rooted
    scale = np.sqrt(products.diagonal())
    return ratio(products, np.outer(scale, scale))


def explained(fit: Fit, among: Sequence[Direction]) -> Floats:
    """How much of the score along each direction each coefficient takes, after all those before it."""
    outputs = fit.regression.outputs
    bare = [one._replace(absorbed=np.zeros_like(fit.coefficients)) for one in among]
    crossed = np.zeros((len(fit.precision), len(among) * outputs))
    for batch, changes in row_changes(fit, bare, ARRAY_VALUES // (len(among) * outputs)):
        crossed += batch.design.pull_back((changes * batch.curvature[:, None]).reshape(len(changes), -1))
    whitened = fit.roots @ crossed.reshape(-1, len(among), outputs).transpose(2, 0, 1)
    fitted = fit.roots @ fit.information.gram @ fit.coefficients.T[:, :, None]
    return np.asarray((whitened * fitted).sum(axis=0).T)
