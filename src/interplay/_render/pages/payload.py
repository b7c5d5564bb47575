"""The data that the page's script reads: every pair of the table, and the cells behind it."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from markupsafe import Markup

from interplay._arrays import Floats
from interplay._render import wording
from interplay._render.figures import diagram
from interplay._render.figures.pair import MOST_LEVELS, darkest_rate
from interplay._render.figures.text import bits, clipped, shortened
from interplay._render.pages.catalogue import Catalogue, Entry
from interplay._scan.crosstabs import Rates, Regions, largest
from interplay._scan.findings import Findings
from interplay._scan.selection import Record, names_of

_NAME_ROOM, _SENTENCE_ROOM = 120, 700  # letters
_BYTES_PER_LETTER = 6  # at most, when escaped
LEVEL_ROOM = 40
_MOST_CLASSES = 24
_MOST_RATES = 16_000  # of one table, over all the classes that it offers


class Texts:
    """Numbers the columns' names, so that each is written once however often it is used."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}

    def name(self, name: str) -> int:
        return self.numbers.setdefault(name, len(self.numbers))


def as_json(findings: Findings, catalogue: Catalogue, texts: Texts, room: int) -> Markup:
    """Write the entries, then as many of their sentences and tables as fit in `room` bytes."""
    terms = {names_of(term): term for term in findings.interactions.to_dict("records")}
    packed = _rows(findings, catalogue, terms, texts, room // 2)
    data = {"names": shortened(list(texts.numbers), _NAME_ROOM), "entries": [row for _, row in packed]}
    room -= _size(data)
    classes = shortened(findings.classes, LEVEL_ROOM)
    for entry, row in packed:
        details: dict[str, Any] = {}
        if (term := terms.get(names_of(entry.record))) and ("share" in row or term["echo_of"]):
            details["summary"] = clipped(term["summary"], _SENTENCE_ROOM)
        if rates := catalogue.rates(entry.record):
            details["table"] = _table(rates, classes, texts)
        room -= _size(details)
        if room <= 0:
            break
        row |= details
    return Markup(_written(data))


def _rows(
    findings: Findings, catalogue: Catalogue, terms: Mapping[tuple[str, ...], Record], texts: Texts, room: int
) -> list[tuple[Entry, dict[str, Any]]]:
    packed = []
    for entry in catalogue.entries:
        names = names_of(entry.record)
        row = _row(findings, entry, terms.get(names))
        letters = sum(min(len(name), _NAME_ROOM) + 3 for name in names if name not in texts.numbers)
        cost = _size(row) + _BYTES_PER_LETTER * letters
        if cost <= room:
            packed.append((entry, {"columns": [*map(texts.name, names)], **row}))
            room -= cost
    return packed


def _row(findings: Findings, entry: Entry, term: Record | None) -> dict[str, Any]:
    """`term` is the entry's row of `interactions`, if it has one."""
    record = entry.record
    depends = record["nonadditive_q"] <= findings.settings["alpha"]
    row = {
        "listed": entry.kept,
        "gain": _figure(record["adjusted_gain"], bits(record["adjusted_gain"], signed=True)),
        "interactionQ": _q(record["nonadditive_q"]),
    }
    if term and depends:
        row["share"] = _figure(term["share"], wording.explained(term["share"]))
    if "c" in record:
        return row | {"kinds": ["triple"] * depends}
    if "r_squared" in record:
        row["linkage"] = f"{record['r_squared']:.2f}"
    return row | {
        "kinds": [record["kind"]] * (record["kind"] != "none") + ["effect"] * depends,
        "interval": " to ".join(bits(record[end], signed=True) for end in ("gain_low", "gain_high")),
        "gainQ": _q(record["gain_q"]),
    }


def _figure(value: float, text: str) -> list[Any]:
    """Give a value to sort by, and what to show for it."""
    return [float(f"{value:.6g}"), text]


def _q(q: float) -> list[Any]:
    return _figure(q, wording.plain_q(q))


def _table(whole: Rates, classes: list[str], texts: Texts) -> dict[str, Any]:
    """Lay a table flat: the column with the fewest levels goes across, and the others down."""
    rates = whole.longest_first().commonest([MOST_LEVELS] * len(whole.names))
    *down, across = (shortened(levels, LEVEL_ROOM) for levels in rates.levels)
    lines = largest(rates.sizes.sum(axis=-1).ravel(), MOST_LEVELS)
    lines = lines[rates.sizes.sum(axis=-1).ravel()[lines] > 0]

    def flat(cells: Floats) -> Floats:
        shown: Floats = cells.reshape(-1, len(across))[lines].ravel()
        return shown

    sizes = flat(rates.sizes)
    offered = int(np.clip(_MOST_RATES // max(int(np.count_nonzero(sizes)), 1), 1, _MOST_CLASSES))
    places = np.unravel_index(lines, rates.sizes.shape[:-1])
    table = {
        "columns": [*map(texts.name, rates.names)],
        "down": [[levels[at] for at in own] for levels, own in zip(down, places, strict=True)],
        "across": across,
        "whole": bool(np.count_nonzero(sizes) == np.count_nonzero(whole.sizes)),
        "sizes": [int(size) if size.is_integer() else float(f"{size:.4g}") for size in sizes.tolist()],
        "classes": [
            {
                "name": classes[label],
                "overall": _shares(np.array([whole.overall(label)]))[0],
                "darkest": _shares(np.array([darkest_rate(rates, label)]))[0],
                "observed": _shares(flat(rates.observed(label))[sizes > 0]),
                "expected": _shares(flat(rates.expected(label))[sizes > 0]),
            }
            for label in whole.telling_classes()[:offered]
        ],
    }
    if len(whole.names) == 2:
        table["circles"] = shortened(whole.names, diagram.NAME_ROOM)
        table["regions"] = diagram.figures(Regions.of(whole.counts))
    return table


def _shares(shares: Floats) -> list[int]:
    """Write shares in hundred-thousandths, of which only a true none or all is at either end."""
    rounded = (shares * 1e5).round().clip(shares > 1e-9, 1e5 - (shares < 1 - 1e-9))
    return list(rounded.astype(np.int64).tolist())


def _written(value: object) -> str:
    """Write JSON that cannot close its script element, or open a comment there."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return text.replace("<", "\\u003c")


def _size(value: object) -> int:
    return len(_written(value).encode())
