"""The one road from the user's data and options to a table and its response."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._data.cohort import read_fileset_roles
from interplay._data.columns import encode_columns
from interplay._data.evidence.weigh import weighed
from interplay._data.genotypes import encode_genotypes
from interplay._data.holdout import (
    about_the_holdout,
    drawn_share,
    is_share,
    later_roles,
    refuse_seen_rows,
    with_held_out,
)
from interplay._data.read_response import checked_family, read_response
from interplay._data.response import KeptRows, Response
from interplay._data.roles import Role, Roles, expected_names, read_roles, role_positions
from interplay._data.rules import Rules, TableRules, default_rules, find_columns, table_rules
from interplay._data.streamed import encode_streamed
from interplay._data.table import Notice, Table
from interplay._data.target import refuse_data_as_header
from interplay._errors import InputError
from interplay._io import Source, open_table
from interplay._io.columnar.parquet import TallFolder
from interplay._io.columns import Column
from interplay._io.plink.fileset import GenotypeTable, as_fileset
from interplay._io.streamed import StreamedTable, Workers
from interplay._io.tables import RawTable, TypedTable
from interplay._stats.families import FAMILIES

_COVARIATE_LEVELS = 1000
_MOST_LABELS = 32  # A target with more values is taken as measured.


class Prepared(NamedTuple):
    table: Table
    response: Response
    covariates: Table | None  # with the table's spans; their notices are among the table's


def prepare(
    data: Any,
    target: Any,
    *,
    ignore: Iterable[str] = (),
    nominal: Iterable[str] | bool = (),
    numeric: Iterable[str] = (),
    special: Mapping[str, Iterable[Any]] | None = None,
    bins: str | int | Mapping[str, Sequence[float]] = "auto",
    max_levels: int | None = None,
    missing: str | None = None,
    family: str | None = "auto",
    power: float | None = None,
    holdout: Any = None,
    cut: bool = True,
    panels: bool = True,
    threads: int = 1,
    workers: Workers | None = None,
    **given: Any,
) -> Prepared:
    """Check the options, which are those of `analyze`, then read and encode the data.

    `given` has the other roles of `read_roles`. With `cut`, a numeric target gets classes for the gain.
    `panels` is that of `weighed`.
    """
    missing = missing_rule(data, missing)
    default = default_rules(nominal=nominal, bins=bins, max_levels=max_levels, missing=missing)
    wanted = checked_family(family, power)
    by_share, expected = is_share(holdout), expected_names(target=target, **given)
    raw = open_data(data, expected)
    if isinstance(raw, TallFolder):
        raw.workers = workers
    rules = table_rules(raw, default, nominal=nominal, numeric=numeric, special=special, bins=bins)
    ignored = find_columns(raw, ignore, "ignore")
    if isinstance(raw, GenotypeTable):
        if holdout is not None and not by_share:
            raise InputError(
                "A second fileset may spell its alleles otherwise, so it cannot be a holdout. Analyze it "
                "with the findings as pairs, or hold out a share.",
                option="holdout",
            )
        roles = read_fileset_roles(raw, target, **given)
    else:
        roles = read_roles(raw, target, **given)
    response = read_response(raw, roles, rules, wanted, cut=cut)

    left_out = ignored | role_positions(roles)
    unused = {at: why for at, why in raw.unused.items() if at not in left_out | rules.named.keys()}
    positions = np.delete(np.arange(len(raw.names)), list(left_out | unused.keys()))
    if not len(positions):
        raise InputError(
            f"There is no column to analyze beside the target {response.name!r}. Ignore fewer columns, or, "
            "if a file was read as one column, give its separator."
        )
    table, response = _encoded(raw, positions, rules, roles, response, threads, panels)
    require_columns(table)
    refuse_data_as_header(response.name, response.labels, table.schema)
    if by_share:
        # All rows have told which of them belong together. All else is read anew, from those that stay.
        parts = drawn_share(table, response, holdout)
        response = read_response(raw, roles, rules, wanted, cut=cut, parts=1 - parts)
        table, response = _encoded(raw, positions, rules, roles, response, threads, panels)
        require_columns(table)
        response = _with_held_out(table, response, raw, rules, roles, parts)
    elif holdout is not None:
        with about_the_holdout():
            later = open_data(holdout, expected)
        named = {later.positions.get(raw.names[at], -1): own for at, own in rules.named.items()}
        own_rules = TableRules(rules.default, {at: own for at, own in named.items() if at >= 0})
        response = _with_held_out(table, response, later, own_rules, later_roles(later, roles, table), None)
        refuse_seen_rows(raw, table, response)
    notices = [*(Notice("file", (), note) for note in raw.notes), *table.notices]
    covariates = None
    if "covariates" in roles:
        covariates = replace(
            _encode_covariates(raw, roles["covariates"], rules, response, threads), spans=table.spans
        )
        notices += covariates.notices
        for name, reason in covariates.skipped:
            message = f"The covariate {name!r} was set aside ({reason}), so nothing is allowed for it."
            notices.append(Notice("covariate", (name,), message))
    skipped = [*((raw.names[at], why) for at, why in unused.items()), *table.skipped]
    table = replace(table, skipped=skipped, notices=notices)
    return Prepared(table, response, covariates if covariates and covariates.schema.names else None)


def _encoded(
    raw: RawTable,
    positions: Integers,
    rules: TableRules,
    roles: Roles,
    response: Response,
    threads: int,
    panels: bool,
) -> tuple[Table, Response]:
    return weighed(
        raw,
        positions,
        rules,
        response,
        lambda chosen, rows: encode_table(raw, chosen, rules, rows, threads),
        covariates=roles.get("covariates", ()),
        panels=panels,
    )


def _with_held_out(
    table: Table, response: Response, raw: RawTable, rules: TableRules, roles: Roles, parts: Floats | None
) -> Response:
    """The held-out rows are `parts` of those of `raw`, or all."""
    with about_the_holdout():
        held = read_response(raw, roles, rules, response.family, testable=False, parts=parts, like=response)
        if response.merged_into is not None:  # Their copies are no evidence either.
            positions = np.sort([raw.positions[name] for name in table.schema.names])
            held = _encoded(raw, positions, rules, roles, held, 1, False)[1]
    return with_held_out(response, held, raw, roles, is_later=parts is None)


def prepare_by_labels(
    raw: RawTable, rules: TableRules, labels: Integers, sample_weight: Floats
) -> tuple[Table, Response]:
    """For those who need the target only to tell what the rows are worth. `labels` number its values."""
    kept = sample_weight > 0
    names, classes = np.unique(labels[kept], return_inverse=True)
    response = Response(
        rows=len(classes), kept=None if kept.all() else kept, name="y", family=FAMILIES["multinomial"]
    )
    if len(names) <= _MOST_LABELS:
        response = replace(response, classes=classes.astype(np.uint16), labels=list(map(str, names)))
    else:
        response = replace(response, family=FAMILIES["gaussian"], values=classes.astype(np.float64))
    return weighed(
        raw,
        np.arange(len(raw.names)),
        rules,
        response,
        lambda chosen, rows: encode_table(raw, chosen, rules, rows),
        sample_weight=sample_weight[kept],
    )


def encode_table(
    raw: RawTable, positions: Integers, rules: TableRules, rows: KeptRows, threads: int = 1
) -> Table:
    """The second step of every entry point: fit and encode the columns at `positions`, which ascend."""
    if rules.default.bins == "mdl" and rows.classes is None:
        raise InputError("bins is 'mdl', which needs a target with classes. Give a number, or cut points.")
    rules = rules.for_rows(rows.count, len(rows.labels))
    if isinstance(raw, StreamedTable):
        return encode_streamed(raw, positions, rules, rows, threads)
    if isinstance(raw, GenotypeTable):
        return encode_genotypes(raw, positions, rules, rows, threads)
    return encode_columns(raw, positions, rules, rows, threads)


def missing_rule(data: Any, missing: str | None) -> str:
    """By default a gap is a level, except among genotypes, where it only says that an assay failed."""
    if missing is not None:
        return missing
    return "drop" if as_fileset(data) else "level"


def require_columns(table: Table) -> None:
    if not table.schema.names:
        examples = "; ".join(f"{name!r} ({reason})" for name, reason in table.skipped[:3])
        raise InputError(
            f"Every column was set aside: {examples}{'; ...' if len(table.skipped) > 3 else ''}. "
            "Give columns that vary and are not identifiers."
        )


def open_data(data: Any, expect: Sequence[str]) -> RawTable:
    raw = data if isinstance(data, RawTable) else open_table(data, expect=expect)
    if not raw.rows or not raw.names:
        is_file = isinstance(data, str | os.PathLike | Source)
        what = repr(str(getattr(data, "path", data))) if is_file else "The table"
        raise InputError(
            f"{what} is empty: it has no {'columns' if raw.rows else 'rows'}. Give one with data."
        )
    return raw


def _encode_covariates(
    raw: RawTable, roles: Sequence[Role], rules: TableRules, rows: KeptRows, threads: int
) -> Table:
    """Only the options that name a covariate apply to it, and a gap is always a level."""
    general: dict[str, Any] = {
        "max_levels": max(_COVARIATE_LEVELS, rules.default.max_levels),
        "drop_missing": False,
        "hides_rare_levels": False,  # Matched pairs are levels of two rows.
    }
    named = {}
    for position, own in rules.named.items():
        # A column that is named only for its special values has the table's type and bins.
        kind = None if own.type == rules.default.type else own.type
        named[position] = replace(
            own, type=kind, bins=own.bins if isinstance(own.bins, tuple) else "auto", **general
        )
    if all(role.given is None for role in roles):
        positions = np.unique([raw.positions[role.name] for role in roles])
        return encode_table(raw, positions, TableRules(Rules(**general), named), rows, threads)
    columns: dict[str, Column] = {}
    own_rules = {}
    for at, role in enumerate(roles):
        assert role.given is not None
        name = role.name if role.name not in columns else f"{role.name}_{at}"
        columns[name] = replace(role.given, name=name)
        if role.position in named:
            own_rules[at] = named[role.position]
    apart = TypedTable(list(columns.values()), raw.rows)
    return encode_table(apart, np.arange(len(roles)), TableRules(Rules(**general), own_rules), rows, threads)
