"""The rows that ``fit`` and ``evaluate`` learn from, chosen and typed as ``analyze`` does it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from interplay._analysis.prepare import _read_role, _require_columns
from interplay._analysis.rows import held_rows
from interplay._arrays import Floats, Integers
from interplay._cli.summary import some_names
from interplay._encoding.coders import Coder, NominalCoder
from interplay._encoding.columns import Rows, encode_columns
from interplay._encoding.encoded import Notice
from interplay._encoding.reading import settle
from interplay._encoding.rules import Rules, TableRules, default_rules, find_columns, table_rules
from interplay._errors import InputError
from interplay._io import Source, open_table
from interplay._io.columns import Column, UnsupportedColumnError
from interplay._io.header import fold
from interplay._io.tables import Table

_WARNINGS_OF_A_KIND = 3
_NAMING_OPTIONS = ("nominal", "numeric", "special", "bins")


class TypedTable(Table):
    """Columns whose types are settled, so that every model and every fold reads them alike."""

    def __init__(self, columns: Sequence[Column], rows: int) -> None:
        super().__init__([column.name for column in columns], rows)
        self._columns = columns

    def column(self, position: int, *, keep_spelling: bool = False) -> Column:
        return self._columns[position]

    def take(self, rows: Integers) -> "TypedTable":
        return TypedTable([column.take(rows) for column in self._columns], len(rows))


@dataclass(frozen=True)
class Examples:
    table: TypedTable
    target: str
    labels: NDArray[Any]
    frequencies: Floats | None
    options: dict[str, Any]  # for an estimator that is given `table`
    notes: list[str]

    def describe(self) -> str:
        rows = self.table.rows if self.frequencies is None else self.frequencies.sum()
        columns = len(self.table.names)
        return (
            f"{rows:,.15g} rows, {columns:,} column{'s' * (columns != 1)} "
            f"and {len(set(self.labels.tolist())):,} classes of {self.target!r}"
        )


def read_examples(source: Source, target: str, frequency: str | None, options: dict[str, Any]) -> Examples:
    """`options` are `Columns.keywords`. Those that are None are left to each model."""
    naming = {name: options[name] for name in _NAMING_OPTIONS}
    if naming["bins"] is None:
        naming["bins"] = "auto"
    default = default_rules(
        nominal=naming["nominal"], bins=naming["bins"], max_levels=options["max_levels"], missing="level"
    )
    table = open_table(source, expect=[target])
    if not table.rows:
        raise InputError(f"{source.path!r} is empty: it has no rows. Give one with data.")
    rules = table_rules(table, default, **naming)
    left_out = find_columns(table, options["ignore"], "ignore")

    nominal_at = {position for position, own in rules.named.items() if own.type == "nominal"}
    label = _read_role(table, target, "target", nominal_at)
    weigher = None if frequency is None else _read_role(table, frequency, "frequency", set())
    if weigher and weigher.position == label.position:
        raise InputError(f"Column {label.name!r} is both the target and the frequency. Change one.")
    left_out |= {table.positions[role.name] for role in (label, weigher) if role}
    rows, classes, notices = held_rows(
        table,
        label,
        weigher,
        "frequency" if weigher else "none",
        rules.named.get(table.positions[label.name], Rules()),
        all_nominal=naming["nominal"] is True,
    )
    assert isinstance(rows, Rows)

    columns, skipped = _typed_columns(table, rules, rows, left_out)
    if not columns:
        raise InputError(
            f"There is no column to learn from beside the target {label.name!r}. Ignore fewer columns, or, "
            "if a file was read as one column, give its separator."
        )
    # A trial encoding tells which columns are of no use, and what is suspect in the others.
    trial = encode_columns(
        TypedTable(list(columns.values()), len(rows.classes)),
        np.arange(len(columns)),
        TableRules(default, {at: rules.named[own] for at, own in enumerate(columns) if own in rules.named}),
        replace(rows, kept=None),
        threads=1,
    )
    _require_columns(trial)
    notices += [*(Notice("file", (), note) for note in table.notes), *classes.notices, *trial.notices]
    notices += _lookalikes(label.name, classes.coder.labels())
    return Examples(
        TypedTable([columns[table.positions[name]] for name in trial.names], len(rows.classes)),
        label.name,
        _class_values(classes.coder)[rows.classes],
        None if rows.weights is None else rows.weights.values,
        _options_for(set(trial.names), table, options),
        list(_notes(skipped + trial.skipped, notices)),
    )


def _typed_columns(
    table: Table, rules: TableRules, rows: Rows, left_out: Collection[int]
) -> tuple[dict[int, Column], list[tuple[str, str]]]:
    columns, skipped = {}, []
    for position, name in enumerate(table.names):
        if position in left_out:
            continue
        if position in table.unused and position not in rules.named:
            skipped.append((name, table.unused[position]))
            continue
        own = rules.of(position)
        try:
            columns[position] = settle(
                table.column(position, keep_spelling=own.keeps_spelling()), own, rows.kept
            )
        except UnsupportedColumnError as error:
            skipped.append((name, error.reason))
    return columns, skipped


def _class_values(coder: Coder) -> NDArray[Any]:
    """Whole numbers stay numbers, so that 2 comes before 10. All other labels are text."""
    labels = coder.labels()
    is_numbered = isinstance(coder, NominalCoder) and coder.from_numbers
    if is_numbered and all(label.removeprefix("-").isdecimal() and len(label) < 18 for label in labels):
        return np.array(labels).astype(np.int64)
    return np.array(labels, object)


def _lookalikes(target: str, labels: Sequence[str]) -> Iterator[Notice]:
    first: dict[str, str] = {}
    for label in labels:
        if (other := first.setdefault(fold(label).rstrip("."), label)) != label:
            message = (
                f"{other!r:.60} and {label!r:.60} count as two classes. If they are one, spell them alike."
            )
            yield Notice("target", (target,), message)


def _options_for(names: Collection[str], table: Table, options: Mapping[str, Any]) -> dict[str, Any]:
    """Keep the options that were given, less the columns that the model will not see."""

    def is_seen(name: str) -> bool:
        return table.names[table.find(name, "an option")] in names

    kept = {"max_levels": options["max_levels"]}
    for option in _NAMING_OPTIONS:
        value = options[option]
        if isinstance(value, dict):
            value = {name: own for name, own in value.items() if is_seen(name)}
        elif isinstance(value, list):
            value = list(filter(is_seen, value))
        if value:
            kept[option] = value
    return kept


def _notes(skipped: Sequence[tuple[str, str]], notices: Sequence[Notice]) -> Iterator[str]:
    names: dict[str, list[str]] = {}
    for name, reason in skipped:
        names.setdefault(reason, []).append(name)
    yield from (f"Set aside {some_names(own)}: {reason}" for reason, own in names.items())
    for kind in dict.fromkeys(notice.kind for notice in notices):
        messages = [notice.message for notice in notices if notice.kind == kind]
        yield from (f"warning: {message}" for message in messages[:_WARNINGS_OF_A_KIND])
        if others := messages[_WARNINGS_OF_A_KIND:]:
            yield f"warning: {len(others):,} more of this kind, which 'analyze --format json' lists."
