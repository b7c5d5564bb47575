"""Columns that play a role, such as the target or the weights: found by name or given as arrays, and read."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike, NDArray

from interplay._arrays import Flags, Floats, Integers
from interplay._data.reading import settle
from interplay._data.rules import Rules
from interplay._data.streamed_cells import Batches, in_batches, settled
from interplay._data.table import ByRows
from interplay._errors import InputError
from interplay._io import open_table
from interplay._io.alignment import lined_up, require_same_order
from interplay._io.cells.text import as_numbers
from interplay._io.columns import Column, Labels, Numbers, spell
from interplay._io.convert import read_vector
from interplay._io.plink.fileset import GenotypeTable
from interplay._io.spill import Spill, SpilledArray
from interplay._io.streamed import StreamedTable
from interplay._io.tables import RawTable
from interplay._stats.families import FAMILIES

AMOUNTS = Rules("numeric")
_OF_SEVERAL_COLUMNS = ("offset", "prediction", "covariates")
# The family whose range of values a role has.
_RANGES = {"frequency": "poisson", "weight": "poisson", "time": "poisson", "exposure": "gamma"} | {
    f"{name} target": name for name in FAMILIES
}


class Role(NamedTuple):
    name: str
    position: int | None  # None for an array from outside the table
    given: Column | None  # None if it is read from the table

    def batches(self, raw: RawTable, rules: Rules) -> Batches:
        """A table in memory is a stream of one batch."""
        position, keep_spelling = raw.positions.get(self.name, -1), rules.type == "nominal"
        if self.given is None and isinstance(raw, StreamedTable):
            return settled(raw.stored[position], rules, None, keep_spelling=keep_spelling)
        cells = raw.column(position, keep_spelling=keep_spelling) if self.given is None else self.given
        column = settle(cells, rules)
        return in_batches(column) if isinstance(raw, StreamedTable) else Batches(column, [column].__iter__)


Roles: TypeAlias = Mapping[str, Sequence[Role]]  # by the option's name; only those that were given


def read_roles(raw: RawTable, target: Any, **others: Any) -> Roles:
    """`others`: frequency, weight, exposure, offset, prediction, time, cluster_by and covariates, or None."""
    roles = {"target": [read_role(raw, target, "target")]}
    for role, given in others.items():
        if given is not None:
            roles[role] = role_columns(raw, given, role)
            if not isinstance(raw, GenotypeTable):  # A fileset matches each by its IDs.
                require_same_order(target, given, role, "target")
    if "frequency" in roles and "weight" in roles:
        raise InputError(
            "Both frequency and weight were given. Give one: their product can serve as a weight."
        )
    for role in ("exposure", "offset"):
        if role in roles and "prediction" in roles:
            raise InputError(
                f"Both {role} and prediction were given. Drop the {role}: predictions include it."
            )
    taken: dict[int, str] = {}
    for role, columns in roles.items():
        for own in columns:
            if own.position is not None and (other := taken.setdefault(own.position, role)) != role:
                raise InputError(f"Column {own.name!r} is both the {other} and the {role}. Change one.")
    return {role: columns for role, columns in roles.items() if columns}


def role_columns(raw: RawTable, given: Any, role: str) -> list[Role]:
    vectors = _vectors(given, role) if role in _OF_SEVERAL_COLUMNS else [given]
    return [read_role(raw, vector, role) for vector in vectors]


def role_positions(roles: Roles) -> set[int]:
    return {own.position for columns in roles.values() for own in columns if own.position is not None}


def expected_names(**given: Any) -> list[str]:
    """The names of columns among the roles, by which a file's header can be found."""
    listed = (one for role, one in given.items() if role in _OF_SEVERAL_COLUMNS or isinstance(one, str))
    return [name for one in listed for name in _names_in(one)]


def _names_in(given: Any) -> list[str]:
    listed = list(given) if isinstance(given, list | tuple | set | pd.Index) else [given]
    return listed if all(isinstance(one, str) for one in listed) else []


def _vectors(given: Any, role: str) -> Sequence[Any]:
    """Split an argument into names or 1-D arrays."""
    if names := _names_in(given):
        return sorted(names) if isinstance(given, set) else names
    if isinstance(given, pd.DataFrame):
        return [column for _, column in given.items()]
    if hasattr(given, "columns"):
        frame = open_table(given)
        return [frame.column(position) for position in range(len(frame.names))]
    if isinstance(given, list | tuple):
        # A list of arrays holds columns, unless there are more arrays than each has values.
        are_columns = all(getattr(one, "ndim", 0) and len(one) >= len(given) for one in given)
        if are_columns and (given or role == "covariates"):
            return given
    try:
        dimensions = np.ndim(given)
    except ValueError:
        dimensions = 0
    if dimensions not in (1, 2) or not np.size(given):
        raise InputError(f"{role} is {given!r:.60}. Give a column's name, or a value for each row.")
    if dimensions == 1:
        return [given]
    matrix = open_table(given)
    # Predictions are matched to classes by the ends of their names, so they get no numbers.
    names = [f"covariate_{at}" if role == "covariates" else role for at in range(len(matrix.names))]
    return [replace(matrix.column(at), name=name) for at, name in enumerate(names)]


