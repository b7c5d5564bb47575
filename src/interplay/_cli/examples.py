"""The rows that ``fit`` and ``evaluate`` learn from, chosen and typed as ``analyze`` does it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from interplay._arrays import Flags
from interplay._cli import models
from interplay._cli.summary import data_notes
from interplay._data.coders import Coder, NominalCoder, NumericCoder
from interplay._data.fitting import Fitted
from interplay._data.prepare import encode_table, require_columns
from interplay._data.read_response import read_response
from interplay._data.reading import doubts, settle
from interplay._data.roles import read_amounts, read_roles, role_positions
from interplay._data.rules import TableRules, default_rules, find_columns, table_rules
from interplay._data.table import Notice
from interplay._errors import InputError
from interplay._io import Source, open_table
from interplay._io.columns import Column, Numbers, UnsupportedColumnError
from interplay._io.header import fold
from interplay._io.tables import RawTable, TypedTable
from interplay._render.wording import counted
from interplay._stats.families import FAMILIES
from interplay._validate.folds import Cases

_FEW_CLASSES = 5  # More numbers than this may well be counts.
_NAMING_OPTIONS = ("nominal", "numeric", "special", "bins")
_LIMITS = ("max_levels", "max_order", "max_terms")
_OFFSETS = ("offset", "exposure")
_TO_REGRESS = "To predict the number itself, give --model gaussian, poisson or gamma."


@dataclass(frozen=True)
class Examples(Cases):
    response: str  # the name of `labels`: the target's own, unless it was cut into classes
    options: dict[str, Any]  # for an estimator that is given `table`
    notes: list[str]

    def describe(self) -> str:
        rows = self.table.rows if self.frequencies is None else self.frequencies.sum()
        columns = len(self.table.names) - len(self.offsets)
        what = (
            "the numbers in"
            if self.labels.dtype.kind == "f"
            else f"{len(set(self.labels.tolist())):,} classes of"
        )
        return f"{rows:,.15g} rows, {counted(columns, 'column')} and {what} {self.target!r}"


def read_examples(
    source: Source, target: str, frequency: str | None, options: dict[str, Any], names: Sequence[str]
) -> Examples:
    """Read for the models of these `names`. Those of the flags' `options` that are None are left to each."""
    family = names[0] if names[0] in models.REGRESSORS else None
    most_levels = models.default_max_levels(names) if options["max_levels"] is None else options["max_levels"]
    naming = {name: options[name] for name in _NAMING_OPTIONS}
    if naming["bins"] is None:
        naming["bins"] = "auto"
    default = default_rules(
        nominal=naming["nominal"], bins=naming["bins"], max_levels=most_levels, missing="level"
    )
    table = open_table(source, expect=[target])
    if not table.rows:
        raise InputError(f"{source.path!r} is empty: it has no rows. Give one with data.")
    rules = table_rules(table, default, **naming)
    left_out = find_columns(table, options["ignore"], "ignore")

    offsets = {role: options[role] for role in _OFFSETS if options.get(role)}
    roles = read_roles(table, target, frequency=frequency, **offsets)
    offsets = {role: roles[role][0] for role in offsets}
    left_out |= role_positions(roles)
    plain = {role: own for role, own in roles.items() if role not in offsets}
    response = read_response(table, plain, rules, FAMILIES[family] if family else None, cut=True)
    assert response.coder is not None
    assert response.classes is not None
    label, kept = roles["target"][0], None if response.kept is None else response.kept[:]
    classes = Fitted(response.coder, [notice for notice in response.notices if notice.kind == "target"])
    notices = [notice for notice in response.notices if notice.kind != "target"]

    columns, skipped = _typed_columns(table, rules, kept, left_out)
    if not columns:
        raise InputError(
            f"There is no column to learn from beside the target {label.name!r}. Ignore fewer columns, or, "
            "if a file was read as one column, give its separator."
        )
    # A trial encoding tells which columns are of no use, and what is suspect in the others.
    trial = encode_table(
        TypedTable(list(columns.values()), response.rows),
        np.arange(len(columns)),
        TableRules(default, {at: rules.named[own] for at, own in enumerate(columns) if own in rules.named}),
        replace(response, kept=None),
        threads=1,
    )
    require_columns(trial)
    notices += [*(Notice("file", (), note) for note in table.notes), *trial.notices]
    if family and response.values is not None:
        labels = response.values[:]
    else:
        labels = _class_values(classes.coder)[response.classes[:]]
        notices = [*_class_notices(label.name, classes), *notices]
        if offsets and classes.coder.levels > 2:
            raise InputError(
                f"The target {label.name!r} has {classes.coder.levels:,} classes, and one column can be the "
                "offset of only two. Drop --offset, or name a regressor with --model."
            )
    is_cut = not family and isinstance(classes.coder, NumericCoder) and classes.coder.binned
    given = [columns[table.positions[name]] for name in trial.schema.names]
    for role, own in offsets.items():
        column = table.column(table.positions[own.name])
        given.append(Numbers(own.name, read_amounts(column, role, kept)))
        notices += doubts(column)
    return Examples(
        TypedTable(given, response.rows),
        label.name,
        labels,
        None if response.weights is None else response.weights[:],
        {role: own.name for role, own in offsets.items()},
        f"{label.name}_class" if is_cut else label.name,
        _options_for(set(trial.schema.names), table, options),
        list(data_notes([*skipped, *trial.skipped], notices, listed_by="'analyze --format json'")),
    )


