"""A cell as SQL reads it: its text, and the number, date or time that it stands for.

The databases have neither regular expressions nor functions for dates in common, and a failed cast aborts a
query or gives zero. So text is taken apart by trimming, and is cast only once its form is known.
"""

import math
from collections.abc import Iterable
from itertools import product
from typing import Any, NamedTuple, TypeAlias

from interplay._errors import InputError
from interplay._io.columns import FIRST_YEAR, Notation

Stage: TypeAlias = dict[str, str]  # named expressions, which may use the names of earlier stages


class Dialect(NamedTuple):
    type_of: str  # of the cell in the braces
    single: str  # the name of the type float32
    infinity: str
    ignores_case: bool  # in names, even quoted ones
    has_even_months: bool = False  # whether its intervals write each 30 days as a month

    def number(self, value: float) -> str:
        return f"{'-' if value < 0 else ''}{self.infinity}" if math.isinf(value) else literal(float(value))


_EMBEDDED = Dialect("TYPEOF({})", "float", "9e999", ignores_case=True, has_even_months=True)
DIALECTS = {
    "sqlite": _EMBEDDED,
    "duckdb": _EMBEDDED,
    # COALESCE gives the type that underlies a domain.
    "postgresql": Dialect(
        "CAST(PG_TYPEOF(COALESCE({}, NULL)) AS TEXT)", "real", "FLOAT8('Infinity')", ignores_case=False
    ),
}

_INTEGERS = ("tinyint", "smallint", "integer", "bigint", "hugeint")
_NUMBER_TYPES = (*_INTEGERS, *(f"u{own}" for own in _INTEGERS), "bignum", "decimal", "numeric")
_NUMBER_TYPES += ("real", "float", "double", "double precision")
_DIGITS = "0123456789"
# The databases have no escapes in common, so these stand in the query as they are.
_NO_BREAKS = "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_SPACES = f" \t\r\n{_NO_BREAKS}{''.join(map(chr, range(0x2000, 0x200B)))}\u205f\N{IDEOGRAPHIC SPACE}"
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
    text = repr(float(value))
    return text if "e" in text else f"{text}e0"  # Without an exponent, DuckDB reads a decimal.


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(f"{text!r:.60} holds a NUL character, which SQL cannot. Remove it and fit again.")
    return mark + text.replace(mark, mark * 2) + mark


def among(expression: str, values: Iterable[Any]) -> str:
    return f"{expression} IN ({', '.join(map(literal, values))})"


def as_float(expression: str) -> str:
    return f"CAST({expression} AS DOUBLE PRECISION)"


def reading(key: object, cell: str, notation: Notation, dialect: Dialect) -> list[Stage]:
    """Stages that name the cell's ``text_KEY``, and its ``value_KEY``, which is NULL if it has none.

    Dates and times are seconds. A float32's value is the decimal that it prints as, and ``exact_KEY`` is
    what it holds. ``typed_KEY`` says whether the cell is stored as a number.
    """
    kind = f"RTRIM(LOWER({dialect.type_of.format(cell)}), '{_DIGITS}(,)')"
    first = {f"text_{key}": f"TRIM(CAST({cell} AS TEXT), '{_SPACES}')", f"type_{key}": kind}
    typed = {f"typed_{key}": among(f"type_{key}", _NUMBER_TYPES)}
    if notation.kind != "number":
        months = _months_as_days(key) if notation.kind == "time" and dialect.has_even_months else []
        stages = [*months, *_seconds(key, notation, after_months=bool(months))]
        return [first, typed | stages[0], *stages[1:], {f"exact_{key}": f"value_{key}"}]
    value = f"value_{key}"
    cases = f"WHEN {_is_numeral(f'numeral_{key}')} THEN {as_float(f'numeral_{key}')}"
    if dialect.single != "real":  # SQLite's real is a double, whose text has only 15 digits.
        first[f"double_{key}"] = f"CASE WHEN TYPEOF({cell}) = 'real' THEN {as_float(cell)} END"
        cases = f"WHEN double_{key} IS NOT NULL THEN double_{key} {cases}"
    words = {"inf": math.inf, "-inf": -math.inf, "infinity": math.inf, "-infinity": -math.inf}
    for word, number in (words | {"true": 1, "false": 0}).items():
        cases += f" WHEN numeral_{key} = '{word}' THEN {dialect.number(number)}"
    widened = as_float(f"CAST({value} AS REAL)")
    return [
        first,
        typed,
        *_plain_numeral(key, notation),
        {value: f"CASE {cases} END"},
        {f"exact_{key}": f"CASE WHEN type_{key} = '{dialect.single}' THEN {widened} ELSE {value} END"},
    ]


