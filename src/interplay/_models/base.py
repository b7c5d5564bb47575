"""What every estimator shares: scikit-learn's conventions, over raw frames."""

import os
import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from interplay._arrays import Codes, Flags, Floats
from interplay._checks import row_weights
from interplay._data.rules import TableRules, default_rules, table_rules
from interplay._data.table import Schema
from interplay._data.target import MOST_CLASSES
from interplay._errors import InputError
from interplay._io import Source, open_table
from interplay._io.columns import Column, Numbers, UnsupportedColumnError
from interplay._io.plink import Fileset
from interplay._io.tables import RawTable
from interplay._models.features import Training, fit_features


class TableEstimator(BaseEstimator):  # type: ignore[misc]
    """Subclasses take `nominal`, `numeric`, `special`, `bins` and `max_levels`, as `analyze` does.

    `X` is a frame, an array, or a `RawTable` that the command has opened. To be saved, a subclass extends
    `_state` and `_restore` with what it has learned, as JSON values.
    """

    _features: Schema

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_features")

    def _rules(self, table: RawTable) -> TableRules:
        return self._rules_with(table, self.bins)

    def _rules_with(self, table: RawTable, bins: Any) -> TableRules:
        default = default_rules(nominal=self.nominal, bins=bins, max_levels=self.max_levels, missing="level")
        options = {name: getattr(self, name) for name in ("nominal", "numeric", "special")}
        return table_rules(table, default, bins=bins, **options)

    def _read_first(
        self, X: Any, sample_weight: Any
    ) -> tuple[list[Column], TableRules, Flags, Floats | None]:
        """Read the rows to learn from. Give their columns, the rules, their places and their weights."""
        X = as_data(X)
        table = X if isinstance(X, RawTable) else open_table(X)
        if not table.rows or not table.names:
            raise InputError(
                f"X has {table.rows} rows and {len(table.names)} columns. Give a table with data."
            )
        # Only these two may lack names. scikit-learn does not find those of every other kind of frame.
        if not isinstance(X, np.ndarray | pd.DataFrame):
            self.n_features_in_, self.feature_names_in_ = len(table.names), np.array(table.names, object)
        else:
            validate_data(self, X, skip_check_array=True)
        rules, weights = self._rules(table), row_weights("sample_weight", sample_weight, table.rows)
        kept = weights > 0
        if weights.sum() <= 2 and table.rows >= 20:
            message = (
                f"sample_weight sums to {weights.sum():.3g}, and counts repeated rows, so the model will "
                "learn next to nothing. Scale the weights to average one."
            )
            warnings.warn(message, stacklevel=2)
        columns = []
        for position, name in enumerate(table.names):
            own = rules.of(position)
            try:
                column = table.column(position, keep_spelling=own.keeps_spelling())
            except UnsupportedColumnError:
                column = Numbers(name, np.zeros(table.rows))  # As a constant, it is set aside.
            columns.append(column if kept.all() else column.take(kept))
        return columns, rules, kept, None if (weights == 1).all() else weights[kept]

    def _learn_classes(self, X: Any, y: Any, sample_weight: Any) -> Training:
        """Set `classes_` and fit the coders."""
        columns, rules, kept, weights = self._read_first(X, sample_weight)
        self.classes_, labels = checked_labels(self, y, kept)
        training = fit_features(columns, rules, labels, len(self.classes_), weights)
        self._features = training.features
        return training

    def _open_later(self, X: Any) -> tuple[RawTable, list[int]]:
        """New rows, and where each fitted column is in them: by name where both sides have names."""
        check_is_fitted(self)
        X = as_data(X, least_rows=0)
        table = X if isinstance(X, RawTable) else open_table(X)
        names = self._features.names
        if hasattr(self, "feature_names_in_") and not isinstance(X, np.ndarray):
            # A column that was set aside is never read, so it may be absent.
            wanted = zip(names, self._features.coders, strict=True)
            return table, [table.find(name, "the fitted model") if coder else 0 for name, coder in wanted]
        validate_data(self, X, skip_check_array=True, reset=False)
        return table, list(range(len(names)))

    def _encode(self, X: Any) -> Codes:
        opened = self._open_later(X)
        return self._features.encode(*opened)

    def _state(self) -> dict[str, Any]:
        check_is_fitted(self)
        state = {"features": self._features.to_state(), "named": hasattr(self, "feature_names_in_")}
        if hasattr(self, "classes_"):
            state["classes"] = {"values": self.classes_.tolist(), "type": self.classes_.dtype.str}
        return state

    def _restore(self, state: Mapping[str, Any]) -> Self:
        self._features = Schema.from_state(state["features"])
        self.n_features_in_ = len(self._features.names)
        if state["named"]:
            self.feature_names_in_ = np.array(self._features.names, object)
        if "classes" in state:
            self.classes_ = np.array(state["classes"]["values"], state["classes"]["type"])
        return self


class TableClassifier(ClassifierMixin, TableEstimator):  # type: ignore[misc]
    """A subclass gives each class's score, a log-probability up to a constant for each row."""

    def _scores(self, codes: Codes) -> Floats:
        raise NotImplementedError

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        codes = self._encode(X)
        return np.asarray(log_softmax(self._scores(codes), axis=1))

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, an array (rows, classes) in the order of ``classes_``."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class of each row."""
        best = self.predict_log_proba(X).round(12).argmax(axis=1)  # Rounding error must not break a tie.
        return np.asarray(self.classes_[best])


def checked_target(estimator: Any, y: Any, rows: int) -> NDArray[Any]:
    if y is None:
        raise InputError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    if isinstance(y, str):
        raise InputError(f"y is the name {y!r:.60}. Give the values, and leave that column out of X.")
    if isinstance(y, pd.Series) and not isinstance(y.dtype, np.dtype):
        y = y.astype(object).infer_objects()  # NumPy would turn nullable booleans and integers into floats.
    values = np.asarray(column_or_1d(y, warn=True))
    if len(values) != rows:
        raise InputError(f"y has {len(values):,} values, but X has {rows:,} rows. Give one for each row.")
    return values


def checked_labels(estimator: Any, y: Any, kept: Flags) -> tuple[NDArray[Any], Codes]:
    """The sorted classes, and each kept row's place among them."""
    values = checked_target(estimator, y, len(kept))
    if pd.isna(values).any():
        raise InputError(
            f"y is missing (NaN) in row {pd.isna(values).argmax() + 1:,}. Drop the rows without it."
        )
    if values.dtype.kind == "f" and np.isinf(values).any():
        raise InputError(
            f"Input y contains infinity in row {np.isinf(values).argmax() + 1:,}. Correct that label."
        )
    check_classification_targets(values)
    labels, classes = pd.factorize(values[kept], sort=True)
    if len(classes) < 2:
        raise InputError(f"y has only one class, {classes.tolist()[0]!r}. Give rows of two classes or more.")
    if len(classes) > MOST_CLASSES:
        raise InputError(f"y has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. Merge some.")
    return np.asarray(classes, values.dtype), labels.astype(np.uint16)


def as_data(X: Any, least_rows: int = 1) -> Any:
    if isinstance(X, RawTable) or (
        (hasattr(type(X), "columns") or hasattr(X, "columns")) and not issparse(X)
    ):
        return X
    if isinstance(X, str | os.PathLike | Source | Fileset):
        raise InputError("X is a file. Give a frame or an array, or fit a table's file with `interplay fit`.")
    if isinstance(X, list | tuple):  # Without this, numbers beside text would become text.
        X = np.array(X, object)
    return check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=least_rows)
