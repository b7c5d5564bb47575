"""Settle a column's type by the user's rules, and say how it was read."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from interplay._arrays import Flags
from interplay._data.coders import Coder, NominalCoder, NumericCoder
from interplay._data.rules import Rules
from interplay._data.table import Notice
from interplay._io.cells.text import GAP_WORDS, as_values, examine, type_labels
from interplay._io.columns import Column, Labels

EACH_A_LEVEL = "each value is a level"
_NAMES_SHOWN = 5


def settle(column: Column, rules: Rules, kept: Flags | None = None) -> Column:
    """Take the rows that count. Text gets its notation, and becomes the dates or numbers that it spells."""
    if kept is not None:
        column = column.take(kept)
    if not isinstance(column, Labels):
        return column
    if column.origin == "guessed":
        # A word in a row that does not count, such as a line of totals, decides nothing.
        return column if kept is None else type_labels(column)
    column = column.without_unused()
    reading, is_ordered = examine(column, rules.special if rules.has_special_word() else ())
    if rules.type == "numeric" or (rules.type is None and rules.has_special_word()):
        return replace(column, reading=reading if is_ordered else replace(reading, notes=(), doubt=""))
    is_free = rules.type is None and column.origin == "text"
    if is_free and is_ordered and not _are_plain_numbers(column):
        return as_values(column, reading)
    if is_free and is_ordered:
        reading = replace(reading, notes=("declared as text, though its cells look like numbers",), doubt="")
    elif not is_free:
        reading = replace(reading, notes=(), doubt="")
    return replace(column, reading=reading)


def _are_plain_numbers(column: Labels) -> bool:
    """Only these are text by choice. A frame's reader leaves dates, `1,5`, `12%` and `?` as text unasked."""
    return not np.isnan(pd.to_numeric(column.levels, errors="coerce")).any()


def describe(column: Column, rules: Rules, *, nominal: bool, levels: str) -> str:
    """Say what a column was read as, why, and which `levels` that gave."""
    notes = list(column.reading.notes)
    if rules.type is not None:
        notes.append(f"named as {rules.type}")
    if nominal and (words := gap_words(column)):
        notes.append(f"{', '.join(map(repr, words[:3]))} kept apart from missing")
    kind = column.reading.notation.kind + "s"
    if nominal and isinstance(column, Labels):
        # A declaration is worth a word only where it kept numbers or dates from being ordered.
        kind = "categories" if column.declared and examine(column, ())[1] else "text"
    return f"{kind} ({'; '.join(notes)}): {levels}" if notes else f"{kind}: {levels}"


def describe_fitted(column: Column, rules: Rules, coder: Coder) -> str:
    levels = EACH_A_LEVEL
    if not isinstance(coder, NumericCoder):
        if coder.others > 1:
            levels = f"the {coder.others:,} rarest values are pooled"
        elif coder.others:
            levels += ", and the rarest is not named"
        if coder.variants:
            levels += f"; {describe_variants(coder)}"
    elif coder.binned:
        way = "MDL bins" if rules.bins == "mdl" else "quantile bins"
        levels = f"{len(coder.bins)} {'bins at the given cuts' if isinstance(rules.bins, tuple) else way}"
        if coder.special:
            levels += f" and {len(coder.special)} special"
    return describe(column, rules, nominal=not isinstance(coder, NumericCoder), levels=levels)


def describe_variants(coder: NominalCoder) -> str:
    if not coder.variants:
        return ""
    (variant, value), *others = coder.variants
    more = f", and {len(others):,} more spellings likewise" if others else ""
    return f"{variant!r:.60} is read as {value!r:.60}{more}"


def gap_words(column: Column) -> list[str]:
    """List the levels that would mean a missing cell among numbers. A declared level is meant as one."""
    if not isinstance(column, Labels) or column.declared:
        return []
    return [level for level in column.levels.tolist() if len(level) < 8 and level.lower() in GAP_WORDS]


def doubts(column: Column) -> list[Notice]:
    doubt = column.reading.doubt
    return [Notice("reading", (column.name,), f"{column.name!r} {doubt}")] if doubt else []


def gap_word_notice(words: Mapping[str, Sequence[str]]) -> list[Notice]:
    """Report at once all the text columns in which other programs would see missing cells."""
    words = {name: own for name, found in words.items() if (own := [w for w in found if w[0].isalpha()])}
    if not words:
        return []
    names = ", ".join(map(repr, list(words)[:_NAMES_SHOWN]))
    more = f" and {len(words) - _NAMES_SHOWN:,} more" if len(words) > _NAMES_SHOWN else ""
    spellings = " or ".join(map(repr, sorted({word for found in words.values() for word in found})))
    message = (
        f"Cells that say {spellings} counted as a level, not as missing, in the text of {names}{more}. "
        "Leave a cell empty to make it missing."
    )
    return [Notice("reading", tuple(words), message)]
