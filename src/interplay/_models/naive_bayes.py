"""Naive Bayes, and the thesis's interaction-resistant form of it (section 4.3.1)."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from interplay._arrays import Codes, Flags, Floats
from interplay._checks import is_list
from interplay._data.coders import UNSEEN
from interplay._data.table import Schema
from interplay._errors import InputError
from interplay._models.base import TableClassifier
from interplay._scan.tabulator import Tabulator

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_GROUP_CELLS = 1 << 24
NEVER = 1e-300  # With m = 0, two columns may each rule out the other's class. That must not give NaN.


class NaiveBayesClassifier(TableClassifier):
    """Naive Bayes on a raw table, in which named groups of columns can vote as one.

    A class's score is log P(c) plus, for each column's level v, log P(c | v) / P(c). The m-estimate gives
    P(c | v) = (n(v, c) + m P(c)) / (n(v) + m). A level that the fit never saw adds no evidence.

    Parameters
    ----------
    groups : list of tuples of columns, optional
        Each group votes by its combination of levels, in place of its columns. Groups may overlap. Where a
        combination was never seen, its columns vote alone. A column is given by name or by position.
    m : float, default 2.0
        How many rows' worth of the class prior is added to each level. Zero gives relative frequencies.
    nominal, numeric, special, bins, max_levels
        How to encode the columns, as in `analyze`, but with MDL bins by default.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"a": list("nnyy") * 10, "b": list("nyny") * 10})
    >>> y = X["a"] != X["b"]
    >>> NaiveBayesClassifier().fit(X, y).score(X, y)
    0.5
    >>> NaiveBayesClassifier(groups=[("a", "b")]).fit(X, y).score(X, y)
    1.0
    """

    def __init__(
        self,
        groups: Any = None,
        *,
        m: float = 2.0,
        nominal: Any = (),
        numeric: Any = (),
        special: Any = None,
        bins: Any = "mdl",
        max_levels: int = 64,
    ) -> None:
        self.groups = groups
        self.m = m
        self.nominal = nominal
        self.numeric = numeric
        self.special = special
        self.bins = bins
        self.max_levels = max_levels

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Count the rows of `X` by class."""
        m = checked_m(self.m)
        table, response = self._read(X, y, sample_weight)
        self._groups = _checked_groups(self.groups, table.schema, len(self.classes_))
        counter, columns = Tabulator(table, response).counter, self.n_features_in_
        singles = counter.tables(np.arange(columns)[:, None])
        counts = [singles.table(column) for column in range(columns)]
        counts += [counter.tables(np.array([group])).table(0) for group in self._groups]
        self._estimate(counts, m)
        return self

    def plot_nomogram(self, label: Any = None, against: Any = None, *, ax: "Axes | None" = None) -> "Figure":
        """Draw what each level adds to the log odds of one class against another.

        Parameters
        ----------
        label, against : class labels, optional
            By default, the last of ``classes_`` against the commonest other class.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.
        """
        from interplay._render.figures.nomogram import Ruler, plot_nomogram

        check_is_fitted(self)
        if self._m == 0 and any((votes <= math.log(NEVER)).any() for votes in self._evidence):
            raise InputError(
                "With m=0, a level that lacks a class has infinite points. Fit with m above zero."
            )
        one, other = self._two_classes(label, against)
        schema, grouped = self._schema, {column for group in self._groups for column in group}
        terms = {column: (column,) for column in schema.usable.tolist() if column not in grouped}
        rulers = []
        for term, columns in [*terms.items(), *enumerate(self._groups, self.n_features_in_)]:
            rows, votes = self._counts[term].sum(axis=-1), self._evidence[term]
            names = [schema.labels(column) for column in columns]
            levels = [" & ".join(map(list.__getitem__, names, cell)) for cell in np.argwhere(rows).tolist()]
            name = " & ".join(schema.names[column] for column in columns)
            rulers.append(
                Ruler(name, levels, (votes[..., one] - votes[..., other])[rows > 0], rows[rows > 0])
            )
        scores = np.log(self._prior) + self._class_shift
        log_odds = float(scores[one] - scores[other])
        return plot_nomogram(rulers, log_odds, str(self.classes_[one]), str(self.classes_[other]), ax=ax)

    def _two_classes(self, label: Any, against: Any) -> tuple[int, int]:
        classes = self.classes_.tolist()
        for given in (label, against):
            if given is not None and given not in classes:
                raise InputError(f"There is no class {given!r}. Choose among {classes!r:.200}.")
        if label is None:
            label = next(own for own in reversed(classes) if own != against)
        if against is None:
            against = next(classes[c] for c in np.argsort(-self._prior, kind="stable") if classes[c] != label)
        if label == against:
            raise InputError(f"label and against are both {label!r}. Give two different classes.")
        return classes.index(label), classes.index(against)

    def _estimate(self, counts: list[Floats], m: float) -> None:
        """`counts` has a table (levels..., classes) for each column, then for each group."""
        self._counts, self._m = counts, m
        self._prior = counts[0].sum(axis=0) / counts[0].sum()
        self._evidence = [evidence(table, self._prior, m) for table in counts]

    def _scores(self, codes: Codes) -> Floats:
        scores = np.tile(np.log(self._prior), (codes.shape[1], 1))
        has_voted = np.zeros(codes.shape, np.bool_)
        for term, group in enumerate(self._groups, len(codes)):
            cell, seen = cells_of(codes[list(group)], self._counts[term].shape[:-1])
            seen &= self._counts[term][cell].any(axis=1)
            scores += self._evidence[term][cell] * seen[:, None]
            has_voted[list(group)] |= seen
        for column in self._schema.usable:
            votes = np.vstack([self._evidence[column], np.zeros(len(self._prior))])
            scores += votes.take(np.where(has_voted[column], UNSEEN, codes[column]), axis=0, mode="clip")
        return scores

    def _state(self) -> dict[str, Any]:
        return super()._state() | {
            "m": self._m,
            "groups": [list(group) for group in self._groups],
            "counts": [table_to_state(table) for table in self._counts],
        }

    def _restore(self, state: Mapping[str, Any]) -> Self:
        super()._restore(state)
        self._groups = [tuple(group) for group in state["groups"]]
        terms = [*((column,) for column in range(self.n_features_in_)), *self._groups]
        counts = [
            table_from_state(saved, [*self._schema.levels[list(term)], len(self.classes_)])
            for term, saved in zip(terms, state["counts"], strict=True)
        ]
        self._estimate(counts, checked_m(state["m"]))
        return self


