"""How a file's rows meet a saved model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.validation import has_fit_parameter

from interplay._data.coders import UNSEEN
from interplay._data.naming import spell_value
from interplay._data.table import Schema
from interplay._errors import InputError
from interplay._io import Source, open_table
from interplay._io.cells.later import later_notation
from interplay._io.cells.text import read_numbers
from interplay._io.columns import Column, Labels, spell
from interplay._io.tables import RawTable
from interplay._models.selector import InteractionSelector

_COLUMNS_SHOWN = 3


class _AsFitted(RawTable):
    """A file's columns under the names, and in the order, that a model had at fit time."""

    def __init__(self, table: RawTable, fitted: Sequence[str], sources: Sequence[str]) -> None:
        super().__init__(fitted, table.rows)
        self.shape = table.rows, len(fitted)  # scikit-learn checks the width if the fit had no names.
        self._table, self._sources = table, sources

    def column(self, position: int, *, keep_spelling: bool = False) -> Column:
        found = self._table.find(self._sources[position], "the fitted model")
        return self._table.column(found, keep_spelling=keep_spelling)


class NewRows(NamedTuple):
    table: RawTable
    model: Any  # what is left to apply to `table`
    warnings: list[str]
    kept: dict[str, list[str]]  # columns to pass through
    known: dict[str, Any]  # the offset and the exposure, for the model's methods


def read_new_rows(source: Source, model: Any, keep: Sequence[str], given: Mapping[str, Any]) -> NewRows:
    """Open a file by the names of the model's columns, which are x0, x1, ... after a fit on an array."""
    steps = list(_steps(model))
    sources: Sequence[str] = steps[0]._schema.names
    # A selector hands on a frame's own cells. A file has none yet, so its choice is made here.
    while isinstance(steps[0], InteractionSelector):
        sources = [sources[column] for column in steps.pop(0).get_support(indices=True)]
    fitted: Schema = steps[0]._schema
    schema = replace(fitted, names=tuple(sources))
    if refused := [role for role in given if not has_fit_parameter(steps[-1], role)]:
        raise InputError(
            f"--{refused[0]} does not apply to a {type(steps[-1]).__name__}. Leave the flag out."
        )
    known = {**(steps[0]._offset._asdict() if hasattr(steps[0], "_offset") else {}), **given}
    offsets = {role: name for role, name in known.items() if isinstance(name, str)}
    table = open_table(
        source, [*(sources[column] for column in schema.usable), *offsets.values()], every_row=True
    )
    rest = make_pipeline(*steps) if len(steps) > 1 else steps[0]
    kept = [table.column(table.find(name, "keep"), keep_spelling=True) for name in keep]
    warnings = _warnings(schema, table)
    # A column that the fit did not have is not among those handed on, so the model gets its cells.
    cells = {role: table.column(table.find(offsets[role], role)) for role in offsets.keys() & given}
    passed = {own.name: _cells(own) for own in kept}
    return NewRows(_AsFitted(table, fitted.names, sources), rest, warnings, passed, {**given, **cells})


def _cells(column: Column) -> list[str]:
    if isinstance(column, Labels):
        return list(np.append(column.levels, "")[column.index])
    notation = column.reading.notation
    cells = zip(column.values.tolist(), column.is_missing(), strict=True)
    return ["" if is_missing else spell_value(value, notation) for value, is_missing in cells]


def _steps(model: Any) -> Iterator[Any]:
    if isinstance(model, Pipeline):
        for _, step in model.steps:
            yield from _steps(step)
    elif model not in (None, "passthrough"):
        yield model


def _warnings(schema: Schema, table: RawTable) -> list[str]:
    warnings = list(table.notes)
    warnings += _ambiguous_dates(schema, table)
    unseen = list(_unseen_values(schema, table))
    if len(unseen) > _COLUMNS_SHOWN:
        unseen[_COLUMNS_SHOWN:] = [f"So it is in {len(unseen) - _COLUMNS_SHOWN:,} more of the columns."]
    return warnings + unseen


def _ambiguous_dates(schema: Schema, table: RawTable) -> Iterator[str]:
    """The first release did not record whether a fit's order of day and month was more than the default."""
    for name, coder in zip(schema.names, schema.coders, strict=True):
        if coder is None or coder.notation.kind != "date" or coder.notation.proven is not None:
            continue
        column = table.column(table.find(name, "the fitted model"), keep_spelling=True)
        if not isinstance(column, Labels) or column.dialect.day_first is not None:
            continue
        notation = later_notation(column, coder.notation)
        day_first = notation.day_first
        own = read_numbers(column.levels, notation)[0]
        other = read_numbers(column.levels, replace(notation, day_first=not day_first))[0]
        differing = [cell for cell in column.levels[np.abs(own - other) > 0] if "/" in cell]
        if differing and np.array_equal(np.isnan(own), np.isnan(other)):
            used, unused = ("day", "month") if day_first else ("month", "day")
            yield (
                f"Column {name!r} has dates such as {differing[0]!r:.60}, which were read {used} first. "
                f"If that is wrong, give --{unused}-first."
            )


def _unseen_values(schema: Schema, table: RawTable) -> Iterator[str]:
    """They add nothing to a prediction, which the user should hear."""
    for name, coder in zip(schema.names, schema.coders, strict=True):
        if coder is None:
            continue
        column = table.column(table.find(name, "the fitted model"), keep_spelling=True)
        if not len(rows := np.flatnonzero(coder.encode(column) == UNSEEN)):
            continue
        row = int(rows[0])
        if column.is_missing()[row]:
            value = "an empty cell"
        elif isinstance(column, Labels):
            value = f"{column.levels[column.index[row]]!r:.60}"
        else:
            value = spell(column.values[row])
        yield (
            f"Column {name!r} has a value that the fit never met in {len(rows):,} of {table.rows:,} rows, "
            f"such as {value} in row {row + 1:,}."
        )
