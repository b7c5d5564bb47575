"""What a column's cells allow it to be, and the choice among those."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from interplay._arrays import Flags
from interplay._io.cells.dates import OFFSETS, Moments
from interplay._io.cells.numerals import flags, take_apart
from interplay._io.columns import EXACT_INTEGERS, Dialect, Notation, Reading

POINT, COMMA = Notation(), Notation(decimal=",")
DAY_FIRST, MONTH_FIRST, TIME = Notation("date"), Notation("date", day_first=False), Notation("time")
_NOTATIONS = (POINT, COMMA, DAY_FIRST, MONTH_FIRST, TIME)
_SIGNS = {
    "point": r"\.",
    "comma": ",",
    "unmarked": r"^\d+$",
    "ungrouped": r"^\d{4}",
    "spaced": "[ ']",
    "padded": r"^0\d",
}


@dataclass(frozen=True)
class Evidence:
    """Each example is the least cell of its sort, so that the order of rows and batches leaves no trace."""

    misfits: Mapping[Notation, str]  # a cell that the notation cannot read
    signs: Mapping[str, str]  # a cell for each of `_SIGNS` that occurs, and for those that `gather` adds
    units: frozenset[str]  # "" stands for a bare number


def gather(cells: pa.Array) -> tuple[Evidence, dict[Notation, Flags]]:
    """Examine trimmed cells, none of them missing. Also flag those that each notation reads."""
    numerals = take_apart(cells)
    point = numerals.values(".")
    fits = {POINT: ~np.isnan(point), COMMA: ~np.isnan(numerals.values(","))}
    is_number = fits[POINT] | fits[COMMA]
    moments = Moments(cells.filter(~is_number))  # No cell is both.
    for notation in _NOTATIONS[2:]:
        values = moments.times() if notation == TIME else moments.dates(day_first=notation.day_first)
        fits[notation] = np.zeros(len(cells), bool)
        fits[notation][~is_number] = ~np.isnan(values)

    shown = {sign: flags(pc.match_substring_regex(numerals.digits, form)) for sign, form in _SIGNS.items()}
    shown["long"] = shown["unmarked"] & (np.abs(point) >= EXACT_INTEGERS)
    signs = {
        sign: _least(cells, found & is_number) for sign, found in shown.items() if found[is_number].any()
    }
    if moments.has_year_last():
        year_last = flags(pc.match_substring_regex(cells, r"^\D*\d\d?\D+\d\d?\D+\d\d"))
        signs["year last"] = _least(cells, year_last if year_last.any() else ~is_number)
    for sign, found in (("zone", moments.has_zone), ("no zone", ~moments.has_zone)):
        if found.any():
            signs[sign] = _least(cells.filter(~is_number), found)
    misfits = {notation: _least(cells, ~fit) for notation, fit in fits.items() if not fit.all()}
    return Evidence(misfits, signs, frozenset(numerals.units.filter(is_number).unique().to_pylist())), fits


def witnesses(cells: pa.Array) -> pa.Array:
    """Choose a few of the cells that give the same evidence as all."""
    if not len(cells):
        return cells
    evidence, fits = gather(cells)
    numbers = cells.filter(fits[POINT] | fits[COMMA])
    units = take_apart(numbers).units
    by_unit = numbers.take(pc.index_in(units.unique(), value_set=units)).to_pylist()
    return pa.array([*evidence.misfits.values(), *evidence.signs.values(), *by_unit], cells.type)


def _least(cells: pa.Array, among: Flags) -> str:
    return str(pc.min(cells.filter(among)).as_py())


def decide(evidence: Evidence, dialect: Dialect) -> Reading | None:
    """Choose how to read a column as ordered values. None if no one notation reads every cell."""
    possible = [way for way in _NOTATIONS if way not in evidence.misfits and dialect.overruled(way) == way]
    if not possible or len(evidence.units - {""}) > 1:
        return None
    if possible[0].kind == "number":
        return _as_numbers(evidence, possible, dialect.separator)
    if possible[0] == TIME:
        return Reading(TIME)
    zone = "" if "zone" not in evidence.signs else None if "no zone" in evidence.signs else OFFSETS
    notation, example = replace(possible[0], zone=zone), evidence.signs.get("year last")
    if example is None:
        return Reading(notation)
    if len(possible) == 1:
        return Reading(notation, ("day first" if notation.day_first else "month first",))
    # Dots and semicolons come from countries that write the day first; slashes alone, most often from the US.
    day_first = "/" not in example or dialect.separator == ";"
    order = "day first" if day_first else "month first"
    remedy = "write them as year-month-day"
    if dialect.separator is not None:
        remedy = f"read the file with day_first={not day_first} (--{'month' if day_first else 'day'}-first)"
    return Reading(
        replace(notation, day_first=day_first),
        (f"{order}, by a guess",),
        f"has dates such as {example!r:.60}, whose day and month are ambiguous. They were read {order}. "
        f"If that is wrong, {remedy}.",
    )


def code_among(evidence: Evidence) -> str | None:
    """Give a cell whose spelling a float would lose: a leading zero, or too many digits."""
    return evidence.signs.get("padded") or evidence.signs.get("long")


def _as_numbers(evidence: Evidence, possible: list[Notation], separator: str | None) -> Reading:
    signs, doubt = evidence.signs, ""
    mark, example = (",", signs["comma"]) if "comma" in signs else (".", signs.get("point"))
    notation = possible[0]
    if len(possible) == 2 and example is not None:  # Every mark stands as in 1,234.
        if "ungrouped" in signs or "spaced" in signs:
            is_decimal = True
        elif mark == ",":
            is_decimal = separator == ";"
        else:
            is_decimal = separator != ";" or "unmarked" not in signs
        notation = COMMA if is_decimal == (mark == ",") else POINT
        if separator == ";" or (mark == "," and separator != ","):
            other = "," if notation == POINT else "."
            remedy = "convert them to numbers"
            if separator is not None:
                remedy = f"read the file with decimal={other!r} (--decimal)"
            doubt = (
                f"has numbers such as {example!r:.60}, which are ambiguous. The {mark!r} was read as a "
                f"{'decimal mark' if is_decimal else 'thousands separator'}. If that is wrong, {remedy}."
            )
    unit = max(evidence.units, default="")
    if unit == "%" and "" in evidence.units and not doubt:
        doubt = "has percentages beside bare numbers. 5% was read as 5. Write them all in one way."
    notes = {
        "decimal comma": notation == COMMA and "comma" in signs,
        "thousands separators": "spaced" in signs or ("point" if notation == COMMA else "comma") in signs,
        f"in {unit}": bool(unit),
    }
    return Reading(replace(notation, unit=unit), tuple(note for note, holds in notes.items() if holds), doubt)
