"""Settle a column's type by the user's rules, and say how it was read."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from interplay._arrays import Flags
from interplay._data.coders import Coder, NominalCoder, NumericCoder
from interplay._data.rules import Rules
from interplay._data.table import Notice
from interplay._io.cells.text import GAP_WORDS, examine, read_as, some_words, type_labels
from interplay._io.columns import Column, Labels, Reading

EACH_A_LEVEL = "each value is a level"
_NAMES_SHOWN = 5
_MOST_DECIMAL_CODES = 64


def settle(column: Column, rules: Rules, kept: Flags | None = None) -> Column:
    """Take the rows that count. Text becomes the values that it spells, or is refused if in doubt."""
    if kept is not None:
        column = column.take(kept)
        if isinstance(column, Labels) and column.origin == "guessed":
            column = type_labels(column)  # A word in a row that does not count decides nothing.
    if isinstance(column, Labels) and (
        column.origin != "guessed" or (rules.type == "numeric" and not column.reading.ordered)
    ):
        column = _typed(column.without_unused(), rules)
    if rules.is_target and rules.type is None and isinstance(column, Labels):
        column = column.without(_absent_classes(column) - set(rules.special))
    if column.reading.doubt and (rules.type == "numeric" or not _is_constant(column)):
        raise column.reading.doubt.error(column.name)
    return column


def _typed(column: Labels, rules: Rules) -> Column:
    has_word, is_numeric = rules.has_special_word(), rules.type == "numeric"
    reading = examine(column, rules.special if has_word else (), numeric=is_numeric)
    if is_numeric or (rules.type is None and has_word):
        return replace(column, reading=reading if reading.ordered else replace(reading, notes=()))
    if rules.type == "nominal" or column.origin != "text":
        return replace(column, reading=Reading(reading.notation))
    if reading.ordered and _is_text_by_choice(column):
        note = "declared as text, though its cells look like numbers"
        return replace(column, reading=Reading(reading.notation, (note,)))
    return read_as(column, reading)


def _is_text_by_choice(column: Labels) -> bool:
    """A frame's reader leaves dates, `1,5`, `12%` and `?` as text unasked, but parses plain numbers.

    Many decimals are no codes, though. They are what is left where a stray word went to another fold.
    """
    numbers = pd.to_numeric(column.levels, errors="coerce")
    return bool(not np.isnan(numbers).any() and (numbers != np.floor(numbers)).sum() <= _MOST_DECIMAL_CODES)


def _absent_classes(target: Labels) -> set[str]:
    """NA, as R writes it, is no class, except among codes such as EU. None and a dash may well be."""
    words = {word for word in gap_words(target) if word.lower() != "none" and word.strip("-\u2013\u2014")}
    others = set(target.levels) - words
    return words - {"NA"} if all(len(level) == 2 and level.isupper() for level in others) else words


def _is_constant(column: Column) -> bool:
    if isinstance(column, Labels):
        return len(column.levels) < 2
    return len(np.unique(column.values[~column.is_missing()])) < 2


def describe(column: Column, rules: Rules, *, nominal: bool, levels: str) -> str:
    """Say what a column was read as, why, and which `levels` that gave."""
    notes = list(column.reading.notes)
    if rules.type is not None:
        notes.append(f"named as {rules.type}")
    elif nominal and not isinstance(column, Labels):
        notes.append("codes, since neighbouring values have unlike outcomes")
    if nominal and (words := gap_words(column)):
        notes.append(f"{some_words(words)} kept apart from missing")
    kind = column.reading.notation.kind + "s"
    if nominal and isinstance(column, Labels):
        # A declaration is worth a word only where it kept numbers or dates from being ordered.
        kind = "categories" if column.declared and examine(column).ordered else "text"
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
    if isinstance(coder, NumericCoder) and (
        strays := [word for word in coder.special if word in rules.strays]
    ):
        levels += f"; a level for {some_words(strays)}"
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
