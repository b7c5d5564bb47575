"""What the page says, as plain data for the templates."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import pandas as pd

from interplay._findings import selection, wording
from interplay._findings.clusters import cut_tree, grow_tree
from interplay._findings.findings import Findings

_MOST_PAIRS = 15
_MOST_ROWS = 100


class Listing(NamedTuple):
    """The first rows of a frame, and how many there were."""

    rows: list[dict[Hashable, Any]]
    total: int


def summarize(findings: Findings) -> dict[str, Any]:
    tree = grow_tree(findings)
    return {
        "target": findings.target,
        "classes": findings.classes,
        "rows": findings.rows,
        "target_entropy": findings.target_entropy,
        "pairs_scanned": findings.tuples_scanned,
        "by": findings.settings["by"],
        "alpha": findings.settings["alpha"],
        "nothing_found": wording.nothing_found(findings),
        "only_kept": {by: wording.only_kept(findings, by) for by in ("gain", "nonadditive")},
        "synergies": _listing(selection.of_kind(findings.pairs, "synergy"), _MOST_PAIRS),
        "redundancies": _listing(selection.of_kind(findings.pairs, "redundancy"), _MOST_PAIRS),
        "effects": _listing(selection.dependent_effects(findings), _MOST_PAIRS),
        # The tree can hold redundancies that the scan did not keep.
        "tree_has_redundancy": tree.redundant.any(),
        "clusters": [[tree.names[leaf] for leaf in group] for group in cut_tree(tree) if len(group) > 1],
        "columns": _listing(selection.ranked_columns(findings), _MOST_ROWS),
        "warnings": [
            (kind.first, _listing(pd.DataFrame({"message": kind.others}), _MOST_ROWS))
            for kind in selection.warnings_by_kind(findings)
        ],
        "skipped": _listing(findings.skipped, _MOST_ROWS),
    }


def _listing(frame: pd.DataFrame, limit: int) -> Listing:
    return Listing(frame.head(limit).to_dict("records"), len(frame))
