"""The encoder as a transformer."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from interplay._data.coders import UNSEEN, NumericCoder
from interplay._data.evidence.weigh import for_learning
from interplay._data.prepare import prepare_by_labels
from interplay._errors import InputError
from interplay._io.alignment import require_same_order
from interplay._io.tables import default_names
from interplay._models.base import TableEstimator, settled_columns
from interplay._models.joint_cuts import cut_jointly
from interplay._models.responses import checked_weights, labels_of


class Discretizer(OneToOneFeatureMixin, TransformerMixin, TableEstimator):  # type: ignore[misc]
    """Turn every column into the levels that `analyze` would give it, or cut partners jointly.

    Parameters
    ----------
    bins : "auto", int, "mdl", "joint" or {name: cut points}
        As in `analyze`. "joint" cuts a column for what it tells together with its synergistic partners,
        and the other columns by MDL. "mdl" and "joint" need class labels.
    nominal, numeric, special, max_levels
        As in `analyze`.

    Attributes
    ----------
    cuts_ : {name: cut points}
        For each numeric column. A value equal to a cut belongs to the bin above it.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> X = pd.DataFrame(np.indices((20, 20)).reshape(2, -1).T, columns=["u", "v"])
    >>> Discretizer("joint").fit(X, (X["u"] > 5) ^ (X["v"] > 9)).cuts_
    {'u': [5.5], 'v': [9.5]}
    """

    def __init__(
        self,
        bins: Any = "auto",
        *,
        nominal: Any = (),
        numeric: Any = (),
        special: Any = None,
        max_levels: int | None = None,
    ) -> None:
        self.bins = bins
        self.nominal = nominal
        self.numeric = numeric
        self.special = special
        self.max_levels = max_levels

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        tags.target_tags.required = self._method in ("mdl", "joint")
        return tags

    @property
    def _method(self) -> str | None:
        return self.bins if isinstance(self.bins, str) else None

    def _bins(self) -> Any:
        if self._method not in (None, "auto", "mdl", "joint"):
            raise InputError(
                f"bins cannot be {self.bins!r}. Give 'auto', 'mdl', 'joint', a whole number, "
                "or {column: cut points}."
            )
        return "auto" if self._method == "joint" else self.bins

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Choose the levels."""
        raw, rules = self._open_first(X)
        if self._method not in ("mdl", "joint"):
            require_same_order(raw, sample_weight, "sample_weight")
            weights = checked_weights(raw, sample_weight)
            table, response = prepare_by_labels(raw, rules, labels_of(raw, y), weights)
            self._keep_schema(raw, table, for_learning(table, response))
            return self
        table, response = self._fit_schema(
            raw, rules, self._read_response(raw, y, sample_weight), sample_weight
        )
        if self._method == "joint":
            self._schema = cut_jointly(
                table, response, settled_columns(raw, raw.names, rules, response), rules
            )
        return self

    @property
    def cuts_(self) -> dict[str, list[float]]:
        check_is_fitted(self)
        fitted = zip(self._schema.names, self._schema.coders, strict=True)
        return {name: list(coder.cuts) for name, coder in fitted if isinstance(coder, NumericCoder)}

    def transform(self, X: Any) -> Any:
        """A pandas frame of named categories. After a fit on an array, an array of the levels' numbers.

        A value that the fit never saw is NaN. A column that `analyze` would set aside has one level.
        """
        codes, schema = self._encode(X).astype(np.int32), self._schema
        codes[codes == UNSEEN] = -1
        # The fit decides, and not this X, since the next step of a pipeline knows only one of the two forms.
        if not hasattr(self, "feature_names_in_") and list(schema.names) == default_names(len(codes)):
            return np.where(codes < 0, np.nan, codes).T
        columns = {
            name: pd.Categorical.from_codes(codes[column], pd.Index(schema.labels(column)))
            for column, name in enumerate(schema.names)
        }
        return pd.DataFrame(columns, index=X.index if isinstance(X, pd.DataFrame) else None)
