"""HINT: classification by recursive function decomposition (Zupan, 1997; thesis 5.2)."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.utils.validation import check_is_fitted

from interplay._arrays import Codes, Floats, Integers
from interplay._checks import whole_number
from interplay._data.response import KeptRows
from interplay._data.table import Schema
from interplay._errors import InputError
from interplay._folds import deal
from interplay._models.base import TableClassifier
from interplay._models.concepts import Concept, Method, decompose
from interplay._models.counting import classes_of, distinct_rows, weights_of
from interplay._models.naive_bayes import NEVER, checked_m
from interplay._models.reduction import min_complexity_groups, min_error_groups
from interplay._text import printable

_MOST_COLUMNS = 24
_LEAST_ROWS_TO_HOLD_OUT = 40
_QUARTERS = 4
_ROWS_AT_ONCE = 1024

_Learner: TypeAlias = Callable[[Schema, Integers, KeptRows], Concept]


class HintClassifier(TableClassifier):
    """Function decomposition: the class as a hierarchy of small tables, each defining a new concept.

    Each step joins the columns or concepts whose combinations reduce best, given all the others. It suits
    a target that is nearly a function of a few nominal columns. For a noisy one, choose "min-error".
    Unlike the thesis's greedy search, "min-complexity" follows the four best first steps to the end, and
    keeps the hierarchy that is shortest to describe.

    A combination that never occurred takes after its neighbours, and an unseen level is averaged over the
    known ones. The tables fit their own rows too well, so a second hierarchy is built on three quarters of
    the rows, and the rest tell how far to draw the probabilities towards the classes' shares.

    Parameters
    ----------
    reduction : {"min-complexity", "min-error"}, default "min-complexity"
        Join two or three at a time, losing nothing, into the fewest values; or two at a time, removing the
        most m-error, which tolerates noise.
    m : float, default 3.0
        The m of "min-error".
    max_columns : int, default 10
        Of more columns than this (24 at most), those that tell most about the class are used.
    nominal, numeric, special, bins, max_levels
        How to encode the columns, as in `analyze`.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    hierarchy_ : tuple
        The concepts, as nested tuples of column names. Columns that are not needed are left out.

    Examples
    --------
    >>> import itertools
    >>> import pandas as pd
    >>> X = pd.DataFrame(itertools.product([0, 1, 2], repeat=3), columns=["a", "b", "c"])
    >>> model = HintClassifier().fit(X, (X["a"] == X["b"]) & (X["c"] > 0))
    >>> model.hierarchy_
    (('a', 'b'), 'c')
    >>> print(model.describe())
    class (2 values)
      concept (2 values)
        a
        b
      c
    """

    _bytes_a_class = 32

    def __init__(
        self,
        *,
        reduction: str = "min-complexity",
        m: float = 3.0,
        max_columns: int = 10,
        nominal: Any = (),
        numeric: Any = (),
        special: Any = None,
        bins: Any = "auto",
        max_levels: int = 64,
    ) -> None:
        self.reduction = reduction
        self.m = m
        self.max_columns = max_columns
        self.nominal = nominal
        self.numeric = numeric
        self.special = special
        self.bins = bins
        self.max_levels = max_levels

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the hierarchy."""
        learn = self._learner()
        table, response = self._read(X, y, sample_weight)
        # Sorted by the columns' names, the same rows are held out however the table lists the columns.
        schema = table.schema
        by_name, rows = distinct_rows(table, response, np.argsort(schema.name_rank))
        codes = by_name[schema.name_rank].astype(np.int64)
        return self._keep(learn(schema, codes, rows), _held_out_trust(schema, codes, rows, learn))

    def describe(self) -> str:
        """The hierarchy as indented text, with each concept's number of values."""
        check_is_fitted(self)
        return "\n".join(_lines(self._root, "class", list(map(printable, self._schema.names))))

    def _learner(self) -> _Learner:
        m, most = checked_m(self.m), whole_number("max_columns", self.max_columns, 1, _MOST_COLUMNS)
        if self.reduction == "min-complexity":
            return partial(decompose, method=Method(min_complexity_groups, sizes=(2, 3), starts=4), most=most)
        if self.reduction == "min-error":
            method = Method(partial(min_error_groups, m=m), sizes=(2,), starts=1)
            return partial(decompose, method=method, most=most)
        raise InputError(f"reduction cannot be {self.reduction!r}. Choose 'min-complexity' or 'min-error'.")

    def _keep(self, root: Concept, trust: float) -> Self:
        self._root, self._trust = root, trust
        self.hierarchy_ = root.named(self._schema.names)
        return self

    def _columns_in_use(self) -> Iterable[int]:
        return self._root.columns()

    def _scores(self, codes: Codes) -> Floats:
        own = _probabilities(self._root, codes.astype(np.int64))
        return np.log(np.maximum(self._trust * own + (1 - self._trust) * _shares(self._root), NEVER))

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"root": self._root.to_state(), "trust": self._trust}

    def _restore(self, state: Mapping[str, Any]) -> Self:
        super()._restore(state)
        return self._keep(Concept.from_state(state["root"], self._schema.levels.tolist()), state["trust"])


def _held_out_trust(schema: Schema, codes: Integers, rows: KeptRows, learn: _Learner) -> float:
    """The hierarchy's part in the mixture with the classes' shares that best predicts unseen rows."""
    trusts, classes, weights = np.linspace(0.05, 0.99, 95), classes_of(rows), weights_of(rows)
    dealt = deal(weights, _QUARTERS, 0, classes, rows.fold_groups)
    held, learned = (
        np.bincount(dealt.row, dealt.frequency * part) for part in (dealt.fold == 0, dealt.fold > 0)
    )
    train, test = learned > 0, held > 0
    if weights.sum() < _LEAST_ROWS_TO_HOLD_OUT or not train.any() or not test.any():
        return 0.9
    rest = replace(rows, rows=int(train.sum()), classes=classes[train], weights=learned[train])
    root = learn(schema, codes[:, train], rest)
    own = _probabilities(root, codes[:, test])[np.arange(test.sum()), classes[test]]
    shares = np.bincount(classes, weights)[classes[test]] / weights.sum()
    fits = [held[test] @ np.log(trust * own + (1 - trust) * shares) for trust in trusts]
    return float(trusts[np.round(fits, 6).argmax()])


def _probabilities(root: Concept, codes: Integers) -> Floats:
    starts = range(0, max(1, codes.shape[1]), _ROWS_AT_ONCE)
    return np.vstack([root.probabilities(codes[:, start : start + _ROWS_AT_ONCE]) for start in starts])


def _shares(root: Concept) -> Floats:
    classes = root.shape[-1]
    return np.asarray(np.bincount(root.cells % classes, root.rows, classes) / root.rows.sum())


def _lines(concept: Concept, title: str, names: Sequence[str]) -> Iterator[str]:
    yield f"{title} ({concept.shape[-1]} values)"
    for source in concept.inputs:
        below = _lines(source, "concept", names) if isinstance(source, Concept) else [names[source]]
        yield from (f"  {line}" for line in below)