def _plain_numeral(key: object, notation: Notation) -> list[Stage]:
    """Take off the unit and the thousands separators that the fit met, and make its decimal mark a point."""
    text, bare = f"LOWER(text_{key})", f"bare_{key}"
    if not (notation.unit or notation.proven or notation.decimal == ","):
        return [{f"numeral_{key}": text}]
    gap = "." if notation.decimal == "," else ","
    without_unit = f"REPLACE(text_{key}, {literal(notation.unit)}, '')" if notation.unit else f"text_{key}"
    digits = f"LTRIM({bare}, '+-')"
    whole = _before(digits, f"LTRIM({digits}, '{_DIGITS}{gap} ')")
    grouped = ["9" * first + f"{gap}999" * more for first in (1, 2, 3) for more in range(1, 6)]
    shape = _shape(f"REPLACE({whole}, ' ', '{gap}')")
    is_grouped = f"{among(shape, grouped)} AND {digits} NOT LIKE '0%'"
    joined = f"REPLACE(REPLACE({bare}, '{gap}', ''), ' ', '')"
    plain = f"REPLACE(CASE WHEN {is_grouped} THEN {joined} ELSE {bare} END, ',', '.')"
    spaced = f"LOWER(TRIM({without_unit}, '{_SPACES}'))"
    for space in _NO_BREAKS:
        spaced = f"REPLACE({spaced}, '{space}', ' ')"
    return [
        {bare: f"REPLACE(REPLACE(REPLACE({spaced}, '  ', ' '), '- ', '-'), '+ ', '+')"},
        {f"numeral_{key}": f"CASE WHEN typed_{key} THEN {text} ELSE {plain} END"},
    ]


def _is_numeral(text: str) -> str:
    unsigned = f"LTRIM({text}, '+-')"
    exponent = f"LTRIM(LTRIM(LTRIM({unsigned}, '{_DIGITS}'), '.'), '{_DIGITS}')"
    tests = [
        f"LENGTH({text}) - LENGTH({unsigned}) < 2 AND {text} NOT LIKE '%..%'",
        among(f"SUBSTR(LTRIM({unsigned}, '.'), 1, 1)", _DIGITS),
        f"RTRIM({exponent}, '{_DIGITS}') IN ('', 'e', 'e+', 'e-') AND {exponent} NOT IN ('e', 'e+', 'e-')",
    ]
    return " AND ".join(tests)


def _months_as_days(key: object) -> list[Stage]:
    """Take the start off ``1 year 2 months 3 days``, and name it ``earlier_KEY``, in days."""
    stages, text, earlier = [], f"text_{key}", "0"
    for unit, days, count, rest in (("year", 360, "years", "lesser"), ("month", 30, "earlier", "rest")):
        has_unit, after = (
            f"type_{key} = 'interval' AND {text} LIKE '% {unit}%'",
            f"LTRIM({text}, '{_DIGITS}-')",
        )
        own = f"CASE WHEN {has_unit} THEN {as_float(_before(text, after))} * {days} ELSE 0 END"
        left = f"COALESCE(NULLIF(LTRIM({after}, ' {unit}s'), ''), '0 days')"
        stages.append(
            {
                f"{count}_{key}": f"{earlier} + {own}",
                f"{rest}_{key}": f"CASE WHEN {has_unit} THEN {left} ELSE {text} END",
            }
        )
        text, earlier = f"{rest}_{key}", f"{count}_{key}"
    return stages


