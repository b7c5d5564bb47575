"""What a fileset adds to the findings: genetic columns, the leads' tables, and how most pairs behave."""

import re
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from interplay._arrays import Floats, Integers
from interplay._data.table import Notice
from interplay._engine.matrix import Piece
from interplay._io.plink.fileset import genotype_names
from interplay._scan.adjusted.terms import Columns
from interplay._scan.epistasis.estimates import estimates
from interplay._scan.epistasis.null import Null
from interplay._scan.epistasis.replication import Earlier
from interplay._scan.epistasis.search import SnpSearch
from interplay._scan.epistasis.start import Study, sampled_pairs
from interplay._scan.epistasis.testing import Tests, chi_squares, departures, tests_by_cells
from interplay._scan.linkage import r_squared
from interplay._scan.tabulator import Tabulator
from interplay._stats.information import ratio
from interplay._stats.tails import p_values
from interplay._threads import one_blas_thread

_MEDIAN_CHI_SQUARE = 0.4549
_SAMPLED_PAIRS, _FEWEST_SAMPLED, _SAMPLED_CALLS = 20_000, 4000, 2e8
_FEWEST_FOR_A_MEDIAN = 100
_COMPLETE_SHARE = 0.15  # So much of the shortlist holds the best pairs of either test alone.
_MOST_TABLES = _MOST_WARNINGS = 20
_REVERSED = "Not replicated: beta has the opposite sign to the earlier one."
_LINKED = "one untyped variant that both tag would look the same"


class PairTable(NamedTuple):
    """Arrays (3, 3), by the copies of each SNP's counted allele."""

    genotypes: tuple[list[str], list[str]]
    people: Floats
    means: Floats  # of the trait, or the share of cases
    departures: Floats  # from the two main effects, in standard errors


class Chance(NamedTuple):
    """Log p-values (pairs, 2) of the additive and the genotypic test, each column in ascending order."""

    best: Floats  # of all the pairs scanned
    sampled: Floats
    inflation: float | None


@dataclass
class Genome:
    extents: dict[str, tuple[int, int]]  # each chromosome's first and last position, in their usual order
    contigs: dict[str, str]  # for each spelling of a chromosome, its key in `extents`
    covariates: list[str]
    snps_allowed_for: int
    heritability: float | None  # where kinship is allowed for
    tables: dict[tuple[str, ...], PairTable]  # of the first findings
    event: str  # of two classes, the one whose share the tables hold
    _model: Null
    _control: float
    _sample: Integers
    _best: Floats

    def tested(self, pairs: Integers) -> Tests:
        """By their cells, given the findings."""
        return tests_by_cells(self._model, pairs, self._control)

    @cached_property
    def chance(self) -> Chance:
        with one_blas_thread():
            sampled = np.sort(self.tested(self._sample).each_log_p, axis=0)
        statistics = chi_squares(sampled[:, 0])
        is_enough = len(statistics) >= _FEWEST_FOR_A_MEDIAN
        return Chance(
            self._best, sampled, float(np.median(statistics) / _MEDIAN_CHI_SQUARE) if is_enough else None
        )


