"""Some of a table's rows, for asking which are alike. Bins and pooled levels would be too coarse for that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay._arrays import Floats, Integers
from interplay._data.fitting import ALL_DIFFERENT, ONLY_RARE_LEVELS
from interplay._data.reading import settle
from interplay._data.response import Response
from interplay._data.roles import Role
from interplay._data.rules import Rules, TableRules
from interplay._data.summary import is_whole
from interplay._data.table import ByRows, Table, spans_of
from interplay._io.columns import Column, Labels
from interplay._io.tables import RawTable, numbered

# Of a table whose rows all come twice, a sample of this many times the root of its rows has 450 such pairs.
_SAMPLE_FACTOR = 30


@dataclass(frozen=True, eq=False)
class Cells:
    raw: RawTable
    rules: TableRules
    table: Table
    response: Response
    covariates: Sequence[Role]
    places: Integers | None = None  # ascending, among the rows that count; None: all

    def __len__(self) -> int:
        return self.response.rows if self.places is None else len(self.places)

    @cached_property
    def sample(self) -> Self:
        """It serves only to clear a long table at little cost. Whatever is suspect is judged on all rows."""
        rows = self.response.rows
        size = int(_SAMPLE_FACTOR * rows**0.5)
        if 2 * size > rows:
            return self
        return replace(self, places=np.sort(np.random.default_rng(0).choice(rows, size, replace=False)))

    @cached_property
    def fine_names(self) -> list[str]:
        """The columns with more values than levels."""
        table = self.table
        names = [table.schema.names[at] for at in np.flatnonzero(table.binned).tolist()]
        names += [notice.columns[0] for notice in table.notices if notice.kind == "pooled"]
        return names + [name for name, reason in table.skipped if reason == ONLY_RARE_LEVELS]

    def names(self) -> Iterator[str]:
        """Those that tell rows apart soonest come first. An identifier that was set aside is no cell."""
        yield from self.fine_names
        yield from (name for name in self.table.schema.names if name not in self._fine)

    def identifiers(self) -> Iterator[tuple[str, Integers]]:
        """Those of text, which a copy would repeat with its row. Row numbers are given out anew."""
        for name, reason in self.table.skipped:
            if reason.endswith(ALL_DIFFERENT):
                position = self.raw.positions[name]
                if isinstance(Role(name, position, None).batches(self.raw, Rules()).sample, Labels):
                    yield name, self.raw.cell_numbers(position, self.raw_places)

    def column(self, name: str) -> Integers:
        """A number for each row, equal where the cells are. A missing cell is -1."""
        if name in self._fine:
            return self.raw.cell_numbers(self.raw.positions[name], self.raw_places)
        schema, at = self.table.schema, self.table.schema.positions[name]
        codes = self._taken(self.table.stored[at]).astype(np.int64)
        return np.where(codes == schema.levels[at] - 1, -1, codes) if schema.has_missing[at] else codes

    def sampled(self, name: str) -> Integers:
        """The `column` of the sample, which is read once."""
        if name not in self._sampled:
            self._sampled[name] = self.sample.column(name)
        return self._sampled[name]

    def typed(self, name: str) -> Column:
        rules = self.rules.of(position := self.raw.positions[name])
        whole = self.raw.column(position, keep_spelling=rules.keeps_spelling())
        return settle(whole, rules, self._kept).take(slice(None) if self.places is None else self.places)

    def is_label(self, name: str) -> bool:
        """Text, or numbers as close together as a register gives them out."""
        if isinstance(column := self.typed(name), Labels):
            return True
        values = np.unique(column.values[~column.is_missing()]).astype(np.float64)
        return is_whole(values) and bool(values[-1] - values[0] < 2 * len(values))

    def labels_the_counts(self, name: str, cells: Integers) -> bool:
        """Whether a column only numbers the lines of a table of counts, which its cases do not share."""
        is_counted = self.response.weighting == "frequency" and self.places is None
        return is_counted and len(pd.unique(cells)) == len(cells) and self.is_label(name)

    def known(self) -> Iterator[Integers]:
        """What else a row has: its covariates, offset, prediction and time."""
        for role in self.covariates:
            if role.given is None:
                yield self.raw.cell_numbers(self.raw.positions[role.name], self.raw_places)
            else:
                yield numbered(role.given.take(self.raw_places))
        for values in (self.response.offset, self.response.prediction):
            if values is not None:
                yield from (pd.factorize(own)[0] for own in self._taken(values).T)
        if self.response.times is not None:
            yield pd.factorize(self._taken(self.response.times))[0]

    @cached_property
    def values(self) -> NDArray[Any]:
        """The target's numbers, or else its classes."""
        values = self.response.classes if self.response.values is None else self.response.values
        assert values is not None
        return self._taken(values)

    @cached_property
    def target(self) -> Integers:
        return np.asarray(pd.factorize(self.values)[0])

    @cached_property
    def counts(self) -> Floats:
        """How many times each row occurs."""
        if self.response.weights is None or self.response.weighting == "weight":
            return np.ones(len(self))
        return self._taken(self.response.weights)

    @cached_property
    def raw_places(self) -> Integers:
        places = np.arange(len(self)) if self.places is None else self.places
        return places if self._kept is None else np.flatnonzero(self._kept)[places]

    @cached_property
    def _kept(self) -> NDArray[np.bool_] | None:
        return None if self.response.kept is None else self.response.kept[:]

    @cached_property
    def _sampled(self) -> dict[str, Integers]:
        return {}

    @cached_property
    def _fine(self) -> set[str]:
        return set(self.fine_names)

    def _taken(self, values: ByRows) -> NDArray[Any]:
        if self.places is None:
            return values[:]
        if isinstance(values, np.ndarray):
            return values.take(self.places, axis=0)
        spans = spans_of(len(values))
        parts = np.split(self.places, np.searchsorted(self.places, [span.stop for span in spans[:-1]]))
        return np.concatenate(
            [values[span][own - span.start] for span, own in zip(spans, parts, strict=True)]
        )