def _seconds(key: object, notation: Notation, *, after_months: bool) -> list[Stage]:
    """Cut text such as ``2020-01-31 9:05:00.5 +01:00`` or ``2 days 09:05`` into parts, and add them up."""
    text, tail, day, time, past, clock, zone = (
        f"{part}_{key}" for part in ("text", "tail", "day", "time", "past", "clock", "zone")
    )
    if after_months:
        text = f"rest_{key}"
    if is_date := notation.kind == "date":
        after_day = f"LTRIM(LOWER({text}), '{_DIGITS}-/.')"
    else:
        after_day = f"CASE WHEN {text} LIKE '% day%' THEN LTRIM({text}, '{_DIGITS}-') ELSE LOWER({text}) END"
    after_clock = f"LTRIM({past}, '{_DIGITS}:.')"
    stages = [
        {tail: after_day},
        {day: _before(text, tail), time: f"LTRIM({tail}, '{' t,' if is_date else ' days+'}')"},
        {past: f"LTRIM(LTRIM({time}, '-'), '{_DIGITS}')"},
        {
            f"hours_{key}": _before(f"LTRIM({time}, '-')", past),
            clock: _before(past, after_clock),
            zone: f"REPLACE(REPLACE(REPLACE(LTRIM({after_clock}), ':', ''), 'utc', 'z'), 'z', '+00')",
        },
    ]
    hours, fraction = _field(f"hours_{key}", 1, 30), _field(clock, 7, 30)
    hour = f"CASE WHEN {zone} IN ('am', 'pm') AND {hours} = 12 THEN 0 ELSE {hours} END"
    whole = f"({hour} + CASE WHEN {zone} = 'pm' THEN 12 ELSE 0 END) * 3600"
    whole += f" + {_field(clock, 2)} * 60 + {_field(clock, 5)}"
    east = f"({_field(zone, 2)} * 3600 + {_field(zone, 4)} * 60 + {_field(zone, 6)})"
    whole += f" + CASE SUBSTR({zone}, 1, 1) WHEN '-' THEN {east} WHEN '+' THEN -{east} ELSE 0 END"
    unzoned, zoned = ["", "am", "pm"], [sign + "99" * parts for sign in "+-" for parts in (1, 2, 3)]
    zones = unzoned + zoned if notation.zone is None else zoned if notation.zone else unzoned
    has_clock = (
        f"hours_{key} <> '' AND {among(_shape(f'SUBSTR({clock}, 1, 7)'), [':99', ':99:99', ':99:99.'])} "
        f"AND LTRIM(SUBSTR({clock}, 8), '{_DIGITS}') = ''"
    )
    if is_date:
        has_clock += f" OR {clock} = '' AND LENGTH(hours_{key}) = 2"
    is_formed = f"({time} = '' AND {day} <> '' OR {has_clock}) AND {among(_shape(zone), zones)}"
    in_range = f"{_field(clock, 2)} < 60 AND {_field(clock, 5)} < 60"
    if is_date:
        stages += _days(key, notation)
        in_range += f" AND {hours} <= 24 AND {time} NOT LIKE '-%'"
        # The fraction comes last, to be rounded as the coder rounds it.
        total = f"days_{key} * {_DAY} + {whole} + {fraction}"
    else:
        days = f"CASE WHEN {day} = '' THEN 0 WHEN {_is_numeral(day)} THEN {as_float(day)} END"
        stages[-1][f"days_{key}"] = f"earlier_{key} + {days}" if after_months else days
        total = (
            f"days_{key} * {_DAY} + CASE WHEN {time} LIKE '-%' THEN -1 ELSE 1 END * ({whole} + {fraction})"
        )
    return [
        *stages,
        {f"value_{key}": f"CASE WHEN {is_formed} THEN CASE WHEN {in_range} THEN {total} END END"},
    ]


def _days(key: object, notation: Notation) -> list[Stage]:
    """Count the days since 1970. A date whose year is last is read only if the fit knew its order."""
    day, date, months = f"day_{key}", f"date_{key}", f"months_{key}"
    forms = ["yyyy-mm", *(f"yyyy-{m}-{d}" for m, d in product(("m", "mm"), ("d", "dd")))]
    if notation.proven:
        order = "{1}-{0}-{2}" if notation.day_first else "{0}-{1}-{2}"
        years = ["yyyy", *["yy"] * bool(notation.first_year)]
        forms += [order.format(*parts) for parts in product(("m", "mm"), ("d", "dd"), years)]
    cases = " ".join(
        f"WHEN '{form.translate(str.maketrans('ymd', '999'))}' THEN {_as_yyyymmdd(day, form, notation)}"
        for form in forms
    )
    shape = _shape(f"REPLACE(REPLACE({day}, '/', '-'), '.', '-')")
    month, number = _field(date, 5), _field(date, 7)
    first, following = _first_day(months), _first_day(f"({months} + 1)")
    exists = f"{month} BETWEEN 1 AND 12 AND {number} BETWEEN 1 AND {following} - ({first})"
    return [
        # Digits with one point are a decimal, and no month.
        {date: f"CASE WHEN {day} NOT LIKE '____.__' THEN CASE {shape} {cases} END END"},
        {months: f"{_field(date, 1, 4)} * 12 + {month} - 3"},
        {f"days_{key}": f"CASE WHEN {exists} THEN {first} + {number} - 1 END"},
    ]


def _as_yyyymmdd(day: str, form: str, notation: Notation) -> str:
    parts = []
    for letter in "ymd":
        part, width = f"SUBSTR({day}, {form.find(letter) + 1}, {form.count(letter)})", form.count(letter)
        if letter == "y" and width == 2:
            century, first = divmod(notation.first_year or FIRST_YEAR, 100)
            part = f"CASE WHEN {part} < '{first:02}' THEN '{century + 1}' ELSE '{century}' END || {part}"
        parts.append({0: "'01'", 1: f"'0' || {part}"}.get(width, part))
    return " || ".join(parts)


def _first_day(months: str) -> str:
    """Of a month. Years start in March here, so that a leap day is the last of its year."""
    year = f"FLOOR({months} / 12)"
    before_year = f"FLOOR({year} * 365.25e0) - FLOOR({year} / 100) + FLOOR({year} / 400)"
    return f"{before_year} + FLOOR((({months} - {year} * 12) * 153 + 2) / 5e0) - 719468"


def _field(text: str, start: int, length: int = 2) -> str:
    """A field that is left out is zero."""
    return as_float(f"'0' || SUBSTR({text}, {start}, {length})")


def _before(text: str, ending: str) -> str:
    return f"SUBSTR({text}, 1, LENGTH({text}) - LENGTH({ending}))"


def _shape(text: str) -> str:
    """The text with a 9 for every digit."""
    for digit in _DIGITS[:-1]:
        text = f"REPLACE({text}, '{digit}', '9')"
    return text
