"""What the learners count in their rows: the distinct ones, and the pairs that `analyze` would find."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from interplay._arrays import Codes, Floats, Integers
from interplay._data.response import KeptRows, Response
from interplay._data.table import Table
from interplay._scan import cautions
from interplay._scan.find import DEFAULT_TOP, column_evidence
from interplay._scan.ranking import as_frame
from interplay._scan.request import Request
from interplay._scan.scan import scan
from interplay._scan.tabulator import Tabulator


def classes_of(rows: KeptRows) -> Codes:
    assert rows.classes is not None
    return rows.classes[:]


def weights_of(rows: KeptRows) -> Floats:
    return np.ones(rows.rows) if rows.weights is None else rows.weights[:]


def distinct_rows(table: Table, rows: KeptRows, columns: Sequence[int] | Integers) -> tuple[Codes, KeptRows]:
    """The columns' codes in a form that depends on neither the rows' order nor how repeats are written."""
    cells = np.vstack([table.codes()[columns], classes_of(rows)])
    if rows.fold_groups is not None:  # Such rows fall in folds whole, so they are only sorted.
        weights = weights_of(rows)
        order = np.lexsort([weights, *cells])
        groups = None if rows.groups is None else rows.groups[order]
        return cells[:-1].take(order, axis=1), KeptRows(
            rows=rows.rows,
            weights=weights[order],
            weighting=rows.weighting,
            classes=cells[-1, order],
            labels=rows.labels,
            groups=groups,
        )
    order = np.lexsort(cells)
    cells = cells[:, order]
    starts = np.flatnonzero(np.append(True, (cells[:, 1:] != cells[:, :-1]).any(axis=0)))
    cells, weights = cells.take(starts, axis=1), np.add.reduceat(weights_of(rows)[order], starts)
    return cells[:-1], KeptRows(
        rows=len(starts), weights=weights, weighting="frequency", classes=cells[-1], labels=rows.labels
    )


def tested_pairs(table: Table, response: Response, alpha: float) -> pd.DataFrame:
    """The `a`, `b`, `adjusted_gain` and `kind` that `analyze` would give, with the columns as positions."""
    usable, wanted = table.schema.usable, ["a", "b", "adjusted_gain", "kind"]
    if len(usable) < 2:
        return pd.DataFrame(columns=wanted)
    # The gain's test needs no finer bins.
    tabulator = Tabulator(replace(table.select(usable), binned=np.zeros(len(usable), np.bool_)), response)
    plan, request = tabulator.plan(2, None), Request(DEFAULT_TOP, "gain", alpha)
    pairs = as_frame(tabulator, scan(tabulator, plan, DEFAULT_TOP, alpha), request, plan.tuples)[wanted]
    return pairs.assign(a=pairs["a"].map(table.schema.positions), b=pairs["b"].map(table.schema.positions))


def leaking_columns(table: Table, response: Response) -> list[str]:
    """The warnings of `analyze` about single columns. As there, a number counts by its quartile."""
    if response.classes is None:
        values = response.actual()[:, 0]
        cuts = np.quantile(values, [0.25, 0.5, 0.75], weights=weights_of(response), method="inverted_cdf")
        labels, classes = np.unique(np.searchsorted(cuts, values), return_inverse=True)
        response = replace(response, classes=classes.astype(np.uint16), labels=list(map(str, labels)))
    if len(response.labels) < 2:
        return []
    tabulator = Tabulator(table, response)
    return [own.message for own in cautions.leaks(tabulator, column_evidence(tabulator), None, 0.05)]


def synergies(table: Table, response: Response, alpha: float) -> list[tuple[int, int, float]]:
    """The supported synergies and their gains, strongest first."""
    pairs = tested_pairs(table, response, alpha).itertuples(index=False)
    return [(a, b, gain) for a, b, gain, kind in pairs if kind == "synergy"]
