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
from interplay._io.cells.evidence import (
    COMMA,
    DAY_FIRST,
    MONTH_FIRST,
    POINT,
    Evidence,
    code_among,
    decide,
    gather,
)
from interplay._io.cells.numerals import flags, take_apart
from interplay._io.columns import (
    EXACT_INTEGERS,
    NO_DIALECT,
    PLAIN,
    Column,
    Dialect,
    Labels,
    Notation,
    Numbers,
    Reading,
)

# Among numbers and dates these mean a missing cell, in any letter case. Among words they are words.
GAP_WORDS = frozenset(
    {
        "na",
        "n/a",
        "n.a.",
        "<na>",
        "nan",
        "nat",
        "null",
        "none",
        "\\n",
        "?",
        ".",
        "-",
        "--",
        "\u2013",
        "\u2014",
    }
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
_GAPS = pa.array(["", *GAP_WORDS], pa.large_string())
_PROBED_CELLS, _SAMPLED_LEVELS = 32, 200
_NUMBERS_PER_STRAY = 5  # With this many distinct numbers to each word, the words look like mistakes.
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
    reading, is_ordered = (Reading(), True) if not len(column.levels) else examine(column)
    return as_values(column, reading) if is_ordered else replace(column, reading=reading)


def as_values(column: Labels, reading: Reading) -> Numbers:
    values = read_numbers(column.levels, reading.notation)[0]
    reading = _noting_gaps(reading, column.levels[np.isnan(values)].tolist())
    return Numbers(column.name, np.append(values, np.nan)[column.index], reading)


def examine(column: Labels, special: Collection[str] = ()) -> tuple[Reading, bool]:
    """Find the notation of a column's levels, apart from `special` words, and tell if all are ordered values.

    If not, the reading says why, and has the notation that fits the most.
    """
    sample = column.levels[:: len(column.levels) // _SAMPLED_LEVELS + 1].tolist()
    sample = [cell for cell in sample if cell not in special and cell.lower() not in GAP_WORDS]
    # A sample can only say no. The levels are sorted, so it does not depend on the order of rows.
    if not _DIGIT.search("".join(sample)):
        return Reading(), False
    if len(column.levels) >= _SAMPLED_LEVELS and not any(
        fit.any() for fit in gather(pa.array(sample, pa.large_string()))[1].values()
    ):
        return Reading(), False
    cells = tidy(pa.array(column.levels, pa.large_string())).drop_null()
    cells = cells.filter(pc.invert(pc.is_in(cells, value_set=pa.array(list(special), cells.type))))
    evidence, fits = gather(cells)
    if (reading := decide(evidence, column.dialect)) is not None:
        if reading.notation.kind == "number" and (code := code_among(evidence)):
            return Reading(reading.notation, (f"{code!r:.60} is spelled like a code",)), False
        if (
            reading.notation.kind == "date"
            and column.dialect.day_first is None
            and may_start_with_year(cells)
        ):
            doubt = (
                f"has dates such as {pc.min(cells).as_py()!r:.60}, which were read with the year last. "
                "If it comes first, write it with four digits."
            )
            reading = replace(reading, doubt=doubt)
        return reading, True
    return _why_text(evidence, fits, column.dialect), False


def _why_text(evidence: Evidence, fits: dict[Notation, Flags], dialect: Dialect) -> Reading:
    likeliest = max(fits, key=lambda notation: fits[notation].sum())
    best = dialect.overruled(likeliest)
    fitting, count = int(fits[best].sum()), len(fits[best])
    if fitting < count and fits[likeliest].all():
        stated = f"decimal={best.decimal!r}" if best.kind == "number" else f"day_first={best.day_first}"
        why = f"{evidence.misfits[best]!r:.60} is not a {best.kind} with {stated}"
        return Reading(best, (why,), f"was read as text, since {why}. Correct such cells, or that option.")
    if fitting == count:
        why = f"it mixes the units {' and '.join(sorted(evidence.units - {''})[:2])}"
        return Reading(best, (why,), f"was read as text, since {why}. Convert it to one unit.")
    if not fitting:
        return Reading()
    why = f"{evidence.misfits[best]!r:.60} is not a {best.kind}"
    if best in (POINT, COMMA) and (fits[POINT] | fits[COMMA]).all():
        why = "it mixes decimal points and decimal commas"
    elif best in (DAY_FIRST, MONTH_FIRST) and (fits[DAY_FIRST] | fits[MONTH_FIRST]).all():
        why = "some have the day first and some the month"
    elif fitting < _NUMBERS_PER_STRAY * (count - fitting) or code_among(evidence):
        return Reading(best, (why,))
    remedy = "Correct such cells, or list them as special."
    return Reading(best, (why,), f"holds {best.kind}s, but was read as text, since {why}. {remedy}")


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
        values[~flags(pc.is_in(numerals.units, value_set=pa.array(["", notation.unit], cells.type)))] = np.nan
    else:
        moments = Moments(cells)
        values = moments.times() if notation.kind == "time" else moments.dates(day_first=notation.day_first)
    return values, np.isnan(values) & flags(cells.is_valid())


def zones_in(column: Column, special: Collection[str] = ()) -> set[str]:
    """Give the time zones of a column's dates, apart from `special` ones. "" stands for having none."""
    if isinstance(column, Numbers):
        zone = column.reading.notation.zone
        if column.reading.notation.kind != "date" or column.is_missing().all():
            return set()
        return {"", OFFSETS} if zone is None else {zone}
    levels = column.without_unused().levels
    moments = Moments(pa.array([level for level in levels if level not in special], pa.large_string()))
    is_date = ~np.isnan(moments.dates(day_first=True)) | ~np.isnan(moments.dates(day_first=False))
    return {OFFSETS if has_zone else "" for has_zone in np.unique(moments.has_zone[is_date])}


def as_numbers(column: Column, notation: Notation | None = None) -> Floats:
    """Read each cell, by default in the column's own notation. One that is missing or no number is NaN."""
    if isinstance(column, Labels):
        return np.append(read_numbers(column.levels, notation or column.reading.notation)[0], np.nan)[
            column.index
        ]
    return column.values.astype(np.float64)


def read_plain(name: str, text: pa.Array, dialect: Dialect) -> Numbers | None:
    """Read by one cast what programs write. It agrees with `type_labels`, which takes all else."""
    # A failed cast of a whole column is slow, so a few cells get the first say. They can only say no.
    head = text[:_PROBED_CELLS]
    is_clean = _cast(head, pa.float64()) is not None
    if not is_clean and _cast(tidy(head), pa.float64()) is None:
        return _read_iso_dates(name, text, dialect.overruled(DAY_FIRST))
    cells, numbers = text, _cast(text, pa.float64()) if is_clean else None
    if numbers is None:
        cells = tidy(text)
        if (numbers := _cast(cells, pa.float64())) is None:
            return None
    values = np.asarray(numbers.to_numpy(zero_copy_only=False))
    if _may_have_codes(cells, values) or _may_be_grouped(cells, dialect):
        return None
    gaps, reading = np.isnan(values), Reading(dialect.overruled(PLAIN))
    if np.count_nonzero(gaps) == text.null_count:
        return Numbers(name, values, reading)
    words = pc.utf8_trim_whitespace(text.filter(gaps).drop_null().unique()).to_pylist()
    return Numbers(name, values, _noting_gaps(reading, words))


def _read_iso_dates(name: str, text: pa.Array, notation: Notation) -> Numbers | None:
    for kind, zone in ((pa.timestamp("us"), ""), (pa.timestamp("us", "UTC"), OFFSETS)):
        if _cast(text[:_PROBED_CELLS], kind) is not None and (stamps := _cast(text, kind)) is not None:
            return Numbers(name, to_seconds(stamps), Reading(replace(notation, zone=zone)))
    return None


def _noting_gaps(reading: Reading, words: list[str]) -> Reading:
    if not (shown := sorted(set(words) - {""})[:3]):
        return reading
    return replace(reading, notes=(*reading.notes, f"{', '.join(map(repr, shown))} read as missing"))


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
    if dialect.decimal == "." or dialect.separator != ";":
        return False
    head = cells[:_PROBED_CELLS].to_pylist()
    if any("." in cell and not _MAYBE_GROUPED.fullmatch(cell) for cell in filter(None, head)):
        return False
    return _any_match(cells, r"\.")


def _any_match(cells: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())
