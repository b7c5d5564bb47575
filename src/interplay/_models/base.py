"""What every estimator shares: scikit-learn's conventions, over raw frames."""

import os
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from interplay._arrays import Codes, Floats, Integers
from interplay._data.coders import UNSEEN, NominalCoder
from interplay._data.evidence.weigh import NAMES_CLUSTERS, apart_from_classes, for_learning, weighed
from interplay._data.lookalikes import as_classes
from interplay._data.prepare import encode_table
from interplay._data.reading import settle
from interplay._data.response import KeptRows, Response
from interplay._data.rules import USUAL_LEVELS, Rules, TableRules, default_rules, table_rules
from interplay._data.table import ALL_ROWS, Schema, Table
from interplay._errors import InputError
from interplay._io import Source, open_table
from interplay._io.columns import Column, Labels, Numbers, UnsupportedColumnError, spell
from interplay._io.plink.fileset import Fileset
from interplay._io.tables import RawTable, TypedTable
from interplay._models.counting import weights_of
from interplay._models.responses import check_row_order, checked_weights, class_response

_STRANGE_ROWS = 100
_BLOCK_CELLS = 1 << 20


class TableEstimator(BaseEstimator):  # type: ignore[misc]
    """Subclasses take `nominal`, `numeric`, `special`, `bins` and `max_levels`, as `analyze` does.

    `X` is a frame, an array, or a `RawTable` that the command has opened. To be saved, a subclass extends
    `_state` and `_restore` with what it has learned, as JSON values.
    """

    _schema: Schema
    _class_shift: Floats  # what the classes' weights add to their log-probabilities; (1,) if nothing
    _least_levels = USUAL_LEVELS  # where `max_levels` is None
    _bytes_a_class = 0  # about what the fit holds for each row and class

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_schema")

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Table, Response]:
        """Take the two steps of `analyze`: read the response, then encode the columns in its rows."""
        raw, rules = self._open_first(X)
        return self._fit_schema(raw, rules, self._read_response(raw, y, sample_weight), sample_weight)

    def _open_first(self, X: Any) -> tuple[RawTable, TableRules]:
        X = as_data(X)
        raw = X if isinstance(X, RawTable) else open_table(X)
        if not raw.rows or not raw.names:
            raise InputError(f"X has {raw.rows} rows and {len(raw.names)} columns. Give a table with data.")
        # Only these two may lack names. scikit-learn does not find those of every other kind of frame.
        if not isinstance(X, np.ndarray | pd.DataFrame):
            self.n_features_in_, self.feature_names_in_ = len(raw.names), np.array(raw.names, object)
        else:
            validate_data(self, X, skip_check_array=True)
        bins = self._bins()
        default = default_rules(
            nominal=self.nominal,
            bins=bins,
            max_levels=self.max_levels,
            missing="level",
            least_levels=self._least_levels,
        )
        options = {name: getattr(self, name) for name in ("nominal", "numeric", "special")}
        return raw, table_rules(raw, default, bins=bins, **options)

    def _bins(self) -> Any:
        return self.bins

    def _read_response(self, raw: RawTable, y: Any, sample_weight: Any, **offsets: Any) -> Response:
        self.classes_, response = class_response(raw, y, sample_weight, offsets)
        return response

    def _fit_schema(
        self,
        raw: RawTable,
        rules: TableRules,
        response: Response,
        sample_weight: Any,
        left_out: Collection[int] = (),
    ) -> tuple[Table, Response]:
        """Encode the columns, and give the rows the weights that they are worth."""

        def encode(chosen: Integers, rows: Response) -> Table:
            return encode_table(raw, chosen, self._rules_for(raw, rules, rows), rows)

        _require_memory(response.rows, len(response.labels), self._bytes_a_class)
        positions = np.delete(np.arange(len(raw.names)), list(left_out))
        if isinstance(sample_weight, KeptRows):
            fields = "weights", "weighting", "groups", "people", "discount"
            settled = {name: getattr(sample_weight, name) for name in fields}
            table = encode(positions, response := replace(response, **settled))
        else:
            kept = ALL_ROWS if response.kept is None else response.kept[:]
            weights = checked_weights(raw, sample_weight)[kept]
            table, response = weighed(raw, positions, rules, response, encode, sample_weight=weights)
        apart, is_clustered = apart_from_classes(response), response.clusters is not None
        response, factors = apart or (response, np.ones(1))
        response, self._class_shift = for_learning(table, response), np.log(factors)
        if apart or is_clustered:  # Cuts that follow the target must weigh the rows as the model does.
            chosen = np.array([raw.positions[name] for name in table.schema.names], np.int64)
            table = replace(encode(chosen, response), skipped=table.skipped)
        return self._keep_schema(raw, table, response), response

    def _rules_for(self, raw: RawTable, rules: TableRules, rows: KeptRows) -> TableRules:
        return rules

    def _keep_schema(self, raw: RawTable, table: Table, response: Response) -> Table:
        """Every column keeps its place. One that is left out or set aside has a single level."""
        table = table.in_place(raw.names)
        self._schema = table.schema
        self.read_as_, self._people = _rows_read_as(response), response.people
        for name, reason in table.skipped:
            if reason == NAMES_CLUSTERS:
                message = (
                    f"{name!r} seems to name people or things, since the rows of each agree in the target "
                    "and in other columns. It was set aside, and those rows count as less evidence. Name it "
                    "as nominal to learn from it."
                )
                warnings.warn(message, stacklevel=2)
        return table

    def _open_later(self, X: Any) -> tuple[RawTable, list[int]]:
        """New rows, and where each fitted column is in them: by name where both sides have names."""
        check_is_fitted(self)
        X = as_data(X, least_rows=0)
        raw = X if isinstance(X, RawTable) else open_table(X)
        names = self._schema.names
        if hasattr(self, "feature_names_in_") and not isinstance(X, np.ndarray):
            # A column that was set aside is never read, so it may be absent.
            wanted = zip(names, self._schema.coders, strict=True)
            return raw, [raw.find(name, "the fitted model") if coder else 0 for name, coder in wanted]
        validate_data(self, X, skip_check_array=True, reset=False)
        return raw, list(range(len(names)))

    def _encode(self, X: Any) -> Codes:
        return self._encode_opened(*self._open_later(X))

    def _encode_opened(self, raw: RawTable, positions: Sequence[int]) -> Codes:
        codes = self._schema.encode(raw, positions)
        if raw.rows >= _STRANGE_ROWS and not isinstance(raw, TypedTable):  # A fold may well be all new.
            for at in self._columns_in_use():
                coder = self._schema.coders[at]
                if self._schema.names[at] == self._people:  # New people are no mistake.
                    continue
                if isinstance(coder, NominalCoder) and (codes[at] >= len(coder.values)).all():
                    _require_known_levels(coder, raw.column(positions[at], keep_spelling=True))
        return codes

    def _columns_in_use(self) -> Iterable[int]:
        return self._schema.usable.tolist()  # type: ignore[no-any-return]

    def _state(self) -> dict[str, Any]:
        check_is_fitted(self)
        state = {"features": self._schema.to_state(), "named": hasattr(self, "feature_names_in_")}
        state |= {"read_as": self.read_as_, "people": self._people}
        if hasattr(self, "classes_"):
            state["classes"] = {"values": self.classes_.tolist(), "type": self.classes_.dtype.str}
        return state

    def _restore(self, state: Mapping[str, Any]) -> Self:
        self._schema = Schema.from_state(state["features"])
        self.n_features_in_ = len(self._schema.names)
        self.read_as_, self._people = state["read_as"], state["people"]
        if state["named"]:
            self.feature_names_in_ = np.array(self._schema.names, object)
        if "classes" in state:
            self.classes_ = np.array(state["classes"]["values"], state["classes"]["type"])
        return self


