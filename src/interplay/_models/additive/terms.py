"""A fitted model as plain look-up tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._data.coders import NumericCoder
from interplay._data.naming import interval_names, spell_value, unused_name, value_names
from interplay._data.table import Schema
from interplay._models.additive.grids import Grid, Reading, corners

_TABLES, _FIGURES = ("values", "errors", "rows", "exposure"), ("importance", "p", "gain")


class Offset(NamedTuple):
    """The columns that held them at fit time, which later rows then need too. Arrays are not remembered."""

    offset: str | None = None
    exposure: str | None = None


class Estimate(NamedTuple):
    values: Floats  # (*places, outputs), on the link's scale
    errors: Floats  # the same shape

    @classmethod
    def from_state(cls, state: Sequence[Any] | None) -> Self | None:
        return None if state is None else cls(*(np.array(own, np.float64) for own in state))


@dataclass(frozen=True)
class Term:
    """A row that has an unseen level in one of the columns, or an unseen combination of levels, gets zero."""

    columns: tuple[int, ...]
    grids: tuple[Grid, ...]
    values: Floats  # (*places, outputs), on the link's scale
    errors: Floats  # the same shape
    rows: Floats  # (*places); a row between two knots is shared between them
    exposure: Floats  # likewise; the rows' weights, if the fit had none
    relative: Estimate | None  # the same term against the base row
    importance: float  # the mean absolute value over the training rows and the outputs
    p: float
    gain: float  # on held-out rows

    @property
    def standard_errors(self) -> Floats:
        """NaN in the cells that the fit left at zero."""
        return np.where((self.rows[..., None] > 0) | (self.errors > 0), self.errors, np.nan)

    def scores(self, readings: Mapping[int, Reading]) -> Floats:
        own = [(grid, readings[column]) for grid, column in zip(self.grids, self.columns, strict=True)]
        cells, shares = corners([grid.locate(reading) for grid, reading in own], self.rows.shape)
        shares *= np.all([grid.knows(reading) for grid, reading in own], axis=0)[:, None]
        flat = self.values.reshape(-1, self.values.shape[-1])
        scores = np.zeros((len(cells), flat.shape[1]))
        for cell, share in zip(cells.T, shares.T, strict=True):
            scores += flat[cell] * share[:, None]
        return scores

    def renumbered(self, numbers: Sequence[int]) -> "Term":
        """The same table under other numbers for the columns, with its axes in their order."""
        axes = np.argsort([numbers[column] for column in self.columns]).tolist()
        return replace(
            self,
            columns=tuple(numbers[self.columns[axis]] for axis in axes),
            grids=tuple(self.grids[axis] for axis in axes),
            values=self.values.transpose(*axes, -1),
            errors=self.errors.transpose(*axes, -1),
            rows=self.rows.transpose(axes),
            exposure=self.exposure.transpose(axes),
            relative=self.relative and Estimate(*(own.transpose(*axes, -1) for own in self.relative)),
        )

    def name(self, schema: Schema) -> str:
        return " \N{MULTIPLICATION SIGN} ".join(schema.names[column] for column in self.columns)

    def labels(self, schema: Schema) -> list[list[str]]:
        """The names of the places along each axis."""
        return [_labels(schema, *axis) for axis in zip(self.columns, self.grids, strict=True)]

    def to_state(self) -> dict[str, Any]:
        return {
            "columns": list(self.columns),
            "groups": [grid.groups.tolist() for grid in self.grids],
            "knots": [grid.knots.tolist() for grid in self.grids],
            "relative": self.relative and [own.tolist() for own in self.relative],
            **{name: getattr(self, name).tolist() for name in _TABLES},
            **{name: getattr(self, name) for name in _FIGURES},
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        axes = zip(state["groups"], state["knots"], strict=True)
        fields: dict[str, Any] = {name: np.array(state[name], np.float64) for name in _TABLES} | {
            name: state[name] for name in _FIGURES
        }
        return cls(
            tuple(state["columns"]),
            tuple(Grid(np.array(groups, np.int64), np.array(knots, np.float64)) for groups, knots in axes),
            relative=Estimate.from_state(state["relative"]),
            **fields,
        )


def _labels(schema: Schema, column: int, grid: Grid) -> list[str]:
    coder = schema.coders[column]
    if len(grid.knots) and isinstance(coder, NumericCoder):
        knots = value_names(grid.knots.tolist(), coder.notation)
        return knots + [
            unused_name(own, knots) if own in knots else own for own in coder.labels()[len(coder.bins) :]
        ]
    return _group_labels(schema, column, grid.groups)


def _group_labels(schema: Schema, column: int, groups: Integers) -> list[str]:
    coder, levels = schema.coders[column], schema.labels(column)
    members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
    labels = [
        levels[one[0]] if len(one) == 1 else unused_name(f"{len(one)} rarer levels", levels)
        for one in members
    ]
    if isinstance(coder, NumericCoder) and len(members) < len(groups) and len(coder.bins) > 2:
        cuts = np.array(coder.cuts)[np.flatnonzero(np.diff(groups[: len(coder.bins)]))]
        for group, name in enumerate(interval_names([spell_value(cut, coder.notation) for cut in cuts])):
            labels[group] = name if len(members[group]) > 1 else labels[group]
    return labels
