"""The encoder as a transformer."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from interplay._data.coders import UNSEEN, NumericCoder
from interplay._data.rules import TableRules
from interplay._errors import InputError
from interplay._io.tables import RawTable, default_names
from interplay._models.base import TableEstimator, checked_labels
from interplay._models.features import fit_features
from interplay._models.joint_cuts import cut_jointly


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
        max_levels: int = 64,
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

    def _rules(self, table: RawTable) -> TableRules:
        if self._method not in (None, "auto", "mdl", "joint"):
            raise InputError(
                f"bins cannot be {self.bins!r}. Give 'auto', 'mdl', 'joint', a whole number, "
                "or {column: cut points}."
            )
        return self._rules_with(table, "auto" if self._method == "joint" else self.bins)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Choose the levels. A `sample_weight` means repeated rows."""
        columns, rules, kept, weights = self._read_first(X, sample_weight)
        labels = np.zeros(kept.sum(), np.uint16)
        if self._method in ("mdl", "joint"):
            labels = checked_labels(self, y, kept)[1]
        training = fit_features(columns, rules, labels, int(labels.max()) + 1, weights)
        self._features = cut_jointly(training, rules) if self._method == "joint" else training.features
        return self

    @property
    def cuts_(self) -> dict[str, list[float]]:
        check_is_fitted(self)
        fitted = zip(self._features.names, self._features.coders, strict=True)
        return {name: list(coder.cuts) for name, coder in fitted if isinstance(coder, NumericCoder)}

    def transform(self, X: Any) -> Any:
        """A pandas frame of named categories. After a fit on an array, an array of the levels' numbers.

        A value that the fit never saw is NaN. A column that `analyze` would set aside has one level.
        """
        codes, features = self._encode(X).astype(np.int32), self._features
        codes[codes == UNSEEN] = -1
        # The fit decides, and not this X, since the next step of a pipeline knows only one of the two forms.
        if not hasattr(self, "feature_names_in_") and list(features.names) == default_names(len(codes)):
            return np.where(codes < 0, np.nan, codes).T
        columns = {
            name: pd.Categorical.from_codes(codes[column], pd.Index(features.labels(column)))
            for column, name in enumerate(features.names)
        }
        return pd.DataFrame(columns, index=X.index if isinstance(X, pd.DataFrame) else None)
