"""Short, distinct names for levels."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any

from interplay._io.cells.dates import spell_date, spell_time
from interplay._io.columns import EXACT_INTEGERS, PLAIN, Notation, spell


def spell_value(value: Any, notation: Notation) -> str:
    if notation.kind == "number" or isinstance(value, str) or not abs(value) < EXACT_INTEGERS:
        return spell(value)
    return (spell_date if notation.kind == "date" else spell_time)(float(value))


def unused_name(word: str, taken: Collection[str]) -> str:
    """Name one of our own levels, such as ``(missing)``, unlike any of the user's."""
    name = f"({word})"
    return unused_name(name, taken) if name in taken else name


def interval_names(cuts: Sequence[str]) -> list[str]:
    if not cuts:
        return ["any value"]
    return [f"< {cuts[0]}", *(f"[{low}, {high})" for low, high in pairwise(cuts)), f">= {cuts[-1]}"]


def bin_names(
    cuts: Sequence[float], ranges: Sequence[tuple[float, float]], *, whole: bool, notation: Notation = PLAIN
) -> list[str]:
    """Name bins by the `ranges` of the values in them if those are dates or `whole`, else by rounded cuts."""
    if whole or notation.kind != "number":
        ends = [(spell_value(low, notation), spell_value(high, notation)) for low, high in ranges]
        return [low if low == high else f"{low} to {high}" for low, high in ends]
    lone = [low for low, high in ranges if low == high]
    short = _shorten({*cuts, *lone})
    intervals = interval_names([short[cut] for cut in cuts])
    return [short[low] if low == high else name for (low, high), name in zip(ranges, intervals, strict=True)]


def value_names(values: Sequence[float], notation: Notation) -> list[str]:
    if notation.kind != "number":
        return [spell_value(value, notation) for value in values]
    short = _shorten(values)
    return [short[value] for value in values]


def _shorten(numbers: Collection[float]) -> dict[float, str]:
    """Round to four digits, or as many more as keep the numbers apart."""
    for digits in range(4, 17):
        short = {number: _rounded(number, digits) for number in numbers}
        if len(set(short.values())) == len(short):
            return short
    return {number: spell(number) for number in numbers}


def _rounded(number: float, digits: int) -> str:
    if 10 ** (digits - 1) <= abs(number) < EXACT_INTEGERS:
        return str(round(number))
    return f"{number + 0.0:.{digits}g}"
