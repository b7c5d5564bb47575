"""Find levels that are probably one value, typed in two ways. They stay apart: m and M may well differ."""

import re
from collections.abc import Collection

from interplay._data.rules import MOST_LEVELS
from interplay._io.header import fold

_GENOTYPE = re.compile(r"([a-z])\1", re.IGNORECASE)  # AA, Aa and aa


def lookalike_doubt(levels: Collection[str]) -> str:
    """Give a warning, to follow the column's name, or "" if all levels are plainly different."""
    if len(levels) > MOST_LEVELS:  # The rare spelling would be pooled anyway.
        return ""
    firsts: dict[str, str] = {}
    pairs = []
    for level in levels:
        key = level if _GENOTYPE.fullmatch(level) else fold(level).removesuffix(".") or level
        if (first := firsts.setdefault(key, level)) != level:
            pairs.append((first, level))
    if not pairs:
        return ""
    one, other = pairs[0]
    cause = _difference(one, other)
    shown = ascii if cause.startswith("how") else repr  # On a screen these two would look the same.
    more = f", and {len(pairs) - 1:,} more like them" if len(pairs) > 1 else ""
    return (
        f"has the levels {shown(one):.80} and {shown(other):.80}, which differ only in {cause}{more}. "
        "They were kept apart. If they mean the same, spell them alike."
    )


def _difference(one: str, other: str) -> str:
    if one.casefold() == other.casefold():
        return "letter case"
    if one.split() == other.split():
        return "spacing"
    if one.removesuffix(".") == other.removesuffix("."):
        return "a final period"
    if one.isascii() and other.isascii():
        return "letter case, spacing or a final period"
    return "how their characters are written"
