"""Scan all pairs, and describe the ones that are kept."""

from typing import Any

import numpy as np
import pandas as pd

from interplay._arrays import Integers
from interplay._counting.scores import TABLED_ROWS, GainScorer
from interplay._counting.shortlist import Shortlist
from interplay._counting.tile import Tile
from interplay._findings.sample import Sample
from interplay._stats.information import mutual_information, subset_entropies, tidy
from interplay._stats.tables import Tables

_A, _B, _Y = 1, 2, 4


def _measure(sample: Sample, pairs: Integers, tables: Tables) -> dict[str, Any]:
    totals, entropies = subset_entropies(tables)
    dependence = mutual_information(entropies, _A, _B)
    conditional = mutual_information(entropies, _A, _B, _Y)
    return {
        "a": pairs.min(axis=1),
        "b": pairs.max(axis=1),
        "rows": sample.rows_counted(pairs, totals),
        "gain": tidy(conditional - dependence),
        "joint_information": mutual_information(entropies, _A | _B, _Y),
        "dependence": dependence,
        "conditional_dependence": conditional,
    }


def _frame(sample: Sample, parts: list[dict[str, Any]]) -> pd.DataFrame:
    found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    ranks = np.sort([sample.name_rank[found["a"]], sample.name_rank[found["b"]]], axis=0)
    order = np.lexsort((ranks[1], ranks[0], -found["gain"].round(12)))
    found |= {side: sample.names[found[side]] for side in "ab"}
    if isinstance(sample.rows, int):
        found["rows"] = found["rows"].round().astype(np.int64)
    return pd.DataFrame({name: values[order] for name, values in found.items()})


def listed_pairs(sample: Sample, pairs: Integers) -> pd.DataFrame:
    return _frame(sample, [_measure(sample, part, sample.tables(part)) for part in sample.in_chunks(pairs)])


def scan_pairs(sample: Sample, top: int | None) -> pd.DataFrame:
    plan = sample.plan()
    if not plan.tuples:
        return listed_pairs(sample, np.empty((0, 2), np.int64))
    if top is None or 2 * top >= plan.tuples:

        def measure(tile: Tile) -> dict[str, Any]:
            slots = tile.slots()
            pairs = plan.columns[tile.places(slots)]
            return _measure(sample, pairs, sample.without_gaps(tile.tables(slots), pairs))

        return _frame(sample, sample.counter.visit(plan, measure))
    size = sample.counter.size
    scorer = GainScorer(np.zeros(min(size, TABLED_ROWS) + 2), size, plan.drops)
    highest, lowest = Shortlist(top, 2), Shortlist(top, 2)

    def shortlist(tile: Tile) -> None:
        scores = scorer(tile)
        for kept, keys in ((highest, scores), (lowest, -scores)):
            slots = np.flatnonzero(keys >= kept.bar)
            if len(slots):
                kept.offer(keys[slots], tile.places(slots))

    sample.counter.visit(plan, shortlist)
    places = np.unique(np.concatenate([highest.best()[1], lowest.best()[1]]), axis=0)
    return listed_pairs(sample, plan.columns[places])
