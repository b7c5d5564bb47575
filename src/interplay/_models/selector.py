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

from interplay._data.response import Response
from interplay._data.table import Table
from interplay._errors import InputError
from interplay._io import open_table
from interplay._io.tables import RawTable
from interplay._models.base import TableEstimator, as_data
from interplay._models.responses import numeric_response
from interplay._progress import unmeasured
from interplay._scan.adjusted.interactions import start_search
from interplay._scan.adjusted.stepwise import scope_of
from interplay._scan.advice.choice import Scanned, choose
from interplay._scan.find import DEFAULT_TOP, KEPT_WHOLE
from interplay._scan.request import Request
from interplay._threads import one_blas_thread


class InteractionSelector(OneToOneFeatureMixin, TransformerMixin, TableEstimator):  # type: ignore[misc]
    """Keep the columns that matter alone or in an interaction, less those that add nothing to the rest.

    They are the columns that ``analyze(X, y).advice`` keeps, but there is always at least one.

    Parameters
    ----------
    alpha : float, default 0.05
        The false-discovery rate at which an interaction counts, and keeps its columns.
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
        """Choose the columns. `y` holds classes or numbers."""
        if not isinstance(self.alpha, Real) or not 0 < self.alpha < 1:
            raise InputError(f"alpha cannot be {self.alpha!r}. Give a number between 0 and 1.")
        table, response = self._read(X, y, sample_weight)
        usable, self._kept = table.schema.usable, [0]
        if len(usable):
            self._kept = sorted(usable[_select(table.select(usable), response, self.alpha)].tolist())
        return self

    def _read_response(self, raw: RawTable, y: Any, sample_weight: Any, **offsets: Any) -> Response:
        return numeric_response(raw, y, sample_weight, offsets, None)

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
    scope = scope_of(table, 2, Request(None, "gain", alpha), DEFAULT_TOP, KEPT_WHOLE)
    with one_blas_thread(), unmeasured():
        search = start_search(table, response, None, scope, threads=1)
        search.run()
        choice = choose(Scanned.of(search, None))
    return choice.kept or [choice.last_to_go]
