"""Numbers as people spell them: decimal commas, grouped digits, signs, currencies and units."""

import unicodedata
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from interplay._arrays import Flags, Floats

_CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|CZK|kr\.?|zł|Kč"
# A lone letter needs a space before it: 3g and 12m are more often codes.
_UNIT = (
    rf" ?(?:{_CURRENCY}|[%‰円元]|°[CF]?|(?i:kg|mg|lbs?|km|cm|mm|ms|min|ml|hz|kwh|kw|mb|gb))| (?i:[gmshlvw])"
)
_DRESSED = (
    rf"^(?P<before>[-+(]?) ?(?P<currency>(?:{_CURRENCY})?) ?(?P<sign>[-+(]?)"
    r"(?P<digits>[\d.,](?:[\d.,' ]*[\d.])?(?:[eE][-+]?\d+)?|(?i:inf|infinity))"
    rf"(?P<after>[-)]?)(?P<unit>(?:{_UNIT})?)(?P<end>[-)]?)$"
)
_NEGATIVE = ["-", "()"]
_LOOKALIKES = {"\u2212": "-", "\u2013": "-", "\u2019": "'", "\u066b": ".", "\u066c": ",", "\u066a": "%"}


class Numerals(NamedTuple):
    """Cells taken apart. The digits are null where a cell is nothing like a number."""

    digits: pa.Array
    negative: Flags
    units: pa.Array  # "" for none

    def values(self, decimal: str) -> Floats:
        """Read with this decimal mark. A cell that does not fit it gives NaN."""
        mark, other = (r"\.", ",") if decimal == "." else (",", r"\.")
        thousands = "|".join(rf"[1-9]\d{{0,2}}(?:{gap}\d{{3}})+" for gap in (other, " ", "'"))
        lakhs = rf"[1-9]\d?(?:{other}\d\d)+{other}\d{{3}}" if decimal == "." else r"\d"
        number = (
            rf"(?i)^(?:(?:(?:\d+|{thousands}|{lakhs})(?:{mark}\d*)?|{mark}\d+)(?:e[-+]?\d+)?|inf|infinity)$"
        )
        cells = pc.if_else(pc.match_substring_regex(self.digits, number), self.digits, None)
        for gap in ".,' ".replace(decimal, ""):
            cells = pc.replace_substring(cells, gap, "")
        values = pc.replace_substring(cells, ",", ".").cast(pa.float64()).to_numpy(zero_copy_only=False)
        return np.asarray(np.where(self.negative, -values, values))


def take_apart(cells: pa.Array) -> Numerals:
    """Split trimmed cells into digits, sign and unit."""
    if pc.all(pc.match_substring_regex(cells, r"^-?[\d.,]+$"), min_count=0).as_py():
        # Capturing groups cost ten times as much as matching.
        units = pa.repeat(pa.scalar("", cells.type), len(cells))
        return Numerals(pc.ascii_ltrim(cells, "-"), flags(pc.starts_with(cells, "-")), units)
    before, currency, sign, digits, after, unit, end = pc.extract_regex(to_ascii(cells), _DRESSED).flatten()
    nothing = pa.scalar("", before.type)
    signs = pc.binary_join_element_wise(before, sign, after, end, nothing)
    has_one_sign = pc.is_in(signs, value_set=pa.array(["", "+", *_NEGATIVE], signs.type))
    return Numerals(
        pc.if_else(has_one_sign, digits, None),
        flags(pc.is_in(signs, value_set=pa.array(_NEGATIVE, signs.type))),
        pc.binary_join_element_wise(currency, pc.ascii_ltrim(unit, " "), nothing).fill_null(""),
    )


def to_ascii(cells: pa.Array) -> pa.Array:
    """Replace the digits, signs and spaces of other scripts and of typesetting."""
    if pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        return cells
    text = cells.to_pylist()
    plain = {ord(letter): _plain(letter) for letter in set("".join(filter(None, text)))}
    return pa.array([cell and cell.translate(plain) for cell in text], cells.type)


def _plain(letter: str) -> str:
    if letter.isdecimal():
        return str(unicodedata.decimal(letter))
    if unicodedata.category(letter) == "Cf":  # such as the marks of direction in right-to-left sheets
        return ""
    if letter.isspace():
        return " "
    if unicodedata.east_asian_width(letter) == "F":
        return unicodedata.normalize("NFKC", letter)
    return _LOOKALIKES.get(letter, letter)


def flags(booleans: pa.Array) -> Flags:
    return np.asarray(booleans.fill_null(False).to_numpy(zero_copy_only=False))
