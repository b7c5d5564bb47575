"""Columns that must hold a number in every row: weights, a regressor's target, an offset and an exposure."""

import numpy as np

from interplay._arrays import Flags, Floats, Integers
from interplay._data.reading import settle
from interplay._data.rules import Rules
from interplay._errors import InputError
from interplay._io.columns import Column, Labels, spell
from interplay._io.text import as_numbers

AMOUNTS = Rules("numeric")
_ABOVE_ZERO = ("exposure", "gamma target")
_ZERO_OR_MORE = ("frequency", "weight", "poisson target")


def read_amounts(column: Column, role: str, kept: Flags | None = None) -> Floats:
    """The numbers in the `kept` rows. A refusal counts rows as the file has them."""
    rows = range(len(column)) if kept is None else np.flatnonzero(kept)
    return settled_amounts(settle(column, AMOUNTS, kept), role, rows)


def settled_amounts(column: Column, role: str, rows: range | Integers) -> Floats:
    """`rows` are the places in the file."""
    notation = column.reading.notation
    if notation.kind != "number":
        raise InputError(f"The {role} {column.name!r} holds {notation.kind}s. Convert it to numbers.")
    values = as_numbers(column)
    fit, wanted = np.isfinite(values), "a finite number"
    if role in _ABOVE_ZERO:
        fit, wanted = fit & (values > 0), "a number above zero"
    elif role in _ZERO_OR_MORE:
        fit, wanted = fit & (values >= 0), "a finite number, zero or more"
    if fit.all():
        return values
    at = int(fit.argmin())
    if column.is_missing()[at]:
        found = "missing"
    elif isinstance(column, Labels):
        found = f"{column.levels[column.index[at]]!r:.60}"
    else:
        found = ("negative, " if values[at] < 0 else "") + spell(values[at])
    where = "" if column.name == role else f" in column {column.name!r}"
    raise InputError(
        f"The {role} of row {rows[at] + 1:,}{where} is {found}. Give each row {wanted}, or drop the row."
    )
