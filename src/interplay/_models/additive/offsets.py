"""A known part of a row's score: an offset on the link's scale, or an exposure that multiplies the mean."""

from typing import Any, NamedTuple

import numpy as np

from interplay._arrays import Flags, Floats
from interplay._errors import InputError
from interplay._io.columns import PLAIN, Column, Numbers
from interplay._io.tables import RawTable
from interplay._io.text import as_numbers
from interplay._stats.families import Family


class Offset(NamedTuple):
    """The columns that held them at fit time, which later rows then need too. Arrays are not remembered."""

    offset: str | None = None
    exposure: str | None = None

    @classmethod
    def of_training(
        cls, columns: list[Column], kept: Flags, offset: Any, exposure: Any, family: Family
    ) -> tuple["Offset", Floats]:
        """Also blanks the named `columns`, which must not become terms."""
        values: dict[str, Floats] = {}
        names = [column.name for column in columns]
        for role, given in (("offset", offset), ("exposure", exposure)):
            if isinstance(given, str):
                if given not in names:
                    raise InputError(f"There is no column {given!r}, given for {role}. Name a column of X.")
                values[role] = _numbers(columns[names.index(given)])
                columns[names.index(given)] = Numbers(given, np.zeros(kept.sum()))
            elif given is not None:
                values[role] = as_array(given, role, len(kept))[kept]
        named = cls(*(given if isinstance(given, str) else None for given in (offset, exposure)))
        return named, _added(values, family) if values else np.zeros((kept.sum(), 1))

    def of_later(self, table: RawTable, offset: Any, exposure: Any, family: Family) -> Floats | None:
        values = {}
        for role, given, fitted in zip(self._fields, (offset, exposure), self, strict=True):
            given = fitted if given is None else given
            if isinstance(given, str):
                values[role] = _numbers(table.column(table.find(given, role)))
            elif given is not None:
                values[role] = as_array(given, role, table.rows)
        return _added(values, family) if values else None


def _numbers(column: Column) -> Floats:
    return as_numbers(column, PLAIN)[:, None]


def as_array(given: Any, role: str, rows: int) -> Floats:
    try:
        values = np.asarray(given, np.float64)
        return (
            np.full((rows, 1), values)
            if values.ndim == 0
            else values.reshape(rows, *(values.shape[1:] or [1]))
        )
    except (TypeError, ValueError):
        raise InputError(
            f"The {role} must be a column's name, or a number for each of {rows:,} rows."
        ) from None


def _added(values: dict[str, Floats], family: Family) -> Floats:
    if "exposure" in values and not family.takes_exposure:
        raise InputError(f"An exposure needs the poisson or gamma family, not {family.name}. Give an offset.")
    for role, numbers in values.items():
        bad = ~np.isfinite(numbers) | ((numbers <= 0) & (role == "exposure"))
        if bad.any():
            wanted = "a number above zero" if role == "exposure" else "a finite number"
            raise InputError(f"The {role} holds {numbers[bad][0]}. Give each row {wanted}, or drop the row.")
        if numbers.shape[1] > 1 and family.name != "multinomial":
            raise InputError(f"The {role} has {numbers.shape[1]} columns. Give one number for each row.")
    return np.asarray(values.get("offset", 0.0) + np.log(values.get("exposure", 1.0)))
