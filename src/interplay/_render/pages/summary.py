"""What the page says around the findings, as plain data for the templates. Every list is bounded."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from interplay._render import wording
from interplay._render.figures.text import shortened
from interplay._render.pages.payload import LEVEL_ROOM
from interplay._scan import selection
from interplay._scan.clusters import cut_tree, grow_tree
from interplay._scan.findings import Findings

_MOST_COLUMNS = 100
_MOST_GROUPS = 12


class Listing(NamedTuple):
    """The first items of a list, and how many there were."""

    first: list[Any]
    total: int

    @classmethod
    def of(cls, items: Sequence[Any], most: int) -> "Listing":
        return cls(list(items[:most]), len(items))

    @property
    def rest(self) -> int:
        return self.total - len(self.first)


def summarize(findings: Findings) -> dict[str, Any]:
    tree, advice = grow_tree(findings), findings.advice()
    of_each = advice.columns.set_index("name")[["keep", "reason"]]
    columns = selection.ranked_columns(findings).join(of_each, on="name")
    kept = list(advice.columns["name"][advice.columns["keep"]])
    clusters = [[tree.names[leaf] for leaf in group] for group in cut_tree(tree) if len(group) > 1]
    return {
        "target": findings.target,
        "family": findings.family,
        "classes": shortened(findings.classes, LEVEL_ROOM),
        "short": {room: _short_forms(findings, room) for room in (30, 60, 120)},
        "rows": findings.rows,
        "target_entropy": findings.target_entropy,
        "pairs_scanned": findings.tuples_scanned,
        "pairs_kept": len(findings.pairs),
        "triples_scanned": findings.triples_scanned,
        "alpha": findings.settings["alpha"],
        "weighted": findings.settings.get("weight") is not None,
        "settings": described_settings(findings),
        # The tree can hold findings that the scan did not keep.
        "restricted": any(findings.settings.get(option) for option in ("involving", "pairs")),
        "tree_has_redundancy": tree.redundant.any(),
        "tree_has_findings": selection.is_supported(findings, findings.square()[1]).any(),
        "clusters": [
            [[name for name in group if of_each["keep"][name] == keep] for keep in (True, False)]
            for group in clusters
        ],
        "advice": of_each,
        "kept": kept,
        "dropped": list(columns["name"][~columns["keep"]]),
        "cost": wording.cost_of_dropping(advice),
        "columns": Listing(columns.head(_MOST_COLUMNS).to_dict("records"), len(columns)),
        "other_readings": grouped(columns.iloc[_MOST_COLUMNS:], "read_as"),
        "warnings": selection.warnings_by_kind(findings.warnings.to_numpy()),
        "skipped": grouped(findings.skipped, "reason"),
        "skipped_count": len(findings.skipped),
    }


def _short_forms(findings: Findings, room: int) -> dict[str, str]:
    # A letter may be twice as wide.
    long = [name for name in findings.columns["name"] if 2 * len(name) > room]
    return dict(zip(long, shortened(long, room), strict=True))


def described_settings(findings: Findings) -> dict[str, str]:
    return {name: _setting(value) for name, value in findings.settings.items()}


def _setting(value: Any) -> str:
    if value is None or value == []:
        return "not set"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def grouped(columns: pd.DataFrame, by: str) -> Listing:
    """List each value of `by` with its columns' names, the commonest first."""
    groups: dict[str, list[str]] = {}
    for name, value in columns[["name", by]].to_numpy():
        groups.setdefault(value, []).append(name)
    ranked = sorted(groups.items(), key=lambda group: -len(group[1]))
    return Listing.of(ranked, _MOST_GROUPS)
