"""The pairs and triples that a reader can open, most wanted first, with their tables."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

import pandas as pd

from interplay._scan import selection
from interplay._scan.crosstabs import Rates
from interplay._scan.findings import Findings
from interplay._scan.selection import Record, names_of

_MOST_ENTRIES = 1000
_MOST_WITH_UNSUPPORTED = 300  # Unless all pairs fit, those that pass no test fill the list this far.
_MOST_CELLS = 1 << 21  # counted and fitted in all, which bounds time and memory


class Entry(NamedTuple):
    record: Record  # its row of `pairs` or `triples`
    kept: bool  # False for a pair that only the rescan behind the matrix has


class Catalogue:
    """`found` has the supported findings of each kind, best first. The `featured` ones open the page."""

    def __init__(
        self,
        findings: Findings,
        found: Mapping[str, pd.DataFrame],
        featured: Iterable[Sequence[str]],
        drawn: Iterable[Sequence[str]],
    ) -> None:
        kinds = [frame.head(_MOST_ENTRIES).to_dict("records") for frame in found.values()]
        self._classes = findings.classes
        self._entries: dict[frozenset[str], Entry] = {}
        self._add_named(findings, featured)
        self._add_named(findings, drawn)
        self._add(_in_turns(kinds), _MOST_ENTRIES)
        others = findings.pairs[~selection.is_supported(findings, findings.pairs)]
        most = _MOST_ENTRIES if len(findings.pairs) <= _MOST_ENTRIES else _MOST_WITH_UNSUPPORTED
        self._add(others.head(most).to_dict("records"), most)
        chosen = self._within_budget(findings)
        self._crosstabs = {
            crosstab.names: crosstab
            for order in (2, 3)
            for crosstab in findings.tables([names for names in chosen if len(names) == order])
        }

    @property
    def entries(self) -> list[Entry]:
        return list(self._entries.values())

    def rates(self, record: Record) -> Rates | None:
        """Give an entry's table, unless it was too large to count or holds no rows."""
        crosstab = self._crosstabs.get(names_of(record))
        return Rates.of(crosstab, self._classes) if crosstab and crosstab.counts.any() else None

    def _add(self, records: Iterable[Record], most: int, *, kept: bool = True) -> None:
        for record in records:
            if len(self._entries) < most:
                self._entries.setdefault(frozenset(names_of(record)), Entry(record, kept))

    def _add_named(self, findings: Findings, named: Iterable[Sequence[str]]) -> None:
        wanted = set(map(frozenset, named))
        for frame, kept in ((findings.triples, True), (findings.pairs, True), (findings.square()[1], False)):
            members = frame[[side for side in "abc" if side in frame]].to_numpy()
            rows = frame.iloc[[at for at, names in enumerate(members) if frozenset(names) in wanted]]
            records = sorted(rows.to_dict("records"), key=lambda record: -abs(record["adjusted_gain"]))
            self._add(records, _MOST_ENTRIES, kept=kept)

    def _within_budget(self, findings: Findings) -> list[tuple[str, ...]]:
        levels = dict(zip(findings.columns["name"], findings.columns["levels"], strict=True))
        chosen: list[tuple[str, ...]] = []
        room = _MOST_CELLS
        for names in (names_of(entry.record) for entry in self.entries):
            cells = math.prod(int(levels[name]) for name in names) * len(findings.classes)
            if cells <= room or not chosen:
                chosen.append(names)
                room -= cells
        return chosen


def _in_turns(lists: Iterable[list[Record]]) -> list[Record]:
    return [record for record in chain.from_iterable(zip_longest(*lists)) if record is not None]
