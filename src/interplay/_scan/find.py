"""From an encoded table to its findings."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from interplay._data.table import Table
from interplay._errors import InputError
from interplay._scan import cautions
from interplay._scan.adjusted.interactions import described, kept_terms, search_notices, start_search
from interplay._scan.adjusted.stepwise import Search, scope_of
from interplay._scan.adjusted.terms import Columns
from interplay._scan.advice.choice import Scanned
from interplay._scan.advice.reasons import Adviser
from interplay._scan.epistasis.gains import LaterPairs
from interplay._scan.epistasis.genome import genome_of, notices_of, with_echoes, with_genetics
from interplay._scan.epistasis.replication import Earlier
from interplay._scan.epistasis.search import SnpSearch
from interplay._scan.epistasis.start import start_study
from interplay._scan.evidence import Evidence, joined, taken
from interplay._scan.findings import Advice, Findings
from interplay._scan.linkage import with_linkage
from interplay._scan.ranking import as_frame, no_triples
from interplay._scan.request import Request
from interplay._scan.scan import best, look_ahead, of_listed, scan
from interplay._scan.tabulator import Tabulator
from interplay._stats.chance import association, shuffled
from interplay._stats.information import A, entropy, tidy
from interplay._stats.tails import p_values, q_values

SQUARE_COLUMNS = 100
DEFAULT_TOP, KEPT_WHOLE = 1000, comb(SQUARE_COLUMNS, 2)


def find(
    tabulator: Tabulator,
    covariates: Table | None,
    request: Request,
    settings: Mapping[str, Any],
    earlier: Earlier | None = None,
) -> Findings:
    table, response = tabulator.table, tabulator.response
    if earlier is not None:
        request = request._replace(pairs=earlier.pairs)
    scope = scope_of(table, tabulator.classes, request, DEFAULT_TOP, KEPT_WHOLE)
    study = None if table.loci is None else start_study(tabulator, covariates, scope)
    if scope.plans and not study:
        look_ahead(tabulator, scope.plans[0], scope.top(scope.plans[0]))
    counting = tabulator.threads, tabulator.cluster, tabulator.counter
    search = study.search if study else start_search(table, response, covariates, scope, *counting)
    tests = scope.plans[0].tuples if scope.plans else len(scope.listed)
    if isinstance(search, SnpSearch):  # Its gains wait for `LaterPairs`.
        gains = [of_listed(tabulator, np.empty((0, 2), np.int64))]
    elif scope.listed:
        gains = [
            best(tabulator, of_listed(tabulator, np.array(scope.listed)), request.top, request.alpha / tests)
        ]
    else:
        gains = [
            scan(tabulator, own, scope.top(own), request.alpha, *search.riders(own)) for own in scope.plans
        ]
    search.run()
    search.add(columns for evidence in gains for columns in evidence["columns"].tolist())
    terms = with_echoes(study, kept_terms(search)) if study else kept_terms(search)
    genome = genome_of(study, terms) if study else None
    counted = terms[: len(search.passing())] if genome else terms
    of_pairs, *of_triples = (_with_terms(tabulator, evidence, search, counted) for evidence in gains)
    of_columns = column_evidence(tabulator)
    pairs, columns = as_frame(tabulator, of_pairs, request, tests), _columns_frame(tabulator, of_columns)
    pairs, close_pairs = with_linkage(tabulator, pairs, request.alpha)
    triples_scanned = scope.tests - tests
    triples = as_frame(tabulator, of_triples[0], request, triples_scanned) if of_triples else no_triples()
    notices = [
        *cautions.leaks(tabulator, of_columns, of_pairs, request.alpha),
        *cautions.reversals(tabulator, of_columns, of_pairs, tests, request.alpha),
        *(notices_of(study, close_pairs, earlier) if study else ()),
        *search_notices(search),
        *response.notices,
        *table.notices,
    ]
    warnings = pd.DataFrame(notices, columns=["kind", "columns", "message"])
    interactions, profiles = described(search, terms)
    if study:
        interactions = with_genetics(study, tabulator, terms, interactions, earlier)
    all_pairs: Callable[[], pd.DataFrame] = pairs.copy
    if genome and isinstance(search, SnpSearch):
        all_pairs = LaterPairs(tabulator, search, terms, genome)
        if tabulator.cluster is not None:  # The result must not need it.
            all_pairs()
    adviser = partial(
        Adviser, Scanned.of(search, covariates), columns, warnings=warnings, alpha=request.alpha
    )
    lookups = _Lookups(tabulator, request, tests, columns, all_pairs, adviser)
    return Findings(
        target=response.name,
        classes=tuple(response.labels),
        rows=tabulator.rows,
        target_entropy=entropy(tabulator.class_totals),
        tuples_scanned=tests,
        settings=settings,
        family=search.regression.family.name,
        interactions=interactions,
        profiles=profiles,
        columns=columns,
        skipped=pd.DataFrame(list(table.skipped), columns=["name", "reason"]),
        warnings=warnings,
        pairs=all_pairs if genome else pairs,
        triples=triples,
        triples_scanned=triples_scanned,
        square=lookups.square,
        table=lookups.table,
        tables=tabulator.crosstabs,
        advice=lookups.advice,
        genome=genome,
    )


def _with_terms(tabulator: Tabulator, evidence: Evidence, search: Search, terms: list[Columns]) -> Evidence:
    """Add the terms that the adjusted scan kept to those kept for their gain, and give all its test."""
    order, present = evidence["columns"].shape[1], set(map(search.term, evidence["columns"].tolist()))
    if more := [columns for columns in terms if len(columns) == order and columns not in present]:
        evidence = joined([evidence, of_listed(tabulator, np.array(more))])
    listed, q = list(map(search.term, evidence["columns"].tolist())), search.q_values()
    return evidence | {
        "nonadditive_log_p": np.array([search.outcomes[columns].log_p for columns in listed], np.float64),
        "nonadditive_q": np.array([q[columns] for columns in listed], np.float64),
    }


def column_evidence(tabulator: Tabulator) -> Evidence:
    columns = np.arange(len(tabulator.names))[:, None]
    parts = []
    for part in tabulator.in_chunks(columns):
        counted = tabulator.counted(columns[part])
        target = counted.target
        adjusted, log_p = association(counted, A, target, shuffled(counted, target, A))
        if tabulator.weighted:  # The weights may follow the column or the class, so shuffle each.
            other, other_log_p = association(counted, A, target, shuffled(counted, A, target))
            adjusted, log_p = np.minimum(adjusted, other), np.maximum(log_p, other_log_p)
        parts.append(
            {
                "information": counted.information(A, target),
                "adjusted_information": np.maximum(tidy(adjusted), 0),
                "p": p_values(log_p),
                "uncertainty_left": counted.entropy(A | target) - counted.entropy(A),
            }
        )
    evidence = joined(parts)
    return evidence | {"q": q_values(evidence["p"], len(columns))}


def _columns_frame(tabulator: Tabulator, evidence: Evidence) -> pd.DataFrame:
    described = {
        "name": tabulator.names,
        "type": np.array(tabulator.table.schema.types, object),
        "levels": tabulator.levels - tabulator.dropped,
        **{name: evidence[name] for name in ("information", "adjusted_information", "p", "q")},
        "read_as": np.array(tabulator.table.readings, object),
    }
    return pd.DataFrame(
        taken(described, np.lexsort((tabulator.name_rank, -evidence["adjusted_information"].round(12))))
    )


class _Lookups:
    """What is counted only when asked for."""

    def __init__(
        self,
        tabulator: Tabulator,
        request: Request,
        tests: int,
        columns: pd.DataFrame,
        pairs: Callable[[], pd.DataFrame],
        adviser: Callable[[pd.DataFrame], Adviser],
    ) -> None:
        self._tabulator, self._request, self._tests = tabulator, request, tests
        self._columns, self._pairs, self._adviser = columns, pairs, adviser

    def advice(self) -> Advice:
        return self._advice

    @cached_property
    def _advice(self) -> Advice:
        return self._adviser(self._pairs()).advice()

    def square(self) -> tuple[list[str], pd.DataFrame]:
        return self._square

    @cached_property
    def _square(self) -> tuple[list[str], pd.DataFrame]:
        tabulator, pairs, alpha = self._tabulator, self._pairs(), self._request.alpha
        count = len(tabulator.names)
        if count <= SQUARE_COLUMNS and len(pairs) == count * (count - 1) // 2:
            return list(tabulator.names), pairs
        # A column matters by what it tells alone, or by the most that it adds to a partner. Whatever is
        # supported comes first, which a bonus of more bits than any column holds sees to.
        columns = self._columns.set_index("name")
        worths = [columns["adjusted_information"] + 100 * (columns["q"] <= alpha)]
        supported = pairs[["gain_q", "nonadditive_q"]].min(axis=1) <= alpha
        worths += [(pairs["adjusted_gain"] + 100 * supported).set_axis(pairs[side]) for side in "ab"]
        worth = pd.concat(worths).groupby(level=0).max().round(10)
        chosen = sorted(map(tabulator.position, worth.nlargest(SQUARE_COLUMNS).index))
        evidence = of_listed(tabulator, np.array(list(combinations(chosen, 2))))
        # No pair that was not kept is a finding of the adjusted scan.
        known = {frozenset((a, b)): q for a, b, q in pairs[["a", "b", "nonadditive_q"]].to_numpy()}
        listed = tabulator.names[evidence["columns"]]
        evidence["nonadditive_q"] = np.array([known.get(frozenset(pair), 1.0) for pair in listed])
        # These columns were picked from all, so their q-values too answer for every pair scanned.
        tests = max(self._tests, len(evidence["rows"]))
        return list(tabulator.names[chosen]), as_frame(
            tabulator, evidence, self._request._replace(by="gain"), tests
        )

    def table(self, a: str, b: str) -> pd.DataFrame:
        tabulator = self._tabulator
        if tabulator.position(a) == tabulator.position(b):
            raise InputError(f"A table needs two different columns, but {a!r} was given twice.")
        ((names, labels, counts),) = tabulator.crosstabs([(a, b)])
        counts = counts.reshape(-1, tabulator.classes)
        return pd.DataFrame(
            counts.astype(np.int64) if (counts % 1 == 0).all() and counts.max() < 2**53 else counts,
            index=pd.MultiIndex.from_product(labels, names=names),
            columns=pd.Index(tabulator.response.labels, name=tabulator.response.name),
        )
