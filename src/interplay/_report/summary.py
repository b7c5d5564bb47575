"""What the page says, as plain data for the templates."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import pandas as pd

from interplay._findings import selection
from interplay._findings.clusters import cut_tree, grow_tree
from interplay._findings.findings import Findings

_MOST_PAIRS = 15
_MOST_ROWS = 100


class Listing(NamedTuple):
    """The first rows of a frame, and how many there were."""

    rows: list[dict[Hashable, Any]]
    total: int


def summarize(findings: Findings) -> dict[str, Any]:
    columns = findings.columns.assign(information=selection.settled(findings.columns["information"]))
    columns = columns.sort_values(["information", "name"], ascending=[False, True])
    information = columns.set_index("name")["information"]
    tree = grow_tree(findings)

    def with_parts(chosen: selection.Selection) -> Listing:
        pairs = chosen.pairs
        parts = {f"{side}_information": pairs[side].map(information) for side in "ab"}
        return _listing(pairs.assign(**parts), _MOST_PAIRS)

    return {
        "target": findings.target,
        "classes": findings.classes,
        "rows": findings.rows,
        "target_entropy": findings.target_entropy,
        "pairs_scanned": findings.tuples_scanned,
        "synergies": with_parts(selection.synergies(findings.pairs)),
        "redundancies": with_parts(selection.redundancies(findings.pairs)),
        "clusters": [[tree.names[leaf] for leaf in group] for group in cut_tree(tree) if len(group) > 1],
        "columns": _listing(columns, _MOST_ROWS),
        "warnings": _listing(findings.warnings, _MOST_ROWS),
        "skipped": _listing(findings.skipped, _MOST_ROWS),
    }


def _listing(frame: pd.DataFrame, limit: int) -> Listing:
    return Listing(frame.head(limit).to_dict("records"), len(frame))
