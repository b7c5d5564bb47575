"""Columns too many for a regression are judged together, by the sum of their separate effects.

For SNPs that is a polygenic score.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from interplay._arrays import Floats
from interplay._data.table import Table
from interplay._engine.matrix import Piece
from interplay._scan.advice.sample import Sample
from interplay._stats.information import ratio
from interplay._stats.tails import log_chi_square_tail

_LOG_LEVELS = np.log([1, 0.1, 0.01, 0.001])  # of the p-values under which a column joins a pool


class Pool(NamedTuple):
    columns: list[int]  # the surest first
    gains: Floats  # for each part of the sample: the held-out deviance that the pool removes


def pools(
    sample: Sample, table: Table, columns: Sequence[int], scores: Floats, dispersion: float
) -> list[Pool]:
    """Of all `columns`, and then of ever surer ones.

    `scores` are those of each row by each fold's model, and last by the model of all rows.
    """
    family, parts, fits = sample.regression.family, sample.parts, len(scores)
    gradients, curvatures = np.empty((2, len(sample.rows), fits, sample.regression.outputs))
    for fold, own in enumerate(scores):
        local, weights = family.local(sample.target, own), sample.weights_without(fold)[:, None]
        gradients[:, fold], curvatures[:, fold] = local.gradient * weights, local.curvature * weights
    by_row = np.stack([gradients, curvatures], axis=1).reshape(len(sample.rows), -1)

    sums, log_p = np.zeros((len(_LOG_LEVELS), len(parts.row), gradients.shape[2])), np.empty(len(columns))
    for at, column in enumerate(columns):
        codes, levels = sample.take(partial(table.column, column)), int(table.schema.levels[column])
        by_level = Piece(codes.astype(np.uint16), levels).pull_back(by_row)
        gradient, curvature = by_level.reshape(levels, 2, fits, -1).swapaxes(0, 1)
        statistics = ratio(gradient**2, curvature).sum(axis=(0, 2)) / dispersion
        own = log_chi_square_tail(statistics, np.full(fits, (levels - 1.0) * gradient.shape[2]))
        effects, log_p[at] = gradient[codes[parts.row], parts.fold], own[-1]
        for total, level in zip(sums, _LOG_LEVELS, strict=True):
            if (joins := own <= level).any():
                total += effects * joins[parts.fold, None]

    target, held_out = sample.target[parts.row], scores[parts.fold, parts.row]
    local, weights, found = family.local(target, held_out), sample.part_weights, []
    for total, level in zip(sums, _LOG_LEVELS, strict=True):
        for fold in range(fits - 1):  # The intercept has its own estimate.
            held = parts.fold == fold
            total[held] -= np.average(total[held], axis=0, weights=weights[held])
        pull, bend = (
            weights @ (total * own).sum(axis=1) for own in (local.gradient, local.hessian_times(total))
        )
        slope = max(pull, 0) / bend if bend > 0 else 0.0
        gains = 2 * (local.loss - family.local(target, held_out + slope * total).loss)
        members = [columns[at] for at in np.argsort(log_p.round(9), kind="stable") if log_p[at] <= level]
        found.append(Pool(members, gains))
    return found
