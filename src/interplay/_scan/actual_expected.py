"""A pair's cells, actual against expected."""

import numpy as np
import pandas as pd

from interplay._arrays import Floats, Integers
from interplay._data.response import Response
from interplay._data.table import Table
from interplay._errors import InputError

THIN = 5


def cell_table(table: Table, response: Response, a: str, b: str, groups: int | None) -> pd.DataFrame:
    pair = first, second = table.position(a), table.position(b)
    if first == second:
        raise InputError(f"Both columns of the pair are {a!r}. Give two different ones.")
    keys, sums = _sums_by_cell(table, response, first, second)
    if not len(keys):
        raise InputError(f"No row has both {a!r} and {b!r}. Choose another pair, or keep gaps as a level.")
    family, outputs = response.family, response.outputs
    rows, total, squares, actual, expected = np.split(sums, [1, 2, 3, 3 + outputs], axis=1)
    counted, effective = (rows, total**2 / squares) if response.weighting == "weight" else (total, total)
    # What a cell's precision rests on: its rows, or the events that it expects.
    support = effective
    if family.counts_events:
        events = np.minimum(expected, total - expected) if family.has_classes and outputs == 1 else expected
        support = events * effective / total
    frame = pd.DataFrame(
        {
            side: np.array(table.schema.labels(column), object)[levels].repeat(outputs)
            for side, column, levels in zip(
                "ab", pair, np.divmod(keys, table.schema.levels[second]), strict=True
            )
        }
    )
    if outputs > 1:
        frame["class"] = list(response.labels) * len(keys)
    frame["rows"] = (counted if (counted % 1).any() else counted.astype(np.int64)).repeat(outputs)
    frame["actual"], frame["expected"] = actual.ravel(), expected.ravel()
    name, base, par = ("difference", total, 0) if family.scale == "identity" else ("ratio", expected, 1)
    gap = (actual - expected) / base
    frame[name] = (par + gap).ravel()
    frame["thin"] = (support < THIN).ravel()
    if groups is not None:
        # Thin cells are drawn towards the whole table's figure, so that noise earns no group of its own.
        overall = (actual - expected).sum(axis=0) / base.sum(axis=0)
        drawn = (gap * support + overall * THIN) / (support + THIN)
        group = _tight_groups(drawn * np.sqrt(support.mean(axis=0)), support.sum(axis=1), groups)
        merged = _add_by(group, actual - expected) / _add_by(group, base)
        frame["group"] = (np.argsort(np.argsort(merged[:, -1])) + 1)[group].repeat(outputs)
        frame[f"group_{name}"] = (par + merged)[group].ravel()
    return frame


def _sums_by_cell(table: Table, response: Response, first: int, second: int) -> tuple[Integers, Floats]:
    """The cells that occur, with their rows, weights, squared weights, actual values and predictions."""
    assert response.prediction is not None
    levels, keys, sums, total = table.schema.levels, [], [], 0.0
    for span in table.spans:
        a, b = table.column(first, span).astype(np.int64), table.column(second, span)
        weights = np.ones((len(a), 1)) if response.weights is None else response.weights[span][:, None]
        values = np.hstack([np.ones_like(weights), weights, response.actual(span), response.prediction[span]])
        kept = (a < levels[first] - table.dropped[first]) & (b < levels[second] - table.dropped[second])
        own, cells = np.unique((a * levels[second] + b)[kept], return_inverse=True)
        keys.append(own)
        sums.append(_add_by(cells, np.hstack([np.ones_like(weights), weights * values])[kept]))
        total += weights.sum()
    occurring, cells = np.unique(np.concatenate(keys), return_inverse=True)
    scale = response.count / total  # Sampling weights are to average one.
    return occurring, _add_by(cells, np.concatenate(sums)) * [
        1,
        scale,
        scale**2,
        *[scale] * 2 * response.outputs,
    ]


def _add_by(index: Integers, values: Floats) -> Floats:
    return np.column_stack([np.bincount(index, line) for line in values.T]).astype(np.float64, copy=False)


def _tight_groups(points: Floats, weights: Floats, count: int) -> Integers:
    """Number at most `count` groups, by always making the cut that removes the most squared error."""
    cuts = [_best_cut(points, weights, np.arange(len(points)))]
    while len(cuts) < count:
        best = max(range(len(cuts)), key=lambda at: cuts[at][0])
        gain, members, first = cuts[best]
        if gain <= 0:
            break
        cuts[best : best + 1] = [_best_cut(points, weights, side) for side in np.split(members, [first])]
    groups = np.empty(len(points), np.int64)
    for group, (_, members, _) in enumerate(cuts):
        groups[members] = group
    return groups


def _best_cut(points: Floats, weights: Floats, members: Integers) -> tuple[float, Integers, int]:
    """The error removed, the members along their widest axis, and how many fall before the cut."""
    if len(members) < 2:
        return 0.0, members, 0
    own, weights = points[members], weights[members]
    own = own - weights @ own / weights.sum()
    axis = int((weights @ own**2).argmax())
    order = np.argsort(own[:, axis], kind="stable")
    own, weights = own[order], weights[order]
    before, after = np.cumsum(weights)[:-1], np.cumsum(weights[::-1])[-2::-1]
    gains = (np.cumsum(own * weights[:, None], axis=0)[:-1] ** 2).sum(axis=1) * (1 / before + 1 / after)
    gains[np.diff(own[:, axis]) == 0] = 0
    return float(gains.max()), members[order], int(gains.argmax()) + 1
