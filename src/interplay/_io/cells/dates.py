"""Dates as seconds since 1970 in UTC, and times of day and durations as seconds."""

import re
from collections.abc import Iterable
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from interplay._arrays import Floats, Integers
from interplay._io.cells.numerals import flags, to_ascii
from interplay._io.columns import FIRST_YEAR, Notation

OFFSETS = "offsets from UTC"  # the zone of text, which names none
_DAY = 86_400
_EPOCH = date(1970, 1, 1).toordinal()
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {"sept": 9} | {
    spelling: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for spelling in (name, name[:3])
}
_STAMP = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?(?P<day>.*?)"
    r"(?:(?:^|t|,? +\+?)(?P<hour>\d{1,3}):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:[.,](?P<part>\d+))?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<utc>z|utc|gmt)?"
    r"(?:(?P<side>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?$"
)
_HOUR_ALONE = r"^(\d{4}-\d\d-\d\d[t ]\d\d)([-+z]|$)"  # as ISO 8601 allows, and NumPy writes
_YEAR_FIRST = re.compile(r"(\d{4})(?:([-/.])(\d\d?)\2(\d\d?)|-(\d\d)|[年년] ?(\d\d?)[月월] ?(\d\d?)[日일])")
# With a short year, only slashes go without padding: 1.2.10 is a version.
_YEAR_LAST = re.compile(r"\d\d?([-/]|\. ?)\d\d?\1\d{4}|\d\d?/\d\d?/\d\d|\d\d([-.])\d\d\2\d\d")
_NAMED = [
    re.compile(pattern.replace("_", "[-/., ]+"))
    for pattern in (
        r"(?P<d>\d\d?)(?:st|nd|rd|th)?_(?P<m>[a-z]+)_(?P<y>\d{4}|\d\d)",
        r"(?P<m>[a-z]+)_(?:(?P<d>\d\d?)(?:st|nd|rd|th)?_)?(?P<y>\d{4})",
        r"(?P<y>\d{4})_(?P<m>[a-z]+)_(?P<d>\d\d?)",
        r"(?P<d>\d\d)(?P<m>[a-z]{3})(?P<y>\d{4})",
    )
]
_THREE_PAIRS = r"^\d\d[-/.]\d\d[-/.](?:0[1-9]|[12]\d|3[01])(?:\D|$)"
_LAST_YEAR_AHEAD = 2068
_DAYS = re.compile(r"(-?\d{1,6}) days?")


class Moments:
    """Trimmed cells, read as far as is possible without knowing whether the day or the month comes first."""

    def __init__(self, cells: pa.Array) -> None:
        text = pc.replace_substring_regex(pc.ascii_lower(to_ascii(cells)), _HOUR_ALONE, r"\1:00\2")
        parts = pc.extract_regex(text, _STAMP).flatten()
        day, hour, minute, second, part, half, utc, side, hours, minutes = parts
        self.has_zone = flags(pc.not_equal(utc, "")) | flags(pc.not_equal(side, ""))
        coded = day.fill_null("?").dictionary_encode()
        self._days, self._index = coded.dictionary.to_pylist(), coded.indices.to_numpy()
        self._hour = _number(hour)
        is_twelve_hour = flags(pc.not_equal(half, ""))
        clock = np.where(is_twelve_hour, self._hour % 12 + 12 * flags(pc.equal(half, "p")), self._hour)
        clock[is_twelve_hour & (self._hour > 12)] = np.nan
        offset = (_number(hours) * 60 + _number(minutes)) * np.where(flags(pc.equal(side, "-")), -60, 60)
        self._seconds = clock * 3600 + _number(minute) * 60 + _number(second) - offset
        self._fraction = _number(part, lead="0.")

    def dates(self, *, day_first: bool, first_year: int | None = None) -> Floats:
        notation = Notation("date", day_first=day_first, first_year=first_year)
        days = np.array([_day_number(text, notation) for text in self._days], float)
        return np.where(self._hour <= 24, self._with_clock(days), np.nan)

    def times(self) -> Floats:
        days = [0 if not text else int(m[1]) if (m := _DAYS.fullmatch(text)) else None for text in self._days]
        return self._with_clock(np.array(days, float))

    def short_years(self) -> Integers:
        """Give each year that is written with two digits, and -1 for all other cells."""
        years = [parts[0] if (parts := _date_parts(text, day_first=True)) else "" for text in self._days]
        short = np.array([int(year) if len(year) == 2 else -1 for year in years], np.int64)
        return np.asarray(short[self._index])

    def _with_clock(self, days: Floats) -> Floats:
        return np.asarray(days[self._index] * _DAY + self._seconds + self._fraction)


