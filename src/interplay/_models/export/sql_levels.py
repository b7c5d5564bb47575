"""A fitted coder as SQL: from a column's cell to its level's number."""

from collections import defaultdict

import numpy as np

from interplay._data.coders import UNSEEN, Coder, NominalCoder, NumericCoder
from interplay._data.lookalikes import matched_spellings
from interplay._errors import InputError
from interplay._io.cells.text import GAP_WORDS, read_numbers
from interplay._io.columns import EXACT_INTEGERS, Labels, Notation
from interplay._models.export.sql_cells import Dialect, Stage, among, literal, reading
from interplay._models.export.sql_query import Query

NO_LEVEL = -1  # A value that the fit never met. One that cannot be read is NULL.
_TRUTHS = ("0", "1", "false", "true")
_UNUSUAL = {"number": "(5), 5- or 1'234", "date": "31 Jan 2024", "time": "1:05 p.m."}


def level_stages(key: int, name: str, coder: Coder, query: Query) -> list[Stage]:
    """Read a column's cell, and name its ``level_KEY``."""
    if coder.notation.unusual and not query.typed and (isinstance(coder, NumericCoder) or coder.from_numbers):
        kind = coder.notation.kind
        raise InputError(
            f"Column {name!r} was fitted on {kind}s in a spelling that SQL cannot read, such as "
            f"{_UNUSUAL[kind]}. If the table stores them as {kind}s and not as text, say so with typed.",
            option="typed",
        )
    text, value, dialect = f"text_{key}", f"value_{key}", query.dialect
    stages = reading(key, query.cell(name), coder.notation, dialect)
    missing = coder.levels - 1 if coder.has_missing else NO_LEVEL
    is_gap = among(f"LOWER({text})", ["", *sorted(GAP_WORDS)])
    cases = [(f"{text} IS NULL", missing)]
    if isinstance(coder, NominalCoder):
        if coder.notation.kind == "number" and _levels_by_value(coder):
            stages.append(_as_code(key, from_numbers=coder.from_numbers))
            text, value = f"code_{key}", f"number_{key}"
        cases += _nominal_cases(coder, text, value, dialect)
        cases.append((is_gap if coder.from_numbers else f"{text} = ''", missing))
        otherwise = f" ELSE {len(coder.values) if coder.unnamed else NO_LEVEL}"
    else:
        cases += _numeric_cases(coder, text, value, dialect)
        cases.append((f"{is_gap} OR {among(text, coder.gaps)}" if coder.gaps else is_gap, missing))
        otherwise = f" ELSE {missing}" if coder.any_word_is_gap else ""
    level = f"CASE {' '.join(f'WHEN {test} THEN {code}' for test, code in cases)}{otherwise} END"
    return [*stages, {f"level_{key}": level}]


def _as_code(key: int, *, from_numbers: bool) -> Stage:
    """Codes that were fitted as text, such as 007, may be stored as numbers, which print as 7 or 7.00."""
    text, typed, value = f"text_{key}", f"typed_{key}", f"value_{key}"
    has_zeros = f"{typed} AND {text} LIKE '%.%' AND LOWER({text}) NOT LIKE '%e%'"
    return {
        f"code_{key}": f"CASE WHEN {has_zeros} THEN RTRIM(RTRIM({text}, '0'), '.') ELSE {text} END",
        f"number_{key}": value if from_numbers else f"CASE WHEN {typed} THEN {value} END",
    }


def _numeric_cases(coder: NumericCoder, text: str, value: str, dialect: Dialect) -> list[tuple[str, int]]:
    cases = []
    for code, special in enumerate(coder.special, len(coder.bins)):
        cases.append((f"{text} = {literal(special)}", code))
        number = read_numbers([special], Notation(coder.notation.kind))[0][0]
        number = read_numbers([special], coder.notation)[0][0] if np.isnan(number) else number
        if not np.isnan(number):
            cases.append((f"{value} = {dialect.number(number)}", code))
    cases += [(f"{value} < {dialect.number(cut)}", code) for code, cut in enumerate(coder.cuts)]
    return [*cases, (f"{value} IS NOT NULL", len(coder.bins) - 1 if coder.bins else NO_LEVEL)]


def _nominal_cases(coder: NominalCoder, text: str, value: str, dialect: Dialect) -> list[tuple[str, int]]:
    cases = [(f"{text} = {literal(level)}", code) for code, level in enumerate(coder.values)]
    if coder.pooled:
        cases.append((among(text, coder.pooled), len(coder.values)))
    known = coder.spellings()
    cases += [(f"{text} = {literal(variant)}", known[variant]) for variant, _ in coder.variants]
    # The databases agree on the letter case of ASCII alone.
    recased = {own.lower() if own.isupper() else own.upper() for own in coder.values if own.isascii()}
    for variant, code in matched_spellings(sorted(recased - known.keys()), known).items():
        cases.append((f"LOWER({text}) = {literal(variant.lower())}", code))
    for digits, code in coder.unpadded().items():
        cases.append((f"{text} <> '' AND " + among(f"LTRIM({text}, '0')", [digits, f"{digits}.0"]), code))
    truths = coder.recognize(Labels("", np.array(_TRUTHS, object), np.arange(len(_TRUTHS), dtype=np.int32)))
    for truth, code in zip(_TRUTHS, truths.tolist(), strict=True):
        if code != UNSEEN:
            cases.append((f"LOWER({text}) = '{truth}'", code))
    by_value = _levels_by_value(coder)
    return cases + [(f"{value} = {dialect.number(own)}", code) for own, code in by_value.items()]


def _levels_by_value(coder: NominalCoder) -> dict[float, int]:
    """The numbers or dates that stand for just one level."""
    notation = Notation(coder.notation.kind) if coder.from_numbers else coder.notation
    codes = defaultdict(set)
    for place, number in enumerate(read_numbers([*coder.values, *coder.pooled], notation)[0].tolist()):
        if abs(number) < EXACT_INTEGERS:
            codes[number].add(min(place, len(coder.values)))
    return {number: min(own) for number, own in codes.items() if len(own) == 1}
