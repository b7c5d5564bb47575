"""Read a target and a model's predictions of it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import xlogy

from interplay._arrays import Flags, Floats
from interplay._data.reading import settle
from interplay._data.rules import Rules
from interplay._errors import InputError
from interplay._io.columns import Column, Labels, spell
from interplay._io.text import as_numbers
from interplay._stats.families import FAMILIES

MOST_CLASSES = 20
_LEAST_PROBABILITY = 1e-9
_CLEARLY_BETTER = 2.0  # in log-likelihood
_ROUNDING = 0.02  # Probabilities that were saved with two decimals do not add up to one.


class Outcomes(NamedTuple):
    """The arrays are (rows, outputs). Only the multinomial family has several outputs."""

    family: str
    actual: Floats
    predicted: Floats
    classes: Sequence[str] = ()  # of the outputs


def names_in(prediction: Any) -> list[str]:
    given = prediction if isinstance(prediction, list | tuple) else [prediction]
    return list(given) if len(given) and all(isinstance(one, str) for one in given) else []


def vectors_of(prediction: Any) -> list[Any]:
    """Split the argument into names or 1-D arrays."""
    if names := names_in(prediction):
        return list(names)
    if isinstance(prediction, pd.DataFrame):
        return [column for _, column in prediction.items()]
    few = isinstance(prediction, list | tuple) and 0 < len(prediction) <= MOST_CLASSES
    if few and getattr(prediction[0], "ndim", 0) > 0:
        return list(prediction)
    try:
        dimensions = np.ndim(prediction)
    except ValueError:
        dimensions = 0
    if dimensions not in (1, 2) or not np.size(prediction):
        raise InputError(f"prediction is {prediction!r:.60}. Give a column's name, or a value for each row.")
    return [prediction] if dimensions == 1 else list(np.asarray(prediction).T)


def numbers(column: Column, role: str) -> Floats:
    """Missing cells are NaN, and others that are no finite numbers are refused."""
    column = settle(column, Rules("numeric"))
    values = as_numbers(column)
    if (bad := ~np.isfinite(values) & ~column.is_missing()).any():
        row = int(bad.argmax())
        found = column.levels[column.index[row]] if isinstance(column, Labels) else spell(values[row])
        raise InputError(
            f"The {role} {column.name!r} holds {found!r:.60} in row {row + 1:,}. Give finite numbers."
        )
    return values


def predictions(column: Column, target: Column) -> Floats:
    """A spreadsheet writes 0.153 as 15.3%. That is 15.3 only beside a target in percent."""
    is_share = column.reading.notation.unit == "%" and target.reading.notation.unit != "%"
    return numbers(column, "prediction") / (100 if is_share else 1)


def read_outcomes(
    family: Any, target: Column, names: Sequence[str], predicted: Floats, weights: Floats
) -> Outcomes:
    """`predicted` has a column for each of `names`."""
    if family is not None and (not isinstance(family, str) or family not in FAMILIES or family == "tweedie"):
        raise InputError(f"family is {family!r}. Give one of {', '.join(FAMILIES)}.")
    family = family or _guessed_family(target, predicted)
    if family in ("binomial", "multinomial"):
        _require(predicted, (predicted >= 0) & (predicted <= 1), "prediction", names, family, "from 0 to 1")
        return _of_classes(family, target, names, predicted, weights)
    if len(names) > 1:
        raise InputError(f"There are {len(names)} predictions for each row. The {family} family takes one.")
    actual = numbers(target, "target")[:, None]
    if family != "gaussian":
        _require(predicted, predicted > 0, "prediction", names, family, "above zero, as means and not logs")
        allowed, wanted = (
            (actual >= 0, "of zero or more") if family == "poisson" else (actual > 0, "above zero")
        )
        _require(actual, allowed, "target", [target.name], family, wanted)
    if np.ptp(actual) == 0:
        raise InputError(
            f"The target {target.name!r} is {actual[0, 0]:g} in every row. Choose one that varies."
        )
    return Outcomes(family, actual, predicted)


def _require(
    values: Floats, allowed: Flags, role: str, names: Sequence[str], family: str, wanted: str
) -> None:
    if not allowed.all():
        row, column = np.argwhere(~allowed)[0]
        raise InputError(
            f"The {role} {names[column]!r} holds {values[row, column]:g}, but the {family} family needs "
            f"values {wanted}. Correct those rows, or choose another family."
        )


def _guessed_family(target: Column, predicted: Floats) -> str:
    if predicted.shape[1] > 1:
        return "multinomial"
    if isinstance(target, Labels):
        # Numbers with a stray word among them are no classes: reading them as numbers names that cell.
        is_numeric = len(np.unique(target.index)) > 2 and np.isfinite(as_numbers(target)).mean() > 0.5
        return "gaussian" if is_numeric else "binomial"
    values = np.unique(target.values)
    if len(values) == 2 and predicted.min() >= 0 and predicted.max() <= 1:
        return "binomial"
    return "poisson" if values[0] >= 0 and not (values % 1).any() and predicted.min() > 0 else "gaussian"


def _of_classes(
    family: str, target: Column, names: Sequence[str], predicted: Floats, weights: Floats
) -> Outcomes:
    values, index = np.unique(
        target.index if isinstance(target, Labels) else target.values, return_inverse=True
    )
    labels = list(target.levels[values]) if isinstance(target, Labels) else list(map(spell, values))
    if not 2 <= len(labels) <= MOST_CLASSES:
        raise InputError(
            f"The target {target.name!r} has {len(labels):,} distinct values, but the {family} family takes "
            f"2 to {MOST_CLASSES} classes. Choose another target or family."
        )
    actual = np.eye(len(labels))[index]
    if len(labels) == 2 and len(names) == 1:
        predicted = predicted.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        event = int(labels != ["case", "control"])
        fits = weights @ (xlogy(actual, predicted) + xlogy(1 - actual, 1 - predicted))
        if fits[1 - event] > fits[event] + _CLEARLY_BETTER:
            event = 1 - event
        return Outcomes("binomial", actual[:, [event]], predicted, [labels[event]])
    if len(names) != len(labels):
        raise InputError(
            f"The target {target.name!r} has {len(labels)} classes, but each row has {len(names)} predicted. "
            f"Give a probability for each of {', '.join(map(repr, labels))}, or choose another family."
        )
    totals = predicted.sum(axis=1, keepdims=True)
    if (off := abs(totals - 1) > _ROUNDING + 0.005 * len(labels)).any():
        raise InputError(
            f"A row's predictions add up to {totals[off][0]:g}. Give probabilities that sum to 1."
        )
    predicted = predicted[:, _by_class(names, labels)].clip(_LEAST_PROBABILITY)
    _require_order((actual * weights[:, None]).T @ np.log(predicted), labels, weights.sum())
    return Outcomes("multinomial", actual, predicted / predicted.sum(axis=1, keepdims=True), labels)


def _require_order(fits: Floats, labels: Sequence[str], rows: float) -> None:
    """`fits` holds the log-likelihood of each class's rows by each column of predictions."""
    own = fits.diagonal()
    gains = fits + fits.T - own - own[:, None]
    if gains.max() > _CLEARLY_BETTER + 0.05 * rows:
        one, other = (labels[at] for at in divmod(int(gains.argmax()), len(labels)))
        raise InputError(
            f"The predictions for {one!r} and {other!r} fit far better when exchanged. Give them in the "
            f"order {', '.join(map(repr, labels))}, or with names that end in their classes."
        )


def _by_class(names: Sequence[str], labels: Sequence[str]) -> list[int]:
    """Match names such as ``p_low`` to the classes that they end in, or else keep their order."""
    ends = [max((one for one in labels if name.endswith(one)), key=len, default=None) for name in names]
    return [ends.index(one) for one in labels] if set(ends) == set(labels) else list(range(len(labels)))
