"""Type a stored column as a whole, and give its rows that count in batches.

A batch cannot be typed alone: one word in the last batch makes text of the numbers in the first. So a sample
of the cells is typed, chosen to give the answer that the whole column would, and each batch follows it.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from interplay._arrays import Flags
from interplay._data.reading import settle
from interplay._data.rules import Rules
from interplay._io import streamed
from interplay._io.cells.evidence import MOST_WORDS, witnesses
from interplay._io.cells.numerals import flags
from interplay._io.cells.text import as_values, read_labels, read_plain, tidy
from interplay._io.columns import Column, Labels
from interplay._io.spill import Spill, SpilledList
from interplay._io.streamed import StoredColumn

MOST_SPELLINGS = 1 << 16
_NO_CELLS = pa.array([], pa.large_string())


class Batches(NamedTuple):
    sample: Column  # typed as the whole column is, and with all its gap words
    each: Callable[[], Iterator[Column]]


@dataclass(frozen=True)
class _Cells:
    """A stored column, with what the user said of it."""

    stored: StoredColumn
    rules: Rules
    kept: Iterable[Flags] | None  # for each batch, the rows that count; None if all do
    keep_spelling: bool

    def kept_batches(self) -> Iterator[pa.Array]:
        if self.kept is None:
            return self.stored.batches()
        masked = zip(self.stored.batches(), self.kept, strict=True)
        return (batch if mask.all() else batch.filter(mask) for batch, mask in masked)

    def typed(self, sample: pa.Array, kept: Flags | None = None) -> Column:
        return settle(self.stored.typed(sample, keep_spelling=self.keep_spelling), self.rules, kept)


def in_batches(column: Column) -> Batches:
    """Divide a settled column that is in memory as the table's own are divided."""
    size = streamed.BATCH_ROWS
    return Batches(column, lambda: (column.take(slice(at, at + size)) for at in range(0, len(column), size)))


def settled(
    stored: StoredColumn, rules: Rules, kept: Iterable[Flags] | None, *, keep_spelling: bool
) -> Batches:
    """Do what `settle` does for a column in memory. `kept` must be fit to go through several times."""
    cells = _Cells(stored, rules, kept, keep_spelling)
    if not stored.is_text:
        sample = stored.typed(pa.array([], stored.type))
        return Batches(sample, lambda: map(stored.typed, cells.kept_batches()))
    spellings = _distinct(cells.kept_batches())
    if len(spellings) <= MOST_SPELLINGS:
        return _few_spellings(cells, spellings)
    return _plain_values(cells, spellings) or _many_spellings(cells, spellings)


def _few_spellings(cells: _Cells, spellings: pa.Array) -> Batches:
    """The sample is every spelling, once. A batch is then stored as its cells' places in the sample."""
    if cells.kept is not None and len(in_any_row := _distinct(cells.stored.batches())) <= MOST_SPELLINGS:
        # In memory, the rows that do not count are typed too before they are dropped.
        is_kept = flags(pc.is_in(in_any_row, value_set=spellings))
        sample = cells.typed(in_any_row, None if is_kept.all() else is_kept)
        spellings = in_any_row.filter(is_kept)
    else:
        sample = cells.typed(spellings)
    found = (pc.index_in(batch, value_set=spellings).to_numpy() for batch in cells.kept_batches())
    places = SpilledList(Spill(), (own.astype(np.min_scalar_type(len(spellings))) for own in found))
    return Batches(sample, lambda: map(sample.take, places))


def _plain_values(cells: _Cells, first_spellings: pa.Array) -> Batches | None:
    """Read a file's numbers or dates by one cast a batch. None unless that reads all batches, and alike."""
    stored = cells.stored
    if stored.dialect is None or cells.keep_spelling:
        return None
    columns: SpilledList[Column] = SpilledList(Spill())
    gap_words, notations = _NO_CELLS, set()
    for batch in cells.kept_batches():
        if (column := read_plain(stored.name, batch, stored.dialect)) is None:
            return None
        columns.append(column)
        gap_words = _union(gap_words, batch.filter(column.is_missing()))
        if not column.is_missing().all():
            notations.add(column.reading.notation)
    if len(notations) != 1:
        return None
    sample = cells.typed(pa.concat_arrays([first_spellings, gap_words]))
    return Batches(sample, lambda: (replace(column, reading=sample.reading) for column in columns))


def _many_spellings(cells: _Cells, first_spellings: pa.Array) -> Batches:
    """The sample is the first spellings, and those of later batches that could change their type."""
    first, rules = cells.typed(first_spellings), cells.rules
    is_words = not first.reading.ordered and not first.reading.notes
    may_be_ordered = not is_words or bool(rules.special) or rules.type == "numeric"
    later, kind = _NO_CELLS, first.reading.notation.kind
    for batch in cells.kept_batches():
        spellings = batch.unique()
        tidied = tidy(spellings)  # A gap word becomes null.
        is_special = pc.is_in(tidied, value_set=pa.array(rules.special, tidied.type))
        is_gap_or_special = pc.or_(tidied.is_null(), is_special)
        later = _union(later, spellings.filter(is_gap_or_special))
        if may_be_ordered and len(later) <= MOST_SPELLINGS + MOST_WORDS:  # So many words make it text.
            later = _union(later, witnesses(tidied.filter(pc.invert(is_gap_or_special)), kind))
    sample = cells.typed(pa.concat_arrays([first_spellings, later]))
    columns = SpilledList(Spill(), (_read_like(sample, batch) for batch in cells.kept_batches()))
    return Batches(sample, lambda: iter(columns))


def _read_like(sample: Column, batch: pa.Array) -> Column:
    labels = read_labels(sample.name, batch)
    if isinstance(sample, Labels):
        return replace(sample, levels=labels.levels, index=labels.index)
    return replace(sample, values=as_values(labels, sample.reading).values)


def _distinct(batches: Iterator[pa.Array]) -> pa.Array:
    """Give all distinct cells, or stop at one more than `MOST_SPELLINGS`."""
    found = _NO_CELLS
    for batch in batches:
        found = _union(found, batch)
        if len(found) > MOST_SPELLINGS:
            return pa.concat_arrays([found[: MOST_SPELLINGS + 1]])  # a copy, which lets go of the rest
    return found


def _union(distinct: pa.Array, more: pa.Array) -> pa.Array:
    return pa.concat_arrays([distinct, more.unique()]).unique()
