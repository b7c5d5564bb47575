"""Weka's ARFF files.

liac-arff splits the rows. It is told that every column is text, since it refuses dates and cuts the fraction
off a number declared as an integer.
"""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from interplay._errors import InputError
from interplay._io.columns import Dialect
from interplay._io.plaintext.declared import Declaration, declared_table
from interplay._io.plaintext.layout import allowing_long_cells, lines
from interplay._io.tables import RawTable, check_cell_lengths, check_width

_VALUE = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^\s,{}]+"""
_ATTRIBUTE = re.compile(
    rf"@attribute\s+(?P<name>{_VALUE})\s*(?:\{{\s*(?P<first>{_VALUE})?|(?P<numeric>numeric|real|integer)\b"
    rf"|string\b|(?P<date>date)\b\s*(?P<pattern>[^%]*))",
    re.IGNORECASE,
)
_OPENING = re.compile(rb"(?:\s|%[^\r\n]*)*+@relation\s", re.IGNORECASE)
# Java's date patterns, and their counterparts in strptime.
_DATE_PARTS = {
    "yyyy": "%Y",
    "yy": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%m",
    "dd": "%d",
    "d": "%d",
    "HH": "%H",
    "H": "%H",
    "hh": "%I",
    "h": "%I",
    "mm": "%M",
    "ss": "%S",
    "SSS": "%f",
    "a": "%p",
    "Z": "%z",
    "X": "%z",
    "XXX": "%z",
    "z": "%Z",
    "EEE": "%a",
    "EEEE": "%A",
}


class _Attribute(NamedTuple):
    name: str
    declaration: Declaration
    omitted: str | None = "?"  # what a sparse row means by leaving it out; None is zero
    date_pattern: str = ""


def is_arff(content: bytes) -> bool:
    return _OPENING.match(content) is not None


def read_arff(content: bytes, where: str) -> RawTable:
    try:
        import arff
    except ImportError:
        raise InputError(f"{where} is an ARFF file. To read it, run: pip install 'interplay[arff]'") from None

    numbered = ((number, line.strip()) for number, line in enumerate(lines(content), 1))
    statements = ((number, line) for number, line in numbered if line and not line.startswith("%"))
    attributes = _read_attributes(statements, where)
    omitted = "".join(f"{at} {one.omitted}," for at, one in enumerate(attributes) if one.omitted)
    reached = 0

    def as_text_columns() -> Iterator[str]:
        nonlocal reached
        yield from ["@relation r", *(f"@attribute a{at} string" for at in range(len(attributes))), "@data"]
        for reached, line in statements:  # noqa: B007
            if line.startswith("{"):  # The row's own values come later, and so prevail.
                line = re.sub(r",\s*}$", "}", "{" + omitted + line[1:])
            yield line

    try:
        with allowing_long_cells():
            data = arff.load(as_text_columns())["data"]
    except (arff.ArffException, ValueError, csv.Error):
        raise InputError(
            f"Line {reached} of {where} is not a row of {len(attributes)} values. Give one for each "
            "attribute, with quotes around any that holds a space or a comma."
        ) from None
    columns = []
    for at, attribute in enumerate(attributes):
        cells = pa.array([row[at] for row in data], pa.string())
        check_cell_lengths(attribute.name, cells, where)
        columns.append(_dates(attribute, cells, where) if attribute.date_pattern else cells)
    text = pa.table(columns, [attribute.name for attribute in attributes])
    return declared_table(text, [attribute.declaration for attribute in attributes], where, Dialect(","))


def _read_attributes(statements: Iterator[tuple[int, str]], where: str) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for number, line in statements:
        if line.lower().startswith("@relation"):
            continue
        if line.lower().startswith("@data") and attributes:
            return attributes
        if not (match := _ATTRIBUTE.match(line)):
            raise InputError(
                f"Line {number} of {where} is {line!r:.60}. Declare a numeric, nominal, string or date "
                "attribute there, as in: @attribute age numeric"
            )
        name = _unquote(match["name"])
        if match["numeric"]:
            attributes.append(_Attribute(name, Declaration("numeric"), None))
        elif match["date"]:
            attributes.append(_Attribute(name, Declaration(), "?", _unquote(match["pattern"].strip())))
        else:
            attributes.append(_Attribute(name, Declaration("nominal"), match["first"] or "?"))
        check_width(len(attributes), where)
    raise InputError(f"{where} has no @data line. Give a whole ARFF file.")


def _unquote(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if text.startswith(("'", '"')) else text


def _dates(attribute: _Attribute, cells: pa.Array, where: str) -> pa.Array:
    """Read dates by their declared pattern, so that the order of day and month is not guessed at."""
    pattern = re.sub(
        r"'([^']*)'|([A-Za-z])\2*",
        lambda part: _DATE_PARTS.get(part[0], part[0]) if part[2] else part[1],
        attribute.date_pattern,
    )
    text = pd.Series(cells.to_pylist(), dtype=object)
    times = pd.to_datetime(text, format=pattern, errors="coerce", utc=True)
    if (unread := times.isna() & text.notna()).any():
        raise InputError(
            f"{where} declares column {attribute.name!r} as dates like {attribute.date_pattern!r}, but it "
            f"holds {text[unread].iloc[0]!r:.60}. Correct that cell, or the declaration."
        )
    return pa.array(times if "%z" in pattern.lower() else times.dt.tz_localize(None))
