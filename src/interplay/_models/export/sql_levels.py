"""A fitted coder as SQL: from a column's cell to its level's number."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from interplay._data.coders import UNSEEN, Coder, NominalCoder, NumericCoder
from interplay._data.lookalikes import matched_spellings
from interplay._errors import InputError
from interplay._io.cells.text import GAP_WORDS, read_numbers
from interplay._io.columns import EXACT_INTEGERS, Labels, Notation

NO_LEVEL = -1  # A value that the fit never met. One that cannot be read is NULL.
_NUMBER_TYPES = ("integer", "real", "double", "float", "bigint", "smallint", "tinyint")
_TRUTHS = ("0", "1", "false", "true")
_DIGITS = "'0123456789'"
# The databases have no escapes in common, so these stand in the query as they are.
_SPACES = "' \t\r\n\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}'"
_DAY = 86_400


def quoted_name(name: str) -> str:
    return _quoted(name, '"')


def literal(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int):
        return str(value)
    if not isinstance(value, float):
        return _quoted(str(value), "'")
    if math.isinf(value):
        return f"{'-' if value < 0 else ''}9e999"
    text = repr(float(value))
    return text if "e" in text else f"{text}e0"  # Without an exponent, DuckDB reads a decimal.


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(f"{text!r:.60} holds a NUL character, which SQL cannot. Remove it and fit again.")
    return mark + text.replace(mark, mark * 2) + mark


def _among(expression: str, values: Iterable[Any]) -> str:
    return f"{expression} IN ({', '.join(map(literal, values))})"


def number_in(cell: str) -> str:
    """NULL where the cell holds no number. SQLite would cast a word to zero, and DuckDB would fail."""
    text = f"LOWER(TRIM(CAST({cell} AS TEXT)))"
    # There are no regular expressions in SQLite, so the sign, the digits and the point are peeled off.
    exponent = f"RTRIM(LTRIM(LTRIM(LTRIM(LTRIM({text}, '+-'), {_DIGITS}), '.'), {_DIGITS}), {_DIGITS})"
    has_digit = f"SUBSTR(LTRIM({text}, '+-.'), 1, 1) BETWEEN '0' AND '9'"
    is_numeral = f"{has_digit} AND {exponent} IN ('', 'e', 'e+', 'e-')"
    return (
        f"CASE WHEN {is_numeral} THEN CAST({cell} AS DOUBLE PRECISION) ELSE CASE {text} "
        "WHEN 'inf' THEN 9e999 WHEN '-inf' THEN -9e999 WHEN 'true' THEN 1e0 WHEN 'false' THEN 0e0 END END"
    )


def _seconds_in(text: str, notation: Notation) -> str:
    """Read ISO 8601 by arithmetic, since the databases have no function for dates in common."""
    is_date = notation.kind == "date"
    time = f"SUBSTR({text}, 12)" if is_date else text
    rest = f"LTRIM({time}, '0123456789:.')"
    clock = f"SUBSTR({time}, 1, LENGTH({time}) - LENGTH({rest}))"
    zone = f"REPLACE(REPLACE(REPLACE(LTRIM({rest}), ':', ''), 'UTC', 'Z'), 'Z', '+00')"
    east = f"({_field(zone, 2)} * 3600 + {_field(zone, 4)} * 60)"
    addends = [
        f"{_field(clock, 1)} * 3600 + {_field(clock, 4)} * 60 + {_field(clock, 7)}",
        f"CASE WHEN {zone} LIKE '-%' THEN {east} ELSE -{east} END",
        *([f"({_days_in(text)}) * {_DAY}"] if is_date else []),
        _field(clock, 9, 30),  # The fraction comes last, to be rounded as the coder rounds it.
    ]
    lengths = "0, 3, 5" if notation.zone is None else "3, 5" if notation.zone else "0"
    tests = [
        f"{text} LIKE '{'____-__-__%' if is_date else '__:__%'}'",
        f"({clock} = '' OR {clock} LIKE '__:__%')",
        f"LENGTH({zone}) IN ({lengths}) AND LTRIM(LTRIM({zone}, '+-'), {_DIGITS}) = ''",
        *([f"LTRIM(REPLACE(SUBSTR({text}, 1, 10), '-', ''), {_DIGITS}) = ''"] if is_date else []),
    ]
    return f"CASE WHEN {' AND '.join(tests)} THEN {' + '.join(addends)} END"


def _days_in(date: str) -> str:
    """Count the days since 1970. Years start in March here, so that a leap day is the last of its year."""
    months = f"({_field(date, 1, 4)} * 12 + {_field(date, 6)} - 3)"
    year = f"FLOOR({months} / 12)"
    before_year = f"FLOOR({year} * 365.25e0) - FLOOR({year} / 100) + FLOOR({year} / 400)"
    before_month = f"FLOOR(({months} % 12 * 153 + 2) / 5e0)"
    return f"{before_year} + {before_month} + {_field(date, 9)} - 719469"


def _field(text: str, start: int, length: int = 2) -> str:
    """A field that is left out is zero."""
    return f"CAST('0' || SUBSTR({text}, {start}, {length}) AS DOUBLE PRECISION)"


def readings(coder: Coder, cell: str) -> tuple[str, str]:
    """The cell as text, and as an ordered value. Dates and times are seconds, as the coder's cuts are."""
    is_text = isinstance(coder, NominalCoder) and not coder.from_numbers
    text = f"TRIM(CAST({cell} AS TEXT){f', {_SPACES}' if is_text else ''})"
    if coder.notation.kind != "number":
        return text, _seconds_in(text, coder.notation)
    if isinstance(coder, NumericCoder) or coder.from_numbers:
        return text, number_in(cell)
    if not _levels_by_value(coder):
        return text, "NULL"
    # Codes that were fitted as text, such as 007, may be stored as numbers.
    return text, f"CASE WHEN {_among(f'LOWER(TYPEOF({cell}))', _NUMBER_TYPES)} THEN {number_in(cell)} END"