def evidence(counts: Floats, prior: Floats, m: float) -> Floats:
    """log P(c | v) / P(c) for a table (levels..., classes). An empty cell has none."""
    rows = counts.sum(axis=-1, keepdims=True)
    lift = np.divide(counts + m * prior, (rows + m) * prior, out=np.ones(counts.shape), where=rows > 0)
    return np.asarray(np.log(np.maximum(lift, NEVER)))


def cells_of(codes: Codes, levels: Sequence[int]) -> tuple[tuple[Codes, ...], Flags]:
    """An index into a table for each row, and whether it is real: an unseen level points at level 0."""
    known = codes < np.array(levels)[:, None]
    return tuple(np.where(known, codes, 0)), np.asarray(known.all(axis=0))


def table_to_state(table: Floats) -> dict[str, Any]:
    return {"cells": np.flatnonzero(table).tolist(), "counts": table[table != 0].tolist()}


def table_from_state(state: Mapping[str, Any], shape: Sequence[int]) -> Floats:
    table, counts = np.zeros(shape), np.array(state["counts"], float)
    if (
        not len(counts)
        or len(counts) != len(state["cells"])
        or not (np.isfinite(counts) & (counts > 0)).all()
    ):
        raise InputError("The model's counts are damaged. Fit and save it again.")
    table.reshape(-1)[state["cells"]] = counts
    return table


def checked_m(m: Any) -> float:
    if not isinstance(m, Real) or not 0 <= float(m) < math.inf:
        raise InputError(f"m cannot be {m!r}. Give a finite number, zero or more.")
    return float(m)


def _checked_groups(groups: Any, schema: Schema, classes: int) -> list[tuple[int, ...]]:
    if groups is None:
        return []
    if not is_list(groups) or not all(map(is_list, groups)):
        raise InputError(f"groups cannot be {groups!r:.80}. Give a list of tuples, such as [('a', 'b')].")
    checked = set()
    for group in groups:
        columns = {schema.position(name, "groups") for name in group}
        usable = tuple(sorted(column for column in columns if schema.levels[column] > 1))
        cells = math.prod(schema.levels[list(usable)].tolist()) * classes
        if cells > MOST_GROUP_CELLS:
            raise InputError(
                f"The group {group!r:.80} needs a table of {cells:,} cells, and the limit is "
                f"{MOST_GROUP_CELLS:,}. Give it fewer columns, or lower max_levels."
            )
        checked.add(usable)
    return sorted(checked - {()})
