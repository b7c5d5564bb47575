"""From the user's data and options to an encoded table."""

import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np

from interplay._arrays import Flags, Floats
from interplay._encoding.columns import EncodedColumns, Rows, encode_columns
from interplay._encoding.encoded import EncodedRows, EncodedTable, Notice
from interplay._encoding.genotypes import encode_genotypes
from interplay._encoding.reading import doubts, gap_word_notice, gap_words, settle
from interplay._encoding.rules import Rules, default_rules, find_columns, table_rules
from interplay._encoding.summary import Weights, summarize
from interplay._encoding.target import fit_target
from interplay._errors import InputError
from interplay._io import Source, open_table
from interplay._io.columns import Column, Labels, spell
from interplay._io.convert import read_vector
from interplay._io.plink import GenotypeTable, as_fileset
from interplay._io.tables import Table
from interplay._io.text import read_numbers


class _Role(NamedTuple):
    """The target or the weights."""

    column: Column
    position: int | None  # None for an array from outside the table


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

    table = open_table(data, expect=[target] if isinstance(target, str) else [])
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
    label = _read_role(table, target, "target", nominal_at)
    used = {label.position}

    row_weights, weight_doubts = None, []
    if weighting != "none":
        weigher = _read_role(table, weight if frequency is None else frequency, weighting, set())
        if weigher.position is not None and weigher.position == label.position:
            raise InputError(
                f"Column {label.column.name!r} is both the target and the {weighting}. Change one."
            )
        used.add(weigher.position)
        amounts = settle(weigher.column, Rules("numeric"))
        row_weights, weight_doubts = _read_weights(amounts, weighting), doubts(amounts)

    target_rules = rules.named.get(-1 if label.position is None else label.position, Rules())
    labels = settle(label.column, target_rules)
    kept, notices = _choose_rows(labels, row_weights, weighting)
    labels = labels if kept is None else labels.take(kept)
    notices += weight_doubts + doubts(labels) + gap_word_notice({labels.name: gap_words(labels)})
    weights = None
    if row_weights is not None:
        row_weights = row_weights if kept is None else row_weights[kept]
        # Sampling weights get squared, which must not overflow.
        weights = Weights(
            row_weights / (row_weights.max() if weighting == "weight" else 1), weighting == "weight"
        )

    classes = fit_target(labels.name, summarize(labels, weights), target_rules, all_nominal=nominal is True)
    rows = Rows(kept, weights, classes.coder.encode(labels), classes.coder.levels)
    unused = {at: why for at, why in table.unused.items() if at not in ignored | used | rules.named.keys()}
    ignored |= unused.keys()
    notices += [Notice("file", (), note) for note in table.notes]
    positions = np.delete(np.arange(len(table.names)), [at for at in ignored | used if at is not None])
    if not len(positions):
        raise InputError(
            f"There is no column to analyze beside the target {labels.name!r}. Ignore fewer columns, or, "
            "if a file was read as one column, give its separator."
        )
    if isinstance(table, GenotypeTable):
        columns, loci = encode_genotypes(table, positions, rules, rows, threads)
    else:
        columns, loci = encode_columns(table, positions, rules, rows, threads), None
    _require_columns(columns)
    return EncodedTable(
        names=columns.names,
        types=columns.types,
        levels=columns.levels,
        has_missing=columns.has_missing,
        target=labels.name,
        class_labels=classes.coder.labels(),
        weighting=weighting,
        batches=[EncodedRows(columns.codes, rows.classes, None if weights is None else weights.values)],
        skipped=[*((table.names[at], why) for at, why in unused.items()), *columns.skipped],
        notices=[*notices, *classes.notices, *columns.notices],
        fine=columns.fine,
        coder=columns.coder,
        reading=columns.reading,
        loci=loci,
    )


def missing_rule(data: Any, missing: str | None) -> str:
    """By default a gap is a level, except among genotypes, where it only says that an assay failed."""
    if missing is not None:
        return missing
    return "drop" if as_fileset(data) else "level"


def _read_role(table: Table, given: Any, role: str, nominal_at: set[int]) -> _Role:
    if isinstance(given, str | Integral):
        position = table.find(given, role)
        return _Role(table.column(position, keep_spelling=position in nominal_at), position)
    own_name = getattr(given, "name", None)
    name = role if own_name is None or own_name == "" else str(own_name)
    column = read_vector(name, given)
    if len(column) != table.rows:
        raise InputError(
            f"The {role} has {len(column):,} values, but the table has {table.rows:,} rows. "
            "Give one for each row."
        )
    if name not in table.positions:
        return _Role(column, None)
    # In analyze(frame, frame["y"]) the target is a column of the table, and must not explain itself.
    if _same_cells(column, table.column(table.positions[name])):
        return _Role(column, table.positions[name])
    while name in table.positions:
        name += "_"
    return _Role(read_vector(name, given), None)


def _same_cells(a: Column, b: Column) -> bool:
    if isinstance(a, Labels):
        return (
            isinstance(b, Labels) and np.array_equal(a.levels, b.levels) and np.array_equal(a.index, b.index)
        )
    return not isinstance(b, Labels) and np.array_equal(a.values, b.values, equal_nan=True)


def _read_weights(column: Column, role: str) -> Floats:
    if (kind := column.reading.notation.kind) != "number":
        raise InputError(f"The {role} {column.name!r} holds {kind}s. Convert it to numbers.")
    if isinstance(column, Labels):
        values = np.append(read_numbers(column.levels, column.reading.notation)[0], np.nan)[column.index]
    else:
        values = column.values.astype(np.float64)
    bad = ~(np.isfinite(values) & (values >= 0))
    if bad.any():
        row = int(bad.argmax())
        if column.is_missing()[row]:
            found = "missing"
        elif isinstance(column, Labels):
            found = f"{column.levels[column.index[row]]!r:.60}"
        else:
            found = ("negative, " if values[row] < 0 else "") + spell(values[row])
        where = "" if column.name == role else f" in column {column.name!r}"
        raise InputError(
            f"The {role} of row {row + 1:,}{where} is {found}. Give each row a finite number, zero or more."
        )
    return values


def _choose_rows(target: Column, weights: Floats | None, role: str) -> tuple[Flags | None, list[Notice]]:
    """Keep the rows that have a target and some weight. None stands for all."""
    unlabelled = target.is_missing()
    if unlabelled.all():
        raise InputError(f"The target {target.name!r} is missing in every row. Choose another target.")
    kept = ~unlabelled
    dropped = float(unlabelled.sum())
    if weights is not None:
        kept &= weights > 0
        if not kept.any():
            raise InputError(f"Every row with a target has a {role} of zero. Give some rows a positive one.")
        dropped = float((weights if role == "frequency" else weights > 0)[unlabelled].sum())
    notices = []
    if dropped:
        count = "1 row was" if dropped == 1 else f"{dropped:,.15g} rows were"
        notices.append(
            Notice("dropped", (target.name,), f"{count} dropped for lack of a value of {target.name!r}.")
        )
    return None if kept.all() else kept, notices


def _require_columns(columns: EncodedColumns) -> None:
    if not columns.names:
        examples = "; ".join(f"{name!r} ({reason})" for name, reason in columns.skipped[:3])
        raise InputError(
            f"Every column was set aside: {examples}{'; ...' if len(columns.skipped) > 3 else ''}. "
            "Give columns that vary and are not identifiers."
        )
