"""Short, distinct names for levels."""

from collections.abc import Collection, Sequence
from itertools import pairwise

from interplay._io.columns import EXACT_INTEGERS, spell


def unused_name(word: str, taken: Collection[str]) -> str:
    """Name one of our own levels, such as ``(missing)``, unlike any of the user's."""
    name = f"({word})"
    return unused_name(name, taken) if name in taken else name


def interval_names(cuts: Sequence[str]) -> list[str]:
    if not cuts:
        return ["any value"]
    return [f"< {cuts[0]}", *(f"[{low}, {high})" for low, high in pairwise(cuts)), f">= {cuts[-1]}"]


def bin_names(cuts: Sequence[float], ranges: Sequence[tuple[float, float]], *, whole: bool) -> list[str]:
    """Name bins by the `ranges` of the values in them if those are `whole` numbers, else by rounded cuts."""
    if whole:
        return [spell(low) if low == high else f"{spell(low)} to {spell(high)}" for low, high in ranges]
    lone = [low for low, high in ranges if low == high]
    short = _shorten({*cuts, *lone})
    intervals = interval_names([short[cut] for cut in cuts])
    return [short[low] if low == high else name for (low, high), name in zip(ranges, intervals, strict=True)]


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
