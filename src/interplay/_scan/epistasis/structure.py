"""Ancestry and relatives: principal components, kinship, and whether a trait needs them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize_scalar

from interplay._arrays import Floats, Integers
from interplay._data.columns import encode_columns
from interplay._data.response import KeptRows
from interplay._data.rules import Rules, TableRules
from interplay._data.table import Schema, Table
from interplay._errors import InputError
from interplay._io.columns import Numbers
from interplay._io.tables import TypedTable
from interplay._progress import listener
from interplay._scan.epistasis.calls import Calls
from interplay._stats.information import ratio

_SNPS_FOR_COMPONENTS, _SNPS_FOR_KINSHIP, _SNPS_LOOKED_AT = 20_000, 100_000, 400
_FEWEST_SNPS, _PEOPLE_CORRELATED = 30, 5000
_SPARE_VECTORS, _PASSES = 20, 6
_SNPS_FOR_ANCESTRY = (
    200  # Components of fewer correlate the SNPs themselves, which looks like more structure.
)
_BEYOND_LINKAGE = 5_000_000  # base pairs
_PROBES = 40
_MOST_HERITABLE = 0.99


def with_components(calls: Calls, covariates: Table | None, count: int) -> Table:
    """Add the leading principal components of the autosomes, found by subspace iteration."""
    snps = _autosomal(calls, _SNPS_FOR_COMPONENTS, "components")
    if count >= min(len(snps), calls.people // 2):
        raise InputError(
            f"components is {count}, which is too many for {calls.people:,} people and {len(snps):,} "
            "autosomal SNPs. Give fewer.",
            option="components",
        )
    random, width = np.random.default_rng(0), min(count + _SPARE_VECTORS, len(snps))
    vectors = None
    for turn in range(_PASSES):
        listener().advance("Finding components", turn, _PASSES)
        basis = None if vectors is None else np.linalg.qr(vectors)[0].astype(np.float32)
        vectors = np.zeros((calls.people, min(width, calls.people)))
        for block in calls.standardized(snps):
            shape = len(block), vectors.shape[1]
            vectors += block.T @ (
                random.standard_normal(shape, np.float32) if basis is None else block @ basis
            )
    assert vectors is not None
    leading = np.linalg.svd(vectors, full_matrices=False)[0].T[:count]
    found = _encoded([Numbers(f"component {at + 1}", own) for at, own in enumerate(leading)])
    return found if covariates is None else _side_by_side(covariates, found)


def beside_a_prediction(table: Table) -> Table | None:
    """The covariates of a search that takes none from the user: a fileset's sex and components."""
    if (loci := table.loci) is None:
        return None
    if loci.kinship is not None and loci.kinship is not False:
        raise InputError("kinship is for analyze alone. Give it the prediction there.", option="kinship")
    sex = _encoded([Numbers("sex", loci.is_male * 1)]) if np.ptp(loci.is_male * 1) else None
    return with_components(Calls(table), sex, loci.components) if loci.components else sex


def _encoded(columns: list[Numbers]) -> Table:
    people = len(columns[0])
    rules = TableRules(Rules("numeric"), {}).for_rows(people, 0)
    return encode_columns(
        TypedTable([*columns], people), np.arange(len(columns)), rules, KeptRows(rows=people), 1
    )


def _side_by_side(left: Table, right: Table) -> Table:
    names, coders = [*left.schema.names, *right.schema.names], [*left.schema.coders, *right.schema.coders]
    return replace(
        left,
        schema=Schema.of(names, coders),
        stored=np.vstack([left.codes(), right.codes()]),
        fine_bins=[*left.fine_bins, *right.fine_bins],
        binned=np.append(left.binned, right.binned),
        readings=[*left.readings, *right.readings],
    )


def _autosomal(calls: Calls, most: int, option: str) -> Integers:
    if len(snps := calls.autosomal(most)) < _FEWEST_SNPS:
        raise InputError(
            f"Computing {option} needs at least {_FEWEST_SNPS} autosomal SNPs, and there are {len(snps)}. "
            "Compute it from the whole genome with PLINK, and give that file.",
            option=option,
        )
    return snps


