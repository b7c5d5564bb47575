"""The cells of a column or a pair, actual against expected."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv, gammaincinv, ndtri, stdtrit

from interplay._arrays import Floats, Integers
from interplay._data.response import Response
from interplay._data.table import Table, spans_of
from interplay._errors import InputError
from interplay._stats.information import ratio

THIN = 5
_ENOUGH_FOR_A_SANDWICH, _TOO_FEW_FOR_ONE = 30, 10
_TAILS = np.array([0.025, 0.975])[:, None, None]


class _Batch(NamedTuple):
    """Some rows that have all the columns. Sampling weights average one."""

    keys: Integers  # of their cells
    weights: Floats  # (rows, 1)
    actual: Floats
    expected: Floats
    clusters: Integers | None


class _Sums(NamedTuple):
    """By cell: of the rows, of their weights and those squared, and for each output with the weights."""

    keys: Integers
    rows: Floats
    total: Floats
    squares: Floats
    actual: Floats
    expected: Floats


def cell_table(table: Table, response: Response, names: Sequence[str], groups: int | None) -> pd.DataFrame:
    columns = [table.position(name) for name in names]
    if len(set(columns)) < len(columns):
        raise InputError(f"Both columns of the pair are {names[0]!r}. Give two different ones.")
    keys, rows, total, squares, actual, expected = sums = _sums_by_cell(table, response, columns)
    family, outputs = response.family, response.outputs
    counted, effective = (rows, total**2 / squares) if response.weighting == "weight" else (total, total)
    # What a cell's precision rests on: its rows, or the events that it expects.
    support = effective
    if family.counts_events:
        events = np.minimum(expected, total - expected) if family.has_classes and outputs == 1 else expected
        support = events * effective / total
    places = np.unravel_index(keys, table.schema.levels[columns].tolist())
    frame = pd.DataFrame(
        {
            side: np.array(table.schema.labels(column), object)[levels].repeat(outputs)
            for side, column, levels in zip("ab", columns, places, strict=False)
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
    frame["low"], frame["high"] = _intervals(table, response, columns, sums, effective).reshape(2, -1)
    return frame


def _batches(table: Table, response: Response, columns: list[int]) -> Iterator[_Batch]:
    assert response.prediction is not None
    levels, given = table.schema.levels[columns], response.weights
    scale = 1 if given is None else response.count / sum(given[span].sum() for span in spans_of(table.rows))
    for span in table.spans:
        codes = np.array([table.column(at, span) for at in columns], np.int64)
        kept = np.asarray((levels - table.dropped[columns] > codes.T).all(axis=1))
        weights = np.ones(len(kept)) if given is None else given[span] * scale
        yield _Batch(
            np.asarray(np.ravel_multi_index(tuple(codes[:, kept]), levels.tolist())),
            weights[kept, None],
            response.actual(span)[kept],
            response.prediction[span][kept],
            None if response.clusters is None else response.clusters[span][kept],
        )


def _sums_by_cell(table: Table, response: Response, columns: list[int]) -> _Sums:
    keys, sums = _totals(
        (keys, np.hstack([np.ones_like(weights), weights, weights**2, weights * actual, weights * expected]))
        for keys, weights, actual, expected, _ in _batches(table, response, columns)
    )
    if not len(keys):
        a, b = (table.schema.names[at] for at in columns)
        raise InputError(f"No row has both {a!r} and {b!r}. Choose another pair, or keep gaps as a level.")
    return _Sums(keys, *np.split(sums, [1, 2, 3, 3 + response.outputs], axis=1))


def _totals(parts: Iterator[tuple[Integers, Floats]]) -> tuple[Integers, Floats]:
    """The keys that occur in any part, and the sums of their values."""

    def added(keys: Integers, values: Floats) -> tuple[Integers, Floats]:
        distinct, places = np.unique(keys, return_inverse=True)
        return distinct, _add_by(places, values)

    keys, sums = zip(*(added(*part) for part in parts), strict=True)
    return added(np.concatenate(keys), np.concatenate(sums))


def _intervals(
    table: Table, response: Response, columns: list[int], sums: _Sums, effective: Floats
) -> Floats:
    """Jeffreys's interval, for as many events as the cell's variance is worth. A difference has Student's."""
    family, (_, _, total, _, actual, expected) = response.family, sums
    variance, dispersed = _variances(table, response, columns, sums)
    if not family.counts_events:
        variance = np.where(variance > 0, variance, np.nan)
    if family.scale == "identity":
        return np.asarray((actual - expected + ndtri(_TAILS) * np.sqrt(variance)) / total)
    if family.has_classes:
        share = (actual / total).clip(0, 1)
        size = np.where(
            share * (1 - share) > 1e-12, ratio(share * (1 - share) * total**2, variance), effective
        )
        ends = total * betaincinv(share * size + 0.5, (1 - share) * size + 0.5, _TAILS)
    else:
        each = np.where(actual > 0, ratio(variance, actual), dispersed / expected)
        ends = each * gammaincinv(ratio(actual, each) + 0.5, _TAILS)
    return np.array([np.minimum(ends[0], actual) / expected, np.maximum(ends[1], actual) / expected])


def _variances(table: Table, response: Response, columns: list[int], sums: _Sums) -> tuple[Floats, Floats]:
    """Of each cell's actual total, with room for Student's t; and the same, were the model right there.

    The residuals tell it, by cluster. Events, and a few rows, have the family's own variance as a floor.
    """
    family, cells, is_linear = response.family, len(sums.keys), response.family.scale == "identity"
    shifts, factors = (sums.actual - sums.expected) / sums.total, ratio(sums.actual, sums.expected)

    def of_family(means: Floats) -> Floats:
        return (means * (1 - means)).clip(min=0) if family.power is None else means**family.power

    def parts() -> Iterator[tuple[Integers, Floats]]:
        for keys, weights, actual, expected, clusters in _batches(table, response, columns):
            at = np.searchsorted(sums.keys, keys)
            means = expected + shifts[at] if is_linear else expected * factors[at]
            twice = weights**2 if response.weighting == "weight" else weights
            pulls, sizes = actual - means, np.ones_like(means) if is_linear else expected
            by_unit = (
                twice * np.hstack([pulls, sizes]) ** 2
                if clusters is None
                else weights * np.hstack([pulls, sizes])
            )
            values = np.hstack([by_unit, twice * of_family(means), twice * of_family(expected)])
            yield at if clusters is None else clusters * cells + at, values

    keys, totals = _totals(parts())
    if response.clusters is not None:
        totals[:, : 2 * response.outputs] **= 2
    squares, sizes, fitted, modelled = np.hsplit(_add_by(keys % cells, totals), 4)
    units = (sums.total if is_linear else sums.expected) ** 2 / sizes
    dispersion = squares.sum() / max(
        (fitted * (1 - 1 / units).clip(min=0)).sum(), 1e-12 * fitted.sum(), 1e-300
    )
    dispersion = max(dispersion, family.counts_events)
    freedom = np.maximum(units - 1, 1)
    sandwich = squares * (1 + 1 / freedom) * (stdtrit(freedom, 0.975) / ndtri(0.975)) ** 2
    if family.counts_events and response.clusters is None:  # A few totals of many events need no t.
        sandwich = np.where(units < _TOO_FEW_FOR_ONE, squares, sandwich)
    floor = fitted * np.where(units < _ENOUGH_FOR_A_SANDWICH, dispersion, family.counts_events)
    return np.maximum(sandwich, floor), modelled * dispersion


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