def _typed_columns(
    table: RawTable, rules: TableRules, kept: Flags | None, left_out: Collection[int]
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
            columns[position] = settle(table.column(position, keep_spelling=own.keeps_spelling()), own, kept)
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


def _class_notices(target: str, classes: Fitted) -> Iterator[Notice]:
    coder = classes.coder
    is_number = coder.notation.kind == "number" and (isinstance(coder, NumericCoder) or coder.from_numbers)
    for notice in classes.notices:
        yield Notice(notice.kind, (target,), f"{notice.message} {_TO_REGRESS}") if is_number else notice
    if is_number and not classes.notices and coder.levels > _FEW_CLASSES:
        message = f"Each of the {coder.levels:,} numbers in {target!r} counts as a class. {_TO_REGRESS}"
        yield Notice("target", (target,), message)
    first: dict[str, str] = {}
    for label in coder.labels():
        if (other := first.setdefault(fold(label).rstrip("."), label)) != label:
            message = (
                f"{other!r:.60} and {label!r:.60} count as two classes. If they are one, spell them alike."
            )
            yield Notice("target", (target,), message)


def _options_for(names: Collection[str], table: RawTable, options: Mapping[str, Any]) -> dict[str, Any]:
    """Keep the options that were given, less the columns that the model will not see."""

    def is_seen(name: str) -> bool:
        return table.names[table.find(name, "an option")] in names

    def spelled(name: str, option: str) -> str:
        return table.names[table.find(name, option)]

    kept = {option: options[option] for option in _LIMITS if options.get(option) is not None}
    for term in options.get("force") or ():
        if unseen := [name for name in term if spelled(name, "force") not in names]:
            raise InputError(
                f"--force names {unseen[0]!r}, which the model does not learn from: it is ignored, set aside "
                "or has another role. Drop that term."
            )
    for option in ("force", "forbid"):
        terms = [[spelled(name, option) for name in term] for term in options.get(option) or ()]
        if possible := [tuple(term) for term in terms if all(name in names for name in term)]:
            kept[option] = possible
    for option in _NAMING_OPTIONS:
        value = options[option]
        if isinstance(value, dict):
            value = {name: own for name, own in value.items() if is_seen(name)}
        elif isinstance(value, list):
            value = list(filter(is_seen, value))
        if value:
            kept[option] = value
    return kept
