"""Type a stored column as a whole, and give its rows that count in batches."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from interplay._arrays import Flags
from interplay._data.reading import settle
from interplay._data.rules import Rules
from interplay._io import streamed
from interplay._io.columns import Column, Dialect, Labels, Numbers
from interplay._io.evidence import witnesses
from interplay._io.numerals import flags
from interplay._io.spill import Spill, SpilledList
from interplay._io.streamed import StoredColumn
from interplay._io.text import as_values, read_labels, read_plain, tidy

MOST_SPELLINGS = 1 << 16


class Batches(NamedTuple):
    sample: Column  # typed as the whole column is, and with all its gap words
    each: Callable[[], Iterator[Column]]


def in_batches(column: Column) -> Batches:
    """Divide a settled column that is in memory as the table's own are divided."""
    size = streamed.BATCH_ROWS
    return Batches(column, lambda: (column.take(slice(at, at + size)) for at in range(0, len(column), size)))


def settled(
    stored: StoredColumn, rules: Rules, kept: Iterable[Flags] | None, *, keep_spelling: bool
) -> Batches:
    """Do what `settle` does for a column in memory. `kept` must be fit to go through several times."""

    def masked() -> Iterator[tuple[pa.Array, Flags | None]]:
        masks = iter(kept or ())
        return ((cells, next(masks, None)) for cells in stored.batches())

    def counting() -> Iterator[pa.Array]:
        return (cells if mask is None or mask.all() else cells.filter(mask) for cells, mask in masked())

    def typed(cells: pa.Array, among: Flags | None = None) -> Column:
        return settle(stored.typed(cells, keep_spelling=keep_spelling), rules, among)

    if not stored.is_text:
        return Batches(stored.typed(pa.array([], stored.type)), lambda: map(stored.typed, counting()))

    # The type of text depends only on which spellings occur, so those can stand in for the column.
    spellings = _distinct(counting())
    if len(spellings) <= MOST_SPELLINGS:
        every = spellings if kept is None else _distinct(stored.batches())
        if kept is None or len(every) > MOST_SPELLINGS:
            sample = typed(spellings)
        else:
            among = flags(pc.is_in(every, value_set=spellings))
            sample, spellings = typed(every, None if among.all() else among), every.filter(among)
        places = (pc.index_in(cells, value_set=spellings).to_numpy() for cells in counting())
        narrow = SpilledList(Spill(), (own.astype(np.min_scalar_type(len(spellings))) for own in places))
        return Batches(sample, lambda: map(sample.take, narrow))

    if stored.dialect is not None and not keep_spelling:
        columns: SpilledList[Column] = SpilledList(Spill())
        if (gaps := _read_plainly(stored.name, stored.dialect, counting(), columns)) is not None:
            sample = typed(pa.concat_arrays([spellings, gaps]))
            return Batches(sample, lambda: (replace(own, reading=sample.reading) for own in columns))

    sample = typed(spellings)
    may_be_ordered = isinstance(sample, Numbers) or bool(sample.reading.notes) or bool(rules.special)
    examples = spellings[:0]
    for cells in counting():
        distinct = cells.unique()
        tidied = tidy(distinct)
        is_special = pc.is_in(tidied, value_set=pa.array(rules.special, tidied.type))
        is_apart = pc.or_(tidied.is_null(), is_special)
        telling = [distinct.filter(is_apart)]
        if may_be_ordered or rules.type == "numeric":
            telling.append(witnesses(tidied.filter(pc.invert(is_apart))))
        examples = pa.concat_arrays([examples, *telling]).unique()
    sample = typed(pa.concat_arrays([spellings, examples]))

    def as_sample(cells: pa.Array) -> Column:
        labels = read_labels(stored.name, cells)
        if isinstance(sample, Labels):
            return replace(sample, levels=labels.levels, index=labels.index)
        return replace(sample, values=as_values(labels, sample.reading).values)

    return Batches(sample, SpilledList(Spill(), map(as_sample, counting())).__iter__)


def _read_plainly(
    name: str, dialect: Dialect, batches: Iterator[pa.Array], columns: SpilledList[Column]
) -> pa.Array | None:
    """Fill `columns` by casts, and give the spellings of gaps. None if some batch needs a closer look."""
    gaps, notations = pa.array([], pa.large_string()), set()
    for cells in batches:
        if (plain := read_plain(name, cells, dialect)) is None:
            return None
        if not plain.is_missing().all():
            notations.add(plain.reading.notation)
        gaps = pa.concat_arrays([gaps, cells.filter(plain.is_missing()).unique()]).unique()
        columns.append(plain)
    return gaps if len(notations) == 1 else None


def _distinct(batches: Iterator[pa.Array]) -> pa.Array:
    """Give all distinct cells, or stop at one more than `MOST_SPELLINGS`."""
    found = pa.array([], pa.large_string())
    for cells in batches:
        found = pa.concat_arrays([found, cells.unique()]).unique()
        if len(found) > MOST_SPELLINGS:
            return pa.concat_arrays([found[: MOST_SPELLINGS + 1]])
    return found