def read_role(raw: RawTable, given: Any, role: str) -> Role:
    if isinstance(given, str | Integral):
        position = raw.find(given, role)
        if isinstance(raw, GenotypeTable) and role != "target":
            return Role(raw.names[position], position, raw.covariate(position))
        return Role(raw.names[position], position, None)
    given = lined_up(raw, given, role)
    own_name = getattr(given, "name", None)
    name = role if own_name is None or own_name == "" else str(own_name)
    column = given if isinstance(given, Numbers | Labels) else read_vector(name, given)
    if len(column) != raw.rows:
        raise InputError(
            f"The {role} has {len(column):,} values, but the table has {raw.rows:,} rows. "
            "Give one for each row."
        )
    is_phenotype = role == "target" and isinstance(raw, GenotypeTable)
    if is_phenotype and not isinstance(column, Labels) and (column.values == -9).any():
        raise InputError(
            "The target holds -9, which to PLINK means missing, as does 0 among cases and controls. Set "
            "those to NaN, or give a phenotype file."
        )
    # In analyze(frame, frame["y"]) the target is a column of the table, and must not explain itself.
    if name in raw.positions and _same_cells(column, raw.column(raw.positions[name])):
        return Role(name, raw.positions[name], column)
    while name in raw.positions:
        name += "_"
    return Role(name, None, replace(column, name=name))


def _same_cells(a: Column, b: Column) -> bool:
    if isinstance(a, Labels):
        return (
            isinstance(b, Labels) and np.array_equal(a.levels, b.levels) and np.array_equal(a.index, b.index)
        )
    return not isinstance(b, Labels) and np.array_equal(a.values, b.values, equal_nan=True)


def with_spans(columns: Iterable[Column]) -> Iterator[tuple[Column, slice]]:
    start = 0
    for column in columns:
        yield column, slice(start, start := start + len(column))


def among(cells: Batches, kept: ByRows | None) -> Batches:
    if kept is None:
        return cells
    return Batches(cells.sample, lambda: (own.take(kept[span]) for own, span in with_spans(cells.each())))


def amounts(cells: Batches, role: str, kept: ByRows | None = None) -> Iterator[Floats]:
    """The numbers in the `kept` rows, a batch at a time."""
    for column, span in with_spans(cells.each()):
        if kept is None:
            yield _checked_amounts(column, role, range(span.start, span.stop))
        else:
            rows = np.flatnonzero(kept[span])
            yield _checked_amounts(column.take(rows), role, span.start + rows)


def read_amounts(column: Column, role: str, kept: Flags | None = None) -> Floats:
    """The numbers in the `kept` rows of a column in memory."""
    rows = range(len(column)) if kept is None else np.flatnonzero(kept)
    return _checked_amounts(settle(column, AMOUNTS, kept), role, rows)


def _checked_amounts(column: Column, role: str, rows: range | Integers) -> Floats:
    """A refusal counts rows as the file has them, which is by `rows`."""
    kind = column.reading.notation.kind
    if kind != "number" and role != "gaussian target":
        raise InputError(f"The {role} {column.name!r} holds {kind}s. Convert it to numbers.")
    values, family = as_numbers(column), FAMILIES[_RANGES.get(role, "gaussian")]
    allowed = family.allows(values)
    if allowed.all():
        return values
    at = int(allowed.argmin())
    if column.is_missing()[at]:
        found = "missing"
    elif isinstance(column, Labels):
        found = f"{column.levels[column.index[at]]!r:.60}"
    else:
        found = ("negative, " if values[at] < 0 else "") + spell(values[at])
    where = "" if column.name == role.split()[-1] else f" in column {column.name!r}"
    raise InputError(
        f"The {role} of row {rows[at] + 1:,}{where} is {found}. Give each row {family.wanted}, "
        "or drop the row."
    )


def gather(
    raw: RawTable, parts: Iterable[NDArray[Any]], dtype: DTypeLike, width: int | None = None
) -> ByRows:
    """Join batches where the table itself is: in memory, or in a temporary file. A matrix has a `width`."""
    if not isinstance(raw, StreamedTable):
        return np.concatenate(list(parts)).astype(dtype, copy=False)
    return SpilledArray(Spill(), parts, dtype, width)