class TableClassifier(ClassifierMixin, TableEstimator):  # type: ignore[misc]
    """A subclass gives each class's score, a log-probability up to a constant for each row."""

    def _scores(self, codes: Codes) -> Floats:
        raise NotImplementedError

    def _log_probabilities(self, X: Any) -> tuple[int, Callable[[slice], Floats]]:
        """The number of rows, and how to work out some of them."""
        codes = self._encode(X)
        return codes.shape[1], lambda rows: log_softmax(
            self._scores(codes[:, rows]) + self._class_shift, axis=1
        )

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        return in_blocks(*self._log_probabilities(X), len(self.classes_))

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, an array (rows, classes) in the order of ``classes_``."""
        logarithms = self.predict_log_proba(X)
        return np.asarray(np.exp(logarithms, out=logarithms))

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class of each row."""
        return most_probable(*self._log_probabilities(X), self.classes_)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose class is predicted."""
        check_is_fitted(self)
        check_row_order(X, y, sample_weight=sample_weight)
        return float(super().score(X, as_classes(y, self.classes_), sample_weight))

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"class_shift": self._class_shift.tolist()}

    def _restore(self, state: Mapping[str, Any]) -> Self:
        self._class_shift = np.array(state["class_shift"], np.float64)
        return super()._restore(state)


def in_blocks(rows: int, answers: Callable[[slice], NDArray[Any]], classes: int) -> NDArray[Any]:
    """Gather the answers for a few rows at a time, since each step makes an array of rows by classes."""
    step = max(1, _BLOCK_CELLS // classes)
    first = answers(slice(0, step))
    whole = np.empty((rows, *first.shape[1:]), first.dtype)
    whole[:step] = first
    for start in range(step, rows, step):
        whole[start : start + step] = answers(slice(start, start + step))
    return whole


def most_probable(rows: int, logarithms: Callable[[slice], Floats], classes: NDArray[Any]) -> NDArray[Any]:
    """Rounding error must not break a tie."""
    return np.asarray(
        classes[in_blocks(rows, lambda own: logarithms(own).round(12).argmax(axis=1), len(classes))]
    )


def _require_memory(rows: int, classes: int, bytes_a_class: int) -> None:
    """Ask the system for the room, which costs nothing until it is written to."""
    try:
        np.empty(size := rows * classes * bytes_a_class, np.uint8)
    except MemoryError:
        raise InputError(
            f"Fitting {rows:,} rows of {classes:,} classes would take about {size / 1e9:,.1f} GB of memory, "
            "which is not to be had. Give fewer rows or classes, or use NaiveBayesClassifier."
        ) from None


def _rows_read_as(response: Response) -> str:
    parts = [f"{response.rows:,} rows"]
    if response.merged_into is not None:
        parts.append("with their copies merged")
    if response.groups is not None:
        by = "" if response.people is None else f" by {response.people!r}"
        parts.append(f"in {len(np.unique(response.groups)):,} clusters{by}")
    elif response.weights is not None:
        parts.append("with sampling weights" if response.weighting == "weight" else "with counts")
    return f"{', '.join(parts)}: worth {weights_of(response).sum():,.0f} observations"


def _require_known_levels(coder: NominalCoder, column: Column) -> None:
    """One new level is news. A column of nothing else is another column, or is coded in another way."""
    filled = column.take(~column.is_missing())
    is_open = coder.unnamed > len(coder.values) + len(coder.pooled)  # Most levels were rare in the fit too.
    if len(filled) < _STRANGE_ROWS or is_open or (coder.recognize(filled) != UNSEEN).any():
        return
    found = filled.levels[filled.index[0]] if isinstance(filled, Labels) else spell(filled.values[0])
    raise InputError(
        f"None of the {len(filled):,} values of column {column.name!r} was met in the fit: it holds "
        f"{found!r:.60}, where the fit had levels such as {coder.values[0]!r:.60}. Code it as it was in the "
        "fit, or, if its levels are really new, leave its cells empty or fit without it."
    )


def settled_columns(raw: RawTable, names: Iterable[str], rules: TableRules, rows: KeptRows) -> list[Column]:
    """Type columns once and for all, in the rows that count, so that every part of them reads alike."""
    columns: list[Column] = []
    kept = None if rows.kept is None else rows.kept[:]
    for name in names:
        own = rules.of(position := raw.positions[name])
        try:
            column = settle(raw.column(position, keep_spelling=own.keeps_spelling()), own, kept)
        except UnsupportedColumnError:
            column = Numbers(name, np.zeros(rows.rows))  # As a constant, it is set aside.
        columns.append(replace(column, origin="guessed") if isinstance(column, Labels) else column)
    return columns


def with_bins(rules: TableRules, bins: Literal["mdl"] | int) -> TableRules:
    """Say what "auto" stands for."""

    def changed(own: Rules) -> Rules:
        return replace(own, bins=bins) if own.bins == "auto" else own

    return TableRules(changed(rules.default), {place: changed(own) for place, own in rules.named.items()})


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
