"""Make one attribute of two, afresh in each fold, so that no reduction sees the rows that judge it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from interplay._arrays import Codes, Floats, Integers
from interplay._models.reduction import min_complexity_groups, min_error_groups
from interplay._models.resolver.folds import FOLDS, WHOLE, Folds
from interplay._models.resolver.joins import MOST_CELLS, Join, Recipe
from interplay._stats.information import ratio

MOST_COMBINATIONS = 4096
_MOST_CONTEXTS = 64
_CONTEXT_WORK = 1 << 22  # A reduction compares every two combinations in every context.
_MOST_COMPARED = 512
_TREE_LEAVES = 8


@dataclass(frozen=True, eq=False)
class Attribute:
    """An input column, or a join of several."""

    columns: frozenset[int]
    recipe: Recipe
    codes: Codes  # (FOLDS + 1, rows): every row's level, as each fit gives it
    ordered: bool = False

    @property
    def levels(self) -> int:
        return int(self.codes[WHOLE].max())


def plain(folds: Folds, column: int, *, ordered: bool) -> Attribute:
    codes = np.broadcast_to(folds.codes[column], folds.learning.shape)
    return Attribute(frozenset([column]), column, codes, ordered)


def joined(
    folds: Folds,
    left: Attribute,
    right: Attribute,
    reduction: str | None,
    m: float,
    context: Sequence[int] = (),
) -> Attribute | None:
    """None if the join is too large. `context` lists columns, the most important first."""
    if (left.levels + 1) * (right.levels + 1) * folds.class_count > MOST_CELLS:
        return None
    combinations = int(folds.count([left.codes[WHOLE], right.codes[WHOLE]], WHOLE).any(axis=-1).sum())
    if combinations > MOST_COMBINATIONS:
        return None
    room = min(
        _MOST_CONTEXTS,
        _CONTEXT_WORK // combinations**2,
        MOST_CELLS // (left.levels * right.levels * folds.class_count),
    )
    contexts = _contexts(folds, context if reduction in ("min-error", "min-complexity") else (), room)
    codes = np.zeros(folds.learning.shape, np.uint16)
    for fit in range(FOLDS + 1):
        table = folds.count([left.codes[fit], right.codes[fit], contexts], fit)
        occurs = table.any(axis=(2, 3))
        cells, counts = np.argwhere(occurs), table[occurs]
        if reduction == "tree":
            groups = _leaves(cells, table.sum(axis=2), (left.ordered, right.ordered))
        elif reduction:
            pools, pooled = _pooled(counts)
            found = min_error_groups(pooled, m) if reduction == "min-error" else min_complexity_groups(pooled)
            groups = found.groups[pools]
        else:
            groups = np.arange(len(cells))
        join = Join(cells, counts.sum(axis=1), pd.factorize(groups)[0] + 1)
        codes[fit] = join.apply(left.codes[fit], right.codes[fit])
    return Attribute(left.columns | right.columns, (left.recipe, right.recipe, join), codes)


def _pooled(counts: Floats) -> tuple[Integers, Floats]:
    """Of very many combinations, pool those that favour one class about as surely in every context.

    Gives each one's pool, and the pools' counts. A reduction would merge them too, at the square of the cost.
    """
    if len(counts) <= _MOST_COMPARED:
        return np.arange(len(counts)), counts
    sureness = counts.max(axis=2) / (counts.sum(axis=2) + 1)
    for steps in (64, 16, 4):
        marks = counts.argmax(axis=2) * (steps + 1) + np.ceil(sureness * steps)
        distinct, pools = np.unique(marks, axis=0, return_inverse=True)
        if len(distinct) <= _MOST_COMPARED:
            break
    pooled = np.zeros((len(distinct), *counts.shape[1:]))
    np.add.at(pooled, pools.ravel(), counts)
    return pools.ravel(), pooled


def _contexts(folds: Folds, columns: Sequence[int], room: int) -> Codes:
    contexts = np.zeros(len(folds.labels), np.int64)
    for column in columns:
        finer, distinct = pd.factorize(contexts << 16 | folds.codes[column])
        if len(distinct) <= room:
            contexts = finer
    return contexts.astype(np.uint16)


def _leaves(cells: Integers, table: Floats, ordered: tuple[bool, bool]) -> Integers:
    """Bins are split in their order. Other levels are split in the order of a class's share."""
    features: list[Floats] = []
    for side in (0, 1):
        margin = table.sum(axis=1 - side)[cells[:, side]]
        shares = ratio(margin, margin.sum(axis=1, keepdims=True))
        # Where the shares are all alike, as in XOR, only the levels' numbers tell them apart.
        features += [cells[:, side].astype(np.float64), *(() if ordered[side] else shares.T)]
    points, counts = np.column_stack(features), table[tuple(cells.T)]
    # Each is listed twice, or scikit-learn warns that so many classes look like a regression's target.
    cell, label = np.tile(np.nonzero(counts), 2)
    tree = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=_TREE_LEAVES, random_state=0)
    return np.asarray(tree.fit(points[cell], label, sample_weight=counts[cell, label]).apply(points))
