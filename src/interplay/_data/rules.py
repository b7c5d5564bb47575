"""The user's choices for encoding, checked, and the fixed thresholds that stand beside them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Literal

import numpy as np

from interplay._errors import InputError
from interplay._io.cells.text import read_numbers
from interplay._io.columns import Column, Labels, Notation, spell
from interplay._io.tables import RawTable

MOST_LEVELS = 4096  # A pair's count table grows with the square of this.
USUAL_LEVELS = 64
# By default more are kept where the rows support them, as long as a pair's table by class can be counted.
_ROWS_PER_LEVEL, _MOST_LEVELS_UNASKED, _MOST_PAIR_CELLS = 40, 500, 1 << 22
FEW_VALUES = 12  # Ratings, months and small counts are kept whole.
# Among more than `MANY_LEVELS`, a level with fewer rows than `LEAST_NAMED_ROWS` may be a person.
MANY_LEVELS, LEAST_NAMED_ROWS = 20, 5
_ROWS_FOR_EIGHT_BINS = 5000  # Two such columns and two classes then have about 40 rows to a cell.


@dataclass(frozen=True)
class Rules:
    """How to encode one column."""

    type: Literal["nominal", "numeric"] | None = None  # None: as the data has it
    bins: Literal["auto", "mdl"] | int | tuple[float, ...] = "auto"
    special: tuple[str, ...] = ()
    max_levels: int = USUAL_LEVELS
    levels_follow_rows: bool = False  # If so, `max_levels` is only the least.
    drop_missing: bool = False
    hides_rare_levels: bool = True
    is_target: bool = False
    strays: tuple[str, ...] = ()  # the words that were found among the column's numbers

    def for_column(self, column: Column) -> "Rules":
        """A stray that is still spelled out is a special value, though the user did not list it."""
        if not (strays := column.reading.strays):
            return self
        special = {*self.special, *(strays if isinstance(column, Labels) else ())}
        return replace(self, special=tuple(sorted(special)), strays=strays)

    def bin_count(self, rows: float) -> int:
        if isinstance(self.bins, int):
            return self.bins
        return min(8 if rows >= _ROWS_FOR_EIGHT_BINS else 4, self.max_levels)

    def has_special_word(self) -> bool:
        return bool(self.strays) or bool(np.isnan(read_numbers(self.special)[0]).any())

    def may_be_serial(self) -> bool:
        """A column that the user has said something of is wanted."""
        return self.type is None and set(self.special) <= set(self.strays)

    def needs_classes(self) -> bool:
        return self.bins == "mdl" and self.type != "nominal"

    def keeps_spelling(self) -> bool:
        """A special "NA" or "?" must not be read as a missing number first."""
        return self.type == "nominal" or self.has_special_word()

    def values_kept_whole(self) -> int:
        """Give the most distinct numbers that a column may have and surely keep each as a level."""
        if self.type == "nominal":
            return min(self.max_levels, MANY_LEVELS)
        return self.bins if isinstance(self.bins, int) else min(FEW_VALUES, self.max_levels)


@dataclass(frozen=True)
class TableRules:
    default: Rules = field(default_factory=Rules)
    named: Mapping[int, Rules] = field(default_factory=dict)  # by position

    def for_rows(self, rows: float, classes: int) -> "TableRules":
        def grown(own: Rules) -> Rules:
            most = max(own.max_levels, supported_levels(rows, classes))
            return replace(own, max_levels=most) if own.levels_follow_rows else own

        return TableRules(grown(self.default), {at: grown(own) for at, own in self.named.items()})

    def of(self, position: int) -> Rules:
        return self.named.get(position, self.default)


def supported_levels(rows: float, classes: int = 2) -> int:
    return int(min(rows / _ROWS_PER_LEVEL, _MOST_LEVELS_UNASKED, (_MOST_PAIR_CELLS / max(classes, 1)) ** 0.5))


def default_rules(
    *, nominal: Any, bins: Any, max_levels: Any, missing: Any, least_levels: int = USUAL_LEVELS
) -> Rules:
    """Check the options that name no column. That needs no data, so it can come before a slow read."""
    if not isinstance(missing, str) or missing not in ("level", "drop"):
        raise InputError(f"missing cannot be {missing!r}. Give 'level' or 'drop'.")
    if max_levels is not None and not _is_level_count(max_levels):
        raise InputError(f"max_levels cannot be {max_levels!r}. Give a whole number from 2 to {MOST_LEVELS}.")
    if isinstance(bins, Mapping):
        bins = "auto"
    elif _is_level_count(bins):
        bins = int(bins)
    elif not isinstance(bins, str) or bins not in ("auto", "mdl"):
        raise InputError(
            f"bins cannot be {bins!r}. Give 'auto', 'mdl', a whole number from 2 to {MOST_LEVELS}, "
            "or {column: cut points}."
        )
    return Rules(
        "nominal" if nominal is True else None,
        bins,
        max_levels=int(max_levels or least_levels),
        levels_follow_rows=max_levels is None,
        drop_missing=missing == "drop",
    )


def table_rules(
    table: RawTable, default: Rules, *, nominal: Any, numeric: Any, special: Any, bins: Any
) -> TableRules:
    """Check the options that name columns. A name outranks ``nominal=True``."""
    nominal_at = set() if nominal is True else find_columns(table, nominal, "nominal")
    named = dict.fromkeys(nominal_at, replace(default, type="nominal"))
    numeric_at = dict.fromkeys(find_columns(table, numeric, "numeric"), default.bins)
    if isinstance(bins, Mapping):
        numeric_at |= {table.find(name, "bins"): _cut_points(name, cuts) for name, cuts in bins.items()}
    for position, column_bins in numeric_at.items():
        if position in nominal_at:
            raise InputError(
                f"Column {table.names[position]!r} is named as nominal, and also as numeric or with "
                "cut points. Keep one of the two."
            )
        named[position] = replace(default, type="numeric", bins=column_bins)
    if special is not None and not isinstance(special, Mapping):
        raise InputError(f"special cannot be {special!r}. Give {{column: [values]}}.")
    for name, values in (special or {}).items():
        position = table.find(name, "special")
        named[position] = replace(named.get(position, default), special=_special_values(name, values))
    return TableRules(default, named)


def find_columns(table: RawTable, names: Any, option: str) -> set[int]:
    if names is None or names is False:
        return set()
    if names is True:
        raise InputError(f"{option} cannot be True. Give a list of column names.")
    return {table.find(name, option) for name in _as_list(names)}


def _as_list(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def _is_level_count(value: Any) -> bool:
    return isinstance(value, Integral) and 2 <= int(value) <= MOST_LEVELS


def _cut_points(name: object, cuts: Any) -> tuple[float, ...]:
    spellings = (
        [spell(cut) for cut in cuts] if isinstance(cuts, Iterable) and not isinstance(cuts, str) else []
    )
    readings = (read_numbers(spellings, way)[0] for way in (Notation(), Notation("date"), Notation("time")))
    points = next((values for values in readings if not np.isnan(values).any()), np.empty(0))
    day_first, month_first = (
        read_numbers(spellings, Notation("date", day_first=x))[0] for x in (True, False)
    )
    if not np.array_equal(day_first, month_first, equal_nan=True):
        raise InputError(f"The cut points of {name!r} cannot be {cuts!r:.80}. Write dates as year-month-day.")
    finite = np.unique(points[np.isfinite(points)])  # The end bins are open anyway.
    if not 0 < len(finite) < MOST_LEVELS:
        raise InputError(
            f"The cut points of {name!r} cannot be {cuts!r:.80}. "
            f"Give a list of 1 to {MOST_LEVELS - 1} numbers, such as [18, 65]."
        )
    return tuple(finite.tolist())


def _special_values(name: object, values: Any) -> tuple[str, ...]:
    # A missing cell has its own level without being asked.
    spellings = {
        spell(value).strip() for value in _as_list(values) if value is not None and spell(value) != "nan"
    }
    if len(spellings) > MOST_LEVELS:
        raise InputError(
            f"Column {name!r} has {len(spellings):,} special values. Give at most {MOST_LEVELS}."
        )
    return tuple(sorted(spellings - {""}))
