"""Newton's method for main effects, with or without an effect for each cell of a term.

Each cell's effect touches no other cell's, so those are eliminated and only the main effects need a solve.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from interplay._arrays import Flags, Floats, Integers
from interplay._stats.families import Family, Local

_ITERATIONS, _HALVINGS = 50, 20
_LONGEST_STEP = 5.0  # on a log or logit scale
_NULL_EIGENVALUE = 1e-9


class Effect(NamedTuple):
    """A coefficient for each level: a shift of its rows, or with `along` their slope."""

    levels: Integers
    along: Floats | None = None

    def times(self, values: Floats) -> Floats:
        return values if self.along is None else values * self.along.reshape(-1, *[1] * (values.ndim - 1))


class Step(NamedTuple):
    change: Floats  # of each row's scores
    gain: float  # the fall of the deviance, were it quadratic: the score statistic
    rank: int


def add_by(index: Integers, values: Floats, size: int = 0) -> Floats:
    """Add up the rows of `values` by their index."""
    sums = [np.bincount(index, line, size) for line in values.reshape(len(values), -1).T]
    return np.stack(sums, axis=1).astype(np.float64, copy=False).reshape(-1, *values.shape[1:])


def hessians(local: Local, weights: Floats) -> Floats:
    """Shaped (rows, outputs, outputs)."""
    if local.shares is None:
        return (local.curvature * weights[:, None])[:, :, None]
    shares = local.shares
    return (shares * weights[:, None])[:, :, None] * (np.eye(shares.shape[1]) - shares[:, None, :])


def newton_step(
    gradient: Floats,
    hessian: Floats,
    mains: Sequence[Effect],
    cells: Integers | None = None,
    free: Flags | None = None,
) -> Step:
    """`cells` gives each row's cell. `free` (cells, outputs) picks the cells' effects."""
    outputs = gradient.shape[1]
    sizes = [int(main.levels.max()) + 1 for main in mains]
    spans = [
        slice(end - size * outputs, end) for size, end in zip(sizes, np.cumsum(sizes) * outputs, strict=True)
    ]

    def crossed(left: Effect, right: Effect, height: int, width: int) -> Floats:
        sums = add_by(left.levels * width + right.levels, left.times(right.times(hessian)), height * width)
        sums = sums.reshape(height, width, outputs, outputs)
        return sums.transpose(0, 2, 1, 3).reshape(height * outputs, width * outputs)

    slope = np.concatenate([add_by(main.levels, main.times(gradient)).ravel() for main in mains])
    matrix = np.empty((len(slope), len(slope)))
    for i, j in combinations_with_replacement(range(len(mains)), 2):
        matrix[spans[i], spans[j]] = block = crossed(mains[i], mains[j], sizes[i], sizes[j])
        matrix[spans[j], spans[i]] = block.T
    diagonal, change, rank = matrix.diagonal().copy(), np.zeros_like(gradient), 0
    if cells is not None:
        own = add_by(cells, hessian)
        own = own if free is None else own * free[:, :, None] * free[:, None, :]
        inverses, rank = _inverses(own, own.diagonal(axis1=1, axis2=2))
        links = np.hstack(
            [crossed(Effect(cells), main, len(own), size) for main, size in zip(mains, sizes, strict=True)]
        )
        shifts = (inverses @ links.reshape(len(own), outputs, -1)).reshape(links.shape)
        alone = (inverses @ add_by(cells, gradient)[:, :, None]).ravel()
        matrix, slope = matrix - links.T @ shifts, slope - links.T @ alone
    inverse, main_rank = _inverses(matrix, diagonal)
    effects = inverse @ slope
    if cells is not None:
        change += (alone - shifts @ effects).reshape(-1, outputs)[cells]
    for main, span in zip(mains, spans, strict=True):
        change += main.times(effects[span].reshape(-1, outputs)[main.levels])
    return Step(change, float((change * gradient).sum()), rank + main_rank)


def _inverses(matrices: Floats, diagonal: Floats) -> tuple[Floats, int]:
    """Generalised inverses and their total rank, judged on the scale of `diagonal`."""
    scale = np.where(diagonal > 1e-200, np.maximum(diagonal, 1e-200) ** -0.5, 0)
    values, vectors = np.linalg.eigh(matrices * scale[..., :, None] * scale[..., None, :])
    live = values > _NULL_EIGENVALUE
    vectors = vectors * scale[..., :, None] * (live / np.sqrt(np.where(live, values, 1)))[..., None, :]
    return vectors @ vectors.swapaxes(-1, -2), int(live.sum())


class Fit(NamedTuple):
    scores: Floats
    deviance: float
    rank: int


def refit(
    family: Family,
    means: Floats,
    weights: Floats,
    scores: Floats,
    mains: Sequence[Effect],
    cells: Integers | None = None,
) -> Fit:
    """Fit effects on top of `scores`. The rank is that at the start, before any level drifts to infinity."""
    local = family.local(means, scores)
    deviance, ranks = 2 * float(weights @ local.loss), []
    for _ in range(_ITERATIONS):
        step = newton_step(local.gradient * weights[:, None], hessians(local, weights), mains, cells)
        ranks.append(step.rank)
        if step.gain <= 1e-7 * deviance:
            break
        length = 1.0 if family.name == "gaussian" else min(1.0, _LONGEST_STEP / abs(step.change).max())
        for _ in range(_HALVINGS):
            trial = family.local(means, scores + length * step.change)
            if (reached := 2 * float(weights @ trial.loss)) < deviance:
                break
            length /= 2
        else:
            break
        scores, local, deviance = scores + length * step.change, trial, reached
    return Fit(scores, deviance, ranks[0])
