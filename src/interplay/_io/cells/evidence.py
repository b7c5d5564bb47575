"""What cells show of their notation: those of a column, and the first of a whole file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from interplay._arrays import Flags
from interplay._io.cells.dates import Moments
from interplay._io.cells.numerals import Numerals, flags, take_apart, to_ascii
from interplay._io.columns import EXACT_INTEGERS, Dialect, Kind

Key = TypeVar("Key")

MOST_WORDS = 1000  # among numbers or dates
_FIRST_CELLS, _FIRST_COLUMNS = 100_000, 1000
_DIGIT_SIGNS = {
    "point": r"\.",
    "comma": ",",
    "ungrouped": r"^\d{4,}$",
    "whole": r"^[1-9]\d{0,2}$",
    "hundreds": r"^[1-9]\d\d$",
    "round": r"[.,]\d\d0$",
    "spaced": "[ ']",
    "padded": r"^0\d",
}
_DECIMAL = r"^\W*(?:0{0}\d+|\d+{0}(?:\d\d?|\d{{4,}})|\d+{1}\d{{3}}(?:{1}\d{{3}})*(?:{1}\d{{3}}|{0}\d+))\W*$"
_PAST_TWELVE, _TO_TWELVE = r"(?:1[3-9]|2\d|3[01])", r"(?:0?[1-9]|1[0-2])"
_DATE = r"^(?:{0}/{1}/\d\d|{0}[-./]{1}[-./]\d{{4}})"
# The line between usual and unusual spellings is what exported SQL reads.
_UNUSUAL_NUMBER = r"[(']|\d\D*-\D*$|\d,\d\d,"
_CLOCK = r"\d{1,3}:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m|z|utc|[-+]\d\d(?::?\d\d)?)?"
_USUAL_MOMENT = rf"(?i)^(?:[-/.\d]+(?: days?)?(?:(?:t| +\+?){_CLOCK})?|{_CLOCK}|[-\d]{{10}}[t ]\d\d)$"


@dataclass(frozen=True)
class Evidence:
    """Each example is the least cell of its sort, so that the order of rows and batches leaves no trace."""

    kind: Kind
    values: int  # how many cells are of that kind
    words: list[str]  # the others, sorted
    signs: Mapping[str, str]  # an example of each thing that the values show
    units: Mapping[str, str]  # an example of each; "" stands for a bare number
    short_years: Mapping[int, str]  # an example of each year that is written with two digits


def gather(cells: pa.Array, kind: Kind | None = None) -> Evidence:
    """Examine distinct, trimmed cells, none of them missing, by default as the kind that most of them are."""
    numerals = take_apart(cells)
    is_number, number_signs = _number_signs(numerals)
    numbers, others = cells.filter(is_number), cells.filter(~is_number)  # No cell is a moment as well.
    moments = Moments(others)
    is_date, date_signs = _date_signs(moments, others)
    fits: dict[Kind, Flags] = {"number": is_number, "date": is_date, "time": ~np.isnan(moments.times())}
    kind = kind or max(fits, key=lambda own: fits[own].sum())
    words = others if kind == "number" else pa.concat_arrays([numbers, others.filter(~fits[kind])])
    signs, units, years = {}, {}, {}
    if kind == "number":
        signs = _examples(cells, is_number, number_signs | {"unusual": _are_unusual_numbers(cells)})
        found = numerals.units.unique().to_pylist()
        units = _examples(cells, is_number, {unit: flags(pc.equal(numerals.units, unit)) for unit in found})
    elif kind == "date":
        signs, short = _examples(others, is_date, date_signs), moments.short_years()
        years = _examples(others, is_date, {year: short == year for year in set(short.tolist()) - {-1}})
    if kind != "number":
        is_usual = flags(pc.match_substring_regex(others, _USUAL_MOMENT))
        signs |= _examples(others, fits[kind], {"unusual": ~is_usual})
    return Evidence(kind, len(cells) - len(words), words.sort().to_pylist(), signs, units, years)


def witnesses(cells: pa.Array, kind: Kind) -> pa.Array:
    """Choose a few of the cells that give the same evidence as all."""
    found = gather(cells, kind)
    examples = [*found.signs.values(), *found.units.values(), *found.short_years.values()]
    return pa.array([*examples, *found.words[: MOST_WORDS + 1]], cells.type)


def _number_signs(numerals: Numerals) -> tuple[Flags, dict[str, Flags]]:
    by_point, by_comma = numerals.values("."), numerals.values(",")
    fits_point, fits_comma = ~np.isnan(by_point), ~np.isnan(by_comma)
    signs = {
        sign: flags(pc.match_substring_regex(numerals.digits, form)) for sign, form in _DIGIT_SIGNS.items()
    }
    size, is_bare = np.abs(np.fmin(by_point, by_comma)), flags(pc.equal(numerals.units, ""))
    return fits_point | fits_comma, signs | {
        "decimal .": fits_point & ~fits_comma,
        "decimal ,": fits_comma & ~fits_point,
        "either mark": fits_point & fits_comma & (by_point != by_comma),
        "long": signs["ungrouped"] & (size >= EXACT_INTEGERS),
        "bare fraction": is_bare & (size > 0) & (size <= 1),
        "bare above ten": is_bare & (size > 10),
    }


def _are_unusual_numbers(cells: pa.Array) -> Flags:
    spaced = pc.replace_substring_regex(cells, "[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]", " ")
    return flags(pc.match_substring_regex(cells, _UNUSUAL_NUMBER)) | flags(
        pc.not_equal(to_ascii(spaced), spaced)
    )


def _date_signs(moments: Moments, cells: pa.Array) -> tuple[Flags, dict[str, Flags]]:
    by_day, by_month = moments.dates(day_first=True), moments.dates(day_first=False)
    fits_day, fits_month = ~np.isnan(by_day), ~np.isnan(by_month)
    either = fits_day & fits_month & (by_day != by_month)
    return fits_day | fits_month, {
        "day first": fits_day & ~fits_month,
        "month first": fits_month & ~fits_day,
        "either order": either,
        "either order, undotted": either & flags(pc.match_substring_regex(cells, r"\d[-/]\d\d?[-/]\d")),
        "year last": flags(pc.match_substring_regex(cells, r"^\d\d?[-/.]")),
        "zone": moments.has_zone,
        "no zone": ~moments.has_zone,
    }


def _examples(cells: pa.Array, among: Flags, sorts: Mapping[Key, Flags]) -> dict[Key, str]:
    found = {key: own & among for key, own in sorts.items()}
    return {key: pc.min(cells.filter(own)).as_py() for key, own in found.items() if own.any()}


def with_usage(dialect: Dialect, text: pa.Table) -> Dialect:
    """Note the decimal mark, and the order of day and month, that a file's first cells show and agree on."""
    columns = min(text.num_columns, _FIRST_COLUMNS)
    head = text.select(range(columns)).slice(0, _FIRST_CELLS // max(columns, 1))
    cells = pa.chunked_array([chunk for own in head.columns for chunk in own.chunks], pa.string())
    cells = pc.utf8_trim_whitespace(cells.unique())

    def occurs(form: str) -> bool:
        return bool(pc.any(pc.match_substring_regex(cells, form)).as_py())

    point, comma = occurs(_DECIMAL.format(r"\.", ",")), occurs(_DECIMAL.format(",", r"\."))
    day, month = (
        occurs(_DATE.format(_PAST_TWELVE, _TO_TWELVE)),
        occurs(_DATE.format(_TO_TWELVE, _PAST_TWELVE)),
    )
    return replace(
        dialect,
        usual_decimal=None if point == comma else "." if point else ",",
        usual_day_first=None if day == month else day,
    )
