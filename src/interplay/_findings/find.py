"""From an encoded table to its findings."""

from collections.abc import Mapping
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from interplay._errors import InputError
from interplay._findings.findings import Findings
from interplay._findings.sample import Sample
from interplay._findings.scan import listed_pairs, scan_pairs
from interplay._stats.information import entropy, mutual_information, subset_entropies

SQUARE_COLUMNS = 100
DEFAULT_TOP = 1000


def find(sample: Sample, *, top: int | None, settings: Mapping[str, Any]) -> Findings:
    encoded = sample.encoded
    if top is None and len(sample.names) > SQUARE_COLUMNS:
        top = DEFAULT_TOP
    pairs = scan_pairs(sample, top)
    columns = _columns(sample)
    lookups = _Lookups(sample, columns, pairs)
    return Findings(
        target=encoded.target,
        classes=tuple(encoded.class_labels),
        rows=sample.rows,
        target_entropy=entropy(sample.class_totals),
        tuples_scanned=sample.plan().tuples,
        settings=settings,
        columns=columns,
        skipped=pd.DataFrame(list(encoded.skipped), columns=["name", "reason"]),
        warnings=pd.DataFrame(list(encoded.notices), columns=["kind", "columns", "message"]),
        pairs=pairs,
        square=lookups.square,
        table=lookups.table,
    )


def _columns(sample: Sample) -> pd.DataFrame:
    _, entropies = subset_entropies(sample.tables(np.arange(len(sample.names))[:, None]))
    information = mutual_information(entropies, 1, 2)
    frame = pd.DataFrame(
        {
            "name": sample.names,
            "type": sample.encoded.types,
            "levels": sample.levels - sample.dropped,
            "information": information,
        }
    )
    return frame.iloc[np.lexsort((sample.name_rank, -information.round(12)))].reset_index(drop=True)


class _Lookups:
    """What is counted only when asked for."""

    def __init__(self, sample: Sample, columns: pd.DataFrame, pairs: pd.DataFrame) -> None:
        self._sample, self._columns, self._pairs = sample, columns, pairs

    def square(self) -> tuple[list[str], pd.DataFrame]:
        return self._square

    @cached_property
    def _square(self) -> tuple[list[str], pd.DataFrame]:
        sample, pairs = self._sample, self._pairs
        count = len(sample.names)
        if count <= SQUARE_COLUMNS and len(pairs) == count * (count - 1) // 2:
            return list(sample.names), pairs
        # A column matters by what it tells alone, or by the most that it adds to a partner.
        worth = self._columns.set_index("name")["information"]
        gains = [pairs.set_index(side)["gain"] for side in "ab"]
        worth = pd.concat([worth, *gains]).groupby(level=0).max().round(12)
        chosen = sorted(map(sample.position, worth.nlargest(SQUARE_COLUMNS).index))
        return list(sample.names[chosen]), listed_pairs(sample, np.array(list(combinations(chosen, 2))))

    def table(self, a: str, b: str) -> pd.DataFrame:
        sample = self._sample
        pair = np.array([sample.position(a), sample.position(b)])
        if pair[0] == pair[1]:
            raise InputError(f"A table needs two different columns, but {a!r} was given twice.")
        levels = sample.levels[pair] - sample.dropped[pair]
        counts = sample.tables(pair[None]).table(0)[: levels[0], : levels[1]].reshape(-1, sample.classes)
        labels = [sample.encoded.labels(column)[:kept] for column, kept in zip(pair, levels, strict=True)]
        return pd.DataFrame(
            counts.astype(np.int64) if (counts % 1 == 0).all() and counts.max() < 2**53 else counts,
            index=pd.MultiIndex.from_product(labels, names=list(sample.names[pair])),
            columns=pd.Index(sample.encoded.class_labels, name=sample.encoded.target),
        )