def with_echoes(study: Study, terms: list[Columns]) -> list[Columns]:
    """An echo's p is no longer small, so it would fall off a long list. Echoes may take half its room."""
    search = study.search
    if not isinstance(search, SnpSearch):
        return terms
    passing = set(search.passing())
    findings, rest = ([pair for pair in terms if (pair in passing) == side] for side in (True, False))
    echoes = [
        pair
        for pair in search.have_passed
        if pair not in passing and (search.outcomes[pair].echo_of or pair in search.aside)
    ]
    kept = list(dict.fromkeys([*echoes[: (len(rest) + 1) // 2], *rest]))[: len(rest)]
    return findings + sorted(
        kept, key=lambda pair: (round(search.outcomes[pair].log_p, 7), search.ranks(pair))
    )


def with_genetics(
    study: Study, tabulator: Tabulator, terms: Sequence[Columns], frame: pd.DataFrame, earlier: Earlier | None
) -> pd.DataFrame:
    """Add the genetic columns to `interactions`, whose rows are the `terms`. A triple has none of them."""
    search, loci, names = study.search, study.calls.loci, study.calls.table.schema.names
    rows = [at for at, term in enumerate(terms) if len(term) == 2]
    listed = [terms[at] for at in rows]
    pairs = np.sort(np.array(listed, np.int64).reshape(-1, 2), axis=1)
    beta, se = estimates(study.linear_fit(), study.calls, study.kinship, pairs).T
    signs = np.ones(pairs.shape)
    if earlier is not None:
        signs = np.array([[earlier.signs[names[snp]] for snp in pair] for pair in pairs.tolist()])
    columns: dict[str, Any] = {"beta": beta * signs.prod(axis=1), "se": se}
    if earlier is not None:
        columns["beta_earlier"] = [earlier.betas[frozenset(names[snp] for snp in pair)] for pair in listed]
    each = np.full(pairs.shape, np.nan)
    if isinstance(search, SnpSearch):
        each = p_values(np.array([search.tests[pair].each_log_p for pair in listed]).reshape(-1, 2))
    columns |= {"p_additive": each[:, 0], "p_genotypic": each[:, 1]}
    for side, snps, is_major in zip("ab", pairs.T, signs.T < 0, strict=True):
        columns |= {
            f"chromosome_{side}": loci.chromosomes[snps],
            f"position_{side}": loci.positions[snps],
            f"allele_{side}": loci.alleles[snps, is_major * 1],
            f"other_allele_{side}": loci.alleles[snps, 1 - is_major],
            f"frequency_{side}": abs(is_major - loci.frequencies[snps]),
        }
    columns["r2"] = r_squared(tabulator, pairs)
    frame = frame.join(pd.DataFrame(columns, index=rows))
    for at, pair in zip(rows, listed, strict=True):
        if earlier and earlier.is_reversed([names[snp] for snp in pair], frame["beta"][at], frame["se"][at]):
            frame.loc[at, "summary"] = f"{_REVERSED} {frame['summary'][at]}"
        if search.is_linked(pair):
            frame.loc[at, "summary"] = f"No finding: the two are in linkage, and {_LINKED}."
        elif isinstance(search, SnpSearch) and search.aside.get(pair):
            frame.loc[at, "summary"] = f"It tags the same two regions as {frame['echo_of'][at]}."
    return frame


def notices_of(study: Study, close_pairs: Sequence[Notice], earlier: Earlier | None) -> list[Notice]:
    names, linkage = study.calls.table.schema.names, {}
    for pair in study.search.linked()[:_MOST_WARNINGS]:
        a, b = (names[snp] for snp in sorted(pair))
        message = f"{a!r} and {b!r} seem to interact, but are no finding: they are in linkage, and {_LINKED}."
        linkage[a, b] = Notice("linkage", (a, b), message)
    notices = [*(earlier.notices if earlier else ()), *study.notices]
    if (factor := study.search.inflation) > 1:
        message = f"Random pairs were still inflated, so every statistic is divided by {factor:.2f}."
        notices.append(Notice("structure", (), message))
    others = [notice for notice in close_pairs if notice.columns not in linkage]
    return [*notices, *linkage.values(), *others]


def genome_of(study: Study, terms: Sequence[Columns]) -> Genome | None:
    """None where the general test was used, which the general report describes."""
    search, calls = study.search, study.calls
    if not isinstance(search, SnpSearch):
        return None
    names, passing, model = calls.table.schema.names, set(search.passing()), copy(search.model())
    response = search.regression.response
    model.kinship = None  # It is large, and sums by cell do without it.
    tested = [own.each_log_p for pair, own in search.tests.items() if pair not in search.aside]
    best = np.sort(np.reshape(tested, (-1, 2)), axis=0)
    if len(search.tests) < search.scope.tests:
        best = best[: int(_COMPLETE_SHARE * search.shortlisted) + len(passing)]
    findings = [tuple(sorted(pair)) for pair in terms if pair in passing][:_MOST_TABLES]
    spans = pd.Series(calls.loci.positions).groupby(calls.loci.contigs).agg(["min", "max"])
    order = sorted(spans.index, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    return Genome(
        extents={name: (int(spans["min"][name]), int(spans["max"][name])) for name in order},
        contigs=dict(zip(calls.loci.chromosomes, calls.loci.contigs, strict=True)),
        covariates=[search.predictors[column].name for column in search.predictors.covariates],
        snps_allowed_for=sum(block.columns[0] >= 0 for block in search.baseline.blocks[1:]),
        heritability=None if search.kinship is None else model.heritability,
        tables={tuple(names[snp] for snp in pair): _table(search, pair) for pair in findings},
        event=response.labels[response.event],
        _model=model,
        _control=search.inflation,
        _sample=sampled_pairs(
            search, int(np.clip(_SAMPLED_CALLS / calls.people, _FEWEST_SAMPLED, _SAMPLED_PAIRS))
        ),
        _best=best,
    )


def _table(search: SnpSearch, pair: Columns) -> PairTable:
    calls, fit = search.calls, search.of_covariates
    parts = np.vstack([np.hstack([batch.gradient, batch.curvature]) for batch in fit.batches()])
    by_person = np.column_stack([np.ones(calls.people), fit.regression.response.actual(), parts])
    people, totals, scores, weights = (
        Piece(calls.cells(*pair).astype(np.uint16), 10).pull_back(by_person)[:9].T
    )
    # Each cell's indicator, less its main effects, is a contrast that is zero without an interaction.
    contrasts = departures(weights[None], np.diag(people > 0)[None].astype(np.float64))[0]
    z = ratio(scores @ contrasts, np.sqrt((weights @ contrasts**2).round(9) * fit.dispersion))
    genotypes = genotype_names(*calls.loci.alleles[pair[0]]), genotype_names(*calls.loci.alleles[pair[1]])
    return PairTable(genotypes, *(own.reshape(3, 3) for own in (people, ratio(totals, people, np.nan), z)))
