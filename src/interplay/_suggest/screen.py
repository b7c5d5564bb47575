"""Shortlist the terms of a wide table.

Rows are put in a few classes of like residuals. The counting core's plain counts then give each cell's
gradient and curvature, nearly, at the speed of its bit planes.
"""

from dataclasses import replace

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._engine.counter import Counter
from interplay._engine.shortlist import Shortlist
from interplay._engine.tile import Tile
from interplay._scan.tabulator import plan_of
from interplay._stats.families import FAMILIES
from interplay._stats.information import ratio
from interplay._stats.tables import Tables
from interplay._suggest.refit import add_by
from interplay._suggest.strata import strata
from interplay._suggest.study import Outcomes, Study

_CLASSES = 6
_SWEEPS = 4


class Screen:
    def __init__(self, study: Study, outcomes: Outcomes) -> None:
        self._table = study.table
        family = FAMILIES[outcomes.family]
        local = family.local(outcomes.actual, family.link(outcomes.predicted.clip(*_range(outcomes.family))))
        gradient, curvature, weights = local.gradient, local.curvature, study.weights
        self._outputs = gradient.shape[1]
        if study.weighted:
            gradient, curvature = gradient * weights[:, None], curvature * weights[:, None] ** 2
            weights = np.ones_like(weights)
        variance = curvature * ratio(weights @ gradient**2, weights @ curvature)
        points = np.hstack([gradient, np.sqrt(variance)])
        classes = strata(points, weights, _CLASSES + 2 * (self._outputs - 1))
        self._means = ratio(
            add_by(classes, np.hstack([gradient, variance]) * weights[:, None]),
            add_by(classes, weights[:, None]),
        )
        frequencies = weights if study.response.weighting == "frequency" else None
        rows = (study.codes, classes.astype(np.uint16), frequencies)
        self._counter = Counter([rows], study.table.schema.levels, len(self._means), study.threads)

    def columns(self, count: int) -> Integers:
        columns = np.arange(len(self._table.schema.levels))[:, None]
        return np.argsort(-self._keys(self._counter.tables(columns), columns), kind="stable")[:count]

    def pairs(self, involving: tuple[str, ...] | None, count: int) -> Integers:
        kept = Shortlist(count, 2)
        plan = plan_of(replace(self._table, drop_missing=False), len(self._means), 2, involving)

        def take(tile: Tile) -> None:
            slots = tile.slots()
            places = tile.places(slots)
            keys = self._keys(tile.tables(slots), plan.columns[places])
            good = keys >= kept.bar
            kept.offer(keys[good], places[good])

        self._counter.visit(plan, take)
        return plan.columns[kept.best()[1]]

    def _keys(self, tables: Tables, tuples: Integers) -> Floats:
        """Each table's score statistic beyond its main effects, as a normal deviate."""
        tables.empty_last_levels(self._table.dropped[tuples])
        classes = len(self._means)
        sums = self._means.T @ tables.cells.reshape(-1, classes).T
        heights = tables.shapes[:, 0]
        widths = tables.shapes[:, 1] if tuples.shape[1] == 2 else np.ones_like(heights)
        shapes, keys = heights << 20 | widths, np.empty(len(tuples))
        for shape in np.unique(shapes).tolist():
            alike, height, width = np.flatnonzero(shapes == shape), shape >> 20, shape & (1 << 20) - 1
            cells = np.arange(height * width).reshape(height, width, 1) + tables.starts[alike] // classes
            gradient, variance = np.split(np.take(sums, cells, axis=1), 2)
            keys[alike] = _deviates(gradient, variance + 1e-300)
        return keys


def _range(family: str) -> tuple[float, float]:
    return (1e-12, 1 - 1e-12) if family.endswith("nomial") else (-np.inf, np.inf)


def _deviates(gradient: Floats, variance: Floats) -> Floats:
    """Both are (outputs, levels, levels, tables). A lone column has one level on its second axis."""
    outputs, is_pair = len(gradient), gradient.shape[2] > 1
    shares = {axis: variance / variance.sum(axis, keepdims=True) for axis in (1, 2)}
    for axis in (1, 2) * _SWEEPS if is_pair else (1,):
        gradient -= shares[axis] * gradient.sum(axis, keepdims=True)
    live = variance[0] > 1e-200
    df = live.sum(axis=(0, 1)) - 1
    if is_pair:
        df += 2 - live.any(axis=0).sum(axis=0) - live.any(axis=1).sum(axis=0)
    statistic = (gradient**2 / np.where(live, variance, np.inf)).sum(axis=(1, 2)).mean(axis=0)
    spread = 2 / (9 * np.maximum(df, 1) * max(outputs - 1, 1))
    deviates = (np.cbrt(statistic / np.maximum(df, 1)) - 1 + spread) / np.sqrt(spread)  # Wilson and Hilferty
    return np.where(df > 0, deviates, -1e9)
