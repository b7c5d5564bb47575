"""From an encoded table to its findings."""

from collections.abc import Mapping
from functools import cached_property, partial
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from interplay._engine.cost import refuse_if_too_large
from interplay._engine.plan import Plan
from interplay._errors import InputError
from interplay._scan import cautions
from interplay._scan.evidence import Evidence, joined, taken
from interplay._scan.findings import Findings
from interplay._scan.linkage import with_linkage
from interplay._scan.ranking import as_frame, no_triples
from interplay._scan.request import Request
from interplay._scan.sample import Sample
from interplay._scan.scan import best, of_listed, scan
from interplay._scan.tabulate import count_crosstabs
from interplay._stats.chance import association, shuffled
from interplay._stats.information import entropy, tidy
from interplay._stats.tails import p_values, q_values

SQUARE_COLUMNS = 100
DEFAULT_TOP = 1000


def find(sample: Sample, request: Request, settings: Mapping[str, Any]) -> Findings:
    encoded = sample.encoded
    plans = [sample.plan(order, request.involving) for order in range(2, request.order + 1)]
    if request.pairs is None:
        for plan in plans:
            refuse_if_too_large(plan)
        of_pairs, tests = scan(sample, plans[0], _with_default_top(request, plans[0])), plans[0].tuples
    else:
        listed = np.unique(np.sort([[*map(sample.position, pair)] for pair in request.pairs]), axis=0)
        of_pairs, tests = best(sample, of_listed(sample, listed), request, len(listed)), len(listed)
    of_columns = _of_columns(sample)
    pairs, columns = as_frame(sample, of_pairs, request, tests), _columns_frame(sample, of_columns)
    pairs, close_pairs = with_linkage(sample, pairs, request.alpha)
    triples, triples_scanned = no_triples(), 0
    for plan in plans[1:]:
        of_triples, triples_scanned = scan(sample, plan, _with_default_top(request, plan)), plan.tuples
        triples = as_frame(sample, of_triples, request, triples_scanned)
    notices = [
        *cautions.leaks(sample, of_columns, of_pairs, request.alpha),
        *cautions.reversals(sample, of_pairs, tests, request.alpha),
        *close_pairs,
        *encoded.notices,
    ]
    lookups = _Lookups(sample, request, tests, columns, pairs)
    return Findings(
        target=encoded.target,
        classes=tuple(encoded.class_labels),
        rows=sample.rows,
        target_entropy=entropy(sample.class_totals),
        tuples_scanned=tests,
        settings=settings,
        columns=columns,
        skipped=pd.DataFrame(list(encoded.skipped), columns=["name", "reason"]),
        warnings=pd.DataFrame(notices, columns=["kind", "columns", "message"]),
        pairs=pairs,
        triples=triples,
        triples_scanned=triples_scanned,
        square=lookups.square,
        table=lookups.table,
        tables=partial(count_crosstabs, sample),
    )


def _with_default_top(request: Request, plan: Plan) -> Request:
    if request.top is None and plan.tuples > comb(SQUARE_COLUMNS, 2):
        return request._replace(top=DEFAULT_TOP)
    return request


def _of_columns(sample: Sample) -> Evidence:
    columns = np.arange(len(sample.names))[:, None]
    parts = []
    for part in sample.in_chunks(columns):
        counted = sample.counted(columns[part])
        adjusted, log_p = association(counted, 1, 2, shuffled(counted, 2, 1))
        if sample.weighted:  # The weights may follow the column or the class, so shuffle each.
            other, other_log_p = association(counted, 1, 2, shuffled(counted, 1, 2))
            adjusted, log_p = np.minimum(adjusted, other), np.maximum(log_p, other_log_p)
        parts.append(
            {
                "information": counted.information(1, 2),
                "adjusted_information": np.maximum(tidy(adjusted), 0),
                "p": p_values(log_p),
                "uncertainty_left": counted.entropy(3) - counted.entropy(1),
            }
        )
    evidence = joined(parts)
    return evidence | {"q": q_values(evidence["p"], len(columns))}


def _columns_frame(sample: Sample, evidence: Evidence) -> pd.DataFrame:
    described = {
        "name": sample.names,
        "type": np.array(sample.encoded.types, object),
        "levels": sample.levels - sample.dropped,
        **{name: evidence[name] for name in ("information", "adjusted_information", "p", "q")},
        "read_as": np.array([*map(sample.encoded.reading, range(len(sample.names)))], object),
    }
    return pd.DataFrame(
        taken(described, np.lexsort((sample.name_rank, -evidence["adjusted_information"].round(12))))
    )


class _Lookups:
    """What is counted only when asked for."""

    def __init__(
        self, sample: Sample, request: Request, tests: int, columns: pd.DataFrame, pairs: pd.DataFrame
    ) -> None:
        self._sample, self._request, self._tests = sample, request, tests
        self._columns, self._pairs = columns, pairs

    def square(self) -> tuple[list[str], pd.DataFrame]:
        return self._square

    @cached_property
    def _square(self) -> tuple[list[str], pd.DataFrame]:
        sample, pairs, alpha = self._sample, self._pairs, self._request.alpha
        count = len(sample.names)
        if count <= SQUARE_COLUMNS and len(pairs) == count * (count - 1) // 2:
            return list(sample.names), pairs
        # A column matters by what it tells alone, or by the most that it adds to a partner. Whatever is
        # supported comes first, which a bonus of more bits than any column holds sees to.
        columns = self._columns.set_index("name")
        worths = [columns["adjusted_information"] + 100 * (columns["q"] <= alpha)]
        supported = pairs[["gain_q", "nonadditive_q"]].min(axis=1) <= alpha
        worths += [(pairs["adjusted_gain"] + 100 * supported).set_axis(pairs[side]) for side in "ab"]
        worth = pd.concat(worths).groupby(level=0).max().round(10)
        chosen = sorted(map(sample.position, worth.nlargest(SQUARE_COLUMNS).index))
        evidence = of_listed(sample, np.array(list(combinations(chosen, 2))))
        # These columns were picked from all, so their q-values too answer for every pair scanned.
        tests = max(self._tests, len(evidence["rows"]))
        return list(sample.names[chosen]), as_frame(sample, evidence, self._request, tests)

    def table(self, a: str, b: str) -> pd.DataFrame:
        sample = self._sample
        if sample.position(a) == sample.position(b):
            raise InputError(f"A table needs two different columns, but {a!r} was given twice.")
        ((names, labels, counts),) = count_crosstabs(sample, [(a, b)])
        counts = counts.reshape(-1, sample.classes)
        return pd.DataFrame(
            counts.astype(np.int64) if (counts % 1 == 0).all() and counts.max() < 2**53 else counts,
            index=pd.MultiIndex.from_product(labels, names=names),
            columns=pd.Index(sample.encoded.class_labels, name=sample.encoded.target),
        )
