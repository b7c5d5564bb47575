"""Checks of the plain arguments that many public functions take."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from interplay._arrays import Floats
from interplay._errors import InputError


def whole_number(name: str, value: object, least: int, most: int | None = None) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if least <= number and (most is None or number <= most):
            return number
    wanted = f", {least} or more" if most is None else f" from {least} to {most:,}"
    raise InputError(f"{name} is {value!r}. Give a whole number{wanted}.", option=name)


def positive_or_none(name: str, value: object) -> int | None:
    return None if value is None else whole_number(name, value, 1)


def is_list(value: Any) -> bool:
    """Text is one value, and an iterator could be read only once."""
    return isinstance(value, Iterable) and not isinstance(value, str) and iter(value) is not value


def row_weights(name: str, given: Any, rows: int) -> Floats:
    """A weight for each row, from a sequence, one number for all, or None for ones."""
    try:
        weights = np.asarray(1 if given is None else given, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers ({error}).") from error
    weights = np.full(rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (rows,):
        raise InputError(f"{name} has shape {weights.shape} for {rows:,} rows. Give one number for each.")
    bad = ~(np.isfinite(weights) & (weights >= 0))
    if bad.any():
        raise InputError(f"{name} holds {weights[bad][0]}. Give each row a finite number, zero or more.")
    if not weights.any():
        raise InputError(f"{name} holds only zeros. Give some rows a positive weight.")
    return weights
