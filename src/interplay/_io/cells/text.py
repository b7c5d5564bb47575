"""Give text cells a type. Every format that holds text goes through here."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from interplay._arrays import Flags, Floats
from interplay._io.cells.dates import OFFSETS, Moments, may_start_with_year, to_seconds
from interplay._io.cells.evidence import MOST_WORDS, Evidence, gather
from interplay._io.cells.notation import decide
from interplay._io.cells.numerals import flags, take_apart
from interplay._io.columns import (
    EXACT_INTEGERS,
    NO_DIALECT,
    PLAIN,
    Column,
    Dialect,
    Doubt,
    Labels,
    Notation,
    Numbers,
    Reading,
)

# Among numbers and dates these mean a missing cell, in any letter case. Among words they are words.
GAP_WORDS = frozenset(
    {"na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "none", "\\n"}
    | {"?", ".", "-", "--", "\u2013", "\u2014"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
_GAPS = pa.array(["", *GAP_WORDS], pa.large_string())
_PROBED_CELLS, _SAMPLED_LEVELS = 32, 200
# Words are strays among this many distinct values to each. Many codes such as V57 need far more.
_VALUES_PER_STRAY, _VALUES_PER_CODE = 5, 50
_STRAY_LEVELS = 20  # More strays than this count as missing.
_HARMLESS_LEVELS = 32  # So few values lose little as text, where they mix notations.
_CODE = re.compile(r"[^\W\d]\S*\d\S*|\d\S*[^\W\d]\S*")
_DIGIT = re.compile(r"\d")
_MAYBE_GROUPED = re.compile(r"[-+]?(\d{1,3}(\.\d{3})?)?")


def guess_type(name: str, text: pa.Array, dialect: Dialect = NO_DIALECT) -> Column:
    """Read cells of no declared type: as numbers, dates or times if all are, and none looks like a code."""
    if (plain := read_plain(name, text, dialect)) is not None:
        return plain
    return type_labels(read_labels(name, text, dialect))


def read_labels(name: str, text: pa.Array, dialect: Dialect = NO_DIALECT) -> Labels:
    """Read cells as text. Spaces around a cell do not count, and an empty cell is missing."""
    coded = text.dictionary_encode()
    trimmed = pc.utf8_trim_whitespace(coded.dictionary)
    levels = trimmed.filter(pc.not_equal(trimmed, "")).unique().sort()
    places = pc.index_in(trimmed, value_set=levels).take(coded.indices).fill_null(-1)
    return Labels(name, levels.to_numpy(zero_copy_only=False), places.to_numpy(), dialect=dialect)


def type_labels(column: Labels) -> Column:
    """Type text from a format that declares nothing, by the levels that occur."""
    column = replace(column.without_unused(), origin="guessed")
    few = column.levels if len(column.levels) <= len(GAP_WORDS) else ()
    words = [level for level in few if level.lower() not in GAP_WORDS]
    if words and {word.lower() for word in words} <= {"true", "false"}:
        return column.respelled([level.title() if level in words else level for level in column.levels])
    reading = examine(column) if len(column.levels) else Reading(ordered=True)
    return read_as(column, reading)


def read_as(column: Labels, reading: Reading) -> Column:
    """Values with a few strays stay spelled out, so that each stray can become a level."""
    if reading.ordered and not 0 < len(reading.strays) <= _STRAY_LEVELS:
        return as_values(column, reading)
    return replace(column, reading=reading)


def as_values(column: Labels, reading: Reading) -> Numbers:
    values = read_numbers(column.levels, reading.notation)[0]
    reading = _noting_gaps(reading, list(set(column.levels[np.isnan(values)]) - set(reading.strays)))
    if reading.strays:
        reading = replace(reading, notes=(*reading.notes, f"{len(reading.strays):,} words read as missing"))
    return Numbers(column.name, np.append(values, np.nan)[column.index], reading)


def examine(column: Labels, special: Collection[str] = (), *, numeric: bool = False) -> Reading:
    """Tell if a column's levels, apart from `special` words, are ordered values, and in which notation.

    If they are not, the reading says why. A column that is named as `numeric` has no codes.
    """
    sample = column.levels[:: len(column.levels) // _SAMPLED_LEVELS + 1].tolist()
    sample = [cell for cell in sample if cell not in special and cell.lower() not in GAP_WORDS]
    # A sample can only say no. The levels are sorted, so it does not depend on the order of rows.
    if not _DIGIT.search("".join(sample)):
        return Reading()
    if len(column.levels) >= _SAMPLED_LEVELS and not gather(pa.array(sample, pa.large_string())).values:
        return Reading()
    cells = tidy(pa.array(column.levels, pa.large_string())).drop_null()
    cells = cells.filter(pc.invert(pc.is_in(cells, value_set=pa.array(list(special), cells.type))))
    evidence = gather(cells)
    if not evidence.values:
        return Reading()
    reading = decide(evidence, column.dialect)
    if not numeric and (code := evidence.signs.get("padded") or evidence.signs.get("long")):
        return Reading(reading.notation, (f"{code!r:.60} is spelled like a code",))
    if evidence.words and not _are_strays(evidence):
        return Reading(reading.notation, (f"{evidence.words[0]!r:.60} is not a {evidence.kind}",))
    if not reading.ordered:
        return replace(reading, doubt=None) if len(cells) <= _HARMLESS_LEVELS and not numeric else reading
    if evidence.short_years and column.dialect.day_first is None and may_start_with_year(cells):
        message = (
            f"has dates such as {pc.min(cells).as_py()!r:.60}, whose year may come first or last. Write it "
            "with four digits, or, if it is last, state whether the day is first."
        )
        reading = replace(reading, doubt=Doubt(message, column.dialect.separator and "day_first"))
    return replace(reading, strays=tuple(evidence.words))


def _are_strays(evidence: Evidence) -> bool:
    words = evidence.words
    if len(words) > MOST_WORDS:
        return False
    are_codes = sum(bool(_CODE.fullmatch(word)) for word in words) > _STRAY_LEVELS
    return evidence.values >= len(words) * (_VALUES_PER_CODE if are_codes else _VALUES_PER_STRAY)


def read_numbers(
    spellings: Sequence[str] | NDArray[np.object_], notation: Notation = PLAIN
) -> tuple[Floats, Flags]:
    """Give the value that each spelling stands for, or NaN, and flag those that are words."""
    if not len(spellings):
        return np.empty(0), np.empty(0, bool)
    cells = tidy(pa.array(spellings, pa.large_string()))
    if notation.kind == "number":
        numerals = take_apart(cells)
        values = numerals.values(notation.decimal)
        if (unread := np.isnan(values) & flags(numerals.digits.is_valid())).any():  # such as 3,5 beside 2.5
            values[unread] = numerals.values("," if notation.decimal == "." else ".")[unread]
        values[~flags(pc.is_in(numerals.units, value_set=pa.array(["", notation.unit], cells.type)))] = np.nan
    elif notation.kind == "date":
        values = Moments(cells).dates(day_first=notation.day_first, first_year=notation.first_year)
    else:
        values = Moments(cells).times()
    return values, np.isnan(values) & flags(cells.is_valid())


def as_numbers(column: Column, notation: Notation | None = None) -> Floats:
    """Read each cell, by default in the column's own notation. One that is missing or no number is NaN."""
    if not isinstance(column, Labels):
        return column.values.astype(np.float64)
    values = read_numbers(column.levels, notation or column.reading.notation)[0]
    return np.append(values, np.nan)[column.index]


