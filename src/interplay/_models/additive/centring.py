"""Turn a posterior into tables that can be read one by one.

Whatever a joint term says of one column alone moves to that column's main effect, and each main effect's mean
moves to the intercept. No training row's prediction changes. The moves are linear, so the standard errors
follow them exactly.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._models.additive.axes import Axis
from interplay._models.additive.posterior import Posterior
from interplay._models.additive.terms import Term

# A table as a linear function: for some spans of the coefficients, a matrix (cells, span).
_Pieces: TypeAlias = list[tuple[slice, Floats]]


def centred_terms(posterior: Posterior, axes: Mapping[int, Axis]) -> tuple[Floats, list[Term]]:
    """The intercept, the main effects in the columns' order, then the joint terms."""
    intercept = posterior.coefficients[0].copy()
    mains: dict[int, _Pieces] = defaultdict(list)
    joint = []
    for block, span in zip(posterior.design.blocks[1:], posterior.design.spans[1:], strict=True):
        basis = block.expand(np.eye(block.size))
        if len(block.columns) == 1:
            mains[block.columns[0]].append((span, basis))
            continue
        groups = tuple(axes[column].groups(len(block.columns)) for column in block.columns)
        shape = [int(own.max()) + 1 for own in groups]
        rows = np.bincount(block.cells, posterior.weights, len(block.occupied)).astype(np.float64)
        places = np.unravel_index(block.occupied, shape)
        margins = np.hstack([np.eye(size)[place] for size, place in zip(shape, places, strict=True)])
        root = np.sqrt(rows)[:, None]
        effects = np.linalg.lstsq(margins * root, basis * root, rcond=1e-10)[0]
        by_column = np.split(effects, np.cumsum(shape[:-1]))
        for column, own, effect in zip(block.columns, groups, by_column, strict=True):
            mains[column].append((span, effect[own]))
        tables = (*_evaluate(posterior, [(span, basis - margins @ effects)]), rows)
        joint.append(
            Term(block.columns, groups, *(_spread(table, block.occupied, shape) for table in tables))
        )

    alone = []
    for column, pieces in sorted(mains.items()):
        counts = axes[column].counts
        means = [counts @ matrix / counts.sum() for _, matrix in pieces]
        intercept += sum(
            mean @ posterior.coefficients[span] for mean, (span, _) in zip(means, pieces, strict=True)
        )
        centred = [(span, matrix - mean) for mean, (span, matrix) in zip(means, pieces, strict=True)]
        alone.append(Term((column,), (axes[column].groups(1),), *_evaluate(posterior, centred), counts))
    return (intercept + posterior.start) * posterior.scale, alone + joint


def _evaluate(posterior: Posterior, pieces: _Pieces) -> tuple[Floats, Floats]:
    """A table's values and their standard errors, each (cells, outputs)."""
    values = np.sum([matrix @ posterior.coefficients[span] for span, matrix in pieces], axis=0)
    spread = np.sum([posterior.inverse_factors[:, :, span] @ matrix.T for span, matrix in pieces], axis=0)
    return values * posterior.scale, np.sqrt((spread**2).sum(axis=1)).T * posterior.scale


def _spread(by_cell: Floats, occupied: Integers, shape: list[int]) -> Floats:
    table = np.zeros((np.prod(shape), *by_cell.shape[1:]))
    table[occupied] = by_cell
    return table.reshape(*shape, *by_cell.shape[1:])
