"""Rows that no fit sees: a share of the table, or a later one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from interplay._arrays import Floats, Integers
from interplay._data.read_response import LEAST_CLUSTERS
from interplay._data.response import HeldOut, Response
from interplay._data.roles import Roles, read_role
from interplay._data.table import Notice, Table, extremes
from interplay._errors import InputError
from interplay._folds import set_aside
from interplay._io.columns import Labels
from interplay._io.header import fold
from interplay._io.tables import RawTable

_FEWEST_ROWS = 20
_COLUMNS_HASHED, _COLUMNS_COMPARED = 64, 24
_LEAST_DIFFERING = 10  # targets, were the rows other ones


def is_share(holdout: Any) -> bool:
    if isinstance(holdout, Real) and not 0 < float(holdout) < 1:
        raise InputError(
            f"holdout is {holdout!r}. Give a share between 0 and 1, such as 0.3, or a table of later rows.",
            option="holdout",
        )
    return isinstance(holdout, Real)


def drawn_share(table: Table, response: Response, share: float) -> Floats:
    """The part of each of the input's rows to hold out. Clusters and copies stay whole."""
    if response.clusters is not None:
        drawn = set_aside(np.ones(response.cluster_count), share)
        if min(drawn.sum(), len(drawn) - drawn.sum()) < LEAST_CLUSTERS:
            raise InputError(
                f"holdout is {share:g} of {len(drawn):,} clusters, but each side needs at least "
                f"{LEAST_CLUSTERS}. Change the share, or leave it out.",
                option="holdout",
            )
        parts = drawn[response.clusters[:]]
    else:
        order, parts = _by_content(table, response), np.empty(response.rows)
        is_counted = response.weighting == "frequency" and response.merged_into is None
        cases = response.weights[:] if response.weights is not None and is_counted else np.ones(response.rows)
        classes = response.classes if response.values is None else None
        parts[order] = set_aside(cases[order], share, None if classes is None else classes[:][order])
    kept = response.kept
    if response.merged_into is not None:
        parts, kept = parts[response.merged_into[:]], response.counted
    if kept is None:
        return np.asarray(parts)
    spread = np.zeros(len(kept))
    spread[kept[:]] = parts
    return spread


def _by_content(table: Table, response: Response) -> Integers:
    """An order of the rows that does not depend on the one in which they came."""
    keys = np.zeros(response.rows, np.uint64)
    for at in np.argsort(table.schema.name_rank)[:_COLUMNS_HASHED].tolist():
        fine = table.fine(at) if table.binned[at] else None
        keys = pd.util.hash_array(keys + (table.column(at) if fine is None else fine.codes[:]))
    target = response.classes if response.values is None else response.values
    others = (response.weights, response.prediction, response.offset, response.times, target)
    return np.lexsort([*np.column_stack([own[:] for own in others if own is not None]).T, keys])


def later_roles(later: RawTable, roles: Roles, table: Table) -> Roles:
    """The same columns, in a table of later rows."""
    for role, columns in roles.items():
        if any(own.position is None for own in columns):
            raise InputError(
                f"The {role} was given as an array, so the holdout has none. Make it a column of both "
                "tables and give its name, or hold out a share.",
                option="holdout",
            )
    known = set(map(fold, later.names))
    for name in (*(own.name for columns in roles.values() for own in columns), *table.schema.names):
        if fold(name) not in known:
            raise InputError(
                f"The holdout lacks the column {name!r}. Give it the same columns as the data.",
                option="holdout",
            )
    return {role: [read_role(later, own.name, role) for own in columns] for role, columns in roles.items()}


def with_held_out(
    response: Response, held: Response, raw: RawTable, roles: Roles, *, is_later: bool
) -> Response:
    """`held` is the response of the held-out rows of `raw`."""
    if held.count < _FEWEST_ROWS:
        raise InputError(
            f"The holdout has {held.count:g} rows, and an interval needs at least {_FEWEST_ROWS}. Give more.",
            option="holdout",
        )
    outcomes = held.classes if held.values is None else held.values
    if held.times is None and outcomes is not None and len(set(extremes(outcomes))) == 1:
        raise InputError(
            f"The target {held.name!r} is the same in every row of the holdout. Give rows where it varies.",
            option="holdout",
        )
    if response.people is not None and response.people in raw.positions:
        rows = np.arange(raw.rows) if held.kept is None else np.flatnonzero(held.kept[:])
        people = raw.cell_numbers(raw.positions[response.people], rows)
        clusters = pd.factorize(np.where(people < 0, ~rows, people))[0]
        held = replace(held, clusters=clusters, cluster_count=int(clusters.max()) + 1)
    given = {own.name: own.given for own in roles.get("covariates", ()) if own.given}
    notices = [
        Notice(own.kind, own.columns, f"In the holdout: {own.message}")
        for own in held.notices
        if own.kind == "dropped"
    ]
    held_out = HeldOut(held, raw, given, is_later)
    return replace(response, held_out=held_out, notices=[*response.notices, *notices])


def refuse_seen_rows(raw: RawTable, table: Table, response: Response) -> None:
    """Later rows may have the cells of earlier ones, but then not always their target too."""
    assert response.held_out is not None
    held = response.held_out.response
    names = sorted(table.schema.names)[:_COLUMNS_COMPARED]
    earlier, later = _by_cells(raw, names, response), _by_cells(response.held_out.raw, names, held)
    earlier, later = earlier.align(later, join="inner")
    shares = earlier.value_counts(normalize=True).to_numpy()
    by_chance = len(earlier) * (1 - shares @ shares)
    if (
        2 * len(earlier) >= min(response.rows, held.rows)
        and by_chance >= _LEAST_DIFFERING
        and (earlier == later).all()
        and response.weighting != "frequency"
    ):
        raise InputError(
            f"{len(earlier):,} rows of the holdout are in the data too, so they would confirm whatever they "
            "gave rise to. Drop them from one of the two, or hold out a share.",
            option="holdout",
        )


def _by_cells(raw: RawTable, names: Sequence[str], response: Response) -> "pd.Series[Any]":
    """The target of each row whose cells no other has, under a hash of them."""
    keys = np.zeros(raw.rows, np.uint64)
    for name in names:
        column = raw.column(raw.find(name, "holdout"))
        if isinstance(column, Labels):
            cells = pd.util.hash_array(np.array([*column.levels, ""], object))[column.index]
        else:
            cells = pd.util.hash_array(column.values.astype(np.float64))
        keys = pd.util.hash_array(keys + cells)
    target = response.classes if response.values is None else response.values
    assert target is not None
    found = pd.Series(target[:], keys if response.kept is None else keys[response.kept[:]])
    return found[~found.index.duplicated(keep=False)]


@contextmanager
def about_the_holdout() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In the holdout: {error}", option=error.option) from None
