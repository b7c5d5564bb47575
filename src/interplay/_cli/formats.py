"""CSV and JSON on standard output, for other programs to read."""

import csv
import json
import re
import sys
from codecs import getwriter
from typing import TYPE_CHECKING

from interplay._text import printable

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]")
# A spreadsheet that splits at semicolons or tabs starts a new cell there, even inside our quotes.
_INNER_FORMULA = re.compile(r'(?<=[;\t\n])(?=[ "]*[=+\-@])')
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_csv(frame: "pd.DataFrame") -> None:
    """Write UTF-8 whatever the locale, with numbers in full and missing cells empty."""
    sys.stdout.flush()
    writer = csv.writer(getwriter("utf-8")(sys.stdout.buffer), lineterminator="\n")
    writer.writerow(map(_inert, frame.columns))
    cells = frame.astype(object).where(frame.notna(), None)
    writer.writerows(map(_inert, row) for row in cells.itertuples(index=False, name=None))


def write_json(document: str) -> None:
    """Write a JSON text in printable ASCII, which every encoding and terminal passes unchanged."""
    print(re.sub(r"[^\x00-\x7e]+", lambda match: json.dumps(match[0])[1:-1], document.rstrip()))


def _inert(cell: object) -> object:
    """Keep a spreadsheet from running a cell as a formula, and a terminal from obeying it."""
    if not isinstance(cell, str):
        return cell
    lines = re.split(r"(\r\n|[\t\n])", cell)
    lines[::2] = (printable(line, keep_marks=True) for line in lines[::2])
    text = "".join(lines)
    opening = match.end() if (match := _FORMULA.match(text)) else 0
    text = text[:opening] + _INNER_FORMULA.sub("'", text[opening:])
    return f"'{text}" if opening and not _NUMBER.fullmatch(text) else text
