"""Weka's ARFF files.

liac-arff splits the rows. It is told that every column is text, since it refuses dates and cuts the fraction
off a number declared as an integer.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from interplay._errors import InputError
from interplay._io.cells.dates import century_of
from interplay._io.columns import Dialect, Notation
from interplay._io.plaintext.declared import Declaration, declared_table
from interplay._io.plaintext.layout import allowing_long_cells, lines
from interplay._io.tables import RawTable, check_cell_lengths, check_width

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_VALUE = rf"{_QUOTED}|[^\s,{{}}]+"
_ATTRIBUTE = re.compile(
    rf"@attribute\s+(?P<name>{_VALUE})\s*(?:\{{(?P<levels>.*)\}}|(?P<numeric>numeric|real|integer)\b"
    rf"|string\b|(?P<date>date)\b\s*(?P<pattern>.*))",
    re.IGNORECASE,
)
_COMMENT = re.compile(rf"({_QUOTED})|%.*")
_SEPARATOR = re.compile(rf"({_QUOTED})|\s*,\s*|\s+")  # To Weka, space parts values as a comma does.
_SEPARATORS = re.compile(rf"({_QUOTED})|[\s,]+")
_OPENING = re.compile(rb"(?:\s|%[^\r\n]*)*+@relation\s", re.IGNORECASE)
# Java's date patterns, and their counterparts in strptime. A run of a letter is by default the letter.
_DATE_PARTS = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A"} | {
    letter: f"%{code}" for letter, code in zip("yMdDHhmsSaEzZX", "YmdjHIMSfpazzz", strict=True)
}
# Java writes these for z. Those that several places use, such as IST, are left out; CST is Java's, Chicago.
_ZONES = {"UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
_ZONES |= {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "JST": 9}


class _Attribute(NamedTuple):
    name: str
    declaration: Declaration
    omitted: str | None = "?"  # what a sparse row means by leaving it out; None is zero
    date_pattern: str = ""
    levels: str = ""  # those of a nominal attribute, as they are declared


def is_arff(content: bytes) -> bool:
    return _OPENING.match(content) is not None


def read_arff(content: bytes, where: str) -> RawTable:
    try:
        import arff
    except ImportError:
        raise InputError(f"{where} is an ARFF file. To read it, run: pip install 'interplay[arff]'") from None

    bare = ((_COMMENT.sub(r"\1", line) if "%" in line else line).strip() for line in lines(content))
    statements = ((number, line) for number, line in enumerate(bare, 1) if line)
    attributes = _read_attributes(statements, where)
    omitted = "".join(f"{at} {one.omitted}," for at, one in enumerate(attributes) if one.omitted)
    reached = 0

    def split(rows: Iterable[str], width: int) -> list[list[str | None]]:
        header = ["@relation r", *(f"@attribute a{at} string" for at in range(width)), "@data"]
        with allowing_long_cells():
            return list(arff.load(chain(header, rows))["data"])

    def data_lines() -> Iterator[str]:
        nonlocal reached
        for reached, line in statements:  # noqa: B007
            if line.startswith("{"):  # The row's own values come later, and so prevail.
                line = re.sub(r",\s*}$", "}", "{" + omitted + line[1:])
            elif line.count(",") >= len(attributes):  # Weka passes over a doubled or a final comma.
                line = _SEPARATORS.sub(lambda part: part[1] or ",", line).strip(",")
            elif " " in line or "\t" in line:
                line = _SEPARATOR.sub(lambda part: part[1] or ",", line)
            yield line

    try:
        declared = [re.findall(_VALUE, attribute.levels) for attribute in attributes]
        levels = [split([",".join(own)], len(own))[0] if own else None for own in declared]
        data = split(data_lines(), len(attributes))
    except (arff.ArffException, ValueError, csv.Error):
        raise InputError(
            f"Line {reached} of {where} is not a row of {len(attributes)} values. Give one for each "
            "attribute, with quotes around any that holds a space or a comma."
        ) from None
    columns = []
    for at, attribute in enumerate(attributes):
        cells = pa.array([row[at] for row in data], pa.string())
        check_cell_lengths(attribute.name, cells, where)
        if (known := levels[at]) and (strays := set(cells.unique().to_pylist()) - {*known, None}):
            raise InputError(
                f"{where} does not declare {min(strays)!r:.60} among the values of column "
                f"{attribute.name!r}. Correct that cell, or the declaration."
            )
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
            first = re.search(_VALUE, levels := match["levels"] or "")
            attributes.append(
                _Attribute(name, Declaration("nominal"), first[0] if first else "?", "", levels)
            )
        check_width(len(attributes), where)
    raise InputError(f"{where} has no @data line. Give a whole ARFF file.")


def _unquote(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if text.startswith(("'", '"')) else text


def _dates(attribute: _Attribute, cells: pa.Array, where: str) -> pa.Array:
    """Read dates by their declared pattern, so that the order of day and month is not guessed at."""
    pattern = re.sub(
        r"'([^']*)'|([A-Za-z])\2*",
        lambda part: _DATE_PARTS.get(part[0], _DATE_PARTS.get(part[2], part[0])) if part[2] else part[1],
        attribute.date_pattern,
    )
    text = pd.Series(cells.to_pylist(), dtype=object)
    plain = text.map(lambda cell: _as_strptime_reads(cell, pattern), na_action="ignore")
    try:
        times = pd.to_datetime(plain, format=pattern, errors="coerce", utc=True)
    except (re.error, ValueError):  # The pattern repeats a part, or has one that strptime lacks.
        times = pd.Series(pd.NaT, text.index)
    if (unread := times.isna() & text.notna()).any():
        raise InputError(
            f"{where} declares column {attribute.name!r} as dates like {attribute.date_pattern!r}, but it "
            f"holds {text[unread].iloc[0]!r:.60}. Correct that cell, or the declaration."
        )
    if "%y" in pattern and times.notna().any():
        times = _in_their_century(times, attribute.name, where)
    return pa.array(times if "%z" in pattern else times.dt.tz_localize(None))


def _in_their_century(times: "pd.Series[pd.Timestamp]", name: str, where: str) -> "pd.Series[pd.Timestamp]":
    """strptime starts at 1969, and Java by today's date. Years of two digits are placed as in any file."""
    if (first := century_of(set(times.dropna().dt.year % 100))) is None:
        raise InputError(
            f"Column {name!r} of {where} has years of two digits that span a whole century. "
            "Write them with four."
        )
    year = Notation("date", first_year=first).year
    return times.map(
        lambda own: own + pd.DateOffset(years=year(own.year % 100) - own.year), na_action="ignore"
    )


def _as_strptime_reads(cell: str, pattern: str) -> str:
    """Java counts milliseconds, so that ``.5`` is five of them, and gives a zone by its name."""
    if re.search("%S[.,]%f", pattern):
        cell = re.sub(r"(:\d\d?[.,])(\d+)", lambda part: part[1] + part[2].zfill(3), cell)
    if "%z" in pattern:
        cell = re.sub(r"GMT(?=[-+])", "", cell)
        cell = re.sub(rf"(?<![A-Z])({'|'.join(_ZONES)})\b", lambda name: f"{_ZONES[name[0]]:+03}00", cell)
    return cell