class Kinship:
    """Residuals that covary as h K + (1 - h) I. Along the eigenvectors of K they are independent."""

    def __init__(self, calls: Calls, matrix: Floats | None = None) -> None:
        if matrix is None:
            matrix = np.zeros((calls.people, calls.people), np.float32)
            for block in calls.standardized(_autosomal(calls, _SNPS_FOR_KINSHIP, "kinship")):
                matrix += block.T @ block
        listener().advance("Decomposing the kinship", 0, 0)
        scaled = np.asarray(matrix / matrix.diagonal().mean(), np.float32)
        values, self._vectors = eigh(scaled, driver="evd", overwrite_a=True)
        self._values = np.maximum(values, 0).astype(np.float64)
        a, b = np.random.default_rng(0).choice(calls.order, (2, _PROBES))
        self.probes = (calls.centred(a) * calls.centred(b)).T  # like the terms that are tested

    def rotated(self, columns: Floats) -> Floats:
        return np.asarray(self._vectors.T @ columns.astype(np.float32), np.float64)

    def restored(self, rotated: Floats) -> Floats:
        return np.asarray(self._vectors @ rotated.astype(np.float32), np.float64)

    def variances(self, heritability: float) -> Floats:
        return np.asarray(heritability * self._values + 1 - heritability)

    def heritability(self, design: Floats, residuals: Floats) -> float:
        """By restricted maximum likelihood. Both arguments are rotated, and the design has full rank."""
        both = np.column_stack([design, residuals])

        def deviance(heritability: float) -> float:
            variances = self.variances(heritability)
            scaled = both / np.sqrt(variances)[:, None]
            logs = 2 * np.log(np.linalg.cholesky(scaled.T @ scaled + 1e-12 * np.eye(len(both.T))).diagonal())
            return float(np.log(variances).sum() + logs[:-1].sum() + (len(both) - design.shape[1]) * logs[-1])

        return float(minimize_scalar(deviance, bounds=(0, _MOST_HERITABLE), options={"xatol": 1e-3}).x)


class Structure(NamedTuple):
    """Ancestry or relatedness that the covariates miss."""

    is_present: bool = False
    is_followed: bool = False  # by the trait
    inflation: float = 1.0  # of distant pairs, if so


def structure_beside(calls: Calls, basis: Floats, residuals: Floats) -> Structure:
    """It correlates distant SNPs. A trait that follows it inflates single SNPs or pairs all over the genome.

    A polygenic trait alone inflates the single ones, and does pairs no harm. `basis` spans the covariates.
    """
    snps = calls.autosomal(_SNPS_LOOKED_AT)
    if len(snps) < _FEWEST_SNPS:
        return Structure()
    left, free = calls.adjusted(snps, basis), calls.people - basis.shape[1]
    a, b = np.triu_indices(len(snps), 1)
    contigs = calls.contig_numbers[snps]
    are_distant = (contigs[a] != contigs[b]) | (b - a > len(snps) / 4)
    distant, some, count = (a[are_distant], b[are_distant]), left, free
    if calls.people > _PEOPLE_CORRELATED:  # So many show any structure that matters.
        some = left[:, :: calls.people // _PEOPLE_CORRELATED + 1]
        some = some / np.maximum(np.linalg.norm(some, axis=1, keepdims=True), 1e-9)
        count = some.shape[1]
    if not _is_inflated(correlated := count * (some @ some.T)[distant] ** 2, 0.1):
        return Structure()
    scores = left * (residuals / max(residuals.std(), 1e-300)).astype(np.float32)
    singles = scores.sum(axis=1) ** 2 * free / calls.people
    pairs = ratio((scores @ left.T)[distant] ** 2, (scores**2 @ (left**2).T)[distant])
    if _is_inflated(singles, 0.2) or _is_inflated(pairs, 0.04):
        return Structure(is_present=True, is_followed=True, inflation=capped_mean(pairs))
    if len(snps) < _SNPS_FOR_ANCESTRY:
        return Structure()
    positions = calls.loci.positions[snps]  # In a panel of one region, linkage alone correlates its ends.
    are_unlinked = (contigs[a] != contigs[b]) | (positions[b] - positions[a] > _BEYOND_LINKAGE)
    return Structure(is_present=_is_inflated(correlated[are_unlinked[are_distant]], 0.1))


def capped_mean(statistics: Floats) -> float:
    """They are chi-squares of one degree. The cap keeps a few real effects from deciding."""
    return float(np.minimum(statistics, 10).sum()) / max(len(statistics), 1)


def _is_inflated(statistics: Floats, least: float) -> bool:
    return bool(capped_mean(statistics) > 1 + max(least, 5 / np.sqrt(max(len(statistics), 1))))
