"""Tree-augmented naive Bayes (Friedman, Geiger and Goldszmidt, 1997)."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from interplay._arrays import Codes, Floats
from interplay._models.base import TableClassifier
from interplay._models.naive_bayes import NEVER, cells_of, checked_m, table_from_state, table_to_state
from interplay._scan.tabulator import Tabulator
from interplay._stats.information import A, B, Y, ratio


class TreeAugmentedClassifier(TableClassifier):
    """Naive Bayes in which each column also depends on one other.

    The dependences form the tree with the most conditional information I(A;B|Y), rooted at the column that
    tells most about the class. A level that the fit never saw adds no evidence, and the columns that
    depend on it then depend on the class alone.

    Parameters
    ----------
    m : float, default 5.0
        The rows' worth by which P(v | parent, c) is drawn towards P(v | c), and that towards P(v).
    nominal, numeric, special, bins, max_levels
        How to encode the columns, as in `analyze`, but with MDL bins by default.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    edges_ : list of (parent, child)
        The tree, by the columns' names.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"a": list("nnyy") * 10, "b": list("nyny") * 10})
    >>> y = X["a"] != X["b"]
    >>> model = TreeAugmentedClassifier().fit(X, y)
    >>> model.edges_, model.score(X, y)
    ([('a', 'b')], 1.0)
    """

    def __init__(
        self,
        *,
        m: float = 5.0,
        nominal: Any = (),
        numeric: Any = (),
        special: Any = None,
        bins: Any = "mdl",
        max_levels: int = 64,
    ) -> None:
        self.m = m
        self.nominal = nominal
        self.numeric = numeric
        self.special = special
        self.bins = bins
        self.max_levels = max_levels

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the tree and count its tables."""
        m = checked_m(self.m)
        tabulator = Tabulator(*self._read(X, y, sample_weight))
        families, counter = _grow_tree(tabulator), tabulator.counter
        self._estimate(families, [counter.tables(np.array([family])).table(0) for family in families], m)
        return self

    def _estimate(self, families: list[tuple[int, ...]], counts: list[Floats], m: float) -> None:
        """The families are (root,), then each (parent, child), and `counts` has their tables."""
        self._families, self._counts, self._m = families, counts, m
        names = self._schema.names
        self.edges_ = [(names[parent], names[child]) for parent, child in families[1:]]
        self._class_rows = counts[0].sum(axis=0)
        self._alone, self._given_parent = [], []
        for table in counts:
            own = table.reshape(-1, *table.shape[-2:]).sum(axis=0)
            alone = (own + m * own.sum(axis=1, keepdims=True) / own.sum()) / (self._class_rows + m)
            rows = table.sum(axis=-2, keepdims=True)
            given = np.where(rows > 0, ratio(table + m * alone, rows + m), alone)
            self._alone.append(np.log(np.maximum(alone, NEVER)))
            self._given_parent.append(np.log(np.maximum(given, NEVER)))

    def _scores(self, codes: Codes) -> Floats:
        scores = np.tile(np.log(self._class_rows), (codes.shape[1], 1))
        for family, alone, given in zip(self._families, self._alone, self._given_parent, strict=True):
            cell, all_seen = cells_of(codes[list(family)], given.shape[:-1])
            child_seen = codes[family[-1]] < len(alone)
            scores += np.where(all_seen[:, None], given[cell], alone[cell[-1]] * child_seen[:, None])
        return scores

    def _state(self) -> dict[str, Any]:
        return super()._state() | {
            "m": self._m,
            "families": [list(family) for family in self._families],
            "counts": [table_to_state(table) for table in self._counts],
        }

    def _restore(self, state: Mapping[str, Any]) -> Self:
        super()._restore(state)
        families = [tuple(family) for family in state["families"]]
        counts = [
            table_from_state(saved, [*self._schema.levels[list(family)], len(self.classes_)])
            for family, saved in zip(families, state["counts"], strict=True)
        ]
        self._estimate(families, counts, checked_m(state["m"]))
        return self


def _grow_tree(tabulator: Tabulator) -> list[tuple[int, ...]]:
    """Prim's algorithm, which counts each pair once and holds no matrix. Ties go by name."""
    schema = tabulator.table.schema
    waiting = schema.usable[np.argsort(schema.name_rank[schema.usable])]
    if not len(waiting):
        return [(0,)]
    newest = waiting[tabulator.counted(waiting[:, None]).information(1, 2).round(12).argmax()]
    families: list[tuple[int, ...]] = [(int(newest),)]
    strongest, parents = np.full(len(schema.names), -1.0), np.zeros(len(schema.names), np.int64)
    while len(waiting := waiting[waiting != newest]):
        pairs = np.column_stack([np.full(len(waiting), newest), waiting])
        parts = [tabulator.counted(pairs[part]).information(A, B, Y) for part in tabulator.in_chunks(pairs)]
        dependence = np.concatenate(parts).round(12)
        parents[waiting[dependence > strongest[waiting]]] = newest
        strongest[waiting] = np.maximum(strongest[waiting], dependence)
        newest = waiting[strongest[waiting].argmax()]
        families.append((int(parents[newest]), int(newest)))
    return families
