"""Columns that must hold a number in every row: a regressor's target, an offset and an exposure."""

import numpy as np

from interplay._arrays import Flags, Floats
from interplay._encoding.reading import settle
from interplay._encoding.rules import Rules
from interplay._errors import InputError
from interplay._io.columns import Column, Labels, spell
from interplay._io.text import read_numbers

_NEEDS = {
    "exposure": ("a number above zero", np.greater),
    "gamma target": ("a number above zero", np.greater),
    "poisson target": ("a number, zero or more", np.greater_equal),
}


def read_amounts(column: Column, role: str, kept: Flags | None = None) -> Floats:
    """The numbers in the `kept` rows. A refusal counts rows as the file has them."""
    column = settle(column, Rules("numeric"), kept)
    notation = column.reading.notation
    if notation.kind != "number":
        raise InputError(f"The {role} {column.name!r} holds {notation.kind}s. Convert it to numbers.")
    if isinstance(column, Labels):
        values = np.append(read_numbers(column.levels, notation)[0], np.nan)[column.index]
    else:
        values = column.values.astype(np.float64)
    wanted, against_zero = _NEEDS.get(role, ("a finite number", None))
    fit = np.isfinite(values) if against_zero is None else np.isfinite(values) & against_zero(values, 0)
    if fit.all():
        return values
    at = int(fit.argmin())
    if column.is_missing()[at]:
        found = "missing"
    else:
        found = (
            f"{column.levels[column.index[at]]!r:.60}" if isinstance(column, Labels) else spell(values[at])
        )
    row = at if kept is None else int(np.flatnonzero(kept)[at])
    raise InputError(
        f"The {role} {column.name!r} is {found} in row {row + 1:,}. Give each row {wanted}, or drop the row."
    )