def level_of(coder: Coder, text: str, value: str) -> str:
    """`text` and `value` name the columns that hold the cell's `readings`."""
    missing = coder.levels - 1 if coder.has_missing else NO_LEVEL
    is_gap = _among(f"LOWER({text})", ["", *sorted(GAP_WORDS)])
    cases = [(f"{text} IS NULL", missing)]
    if isinstance(coder, NominalCoder):
        cases += _nominal_cases(coder, text, value)
        cases.append((is_gap if coder.from_numbers else f"{text} = ''", missing))
        otherwise = f" ELSE {len(coder.values) if coder.unnamed else NO_LEVEL}"
    else:
        cases += _numeric_cases(coder, text, value)
        cases.append((f"{is_gap} OR {_among(text, coder.gaps)}" if coder.gaps else is_gap, missing))
        otherwise = f" ELSE {missing}" if coder.any_word_is_gap else ""
    return f"CASE {' '.join(f'WHEN {test} THEN {code}' for test, code in cases)}{otherwise} END"


def _numeric_cases(coder: NumericCoder, text: str, value: str) -> list[tuple[str, int]]:
    cases = []
    for code, special in enumerate(coder.special, len(coder.bins)):
        cases.append((f"{text} = {literal(special)}", code))
        number = read_numbers([special], Notation(coder.notation.kind))[0][0]
        number = read_numbers([special], coder.notation)[0][0] if np.isnan(number) else number
        if not np.isnan(number):
            cases.append((f"{value} = {ordered_literal(number, coder.notation)}", code))
    cases += [
        (f"{value} < {ordered_literal(cut, coder.notation)}", code) for code, cut in enumerate(coder.cuts)
    ]
    return [*cases, (f"{value} IS NOT NULL", len(coder.bins) - 1 if coder.bins else NO_LEVEL)]


def _nominal_cases(coder: NominalCoder, text: str, value: str) -> list[tuple[str, int]]:
    cases = [(f"{text} = {literal(level)}", code) for code, level in enumerate(coder.values)]
    if coder.pooled:
        cases.append((_among(text, coder.pooled), len(coder.values)))
    known = coder.spellings()
    cases += [(f"{text} = {literal(variant)}", known[variant]) for variant, _ in coder.variants]
    # The databases agree on the letter case of ASCII alone.
    recased = {own.lower() if own.isupper() else own.upper() for own in coder.values if own.isascii()}
    for variant, code in matched_spellings(sorted(recased - known.keys()), known).items():
        cases.append((f"LOWER({text}) = {literal(variant.lower())}", code))
    for digits, code in coder.unpadded().items():
        cases.append((f"{text} <> '' AND " + _among(f"LTRIM({text}, '0')", [digits, f"{digits}.0"]), code))
    truths = coder.recognize(Labels("", np.array(_TRUTHS, object), np.arange(len(_TRUTHS), dtype=np.int32)))
    for truth, code in zip(_TRUTHS, truths.tolist(), strict=True):
        if code != UNSEEN:
            cases.append((f"LOWER({text}) = '{truth}'", code))
    by_value = _levels_by_value(coder)
    return cases + [
        (f"{value} = {ordered_literal(own, coder.notation)}", code) for own, code in by_value.items()
    ]


def _levels_by_value(coder: NominalCoder) -> dict[float, int]:
    """The numbers or dates that stand for just one level."""
    notation = Notation(coder.notation.kind) if coder.from_numbers else coder.notation
    codes = defaultdict(set)
    for place, number in enumerate(read_numbers([*coder.values, *coder.pooled], notation)[0].tolist()):
        if abs(number) < EXACT_INTEGERS:
            codes[number].add(min(place, len(coder.values)))
    return {number: min(own) for number, own in codes.items() if len(own) == 1}


def ordered_literal(number: float, notation: Notation) -> str:
    if notation.kind == "time" and not 0 <= number < _DAY:
        raise InputError("The model has durations past a day, which SQL cannot order. Fit them as numbers.")
    return literal(float(number))
