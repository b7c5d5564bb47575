"""Filter and encode the SNPs of a fileset, a block at a time, into one byte a call."""

from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from interplay._arrays import Flags, Floats, Integers
from interplay._data.coders import NominalCoder
from interplay._data.response import KeptRows
from interplay._data.rules import TableRules
from interplay._data.table import NO_CALL, Lazy, Loci, Notice, Schema, Table
from interplay._errors import InputError
from interplay._io.plink.fileset import MALE, Fileset, GenotypeTable, genotype_names
from interplay._io.plink.kinship import read_kinship, refuse_too_many
from interplay._jit import tight_kernel
from interplay._progress import listener
from interplay._stats.information import ratio

_CALLS_AT_ONCE = 1 << 22
_READING = "genotypes: each is a level"


def _coder(alleles: NDArray[Any], occurs: Flags, snp: int) -> NominalCoder:
    """`occurs` is (SNPs, 4): none, one and two copies of the first allele, and no call."""
    spellings = compress(genotype_names(*alleles[snp]), occurs[snp])
    return NominalCoder(tuple(spellings), (), bool(occurs[snp, 3]), from_numbers=False)


def encode_genotypes(
    table: GenotypeTable, positions: Integers, rules: TableRules, rows: KeptRows, threads: int
) -> Table:
    """Encode the SNPs among the columns at `positions`. Phenotypes are not analyzed."""
    _refuse_numeric_rules(table, rules)
    snps = positions[positions < len(table.snps)]
    if not len(snps):
        raise InputError("There is no SNP to analyze. Ignore fewer.")
    people = slice(None) if rows.kept is None else np.flatnonzero(rows.kept[:])
    kinship, sexes = _kinship(table, np.arange(table.rows)[people]), table.sexes[people]
    names, reasons = np.array(table.names, object), _reasons_by_place(table, snps, sexes)
    unread, snps = snps[reasons != ""], snps[reasons == ""]
    skipped = list(zip(names[unread].tolist(), reasons[reasons != ""].tolist(), strict=True))

    on_x = (table.snps["contig"] == "X").to_numpy()[snps]
    codes = np.empty((len(snps), rows.rows), np.uint8)  # Rows never written take no memory.
    counts = np.empty((len(snps), 4))  # of people with 0, 1 and 2 copies, and with no call
    frequencies, faults = np.empty(len(snps)), np.empty(len(snps), np.int64)
    weights = None if rows.weights is None else rows.weights[:]
    step, done, impossible = max(1, _CALLS_AT_ONCE // rows.rows), 0, 0
    for start in range(0, len(snps), step):
        block = slice(start, start + step)
        calls = table.calls(snps[block], people, threads)
        impossible += _clean_x(calls, on_x[block], sexes)
        counts[block] = _counted(calls, weights)
        frequencies[block] = _frequencies(counts[block], calls, on_x[block], sexes, weights)
        faults[block] = _faults(counts[block], frequencies[block], table.fileset, rules.default.drop_missing)
        sound = np.flatnonzero(faults[block] < 0)
        _rank(calls, sound, counts[block] > 0, codes[done:])
        done += len(sound)
        listener().advance("Reading genotypes", start + len(calls), len(snps))

    is_kept = faults < 0
    occurs: Flags = counts[is_kept] > 0
    reasons = np.array(_reasons(table.fileset), object)[faults[~is_kept]]
    skipped += zip(names[snps[~is_kept]].tolist(), reasons.tolist(), strict=True)
    places = table.snps.iloc[snps[is_kept]]
    alleles, is_major = places[["allele_1", "allele_2"]].to_numpy(object), frequencies[is_kept, None] > 0.5
    copies = np.argsort(~occurs, axis=1, kind="stable")
    loci = Loci(
        chromosomes=places["chromosome"].to_numpy(object),
        contigs=places["contig"].to_numpy(object),
        positions=places["position"].to_numpy(),
        alleles=np.where(is_major, alleles[:, ::-1], alleles),
        frequencies=np.minimum(frequencies, 1 - frequencies)[is_kept],
        copies=np.where(is_major & (copies < NO_CALL), 2 - copies, copies).astype(np.uint8),
        is_male=sexes == MALE,
        components=table.fileset.components,
        kinship=kinship,
    )
    coders = Lazy(partial(_coder, alleles, occurs), done)
    return Table(
        Schema(names[snps[is_kept]].tolist(), coders, occurs.sum(axis=1), occurs[:, 3], ["nominal"] * done),
        codes[:done],
        [slice(0, rows.rows)],
        fine_bins=[None] * done,
        binned=np.zeros(done, np.bool_),
        readings=[_READING] * done,
        drop_missing=rules.default.drop_missing,
        skipped=skipped,
        notices=_notices_of_x(impossible, int((sexes == 0).sum()) * on_x.any()),
        loci=loci,
    )


def _kinship(table: GenotypeTable, people: Integers) -> Floats | bool | None:
    given = table.fileset.kinship
    if given is None or given is False:
        return given
    refuse_too_many(len(people))
    return True if given is True else read_kinship(given, table.ids, people)


def _reasons_by_place(table: GenotypeTable, snps: Integers, sexes: NDArray[np.int8]) -> NDArray[Any]:
    """Why each SNP is set aside unread, or an empty text."""
    reasons = {
        "Y": "on chromosome Y, which only males carry and which does not recombine",
        "MT": "mitochondrial, so it marks a maternal line and not one locus",
    }
    if not sexes.any():
        lack = "the .fam gives no sexes" if table.fileset.sex else "sex is not used"
        reasons["X"] = f"on chromosome X, and {lack}"
    places = table.snps.iloc[snps]
    found = places["contig"].map(reasons).fillna("").to_numpy(object)
    return np.where(places["position"] < 0, "its position is negative, which PLINK takes for excluded", found)


def _clean_x(calls: NDArray[np.int8], on_x: Flags, sexes: NDArray[np.int8]) -> int:
    """Make missing the calls that cannot be read by sex, and count the heterozygous ones of males."""
    own = calls[on_x]
    impossible = (own == 1) & (sexes == MALE)
    calls[on_x] = np.where(impossible | (sexes == 0), -1, own)
    return int(impossible.sum())


def _notices_of_x(impossible: int, unsexed: int) -> list[Notice]:
    notes = {
        f"Heterozygous calls of males on chromosome X count as missing: {impossible:,}. If they lie in the "
        "pseudo-autosomal regions, move those to XY, as plink --split-x does.": impossible,
        f"People of unknown sex are left out of the pairs on chromosome X: {unsexed:,}.": unsexed,
    }
    return [Notice("file", (), note) for note, count in notes.items() if count]


def _counted(calls: NDArray[np.int8], weights: Floats | None) -> Floats:
    if weights is not None:
        return np.column_stack([own @ weights for own in (calls == 0, calls == 1, calls == 2, calls < 0)])
    counts = np.empty((len(calls), 4))
    _count(calls, counts)
    return counts


def _frequencies(
    counts: Floats, calls: NDArray[np.int8], on_x: Flags, sexes: NDArray[np.int8], weights: Floats | None
) -> Floats:
    """Of the first allele. A male's X is written as two copies, and counts once."""
    counts, males = counts.copy(), sexes == MALE
    of_males = np.ascontiguousarray(calls[on_x][:, males])
    counts[on_x] -= _counted(of_males, None if weights is None else weights[males]) / 2
    return ratio(counts[:, 1] + 2 * counts[:, 2], 2 * counts[:, :3].sum(axis=1))


def _refuse_numeric_rules(table: GenotypeTable, rules: TableRules) -> None:
    for position, own in rules.named.items():
        if position < len(table.snps) and (own.type == "numeric" or own.special):
            raise InputError(
                f"{table.names[position]!r} is a SNP, and each of its genotypes is a level. Leave it out of "
                "numeric, special and bins."
            )


def _reasons(fileset: Fileset) -> list[str]:
    return [
        "constant: every call is missing",
        f"call rate below {fileset.min_call_rate:g}",
        "constant: monomorphic, every call is the same genotype",
        f"minor allele frequency below {fileset.min_maf:g}",
    ]


def _faults(counts: Floats, frequencies: Floats, fileset: Fileset, drop_missing: bool) -> Integers:
    """Give each SNP the first of `_reasons` that holds for it, or -1."""
    called, missing = counts[:, :3].sum(axis=1), counts[:, 3]
    faults = [
        called == 0,
        called / (called + missing) < fileset.min_call_rate,
        (counts[:, : 3 if drop_missing else 4] > 0).sum(axis=1) < 2,
        np.minimum(frequencies, 1 - frequencies).round(12) < fileset.min_maf,
    ]
    return np.select(faults, list(range(len(faults))), -1)


@tight_kernel
def _count(calls: NDArray[np.int8], counts: Floats) -> None:
    people = calls.shape[1]
    for snp in range(len(calls)):
        one = two = missing = 0
        for person in range(people):
            copies = calls[snp, person]
            one += copies == 1
            two += copies == 2
            missing += copies < 0
        counts[snp, 0], counts[snp, 1] = people - one - two - missing, one
        counts[snp, 2], counts[snp, 3] = two, missing


@tight_kernel
def _rank(calls: NDArray[np.int8], chosen: Integers, occurs: Flags, codes: NDArray[np.uint8]) -> None:
    """Number the genotypes that occur from zero, and a missing call after them."""
    for row in range(len(chosen)):
        snp = chosen[row]
        of_one = np.uint8(occurs[snp, 0])
        of_two = np.uint8(of_one + occurs[snp, 1])
        of_missing = np.uint8(of_two + occurs[snp, 2])
        for person in range(calls.shape[1]):
            copies = calls[snp, person]
            codes[row, person] = (copies == 1) * of_one + (copies == 2) * of_two + (copies < 0) * of_missing
