"""Checks on labels, probabilities, weights and costs, and the order of their classes."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay._arrays import Floats, Integers
from interplay._checks import row_weights
from interplay._data.lookalikes import as_classes
from interplay._errors import InputError
from interplay._io.alignment import require_same_order


def read_labels(y: Any) -> "pd.Series[Any]":
    if np.ndim(y) != 1 or not len(y):
        raise InputError(f"y has shape {np.shape(y)}. Give a sequence with one label for each row.")
    labels = pd.Series(np.asarray(y, object)).infer_objects()
    if labels.isna().any():
        raise InputError(f"y is missing in row {labels.isna().argmax() + 1:,}. Drop the rows without it.")
    return labels


def read_probabilities(probabilities: Any, classes: Any, y: Any = None) -> tuple[Floats, "pd.Index[Any]"]:
    """The columns' classes are those given, or a frame's own, or else the sorted labels."""
    values = read_numbers(probabilities, "probabilities")
    if classes is None and isinstance(probabilities, pd.DataFrame):
        classes = probabilities.columns
        if y is not None and set(classes).isdisjoint(y):
            raise InputError(
                f"The columns of probabilities, {classes.tolist()[:8]}, are not classes of y. "
                "Name them with classes=model.classes_."
            )
    if classes is None:
        classes = range(values.shape[-1]) if y is None else pd.factorize(read_labels(y), sort=True)[1]
    names = pd.Index(list(classes))
    if values.ndim == 1 and len(names) == 2 and y is not None:  # The second class's alone, as in `log_loss`.
        values = np.column_stack([1 - values, values])
    if values.ndim != 2 or values.shape[1] != len(names) or not names.is_unique:
        raise InputError(
            f"probabilities has shape {values.shape}, for the classes {names.tolist()[:8]}. "
            "Give a column for each class, and name them with classes=model.classes_."
        )
    bad = (values < 0).any(axis=1) | (np.abs(values.sum(axis=1) - 1) > 1e-4)
    if bad.any():
        raise InputError(
            f"Row {bad.argmax() + 1:,} of probabilities is {values[bad][0].tolist()[:8]}. "
            "Give numbers from 0 to 1 that sum to 1."
        )
    return values, names


class Outcomes(NamedTuple):
    truth: Integers  # each row's true column
    probabilities: Floats
    classes: "pd.Index[Any]"
    weights: Floats

    @property
    def of_truth(self) -> Floats:
        return self.probabilities[np.arange(len(self.truth)), self.truth]

    def mean(self, values: NDArray[Any]) -> float:
        return float(np.average(values, weights=self.weights))


def read_outcomes(y: Any, probabilities: Any, classes: Any, sample_weight: Any) -> Outcomes:
    """A class that the model never met gets a column of zeros."""
    require_same_order(y, probabilities, "table of probabilities", "y")
    require_same_order(y if isinstance(y, pd.Series) else probabilities, sample_weight, "sample_weight", "y")
    labels = read_labels(y)
    values, names = read_probabilities(probabilities, classes, labels)
    if len(values) != len(labels):
        raise InputError(f"y has {len(labels):,} rows and probabilities {len(values):,}. Give the same rows.")
    places = {name: place for place, name in enumerate(names)}
    codes, met = pd.factorize(as_classes(labels, names))
    truth = np.array([places.setdefault(name, len(places)) for name in met], np.int64)[codes]
    padded = np.pad(values, ((0, 0), (0, len(places) - len(names))))
    return Outcomes(
        truth, padded, pd.Index(list(places)), row_weights("sample_weight", sample_weight, len(truth))
    )


def read_costs(costs: Any, classes: "pd.Index[Any]") -> tuple[Floats, "pd.Index[Any]"]:
    """Costs (decisions, true classes), and the decisions' names."""
    if isinstance(costs, pd.DataFrame):
        absent = [name for name in classes.tolist() if name not in costs.columns]
        if absent:
            raise InputError(f"costs has no column for the class {absent[0]!r}. Give one for each class.")
        return read_numbers(costs.loc[:, classes], "costs"), costs.index
    matrix = read_numbers(costs, "costs")
    if matrix.shape != (len(classes), len(classes)):
        raise InputError(
            f"costs has shape {matrix.shape}, for {len(classes)} classes. Give a square array, or a frame "
            "with a row for each decision and a column for each true class."
        )
    return matrix, classes


def read_numbers(values: Any, name: str) -> Floats:
    try:
        numbers = np.atleast_1d(np.asarray(values, np.float64))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers ({error}).") from error
    if not np.isfinite(numbers).all():
        raise InputError(f"{name} holds {numbers[~np.isfinite(numbers)][0]}. Give finite numbers.")
    return numbers