def read_plain(name: str, text: pa.Array, dialect: Dialect) -> Numbers | None:
    """Read by one cast what programs write. It agrees with `type_labels`, which takes all else."""
    # A failed cast of a whole column is slow, so a few cells get the first say. They can only say no.
    head = text[:_PROBED_CELLS]
    is_clean = _cast(head, pa.float64()) is not None
    if not is_clean and _cast(tidy(head), pa.float64()) is None:
        return _read_iso_dates(name, text, dialect)
    cells, numbers = text, _cast(text, pa.float64()) if is_clean else None
    if numbers is None:
        cells = tidy(text)
        if (numbers := _cast(cells, pa.float64())) is None:
            return None
    values = np.asarray(numbers.to_numpy(zero_copy_only=False))
    if _may_have_codes(cells, values) or _may_be_grouped(cells, dialect):
        return None
    notation = Notation(decimal=dialect.decimal or ".", proven=bool(dialect.decimal))
    gaps, reading = np.isnan(values), Reading(notation, ordered=True)
    if np.count_nonzero(gaps) == text.null_count:
        return Numbers(name, values, reading)
    words = pc.utf8_trim_whitespace(text.filter(gaps).drop_null().unique()).to_pylist()
    return Numbers(name, values, _noting_gaps(reading, words))


def _read_iso_dates(name: str, text: pa.Array, dialect: Dialect) -> Numbers | None:
    notation = Notation(
        "date", day_first=dialect.day_first is not False, proven=dialect.day_first is not None
    )
    for kind, zone in ((pa.timestamp("us"), ""), (pa.timestamp("us", "UTC"), OFFSETS)):
        if _cast(text[:_PROBED_CELLS], kind) is not None and (stamps := _cast(text, kind)) is not None:
            return Numbers(name, to_seconds(stamps), Reading(replace(notation, zone=zone), ordered=True))
    return None


def _noting_gaps(reading: Reading, words: list[str]) -> Reading:
    if not (words := sorted(set(words) - {""})):
        return reading
    return replace(reading, notes=(*reading.notes, f"{some_words(words)} read as missing"))


def some_words(words: Sequence[str]) -> str:
    shown = ", ".join(f"{word!r:.40}" for word in words[:3])
    return f"{shown} and {len(words) - 3:,} more" if len(words) > 3 else shown


def tidy(text: pa.Array) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.is_in(pc.ascii_lower(trimmed), value_set=_GAPS), None, trimmed)


def _cast(text: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        return text.cast(kind)
    except pa.ArrowInvalid:
        return None


def _may_have_codes(cells: pa.Array, values: NDArray[Any]) -> bool:
    if (long := np.abs(values) >= EXACT_INTEGERS).any() and _any_match(cells.filter(long), r"^[-+]?\d+$"):
        return True
    # A zero and then a digit, after any sign. Comparing text costs a tenth of what a pattern does.
    early = cells.filter(pc.less(cells, "0:"))
    between = (
        pc.and_(pc.greater_equal(early, f"{sign}00"), pc.less(early, f"{sign}0:")) for sign in ("", "-", "+")
    )
    return any(pc.any(found).as_py() for found in between)


def _may_be_grouped(cells: pa.Array, dialect: Dialect) -> bool:
    """Tell if a point in these cells may be no decimal mark."""
    if dialect.decimal == ",":
        return _any_match(cells, r"\.")
    if dialect.decimal == "." or (dialect.separator != ";" and dialect.usual_decimal != ","):
        return False
    head = cells[:_PROBED_CELLS].to_pylist()
    if any("." in cell and not _MAYBE_GROUPED.fullmatch(cell) for cell in filter(None, head)):
        return False
    return _any_match(cells, r"\.")


def _any_match(cells: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())