def may_start_with_year(cells: pa.Array) -> bool:
    """Tell if dates such as 24-01-31 end as a day would: in 1 to 31, and more varied than they start."""
    if not flags(pc.match_substring_regex(cells, _THREE_PAIRS)).all():
        return False
    first, last = (len(pc.utf8_slice_codeunits(cells, at, at + 2).unique()) for at in (0, 6))
    return last > max(first, 2)


def century_of(short_years: Iterable[int]) -> int | None:
    """Give the first of the hundred years that keep these together. None if they leave no gap to end in."""
    years = np.sort([Notation("date").year(short) for short in short_years])
    gaps = np.diff(years, prepend=years[-1] - 100)  # The first is where Excel's hundred years end.
    if gaps.max() <= 2:
        return None
    if 2 * gaps[0] >= gaps.max():
        return FIRST_YEAR
    start = int(years[gaps.argmax()] - gaps.max() // 2)
    # Years that end soon after 2029 lie ahead, like those of loans. Others began before 1930.
    return start if years[gaps.argmax() - 1] + 100 <= _LAST_YEAR_AHEAD else start - 100


def year_of(seconds: float) -> int:
    return 1970 + int(seconds // (365.2425 * _DAY))


def _number(digits: pa.Array, lead: str = "0") -> Floats:
    cells = pc.binary_replace_slice(digits, 0, 0, lead)
    return np.asarray(cells.cast(pa.float64()).to_numpy(zero_copy_only=False))


def _date_parts(text: str, *, day_first: bool) -> tuple[str, str | int, str] | None:
    """Give the year, the month and the day."""
    if _YEAR_FIRST.fullmatch(text):
        year, month, day = [*re.findall(r"\d+", text), "1"][:3]
        return year, month, day
    if _YEAR_LAST.fullmatch(text):
        first, second, year = re.findall(r"\d+", text)
        return (year, second, first) if day_first else (year, first, second)
    if named := next(filter(None, (pattern.fullmatch(text) for pattern in _NAMED)), None):
        return named["y"], _MONTHS.get(named["m"], 0), named["d"] or "1"
    return None


def _day_number(text: str, notation: Notation) -> int | None:
    if (parts := _date_parts(text, day_first=notation.day_first)) is None:
        return None
    year, month, day = map(int, parts)
    try:
        return date(year if len(parts[0]) == 4 else notation.year(year), month, day).toordinal() - _EPOCH
    except ValueError:
        return None


def to_seconds(cells: pa.Array | pa.ChunkedArray) -> Floats:
    """Convert Arrow's dates, timestamps, times or durations. The unit does not change the rounding."""
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("ms"))
    ticks = cells.cast(pa.int32() if pa.types.is_time32(cells.type) else pa.int64())
    per_second = _TICKS[cells.type.unit]
    whole, rest = np.divmod(ticks.fill_null(0).to_numpy(zero_copy_only=False), per_second)
    return np.where(flags(cells.is_null()), np.nan, whole + rest / per_second)


def spell_date(seconds: float) -> str:
    whole, fraction = _split(seconds)
    text = str(np.datetime64(whole, "s")).replace("T", " ")
    return text + fraction if fraction else text.removesuffix(" 00:00:00")


def spell_time(seconds: float) -> str:
    whole, fraction = _split(abs(seconds))
    days, rest = divmod(whole, _DAY)
    clock = f"{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}{fraction}"
    if days:
        clock = f"{days} {'day' if days == 1 else 'days'} {clock}".removesuffix(" 00:00:00")
    return ("-" if seconds < 0 else "") + clock


def _split(seconds: float) -> tuple[int, str]:
    """Give whole seconds, and as many decimals as tell this float from all others."""
    whole = int(seconds // 1)
    if whole == seconds:
        return whole, ""
    exact = seconds if seconds > 0 else seconds - whole
    return whole, "." + np.format_float_positional(exact).partition(".")[2]
