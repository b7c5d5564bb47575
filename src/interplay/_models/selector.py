"""Feature selection that knows of interactions (section 7.2.1 of the thesis)."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from interplay._arrays import Flags
from interplay._data.response import Response
from interplay._data.table import Table
from interplay._errors import InputError
from interplay._io import open_table
from interplay._models.base import TableEstimator, as_data
from interplay._models.counting import synergies
from interplay._scan.tabulator import Tabulator
from interplay._stats.chance import association, shuffled, target_information
from interplay._stats.information import A, B
from interplay._stats.tails import p_values, q_values

_SHARE_LEFT = 0.1  # A column is redundant if another leaves it no more than this share of its worth.


class InteractionSelector(OneToOneFeatureMixin, TransformerMixin, TableEstimator):  # type: ignore[misc]
    """Keep the columns that matter alone or in a synergy, less those that repeat a kept one.

    Columns are taken in order of information. One is dropped if a kept column tells nine tenths of what it
    does, and either has all its partners or is nearly a copy of it. At least one column is always kept.

    Parameters
    ----------
    alpha : float, default 0.05
        The false-discovery rate at which a column's information, or a pair's synergy, counts.
    nominal, numeric, special, bins, max_levels
        How to encode the columns for the tests, as in `analyze`. The output keeps their own values.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"a": [0, 0, 1, 1] * 20, "b": [0, 1] * 40, "noise": [0] * 40 + [1] * 40})
    >>> X["copy"] = 1 - X["a"]
    >>> InteractionSelector().fit(X, X["a"] ^ X["b"]).get_feature_names_out().tolist()
    ['a', 'b']
    """

    _kept: list[int]

    def __init__(
        self,
        *,
        alpha: float = 0.05,
        nominal: Any = (),
        numeric: Any = (),
        special: Any = None,
        bins: Any = "auto",
        max_levels: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.nominal = nominal
        self.numeric = numeric
        self.special = special
        self.bins = bins
        self.max_levels = max_levels

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the columns. `y` holds class labels."""
        if not isinstance(self.alpha, Real) or not 0 < self.alpha < 1:
            raise InputError(f"alpha cannot be {self.alpha!r}. Give a number between 0 and 1.")
        table, response = self._read(X, y, sample_weight)
        usable, self._kept = table.schema.usable, [0]
        if len(usable):
            self._kept = sorted(usable[_select(table.select(usable), response, self.alpha)].tolist())
        return self

    def get_support(self, indices: bool = False) -> NDArray[Any]:
        """A flag for each input column, or with `indices` the kept ones' positions."""
        check_is_fitted(self)
        return np.array(self._kept) if indices else np.isin(np.arange(self.n_features_in_), self._kept)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the kept columns."""
        return np.asarray(super().get_feature_names_out(input_features)[self._kept])

    def transform(self, X: Any) -> Any:
        """The kept columns as they are, in a frame or an array like `X`."""
        check_is_fitted(self)
        if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "biuf":
            X = np.asarray(X)
        X, positions = as_data(X, least_rows=0), self._kept
        if hasattr(self, "feature_names_in_") and not isinstance(X, np.ndarray):
            raw = open_table(X)
            positions = [raw.find(self._schema.names[column], "the fitted model") for column in positions]
        else:
            self._open_later(X)  # It checks the number of columns.
        if isinstance(X, np.ndarray):
            return X[:, positions]
        if isinstance(X, pd.DataFrame):
            return X.iloc[:, positions].set_axis(self.get_feature_names_out().tolist(), axis=1)
        return nw.from_native(X).select(nw.nth(positions)).to_native()

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"kept": self._kept}

    def _restore(self, state: Mapping[str, Any]) -> Self:
        super()._restore(state)
        self._kept = np.arange(self.n_features_in_)[state["kept"]].tolist()
        return self


def _select(table: Table, response: Response, alpha: float) -> list[int]:
    tabulator, count = Tabulator(table, response), len(table.schema.names)
    singles = tabulator.counted(np.arange(count)[:, None])
    information, log_p = association(singles, 1, 2, shuffled(singles, 2, 1))
    worth = np.where(q_values(p_values(log_p), count) <= alpha, information, 0)
    partners: list[set[int]] = [set() for _ in range(count)]
    for a, b, gain in synergies(table, response, alpha):
        partners[a].add(b)
        partners[b].add(a)
        worth[[a, b]] = np.maximum(worth[[a, b]], gain)

    def repeated_by(column: int, others: NDArray[np.int64]) -> Flags:
        counted = tabulator.counted(np.column_stack([others, np.full(len(others), column)]))
        added = target_information(counted, A | B) - target_information(counted, A)
        is_copy = counted.information(A, B) >= (1 - _SHARE_LEFT) * counted.entropy(B)
        stands_in = np.array([partners[column] <= partners[other] for other in others])
        explained = stands_in & (added <= _SHARE_LEFT * information[column]) & (information[column] > 0)
        # Two columns may share a partner and nothing else, so the overlap must be one of values too.
        log_p = association(counted, A, B, shuffled(counted, A, B))[1]
        explained &= log_p <= np.log(alpha / count**2)
        return np.asarray(explained | (is_copy & (added <= _SHARE_LEFT * worth[column])))

    order = np.lexsort((tabulator.name_rank, -information.round(12))).tolist()
    kept: list[int] = []
    for column in order:
        if worth[column] > 0 and not (kept and repeated_by(column, np.array(kept)).any()):
            kept.append(column)
    return kept or order[:1]
