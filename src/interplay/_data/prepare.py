"""From the user's data and options to an encoded table."""

import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, Literal

import numpy as np

from interplay._data.columns import EncodedColumns, encode_columns
from interplay._data.encoded import EncodedRows, EncodedTable, Notice
from interplay._data.genotypes import encode_genotypes
from interplay._data.rows import Role, held_rows, streamed_rows
from interplay._data.rules import Rules, default_rules, find_columns, table_rules
from interplay._data.streamed import StreamedRows, encode_streamed
from interplay._errors import InputError
from interplay._io import Source, open_table
from interplay._io.alignment import lined_up
from interplay._io.columns import Column, Labels
from interplay._io.convert import read_vector
from interplay._io.plink import GenotypeTable, as_fileset
from interplay._io.streamed import StreamedTable
from interplay._io.tables import RawTable


def prepare(
    data: Any,
    target: Any,
    *,
    ignore: Iterable[str] = (),
    nominal: Iterable[str] | bool = (),
    numeric: Iterable[str] = (),
    special: Mapping[str, Iterable[Any]] | None = None,
    bins: str | int | Mapping[str, Sequence[float]] = "auto",
    max_levels: int = 64,
    missing: str | None = None,
    frequency: Any = None,
    weight: Any = None,
    threads: int = 1,
) -> EncodedTable:
    """Check the options, which are those of `analyze`, then read and encode the data."""
    missing = missing_rule(data, missing)
    default = default_rules(nominal=nominal, bins=bins, max_levels=max_levels, missing=missing)
    if frequency is not None and weight is not None:
        raise InputError(
            "Both frequency and weight were given. Give one: their product can serve as a weight."
        )
    weighting: Literal["none", "frequency", "weight"]
    weighting = "frequency" if frequency is not None else "none" if weight is None else "weight"

    expected = [target] if isinstance(target, str) else []
    table = data if isinstance(data, RawTable) else open_table(data, expect=expected)
    if not table.rows or not table.names:
        what = (
            repr(str(getattr(data, "path", data)))
            if isinstance(data, str | os.PathLike | Source)
            else "The table"
        )
        raise InputError(
            f"{what} is empty: it has no {'columns' if table.rows else 'rows'}. Give one with data."
        )
    rules = table_rules(table, default, nominal=nominal, numeric=numeric, special=special, bins=bins)
    ignored = find_columns(table, ignore, "ignore")
    nominal_at = {position for position, own in rules.named.items() if own.type == "nominal"}
    label = read_role(table, target, "target", nominal_at)
    used, weigher = {label.position}, None
    if weighting != "none":
        weigher = read_role(table, weight if frequency is None else frequency, weighting, set())
        if weigher.position is not None and weigher.position == label.position:
            raise InputError(f"Column {label.name!r} is both the target and the {weighting}. Change one.")
        used.add(weigher.position)

    target_rules = rules.named.get(-1 if label.position is None else label.position, Rules())
    choose = streamed_rows if isinstance(table, StreamedTable) else held_rows
    rows, classes, notices = choose(
        table, label, weigher, weighting, target_rules, all_nominal=nominal is True
    )
    unused = {at: why for at, why in table.unused.items() if at not in ignored | used | rules.named.keys()}
    ignored |= unused.keys()
    notices += [Notice("file", (), note) for note in table.notes]
    positions = np.delete(np.arange(len(table.names)), [at for at in ignored | used if at is not None])
    if not len(positions):
        raise InputError(
            f"There is no column to analyze beside the target {label.name!r}. Ignore fewer columns, or, "
            "if a file was read as one column, give its separator."
        )
    batches: Sequence[EncodedRows]
    loci = None
    if isinstance(rows, StreamedRows):
        assert isinstance(table, StreamedTable)
        columns, batches = encode_streamed(table, positions, rules, rows)
    else:
        if isinstance(table, GenotypeTable):
            columns, loci = encode_genotypes(table, positions, rules, rows, threads)
        else:
            columns = encode_columns(table, positions, rules, rows, threads)
        batches = [
            EncodedRows(columns.codes, rows.classes, None if rows.weights is None else rows.weights.values)
        ]
    require_columns(columns)
    return EncodedTable(
        names=columns.names,
        types=columns.types,
        levels=columns.levels,
        has_missing=columns.has_missing,
        target=label.name,
        class_labels=classes.coder.labels(),
        weighting=weighting,
        batches=batches,
        skipped=[*((table.names[at], why) for at, why in unused.items()), *columns.skipped],
        notices=[*notices, *classes.notices, *columns.notices],
        fine=columns.fine,
        binned=columns.binned,
        coder=columns.coder,
        reading=columns.reading,
        loci=loci,
    )


def missing_rule(data: Any, missing: str | None) -> str:
    """By default a gap is a level, except among genotypes, where it only says that an assay failed."""
    if missing is not None:
        return missing
    return "drop" if as_fileset(data) else "level"


def read_role(table: RawTable, given: Any, role: str, nominal_at: set[int]) -> Role:
    if isinstance(given, str | Integral):
        position = table.find(given, role)
        return Role(table.names[position], position, None, position in nominal_at)
    given = lined_up(table, given, role)
    own_name = getattr(given, "name", None)
    name = role if own_name is None or own_name == "" else str(own_name)
    column = read_vector(name, given)
    if len(column) != table.rows:
        raise InputError(
            f"The {role} has {len(column):,} values, but the table has {table.rows:,} rows. "
            "Give one for each row."
        )
    is_phenotype = role == "target" and isinstance(table, GenotypeTable)
    if is_phenotype and not isinstance(column, Labels) and (column.values == -9).any():
        raise InputError(
            "The target holds -9, which to PLINK means missing, as does 0 among cases and controls. Set "
            "those to NaN, or give a phenotype file."
        )
    if name not in table.positions:
        return Role(name, None, column)
    # In analyze(frame, frame["y"]) the target is a column of the table, and must not explain itself.
    if _same_cells(column, table.column(table.positions[name])):
        return Role(name, table.positions[name], column)
    while name in table.positions:
        name += "_"
    return Role(name, None, read_vector(name, given))


def _same_cells(a: Column, b: Column) -> bool:
    if isinstance(a, Labels):
        return (
            isinstance(b, Labels) and np.array_equal(a.levels, b.levels) and np.array_equal(a.index, b.index)
        )
    return not isinstance(b, Labels) and np.array_equal(a.values, b.values, equal_nan=True)


def require_columns(columns: EncodedColumns) -> None:
    if not columns.names:
        examples = "; ".join(f"{name!r} ({reason})" for name, reason in columns.skipped[:3])
        raise InputError(
            f"Every column was set aside: {examples}{'; ...' if len(columns.skipped) > 3 else ''}. "
            "Give columns that vary and are not identifiers."
        )
