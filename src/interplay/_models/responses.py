"""Read the `y`, weights and offsets of a fit as a `Response`, by scikit-learn's conventions."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from interplay._arrays import Floats, Integers
from interplay._checks import row_weights
from interplay._data.read_response import read_response
from interplay._data.response import KeptRows, Response
from interplay._data.roles import read_roles
from interplay._data.rules import TableRules
from interplay._errors import InputError
from interplay._io.alignment import require_same_order
from interplay._io.columns import Column, Labels, Numbers, spell
from interplay._io.convert import read_vector
from interplay._io.tables import RawTable
from interplay._models.counting import classes_of
from interplay._stats.families import FAMILIES, Family


def class_response(
    raw: RawTable, y: Any, sample_weight: Any, offsets: Mapping[str, Any]
) -> tuple[NDArray[Any], Response]:
    """The classes in their own type, sorted, and a response that numbers them in that order."""
    values, weights = _checked(raw, y, sample_weight, offsets)
    check_classification_targets(values[weights > 0])
    index, classes = pd.factorize(values, sort=True)
    spellings = [spell(label) for label in classes]
    target = Labels(target_name(y), np.array(spellings, object), index.astype(np.int32), declared=True)
    response = _response(raw, target.respelled(spellings), FAMILIES["multinomial"], weights, offsets)
    # A response has only the classes that occur, and puts "9" before "10".
    occurring, places = np.unique(
        pd.Index(spellings).get_indexer(pd.Index(response.labels)), return_inverse=True
    )
    numbers, labels = places.astype(np.uint16)[classes_of(response)], [spellings[at] for at in occurring]
    response = replace(response, classes=numbers, labels=labels, coder=None, event=1)
    return np.asarray(classes, values.dtype)[occurring], response


def numeric_response(
    raw: RawTable, y: Any, sample_weight: Any, offsets: Mapping[str, Any], family: Family | None
) -> Response:
    """Without a `family`, it is chosen as `analyze` does, and may be one of classes."""
    values, weights = _checked(raw, y, sample_weight, offsets)
    with suppress(TypeError, ValueError):  # Booleans count as numbers. Other text is read as a column is.
        values = values.astype(np.float64)
    return _response(raw, read_vector(target_name(y), values), family, weights, offsets)


def checked_weights(raw: RawTable, sample_weight: Any) -> Floats:
    """The command and the folds hand on `KeptRows`, whose weights have been settled on the whole table."""
    given = sample_weight.weights if isinstance(sample_weight, KeptRows) else sample_weight
    return row_weights("sample_weight", given, raw.rows)


def labels_of(raw: RawTable, y: Any) -> Integers:
    """Number the values of a `y` that a transformer may be given, but does not need."""
    values = np.asarray(y, object).ravel()
    return np.asarray(
        pd.factorize(values, sort=True)[0] if len(values) == raw.rows else np.zeros(raw.rows, int)
    )


def target_name(y: Any) -> str:
    name = getattr(y, "name", None)
    return name if isinstance(name, str) and name else "y"


def check_row_order(X: Any, y: Any, **others: Any) -> None:
    """Values go with rows by position, so an index that says otherwise is refused."""
    require_same_order(X, y, "target")
    for role, given in others.items():
        require_same_order(X, given, role)
        require_same_order(y, given, role, "target")


def for_each_row(raw: RawTable, given: Mapping[str, Any]) -> dict[str, Any]:
    """To an estimator, one number as an offset or an exposure serves all rows, and names no column."""
    return {
        role: np.full(raw.rows, own) if isinstance(own, Real) else own
        for role, own in given.items()
        if own is not None
    }


def _response(
    raw: RawTable, target: Column, family: Family | None, weights: Floats, offsets: Mapping[str, Any]
) -> Response:
    """The weights only choose the rows here. What they are is settled once the columns are known."""
    weight = None if weights.all() else Numbers("sample_weight", np.sign(weights))
    roles = read_roles(raw, target, weight=weight, **for_each_row(raw, offsets))
    return read_response(raw, roles, TableRules(), family, testable=False)


def _checked(
    raw: RawTable, y: Any, sample_weight: Any, offsets: Mapping[str, Any]
) -> tuple[NDArray[Any], Floats]:
    """The target's values and the weights. A gap is refused, where `analyze` drops the row."""
    if y is None:
        raise InputError("The fit requires y to be passed, but the target y is None.")
    if isinstance(y, str):
        raise InputError(f"y is the name {y!r:.60}. Give the values, and leave that column out of X.")
    check_row_order(raw, y, sample_weight=sample_weight, **offsets)
    weights = checked_weights(raw, sample_weight)
    if isinstance(y, pd.Series) and not isinstance(y.dtype, np.dtype):
        y = y.astype(object).infer_objects()  # NumPy would turn nullable booleans and integers into floats.
    values = np.asarray(column_or_1d(y, warn=True))
    if len(values) != raw.rows:
        raise InputError(f"y has {len(values):,} values, but X has {raw.rows:,} rows. Give one for each row.")
    if (gaps := pd.isna(values) & (weights > 0)).any():
        raise InputError(f"y is missing (NaN) in row {gaps.argmax() + 1:,}. Drop the rows without it.")
    if values.dtype.kind == "f" and (infinite := np.isinf(values) & (weights > 0)).any():
        raise InputError(f"Input y contains infinity in row {infinite.argmax() + 1:,}. Correct that value.")
    return values, weights
